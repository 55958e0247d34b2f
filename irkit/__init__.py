"""Read, transform and run the IR of machine-learning compilers.

program = irkit.load("resnet50.mlir", weights="weights.npz")
folded = program.apply("fold-bn")
y = folded.run(x)
"""

from irkit.dialects.diagnostics import ProgramWarning
from irkit.dialects.errors import CheckError, Error, UnsupportedError, UsageError
from irkit.dialects.limits import LimitError, limited
from irkit.interpreters.reference.custom_calls import register_custom_call
from irkit.program import Program, load, parse

__all__ = [
    "CheckError",
    "Error",
    "LimitError",
    "Program",
    "ProgramWarning",
    "UnsupportedError",
    "UsageError",
    "limited",
    "load",
    "parse",
    "register_custom_call",
]
