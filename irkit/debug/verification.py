"""Runs a program before and after each pass, and stops at the first that changes a result."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from irkit.debug.judge import Judge, describe
from irkit.debug.programs import compare_runs, largest_difference
from irkit.debug.reproducer import Reproducer
from irkit.debug.result import Finding
from irkit.debug.runs import Run, same_inputs
from irkit.debug.vacuity import warn_if_vacuous
from irkit.dialects.analysis.signature import external_type
from irkit.dialects.core.diagnostics import note, warn
from irkit.dialects.core.elements import element_type
from irkit.dialects.core.errors import CheckError, Error, UnsupportedError, first_few, plural
from irkit.dialects.core.limits import LimitError
from irkit.dialects.core.operation import clone
from irkit.dialects.core.provenance import position_of
from irkit.dialects.core.structure import region_key
from irkit.dialects.entry import functions, public_functions, select_function
from irkit.interpreters.reference.registry import Value
from irkit.io.entry_points import Given, checked_arguments, with_random_rest
from irkit.program import Program
from irkit.transforms.convert_precision import ConvertPrecision
from irkit.transforms.randomize_constants import RandomizeConstants
from irkit.transforms.refine_shapes import RefineShapes
from irkit.transforms.refine_shapes.types import is_dynamic


@dataclass(frozen=True)
class Request:
    """What to run, on what, and how closely it must agree."""

    function: str | None = None
    inputs: Given = ()
    seed: int = 0
    judge: Judge = field(default_factory=Judge)

    def functions(self, module: ModuleOp) -> list[func.FuncOp]:
        """Every public one, unless the request is for one in particular."""
        is_for_one = self.function is not None or self.inputs or not public_functions(module)
        return [select_function(module, self.function)] if is_for_one else public_functions(module)

    def arguments(self, function: func.FuncOp, other: func.FuncOp | None = None) -> list[Value]:
        """They fit `other` too, if that fixes sizes which `function` leaves open."""
        if other is not None and any(map(is_dynamic, external_type(function).inputs)):
            return checked_arguments(function, with_random_rest(other, self.inputs, self.seed))
        return with_random_rest(function, self.inputs, self.seed)


@dataclass
class _Subject:
    """A function, as it last could be run."""

    run: Run
    has_run: bool = False
    unchecked: list[ModulePass] = field(default_factory=list)
    """The passes since then."""


class Verifier:
    def __init__(
        self,
        program: Program,
        passes: Sequence[ModulePass],
        request: Request,
        reproducer: Reproducer | None = None,
    ) -> None:
        self._request, self._reproducer = request, reproducer
        self._module = clone(program.module)
        self._subjects: dict[str, _Subject] = {}
        self._obstacle: Error | None = None
        self._rounding: Error | None = None
        self._rounded_in: dict[str, None] = {}
        self._checked = self._passes = 0
        self._largest = 0.0, ""
        chosen = request.functions(self._module)
        refinements = [step for step in passes if isinstance(step, RefineShapes)]
        shaped = functions(program.apply(*refinements).module) if refinements else {}
        for function in chosen:
            name = function.sym_name.data
            try:
                arguments = request.arguments(function, shaped.get(name))
            except Error as error:
                if len(chosen) == 1:
                    raise
                self._skip(f"@{name} is not verified", error)
            else:
                self._subjects[name] = _Subject(Run(function, arguments))

    def check(self, step: ModulePass, module: ModuleOp) -> None:
        """Call it after each pass."""
        is_changed = region_key(module.body) != region_key(self._module.body)
        self._module = clone(module) if is_changed else self._module
        defined = functions(self._module)
        if isinstance(step, RandomizeConstants):
            note(
                f"{step.name} changes results on purpose; later passes are held against its output"
            )
            for name, subject in self._subjects.items():
                self._subjects[name] = _Subject(Run(defined[name], subject.run.arguments))
            return
        outcomes = [self._check(step, s, defined.get(name)) for name, s in self._subjects.items()]
        self._checked, self._passes = self._checked + any(outcomes), self._passes + 1

    def conclude(self, *, strict: bool = False) -> None:
        """If `strict`, a result that rounding moved is an error, and so is a run left out."""
        obstacle = self._obstacle
        if not self._checked and obstacle:
            raise Error(f"no pass was verified: {obstacle.message}", obstacle.position)
        if strict and self._rounding:
            raise self._rounding
        if strict and obstacle:
            raise CheckError(
                f"incomplete: not all was verified: {obstacle.message}", obstacle.position
            )
        error, name = self._largest
        how = (
            f"the largest error is {error:.1e} of the scale, in {name}"
            if error
            else "no bit changed"
        )
        if self._rounded_in:
            how = f"rounding moves a result in {first_few(list(self._rounded_in), 3)}; {how}"
        count = (
            f"{self._checked} of {self._passes}" if self._checked < self._passes else self._passes
        )
        noun, lead = "pass" if self._passes == 1 else "passes", "incomplete: " if obstacle else ""
        if self._checked:
            note(
                f"{lead}verified {count} {noun} on {plural(len(self._subjects), 'function')}: {how}"
            )

    def _check(self, step: ModulePass, subject: _Subject, function: func.FuncOp | None) -> bool:
        before, name = subject.run, subject.run.function.sym_name.data
        passes = [*subject.unchecked, step]
        try:
            _ = before.outputs
        except Error as error:
            self._skip(f"{step.name} is not verified, since @{name} cannot be run before it", error)
            subject.run = Run(function or before.function, before.arguments)
            return False
        if not subject.has_run:
            subject.has_run = True
            warn_if_vacuous(before)
        if function is before.function:
            return True
        if function is None:
            raise self._failure(passes, before, Finding("it is gone", position_of(before.function)))
        try:
            after = same_inputs(before, function)
            _ = after.outputs
        except (UnsupportedError, LimitError) as error:
            self._skip(f"{step.name} is not verified, since @{name} cannot be run after it", error)
            subject.unchecked = passes
            return False
        except Error as error:
            finding = Finding(f"it no longer runs: {error.message}", error.position)
            raise self._failure(passes, before, finding) from None
        self._compare(passes, before, after)
        subject.run, subject.unchecked = after, []
        return True

    def _compare(self, passes: list[ModulePass], before: Run, after: Run) -> None:
        name, narrows = passes[-1].name, isinstance(passes[-1], ConvertPrecision)
        result = compare_runs(before, after, replace(self._request.judge, narrows=narrows))
        if (finding := result.finding) and finding.verdict == "differ":
            finding.details += result.summary.splitlines()
            raise self._failure(passes, before, finding)
        for _, why in result.skipped:
            self._skip(f"{name} is not verified in full", Error(why))
        if diff := largest_difference(before, after):
            self._largest = max(self._largest, (diff.relative, name))
        if finding:
            message = f"after {name}, {finding.message}"
            self._rounding = self._rounding or CheckError(message, finding.position)
            self._rounded_in[name] = None
        if narrows and diff and diff.error:
            narrow = element_type(after.narrowest)
            note(f"after {name}, an output {describe(diff)}, as rounding to {narrow} explains")
        elif finding:
            warn(f"after {name}, {finding.message}", finding.culprit and finding.culprit.op)
        elif len(after.failed_checks) > len(before.failed_checks):
            message = f"this check fails after {name}, though within the tolerance"
            warn(message, after.failed_checks[-1])

    def _failure(self, passes: Sequence[ModulePass], before: Run, finding: Finding) -> Error:
        names, function = " or ".join(step.name for step in passes), before.function.sym_name.data
        error = CheckError(f"{names} changes @{function}: {finding.message}", finding.position)
        for detail in finding.details:
            error.add_note(detail)
        if self._reproducer is not None:
            try:
                script = self._reproducer.write(passes, before)
            except Error as obstacle:
                error.add_note(f"there is no reproducer: {obstacle.message}")
            else:
                error.add_note(f"to reproduce it: sh {shlex.quote(str(script))}")
        return error

    def _skip(self, what: str, error: Error) -> None:
        if self._obstacle is None or self._obstacle.message != error.message:
            warn(f"{what}: {error.message}")
        self._obstacle = error
