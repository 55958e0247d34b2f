"""The tests: each says how a case fails, if it does."""

import re
import shlex
import shutil
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from xdsl.passes import ModulePass

from irkit.backends.backend import Backend
from irkit.debug.backends.trial import Trial, exported_run
from irkit.debug.backends.verdict import judged
from irkit.debug.engines import between_engines
from irkit.debug.judge import Judge
from irkit.debug.result import Result
from irkit.debug.runs import Run
from irkit.debug.verification import Request, Verifier
from irkit.dialects.core.diagnostics import Diagnostic, handled_by
from irkit.dialects.core.errors import CheckError, Error, UsageError, clip
from irkit.dialects.core.limits import LimitError, limited
from irkit.dialects.core.operation import clone
from irkit.pipeline import run_passes
from irkit.reduce.case import Case
from irkit.reduce.processes import ProcessDied, run_command, run_forked
from irkit.transforms.compile import Compile

_PARTICULARS = re.compile(r"""[%@](?:"[^"]*"|[\w.$#-]+)|tensor<[^>]*>+|\[[^\]]*\]|\d+""")
_PLACE = re.compile(r"^.*?error: |loc\(.*\)|0x[\da-f]+")


@dataclass(frozen=True)
class Outcome:
    fault: str | None
    """Equal for two cases that fail in the same way, so that one fault never turns into another."""
    message: str
    """For the user: how it fails, or why it does not."""


Test = Callable[[Case, float], Outcome]
"""Takes the seconds that it may last, and raises `TimeoutError` after them."""


class ScriptTest:
    def __init__(self, command: str, folder: Path) -> None:
        self._command, self._path = command.rstrip(), folder / "candidate.mlir"

    def __call__(self, case: Case, seconds: float) -> Outcome:
        case.program.save(self._path)
        return self._run(seconds)

    def on_copy(self, file: Path, seconds: float) -> Outcome:
        shutil.copyfile(file, self._path)
        return self._run(seconds)

    def _run(self, seconds: float) -> Outcome:
        status, output = run_command(f"{self._command} {shlex.quote(str(self._path))}", seconds)
        if status == 0:
            return Outcome("exit status 0", "")
        said = clip(" ".join(output.strip().splitlines()[-3:]), 300)
        message = f"the test exits with {status}, where 0 means that it fails"
        return Outcome(None, f"{message}; it said: {said}" if said else message)


def _built_in(check: Callable[[Case], Outcome], *, counts_crash: bool) -> Test:
    def guarded(case: Case) -> Outcome:
        diagnostics: list[Diagnostic] = []
        try:
            with handled_by(diagnostics.append):
                outcome = check(case)
        except Exception as error:
            return Outcome(None, error.message if isinstance(error, Error) else repr(error))
        warning = next((d.message for d in diagnostics if d.severity == "warning"), None)
        if warning and outcome.fault is None:
            return Outcome(None, f"{outcome.message}; {warning}")
        return outcome

    def test(case: Case, seconds: float) -> Outcome:
        try:
            return run_forked(lambda: guarded(case), seconds)
        except ProcessDied as death:
            message = f"the process dies: {death}"
            return Outcome(message if counts_crash else None, message)

    return test


def _failure(error: Exception) -> Outcome:
    """An exception is known by its type and line, and an `Error` by its words."""
    if isinstance(error, LimitError):
        raise error
    cause = error.__cause__ or error
    message = error.message if isinstance(error, Error) else repr(error)
    if isinstance(cause, Error):
        return Outcome(re.sub(r"[\s,()]+", " ", _PARTICULARS.sub("", message)), message)
    last = traceback.extract_tb(cause.__traceback__)[-1]
    author = message.partition(": ")[0] if cause is not error else ""
    return Outcome(f"{author} {type(cause).__name__} {last.filename}:{last.lineno}", message)


def crashes(passes: Sequence[ModulePass]) -> Test:
    """A pass raises an exception, leaves IR that does not verify, or ends the process."""

    def check(case: Case) -> Outcome:
        try:
            case.program.apply(*passes)
        except Error as error:
            return _failure(error)
        return Outcome(None, "no pass crashes")

    return _built_in(check, counts_crash=True)


def changes_result(passes: Sequence[ModulePass], judge: Judge) -> Test:
    """As `irkit-opt --verify-numerics` finds."""

    def check(case: Case) -> Outcome:
        module, request = (
            clone(case.program.module),
            Request(case.function, case.inputs, case.seed, judge),
        )
        verifier = Verifier(case.program, passes, request)
        try:
            run_passes(passes, case.program.context, module, lambda s, m, _: verifier.check(s, m))
        except CheckError as error:
            failed_passes = error.message.partition(":")[0]
            return Outcome(f"{failed_passes} {'no longer runs' in error.message}", error.message)
        verifier.conclude()
        return Outcome(None, "no pass changes a result")

    return _built_in(check, counts_crash=False)


def engines_disagree(pipeline: Compile, judge: Judge) -> Test:
    """As `irkit-diff` finds on one file; or the fast engine fails where the reference runs."""

    def check(case: Case) -> Outcome:
        run = Run(case.entry, case.arguments())
        if not run.outputs:
            return Outcome(None, "the function returns and checks nothing")
        try:
            result = between_engines(run, case.program.context, pipeline, judge)
        except Exception as error:
            return _failure(error)
        if result.finding is None or result.verdict != "differ":
            return Outcome(None, result.finding.message if result.finding else result.summary)
        return Outcome("a result differs", result.finding.message)

    return _built_in(check, counts_crash=True)


def backend_fails(backend: Backend, judge: Judge, *, counts_hang: bool) -> Test:
    """As `irkit-diff --backend` finds. It runs here and not in a fork, to keep the worker warm."""

    def test(case: Case, seconds: float) -> Outcome:
        try:
            with handled_by(lambda diagnostic: None), limited(timeout=seconds):
                run = exported_run(case.entry, case.arguments(), case.program.context, backend)
                if (failure := (trial := Trial(run, backend, judge, seconds)).failure) is None:
                    return _wrong_result(judged(trial, case.program.context))
        except UsageError:
            raise
        except Exception as error:
            return Outcome(None, error.message if isinstance(error, Error) else repr(error))
        if failure.kind == "hangs" and not counts_hang:
            raise TimeoutError
        words = "" if failure.kind == "hangs" else _PLACE.sub("", failure.cause)
        words = re.sub(r"[\W_]+", " ", _PARTICULARS.sub("", words))[:80]
        return Outcome(f"{failure.what} {words}", failure.message)

    return test


def _wrong_result(result: Result) -> Outcome:
    """Known by its pass: with constants for inputs, say, a fault of a folder may show instead."""
    if (finding := result.finding) is None or finding.verdict != "differ":
        return Outcome(None, finding.message if finding else result.summary)
    where = finding.pass_name or ("in a dump" if finding.culprit else "after the dumps")
    return Outcome(f"a result differs: {where}", finding.message)
