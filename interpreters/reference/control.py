"""Ops that run other ops: calls, and the regions and executables of `flow`."""

from xdsl.dialects import func

from irkit.dialects import flow, iree
from irkit.interpreters.reference.interpreter import Frame, Steps
from irkit.interpreters.reference.registry import Value, effect


@effect(func.CallOp)
def _call(frame: Frame, op: func.CallOp, *operands: Value) -> Steps:
    return frame.within(op).call(
        frame.interpreter.symbols.find(op, op.callee, func.FuncOp), operands
    )


@effect(flow.DispatchRegionOp)
def _region(frame: Frame, op: flow.DispatchRegionOp, workload: Value, *captures: Value) -> Steps:
    return frame.within(op).run(op.body, captures)


@effect(flow.StreamFragmentOp)
def _fragment(frame: Frame, op: flow.StreamFragmentOp, *captures: Value) -> Steps:
    return frame.within(op).run(op.body, captures)


@effect(flow.DispatchOp)
def _dispatch(frame: Frame, op: flow.DispatchOp, workload: Value, *operands: Value) -> Steps:
    return frame.within(op).call(op.function(frame.interpreter.symbols), operands)


@effect(iree.DoNotOptimizeOp)
def _identity(frame: Frame, op: iree.DoNotOptimizeOp, *operands: Value) -> list[Value]:
    return list(operands)
