"""The semantics of each op, kept apart from its definition."""

from collections.abc import Callable
from typing import Any, TypeVar

from xdsl.ir import Operation

Value = Any
"""An array; or, for the types that are no tensors, a tuple, a variable or an arena."""

Semantics = Callable[..., Any]
F = TypeVar("F", bound=Semantics)
Key = TypeVar("Key")

KERNELS: dict[type[Operation], Semantics] = {}
EFFECTS: dict[type[Operation], Semantics] = {}
CUSTOM_CALLS: dict[str, Semantics] = {}


def _registrar(table: dict[Key, Semantics], keys: tuple[Key, ...]) -> Callable[[F], F]:
    def register(function: F) -> F:
        table.update(dict.fromkeys(keys, function))
        return function

    return register


def kernel(*op_types: type[Operation]) -> Callable[[F], F]:
    """Register `function(op, *operands)`, which depends on nothing but its arguments.

    It returns an array, or a list for any other number of results, and writes to no operand.
    An op with regions gets a `Body` for each, before its operands.
    """
    return _registrar(KERNELS, op_types)


def effect(*op_types: type[Operation]) -> Callable[[F], F]:
    """Register `function(frame, op, *operands)`, which may use the interpreter's state.

    One that runs other ops is a generator: it passes their steps on, and returns its results.
    """
    return _registrar(EFFECTS, op_types)


def custom_call(*targets: str) -> Callable[[F], F]:
    """Register `function(frame, op, *operands)` for the custom calls to these targets."""
    return _registrar(CUSTOM_CALLS, targets)
