"""The machine that a program is planned for, and the user's say in how."""

import os
from dataclasses import dataclass

from irkit.interpreters.engine import blas


def usable_cores() -> int:
    # With a BLAS that cannot be told to keep to one thread, ours would only compete with its own.
    if not blas.is_controllable():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Target:
    threads: int
    blas: str
    force: tuple[str, ...] = ()
    """Algorithms to use wherever they apply, by name or by a word of it."""
    forbid: tuple[str, ...] = ()
    tune: bool = False
