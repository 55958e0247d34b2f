"""Replacing the uses of a value, each in constant time.

xDSL copies the whole tuple of an op's operands for each one that changes, and so takes quadratic
time over the producers of a wide `concatenate` or `return`. Here such an op gets a list instead.
"""

from collections.abc import Callable, Sequence
from itertools import compress, repeat
from operator import attrgetter
from typing import Any

from xdsl.ir import Operation, SSAValue, SSAValues, Use

from irkit.dialects.core.operation import erase_op

_LONG = 64


class _LongOperands(list[SSAValue]):
    """Reads as the tuple that it stands for."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return SSAValues(found) if isinstance(index, slice) else found

    def __iter__(self) -> Any:
        return iter(self.copy())

    def __eq__(self, other: Any) -> bool:
        return tuple(self) == tuple(other)

    def __hash__(self) -> int:  # pyright: ignore[reportIncompatibleVariableOverride]
        return hash(tuple(self))


operands_of: Callable[[Operation], Sequence[SSAValue]] = attrgetter("_operands")
"""`op.operands` to read at once, without the view that the property makes each time."""


def operands_now(ops: Sequence[Operation]) -> dict[Operation, Sequence[SSAValue]]:
    """What each reads, which later changes leave as it is."""
    now = dict(zip(ops, map(operands_of, ops), strict=True))
    long = compress(ops, map(isinstance, now.values(), repeat(_LongOperands)))
    now.update([(op, tuple(now[op])) for op in long])
    return now


def uses_of(value: SSAValue) -> list[Use]:
    uses, use = list[Use](), value.first_use
    while use is not None:
        uses.append(use)
        use = use._next_use
    return uses


def set_operand(op: Any, index: int, value: SSAValue) -> None:
    operands, use = op._operands, op._operand_uses[index]
    if type(operands) is not _LongOperands:
        operands = list(operands) if len(operands) < _LONG else _LongOperands(operands)
    operands[index].remove_use(use)
    value.add_use(use)
    operands[index] = value
    op._operands = SSAValues(operands) if type(operands) is list else operands


def replace_uses(old: SSAValue, new: SSAValue, where: Callable[[Use], bool] | None = None) -> None:
    """Make the users of `old` read `new`: all of them, or those for which `where` holds."""
    for use in filter(where, () if new is old else uses_of(old)):
        set_operand(use._operation, use._index, new)
    if new._name is None:
        new._name = old._name


def replace_op(op: Operation, values: Sequence[SSAValue]) -> None:
    """Erase an op, whose users then read these values."""
    for old, new in zip(op.results, values, strict=True):
        replace_uses(old, new)
    erase_op(op)
