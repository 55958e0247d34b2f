"""Compiles a copy of a program, and reads the report off what goes in and what comes out."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from irkit.compiled import sole_entry
from irkit.dialects import dispatch, flow, hal, hlo
from irkit.dialects.analysis.cost import Cost, Costs, parameter_bytes
from irkit.dialects.analysis.dataflow import called_body
from irkit.dialects.analysis.graph import Graph, Node
from irkit.dialects.analysis.signature import external_type
from irkit.dialects.core.diagnostics import Diagnostic, warn
from irkit.dialects.core.errors import Error, Position, plural
from irkit.dialects.core.operation import clone
from irkit.dialects.core.provenance import origin_of
from irkit.dialects.core.structure import region_key
from irkit.dialects.core.symbols import Symbols
from irkit.dialects.core.tensors import DYNAMIC, element_of, shape_of
from irkit.dialects.entry import select_function
from irkit.dialects.interfaces import CallOpInterface, DispatchLike, get_trait, traits_within
from irkit.dialects.iree.generations import CurrentOp
from irkit.dialects.library import LibraryCall
from irkit.dialects.spellings.hlo_text import is_scheduled
from irkit.dialects.text.names import Namer
from irkit.io.entry_points import inputs_of, result_types
from irkit.io.values import spell_type
from irkit.program import Program
from irkit.report import schema
from irkit.report.arenas import planned_memory
from irkit.report.between_kernels import hide_transfers, restore_bitcasts
from irkit.report.collectives import add_collectives
from irkit.report.dispatches import describe, element_name, read_by, tensor
from irkit.report.executables import describe_hal
from irkit.report.history import History
from irkit.report.listings import Lister
from irkit.report.measuring import add_profile
from irkit.report.placeholders import supply_placeholders
from irkit.report.source_names import SourceNames
from irkit.transforms.compile import Compile
from irkit.transforms.inline import Inline
from irkit.transforms.lower_to_dispatch import LowerToDispatch
from irkit.transforms.raise_to_hlo import needs_raising
from irkit.transforms.refine_shapes import RefineShapes
from irkit.transforms.refine_shapes.types import is_dynamic

_SHOWN_ELEMENTS = 8
_STAGES = {
    "dispatch": dispatch.KernelOp,
    "executables": flow.ExecutableOp,
    "regions": flow.DispatchRegionOp,
    "fusions": hlo.FusionOp,
}


@dataclass(frozen=True)
class Request:
    file: str
    show: Callable[[Diagnostic], None]
    """Receives what the passes say, as the report does."""
    function: str | None = None
    shapes: Sequence[str] = ()
    passes: Sequence[ModulePass] = ()
    pipeline: Compile = field(default_factory=Compile)
    profile: bool = False
    listing_syntax: str | None = None
    """None if no IR is to be shown."""


@dataclass
class Analysis:
    report: schema.Report
    modules: list[list[str]] = field(default_factory=list)
    """The lines of the module at first, and then after each pass."""
    dispatches: list[str] = field(default_factory=list)
    """The IR of each dispatch."""
    positions: list[list[Position]] = field(default_factory=list)
    """Of each dispatch's ops."""


def analyse(program: Program, request: Request) -> Analysis:
    """Of several shapes, the middle one gives the details, and each its totals."""
    if any(map(hal.is_hal, program.module.ops)):
        return _analyse_hal(program, request)
    shapes: Sequence[str | None] = request.shapes or [None]
    middle = (len(shapes) - 1) // 2
    analyses = [
        _Analyser(program, request, is_detailed=index == middle).analyse(shape)
        for index, shape in enumerate(shapes)
    ]
    reports = [analysis.report for analysis in analyses]
    reports[middle].shapes = list(map(_totals, reports)) if len(reports) > 1 else []
    return analyses[middle]


def _analyse_hal(program: Program, request: Request) -> Analysis:
    if request.profile:
        hal.refuse_to_run(program.module, None)
    if request.function is not None or request.shapes:
        warn("--function and --shapes have no effect at the hal stage")
    module = program.apply(*request.passes).module
    note = "at the hal stage the kernels are binaries, so no op can be counted"
    report = schema.Report(file=request.file, stage="hal", notes=[note], hal=describe_hal(module))
    return Analysis(report)


def _totals(report: schema.Report) -> schema.Totals:
    return schema.Totals(**{f.name: getattr(report, f.name) for f in fields(schema.Totals)})


def _dispatches_of_iree(module: ModuleOp) -> list[DispatchLike]:
    return [own for own in traits_within(module, DispatchLike) if isinstance(own, CurrentOp)]


def _fuser(module: ModuleOp) -> str | None:
    """The compiler that has made its kernels, if the engine cannot run those as they are."""
    return "IREE" if _dispatches_of_iree(module) else "XLA" if _stage(module) == "fusions" else None


def _stage(module: ModuleOp) -> str:
    if own := _dispatches_of_iree(module):
        return "executables" if any(get_trait(op, CallOpInterface) for op in own) else "regions"
    kinds = {type(op) for op in module.walk()}
    calls_kernels = is_scheduled(module) and any(get_trait(op, LibraryCall) for op in module.walk())
    otherwise = "fusions" if calls_kernels else "hlo"
    return next((stage for stage, kind in _STAGES.items() if kind in kinds), otherwise)


def _tally(names: Iterable[str]) -> dict[str, int]:
    return dict(Counter(names).most_common())


class _Analyser:
    def __init__(self, program: Program, request: Request, *, is_detailed: bool) -> None:
        self._request, self._context = request, program.context
        self._module = clone(program.module)
        self._name = sole_entry(self._module, request.function).sym_name.data
        self._report = schema.Report(
            file=request.file, function=self._name, stage=_stage(self._module)
        )
        self._sources = SourceNames(self._module)
        # Else the `%20` that a pass makes would be taken for the input's own, which has gone.
        reserved = {
            name.partition("#")[0] for op in self._module.walk() for name in origin_of(op).names
        }
        absent = 0 if request.profile else supply_placeholders(self._module)
        if absent:
            self._note(
                f"compiled with placeholders for {plural(absent, 'weight')} elided or stored apart"
            )
        syntax = request.listing_syntax if is_detailed else None
        shown = 0 if absent else _SHOWN_ELEMENTS
        self._namer = Namer(reserved)
        self._lister = Lister(syntax, shown, self._namer) if syntax else None
        show = request.show if is_detailed else lambda diagnostic: None
        self._history = History(self._module, self._lister, show)

    @property
    def _entry(self) -> func.FuncOp:
        return select_function(self._module, self._name)

    def analyse(self, shapes: str | None) -> Analysis:
        if shapes is not None:
            self._raise()
            self._run([RefineShapes(shapes, self._name)])
        self._run(self._request.passes)
        if self._request.profile or not _fuser(self._module):
            self._raise()
        fuser = None if self._request.profile else _fuser(self._module)
        if shapes is None and fuser != "IREE":
            self._refine_to_ones()
        if fuser == "XLA":
            restore_bitcasts(self._module)
        elif fuser == "IREE":
            self._report.notes += hide_transfers(self._module)
        given = Costs().of_body(self._entry.body)
        self._report.parameter_bytes = parameter_bytes(self._entry.body)
        add_collectives(self._report, self._entry)
        self._attempt(self._lowering(), "it does not compile, so its ops are listed as they stand")

        self._symbols = Symbols()
        names = self._namer.name_values(self._module)
        graph = Graph.of(self._entry, stop_at=DispatchLike)
        self._describe(given, graph, names)
        if self._request.profile:
            add_profile(self._report, self._entry, graph.nodes, self._request.pipeline)
        listings = [self._listing(step, names) for step in graph.nodes] if self._lister else []
        return Analysis(self._report, self._history.listings, listings, self._positions)

    def _note(self, note: str) -> None:
        self._report.notes.append(note)

    def _run(self, passes: Sequence[ModulePass]) -> None:
        self._history.run(passes, self._context, self._module)

    def _raise(self) -> None:
        """Only in HLO can shapes be refined, and dispatches be timed."""
        if (raising := self._request.pipeline.raising) and needs_raising(self._module):
            if _dispatches_of_iree(self._module):
                self._note("with --shapes or --profile, IREE's dispatches are fused anew")
            self._run([raising])

    def _attempt(self, passes: Sequence[ModulePass], consequence: str) -> bool:
        """A report is most wanted of a program that gives trouble, so a failure is only noted."""
        before = clone(self._module)
        try:
            self._run(passes)
        except Error as error:
            if self._request.profile:
                raise
            self._module = before
            self._history.return_to(before)
            self._note(f"{consequence}: {error.message}")
            self._request.show(Diagnostic("warning", self._report.notes[-1], error.position))
            return False
        return True

    def _refine_to_ones(self) -> None:
        types = [input.type for input in inputs_of(self._entry, with_platform=True)]
        ones = ",".join(
            spell_type(tuple(1 if s == DYNAMIC else s for s in shape_of(type)), element_of(type))
            for type in filter(is_dynamic, types)
        )
        if ones or any(is_dynamic(r.type) for op in self._module.walk() for r in op.results):
            failure = "its shapes stay dynamic" + "; give them with --shapes" * bool(ones)
            if self._attempt([RefineShapes(ones, self._name)], failure) and ones:
                self._note(f"dynamic sizes are taken to be 1, as with --shapes {ones}")

    def _lowering(self) -> list[ModulePass]:
        """Dispatches that the program has already are what its user wants to hear of."""
        pipeline = self._request.pipeline
        stage, fuser = _stage(self._module), _fuser(self._module)
        if stage in ("hlo", "dispatch") or (fuser and self._request.profile):
            return [pipeline]
        self._note(f"the program's own {stage} are kept; --pass compile fuses anew")
        if fuser:
            return []
        target = pipeline.force, pipeline.forbid, pipeline.tune, pipeline.blas, pipeline.threads
        return [Inline(), LowerToDispatch(*target)]

    def _describe(self, given: Cost, graph: Graph[Node], names: Mapping[SSAValue, str]) -> None:
        report, entry, steps, costs = self._report, self._entry, graph.nodes, Costs()
        compiled, memory = costs.of_body(entry.body), planned_memory(steps, names)
        report.notes += replace(compiled, caveats=given.caveats | compiled.caveats).notes
        typed = zip(entry.args, external_type(entry).inputs, strict=True)
        report.inputs = [tensor(names[argument], type) for argument, type in typed]
        report.outputs = [tensor(str(i), type) for i, type in enumerate(result_types(entry))]
        report.macs, report.flops, report.compiled_macs = given.macs, given.flops, compiled.macs
        report.traffic_bytes = compiled.traffic_bytes
        report.given_traffic_bytes = given.traffic_bytes
        whole = Cost(given.macs, given.flops, compiled.traffic_bytes)
        report.arithmetic_intensity = whole.arithmetic_intensity
        report.arena_bytes, report.scratch_bytes = memory.arena_bytes, memory.scratch_bytes
        report.arena_peaks, report.buffers = memory.peaks, memory.buffers
        report.arena_lower_bound_bytes = sum(peak.bytes for peak in memory.peaks)
        report.buffer_bytes = sum(buffer.bytes for buffer in memory.buffers)

        run = [called_body(step.op, self._symbols) for step in steps]
        sources = self._sources.of([(s.op, b) for s, b in zip(steps, run, strict=True) if s.op])
        self._positions = [source.positions for source in sources]
        fuser = _fuser(self._module)
        rows = [
            describe(*each, costs, names, fuser) for each in zip(steps, run, sources, strict=True)
        ]
        report.dispatches, report.dispatch_count = rows, len(rows)
        report.kernel_count = len(set(map(region_key, {body.region for body in run if body})))
        report.returns_dispatches = [node.index for node in graph.outputs if node.op]
        report.dispatches_by_kind = _tally(row.kind for row in rows)
        report.dispatches_by_precision = _tally(row.precision for row in rows)
        report.dispatches_by_algorithm = _tally(row.algorithm for row in rows if row.algorithm)
        report.ops_by_name = _tally(name for row in rows for name in row.fused_ops)
        values = (
            v
            for step, body in zip(steps, run, strict=True)
            for v in (*read_by(step, body), *step.values)
        )
        report.tensors_by_type = _tally(element_name(value.type) for value in values)

        report.passes, report.remarks = self._history.passes, self._history.remarks
        for applied in report.passes:
            earlier = report.pass_seconds.get(applied.name, 0)
            report.pass_seconds[applied.name] = earlier + applied.seconds

    def _listing(self, step: Node, names: dict[SSAValue, str]) -> str:
        assert self._lister is not None
        assert step.op is not None
        return self._lister.dispatch(step.op, called_body(step.op, self._symbols), names)
