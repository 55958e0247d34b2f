"""Makes every convolution channels-last, and with it the ops between convolutions.

    %1 = convolution(%0, %k), [b, f, 0, 1]         %1 = convolution(transpose(%0), %k), [b, 0, 1, f]
    %2 = max_pool(tanh(%1))                  ->    %2 = transpose(max_pool(tanh(%1)))

Constant kernels become [0, 1, i, o]. An op takes the order of axes in which an operand arrives,
or else the order that all its users want. A transpose stays before any other kind of op, before a
reshape that joins axes which are no longer neighbours, and before a reduction whose region may
depend on the order of its elements.
"""

from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from irkit.dialects import hlo
from irkit.dialects.core.diagnostics import remark
from irkit.dialects.core.tensors import Shape, shape_of
from irkit.dialects.core.walk import ops_of
from irkit.dialects.hlo.attributes import Ints, ints
from irkit.dialects.hlo.convolution_layout import ConvolutionLayout
from irkit.dialects.hlo.elementwise import CommutativeOp
from irkit.dialects.hlo.regions import sole_op
from irkit.transforms.rewrite.building import has_static_shapes
from irkit.transforms.rewrite.constants import constant_of
from irkit.transforms.rewrite.host import live_blocks
from irkit.transforms.rewrite.transposing import (
    Pointwise,
    Transposer,
    data_operands,
    is_free,
    is_sorted,
    permuted,
    ranking,
)

_KeepsAxes = (
    Pointwise | hlo.PadOp | hlo.SliceOp | hlo.ReverseOp | hlo.ConcatenateOp | hlo.ReduceWindowOp
)


@dataclass(frozen=True)
class ChooseLayout(ModulePass):
    """Make convolutions, and the ops between them, channels-last."""

    name = "choose-layout"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for block in live_blocks(op):
            if any(isinstance(inner, hlo.ConvolutionOp) for inner in ops_of(block)):
                _Relayout(block).run()


class _Relayout:
    def __init__(self, block: Block) -> None:
        self._ops = list(block.ops)
        self._transposer = Transposer()
        self._wanted = _wanted_orders(self._ops)
        self._arrives: dict[SSAValue, Ints] = {}
        """The order in which a value is now computed, before it is transposed back."""

    def run(self) -> None:
        for op in self._ops:
            if isinstance(op, hlo.ConvolutionOp):
                self._convolution(op)
            elif order := self._order_for(op):
                self._follow(op, order)
        self._transposer.finish()

    def _order_for(self, op: Operation) -> Ints | None:
        arriving = [value for value in data_operands(op) if value in self._arrives]
        return self._arrives[min(arriving, key=is_free)] if arriving else self._wanted.get(op)

    def _record(self, values: list[SSAValue], order: Ints) -> None:
        if not is_sorted(order):
            self._arrives |= dict.fromkeys(values, order)

    def _convolution(self, op: hlo.ConvolutionOp) -> None:
        layout, plain = op.decode().layout, tuple(range(len(shape_of(op.lhs))))
        is_constant = constant_of(op.rhs) is not None
        kernel_order = plain if is_constant else layout.kernel_order
        chosen = ConvolutionLayout.from_orders(plain, kernel_order, plain)
        if chosen == layout:
            return
        if not has_static_shapes(op):
            remark("layout not changed: its shapes are dynamic", op)
            return
        transposer = self._transposer
        operands = [
            transposer.transposed(op.lhs, layout.input_order, op),
            transposer.transposed(op.rhs, layout.kernel_order, op) if is_constant else op.rhs,
        ]
        results = transposer.rewrite(op, operands, layout.output_order, dimension_numbers=chosen)
        self._record(results, layout.output_order)

    def _follow(self, op: Operation, order: Ints) -> None:
        transposer = self._transposer
        if not op.results or not has_static_shapes(op):
            return
        if isinstance(op, hlo.TransposeOp):
            transposer.collapse(op)
        elif isinstance(op, hlo.BroadcastInDimOp):
            # It is made anew for each user, in that user's order.
            self._record([op.result], _broadcast_order(op, order))
        elif isinstance(op, Pointwise):
            self._record(transposer.rewrite_pointwise(op, order), order)
        elif isinstance(change := _change(op, order), str):
            remark(f"layout not carried on: {change}", op)
        else:
            after, properties = change
            operands = transposer.operands(op, order)
            self._record(transposer.rewrite(op, operands, after, **properties), after)


def _wanted_orders(ops: list[Operation]) -> dict[Operation, Ints]:
    """For the ops that lead from one value to convolutions alone, the order that those read."""
    wanted: dict[Operation, Ints] = {}

    def read_in(user: Operation, index: int) -> Ints | None:
        if isinstance(user, hlo.ConvolutionOp):
            is_changed = index == 0 and has_static_shapes(user)
            return user.decode().layout.input_order if is_changed else None
        order = wanted.get(user, ())
        return order if len(order) == len(shape_of(user.operands[index])) else None

    for op in reversed(ops):
        if isinstance(op, _KeepsAxes) and len(op.results) == 1 and has_static_shapes(op):
            orders = {read_in(use.operation, use.index) for use in op.results[0].uses}
            sources = {value for value in data_operands(op) if not is_free(value)}
            order = orders.pop() if len(orders) == len(sources) == 1 else None
            if order and not is_sorted(order):
                wanted[op] = order
    return wanted


def _change(op: Operation, order: Ints) -> tuple[Ints, dict[str, Any]] | str:
    """For operands in `order`: the order of the op's results and its new properties, or why not."""

    def reordered(*names: str) -> dict[str, Any]:
        given = {name: ints(getattr(op, name)) for name in names}
        return {name: permuted(old, order) for name, old in given.items() if old}

    def renumbered(axes: Ints) -> dict[str, Any]:
        return {"dimensions": sorted(map(order.index, axes))}

    match op:
        case hlo.PadOp():
            return order, reordered("edge_padding_low", "edge_padding_high", "interior_padding")
        case hlo.SliceOp():
            return order, reordered("start_indices", "limit_indices", "strides")
        case hlo.ReverseOp():
            return order, renumbered(ints(op.dimensions))
        case hlo.ConcatenateOp():
            return order, {"dimension": order.index(op.axis)}
        case hlo.ReshapeOp():
            after = _reshaped_order(shape_of(op.operand), shape_of(op.result), order)
            return "it joins axes that are no longer neighbours" if after is None else (after, {})
        case hlo.ReductionOp() if not _may_reorder(op, order):
            return "its region may depend on the order of the elements"
        case hlo.ReduceOp():
            kept = [axis for axis in order if axis not in op.axes]
            return ranking(ranking(kept)), renumbered(op.axes)
        case hlo.ReduceWindowOp():
            names = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")
            padding = None if op.padding is None else permuted(op.decode().padding, order)
            return order, reordered(*names) | {"padding": padding}
        case hlo.SelectAndScatterOp():
            window = op.decode()
            if not is_sorted(axis for axis in order if window.sizes[axis] > 1):
                return "its region may depend on the order of the elements"
            padding = None if op.padding is None else permuted(window.padding, order)
            return order, reordered("window_dimensions", "window_strides") | {"padding": padding}
        case _:
            return "this kind of op keeps its order of axes"


def _may_reorder(op: hlo.ReductionOp, order: Ints) -> bool:
    if any(map(shape_of, op.init_values)):
        return False
    if isinstance(op, hlo.ReduceWindowOp):
        combined = [axis for axis, size in enumerate(op.decode().sizes) if size > 1]
    else:
        combined = op.axes if isinstance(op, hlo.ReduceOp) else order
    commutes = issubclass(sole_op(op.body) or Operation, CommutativeOp)
    return commutes or is_sorted(axis for axis in order if axis in combined)


def _broadcast_order(op: hlo.BroadcastInDimOp, order: Ints) -> Ints:
    """Each new axis stays behind the one before it, as the reshape of an upsampling needs."""
    places = {op.axes[axis]: place for place, axis in enumerate(order)}
    keys = [-1]
    for axis in range(len(shape_of(op.result))):
        keys.append(places.get(axis, keys[-1]))
    return ranking(keys[1:])


def _reshaped_order(before: Shape, after: Shape, order: Ints) -> Ints | None:
    """The order of the result in which the reshape is still one, if there is any."""
    if 0 in before:
        return None
    places = {axis: place for place, axis in enumerate(a for a in order if before[a] != 1)}
    unread = sorted(places, reverse=True)
    keys, place, available = [], -1, 1
    for size in after:
        # `available` elements of the axes read so far are yet to be given to axes of the result.
        while available % size:
            axis = unread.pop()
            if available > 1 and places[axis] != place + 1:
                return None
            place, available = places[axis], available * before[axis]
        available //= size
        keys.append(place)
    return ranking(keys)
