"""Views of a value that exists only one tile at a time."""

from collections.abc import Iterable

import numpy as np
from xdsl.ir import Operation, SSAValue

from irkit.dialects import hlo
from irkit.dialects.core.elements import Array
from irkit.dialects.core.tensors import shape_of
from irkit.dialects.core.uses import operands_of
from irkit.dialects.hlo.attributes import ints
from irkit.dialects.hlo.layout import LayoutOp
from irkit.interpreters.engine.tiles import Box, extent, whole
from irkit.interpreters.reference import evaluate
from irkit.interpreters.reference.layout import align

VIEW_OPS = (LayoutOp, hlo.ConstantOp, hlo.IotaOp)
"""Ops whose reference kernel gives a view. They are evaluated once, and cost nothing per call."""


def only_changes_unit_axes(op: Operation) -> bool:
    if not isinstance(op, hlo.ReshapeOp):
        return False
    before, after = ([s for s in shape_of(value) if s != 1] for value in (op.operand, op.result))
    return before == after


def source_box(op: Operation, box: Box) -> Box | None:
    """The box of its operand that a box of a view shows, if there is one."""
    source, shape = shape_of(op.operands[0]), shape_of(op.results[0])
    if box == whole(shape):
        return whole(source)
    if isinstance(op, hlo.BroadcastInDimOp):
        return tuple(range(1) if s == 1 else box[a] for s, a in zip(source, op.axes, strict=True))
    if isinstance(op, hlo.TransposeOp):
        return tuple(box[axis] for axis in np.argsort(ints(op.permutation)))
    if only_changes_unit_axes(op):
        parts = (part for part, size in zip(box, shape, strict=True) if size != 1)
        return tuple(range(1) if size == 1 else next(parts) for size in source)
    return None


def view_of_tile(op: Operation, source: Array, box: Box) -> Array:
    if isinstance(op, hlo.BroadcastInDimOp):
        return np.broadcast_to(align(source, op.axes, len(box)), extent(box))
    if isinstance(op, hlo.ReshapeOp):
        return source.reshape(extent(box), copy=False)
    return evaluate(op, [source])[0]


def with_views(views: Iterable[Operation], arrays: dict[SSAValue, Array]) -> dict[SSAValue, Array]:
    """Adds to `arrays` each of those views that needs nothing else."""
    for op in views:
        operands, (result,) = operands_of(op), op.results
        if result not in arrays and all(map(arrays.__contains__, operands)):
            arrays[result] = evaluate(op, [arrays[operand] for operand in operands])[0]
    return arrays
