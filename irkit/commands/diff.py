"""Find the first op whose value departs, and show how the error grows from there.

With two files, the second is held against the first. With one, the fast engine is held against
the reference interpreter, unless a flag says what else to compare it with.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from xdsl.dialects import func

from irkit.commands.common import Command, Reader, compile_pipeline
from irkit.commands.numerics import add_comparison_flags, request_of
from irkit.debug.engines import between_engines
from irkit.debug.explanation import Comparison, compare_runs
from irkit.debug.growth import growth_table
from irkit.debug.precision import against_f64
from irkit.debug.runs import Run, same_inputs
from irkit.debug.saved import against_saved, saved_in, saved_inputs
from irkit.debug.verdict import warn_if_vacuous
from irkit.dialects.diagnostics import Diagnostic, handled_by
from irkit.dialects.entry import default_functions, functions, select_function
from irkit.dialects.errors import UsageError, printable
from irkit.pipeline import run_passes
from irkit.program import Program
from irkit.progress import progress

_COMMAND = Command(
    "irkit-diff",
    __doc__,
    "irkit-diff before.mlir after.mlir",
    "irkit-diff model.mlir -p 'convert-precision{to=bf16}' --table",
    "irkit-diff model.mlir --input @x.npy --against tensors/",
    "irkit-diff iree-compile.log --across-dumps",
)
_add = _COMMAND.add_argument
_add("first", help="an MLIR file, or - for standard input")
_add("second", nargs="?", help="the one in which to find the first op that departs")
_add("--against", metavar="DIR", help="compare with a trace, or with any .npy files")
_add("--f64", action="store_true", help="measure rounding errors against a run in f64")
_add("--across-dumps", action="store_true", help="compare each dump of a log with the one before")
_add("--table", action="store_true", help="show the error of every paired value")
add_comparison_flags(_COMMAND, "what to run", "main, else the exported or public ones")
_COMMAND.add_pass_flags()
_COMMAND.add_reading_flags()
_COMMAND.add_compile_flags()


def main(argv: Sequence[str] | None = None) -> int:
    return _COMMAND.run(_diff, argv)


def _diff(options: argparse.Namespace) -> int:
    """The verdict is the first line, even where both streams go to one place."""
    held: dict[Diagnostic, None] = {}
    job = _Job(options)
    try:
        with handled_by(held.setdefault):
            comparisons = job.compare()
        print("\n".join(job.report(comparisons)))
        sys.stdout.flush()
    finally:
        for diagnostic in held:
            _COMMAND.show(diagnostic, remarks=options.remarks)
    return int(comparisons[-1][1].finding is not None)


class _Job:
    def __init__(self, options: argparse.Namespace) -> None:
        modes = {
            "a second file": options.second is not None,
            "--against": options.against is not None,
            "--f64": options.f64,
            "--across-dumps": options.across_dumps,
        }
        if len(chosen := [name for name, is_on in modes.items() if is_on]) > 1:
            raise UsageError(f"compare with one thing at a time, not {' and '.join(chosen)}")
        if options.first == options.second == "-":
            raise UsageError("only one of the two files can be standard input")
        self._options = options
        self._reader = Reader(options)
        self._request = request_of(options)
        self._pipeline = compile_pipeline(options)

    def compare(self) -> list[tuple[str, Comparison]]:
        """One for each function, up to the first that departs."""
        options, request = self._options, self._request
        first = self._read(options.first)
        second = None if options.second is None else self._read(options.second)
        if self._reader.passes:
            with progress("applying the passes"):
                if second is None and not (options.f64 or options.against):
                    second = Program(first.module.clone(), context=first.context)
                last = second or first
                run_passes(self._reader.passes, last.context, last.module)
        is_for_one = request.function is not None or request.inputs or options.against
        chosen = [] if is_for_one else default_functions(first.module)
        comparisons: list[tuple[str, Comparison]] = []
        for function in chosen or [select_function(first.module, request.function)]:
            name = function.sym_name.data
            with progress(f"comparing @{name}"):
                other = second and _counterpart(second, name, is_alone=len(chosen) <= 1)
                comparisons.append((name, self._compare(first, function, other)))
            if comparisons[-1][1].finding:
                break
        return comparisons

    def _read(self, path: str) -> Program:
        source = self._reader.source(path)
        with progress(f"reading {source.name}"):
            return self._reader.read(source)

    def _compare(
        self, program: Program, function: func.FuncOp, other: func.FuncOp | None
    ) -> Comparison:
        options, request = self._options, self._request
        files = [] if options.against is None else saved_in(options.against)
        if files:
            saved = saved_inputs(function, files, len(request.inputs))
            request = replace(request, inputs=[*request.inputs, *saved])
        run = Run(function, request.arguments(function, other))
        warn_if_vacuous(run)
        if other is not None:
            after = same_inputs(run, other)
            return compare_runs(run, after, request.tolerance, wants_pairs=options.table)
        if files:
            return against_saved(run, files, request.tolerance)
        if options.f64:
            return against_f64(run, request.tolerance)
        return between_engines(run, program.context, self._pipeline, request.tolerance)

    def report(self, comparisons: list[tuple[str, Comparison]]) -> Iterator[str]:
        has_several = len(comparisons) > 1
        for name, comparison in comparisons[-1:] if comparisons[-1][1].finding else comparisons:
            finding = comparison.finding
            if finding:
                yield str(finding)
            if comparison.summary:
                lead = ("note: " if finding else "") + (f"@{name}: " if has_several else "")
                yield printable(lead + comparison.summary)
            if finding or self._options.table or self._options.f64:
                culprit = finding and finding.culprit
                if table := growth_table(comparison.pairs, culprit, whole=self._options.table):
                    yield f"\n{table}"


def _counterpart(program: Program, name: str, *, is_alone: bool) -> func.FuncOp:
    """The function of that name, or else the one that the program would run."""
    is_renamed = is_alone and name not in functions(program.module)
    if is_renamed and len(entries := default_functions(program.module)) == 1:
        return entries[0]
    return select_function(program.module, name)
