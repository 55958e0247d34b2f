"""The one kind of location that xDSL lacks: `"file":2:19 to 3:30`."""

from xdsl.dialects.builtin import FileLineColLoc, FusedLoc, LocationAttr
from xdsl.ir import Attribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer


@irdl_attr_definition
class _RangeEnd(Data[str]):
    name = "irkit.range_end"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return parser.parse_str_literal()

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string_literal(self.data)


def location_range(start: FileLineColLoc, end: str) -> LocationAttr:
    """`end` is `3:30`, or `:30` on the same line."""
    return FusedLoc((start,), _RangeEnd(end))


def range_end(location: Attribute) -> str | None:
    if isinstance(location, FusedLoc) and isinstance(location.metadata, _RangeEnd):
        return location.metadata.data
    return None
