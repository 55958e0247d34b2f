"""A spelling: one way to write the program that is in memory."""

from collections.abc import Mapping
from typing import ClassVar

from xdsl.ir import Attribute, Operation
from xdsl.parser import Parser
from xdsl.printer import Printer


class Spelling:
    """Reads and writes ops under its own names. An instance serves one parse or one print."""

    name: ClassVar[str]
    aliases: ClassVar[Mapping[str, type[Operation]]]
    """The ops that it knows, by the names that it gives them."""

    def parse_custom(self, parser: Parser, op_type: type[Operation]) -> Operation:
        """Read what follows the op's name in the custom form."""
        return op_type.parse(parser)

    def normalize(self, op: Operation, name: str) -> list[Operation]:
        """The ops in memory for one that was just read under this name."""
        return [op]

    def unsupported_reason(self, op: Operation) -> str | None:
        """What it is about an op that this spelling cannot say, if anything."""
        return None

    def is_implicit(self, op: Operation) -> bool:
        """Whether the op is written as a part of its users, and has no line of its own."""
        return False

    def attribute_text(self, attribute: Attribute) -> str | None:
        """How it writes an attribute or a type of StableHLO's, if not as StableHLO does."""
        return None

    def manner(self, op: Operation) -> object:
        """All that its text depends on beside the op itself, or None if that cannot be said."""
        return "generic" if type(self) is Spelling else None

    def print_op(self, printer: Printer, op: Operation) -> bool:
        """Write an op from its name on. False leaves it to the op's own syntax."""
        return False
