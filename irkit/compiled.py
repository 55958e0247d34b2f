"""A function on the fast engine, planned once for each shape of input that it meets."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass

from irkit.dialects.analysis.signature import external_type
from irkit.dialects.core.collector import reduced_gc
from irkit.dialects.core.diagnostics import handled_by
from irkit.dialects.core.elements import Array
from irkit.dialects.core.errors import Error, clip
from irkit.dialects.core.operation import clone
from irkit.dialects.core.symbols import is_private
from irkit.dialects.core.tensors import Shape, element_of, tensor_type
from irkit.dialects.core.walk import walk
from irkit.dialects.entry import functions, select_function
from irkit.interpreters.engine import Engine, SharedState, fresh_results
from irkit.interpreters.engine.observed import module_of
from irkit.interpreters.reference.registry import Value
from irkit.interpreters.reference.tuples import flatten
from irkit.io.entry_points import argument_checker, checked_arguments, inputs_of, packed_results
from irkit.io.platforms import cpu_index, platform_argument
from irkit.pipeline import run_passes
from irkit.transforms.compile import Compile
from irkit.transforms.raise_to_hlo import needs_raising
from irkit.transforms.refine_shapes import RefineShapes
from irkit.transforms.refine_shapes.types import is_dynamic
from irkit.transforms.rewrite.cleanup import erase_unused_symbols

if TYPE_CHECKING:
    from irkit.backends.backend import Backend

PLANS_KEPT = 8


class _Plan(NamedTuple):
    engine: Engine
    entry: func.FuncOp
    fresh_results: set[int]


class Compiled:
    """Call it with the function's inputs, from any thread. The caller owns the results."""

    def __init__(
        self, module: ModuleOp, context: Context, function: str | None, pipeline: Compile
    ) -> None:
        """Takes the module for its own."""
        entry = _raised_entry(module, function, context, pipeline)
        self._module, self._context, self._entry, self._pipeline = module, context, entry, pipeline
        self._is_dynamic = any(map(is_dynamic, entry.function_type.inputs))
        self._shared = SharedState(shares_weights=self._is_dynamic)
        self._plan_for = lru_cache(PLANS_KEPT)(self._specialize)
        if not self._is_dynamic:
            self._static_plan = self._plan(module, entry, ())
            self._entry = self._static_plan.entry
        self._checked = argument_checker(self._entry)

    def _specialize(self, shapes: tuple[Shape, ...]) -> _Plan:
        module = clone(self._module)
        return self._plan(module, select_function(module, self._entry.sym_name.data), shapes)

    @reduced_gc()
    def _plan(self, module: ModuleOp, entry: func.FuncOp, shapes: Sequence[Shape]) -> _Plan:
        run_passes([*_refinement(module, entry, shapes), self._pipeline], self._context, module)
        engine = Engine(module, self._pipeline.threads, self._shared)
        entry = select_function(module, entry.sym_name.data)
        return _Plan(engine, entry, fresh_results(entry))

    def __call__(self, *inputs: Any) -> Any:
        arguments = self._checked(inputs)
        if self._is_dynamic:
            plan = self._plan_for(tuple(array.shape for array in flatten(arguments)))
        else:
            plan = self._static_plan
        return packed_results(plan.engine.call(plan.entry, arguments), plan.fresh_results)

    def __repr__(self) -> str:
        signature = f"@{self._entry.sym_name.data}{self._entry.function_type}"
        return f"<compiled {clip(signature, 110)}>"


class CompiledOnBackend:
    """As `Compiled`, on XLA or IREE."""

    def __init__(self, function: func.FuncOp, context: Context, backend: "Backend") -> None:
        self._entry, self._context, self._backend = function, context, backend
        self._is_dynamic = any(map(is_dynamic, external_type(function).inputs))
        self._call_for = lru_cache(PLANS_KEPT)(self._specialize)
        self._lock = threading.Lock()  # a context of IREE's runs one call at a time
        if not self._is_dynamic:
            self._call_for(())

    def _specialize(self, shapes: tuple[Shape, ...]) -> Callable[..., list[Array]]:
        from irkit.backends.export import ExportTo, devices_of, locate_in_own_file, text_of

        export = ExportTo(self._backend.name)
        module = module_of(_copy_for(shapes, self._entry, self._context, export))
        locate_in_own_file(module)
        return self._backend.compile_here(text_of(module), devices_of(module))

    def __call__(self, *inputs: Any) -> Any:
        arrays = list(flatten(checked_arguments(self._entry, inputs)))
        with self._lock:
            call = self._call_for(tuple(array.shape for array in arrays if self._is_dynamic))
            results = call(*arrays)
        return results[0] if len(results) == 1 else tuple(results)

    def __repr__(self) -> str:
        signature = f"@{self._entry.sym_name.data}{self._entry.function_type}"
        return f"<compiled by {self._backend.name} {clip(signature, 110)}>"


def lowered_copy(
    function: func.FuncOp, arguments: Sequence[Value], context: Context, pipeline: ModulePass
) -> func.FuncOp:
    """The function, in a copy of its module, as `Compiled` lowers it for these arguments."""
    is_open = any(map(is_dynamic, external_type(function).inputs))
    shapes = [array.shape for array in flatten(arguments)] if is_open else []
    return _copy_for(shapes, function, context, pipeline)


def _copy_for(
    shapes: Sequence[Shape], function: func.FuncOp, context: Context, pipeline: ModulePass
) -> func.FuncOp:
    module = clone(module_of(function))
    entry = _raised_entry(module, function.sym_name.data, context, pipeline)
    shapes = shapes if any(map(is_dynamic, entry.function_type.inputs)) else ()
    run_passes([*_refinement(module, entry, shapes), pipeline], context, module)
    return select_function(module, entry.sym_name.data)


def _raised_entry(
    module: ModuleOp, function: str | None, context: Context, pipeline: ModulePass
) -> func.FuncOp:
    """Shapes can be refined only in HLO, so what the pipeline would raise is raised first."""
    entry, raising = sole_entry(module, function), getattr(pipeline, "raising", None)
    if raising is None or not needs_raising(module):
        return entry
    erase_unused_symbols(module, lambda op: isinstance(op, func.FuncOp) and is_private(op))
    with handled_by(lambda remark: None):  # the pipeline tries again, and then says what stays
        run_passes([raising], context, module)
    return select_function(module, entry.sym_name.data)


def sole_entry(module: ModuleOp, function: str | None) -> func.FuncOp:
    entry = select_function(module, function)
    if platform_argument(entry):
        # Now, since lowering may hide within kernels the ops from which the index is learned.
        with suppress(Error):
            cpu_index(entry)
    for other in functions(module).values():
        # So that the pipeline keeps the entry, and spends no time on what it never calls.
        other.sym_visibility = None if other is entry else StringAttr("private")
        other.attributes.pop("iree.module.export", None)
    return entry


def _refinement(
    module: ModuleOp, entry: func.FuncOp, shapes: Sequence[Shape]
) -> list[RefineShapes]:
    types = [
        tensor_type(shape, element_of(input.type))
        for shape, input in zip(shapes, inputs_of(entry, with_platform=True), strict=False)
    ]
    # A function of static inputs may still have dynamic shapes within.
    results = {id(result.type): result.type for op in walk(module) for result in op.results}
    refines = any(map(is_dynamic, results.values()))
    return [RefineShapes(tuple(types), entry.sym_name.data)] if refines or shapes else []
