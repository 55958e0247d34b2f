"""Runs passes, and keeps what each took, changed and declined to do."""

from collections import Counter
from collections.abc import Callable, Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from irkit.dialects.core.diagnostics import Diagnostic, handled_by
from irkit.dialects.core.uses import operands_now
from irkit.dialects.core.walk import walk
from irkit.pipeline import run_passes
from irkit.report import schema
from irkit.report.listings import Lister


class History:
    def __init__(
        self,
        module: ModuleOp,
        lister: Lister | None,
        show: Callable[[Diagnostic], None],
    ) -> None:
        self.passes: list[schema.Pass] = []
        self.remarks: list[schema.Remark] = []
        self.listings = [lister.module(module)] if lister else []
        """The module at first, and then after each pass."""
        self._lister, self._show = lister, show
        self._state, self._counts = _state(module), _counts(module)
        self._seen: set[Diagnostic] = set()
        self._pending: list[Diagnostic] = []
        self._kept = 0, 0

    def run(self, passes: Sequence[ModulePass], context: Context, module: ModuleOp) -> None:
        self._kept = len(self.passes), len(self.remarks)
        with handled_by(self._take):
            run_passes(passes, context, module, self._record)

    def return_to(self, module: ModuleOp) -> None:
        """Forget the passes of the last `run`, which failed. `module` is a copy from before it."""
        passes, remarks = self._kept
        del self.passes[passes:], self.remarks[remarks:], self.listings[passes + 1 :]
        self._state, self._counts, self._pending = _state(module), _counts(module), []

    def _take(self, diagnostic: Diagnostic) -> None:
        # Lowering fuses once more, and would repeat what fusion has each.
        if diagnostic not in self._seen:
            self._seen.add(diagnostic)
            self._pending.append(diagnostic)
            self._show(diagnostic)

    def _record(self, stage: ModulePass, module: ModuleOp, seconds: float) -> None:
        changed, before = (state := _state(module)) != self._state, self._counts
        counts = _counts(module) if changed else before
        deltas = {name: counts[name] - before[name] for name in sorted(before | counts)}
        changes = sorted(deltas.items(), key=lambda change: -abs(change[1]))
        self.passes.append(
            schema.Pass(
                stage.name,
                seconds,
                changed,
                before.total(),
                counts.total(),
                {name: delta for name, delta in changes if delta},
            )
        )
        self.remarks += [_remark(stage.name, each) for each in sorted(self._pending, key=_line)]
        if self._lister:
            self.listings.append(self._lister.module(module) if changed else self.listings[-1])
        self._state, self._counts, self._pending = state, counts, []


def _state(module: ModuleOp) -> tuple[object, ...]:
    """Equal only if nothing has changed. Most parts are the same objects, and compare at once."""
    ops = walk(module)
    return (
        ops,
        list(operands_now(ops).values()),
        [result.type for op in ops for result in op.results],
        [(*op.properties.values(), *op.attributes.values()) for op in ops],
    )


def _counts(module: ModuleOp) -> Counter[str]:
    counts = Counter[str]()
    for kind, count in Counter(map(type, walk(module)[1:])).items():
        counts[kind.name.removeprefix("stablehlo.")] += count
    return counts


def _line(diagnostic: Diagnostic) -> int:
    return diagnostic.position.line if diagnostic.position else 0


def _remark(name: str, diagnostic: Diagnostic) -> schema.Remark:
    place = diagnostic.position
    excerpt = place.excerpt.strip() if place else ""
    source = (
        schema.Source.of(place.source) if place and place.source and place.source.file else None
    )
    return schema.Remark(name, diagnostic.message, str(place) if place else None, excerpt, source)
