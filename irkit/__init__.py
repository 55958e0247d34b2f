"""Read, transform and run the IR of machine-learning compilers.

program = irkit.load("resnet50.mlir", weights="weights.npz")
folded = program.apply("fold-bn")
y = folded.run(x)
"""

import gc
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from irkit.backends.backend import Backend
    from irkit.debug.api import DiffResult, diff
    from irkit.dialects.core.diagnostics import ProgramWarning
    from irkit.dialects.core.errors import CheckError, Error, UnsupportedError, UsageError
    from irkit.dialects.core.limits import LimitError, limited
    from irkit.frontends.jax import from_jax
    from irkit.frontends.torch import from_torch
    from irkit.interpreters.reference.custom_calls import register_custom_call
    from irkit.program import Program, load, parse

__all__ = [
    "Backend",
    "CheckError",
    "DiffResult",
    "Error",
    "LimitError",
    "Program",
    "ProgramWarning",
    "UnsupportedError",
    "UsageError",
    "diff",
    "from_jax",
    "from_torch",
    "limited",
    "load",
    "parse",
    "register_custom_call",
]

_HOMES = (
    "irkit.dialects.core.errors",
    "irkit.dialects.core.limits",
    "irkit.dialects.core.diagnostics",
    "irkit.program",
    "irkit.interpreters.reference.custom_calls",
    "irkit.frontends.jax",
    "irkit.debug.api",
    "irkit.frontends.torch",
)


def _import_uncollected(name: str) -> ModuleType:
    """What an import makes stays, so no collection of young objects need walk it."""
    is_enabled = gc.isenabled()
    gc.disable()
    try:
        return import_module(name)
    finally:
        if not gc.get_freeze_count():  # or this would undo the program's own `freeze`
            gc.freeze()
            gc.unfreeze()
        if is_enabled:
            gc.enable()


if not TYPE_CHECKING:  # a type checker would take any name for one of ours

    def __getattr__(name: str) -> Any:
        """Imported on first use, so that a command can ready itself for Ctrl-C before that."""
        if name in __all__:
            for home in _HOMES:
                if hasattr(module := _import_uncollected(home), name):
                    return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module 'irkit' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
