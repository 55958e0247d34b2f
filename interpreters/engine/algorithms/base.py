"""An algorithm: one way to turn one op into numpy calls that write to given buffers."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np
from xdsl.ir import Operation, SSAValue

from irkit.dialects import hlo
from irkit.dialects.core.elements import Array, DType, is_narrow_float
from irkit.dialects.core.errors import Error
from irkit.dialects.core.provenance import position_of
from irkit.dialects.core.tensors import compact, dtype_of, shape_of, size_of
from irkit.dialects.interfaces import UpdateLike, get_trait
from irkit.interpreters.engine.memory import Buffer
from irkit.interpreters.engine.target import Target
from irkit.interpreters.engine.thread_pool import Call
from irkit.interpreters.engine.tiles import Box, whole
from irkit.interpreters.reference import evaluate
from irkit.interpreters.reference.recycling import overwritable

Calls = Iterator[Call]

_SHORT_RUN, _MANY_RUNS = 512, 512
"""Bytes, and a count. numpy would keep the interpreter's lock for fewer."""

_OPERATORS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.less: operator.lt,
}


@dataclass(frozen=True)
class Tile:
    """The arrays with which an op computes one box of its result."""

    box: Box
    operands: list[Array]
    is_constant: list[bool]
    results: list[Array]
    scratch: list[Array]

    @property
    def out(self) -> Array:
        return self.results[0]


class Algorithm:
    """An instance belongs to one op of a kernel, and holds no data."""

    NAME: ClassVar[str]
    PACKED: ClassVar[tuple[int, ...]] = ()
    """The operands that go through `pack`: once if they are constant, else on each call."""
    TRANSFORMS_WEIGHTS: ClassVar[bool] = False
    """Whether packing is too much work to repeat on each call."""
    COMPUTES_IN_F32: ClassVar[bool] = False
    """Whether the kernel widens narrow floats before it, and rounds its results after it."""

    @classmethod
    def accepts(cls, op: Operation) -> bool:
        raise NotImplementedError

    @classmethod
    def pays(cls, op: Any, target: Target) -> bool:
        """Whether it should beat the algorithms after it in the table."""
        return True

    def __init__(self, op: Any) -> None:
        self.op = op

    def nanoseconds(self) -> float:
        """A rough time on one core, to tell whether more threads are worth waking."""
        return 0.1 * max(map(size_of, (*self.op.operands, *self.op.results)))

    def tiles(self, threads: int) -> list[Box] | None:
        """How it wants its result cut up. None leaves that to the kernel."""
        return None

    def operand_boxes(self, box: Box) -> list[Box] | None:
        """What it reads for a box of the result. None if it cannot compute that box alone."""
        return self.whole_operands() if box == whole(shape_of(self.op.results[0])) else None

    def whole_operands(self) -> list[Box]:
        return [whole(shape_of(operand)) for operand in self.op.operands]

    def scratch(self, box: Box) -> list[Buffer]:
        return []

    def pack(self, index: int, operand: Array) -> Array:
        """A whole operand in the form that `bind` wants: a view of it where that will do."""
        return operand

    def repack(self, index: int, operand: Array, packed: Array) -> Calls:
        """The calls that bring a copy which `pack` made up to date."""
        yield lambda: np.copyto(packed, self.pack(index, operand))

    def bind(self, tile: Tile) -> Calls:
        """The calls that compute a tile. Only constants may be read before they run."""
        raise NotImplementedError


def computed_dtype(value: SSAValue) -> DType:
    """What an algorithm that `COMPUTES_IN_F32` gets for the value."""
    return np.dtype(np.float32) if is_narrow_float(dtype := dtype_of(value)) else dtype


def computes_in_hardware(op: Operation) -> bool:
    """Whether the op is then all f32 or all f64, the types of BLAS, and none of it is empty."""
    values = (*op.operands, *op.results)
    dtypes = set(map(computed_dtype, values))
    return dtypes in ({np.dtype(np.float32)}, {np.dtype(np.float64)}) and all(map(size_of, values))


def is_native(dtype: DType) -> bool:
    """Whether numpy itself has this real type, and a CPU computes in it."""
    return dtype.type.__module__ == "numpy" and dtype.kind in "biuf" and dtype != np.float16


def copy(target: Array, source: Array) -> Call:
    """It casts as `astype` does. `np.copyto` would take longer to start."""
    if target.size >= _MANY_RUNS * 2 and (target.shape, target.dtype) == (
        source.shape,
        source.dtype,
    ):
        target, source = _by_runs(target, source)
    return partial(target.__setitem__, ..., source)


def _by_runs(*arrays: Array) -> Sequence[Array]:
    """With each short run of adjacent elements as one element, which numpy copies twice as fast."""
    shape, run = arrays[0].shape, arrays[0].itemsize
    while shape and (shape[-1] == 1 or all(x.strides[len(shape) - 1] == run for x in arrays)):
        shape, run = shape[:-1], run * shape[-1]
    if not arrays[0].itemsize < run <= _SHORT_RUN or math.prod(shape) < _MANY_RUNS:
        return arrays
    return [x.reshape((*shape, -1), copy=False).view(f"V{run}") for x in arrays]


def apply(ufunc: np.ufunc, *operands: Array, out: Array) -> Call:
    """In the form that numpy starts soonest: no keyword, and one repeated element as a scalar."""
    operands = tuple(one.reshape(()) if (one := compact(x)).size == 1 else x for x in operands)
    if out.size == 1:
        return _on_scalars(_OPERATORS.get(ufunc, ufunc), operands, out.reshape(()))
    # The very same object spares numpy the search for an overlap, which takes as long as the rest.
    operands = tuple(out if _is_same(x, out) else x for x in operands)
    if ufunc in (np.maximum, np.minimum):  # numpy takes their output by keyword only
        return partial(ufunc, *operands, out=out)
    return partial(ufunc, *operands, out)


def _on_scalars(function: Callable[..., Any], operands: Sequence[Array], out: Array) -> Call:
    """On one element a ufunc takes twice as long as an operator, and six times if in place."""
    first, last = operands[0], operands[-1]

    def unary() -> None:
        out[()] = function(first[()])

    def binary() -> None:
        out[()] = function(first[()], last[()])

    return unary if len(operands) == 1 else binary


def copy_unless_same(target: Array, source: Array) -> Calls:
    if not _is_same(target, source):
        yield copy(target, source)


def _is_same(first: Array, second: Array) -> bool:
    """Whether they show the same bytes in the same way."""
    if first is second or (first.shape, first.dtype) != (second.shape, second.dtype):
        return first is second
    steps = zip(first.shape, first.strides, second.strides, strict=True)
    are_alike = all(size == 1 or ours == theirs for size, ours, theirs in steps)
    return are_alike and first.ctypes.data == second.ctypes.data


def either(
    is_rare: Callable[[], object], bind_rare: Callable[[], Iterable[Call]], usual: Iterable[Call]
) -> Call:
    """A choice that depends on the data. The rare calls are bound when they are first needed."""
    rare, calls = cache(lambda: list(bind_rare())), list(usual)

    def run() -> None:
        for call in rare() if is_rare() else calls:
            call()

    return run


def same_boxes(op: Operation, box: Box) -> list[Box]:
    """Those of an elementwise op, some of whose operands may have rank 0."""
    return [box if shape_of(operand) else () for operand in op.operands]


class Reference(Algorithm):
    """Whatever has no tuned form: the reference kernel, and a copy of its results."""

    NAME = "reference"

    @classmethod
    def accepts(cls, op: Operation) -> bool:
        return True

    def operand_boxes(self, box: Box) -> list[Box] | None:
        is_elementwise = isinstance(self.op, hlo.ElementwiseOp)
        return same_boxes(self.op, box) if is_elementwise else super().operand_boxes(box)

    def bind(self, tile: Tile) -> Calls:
        is_update = get_trait(self.op, UpdateLike) is not None
        pairs = zip(tile.results, tile.operands, strict=False) if is_update else ()
        updated = [index for index, (new, old) in enumerate(pairs) if new.dtype == old.dtype]
        for index in updated:
            yield from copy_unless_same(tile.results[index], tile.operands[index])

        def run() -> None:
            operands = list(tile.operands)
            for index in updated:
                operands[index] = overwritable(tile.results[index])
            try:
                values = evaluate(self.op, operands)
            except Error as error:
                error.position = error.position or position_of(self.op)
                raise
            for target, value in zip(tile.results, values, strict=True):
                np.copyto(target, value)

        yield run
