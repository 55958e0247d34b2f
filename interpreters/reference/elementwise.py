"""Kernels of the elementwise ops: a table row each, where numpy's meaning is StableHLO's."""

from collections.abc import Callable

import ml_dtypes
import numpy as np
from xdsl.ir import Operation

from irkit.dialects import hlo
from irkit.dialects.elements import Array, DType, Kind, bits_of, kind_of, narrow, widen
from irkit.dialects.errors import Error
from irkit.dialects.tensors import dtype_of, shape_of
from irkit.interpreters.reference.registry import kernel


def _divide(lhs: Array, rhs: Array) -> Array:
    if kind_of(lhs.dtype) in Kind.INEXACT:
        return lhs / rhs
    # Toward zero, where numpy floors. XLA gives all ones for a division by zero.
    quotient = (lhs - np.fmod(lhs, rhs)) // rhs
    return np.where(rhs == 0, np.invert(np.zeros((), lhs.dtype)), quotient)


def _extremum(choose: np.ufunc, join_signs: np.ufunc) -> Callable[[Array, Array], Array]:
    """IEEE 754's maximum or minimum, in which -0 is less than +0. numpy gives either."""

    def extremum(lhs: Array, rhs: Array) -> Array:
        result = np.asarray(choose(lhs, rhs))
        if result.dtype.kind == "f" and (ties := lhs == rhs).any():
            join_signs(bits_of(lhs), bits_of(rhs), out=bits_of(result), where=ties)
        return result

    return extremum


FUNCTIONS: dict[type[Operation], Callable[..., Array]] = {
    hlo.AbsOp: np.abs,
    hlo.AddOp: np.add,
    hlo.DivideOp: _divide,
    hlo.ExponentialOp: np.exp,
    hlo.LogOp: np.log,
    hlo.MaximumOp: _extremum(np.maximum, np.bitwise_and),
    hlo.MinimumOp: _extremum(np.minimum, np.bitwise_or),
    hlo.MultiplyOp: np.multiply,
    hlo.NegateOp: np.negative,
    hlo.RsqrtOp: lambda x: 1 / np.sqrt(x),
    hlo.SqrtOp: np.sqrt,
    hlo.SubtractOp: np.subtract,
    hlo.TanhOp: np.tanh,
}


@kernel(*FUNCTIONS)
def _elementwise(op: hlo.ElementwiseOp, *operands: Array) -> Array:
    # Only dynamic sizes can differ. In a region of scalars, whole arrays meet constants.
    if len({operand.shape for operand in operands}) > 1 and shape_of(op.result):
        shapes = " and ".join(str(list(operand.shape)) for operand in operands)
        raise Error(f"the operands must have one shape, not {shapes}")
    return narrow(FUNCTIONS[type(op)](*map(widen, operands)), dtype_of(op.result))


@kernel(hlo.ConvertOp)
def _convert(op: hlo.ConvertOp, operand: Array) -> Array:
    return convert(operand, dtype_of(op.result))


def convert(array: Array, dtype: DType) -> Array:
    source, target = kind_of(array.dtype), kind_of(dtype)
    if array.dtype == dtype:
        return array
    array = widen(array)
    if source is Kind.COMPLEX and target is not Kind.COMPLEX:
        array, source = array.real, Kind.FLOAT
    if source is Kind.FLOAT and target in Kind.INTEGER:
        return _saturate(array, dtype)
    if source in Kind.INTEGER and target is Kind.FLOAT and dtype.itemsize < 4:
        array = array.astype(np.float64)
    return narrow(array, dtype)


def _saturate(array: Array, dtype: DType) -> Array:
    """As XLA does: toward zero, to the nearest end of the range, and NaN to zero."""
    limits = ml_dtypes.iinfo(dtype)
    low, high = (widen(np.array(limit, dtype)) for limit in (limits.min, limits.max))
    wide = np.nan_to_num(array.astype(np.float64), nan=0.0)
    inside = np.where((wide > float(low)) & (wide < float(high)), wide, 0).astype(low.dtype)
    return np.where(wide >= float(high), high, np.where(wide <= float(low), low, inside)).astype(
        dtype
    )
