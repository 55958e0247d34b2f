"""Choosing algorithms by measurement, and remembering the winners."""

import hashlib
import json
import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import StringAttr

from irkit.dialects import dispatch
from irkit.dialects.core.limits import require_memory
from irkit.dialects.core.operation import clone
from irkit.dialects.core.provenance import position_of
from irkit.interpreters.engine import blas
from irkit.interpreters.engine.algorithms.base import Algorithm, Reference
from irkit.interpreters.engine.kernel_body import anchor_of
from irkit.interpreters.engine.kernel_plan import KernelPlan, buffer_of
from irkit.interpreters.engine.memory import aligned_bytes
from irkit.interpreters.engine.prepared_kernel import PreparedKernel
from irkit.interpreters.engine.target import Target
from irkit.interpreters.engine.thread_pool import ParallelPlan, run_calls

CACHE_VERSION = 1
_ROUNDS = 7
_EVICTION_BYTES = 64 << 20


def cache_path() -> Path:
    return (
        Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "irkit" / "tuning.json"
    )


class Tuner:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._winners = _read_cache()

    def choose(
        self, kernel: dispatch.KernelOp, options: list[type[Algorithm]], constants: list[bool]
    ) -> str:
        """`constants` says which of the kernel's inputs are."""
        names = [option.NAME for option in options if option is not Reference] or [Reference.NAME]
        if len(names) == 1:
            return names[0]
        key = self._key(kernel, names, constants)
        if self._winners.get(key) not in names:
            self._winners[key] = min(names, key=lambda name: self._seconds(kernel, name, constants))
            _write_cache(_read_cache() | self._winners)
        return self._winners[key]

    def _key(self, kernel: dispatch.KernelOp, names: list[str], constants: list[bool]) -> str:
        anchor = anchor_of(kernel.body.block)
        assert anchor is not None
        properties = sorted(f"{name}={value}" for name, value in anchor.properties.items())
        types = list(map(str, (*anchor.operand_types, *anchor.result_types)))
        machine = (self._target.blas, self._target.threads, np.__version__)
        facts = (machine, anchor.name, properties, types, names, constants)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]

    @blas.on_one_thread
    def _seconds(self, kernel: dispatch.KernelOp, name: str, constants: list[bool]) -> float:
        trial = clone(kernel)
        trial.algorithm = StringAttr(name)
        plan = KernelPlan(trial, is_shared=True)
        sizes = (buffer_of(value).size for value in (*trial.body.block.args, *plan.body.results))
        require_memory(sum(sizes), "tuning this kernel", position_of(kernel.body.block.first_op))
        ins = [buffer_of(argument).allocate() for argument in trial.body.block.args]
        # Not all the same, which Winograd would leave to im2col.
        values = np.random.default_rng(0).uniform(1, 2, 4099)
        for array in ins:
            array[...] = np.resize(values.astype(array.dtype), array.shape)
        outs = [buffer_of(result).allocate() for result in plan.body.results]
        pairs = list(zip(ins, constants, strict=True))
        prepared = PreparedKernel(plan, [array if known else None for array, known in pairs])
        scratch, threads = cache(lambda _: aligned_bytes(plan.scratch_size)), self._target.threads
        given = [None if known else array for array, known in pairs]
        phases = prepared.bind(given, outs, scratch, threads)
        others, times = np.ones(_EVICTION_BYTES, np.uint8), list[float]()
        for _ in range(_ROUNDS):
            others.max()  # in a model, the other layers push the weights out of the cache
            start = time.perf_counter()
            run_calls([ParallelPlan(phases).run])
            times.append(time.perf_counter() - start)
        return float(np.median(times))


def _read_cache() -> dict[str, str]:
    """A cache that is damaged, or of another version, is as good as none."""
    with suppress(OSError, ValueError, RuntimeError):
        match json.loads(cache_path().read_text()):
            case {"version": version, "winners": dict(winners)} if version == CACHE_VERSION:
                return winners
    return {}


def _write_cache(winners: dict[str, str]) -> None:
    with suppress(OSError, RuntimeError):
        path = cache_path()
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_suffix(f".{os.getpid()}.tmp")
        temporary.write_text(json.dumps({"version": CACHE_VERSION, "winners": winners}, indent=1))
        temporary.replace(path)
