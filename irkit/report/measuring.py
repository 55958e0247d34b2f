"""The parts of a report that are measured: the times of dispatches, and the machine's limits."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

import numpy as np
from xdsl.dialects import func

from irkit.dialects.tensors import shape_of
from irkit.entry_points import inputs_of, with_random_rest
from irkit.interpreters.engine import blas
from irkit.profiling import profile_launches
from irkit.report import schema
from irkit.report.dataflow import Step
from irkit.transforms.compile import Compile

_MATRIX_SIDE = 640
_STREAMED_BYTES = 64 << 20
_TRIALS = 4


def add_profile(
    report: schema.Report, entry: func.FuncOp, steps: Sequence[Step], pipeline: Compile
) -> None:
    threads = pipeline.target().threads
    profile = profile_launches(entry, with_random_rest(entry, [], seed=0), threads=threads)
    for row, step in zip(report.dispatches, steps, strict=True):
        timing = profile.rows.get(step.op)
        row.seconds = timing.seconds if timing else 0.0
        if timing and timing.seconds and row.flops:
            row.gflops = row.flops * timing.calls / timing.seconds / 1e9
    batch = next((shape[0] for input in inputs_of(entry) if (shape := shape_of(input.type))), 1)
    total = profile.total_seconds
    overhead = total - sum(row.seconds or 0 for row in report.dispatches)
    report.profile = schema.Profile(profile.runs, threads, batch, batch / total, total, overhead)


def peak_gflops(threads: int) -> float:
    """Of f32 matrix products, one to a thread as in the engine."""
    matrix = np.ones((_MATRIX_SIDE, _MATRIX_SIDE), np.float32)
    with blas.on_one_thread():
        seconds = _least_seconds(lambda _: matrix @ matrix, threads)
    return threads * 2 * _MATRIX_SIDE**3 / seconds / 1e9


def bandwidth(threads: int) -> float:
    """GB/s read and written, in copies that are larger than most caches."""
    source, target = np.ones((2, threads, _STREAMED_BYTES // threads), np.uint8)
    seconds = _least_seconds(lambda part: np.copyto(target[part], source[part]), threads)
    return 2 * source.nbytes / seconds / 1e9


def _least_seconds(work: Callable[[int], object], threads: int) -> float:
    times: list[float] = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(_TRIALS):
            start = perf_counter()
            list(pool.map(work, range(threads)))
            times.append(perf_counter() - start)
    return min(times)
