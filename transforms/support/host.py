"""The blocks that run on the host, between dispatches."""

from collections.abc import Iterator

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation

from irkit.dialects import hlo


def host_blocks(module: ModuleOp) -> list[Block]:
    """Those of functions and of their control flow, outer blocks first."""
    return list(_blocks(module))


def _blocks(op: Operation) -> Iterator[Block]:
    if isinstance(op, ModuleOp | func.FuncOp | hlo.ControlFlowOp):
        for block in (block for region in op.regions for block in region.blocks):
            if not isinstance(op, ModuleOp):
                yield block
            for inner in block.ops:
                yield from _blocks(inner)
