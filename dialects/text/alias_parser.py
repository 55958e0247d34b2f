"""The part of the parser that reads aliases, and locations, which are mostly aliases."""

import re
from typing import Any, NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import FileLineColLoc, FusedLoc, LocationAttr, NoneAttr
from xdsl.ir import Attribute
from xdsl.utils.mlir_lexer import MLIRTokenKind

from irkit.dialects.text.locations import location_range
from irkit.dialects.text.source import Source
from irkit.dialects.text.token_parser import TokenParser

_LOCATION_ALIAS = re.compile(r"(#[\w$.-]++) *+= *+(?=loc\()")
_ALIAS_USE = re.compile(r"loc\(#[\w$.-]++\)")

_LONGER_THAN_THE_TEXT = 1 << 20


class _Extent(NamedTuple):
    """Of an alias, were the aliases within it written out."""

    depth: int
    length: int


class AliasParser(TokenParser):
    def __init__(self, context: Context, source: Source) -> None:
        super().__init__(context, source)
        self._alias_ends: dict[int, int] = {}
        self._extents: dict[str, _Extent] = {}
        self._borrowed_length = 0

    def read_location_aliases(self) -> None:
        """First of all, since they stand at the end of a file, after their uses."""
        start, text = self.pos, self.source.text
        for alias in _LOCATION_ALIAS.finditer(text):
            line_start = alias.start()
            while line_start and text[line_start - 1] in " \t":
                line_start -= 1
            if line_start == 0 or text[line_start - 1] == "\n":
                self._resume_from(alias.start())
                self._parse_alias_def()
                self._alias_ends[alias.start()] = self.pos
        self._resume_from(start)

    def _parse_alias_def(self) -> None:
        if (start := self.pos) in self._alias_ends:
            self._resume_from(self._alias_ends[start])
            return
        name = self._current_token.text
        self._deepest = self._borrowed_length = 0
        super()._parse_alias_def()
        # Locations stay aliases when they are printed, so they may be as deep as they like.
        if not isinstance(self.attribute_aliases[name], LocationAttr):
            self._extents[name] = _Extent(self._deepest, self.pos - start + self._borrowed_length)
            if self._extents[name].length > len(self.source.text) + _LONGER_THAN_THE_TEXT:
                self.raise_error("written out, this alias would be far longer than the file", start)

    def _parse_extended_type_or_attribute(self, attr_or_dialect_name: str, is_type: Any) -> Any:
        if extent := self._extents.get(("!" if is_type else "#") + attr_or_dialect_name):
            self.reach(self._depth + extent.depth - 1, self.pos)
            self._borrowed_length += extent.length
        return super()._parse_extended_type_or_attribute(attr_or_dialect_name, is_type)

    def parse_optional_location(self) -> LocationAttr | None:
        if self._state.current_token.text != "loc":
            return None
        return self.remembered(_ALIAS_USE, super().parse_optional_location)

    def _parse_location(self) -> LocationAttr:
        if self.parse_optional_keyword("fused"):
            return self.nested(self._parse_fused_location)
        location = self.nested(super()._parse_location)
        if isinstance(location, FileLineColLoc) and self.parse_optional_keyword("to"):
            line = self.parse_optional_integer()
            self.parse_punctuation(":")
            return location_range(
                location, f"{'' if line is None else line}:{self.parse_integer()}"
            )
        return location

    def _parse_fused_location(self) -> LocationAttr:
        metadata: Attribute = NoneAttr()
        if self._current_token.kind is MLIRTokenKind.LESS:
            with self.in_angle_brackets():
                metadata = self.parse_attribute()
        parts = self.parse_comma_separated_list(self.Delimiter.SQUARE, self._parse_location)
        return FusedLoc(tuple(parts), metadata)
