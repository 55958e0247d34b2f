"""Several values held as one, side by side along an axis or stacked along a new one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from xdsl.ir import SSAValue

from irkit.dialects import hlo
from irkit.dialects.elements import Array
from irkit.dialects.hlo.attributes import int_attr
from irkit.dialects.tensors import Shape, compact, element_of, shape_of
from irkit.interpreters.reference.layout import align
from irkit.transforms.support.building import Builder, Grid, has_static_shapes, whole
from irkit.transforms.support.constants import constant_of


def repeated_constant(value: SSAValue) -> Array | None:
    """The value of a constant that may stand behind broadcasts, as a view."""
    if not isinstance(op := value.owner, hlo.BroadcastInDimOp):
        return constant_of(value)
    if not has_static_shapes(op) or (small := repeated_constant(op.operand)) is None:
        return None
    return np.broadcast_to(align(small, op.axes, len(shape_of(value))), shape_of(value))


@dataclass(frozen=True)
class Joining:
    axis: int | None
    """None stacks the parts along a new first axis."""

    def shape(self, parts: Sequence[SSAValue]) -> Shape:
        shape, axis = shape_of(parts[0]), self.axis
        if axis is None:
            return (len(parts), *shape)
        return (*shape[:axis], sum(shape_of(part)[axis] for part in parts), *shape[axis + 1 :])

    def array(self, parts: Sequence[SSAValue]) -> Array:
        """Of constants, as a view that still repeats whatever all of them repeat."""
        arrays = [array for array in map(repeated_constant, parts) if array is not None]
        arrays, axis = ([a[None] for a in arrays], 0) if self.axis is None else (arrays, self.axis)
        stored = list(map(compact, arrays))
        if all(part.size == 1 and part.tobytes() == stored[0].tobytes() for part in stored):
            return np.broadcast_to(stored[0], self.shape(parts))
        sizes = np.max([part.shape for part in stored], axis=0).tolist()
        pieces = [
            np.broadcast_to(part, (*sizes[:axis], array.shape[axis], *sizes[axis + 1 :]))
            for part, array in zip(stored, arrays, strict=True)
        ]
        return np.broadcast_to(np.concatenate(pieces, axis), self.shape(parts))

    def constant(self, build: Builder, parts: Sequence[SSAValue]) -> SSAValue:
        """A splat, or else the least constant that can be broadcast to the joined ones."""
        array, element = self.array(parts), element_of(parts[0])
        stored = compact(array)
        if stored.size in (1, array.size):
            return build.constant(array, element)
        axes = [axis for axis, size in enumerate(stored.shape) if size != 1]
        return build.broadcast(build.constant(stored.squeeze(), element), array.shape, axes)

    def grids(self, parts: Sequence[SSAValue]) -> list[Grid]:
        """Where each part lies in the whole."""
        if (axis := self.axis) is None:
            return [(range(index, index + 1), *whole(part)) for index, part in enumerate(parts)]
        edges = pairwise(accumulate((shape_of(part)[axis] for part in parts), initial=0))
        every = whole(parts[0])
        return [(*every[:axis], range(*pair), *every[axis + 1 :]) for pair in edges]


def stack(build: Builder, parts: Sequence[SSAValue]) -> SSAValue:
    """The parts have one shape, of rank 1 or more."""
    rows = build.emit(hlo.ConcatenateOp.of(*parts, dimension=int_attr(0)))
    return build.reshape(rows, Joining(None).shape(parts))
