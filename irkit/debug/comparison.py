"""What `irkit-diff` and `irkit.diff` hold a program against, function by function."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from xdsl.dialects import func

from irkit.debug.engines import between_engines
from irkit.debug.precision import against_f64
from irkit.debug.programs import compare_runs
from irkit.debug.result import Result, of_functions
from irkit.debug.runs import Run, counterpart, same_inputs
from irkit.debug.saved import against_saved, saved_in, saved_inputs
from irkit.debug.vacuity import warn_if_vacuous
from irkit.debug.verification import Request
from irkit.dialects.core.errors import Error, UnsupportedError
from irkit.dialects.core.limits import LimitError
from irkit.dialects.entry import default_functions, select_function
from irkit.display.progress import progress
from irkit.io.entry_points import in_order
from irkit.program import Program
from irkit.transforms.compile import Compile

if TYPE_CHECKING:
    from irkit.backends.backend import Backend


@dataclass(frozen=True)
class Comparison:
    """With no second program, saved tensors, f64 or back end, it is with the fast engine."""

    request: Request
    against: str | None = None
    f64: bool = False
    backend: "Backend | None" = None
    save_dumps: str | None = None
    pipeline: Compile = field(default_factory=Compile)
    wants_pairs: bool = False
    shows_progress: bool = False

    def of(self, first: Program, second: Program | None) -> Result:
        request = self.request
        is_for_one = request.function is not None or request.inputs or self.against
        chosen = [] if is_for_one else default_functions(first.module)
        results: dict[str, Result | Error] = {}
        for function in chosen or [select_function(first.module, request.function)]:
            name = function.sym_name.data
            other = second and counterpart(second.module, function)
            try:
                with progress(f"comparing @{name}", enabled=self.shows_progress) as show:
                    results[name] = result = self._of_function(first, function, other, show)
            except (UnsupportedError, LimitError) as error:
                results[name] = error
            else:
                if result.verdict == "differ":
                    break
        return of_functions(results)

    def _of_function(
        self,
        program: Program,
        function: func.FuncOp,
        other: func.FuncOp | None,
        show: Callable[[str], None],
    ) -> Result:
        request, context = self.request, program.context
        files = [] if self.against is None else saved_in(self.against)
        if files:
            given = in_order(function, request.inputs)
            request = replace(request, inputs=[*given, *saved_inputs(function, files, len(given))])
        arguments = request.arguments(function, other)
        if self.backend:
            from irkit.debug.backends.trial import exported_run
            from irkit.debug.backends.verdict import against_backend

            warn_if_vacuous(run := exported_run(function, arguments, context, self.backend))
            return against_backend(run, context, self.backend, request.judge, show, self.save_dumps)
        warn_if_vacuous(run := Run(function, arguments))
        if other is not None:
            after = same_inputs(run, other)
            return compare_runs(run, after, request.judge, wants_pairs=self.wants_pairs)
        if files:
            return against_saved(run, files, request.judge)
        if self.f64:
            return against_f64(run, request.judge)
        return between_engines(
            run, context, self.pipeline, request.judge, wants_pairs=self.wants_pairs
        )
