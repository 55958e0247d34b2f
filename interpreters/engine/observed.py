"""Runs that show each step as it is taken, on the fast engine or on the reference interpreter."""

from collections.abc import Sequence
from typing import Protocol

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from irkit.dialects import dispatch
from irkit.dialects.analysis.dataflow import written_by
from irkit.dialects.analysis.graph import Path
from irkit.dialects.core.elements import Array
from irkit.dialects.core.operation import clone
from irkit.interpreters.engine import blas
from irkit.interpreters.engine.binding import BoundRun, Hooks, Within
from irkit.interpreters.engine.executor import Engine, Instance
from irkit.interpreters.engine.schedule import RunOp, Schedule
from irkit.interpreters.engine.thread_pool import Call
from irkit.interpreters.reference import Interpreter, Step
from irkit.interpreters.reference.interpreter import Frame
from irkit.interpreters.reference.registry import Value
from irkit.interpreters.reference.steps import Sources, Steps


class Observer:
    """Called on the thread that asked for the run. What it raises ends the run."""

    def before_launch(self, launch: dispatch.LaunchOp, ins: Sequence[Array | None]) -> None:
        """On the fast engine only. `ins` has None for a constant, which the engine keeps packed."""

    def after(self, step: Step) -> None:
        """The arrays of a launch are buffers of the arena: copy what must outlive this call."""


class Observers(Observer):
    def __init__(self, *observers: Observer) -> None:
        self._observers = observers

    def before_launch(self, launch: dispatch.LaunchOp, ins: Sequence[Array | None]) -> None:
        for observer in self._observers:
            observer.before_launch(launch, ins)

    def after(self, step: Step) -> None:
        for observer in self._observers:
            observer.after(step)


class Observable(Protocol):
    def call(self, arguments: Sequence[Value], observer: Observer) -> list[Value]: ...


def module_of(function: func.FuncOp) -> ModuleOp:
    module = function.parent_op()
    assert isinstance(module, ModuleOp)
    return module


class ObservedInterpreter:
    def __init__(self, function: func.FuncOp, interpreter: Interpreter | None = None) -> None:
        self._function = function
        self._interpreter = interpreter or Interpreter()

    def call(self, arguments: Sequence[Value], observer: Observer) -> list[Value]:
        steps = self._interpreter.steps(self._function, arguments)
        while isinstance(step := next_step(steps), Step):
            observer.after(step)
        return step


class ObservedEngine:
    """A function of a lowered module on the fast engine, for one call at a time.

    The module stays as it is, and steps name its ops and values, as the reference interpreter's
    would. Arenas, views, and the constants that only launches read take no step. The engine makes
    the same calls on the same threads as when nobody looks.
    """

    def __init__(self, function: func.FuncOp, threads: int | None = None) -> None:
        module = module_of(function)
        copy = clone(module)
        self._originals = dict(zip(copy.walk(), module.walk(), strict=True))
        self._function = next(op for op, old in self._originals.items() if old is function)
        self._engine = Engine(copy, threads)
        self._instance = _Instance(self._engine.schedules, self._hooks, self._originals)
        self._observer = Observer()

    @blas.on_one_thread
    def call(self, arguments: Sequence[Value], observer: Observer) -> list[Value]:
        assert isinstance(self._function, func.FuncOp)
        self._observer = observer
        steps = self._instance.steps(self._function, arguments)
        while isinstance(step := next_step(steps), Step):
            if isinstance(step.op, RunOp):
                reads = self._engine.schedules[step.op].runs[step.op].reads
                for read, array in zip(reads, step.values.values(), strict=False):
                    self._show(read, [array], step.path, [array])
            elif (
                isinstance(first := next(iter(step.values), None), BlockArgument)
                and step.op.regions
            ):
                op = self._originals[step.op]  # it gives a device its part of an operand
                values: dict[SSAValue, Value] = {
                    op.regions[0].block.args[first.index]: step.values[first]
                }
                observer.after(Step(op, values, step.path, step.operands))
            else:
                self._show(
                    step.op, list(step.values.values()), step.path, step.operands, step.sources
                )
        return step

    def _show(
        self,
        op: Operation,
        results: Sequence[Value],
        path: Path,
        operands: Sequence[Value],
        sources: Sources | None = None,
    ) -> None:
        op = self._originals[op]
        values = written_by(op)
        self._observer.after(
            Step(op, dict(zip(values, results, strict=True)), path, operands, sources)
        )

    def _hooks(
        self, op: Operation, ins: list[Array | None], outs: list[Array], within: Within
    ) -> tuple[Call, Call]:
        original, around = self._originals[op], [self._originals[outer] for outer in within]

        def before() -> None:
            if isinstance(original, dispatch.LaunchOp):
                self._observer.before_launch(original, ins)

        def after() -> None:
            path = self._instance.path
            for outer in around:
                path = (path, outer)
            self._show(op, outs, path, ins)

        return before, after


class _Instance(Instance):
    def __init__(
        self,
        schedules: dict[Operation, Schedule],
        hooks: Hooks,
        originals: dict[Operation, Operation],
    ) -> None:
        super().__init__(schedules, {}, hooks)
        self.originals = originals
        self.path: Path = None
        """That of the launches that are running."""

    def frame(self) -> Frame:
        return _Frame(self)

    def bound(self, op: RunOp, frame: Frame) -> BoundRun:
        self.path = frame.path
        return super().bound(op, frame)


class _Frame(Frame):
    def within(self, op: Operation, *, isolated: bool = True) -> Frame:
        assert isinstance(self.interpreter, _Instance)
        return super().within(self.interpreter.originals[op], isolated=isolated)


def next_step(steps: Steps) -> Step | list[Value]:
    """Or the results, once there is none."""
    try:
        return next(steps)
    except StopIteration as stop:
        return stop.value
