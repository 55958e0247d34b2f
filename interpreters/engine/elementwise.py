"""Elementwise ops as one ufunc call that writes in place."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np
from xdsl.ir import Operation

from irkit.dialects import hlo
from irkit.dialects.elements import Array, DType
from irkit.dialects.tensors import compact, dtype_of
from irkit.interpreters.engine.algorithm import Algorithm, Call, computes_in_hardware, copy
from irkit.interpreters.engine.memory import Buffer

UFUNCS: dict[type[Operation], np.ufunc] = {
    hlo.AbsOp: np.abs,
    hlo.AddOp: np.add,
    hlo.DivideOp: np.divide,
    hlo.ExponentialOp: np.exp,
    hlo.LogOp: np.log,
    hlo.MaximumOp: np.maximum,
    hlo.MinimumOp: np.minimum,
    hlo.MultiplyOp: np.multiply,
    hlo.NegateOp: np.negative,
    hlo.SqrtOp: np.sqrt,
    hlo.SubtractOp: np.subtract,
    hlo.TanhOp: np.tanh,
}

_ROW_LENGTH = 8192


class Ufunc(Algorithm):
    """A constant that repeats, such as a bias or ReLU's zero, is tiled to one long row.

    A scalar operand misses numpy's vector loops, and a short row pays for entering one too often.
    """

    NAME = "ufunc"

    @staticmethod
    def accepts(op: Operation) -> bool:
        return type(op) in UFUNCS and computes_in_hardware(op)

    def __init__(self, op: Operation, constants: Sequence[Array | None]) -> None:
        super().__init__(op, constants)
        known = [constant for constant in constants if constant is not None]
        self.row = _long_row(known[0]) if len(known) == 1 and len(constants) == 2 else None

    def bind(
        self, operands: list[Array], results: list[Array], scratch: list[Array]
    ) -> Iterator[Call]:
        ufunc, (out,), row = UFUNCS[type(self.op)], results, self.row
        data = operands[self.constants[0] is not None] if row is not None else out
        if row is None or not data.flags.c_contiguous:
            yield partial(ufunc, *operands, out=out)
            return
        data, out = data.reshape(-1), out.reshape(-1)
        whole = out.size - out.size % row.size
        pieces = [(data[:whole].reshape(-1, row.size), row, out[:whole].reshape(-1, row.size))]
        if whole < out.size:
            pieces.append((data[whole:], row[: out.size - whole], out[whole:]))
        for part, repeated, target in pieces:
            pair = (part, repeated) if self.constants[0] is None else (repeated, part)
            yield partial(ufunc, *pair, out=target)


def _long_row(constant: Array) -> Array | None:
    """Whole periods of a constant that only repeats its trailing axes."""
    sizes = compact(constant).shape
    first = next((axis for axis, size in enumerate(sizes) if size != 1), constant.ndim)
    period = math.prod(constant.shape[first:])
    if constant.size == 0 or period > _ROW_LENGTH:
        return None
    pattern = constant[(*(0,) * first, ...)].tobytes()
    count = min(-(-_ROW_LENGTH // period), constant.size // period)
    return _tiled(pattern, constant.dtype, count)


@lru_cache(maxsize=16)
def _tiled(pattern: bytes, dtype: DType, count: int) -> Array:
    """Cached, so that every ReLU reads the same zeros and finds them in the cache."""
    period = np.frombuffer(pattern, dtype)
    row = Buffer((count, period.size), dtype).allocate()
    row[...] = period
    return row.reshape(-1)


class Copy(Algorithm):
    NAME = "copy"

    @staticmethod
    def accepts(op: Operation) -> bool:
        return isinstance(op, hlo.ConvertOp) and dtype_of(op.operand) == dtype_of(op.result)

    def bind(
        self, operands: list[Array], results: list[Array], scratch: list[Array]
    ) -> Iterator[Call]:
        yield copy(results[0], operands[0])
