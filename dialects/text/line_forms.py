"""Writing once what many lines say: an op's text, with a gap for the name of each operand."""

from collections.abc import Hashable, Sequence
from operator import attrgetter
from typing import NamedTuple

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import Operation, SSAValue

from irkit.dialects.core.operation import is_built_in
from irkit.dialects.core.uses import operands_of
from irkit.dialects.spellings.spelling import Spelling

_MOST_OPERANDS, _MOST_BYTES = 16, 64
_type_of = attrgetter("_type")


class LineForm(NamedTuple):
    text: str | None
    """For `str.format`. None if such ops must be printed one by one."""
    attributes: object
    """Those whose ids are in the key, which no other object may get."""


LineForms = dict[Hashable, LineForm]


def form_key(op: Operation, spelling: Spelling) -> Hashable | None:
    """Equal for ops whose text differs in the names of their operands alone."""
    if not is_built_in(op) or op.regions or op._successors or op.attributes:
        return None
    operands, manner = operands_of(op), spelling.manner(op)
    if manner is None or len(operands) > _MOST_OPERANDS:
        return None
    for value in op.properties.values():
        if type(value) is DenseIntOrFPElementsAttr and len(value.data.data) > _MOST_BYTES:
            return None
    ids = list(map(id, operands))
    repeats = tuple(map(ids.index, ids))
    return type(op), manner, repeats, *op.properties, *map(id, _attributes(op))


def _attributes(op: Operation) -> Sequence[object]:
    types = map(_type_of, (*operands_of(op), *op.results))
    return (*types, None, *op.properties.values())


def line_form(op: Operation, pieces: Sequence[str | SSAValue] | None) -> LineForm:
    """`pieces` are all that was printed for the op, with each value in place of its name."""
    operands, parts = list(operands_of(op)), list[str]()
    for piece in pieces or ():
        if isinstance(piece, str) and "\n" not in piece:
            parts.append(piece.replace("{", "{{").replace("}", "}}"))
        elif isinstance(piece, SSAValue) and piece in operands:
            parts.append(f"%{{{operands.index(piece)}}}")
        else:
            return LineForm(None, _attributes(op))
    return LineForm("".join(parts) or None, _attributes(op))
