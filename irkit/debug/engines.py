"""The fast engine against the reference interpreter."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from xdsl.context import Context
from xdsl.ir import SSAValue

from irkit.compiled import lowered_copy
from irkit.debug.divergence import first_diverging
from irkit.debug.explanation import found_at, rounded_at
from irkit.debug.graph import RunGraph, RunNode
from irkit.debug.judge import Judge
from irkit.debug.matching.fingerprints import Pair
from irkit.debug.programs import describe_agreement, locate
from irkit.debug.result import Finding, Result
from irkit.debug.runs import Differences, Run
from irkit.debug.verdict import disagreement
from irkit.debug.watching import Effects, outputs_of
from irkit.dialects import dispatch
from irkit.dialects.analysis.graph import ops_of
from irkit.dialects.core.collector import reduced_gc
from irkit.dialects.core.diagnostics import warn
from irkit.dialects.core.errors import CheckError
from irkit.dialects.core.symbols import Symbols
from irkit.interpreters.engine.observed import ObservedEngine, Observer
from irkit.interpreters.reference import Step
from irkit.transforms.compile import Compile


class _Collector(Observer):
    def __init__(self) -> None:
        self.effects = Effects()

    def after(self, step: Step) -> None:
        self.effects.add(step)


class _Measurer(_Collector):
    def __init__(self, graph: RunGraph, judge: Judge) -> None:
        super().__init__()
        self.differences = Differences(graph, lambda ours, fast: judge.measure(fast, ours))
        self._judge = judge
        self._visits = Counter[SSAValue]()

    def after(self, step: Step) -> None:
        super().after(step)
        for value, array in step.values.items():
            self.differences.add((value, self._visits[value]), array)
            self._visits[value] += 1

    def pairs(self) -> dict[RunNode, Pair]:
        found = self.differences.of.items()
        return {node: Pair(node, d, not self._judge.allows(d)) for node, d in found}


@reduced_gc()
def between_engines(
    run: Run, context: Context, pipeline: Compile, judge: Judge, *, wants_pairs: bool = False
) -> Result:
    """First the passes are judged, by the lowered IR on the interpreter, and then the engine."""
    # An algorithm such as Winograd's rounds more than the plain sum does.
    judge = replace(judge, tightens=False)
    lowered = Run(lowered_copy(run.function, run.arguments, context, pipeline), run.arguments)
    of_passes = (mismatch := disagreement(run, lowered, judge)) and locate(
        run, lowered, mismatch, judge
    )
    if of_passes and of_passes.verdict == "differ":
        of_passes.summary += (
            "\nthe lowered IR is wrong on the interpreter too;"
            " irkit-opt -p compile --verify-numerics names the pass"
        )
        return of_passes
    fast = mismatch = None
    if not (of_passes or wants_pairs):
        # What each launch gives is needed only to explain a difference, and takes a run to learn.
        with suppress(CheckError):
            fast = _on_the_engine(lowered, pipeline.threads, _Collector())
            if (mismatch := disagreement(run, fast, judge)) is None:
                return Result([], f"the engines agree: {describe_agreement(run, fast)}")
    graph = lowered.record(RunGraph(enters_launches=False))
    measurer = _Measurer(graph, judge)
    try:
        measured = _on_the_engine(lowered, pipeline.threads, measurer)
    except CheckError as error:
        # It ends the run, so the outputs are unknown, but not what led there.
        pairs = measurer.pairs()
        first = next((pair for pair in pairs.values() if pair.diverges), None)
        if first is None and lowered.failed_checks:
            warn("this check fails on both engines, and ends the run", lowered.failed_checks[0])
            why = "a check fails on both engines, and ends the run"
            summary = f"incomplete: the engines agree as far as they run, but {why}"
            return Result(list(pairs.values()), summary, skipped=[("2", why)])
        if first is None:
            raise
        finding = _with_algorithm(found_at(first, "a check fails"))
        return Result(list(pairs.values()), f"on the fast engine, {error.message}", finding)
    fast = fast or measured  # a difference counts even if it does not show a second time
    mismatch, pairs = mismatch or disagreement(run, fast, judge), measurer.pairs()
    if mismatch is None:
        return Result(list(pairs.values()), f"the engines agree: {describe_agreement(run, fast)}")
    if mismatch.verdict == "incomplete":
        return locate(run, fast, mismatch, judge)
    if of_passes and of_passes.verdict == mismatch.verdict:
        return of_passes
    ends = [graph.outputs[index] for index in mismatch.indices]
    for node, index in zip(ends, mismatch.indices, strict=True):
        diff = judge.measure(fast.outputs[index].array, run.outputs[index].array)
        pairs[node] = Pair(node, diff, diverges=True)
        for launch in (n for n in node.operands if n in pairs and pairs[n].diff.error):
            pairs[launch] = replace(pairs[launch], diverges=True)
    first = first_diverging(ends, pairs)
    if mismatch.verdict == "differ":
        finding = _with_algorithm(found_at(first, mismatch.lead))
    else:
        # The engine shows nothing within a kernel, but the interpreter shows which op there jumps.
        within = (node for node in lowered.graph.nodes if first.node.op in ops_of(node.path))
        jump = next((node for node in within if node.is_discrete), first.node)
        finding = rounded_at(replace(first, node=jump), mismatch.lead)
    return Result(list(pairs.values()), f"on the fast engine, {mismatch.summary}", finding)


def _with_algorithm(finding: Finding) -> Finding:
    op = finding.culprit and finding.culprit.op
    if isinstance(op, dispatch.LaunchOp) and (chosen := op.target(Symbols()).algorithm):
        finding.details.append(
            f"its algorithm is {chosen.data}, which --forbid-algorithm rules out"
        )
    return finding


def _on_the_engine(lowered: Run, threads: int | None, observer: _Collector) -> Run:
    results = ObservedEngine(lowered.function, threads).call(lowered.arguments, observer)
    return lowered.with_outputs(outputs_of(lowered.function, results, observer.effects))
