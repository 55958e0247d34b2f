"""Text to IR and back, with the remedies for the faults of xDSL's own parser and printer."""

from irkit.dialects.text.context import new_context
from irkit.dialects.text.parser import parse_module
from irkit.dialects.text.printer import SYNTAXES, print_module
from irkit.dialects.text.source import Source
from irkit.dialects.text.verifier import verify

__all__ = ["SYNTAXES", "Source", "new_context", "parse_module", "print_module", "verify"]
