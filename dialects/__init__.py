"""The IR: its ops, its constants, and the text that they are read from and printed to."""

from irkit.dialects import long_operands

long_operands.install()
