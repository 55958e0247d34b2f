"""Lets one operand among thousands be replaced in constant time.

xDSL copies the whole tuple of operands for each one that changes. So any pass, xDSL's own too,
takes quadratic time over the producers of a wide `concatenate` or `return`. No subclass can mend
that, since `func.return` is xDSL's op. This is the one place where irkit changes xDSL itself.
"""

from typing import Any

from xdsl.ir import OpOperands, SSAValue, SSAValues

_LONG = 64

_set_by_copying = OpOperands.__setitem__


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


def _set_operand(self: OpOperands, idx: int, operand: SSAValue) -> None:
    op: Any = self._op
    if len(op._operands) < _LONG:
        _set_by_copying(self, idx, operand)
        return
    if not isinstance(op._operands, _LongOperands):
        op._operands = _LongOperands(op._operands)
    op._operands[idx].remove_use(op._operand_uses[idx])
    operand.add_use(op._operand_uses[idx])
    op._operands[idx] = operand


def install() -> None:
    OpOperands.__setitem__ = _set_operand
