"""Threads of our own. numpy lets go of the interpreter's lock inside each call."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from queue import SimpleQueue

import numpy as np

Call = Callable[[], object]
Phase = list[list[Call]]
"""The calls of each thread. All have finished before the next phase starts."""

_Inbox = SimpleQueue["tuple[list[Call], SimpleQueue[BaseException | None]] | None"]

_idle: list[_Inbox] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


@contextmanager
def numpy_settings() -> Iterator[None]:
    with np.errstate(all="ignore"):
        # numpy would copy short rows into a buffer to loop over fewer, which costs more here.
        np.setbufsize(256)
        yield


def _serve(inbox: _Inbox) -> None:
    with numpy_settings():
        while (job := inbox.get()) is not None:
            outcome, done = _attempt(job[0]), job[1]
            del job  # an idle thread must not keep an arena alive
            done.put(outcome)


def _attempt(calls: list[Call]) -> BaseException | None:
    try:
        for call in calls:
            call()
    except BaseException as error:
        return error
    return None


def _hire() -> _Inbox:
    try:
        return _idle.pop()
    except IndexError:
        inbox: _Inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="irkit", daemon=True).start()
        return inbox


def run_phases(phases: Sequence[Phase]) -> None:
    """After an exception, other threads may still be writing: their memory must not be reused."""
    workers: list[_Inbox] = []
    done: SimpleQueue[BaseException | None] = SimpleQueue()
    try:
        with numpy_settings():
            for own, *others in phases:
                while len(workers) < len(others):
                    workers.append(_hire())
                for inbox, calls in zip(workers, others, strict=False):
                    inbox.put((calls, done))
                for call in own:
                    call()
                for _ in others:
                    if error := done.get():
                        raise error
    except BaseException:
        for inbox in workers:
            inbox.put(None)
        raise
    _idle.extend(workers)
