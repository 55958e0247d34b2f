"""Computes only the elements that a stride goes on to read.

    %1 = convolution3x3(%0)                        %1 = convolution3x3(%0), stride 2
    %2 = maximum(add(%1, %skip), %zero)      ->    %2 = maximum(add(%1, slice(%skip)), %zero)
    %3 = convolution1x1(%2), stride 2              %3 = convolution1x1(%2)

A stride starts at a slice or an unpadded 1x1 convolution. It rises through elementwise ops and 1x1
convolutions, and ends in a larger convolution. It stops below a value whose users do not all read
the same elements, and below a convolution whose batch or features it would thin out.
"""

from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from irkit.dialects import hlo
from irkit.dialects.core.diagnostics import remark
from irkit.dialects.core.tensors import element_of, shape_of, size_of
from irkit.dialects.core.walk import ops_of
from irkit.transforms.rewrite.building import Builder, Grid, has_static_shapes, whole
from irkit.transforms.rewrite.cleanup import erase_dead
from irkit.transforms.rewrite.constants import constant_of
from irkit.transforms.rewrite.host import live_blocks
from irkit.transforms.rewrite.windows import fitted, window_properties

_RISES_THROUGH = (hlo.ElementwiseOp, hlo.BatchNormInferenceOp, hlo.ConvolutionOp, hlo.SliceOp)


@dataclass(frozen=True)
class HoistStrides(ModulePass):
    """Move a stride up to the ops that compute what it reads."""

    name = "hoist-strides"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for block in live_blocks(op):
            if any(map(_has_stride, ops_of(block))):
                _Hoisting(block).run()


class _Hoisting:
    def __init__(self, block: Block) -> None:
        self._ops = [op for op in ops_of(block) if isinstance(op, _RISES_THROUGH)]
        self._reads: dict[Operation, list[Grid]] = {}
        self._wanted: dict[Operation, Grid] = {}
        self._samples: dict[tuple[SSAValue, Grid], SSAValue] = {}

    def run(self) -> None:
        for op in reversed(self._ops):
            if has_static_shapes(op) and all(map(size_of, (*op.operands, op.result))):
                if grid := self._read_by_users(op):
                    self._wanted[op] = grid
                self._reads[op] = _reads(op, grid or whole(op.result))
            elif _has_stride(op):
                remark("stride not hoisted: its shapes are dynamic or empty", op)
        changed = [
            op
            for op in self._ops
            if op in self._wanted or any(value.owner in self._wanted for value in op.operands)
        ]
        for op in changed:
            self._rebuild(op)
        erase_dead(changed)

    def _read_by_users(self, op: Operation) -> Grid | None:
        """The part of its result that is all the op needs to compute."""
        everything = whole(op.results[0])
        grids = {
            self._reads[use.operation][use.index] if use.operation in self._reads else everything
            for use in op.results[0].uses
        }
        if grids <= {everything}:
            return None
        grid = grids.pop()
        if grids:
            remark("stride not hoisted: the users of this value read different elements", op)
        elif isinstance(op, hlo.ConvolutionOp) and _thins_batch_or_features(op, grid):
            remark("stride not hoisted: it runs along the batch or the features", op)
        else:
            return grid
        return None

    def _rebuild(self, op: Operation) -> None:
        build, result, reads = Builder(op), op.results[0], self._reads[op]
        grid = self._wanted.get(op) or whole(result)
        thinned = self._samples.get((op.operands[0], reads[0]))
        if isinstance(op, hlo.ConvolutionOp):
            new = _convolution(build, op, grid, reads[0], thinned)
        elif isinstance(op, hlo.SliceOp):
            kept = _sliced(op, grid)
            if thinned is not None:
                kept = tuple(range(len(own)) if own.step > 1 else own for own in kept)
            new = build.slice(thinned or op.operand, kept)
        else:
            operands = [self._sample(build, *read) for read in zip(op.operands, reads, strict=True)]
            new = build.like(op, operands, tuple(map(len, grid)))
        if op in self._wanted:
            self._samples[result, grid] = new
        else:
            build.replace(result, new)

    def _sample(self, build: Builder, value: SSAValue, grid: Grid) -> SSAValue:
        if grid == whole(value):
            return value
        if (value, grid) in self._samples:
            return self._samples[value, grid]
        if (array := constant_of(value)) is not None:
            part = array[tuple(map(_as_slice, grid))]
            sample = build.constant(part, element_of(value))
        elif isinstance(op := value.owner, hlo.BroadcastInDimOp) and has_static_shapes(op):
            sizes = zip(shape_of(op.operand), op.axes, strict=True)
            own = tuple(range(1) if size == 1 else grid[axis] for size, axis in sizes)
            small = self._sample(build, op.operand, own)
            sample = build.broadcast(small, tuple(map(len, grid)), op.axes)
        else:
            sample = build.slice(value, grid)
        self._samples[value, grid] = sample
        return sample


def _as_slice(indices: range) -> slice:
    return slice(indices.start, indices.stop, indices.step)


def _has_stride(op: Operation) -> bool:
    if isinstance(op, hlo.ConvolutionOp):
        return max(op.decode().window.strides, default=1) > 1
    return isinstance(op, hlo.SliceOp) and max(op.bounds[2], default=1) > 1


def _thins_batch_or_features(op: hlo.ConvolutionOp, grid: Grid) -> bool:
    batch, *_, feature = op.decode().layout.output_order
    return any(grid[axis] != whole(op.result)[axis] for axis in (batch, feature))


def _reads(op: Operation, grid: Grid) -> list[Grid]:
    """For each operand, what the op reads of it to compute `grid`. Only strides count."""
    if isinstance(op, hlo.SliceOp):
        axes = zip(_sliced(op, grid), whole(op.operand), strict=True)
        return [tuple(kept if kept.step > 1 else every for kept, every in axes)]
    if isinstance(op, hlo.ConvolutionOp):
        convolution, read = op.decode(), list(whole(op.lhs))
        layout, window = convolution.layout, convolution.window
        for index, axis in enumerate(layout.input_spatial_dimensions):
            is_point = window.sizes[index] == window.base_dilations[index] == 1
            if is_point and window.padding[index] == (0, 0):
                kept = grid[layout.output_spatial_dimensions[index]]
                read[axis] = read[axis][:: window.strides[index]][_as_slice(kept)]
        return [tuple(read), whole(op.rhs)]
    if isinstance(op, hlo.BatchNormInferenceOp):
        return [grid, *[(grid[op.axis],)] * (len(op.operands) - 1)]
    return [grid if shape_of(operand) else () for operand in op.operands]


def _sliced(op: hlo.SliceOp, grid: Grid) -> Grid:
    """The elements of the operand that become `grid` of the result."""
    axes = zip(map(range, *op.bounds), grid, strict=True)
    return tuple(own[_as_slice(kept)] for own, kept in axes)


def _convolution(
    build: Builder, op: hlo.ConvolutionOp, grid: Grid, read: Grid, thinned: SSAValue | None
) -> SSAValue:
    """Compute `grid` of the result, from the elements `read` of the input if they are at hand."""
    convolution, input = op.decode(), thinned or op.lhs
    layout, window = convolution.layout, convolution.window
    sizes = tuple(shape_of(input)[axis] for axis in layout.input_spatial_dimensions)
    places = [grid[axis] for axis in layout.output_spatial_dimensions]
    strides, padding = list(window.strides), list(window.padding)
    for index, axis in enumerate(layout.input_spatial_dimensions):
        if thinned is not None and read[axis] != whole(op.lhs)[axis]:
            strides[index] = 1
        else:
            padding[index] = (padding[index][0] - places[index].start * strides[index], 0)
            strides[index] *= places[index].step
    window = replace(window, strides=tuple(strides), padding=tuple(padding))
    properties = window_properties(op, fitted(window, sizes, tuple(map(len, places))))
    return build.like(op, [input, op.rhs], tuple(map(len, grid)), **properties)
