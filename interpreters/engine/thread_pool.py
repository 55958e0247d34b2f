"""Threads of our own. numpy lets go of the interpreter's lock inside each call."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import Context, copy_context
from functools import cache, partial
from queue import SimpleQueue
from time import perf_counter

import numpy as np

from irkit.interpreters.engine.thread_count import ThreadCount
from irkit.interpreters.engine.tiles import split

Call = Callable[[], object]
Phase = list[list[Call]]
"""Shares of calls, for a thread each at most. All have finished before the next phase starts."""
_Part = list[tuple[int, list[Call]]]
"""One thread's calls in each phase in which it has any."""

# Waking a sleeping thread takes longer than many a launch, so one that waits stays awake for a
# while. It computes sines meanwhile: a loop of Python would keep the lock from the others.
_SPINS = 60
_ANGLES = np.ones(2048)

_BUFFER_SIZE = 1024
"""numpy copies rows into a buffer to loop over fewer. That pays only for short ones."""


def call_each(calls: Sequence[Call]) -> None:
    for call in calls:
        call()


def run_calls(calls: Sequence[Call]) -> None:
    """With the settings of numpy that bound calls need, which never reach the caller."""

    def run() -> None:
        np.seterr(all="ignore")
        np.setbufsize(_BUFFER_SIZE)
        call_each(calls)

    copy_context().run(run)


def shares_of(parts: Sequence[range], calls_of: Callable[[int, int], list[Call]]) -> Phase:
    """`parts` are each share's tiles, and `calls_of` binds a tile to the scratch of a share.

    Cores differ in speed, so a thread that is done steals the last tiles of the others.
    """
    bound = [[calls_of(tile, share) for tile in part] for share, part in enumerate(parts)]
    if len(parts) == 1 or len(parts[0]) == 1:
        return [[call for calls in tiles for call in calls] for tiles in bound]
    queues = [deque[int]() for _ in parts]

    def work(share: int) -> None:
        queues[share].extend(parts[share])
        for take in (queues[share].popleft, *(queue.pop for queue in queues)):
            while True:
                try:
                    tile = take()
                except IndexError:
                    break
                call_each(calls_of(tile, share))

    return [[partial(work, share)] for share in range(len(parts))]


class ParallelPlan:
    """Phases, on as many threads as have been found to pay. It serves one call at a time."""

    def __init__(self, phases: Sequence[Phase], first_threads: int = 2) -> None:
        self._count = ThreadCount(max(map(len, phases), default=1), first_threads)
        self._parts = cache(partial(_parts, phases))
        self._length = len(phases)

    def run(self) -> None:
        """After an exception, other threads may still be writing to the memory."""
        parts = self._parts(self._count.current)
        start = perf_counter()
        if len(parts) > 1:
            _Execution(parts, self._length).run()
        else:
            for _, calls in parts[0]:
                call_each(calls)
        self._count.record(perf_counter() - start)


def _parts(phases: Sequence[Phase], threads: int) -> list[_Part]:
    parts: list[_Part] = [[] for _ in range(threads)]
    for index, phase in enumerate(phases):
        for part, shares in zip(parts, split(len(phase), threads), strict=False):
            part.append((index, [call for share in shares for call in phase[share]]))
    return parts


class _Execution:
    def __init__(self, parts: list[_Part], length: int) -> None:
        self.failure: BaseException | None = None
        self._parts, self._length = parts, length
        # For each thread, the first phase in which it still has work to do.
        self._arrived = [part[0][0] if part else length for part in parts]
        self._sleepers: list[SimpleQueue[None]] = []

    def run(self) -> None:
        try:
            for thread in range(1, len(self._parts)):
                # The context holds numpy's settings, and the caller's limits and deadline.
                _acquire_worker().put((self, thread, copy_context()))
            self.run_worker(0)
            self.arrive(0)
            self.wait_for(self._length)
        except BaseException as error:
            self.failure = error
            self.arrive(0)
            raise
        if self.failure is not None:
            raise self.failure

    def run_worker(self, thread: int) -> None:
        for phase, calls in self._parts[thread]:
            self.arrive(thread, phase)
            self.wait_for(phase)
            if self.failure is not None:
                return
            for call in calls:
                call()

    def arrive(self, thread: int, phase: int | None = None) -> None:
        """Say that a thread has nothing left to do before a phase, or at all."""
        self._arrived[thread] = self._length if phase is None else phase
        for alarm in tuple(self._sleepers):
            alarm.put(None)

    def wait_for(self, phase: int) -> None:
        def is_early() -> bool:
            return min(self._arrived) < phase and self.failure is None

        for _ in range(_SPINS):
            if not is_early():
                return
            np.sin(_ANGLES)
        self._sleepers.append(alarm := SimpleQueue[None]())
        while is_early():
            alarm.get()
        self._sleepers.remove(alarm)


_Inbox = SimpleQueue[tuple[_Execution, int, Context]]

_idle: list[_Inbox] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def _acquire_worker() -> _Inbox:
    try:
        return _idle.pop()
    except IndexError:
        inbox: _Inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="irkit", daemon=True).start()
        return inbox


def _serve(inbox: _Inbox) -> None:
    while True:
        execution, thread, context = inbox.get()
        try:
            context.run(execution.run_worker, thread)
        except BaseException as error:
            execution.failure = error
        _idle.append(inbox)  # before the caller can return, and look for a thread again
        execution.arrive(thread)
        del execution, context  # an idle thread must not keep an arena alive
