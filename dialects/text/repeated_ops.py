"""Reading once what many lines say. Most lines of a dump differ from an earlier one in names alone.

    %5 = stablehlo.add %3, %4 : tensor<8xf32>
    %9 = stablehlo.add %5, %8 : tensor<8xf32> loc(#loc7)

The second op is a copy of the first on other operands. A line about which there is any doubt is
left to the parser, which so gives every error.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from irkit.dialects import hlo
from irkit.dialects.core.operation import clone, is_built_in
from irkit.dialects.core.provenance import origin_of
from irkit.dialects.core.uses import operands_of
from irkit.dialects.core.walk import walk

_NAME = r"%([0-9]++|[a-zA-Z$._-][\w$.-]*+)(?![\w#])"
_NAMES = re.compile(_NAME, re.ASCII)
# No op's syntax can tell one `%` from another, so what ended before one will do so again.
_LINE = re.compile(rf"{_NAME} = ([^\n]{{1,2000}}+)\n *+(?=%)", re.ASCII)
_ALIAS = re.compile(r"[\w$.-]++\)\r?", re.ASCII)

Scope = Mapping[str, Sequence[SSAValue]]


class Line(NamedTuple):
    result: str
    form: tuple[object, ...]
    """The text between the names, and the state of the parser on which its meaning depends."""
    operands: list[SSAValue]
    location_start: int
    """Or else where the line ends."""
    next_start: int


def line_at(text: str, start: int, scope: Scope, state: object) -> Line | None:
    """The line, if it defines one new name, and each other name in it is one known value."""
    if (match := _LINE.match(text, start)) is None or match[1] in scope:
        return None
    body, opening, alias = match[2].rpartition(" loc(#")
    if not opening or not _ALIAS.fullmatch(alias):
        body, opening = match[2], ""
    parts, operands = _NAMES.split(body), list[SSAValue]()
    if "//" in body or "loc(" in body or body.count("%") != len(parts) // 2:
        return None
    for name in parts[1::2]:
        if len(values := scope.get(name, ())) != 1:
            return None
        operands.append(values[0])
    # With the pattern of repeats, which may hide that a syntax has its operands in another order.
    form = (state, opening, *parts[::2], *map(operands.index, operands))
    return Line(match[1], form, operands, match.start(2) + len(body), match.end())


class RepeatedOps:
    def __init__(self) -> None:
        self._originals: dict[tuple[object, ...], Operation] = {}
        self.copies: set[Operation] = set()
        """Each is valid if its original is, which stands further up."""

    def remember(self, line: Line, op: Operation) -> None:
        """`op` is all that the parser made of the line, and of nothing but the line."""
        if (
            is_built_in(op)
            and isinstance(op, hlo.HloOp)
            and op.FUSION is not hlo.Fusion.NONE
            and len(op.results) == 1
            and list(operands_of(op)) == line.operands
            and not any(origin_of(inner).position for inner in walk(op)[1:])
        ):
            self._originals.setdefault(line.form, op)

    def copy(self, line: Line) -> Operation | None:
        if (original := self._originals.get(line.form)) is None:
            return None
        values = {}
        for old, new in zip(operands_of(original), line.operands, strict=True):
            if old.type is not new.type:
                return None
            values[old] = new
        self.copies.add(copy := clone(original, values))
        return copy
