"""Fuses producers and consumers into `flow.dispatch.region`s.

    %0 = convolution(%x, %w)             %2 = flow.dispatch.region[...](%x, %w, %b) {
    %1 = add(%0, %b)               ->      convolution, add, maximum
    %2 = maximum(%1, %zero)              }

A region has at most one anchor (a convolution, a dot, a pool or such), the elementwise ops after
it, and the views that feed them; or elementwise ops and reductions of rows, as in a softmax. Ops
of dynamic shape stay on the host.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerAttr, ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from irkit.dialects import flow
from irkit.dialects.core.operation import insert_before
from irkit.dialects.core.provenance import inherit_location, update_origin
from irkit.dialects.core.tensors import size_of
from irkit.dialects.core.uses import replace_uses
from irkit.transforms.form_dispatch_regions.fusion import Group, fuse
from irkit.transforms.rewrite.cleanup import erase_dead
from irkit.transforms.rewrite.host import host_blocks
from irkit.transforms.rewrite.positions import stand_in


@dataclass(frozen=True)
class FormDispatchRegions(ModulePass):
    """Fuse ops into flow.dispatch.regions."""

    name = "form-dispatch-regions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for block in host_blocks(op):
            groups = fuse(block)
            workloads: dict[int, arith.ConstantOp] = {}
            # All are built before any value is replaced, since groups share their broadcasts.
            regions = [_build(group, workloads) for group in groups]
            Rewriter.insert_op(list(workloads.values()), InsertPoint.at_start(block))
            for group, region in zip(groups, regions, strict=True):
                for old, new in zip(group.ops[0].results, region.results, strict=True):
                    replace_uses(old, new)
            erase_dead(member for group in groups for member in reversed(group.ops))


def _build(group: Group, workloads: dict[int, arith.ConstantOp]) -> flow.DispatchRegionOp:
    root = group.ops[0]
    size = min(size_of(root.results[0]), 2**63 - 1)
    if size not in workloads:
        workloads[size] = arith.ConstantOp(IntegerAttr(size, IndexType()))
        inherit_location(workloads[size], root)
    region = flow.DispatchRegionOp.around(group.ops[::-1], root.results, workloads[size].result)
    anchor = group.anchor
    stand_in(region, root.results, anchor if anchor and anchor in group.closed else root)
    update_origin(region, not_fused_because=group.not_fused_because)
    insert_before(root, region)
    return region
