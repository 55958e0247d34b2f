"""Find the first op whose value diverges, and show how the error grows from there.

With two files, the second is held against the first. With one, the fast engine is held against
the reference interpreter, unless a flag says what else to compare it with.

The verdict is agree, rounding, incomplete or differ. The last exits with 1.
"""

import argparse
import json
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import chain, takewhile

from irkit.commands.common import Command, Reader, backend_of, compile_pipeline
from irkit.commands.numerics import add_comparison_flags, request_of
from irkit.debug.across_dumps import across_dumps
from irkit.debug.comparison import Comparison
from irkit.debug.result import Result
from irkit.dialects.core.diagnostics import Diagnostic, handled_by, note
from irkit.dialects.core.errors import UsageError
from irkit.dialects.core.operation import clone
from irkit.display.progress import progress
from irkit.pipeline import run_passes
from irkit.program import Program, from_source
from irkit.transforms.randomize_constants import RandomizeConstants

_COMMAND = Command(
    "irkit-diff",
    __doc__,
    "irkit-diff before.mlir after.mlir",
    "irkit-diff model.mlir -p 'convert-precision{to=bf16}' --table",
    "irkit-diff model.mlir --input @x.npy --against tensors/",
    "irkit-diff iree-compile.log --across-dumps",
    "irkit-diff model.mlir --backend xla",
)
_add = _COMMAND.add_argument
_add("first", help="an MLIR file, or - for standard input")
_add("second", nargs="?", help="the one in which to find the first op that diverges")
_add("--against", metavar="DIR", help="compare with a trace, or with any .npy files")
_add("--f64", action="store_true", help="measure rounding errors against a run in f64")
_add("--across-dumps", action="store_true", help="compare each dump of a log with the one before")
_COMMAND.add_backend_flags("compare with that compiler, and name its first wrong pass")
_add("--save-dumps", metavar="DIR", help="keep the back end's dumps there, if a result differs")
_add("--table", action="store_true", help="show the error of every paired value")
_add("--strict", action="store_true", help="exit 1 also on the verdicts rounding and incomplete")
_add("--format", choices=("text", "json"), default="text", help="default: text")
add_comparison_flags(_COMMAND, "what to run", "main, else the exported or public ones")
_COMMAND.add_pass_flags()
_COMMAND.add_reading_flags()
_add(
    "--second-weights",
    action="append",
    metavar="FILE",
    help="for the second file, in place of --weights",
)
_COMMAND.add_compile_flags()


def main(argv: Sequence[str] | None = None) -> int:
    return _COMMAND.run(_diff, argv)


def _diff(options: argparse.Namespace) -> int:
    """The verdict is the first line, even where both streams go to one place."""
    job = _Job(options)
    try:
        with handled_by(job.held.setdefault):
            result = job.compare()
        table = "all" if options.table else "some" if options.f64 else None
        print(
            json.dumps(result.to_dict(), indent=2)
            if options.format == "json"
            else result.text(table)
        )
        sys.stdout.flush()
    finally:
        for diagnostic in job.held:
            _COMMAND.show(diagnostic, remarks=options.remarks)
    return int(result.fails(strict=options.strict))


class _Job:
    def __init__(self, options: argparse.Namespace) -> None:
        modes = {
            "a second file": options.second is not None,
            "a second --dump": options.second is None and len(options.dump or ()) > 1,
            "--against": options.against is not None,
            "--f64": options.f64,
            "--across-dumps": options.across_dumps,
            "--backend": options.backend is not None,
        }
        if len(chosen := [name for name, is_on in modes.items() if is_on]) > 1:
            raise UsageError(f"compare with one thing at a time, not {' and '.join(chosen)}")
        if len(options.dump or ()) > 2:
            raise UsageError("--dump may be given twice at most, once for each program")
        if options.across_dumps and (options.dump or options.passes):
            raise UsageError(
                "--across-dumps runs every dump as it stands, so it takes no --dump or -p"
            )
        if options.second_weights and not {"a second file", "a second --dump"} & set(chosen):
            raise UsageError("--second-weights needs a second file")
        if options.save_dumps is not None and not (options.save_dumps and options.backend):
            raise UsageError("--save-dumps takes a folder, and needs --backend")
        if options.first == options.second == "-":
            raise UsageError("only one of the two files can be standard input")
        self.held: dict[Diagnostic, None] = {}
        self._options = options
        self._reader = Reader(options)
        self._request = request_of(options)
        self._pipeline = compile_pipeline(options)
        self._backend = backend_of(options)

    def compare(self) -> Result:
        options, request = self._options, self._request
        if options.across_dumps:
            file = self._reader.dumps(options.first)
            with progress("running the dumps") as show:
                return across_dumps(file, self._reader.read, request, show)
        first, *others = self._programs()
        second = others[0] if others else None
        passes = self._reader.passes
        # To give weights to one side alone would only show that the two then differ.
        shared = list(takewhile(lambda step: isinstance(step, RandomizeConstants), passes))
        if shared and others:
            note(f"{shared[0].name} draws the same weights only for files of the same constants")
        with progress("applying the passes"):
            for program in (first, *others):
                run_passes(shared, program.context, program.module)
            if own := passes[len(shared) :]:
                if second is None and not (options.f64 or options.against or options.backend):
                    second = Program(clone(first.module), context=first.context)
                last = second or first
                run_passes(own, last.context, last.module)
        comparison = Comparison(
            request,
            options.against,
            options.f64,
            self._backend,
            options.save_dumps,
            self._pipeline,
            wants_pairs=options.table,
            shows_progress=True,
        )
        with self._backend or nullcontext():
            return comparison.of(first, second)

    def _programs(self) -> list[Program]:
        options, reader = self._options, self._reader
        paths = [options.first] if options.second is None else [options.first, options.second]
        choices = options.dump or [None]
        count = max(len(paths), len(choices))
        files = {path: reader.dumps(path) for path in dict.fromkeys(paths)}
        weights = [options.weights, options.second_weights or options.weights]
        programs: list[Program] = []
        said: list[list[Diagnostic]] = []
        for path, choice, names in zip((paths * 2)[:count], choices * 2, weights, strict=False):
            file = files[path]
            is_own = len(options.dump or ()) == count or len(file.dumps) > 1
            source = file.pick(choice if is_own else None)
            said.append([])
            with progress(f"reading {source.name}"), handled_by(said[-1].append):
                programs.append(from_source(source, names, reader.context))
        # One of the two may hold its weights itself, as it does after a fold.
        unbound = [[d for d in side if " to nothing" in d.message] for side in said]
        needless = () if all(unbound) or options.second_weights else [*chain(*unbound)]
        self.held |= dict.fromkeys(d for d in chain(*said) if d not in needless)
        return programs
