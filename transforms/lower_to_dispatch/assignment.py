"""Decides which values of a block share their bytes, and copies where two cannot.

A value takes the bytes of one that it updates in place. A loop takes those of its operands, and
its body must end with the next values there. Each branch must leave a result in the same bytes.
Where the writer of such a value finds them free, it writes there; else a copy follows.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from irkit.dialects import dispatch, flow, hlo
from irkit.dialects.core.provenance import inherit_location
from irkit.dialects.core.tensors import byte_size, is_static, shape_of
from irkit.dialects.core.uses import operands_of, set_operand
from irkit.dialects.core.walk import captured_values, ops_of, walk
from irkit.dialects.interfaces import UpdateLike, get_trait
from irkit.interpreters.engine.kernel_plan import KernelPlan

Plan = Callable[[dispatch.KernelOp, tuple[tuple[int, int], ...]], KernelPlan]
"""For a kernel, and each output that overwrites an input with that input."""


@dataclass(eq=False)
class Allocation:
    """Bytes that hold one value after another."""

    size: int
    uses: list[int]
    """When it is read or written, in order."""
    moved_to: "Allocation | None" = None


@dataclass
class Launch:
    kernel: dispatch.KernelOp
    in_place: dict[int, int] = field(default_factory=dict)


class Assignment:
    def __init__(
        self,
        block: Block,
        kernels: Mapping[Operation, dispatch.KernelOp],
        copier: Callable[[Attribute, Operation], dispatch.KernelOp],
        plan: Plan,
    ) -> None:
        """`kernels` has the dispatches to lower, and `copier` gives one that copies a type."""
        self.launches: dict[Operation, Launch] = {}
        self.controls: dict[Operation, list[int]] = {}
        """The loops, and the branches within them, each with its results that are buffers."""
        self.buffer_operands: dict[Operation, Sequence[int]] = {}
        """Of those ops, of their terminators and of the launches."""
        self._allocations: dict[SSAValue, Allocation] = {}
        self._kernels, self._copier, self._plan, self._time = kernels, copier, plan, 0
        self._captures = cache(self._find_captures)
        self._collect(block, in_loop=False)
        self._assign(block, ())

    def allocation(self, value: SSAValue) -> Allocation | None:
        found = self._allocations.get(value)
        while found and found.moved_to:
            found = found.moved_to
        return found

    def inputs(self, op: Operation) -> list[SSAValue]:
        """Those operands that it takes from the arena if they are there."""
        operands = tuple(operands_of(op))
        return [operands[index] for index in self.buffer_operands.get(op, ())]

    def _find_captures(self, op: Operation) -> set[SSAValue]:
        ops = (
            (inner for region in op.regions for inner in region.ops) if op in self.controls else ()
        )
        return {value for inner in ops for value in (*self.inputs(inner), *self._captures(inner))}

    def _collect(self, block: Block, *, in_loop: bool) -> None:
        for op in ops_of(block):
            if isinstance(op, flow.DispatchOp) and op in self._kernels:
                self.launches[op] = Launch(self._kernels[op])
                count = len(op.operands)
                self.buffer_operands[op] = range(count - len(op.inputs), count)
            elif isinstance(op, hlo.WhileOp) and self._can_plan(op):
                buffers = self.controls[op] = _static(op.results, op.inputs, _end(op.body).operands)
                self.buffer_operands |= {op: buffers, _end(op.cond): [0], _end(op.body): buffers}
            elif isinstance(op, hlo.BranchOp) and in_loop and _is_unplanned(op):
                ends = list(map(_end, op.regions))
                buffers = self.controls[op] = _static(op.results, *(end.operands for end in ends))
                self.buffer_operands |= {op: [0]} | dict.fromkeys(ends, buffers)
            for region in op.regions if op in self.controls else ():
                self._collect(region.block, in_loop=True)
        if in_loop:
            self._delay_updates(block)

    def _can_plan(self, loop: hlo.WhileOp) -> bool:
        has_launch = any(op in self._kernels for op in walk(loop))
        return has_launch and loop.fits_custom_form and _is_unplanned(loop)

    def _delay_updates(self, block: Block) -> None:
        """Past the other readers of what they update, which they could else not overwrite."""
        waiting: dict[object, tuple[bool, int, Operation]] = {}
        for index, op in enumerate(ops_of(block)):
            owners = {value.owner for value in (*op.operands, *captured_values(op))}
            for *_, update in sorted(waiting.pop(owner) for owner in owners if owner in waiting):
                update.detach()
                Rewriter.insert_op(update, InsertPoint.before(op))
            if launch := self.launches.get(op):
                # A counter goes last, since the updates of tensors read it as their index.
                is_counter = list(map(shape_of, launch.kernel.input_types)) == [()]
                if is_counter or any(get_trait(o, UpdateLike) for o in launch.kernel.body.ops):
                    waiting[op] = is_counter, index, op

    def _assign(self, block: Block, given: Collection[SSAValue]) -> None:
        """`given` are the values from outside, and the arguments, that the block may overwrite."""
        own = {*given, *(result for op in ops_of(block) for result in op.results)}
        used = {op: {*self.inputs(op), *self._captures(op)} for op in ops_of(block)}
        last_user = {value: op for op in used for value in used[op]}
        for op, values in used.items():
            self._time += 1
            ending = {v for v in values & own if last_user[v] is op and v in self._allocations}
            for value in self.inputs(op):
                self._use(value, self._time)
            if op in self.launches:
                self._launch(op, ending)
            elif op in self.controls:
                (self._loop if isinstance(op, hlo.WhileOp) else self._branch)(op, ending)

    def _use(self, value: SSAValue, time: int) -> None:
        if allocation := self.allocation(value):
            insort(allocation.uses, time)

    def _allocate(self, value: SSAValue, time: int) -> None:
        self._allocations[value] = Allocation(byte_size(value), [time])

    def _launch(self, op: Operation, ending: set[SSAValue]) -> None:
        launch, inputs = self.launches[op], self.inputs(op)
        body, counts, in_place = self._plan(launch.kernel, ()).body, Counter(inputs), {}
        # What a loop carries goes first, since its next value is most likely wanted there.
        for index in sorted(range(len(inputs)), key=lambda i: not _is_carried(inputs[i])):
            value = inputs[index]
            output = body.overwriter_of(index) if value in ending and counts[value] == 1 else None
            if output is not None and op.results[output].type == value.type:
                in_place.setdefault(output, index)
        launch.in_place = dict(sorted(in_place.items()))
        for index, result in enumerate(op.results):
            if index in in_place:
                self._allocations[result] = self._allocations[inputs[in_place[index]]]
            else:
                self._allocate(result, self._time)

    def _loop(self, op: Operation, ending: set[SSAValue]) -> None:
        (cond, body), buffers = op.regions, self.controls[op]
        ending -= self._captures(op)
        for index in buffers:
            if op.operands[index] not in ending:
                self._copy(op, index, self._time)
            ending.discard(first := op.operands[index])
            carried = (cond.block.args[index], body.block.args[index], op.results[index])
            self._allocations |= dict.fromkeys(carried, self._allocations[first])
        self._assign(cond.block, ())
        self._put_in_arena(_end(cond))
        start = self._time
        self._assign(body.block, [body.block.args[index] for index in buffers])
        self._deliver(_end(body), op.results, start, self._time)

    def _branch(self, op: Operation, ending: set[SSAValue]) -> None:
        self._put_in_arena(op)
        times, ends = [self._time], list(map(_end, op.regions))
        for region in op.regions:
            self._assign(region.block, ending)
            times.append(self._time)
        free = set(map(self.allocation, ending))
        for index in self.controls[op]:
            offered = (self.allocation(end.operands[index]) for end in ends)
            if found := next((allocation for allocation in offered if allocation in free), None):
                self._allocations[op.results[index]] = found
                free.remove(found)
            else:
                self._allocate(op.results[index], times[0])
        for end, start, stop in zip(ends, times, times[1:], strict=False):
            self._deliver(end, op.results, start, stop)

    def _deliver(self, end: Operation, results: Sequence[SSAValue], start: int, stop: int) -> None:
        """Have a region, which runs after `start` and up to `stop`, yield at the results' bytes."""
        missing: dict[int, Allocation] = {}
        for index in self.buffer_operands[end]:
            source, target = self.allocation(end.operands[index]), self.allocation(results[index])
            assert target is not None
            if source and source.uses[0] > start and _is_free(target, source.uses[0], stop):
                source.moved_to, target.uses = target, sorted(target.uses + source.uses)
            elif source is not target:
                missing[index] = target
        # These copies happen at once, so a value that another is to replace is set aside first.
        targets = set(missing.values())
        for index in [i for i in missing if self.allocation(end.operands[i]) in targets]:
            self._copy(end, index, stop)
        for index, target in missing.items():
            self._allocations[self._copy(end, index, stop)] = target
            insort(target.uses, stop)

    def _put_in_arena(self, user: Operation) -> None:
        if user.operands[0] not in self._allocations:
            self._copy(user, 0, self._time)

    def _copy(self, user: Operation, index: int, time: int) -> SSAValue:
        copy = hlo.ConvertOp.of(user.operands[index])
        inherit_location(copy, user)
        Rewriter.insert_op(copy, InsertPoint.before(user))
        set_operand(user, index, copy.result)
        self.launches[copy] = Launch(self._copier(copy.result.type, user))
        self.buffer_operands[copy] = [0]
        self._allocate(copy.result, time)
        return copy.result


def _is_free(allocation: Allocation, start: int, stop: int) -> bool:
    return bisect_left(allocation.uses, start) == bisect_left(allocation.uses, stop + 1)


def _is_carried(value: SSAValue) -> bool:
    return isinstance(value, BlockArgument)


def _end(region: Region) -> Operation:
    assert region.block.last_op is not None
    return region.block.last_op


def _static(*rows: Sequence[SSAValue]) -> list[int]:
    """The places at which all have one static type."""
    columns = enumerate(zip(*rows, strict=True))
    return [i for i, same in columns if is_static(same[0]) and len({v.type for v in same}) == 1]


def _is_unplanned(op: Operation) -> bool:
    """Else it is part of a stored schedule, with an arena for each of its blocks."""
    return not walk(op, dispatch.ArenaOp)
