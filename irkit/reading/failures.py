"""Why a text did not parse, where the parser's first complaint is only a symptom."""

import re

from xdsl.context import Context

from irkit.dialects.errors import Error, UnsupportedError, clip
from irkit.dialects.limits import LimitError
from irkit.dialects.text import Source
from irkit.reading.brackets import STRING, content_end, line_start, scan
from irkit.reading.foreign import conversion
from irkit.reading.items import statements
from irkit.reading.lines import Kind, essence

_EARLIER = "take the StableHLO that went into the compiler, or an earlier dump of its log"
_TORCH_MLIR = "torch-mlir-opt converts it to StableHLO, with the passes that docs/inputs.md lists"
_UNREAD = {
    "vhlo": ("VHLO, the portable form of StableHLO", ""),
    "torch": ("the torch dialect of torch-mlir", _TORCH_MLIR),
    "flow": ("today's IREE flow and util dialects", _EARLIER),
    "stream": ("IREE's stream dialect", _EARLIER),
    "util": ("today's IREE util dialect", _EARLIER),
    "vm": ("IREE's vm dialect", _EARLIER),
    "linalg": ("the linalg dialect", _EARLIER),
    "tosa": ("the tosa dialect", _EARLIER),
}
"""Of several in one text, the first here tells its stage."""

_OP_OR_TYPE = re.compile(
    rf"""//[^\n]*+ | (?:^[ \t]*+"?|=\ *+"?|!)
    (?P<name>(?:vhlo|torch|stream|util|vm|linalg|tosa)\.\w++
    | flow\.(?:executable\.export|dispatch\.workgroups|dispatch\.tensor|tensor\.constant)\b)
    | {STRING}""",
    re.MULTILINE | re.VERBOSE,
)
_OP_NAME = re.compile(r'(?:%[^=]*+=\s*+)?"?([\w.]++)(?:(?: \w++)*+ (@[\w$.-]++))?')
_CLOSER = re.compile(r"\}\)?(?: ?(?:loc\(|:).*)?")
_LOCATION = re.compile(r"#loc\d*+\b")


def explained(error: Error, source: Source, context: Context) -> Error:
    """That the text is cut off, or of a dialect that irkit does not read; else `error` itself."""
    if isinstance(error, LimitError):
        return error
    return _cut_off(error, source) or _unread_dialect(error, source, context) or error


def _cut_off(error: Error, source: Source) -> Error | None:
    text = source.text
    code = [item for item in statements(text, 0, len(text)) if item.kind is not Kind.COMMENT]
    if not code:
        return None
    end = content_end(text, 0, len(text))
    last = code[-1]
    if last.is_whole:
        return _lost_locations(error, source, end)
    scanned = scan(text, last.start, end)
    while scanned.is_whole and scanned.stop < end:
        scanned = scan(text, scanned.stop, end)
    if not scanned.open:
        return None
    innermost, last_line = scanned.open[-1], line_start(text, end - 1)
    in_string = text[innermost] == '"' and innermost >= last_line
    if scanned.stop < end and not in_string:
        return None
    is_closing = _CLOSER.fullmatch(essence(text, last_line, end))
    if in_string and is_closing:
        return None
    if is_closing and _indent(text, last_line) <= _indent(text, line_start(text, scanned.open[0])):
        at_end = error.position is not None and error.position.line == source.line_at(end - 1)
        if not (at_end or isinstance(error, UnsupportedError)):
            return None  # the text has its end, and a brace is missing further up
    return Error(f"the text is cut off: {_left_open(source, scanned.open)}", source.position(end))


def _indent(text: str, start: int) -> int:
    head = text[start : start + 200]
    return len(head) - len(head.lstrip(" \t"))


def _left_open(source: Source, open: tuple[int, ...]) -> str:
    """`a string of hal.executable.binary (line 9) is never closed, in module (line 1)`."""
    text, innermost = source.text, open[-1]
    starts = {source.line_at(at): at for at in open}
    ops = [f"{_op_at(text, at)} (line {line})" for line, at in reversed(starts.items())]
    what = "a string" if text[innermost] == '"' else f"the '{text[innermost]}'"
    around = "".join(f", in {op}" for op in ops[1:2] + ops[2:][-1:])
    return f"{what} of {ops[0]} is never closed{around}"


def _op_at(text: str, offset: int) -> str:
    line = essence(text, line_start(text, offset), offset + 3)
    if line.startswith("{-#"):
        return "the resources"
    op = _OP_NAME.match(line)
    return clip(" ".join(filter(None, op.groups())), 60) if op else "an op"


def _lost_locations(error: Error, source: Source, end: int) -> Error | None:
    """MLIR prints the locations last, so a cut among them leaves every bracket closed."""
    used = _LOCATION.search(error.message) or (
        error.position and _LOCATION.match(error.position.excerpt, error.position.caret)
    )
    if not used or "defined" not in error.message or f"{used[0]} =" in source.text:
        return None
    message = f"the text is cut off among its locations, before the definition of {used[0]}"
    return Error(message, source.position(end))


def _unread_dialect(error: Error, source: Source, context: Context) -> Error | None:
    first: dict[str, re.Match[str]] = {}
    for match in _OP_OR_TYPE.finditer(source.text):
        if match["name"]:
            first.setdefault(match["name"].partition(".")[0], match)
    excerpt = error.position.excerpt if error.position else ""
    for dialect, (what, way) in _UNREAD.items():
        # What xDSL or a plugin reads, or what the user asked to keep, is not to blame unseen.
        may_parse = context.allow_unregistered or (
            dialect != "flow" and dialect in context.registered_dialect_names
        )
        if dialect in first and (not may_parse or f"{dialect}." in excerpt + error.message):
            message = f"'{first[dialect]['name']}' is of {what}, which irkit does not read yet"
            position = source.position(first[dialect].start("name"))
            return UnsupportedError(f"{message}; {way or conversion(source.name)}", position)
    return None
