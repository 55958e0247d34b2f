"""Runs lowered IR: launches as bound calls, and what stands between them as the reference does."""

import os
import threading
from collections.abc import Sequence
from contextlib import nullcontext

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from irkit.dialects import dispatch, flow
from irkit.dialects.analysis.dataflow import exits
from irkit.dialects.core.collector import reduced_gc
from irkit.dialects.core.elements import Array
from irkit.dialects.core.symbols import referenced_names
from irkit.dialects.core.walk import walk
from irkit.dialects.interfaces import GlobalOpInterface, get_trait
from irkit.interpreters.engine import blas
from irkit.interpreters.engine.binding import BoundRun, Hooks, bind
from irkit.interpreters.engine.memory_check import check_memory
from irkit.interpreters.engine.schedule import Plans, RunOp, Schedule
from irkit.interpreters.engine.weight_store import WeightStore
from irkit.interpreters.reference import Interpreter
from irkit.interpreters.reference.interpreter import Frame
from irkit.interpreters.reference.registry import Value, effect


class Instance(Interpreter):
    """The memory and the bound calls that one call has to itself."""

    def __init__(
        self,
        schedules: dict[Operation, Schedule],
        variables: dict[object, Value],
        hooks: Hooks | None = None,
    ) -> None:
        super().__init__()
        self.variables = variables
        self._schedule_of = schedules
        self._hooks = hooks
        self._bound: dict[tuple[Schedule, int, int], dict[Operation, BoundRun]] = {}

    def bound(self, op: RunOp, frame: Frame) -> BoundRun:
        # A function that calls itself needs an arena for each depth, and so does each device.
        schedule, device = self._schedule_of[op], frame.device.index if frame.device else 0
        key = (schedule, frame.depth - schedule.runs[op].nesting, device)
        if key not in self._bound:
            self.memory.reserve(op, schedule.memory.size)
            self._bound[key] = bind(schedule, self._hooks)
        return self._bound[key][op]


@effect(RunOp)
def _run(frame: Frame, op: RunOp, *operands: Array) -> list[Array]:
    assert isinstance(frame.interpreter, Instance)
    return frame.interpreter.bound(op, frame)(operands)


class SharedState:
    """What the plans of one program for several shapes of input have in common."""

    def __init__(self, *, shares_weights: bool = False) -> None:
        self.weights = WeightStore() if shares_weights else None
        self.variables: dict[object, Value] = {}
        self._turns: dict[int, threading.Lock] = {}

    def turn(self) -> threading.Lock:
        """One for each process, since a fork may happen while another thread holds it."""
        return self._turns.setdefault(os.getpid(), threading.Lock())


class Engine:
    """Takes a lowered module for its own, and keeps of it only what stands between launches."""

    @blas.on_one_thread
    def __init__(
        self, module: ModuleOp, threads: int | None = None, shared: SharedState | None = None
    ) -> None:
        self._module = module
        self._shared = shared or SharedState()
        self.schedules: dict[Operation, Schedule] = {}
        _drop_unused_weights(module)
        check_memory(module)
        plans = Plans(threads, self._shared.weights)
        arenas = walk(module, dispatch.ArenaOp)
        with reduced_gc():
            for block in dict.fromkeys(filter(None, (arena.parent for arena in arenas))):
                schedule = Schedule(block, plans)
                self.schedules |= dict.fromkeys(schedule.runs, schedule)
        self._idle: list[Instance] = []
        self._has_state = any(
            (variable := get_trait(op, GlobalOpInterface)) and variable.is_global_mutable
            for op in module.ops
        )
        self.checks_passed = 0

    @blas.on_one_thread
    def call(self, function: func.FuncOp, arguments: Sequence[Value]) -> list[Value]:
        """Safe from several threads. They take turns only if the program has mutable variables."""
        with self._shared.turn() if self._has_state else nullcontext():
            try:
                instance = self._idle.pop()
            except IndexError:
                instance = Instance(self.schedules, self._shared.variables)
            instance.checks_passed = 0
            # After an exception the instance is dropped: other threads may still write to it.
            results = instance.call(function, arguments)
            self.checks_passed += instance.checks_passed
            self._idle.append(instance)
            return results


def fresh_results(function: func.FuncOp) -> set[int]:
    """Which of a planned function's results are copies out of an arena, that nothing else holds."""
    ends = exits(function.body)
    if len(ends) != 1 or not all(isinstance(value.type, TensorType) for value in ends[0].operands):
        return set()
    places = {value: index for index, value in enumerate(ends[0].operands)}
    return {index for value, index in places.items() if isinstance(value.owner, RunOp)}


def _drop_unused_weights(module: ModuleOp) -> None:
    variables = [op for op in module.ops if isinstance(op, flow.VariableOp)]
    referenced = set(referenced_names(module) if variables else ())
    for op in variables:
        if op.sym_name.data not in referenced:
            Rewriter.erase_op(op)
