"""The ops that hand values on without computing: views, calls, regions and variables."""

from xdsl.ir import Operation, Region

from irkit.dialects import flow, hlo, iree, sdy
from irkit.dialects.callees import callee_of
from irkit.dialects.hlo.layout import LayoutOp
from irkit.dialects.symbols import Symbols

VIEWS = (
    LayoutOp,
    hlo.DynamicBroadcastInDimOp,
    hlo.DynamicReshapeOp,
    hlo.DynamicSliceOp,
    hlo.RealDynamicSliceOp,
    hlo.SetDimensionSizeOp,
    flow.TensorCloneOp,
    flow.TensorReshapeOp,
    flow.TensorSliceOp,
    sdy.PropagationBarrierOp,
    sdy.ShardingOp,
)
"""Each element of the result is one of the first operand."""

BARRIERS = (hlo.OptimizationBarrierOp, iree.DoNotOptimizeOp)
"""Each result is the operand at its place."""


def called_body(op: Operation, symbols: Symbols) -> tuple[Region, range] | None:
    """The region that an op runs once, and which of the op's operands are its arguments."""
    if isinstance(op, sdy.ComputationOp):
        return op.body, range(len(op.operands))
    if (callee := callee_of(op, symbols)) is None:
        return None
    first = int(isinstance(op, flow.DispatchOp | flow.DispatchRegionOp))  # after the workload
    return callee.body, range(first, first + len(callee.arguments))


def exits(body: Region) -> list[Operation]:
    """The terminators through which values leave a region."""
    return [op for block in body.blocks if (op := block.last_op) and not op.successors]


def written_variables(module: Operation, symbols: Symbols) -> set[flow.VariableOp]:
    """Those that are stored to, or whose address goes where it cannot be followed."""
    return {
        op.target(symbols)
        for op in module.walk()
        if isinstance(op, flow.VariableStoreOp)
        or (
            isinstance(op, flow.VariableAddressOp)
            and not all(
                isinstance(u.operation, flow.VariableLoadIndirectOp) for u in op.result.uses
            )
        )
    }
