"""The values of a model's parameters, and of the arithmetic on them, in f64."""

import math
from dataclasses import dataclass

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Attribute, Block, Operation, SSAValue

from irkit.dialects import hlo
from irkit.dialects.elements import Array, Kind, kind_of
from irkit.dialects.symbols import Symbols
from irkit.dialects.tensors import compact, is_present, is_static, shape_of, to_numpy, weight_name
from irkit.interpreters.reference import evaluate
from irkit.interpreters.reference.elementwise import FUNCTIONS
from irkit.transforms.support.constants import loaded_variable

_GROWTH_LIMIT = 1 << 20
"""No value is expanded beyond its operands and this many elements."""

_SEEN_THROUGH = (hlo.BroadcastInDimOp, hlo.ReshapeOp, hlo.TransposeOp, hlo.ConvertOp)


@dataclass(frozen=True)
class Unknown:
    """Why a value is not known, as the end of a sentence that starts with its role."""

    reason: str
    needs_weights: bool = False


class Parameters:
    """Remembers what it has worked out, so that a whole pass takes linear time."""

    def __init__(self) -> None:
        self._symbols = Symbols()
        self._values: dict[SSAValue, Array | Unknown] = {}

    def __getitem__(self, value: SSAValue) -> Array | Unknown:
        """Broadcasts stay views, and arithmetic is not rounded to the program's types."""
        pending = [value]
        while pending:
            op = pending[-1].owner
            if pending[-1] in self._values:
                pending.pop()
            elif not (isinstance(op, _SEEN_THROUGH) or type(op) in FUNCTIONS):
                self._values[pending.pop()] = self._leaf(op)
            elif missing := [v for v in op.operands if v not in self._values]:  # pyright: ignore
                pending += missing
            else:
                self._values[pending.pop()] = self._compute(op)  # pyright: ignore
        return self._values[value]

    def _leaf(self, owner: Operation | Block) -> Array | Unknown:
        if isinstance(owner, Block):
            if isinstance(owner.parent_op(), func.FuncOp) and owner.prev_block is None:
                return Unknown("is an argument", needs_weights=True)
            return Unknown("comes from outside this block")
        if isinstance(owner, hlo.ConstantOp):
            return _stored(owner.value)
        if (variable := loaded_variable(owner, self._symbols)) is None:
            return Unknown(
                f"comes from {owner.name.removeprefix('stablehlo.')}, not from a constant"
            )
        if variable.is_mutable is not None:
            return Unknown(f"is the mutable variable @{variable.sym_name.data}")
        if variable.initializer is not None:
            return Unknown(f"is computed by {variable.initializer} at run time")
        return _stored(variable.initial_value)

    def _compute(self, op: Operation) -> Array | Unknown:
        operands = [self._values[operand] for operand in op.operands]
        arrays = [operand for operand in operands if not isinstance(operand, Unknown)]
        if len(arrays) < len(operands):
            return next(operand for operand in operands if isinstance(operand, Unknown))
        if not is_static(op.results[0]):
            return Unknown("has a dynamic shape")
        shape, stored = shape_of(op.results[0]), list(map(compact, arrays))
        if isinstance(op, hlo.ElementwiseOp):
            size = math.prod(np.broadcast_shapes(*(array.shape for array in stored)))
        else:
            size = math.prod(shape) if isinstance(op, hlo.ReshapeOp) and stored[0].size > 1 else 0
        if size > max(_GROWTH_LIMIT, *(array.size for array in stored)):
            return Unknown("is too large to work out")
        if isinstance(op, hlo.ConvertOp):
            return np.broadcast_to(evaluate(op, stored)[0], shape)
        if isinstance(op, _SEEN_THROUGH):
            return evaluate(op, arrays)[0]
        if any(kind_of(array.dtype) is not Kind.FLOAT for array in arrays):
            return Unknown("is not computed in floating point")
        return np.broadcast_to(FUNCTIONS[type(op)](*(a.astype(np.float64) for a in stored)), shape)


def _stored(attribute: Attribute | None) -> Array | Unknown:
    if attribute is not None and is_present(attribute):
        return to_numpy(attribute)
    if attribute is None or weight_name(attribute):
        return Unknown("is stored apart from the IR", needs_weights=True)
    return Unknown("was elided")


def along_axis(array: Array, axis: int) -> Array | None:
    """The f64 vector that an array repeats along all its other axes, if it does."""
    stored = np.moveaxis(compact(array), axis, -1).astype(np.float64)
    if stored.size == 0:
        return None
    rows = stored.reshape(-1, stored.shape[-1])
    repeats = np.array_equal(rows, np.broadcast_to(rows[0], rows.shape), equal_nan=True)
    return rows[0] if repeats else None
