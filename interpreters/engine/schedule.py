"""The launches of one block and of its loops, taken out of the IR and grouped into runs.

A loop or a branch that holds nothing but launches is part of a run. One that holds another op, such
as a check or a library call, stays for the interpreter, with runs in its regions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np
from xdsl.ir import Block, Operation, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, var_operand_def, var_result_def
from xdsl.rewriter import InsertPoint, Rewriter

from irkit.dialects import dispatch, hlo
from irkit.dialects.core.elements import Array
from irkit.dialects.core.operation import erase_op, release
from irkit.dialects.core.provenance import inherit_location
from irkit.dialects.core.symbols import Symbols
from irkit.dialects.core.tensors import is_present, to_numpy
from irkit.dialects.core.uses import replace_uses
from irkit.dialects.core.walk import defining_block, ops_of, walk
from irkit.dialects.dispatch.buffers import ControlOp, is_buffer, view_of
from irkit.dialects.dispatch.control_flow import yielded
from irkit.interpreters.engine.kernel_plan import KernelPlan, buffer_of
from irkit.interpreters.engine.memory import Allocator, Buffer
from irkit.interpreters.engine.prepared_kernel import PreparedKernel
from irkit.interpreters.engine.target import usable_cores
from irkit.interpreters.engine.weight_store import WeightStore

_LEAST_GAIN = 0.15


@irdl_op_definition
class RunOp(IRDLOperation):
    """Stands, in the engine's own copy of a function, for a run of launches and of reads."""

    name = "irkit.run"

    inputs = var_operand_def()
    outputs = var_result_def()


class Place(NamedTuple):
    """A buffer within the schedule's memory."""

    offset: int
    buffer: Buffer


class Launch(NamedTuple):
    op: dispatch.LaunchOp
    kernel: PreparedKernel
    ins: list[Place | None]
    outs: list[Place]
    unchanged_in: list[Operation | None]
    """For each input, the outermost loop around the launch in which it stays the same."""


class Preheader(NamedTuple):
    """Where the launches of a loop pack what stays the same in it."""

    loop: Operation


class Control(NamedTuple):
    op: ControlOp
    selector: Place
    """Of a branch, or what a loop's condition yields."""
    regions: list[list["Item"]]
    results: list[Place]


Item = Launch | Preheader | Control


@dataclass(eq=False)
class Run:
    """It copies its inputs in, runs its items, and gives copies of its reads and then `shown`."""

    block: Block
    nesting: int
    """How many of the schedule's loops and branches are around it."""
    inputs: dict[SSAValue, Place] = field(default_factory=dict)
    items: list[Item] = field(default_factory=list)
    reads: dict[dispatch.ReadOp, Place] = field(default_factory=dict)
    shown: dict[SSAValue, Place] = field(default_factory=dict)
    """The buffers that the next op, which the interpreter runs, tests or hands on."""


class Plans:
    """One plan for each kernel and way of updating in place."""

    def __init__(self, threads: int | None, store: WeightStore | None) -> None:
        self.store = store
        self.threads = threads or usable_cores()
        self.first_threads = threads or 2
        """By default the runs begin with few, and take more as those prove to pay."""
        self._symbols = Symbols()
        self._plans: dict[object, KernelPlan] = {}

    def of(self, launches: Sequence[dispatch.LaunchOp]) -> list[KernelPlan]:
        """On one thread if more would save little: while they wait, they slow the one at work."""
        plans = [self._of(launch, is_shared=True) for launch in launches]
        saved, work = (sum(p.nanoseconds_saved for p in plans), sum(p.nanoseconds for p in plans))
        if saved >= _LEAST_GAIN * work:
            return plans
        pairs = zip(launches, plans, strict=True)
        return [self._of(op, is_shared=False) if plan.parts > 1 else plan for op, plan in pairs]

    def _of(self, launch: dispatch.LaunchOp, *, is_shared: bool) -> KernelPlan:
        ins = launch.ins
        overwrites = {
            output: tuple(index for index, value in enumerate(ins) if value is ins[input])
            for output, input in launch.in_place.items()
        }
        kernel = launch.target(self._symbols)
        key = (kernel, is_shared, *overwrites.items())
        if key not in self._plans:
            self._plans[key] = KernelPlan(kernel, overwrites, is_shared=is_shared)
        return self._plans[key]


class Schedule:
    """Replaces a block's `dispatch` ops with `RunOp`s. It is immutable, and shared by threads."""

    def __init__(self, block: Block, plans: Plans) -> None:
        self.runs: dict[Operation, Run] = {}
        self.memory = Allocator()
        """The arenas and the inputs in one piece, since only a large one gets huge pages."""
        self.scratch_size = 0
        self.threads, self.first_threads = plans.threads, plans.first_threads
        _Builder(self, plans).replace(block)


class _Builder:
    def __init__(self, schedule: Schedule, plans: Plans) -> None:
        self._schedule, self._plans = schedule, plans
        self._places: dict[SSAValue, Place] = {}
        """Of the arenas, and of the tensors from outside them."""
        self._copied: set[tuple[SSAValue, Block]] = set()
        self._run_before: dict[Operation, Run] = {}
        self._replaced: list[Operation] = []

    def replace(self, block: Block) -> None:
        self._group(block, 0)
        # Only now, since a buffer's place is found through the ops that hand it on.
        for op, run in self._schedule.runs.items():
            op.operands = list(run.inputs)
            if run.shown and (user := op.next_op):
                shown = dict(zip(run.shown, op.results[len(run.reads) :], strict=True))
                user.operands = [shown.get(value, value) for value in user.operands]
        for op in reversed(self._replaced):
            erase_op(op)
        release(op for op in self._replaced if isinstance(op, dispatch.ViewOp))

    def _group(self, block: Block, nesting: int) -> None:
        run, pending = Run(block, nesting), list[Operation]()

        def finish(before: Operation) -> Run:
            run.items[:0] = self._items(pending, run)
            pending.clear()
            if run.items or run.reads or run.shown:
                self._insert(run, before)
            return Run(block, nesting)

        for op in ops_of(block):
            if isinstance(op, dispatch.ArenaOp):
                self._reserve(op.result, Buffer((op.size.value.data,), np.dtype(np.uint8)))
            elif isinstance(op, dispatch.ReadOp):
                run.reads[op] = self._place(op.view)
            elif isinstance(op, hlo.ConstantOp):
                continue
            elif not isinstance(op, dispatch.ViewOp):
                # A launch may overwrite what a read before it has yet to copy out.
                run = finish(op) if run.reads else run
                if not _needs_interpreter(op):
                    pending.append(op)
                else:
                    run.shown = {v: self._place(v) for v in filter(is_buffer, op.operands)}
                    if isinstance(op, dispatch.WhileOp):
                        self._run_before[op] = run
                        run.items.append(Preheader(op))
                    run = finish(op)
                    for region in op.regions if isinstance(op, ControlOp) else ():
                        self._group(region.block, nesting + 1)
                    continue
            self._replaced.append(op)

    def _insert(self, run: Run, before: Operation) -> None:
        types = [*(read.result.type for read in run.reads), *(value.type for value in run.shown)]
        new = RunOp(operands=[[]], result_types=[types])
        launches = (item.op for item in run.items if not isinstance(item, Preheader))
        inherit_location(new, next(launches, before))
        Rewriter.insert_op(new, InsertPoint.before(before))
        for read, result in zip(run.reads, new.results, strict=False):
            replace_uses(read.result, result)
        self._schedule.runs[new] = run

    def _items(self, ops: Sequence[Operation], run: Run) -> list[Item]:
        items: list[Item] = []
        steps = (op for op in ops if isinstance(op, dispatch.LaunchOp | ControlOp))
        for _, alike in groupby(steps, type):
            group = list(alike)
            launches = [op for op in group if isinstance(op, dispatch.LaunchOp)]
            for launch, plan in zip(launches, self._plans.of(launches), strict=True):
                items.append(self._launch(launch, plan, run))
            for op in (op for op in group if isinstance(op, ControlOp)):
                if isinstance(op, dispatch.WhileOp):
                    self._run_before[op] = run
                    items.append(Preheader(op))
                (selector,) = yielded(op.cond) if isinstance(op, dispatch.WhileOp) else op.operands
                regions = [self._items(list(region.ops), run) for region in op.regions]
                results = list(map(self._place, op.results))
                items.append(Control(op, self._place(selector), regions, results))
        return items

    def _launch(self, op: dispatch.LaunchOp, plan: KernelPlan, run: Run) -> Launch:
        constants = [_constant(value) for value in op.ins]
        loops = [_outermost_loop(op, value) for value in op.ins]
        ins: list[Place | None] = []
        for value, constant, loop in zip(op.ins, constants, loops, strict=True):
            if is_buffer(value):
                ins.append(self._place(value))
            elif constant is None:
                ins.append(self._copy_in(value, self._run_before[loop] if loop else run))
            else:
                ins.append(None)
        self._schedule.scratch_size = max(self._schedule.scratch_size, plan.scratch_size)
        kernel = PreparedKernel(plan, constants, self._plans.store)
        launch = Launch(op, kernel, ins, list(map(self._place, op.outs)), loops)
        _drop_constants(op)
        return launch

    def _copy_in(self, value: SSAValue, run: Run) -> Place:
        """Bound calls need a fixed address, so a tensor of the host is copied to one."""
        if value not in self._places:
            self._reserve(value, buffer_of(value))
        if (value, run.block) not in self._copied:
            self._copied.add((value, run.block))
            run.inputs[value] = self._places[value]
        return self._places[value]

    def _reserve(self, value: SSAValue, buffer: Buffer) -> None:
        self._places[value] = Place(self._schedule.memory.allocate(buffer.size), buffer)

    def _place(self, buffer: SSAValue) -> Place:
        view = view_of(buffer)
        assert view is not None
        return Place(self._places[view.arena].offset + view.extent[0], buffer_of(buffer))


def _needs_interpreter(op: Operation) -> bool:
    if not isinstance(op, ControlOp):
        return not isinstance(op, dispatch.LaunchOp)
    return not all(map(_is_bindable, walk(op)))


def _is_bindable(op: Operation) -> bool:
    if isinstance(op, ControlOp):
        return all(map(is_buffer, op.results))
    if isinstance(op, hlo.ConstantOp):
        return is_present(op.value)
    return isinstance(op, dispatch.LaunchOp | dispatch.ViewOp | dispatch.YieldOp)


def _outermost_loop(user: Operation, value: SSAValue) -> Operation | None:
    """Of those that capture the value."""
    home, loop = defining_block(value), None
    while user.parent is not home and isinstance(outer := user.parent_op(), ControlOp):
        user, loop = outer, outer if isinstance(outer, dispatch.WhileOp) else loop
    return loop


def _constant(value: SSAValue) -> Array | None:
    owner = value.owner
    return (
        to_numpy(owner.value)
        if isinstance(owner, hlo.ConstantOp) and is_present(owner.value)
        else None
    )


def _drop_constants(launch: dispatch.LaunchOp) -> None:
    """At once, so that no more than one weight at a time is in memory both plain and packed."""
    owners = dict.fromkeys(value.owner for value in launch.operands)
    launch.operands = ()
    for owner in owners:
        if isinstance(owner, hlo.ConstantOp) and is_present(owner.value) and not owner.result.uses:
            erase_op(owner)
            del owner.properties["value"]  # the op is in a cycle, and may linger
