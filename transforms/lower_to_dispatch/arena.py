"""Turns the dispatches of one block, and of its loops, into launches on one arena."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache

from xdsl.dialects.builtin import i8
from xdsl.ir import Attribute, Block, Operation, SSAValue, Use
from xdsl.rewriter import InsertPoint, Rewriter

from irkit.dialects import dispatch, hlo
from irkit.dialects.core.operation import insert_before
from irkit.dialects.core.provenance import (
    inherit_location,
    origin_of,
    retype,
    set_origin,
    user_location,
)
from irkit.dialects.core.tensors import tensor_type
from irkit.dialects.core.uses import replace_op, replace_uses
from irkit.dialects.core.walk import ops_of
from irkit.dialects.dispatch.buffers import as_buffer
from irkit.interpreters.engine.kernel_plan import KernelPlan
from irkit.interpreters.engine.memory import Allocator
from irkit.transforms.lower_to_dispatch.assignment import Allocation, Assignment, Plan

_ON_BUFFERS: dict[type[Operation], type[Operation]] = {
    hlo.WhileOp: dispatch.WhileOp,
    hlo.IfOp: dispatch.IfOp,
    hlo.CaseOp: dispatch.CaseOp,
}


class Planner:
    def __init__(
        self,
        kernels: Mapping[Operation, dispatch.KernelOp],
        copier: Callable[[Attribute, Operation], dispatch.KernelOp],
    ) -> None:
        self._kernels, self._copier, self._plan = kernels, copier, cache(_plan)
        self._lowered: set[Block] = set()

    def lower(self, block: Block) -> None:
        """Ask for outer blocks first, since they take those of their loops along."""
        if block in self._lowered:
            return
        assignment = Assignment(block, self._kernels, self._copier, self._plan)
        self._lowered.update(region.block for op in assignment.controls for region in op.regions)
        if assignment.launches:
            _Emitter(block, assignment, self._plan).emit(block)


def _plan(kernel: dispatch.KernelOp, in_place: Iterable[tuple[int, int]]) -> KernelPlan:
    return KernelPlan(kernel, {output: [input] for output, input in in_place})


def _offsets(block: Block, assignment: Assignment) -> tuple[dict[Allocation, int], int]:
    """By lifetime, and the size of the arena. What a loop finds there lives to the loop's end."""
    first: dict[Allocation, int] = {}
    last: dict[Allocation, int] = {}
    time = 0

    def use(values: Iterable[SSAValue]) -> set[Allocation]:
        nonlocal time
        time += 1
        allocations = list(filter(None, map(assignment.allocation, values)))
        for allocation in allocations:
            first.setdefault(allocation, time)
            last[allocation] = time
        return set(allocations)

    def visit(block: Block) -> set[Allocation]:
        used: set[Allocation] = set()
        for op in ops_of(block):
            if op not in assignment.controls:
                used |= use((*op.results, *assignment.inputs(op)))
                continue
            used |= use(assignment.inputs(op))
            start, inner = time, set[Allocation]().union(*(visit(r.block) for r in op.regions))
            used |= inner | use(op.results)
            if isinstance(op, hlo.WhileOp):
                last.update(
                    (allocation, time) for allocation in inner if first[allocation] <= start
                )
        return used

    visit(block)
    beginning, ending = (defaultdict[int, list[Allocation]](list) for _ in range(2))
    for allocation in first:
        beginning[first[allocation]].append(allocation)
        ending[last[allocation]].append(allocation)
    allocator, offsets = Allocator(), dict[Allocation, int]()
    for moment in range(time + 1):
        offsets |= {
            allocation: allocator.allocate(allocation.size) for allocation in beginning[moment]
        }
        for allocation in ending[moment]:
            allocator.free(offsets[allocation], allocation.size)
    return offsets, allocator.size


class _Emitter:
    def __init__(self, block: Block, assignment: Assignment, plan: Plan) -> None:
        self._assignment = assignment
        self._offsets, size = _offsets(block, assignment)
        self._scratch_sizes = {
            op: plan(launch.kernel, tuple(launch.in_place.items())).scratch_size
            for op, launch in assignment.launches.items()
        }
        scratch_size = max(self._scratch_sizes.values())
        arena, scratch = dispatch.ArenaOp(size), dispatch.ArenaOp(scratch_size, scratch=True)
        self._arena, self._scratch = arena.result, scratch.result
        arena.result.name_hint, scratch.result.name_hint = "arena", "scratch"
        first = next(
            op for op in ops_of(block) if op in assignment.launches or op in assignment.controls
        )
        for new in (arena, scratch) if scratch_size else (arena,):
            inherit_location(new, first)
            Rewriter.insert_op(new, InsertPoint.before(first))

    def emit(self, block: Block) -> None:
        for op in ops_of(block):
            if op in self._assignment.launches:
                self._launch(op)
            elif op in self._assignment.controls:
                self._control(op)

    def _launch(self, op: Operation) -> None:
        launch, outs = self._assignment.launches[op], list[dispatch.ViewOp]()
        for result in op.results:
            allocation = self._assignment.allocation(result)
            assert allocation is not None
            outs.append(dispatch.ViewOp(self._arena, self._offsets[allocation], result.type))
        work = tensor_type([self._scratch_sizes[op]], i8)
        spare = [dispatch.ViewOp(self._scratch, 0, work)] if self._scratch_sizes[op] else []
        views = [view.result for view in outs]
        name, ins = launch.kernel.sym_name.data, self._assignment.inputs(op)
        new = dispatch.LaunchOp(name, ins, views, [view.result for view in spare], launch.in_place)
        names = dict[Operation, SSAValue](zip(outs, op.results, strict=True))
        for part in (*outs, *spare, new):
            inherit_location(part, op, named_as=names.get(part))
        insert_before(op, *outs, *spare, new)
        for result, view in zip(op.results, views, strict=True):
            self._read_for_host(result, view, op, InsertPoint.before(op))
        replace_op(op, views)

    def _control(self, op: Operation) -> None:
        buffers = set(self._assignment.controls[op])
        for region in op.regions:
            for index in sorted(buffers) if region.block.args else ():
                argument = region.block.args[index]
                argument = retype(argument, as_buffer(argument.type))
                self._read_for_host(argument, argument, op, InsertPoint.at_start(region.block))
            self.emit(region.block)
            *_, old = region.ops
            inherit_location(end := dispatch.YieldOp(*old.operands), old)
            Rewriter.replace_op(old, end)
        new = _ON_BUFFERS[type(op)].create(
            operands=op.operands,
            result_types=[
                as_buffer(t) if i in buffers else t for i, t in enumerate(op.result_types)
            ],
            regions=[op.detach_region(region) for region in op.regions],
        )
        set_origin(new, origin_of(op), user_location(op))
        Rewriter.insert_op(new, InsertPoint.before(op))
        for index in sorted(buffers):
            self._read_for_host(op.results[index], new.results[index], op, InsertPoint.before(op))
        replace_op(op, new.results)

    def _read_for_host(
        self, value: SSAValue, buffer: SSAValue, source: Operation, point: InsertPoint
    ) -> None:
        """Its users that take no buffers get a copy."""

        def is_on_host(use: Use) -> bool:
            user, on_buffers = use.operation, self._assignment.buffer_operands
            return not isinstance(user, dispatch.ReadOp) and use.index not in on_buffers.get(
                user, ()
            )

        if any(map(is_on_host, value.uses)):
            inherit_location(read := dispatch.ReadOp(buffer), source)
            Rewriter.insert_op(read, point)
            replace_uses(value, read.result, is_on_host)
