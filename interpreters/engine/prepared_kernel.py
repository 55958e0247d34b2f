"""A kernel's plan, applied to the constants and the buffers of one launch."""

from collections.abc import Sequence
from typing import Any

from xdsl.ir import Operation, SSAValue

from irkit.dialects.elements import Array
from irkit.interpreters.engine.algorithm import Algorithm, Call
from irkit.interpreters.engine.kernel_plan import VIEW_OPS, KernelPlan, buffer_of
from irkit.interpreters.reference import evaluate


class PreparedKernel:
    """A kernel with the constants of one launch packed."""

    def __init__(self, plan: KernelPlan, constants: Sequence[Array | None]) -> None:
        self.plan = plan
        self._algorithms: dict[Operation, Algorithm] = {}
        self._views: set[Operation] = set()
        known: dict[SSAValue, Array] = {
            arg: c for arg, c in zip(plan.block.args, constants, strict=True) if c is not None
        }
        for op in plan.block.ops:
            if op in plan.steps:
                operands = [known.get(operand) for operand in op.operands]
                self._algorithms[op] = plan.steps[op].algorithm(op, operands)
            elif isinstance(op, VIEW_OPS) and all(operand in known for operand in op.operands):
                known[op.result] = evaluate(op, [known[operand] for operand in op.operands])[0]
            elif isinstance(op, VIEW_OPS):
                self._views.add(op)

    def bind(
        self, ins: Sequence[Array | None], outs: Sequence[Array], scratch: Array
    ) -> list[Call]:
        """`ins` has None for the constants."""
        plan, calls = self.plan, []
        arrays: dict[SSAValue, Any] = dict(zip(plan.block.args, ins, strict=True))
        arrays |= {value: outs[output] for value, output in plan.outputs.items()}
        arrays |= {
            value: buffer_of(value).within(scratch, at) for value, at in plan.offsets.items()
        }
        for op in plan.block.ops:
            if op in self._views:
                arrays[op.results[0]] = evaluate(op, [arrays[op.operands[0]]])[0]
            elif algorithm := self._algorithms.get(op):
                operands: list[Any] = [
                    arrays.get(operand) if constant is None else constant
                    for operand, constant in zip(op.operands, algorithm.constants, strict=True)
                ]
                buffers = [buffer.within(scratch, at) for buffer, at in plan.steps[op].scratch]
                calls += algorithm.bind(operands, [arrays[r] for r in op.results], buffers)
        return calls
