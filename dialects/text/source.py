"""A text to parse, and the positions within it."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from irkit.dialects.errors import Position

_EXCERPT_BEFORE, _EXCERPT_AFTER = 40, 80
_SEPARATOR = re.compile(r"^[ \t]*// -----[ \t\r]*(?:\n|\Z)", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    text: str = field(repr=False)
    name: str = "<string>"
    first_line: int = 1

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def position(self, offset: int) -> Position:
        index = bisect_right(self._line_starts, offset) - 1
        line_start = self._line_starts[index]
        start = max(line_start, offset - _EXCERPT_BEFORE)
        if start - line_start <= _EXCERPT_BEFORE:
            start = line_start
        excerpt = self.text[start : offset + _EXCERPT_AFTER + 1].partition("\n")[0]
        if len(excerpt) > offset - start + _EXCERPT_AFTER:
            excerpt = excerpt[:-1] + "..."
        prefix = "..." if start > line_start else ""
        line, column = self.first_line + index, offset - line_start + 1
        return Position(self.name, line, column, prefix + excerpt, len(prefix) + offset - start)

    def split(self) -> Iterator["Source"]:
        """The parts between `// -----` lines, which keep their line numbers."""
        line = self.first_line
        for part in _SEPARATOR.split(self.text):
            yield Source(part, self.name, line)
            line += part.count("\n") + 1
