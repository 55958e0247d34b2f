"""A kernel's ops as steps, with the copies that they need and the buffers that they can share."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from xdsl.ir import Block, Operation, SSAValue

from irkit.dialects import dispatch, hlo
from irkit.dialects.core.elements import Array
from irkit.dialects.core.operation import clone
from irkit.dialects.interfaces import UpdateLike, get_trait
from irkit.interpreters.engine import algorithms
from irkit.interpreters.engine.algorithms.base import Algorithm, Reference
from irkit.interpreters.engine.narrow_floats import Widener, tabulate
from irkit.interpreters.engine.views import VIEW_OPS, only_changes_unit_axes, with_views


def anchor_of(block: Block) -> Operation | None:
    """The op that a kernel's `algorithm` is for."""
    anchors = [
        op for op in block.ops if isinstance(op, hlo.HloOp) and op.FUSION is hlo.Fusion.ANCHOR
    ]
    return min(anchors, key=lambda op: isinstance(op, hlo.ReduceOp), default=None)


class KernelBody:
    """A chain of elementwise ops runs in place, and in the output's buffer if it ends there."""

    def __init__(self, kernel: dispatch.KernelOp, overwrites: Mapping[int, Sequence[int]]) -> None:
        self._kernel = clone(kernel)
        self.block: Block = self._kernel.body.block
        self.steps: dict[Operation, Algorithm] = {}
        self.last_readers: dict[SSAValue, Operation] = {}
        self.overwritten = {
            self.block.args[index] for group in overwrites.values() for index in group
        }
        self._order: dict[object, int] = {}
        self._bases: dict[SSAValue, SSAValue] = {}
        self._strided: set[SSAValue] = set()

        anchor, name = anchor_of(self.block), kernel.algorithm
        tabulate(self.block)
        *ops, terminator = self.block.ops
        widen = Widener()
        for op in ops:
            if isinstance(op, VIEW_OPS):
                self._add(op)
                continue
            algorithm = (
                algorithms.named(name.data, op) if name and op is anchor else algorithms.plain(op)
            )
            for new in widen(op, algorithm.PACKED) if algorithm.COMPUTES_IN_F32 else [op]:
                self._add(new, algorithm if new is op else None)
        returned = self._own_results(terminator)
        earliest = [
            max(map(self._first_safe_step, overwrites.get(output, ())), default=0)
            for output in range(len(returned))
        ]
        self.results = [
            value if self._index(value) >= first else self._copy(value, terminator)
            for value, first in zip(returned, earliest, strict=True)
        ]
        self.outputs = {value: output for output, value in enumerate(self.results)}
        """The values that live in an output's buffer, with the index of that output."""
        for output, value in enumerate(self.results):
            while (donor := self.donor(value)) and self._index(donor) >= earliest[output]:
                self.outputs[donor], value = output, donor

    @cached_property
    def views(self) -> list[Operation]:
        return [op for op in self.block.ops if isinstance(op, VIEW_OPS)]

    @cached_property
    def constants(self) -> dict[SSAValue, Array]:
        """The values that are the same in every launch."""
        return with_views(self.views, {})

    @property
    def fallbacks(self) -> list[Operation]:
        """The ops that have no algorithm but the reference kernel."""
        return [op for op, algorithm in self.steps.items() if isinstance(algorithm, Reference)]

    def base(self, value: SSAValue) -> SSAValue:
        """What a view shows; any other value is its own base."""
        return self._bases.get(value, value)

    def is_computed(self, value: SSAValue) -> bool:
        """Whether it is, or shows, the result of a step rather than an input or a constant."""
        return self.base(value).owner in self.steps

    def _index(self, value: SSAValue) -> int:
        """The step that computes a value; -1 for an input or a view."""
        return self._order.get(value.owner, -1)

    def _copy(self, value: SSAValue, before: Operation) -> SSAValue:
        op = hlo.ConvertOp.of(value)
        self.block.insert_op_before(op, before)
        self._add(op)
        return op.result

    def _add(self, op: Operation, algorithm: type[Algorithm] | None = None) -> None:
        if not isinstance(op, VIEW_OPS):
            self.steps[op], self._order[op] = (
                (algorithm or algorithms.plain(op))(op),
                len(self.steps),
            )
            self.last_readers |= {self.base(value): op for value in op.operands}
            return
        is_reshape = isinstance(op, hlo.ReshapeOp)
        if is_reshape and op.operands[0] in self._strided and not only_changes_unit_axes(op):
            op.operands[0] = self._copy(op.operands[0], op)
        self._bases[op.result] = self.base(op.operands[0]) if op.operands else op.result
        if not is_reshape or op.operands[0] in self._strided:
            self._strided.add(op.result)

    def _first_safe_step(self, input: int) -> int:
        """The first step that may write over an input."""
        argument = self.block.args[input]
        if (reader := self.last_readers.get(argument)) is None:
            return 0
        return self._order[reader] + (not self._reads_in_step(reader, argument))

    def _reads_in_step(self, op: Operation, value: SSAValue) -> bool:
        """Whether the op reads each element of the value only to compute that same element."""
        if get_trait(op, UpdateLike):
            readers = [operand for operand in op.operands if self.base(operand) is value]
            return readers == [value] and value in op.operands[: len(op.results)]
        views = (operand for operand in op.operands if operand is not value)
        return isinstance(op, hlo.ElementwiseOp) and value not in map(self.base, views)

    def overwriter_of(self, input: int) -> int | None:
        """The output that can take an input's place at no cost, if there is one."""
        argument = self.block.args[input]
        reader = self.last_readers.get(argument)
        if reader and get_trait(reader, UpdateLike) and self._reads_in_step(reader, argument):
            return self.outputs.get(reader.results[list(reader.operands).index(argument)])
        is_tileable = all(
            isinstance(use.operation, hlo.ElementwiseOp | hlo.ReduceOp) for use in argument.uses
        )
        if reader and is_tileable and self._reads_in_step(reader, argument):
            return self.outputs.get(reader.results[0])
        return None

    def _own_results(self, terminator: Operation) -> list[SSAValue]:
        """For each output a value of its own, which a step computes."""
        returned: dict[SSAValue, None] = {}
        for value in terminator.operands:
            is_own = self._index(value) >= 0 and value not in returned
            returned[value if is_own else self._copy(value, terminator)] = None
        return list(returned)

    def donor(self, value: SSAValue) -> SSAValue | None:
        """An operand that dies as this value is computed, and whose buffer it can take."""
        if not isinstance(op := value.owner, Operation):
            return None
        place = op.results.index(value)
        candidates = (
            operand
            for operand in (op.operands[place : place + 1] if len(op.results) > 1 else op.operands)
            if self._index(operand) >= 0
            and self.last_readers[operand] is op
            and operand not in self.outputs
            and operand.type == value.type
            and self._reads_in_step(op, operand)
        )
        return min(candidates, key=self._index, default=None)
