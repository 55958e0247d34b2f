"""Finding the end of an op by its brackets, without parsing it."""

import re
from dataclasses import dataclass

STRING = r'"(?:[^"\\\n]++|\\.)*+"'

_PAIRS = {"(": ")", "[": "]", "{": "}"}
_PLAIN = r'[^"(){}\[\]/\n]++|"[^"\\\n]{0,1000}+"|/(?!/)'


def _balanced(depth: int) -> str:
    """Text of one line in which brackets pair up, as most do. Python sees only the others."""
    if depth == 0:
        return _PLAIN
    inside = f"(?:{_balanced(depth - 1)})*+"
    return rf"{_PLAIN}|\({inside}\)|\[{inside}\]|\{{{inside}\}}"


BALANCED_LINE = rf"(?:{_balanced(2)}|//[^\n]*+)*+"
_REST_OF_LINE = re.compile(BALANCED_LINE)
_REST_OF_LINES = re.compile(rf"(?:{_balanced(2)}|\n|//[^\n]*+)*+")
_STRING = re.compile(STRING)


@dataclass(frozen=True)
class Scan:
    stop: int
    """After the line on which all brackets are closed; else where the scan could not go on."""
    open: tuple[int, ...] = ()
    """The offsets of the brackets that are open there, outermost first, and last of a quote."""
    is_whole: bool = True


def scan(text: str, start: int, limit: int) -> Scan:
    """From `start` to the first end of a line outside all brackets."""
    at, open = start, list[int]()
    while True:
        skipped = (_REST_OF_LINES if open else _REST_OF_LINE).match(text, at, limit)
        assert skipped is not None
        at = skipped.end()
        if at == limit:
            return Scan(at, tuple(open), is_whole=not open)
        if (character := text[at]) == "\n":
            return Scan(at + 1)
        if character == '"':
            if (end := _string_end(text, at, limit)) is None:
                return Scan(at, (*open, at), is_whole=False)
            at = end
            continue
        if character in _PAIRS:
            open.append(at)
        elif open and _PAIRS[text[open[-1]]] == character:
            open.pop()
        else:
            return Scan(at, tuple(open), is_whole=False)
        at += 1


def _string_end(text: str, start: int, limit: int) -> int | None:
    """`find` crosses a weight of hex digits a hundred times as fast as a pattern does."""
    end = text.find('"', start + 1, limit)
    if end < 0 or text.find("\n", start, end) >= 0:
        return None
    if text.find("\\", start, end) < 0:
        return end + 1
    return match.end() if (match := _STRING.match(text, start, limit)) else None


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def line_end(text: str, offset: int) -> int:
    """Where the next line starts."""
    return text.find("\n", offset) + 1 or len(text)


def content_end(text: str, start: int, stop: int) -> int:
    """As `rstrip` finds it, without the copy."""
    while stop > start and text[stop - 1].isspace():
        stop -= 1
    return stop
