"""Keeps Python's collector of cycles from walking the whole IR again and again."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 500_000

_lock = threading.Lock()


@contextmanager
def reduced_gc() -> Iterator[None]:
    """For work that makes many ops. Each is a dozen objects, and nearly all of them stay.

    The setting is the process's, so only the first thread to come changes it, and puts it back.
    """
    with _lock:
        before = gc.get_threshold()
        if is_first := 0 < before[0] < _YOUNG_OBJECTS:
            gc.set_threshold(_YOUNG_OBJECTS, *before[1:])
    try:
        yield
    finally:
        if is_first:
            gc.set_threshold(*before)
