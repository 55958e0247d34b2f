"""Where each value of a kernel lives: in an output, in scratch space, or in a view of another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from xdsl.ir import Block, Operation, SSAValue

from irkit.dialects import dispatch, hlo
from irkit.dialects.tensors import dtype_of, shape_of
from irkit.interpreters.engine.algorithm import Algorithm
from irkit.interpreters.engine.memory import Allocator, Buffer
from irkit.interpreters.engine.table import default_algorithm, is_anchor, named_algorithm

VIEW_OPS = (hlo.ConstantOp, hlo.BroadcastInDimOp, hlo.ReshapeOp, hlo.TransposeOp)
"""Ops whose reference kernel gives a view. They are evaluated once, and cost nothing per call."""


def buffer_of(value: SSAValue) -> Buffer:
    return Buffer(shape_of(value), dtype_of(value))


@dataclass
class _Step:
    algorithm: type[Algorithm]
    index: int
    scratch: list[tuple[Buffer, int]] = field(default_factory=list)


class KernelPlan:
    """The same for every launch of a kernel that updates the same inputs in place.

    A chain of elementwise ops runs in place, and in the output's own buffer where it ends there.
    """

    def __init__(
        self, kernel: dispatch.KernelOp, overwrites: Mapping[int, Sequence[int]] | None = None
    ) -> None:
        """`overwrites` gives, for an output, the inputs that are the same memory."""
        self._kernel = kernel.clone()
        self.block: Block = self._kernel.body.block
        self.steps: dict[Operation, _Step] = {}
        self.outputs: dict[SSAValue, int] = {}
        self.offsets: dict[SSAValue, int] = {}
        self._bases: dict[SSAValue, SSAValue] = {}
        self._last_readers: dict[SSAValue, Operation] = {}

        *ops, terminator = self.block.ops
        anchor = next(filter(is_anchor, ops), None)
        for op in ops:
            forced = kernel.algorithm if op is anchor else None
            self._add(op, None if forced is None else named_algorithm(forced.data, op))
        self._own_results(terminator, overwrites or {})
        self.scratch_size = self._plan_scratch()

    def _base(self, value: SSAValue) -> SSAValue:
        return self._bases.get(value, value)

    def _is_contiguous(self, value: SSAValue) -> bool:
        return value not in self._bases or isinstance(value.owner, hlo.ReshapeOp)

    def _copy(self, value: SSAValue, before: Operation) -> SSAValue:
        op = hlo.ConvertOp.of(value)
        self.block.insert_op_before(op, before)
        self._add(op)
        return op.result

    def _add(self, op: Operation, algorithm: type[Algorithm] | None = None) -> None:
        if isinstance(op, VIEW_OPS):
            if isinstance(op, hlo.ReshapeOp) and not self._is_contiguous(op.operand):
                op.operands[0] = self._copy(op.operand, op)
            self._bases[op.result] = self._base(op.operands[0]) if op.operands else op.result
            return
        algorithm = algorithm or default_algorithm(op)
        for index in algorithm.CONTIGUOUS_OPERANDS:
            if not self._is_contiguous(op.operands[index]):
                op.operands[index] = self._copy(op.operands[index], op)
        self.steps[op] = _Step(algorithm, len(self.steps))
        self._last_readers |= {self._base(value): op for value in op.operands}

    def _index(self, value: SSAValue) -> int:
        """The step that computes a value; -1 for an input or a view."""
        step = self.steps.get(value.owner) if isinstance(value.owner, Operation) else None
        return -1 if step is None else step.index

    def _first_safe_step(self, input: int) -> int:
        """The first step that may write over an input."""
        if (reader := self._last_readers.get(self.block.args[input])) is None:
            return 0
        # A ufunc copes with an output that overlaps its operands.
        return self.steps[reader].index + (not isinstance(reader, hlo.ElementwiseOp))

    def overwriter_of(self, input: int) -> int | None:
        """The output that an elementwise op writes to as it reads the input for the last time."""
        argument = self.block.args[input]
        reader = self._last_readers.get(argument)
        if isinstance(reader, hlo.ElementwiseOp) and argument in reader.operands:
            return self.outputs.get(reader.result)
        return None

    def _own_results(self, terminator: Operation, overwrites: Mapping[int, Sequence[int]]) -> None:
        """Give each output a value of its own, computed late enough to be written there."""
        returned: dict[SSAValue, None] = {}
        for value in terminator.operands:
            is_own = self._index(value) >= 0 and value not in returned
            returned[value if is_own else self._copy(value, terminator)] = None
        earliest = [
            max(map(self._first_safe_step, overwrites.get(output, ())), default=0)
            for output in range(len(returned))
        ]
        results = [
            value if self._index(value) >= first else self._copy(value, terminator)
            for value, first in zip(returned, earliest, strict=True)
        ]
        self.outputs = {value: output for output, value in enumerate(results)}
        for output, value in enumerate(results):
            while (donor := self._donor(value)) and self._index(donor) >= earliest[output]:
                self.outputs[donor], value = output, donor

    def _donor(self, value: SSAValue) -> SSAValue | None:
        """An operand that dies as this value is computed, and whose buffer it can take."""
        op = value.owner
        if not isinstance(op, hlo.ElementwiseOp):
            return None
        candidates = (
            operand
            for operand in op.operands
            if self._index(operand) >= 0
            and self._last_readers[operand] is op
            and operand not in self.outputs
            and operand.type == value.type
        )
        return min(candidates, key=self._index, default=None)

    def _plan_scratch(self) -> int:
        allocator = Allocator()
        for op, step in self.steps.items():
            donors = {
                result: self._donor(result) for result in op.results if result not in self.outputs
            }
            for result, donor in donors.items():
                size = buffer_of(result).size
                self.offsets[result] = self.offsets[donor] if donor else allocator.allocate(size)
            step.scratch = [(b, allocator.allocate(b.size)) for b in step.algorithm.scratch(op)]
            for buffer, offset in step.scratch:
                allocator.free(offset, buffer.size)
            for value in dict.fromkeys([*map(self._base, op.operands), *op.results]):
                is_dead = self._last_readers.get(value, op) is op
                if is_dead and value in self.offsets and value not in donors.values():
                    allocator.free(self.offsets[value], buffer_of(value).size)
        return allocator.size
