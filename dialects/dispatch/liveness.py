"""The rule that makes a schedule safe: no two live buffers share a byte."""

from bisect import bisect_left, insort
from collections.abc import Iterable

from xdsl.ir import Block, Operation, SSAValue

from irkit.dialects.core.errors import Error
from irkit.dialects.core.provenance import position_of, written_name
from irkit.dialects.core.uses import operands_of
from irkit.dialects.core.walk import captured_values, ops_of
from irkit.dialects.dispatch.buffers import (
    ControlOp,
    LaunchOp,
    ViewOp,
    ViewUserOp,
    is_buffer,
    view_of,
)
from irkit.dialects.dispatch.control_flow import WhileOp


def verify_lifetimes(block: Block) -> None:
    _Schedule().verify(block, ())


def _refuse(op: Operation, message: str) -> Error:
    return Error(f"'{op.name}' {message}", position_of(op))


class _Schedule:
    def __init__(self) -> None:
        self._views: dict[SSAValue, ViewOp] = {}
        self._live: dict[int, SSAValue] = {}
        self._extents: dict[SSAValue, list[tuple[int, int, int]]] = {}
        """The live buffers of each arena, in the order of their offsets."""

    def verify(self, block: Block, given: Iterable[SSAValue]) -> None:
        """`given` are live, and end within the block. Any other that is live outlasts it."""
        own = {*given, *self._declare(result for op in ops_of(block) for result in op.results)}
        used = {op: self._buffers((*operands_of(op), *_captures(op))) for op in ops_of(block)}
        last_user = {buffer: op for op in ops_of(block) for buffer in used[op]}
        self._end(buffer for buffer in given if buffer not in last_user)
        for op in ops_of(block):
            for buffer in self._buffers(op.ins) if isinstance(op, LaunchOp) else used[op]:
                if id(buffer) not in self._live:
                    what = self._describe(buffer)
                    raise _refuse(op, f"reads {what} before any launch has written it")
            ending = [b for b in dict.fromkeys(used[op]) if b in own and last_user[b] is op]
            if isinstance(op, LaunchOp):
                self._launch(op, ending)
            elif isinstance(op, WhileOp):
                self._loop(op, ending)
            elif isinstance(op, ControlOp):
                for region in op.regions:
                    self._end(ending)
                    self._begin(op, ending)
                    self.verify(region.block, ending)
            self._end(ending)
            if isinstance(op, ControlOp):
                self._begin(op, results := self._buffers(op.results))
                self._end(result for result in results if result not in last_user)

    def _launch(self, op: LaunchOp, ending: list[SSAValue]) -> None:
        self._overwrite(op, [op.ins[index] for index in op.in_place.values()], ending)
        for view in (*op.outs, *op.scratch):
            if id(view) in self._live or view in op.ins:
                raise _refuse(op, f"writes {self._describe(view)}, which is already written")
            self._begin(op, [view])
        self._end(op.scratch)

    def _loop(self, op: WhileOp, ending: list[SSAValue]) -> None:
        self._overwrite(op, self._buffers(op.operands), {*ending} - {*_captures(op)})
        tested, carried = (self._declare(region.block.args) for region in op.regions)
        self._begin(op, tested)
        self.verify(op.cond.block, ())
        self._end(tested)
        self._begin(op, carried)
        self.verify(op.body.block, carried)

    def _overwrite(
        self, op: Operation, buffers: list[SSAValue], ending: Iterable[SSAValue]
    ) -> None:
        allowed = set(ending)
        for buffer in buffers:
            if buffer not in allowed:
                raise _refuse(op, f"overwrites {self._describe(buffer)}, which is used later")
        self._end(buffers)

    def _declare(self, values: Iterable[SSAValue]) -> list[SSAValue]:
        views = {value: view for value in filter(is_buffer, values) if (view := view_of(value))}
        for user in (use.operation for buffer in views for use in buffer.uses):
            if not isinstance(user, ViewUserOp):
                raise _refuse(user, "cannot take a view; copy it out with dispatch.read")
        self._views |= views
        return list(views)

    def _buffers(self, values: Iterable[SSAValue]) -> list[SSAValue]:
        return [value for value in values if value in self._views]

    def _begin(self, op: Operation, buffers: Iterable[SSAValue]) -> None:
        for buffer in buffers:
            extents = self._extents.setdefault(self._views[buffer].arena, [])
            start, stop = self._views[buffer].extent
            self._live[id(buffer)] = buffer
            if start < stop:
                index = bisect_left(extents, (start,))
                for other_start, other_stop, other in extents[max(0, index - 1) : index + 1]:
                    if other_start < stop and start < other_stop:
                        new, old = self._describe(buffer), self._describe(self._live[other])
                        raise _refuse(op, f"writes {new}, which overlaps the live {old}")
                insort(extents, (start, stop, id(buffer)))

    def _end(self, buffers: Iterable[SSAValue]) -> None:
        for buffer in buffers:
            start, stop = self._views[buffer].extent
            if self._live.pop(id(buffer), None) is not None and start < stop:
                extents = self._extents[self._views[buffer].arena]
                del extents[bisect_left(extents, (start,))]

    def _describe(self, buffer: SSAValue) -> str:
        name, (start, stop) = written_name(buffer), self._views[buffer].extent
        return f"{f'%{name}' if name else 'a view'} (bytes {start} to {stop})"


def _captures(op: Operation) -> list[SSAValue]:
    return captured_values(op) if isinstance(op, ControlOp) else []
