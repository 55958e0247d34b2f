"""The BLAS library behind numpy: which kernel it runs, and on how many threads."""

import os
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController

P = ParamSpec("P")
T = TypeVar("T")


@cache
def _libraries() -> list[Any]:
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    # scipy and others may have loaded copies of their own.
    return [library for library in found if "numpy" in library.filepath] or list(found)


def is_controllable() -> bool:
    return bool(_libraries())


def kernel_name() -> str:
    """Such as SkylakeX or Haswell for OpenBLAS, and the library's name for another."""
    for library in _libraries():
        return str(getattr(library, "architecture", None) or library.internal_api)
    return "unknown"


def multiplies_unpacked(kernel: str) -> bool:
    """Whether that kernel runs small products straight on their operands, as blocking relies on."""
    return kernel.lower() in ("skylakex", "cooperlake", "sapphirerapids")


class _Limit:
    """The count belongs to the process: the first call in lowers it, the last out restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: set[object] = set()
        self._saved: list[tuple[Any, int]] = []

    def acquire(self, holder: object) -> None:
        with self._lock:
            self._holders.add(holder)
            if not self._saved:
                self._saved = [(library, library.get_num_threads()) for library in _libraries()]
                for library, _ in self._saved:
                    library.set_num_threads(1)

    def release(self, holder: object) -> None:
        with self._lock:
            self._holders.discard(holder)
            if not self._holders:
                for library, count in self._saved:
                    library.set_num_threads(count)
                self._saved = []

    def forget_other_threads(self) -> None:
        self._lock, self._holders = threading.Lock(), set()
        self.release(None)


_LIMIT = _Limit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LIMIT.forget_other_threads)


def on_one_thread(function: Callable[P, T]) -> Callable[P, T]:
    """A decorator, since Ctrl-C can keep a context manager's exit from even starting."""

    @wraps(function)
    def limited(*arguments: P.args, **keywords: P.kwargs) -> T:
        holder = object()
        try:
            try:
                _LIMIT.acquire(holder)
                return function(*arguments, **keywords)
            finally:
                _LIMIT.release(holder)
        finally:
            _LIMIT.release(holder)  # in case Ctrl-C fell in the first

    return limited
