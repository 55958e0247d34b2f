"""An algorithm: one way to turn one op into numpy calls that write to given buffers."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from xdsl.ir import Operation

from irkit.dialects.elements import Array
from irkit.dialects.tensors import dtype_of
from irkit.interpreters.engine.memory import Buffer
from irkit.interpreters.reference import evaluate

Call = Callable[[], object]


class Algorithm:
    """An instance serves one launch, and is shared by every thread that runs it."""

    NAME: ClassVar[str]
    CONTIGUOUS_OPERANDS: ClassVar[tuple[int, ...]] = ()
    """The operands that must be row-major. The others may be any view."""

    @staticmethod
    def accepts(op: Operation) -> bool:
        raise NotImplementedError

    @classmethod
    def scratch(cls, op: Any) -> list[Buffer]:
        return []

    def __init__(self, op: Any, constants: Sequence[Array | None]) -> None:
        """`constants` has the operands that never change. This is the time to pack them."""
        self.op = op
        self.constants = list(constants)

    def bind(
        self, operands: list[Array], results: list[Array], scratch: list[Array]
    ) -> Iterator[Call]:
        """The calls that compute the op. Nothing is read until they run."""
        raise NotImplementedError


def computes_in_hardware(op: Operation) -> bool:
    """Whether the op is all f32 or all f64: the types that BLAS and numpy's vector loops have."""
    dtypes = {dtype_of(value) for value in (*op.operands, *op.results)}
    return dtypes in ({np.dtype(np.float32)}, {np.dtype(np.float64)})


def copy(target: Array, source: Array) -> Call:
    return partial(np.copyto, target, source)


class Reference(Algorithm):
    """Whatever has no tuned form: the reference kernel, and a copy of its results."""

    NAME = "reference"

    @staticmethod
    def accepts(op: Operation) -> bool:
        return True

    def bind(
        self, operands: list[Array], results: list[Array], scratch: list[Array]
    ) -> Iterator[Call]:
        def run() -> None:
            for target, value in zip(results, evaluate(self.op, operands), strict=True):
                np.copyto(target, value)

        yield run
