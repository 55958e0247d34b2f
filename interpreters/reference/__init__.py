"""Plain, vectorized numpy that runs every stage."""

import importlib
import pkgutil

from irkit.interpreters.reference.interpreter import Interpreter, Step, evaluate
from irkit.interpreters.reference.registry import kernel

__all__ = ["Interpreter", "Step", "evaluate", "kernel"]

# Each module here is a family of ops, and importing it registers their kernels.
for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")
