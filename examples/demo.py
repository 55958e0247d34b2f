"""Take ResNet50 through every stage, run each, and compare with a reference that XLA computed."""

import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

import irkit
import irkit.zoo
from irkit.dialects import dispatch

STAGES = (
    "fold-bn",
    "form-dispatch-regions",
    "outline-dispatch-regions",
    "form-streams",
    "lower-to-dispatch",
)
TOLERANCE = 2e-5

IMAGE = np.random.RandomState(0).uniform(-2, 2, (1, 224, 224, 3)).astype(np.float32)
EXPECTED = np.load(Path(__file__).with_name("resnet50-224.npy"))


def measure(run: Callable[[np.ndarray], np.ndarray]) -> tuple[float, float]:
    """The error as a share of the largest expected value, and the best time in milliseconds."""
    errors, times = [], []
    for _ in range(3):
        start = time.perf_counter()
        result = run(IMAGE)
        times.append(1e3 * (time.perf_counter() - start))
        errors.append(np.abs(result - EXPECTED).max() / np.abs(EXPECTED).max())
    return float(np.max(errors)), min(times)


def sizes(program: irkit.Program) -> list[str]:
    ops = list(program.module.walk())
    counts = Counter(op.name for op in ops)
    arenas = [op for op in ops if isinstance(op, dispatch.ArenaOp) and op.scratch is None]
    figures = (
        len(ops),
        counts["flow.dispatch.region"] + counts["flow.dispatch"] + counts["dispatch.launch"],
        counts["flow.executable"] + counts["dispatch.kernel"],
        sum(arena.size.value.data for arena in arenas),
    )
    return [f"{figure:,}" if figure else "-" for figure in figures]


def main() -> int:
    console = Console(width=100)
    table = Table("after", "engine", title="ResNet50 at 224 x 224", box=box.SIMPLE_HEAD)
    for column in ("ops", "regions", "kernels", "arena bytes", "error", "ms"):
        table.add_column(column, justify="right")
    errors: list[float] = []

    def add_row(stage: str, program: irkit.Program, engine: str = "reference") -> None:
        error, milliseconds = measure(program.compile() if engine == "fast" else program.run)
        table.add_row(stage, engine, *sizes(program), f"{error:.1e}", f"{milliseconds:.0f}")
        errors.append(error)

    with console.status("running each stage"):
        program = model = irkit.zoo.resnet50()
        add_row("irkit-zoo", model)
        for stage in STAGES:
            program = program.apply(stage)
            add_row(stage, program)
        add_row("compile", model.apply("compile"), "fast")
    console.print(table)
    matches = all(error <= TOLERANCE for error in errors)
    verdict = "Every stage matches" if matches else "NOT every stage matches"
    console.print(f"{verdict} XLA's result within {TOLERANCE} of its largest value.")
    return 0 if matches else 1


if __name__ == "__main__":
    sys.exit(main())
