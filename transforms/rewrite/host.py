"""The blocks that run on the host, between dispatches."""

from collections.abc import Container, Iterator

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.traits import CallableOpInterface

from irkit.dialects import hlo
from irkit.dialects.core.symbols import Symbols
from irkit.dialects.core.walk import ops_of, walk
from irkit.dialects.interfaces import ExecuteRegionLike, get_trait


def host_blocks(module: ModuleOp) -> list[Block]:
    """Those of functions and of their control flow, outer blocks first."""
    symbols, calls = Symbols(), walk(module, hlo.CustomCallOp)
    # These are comparators and reducers, which are applied to whole arrays as a region is.
    applied = {function for call in calls for function in call.computations(symbols)}
    return list(_blocks(module, applied))


def live_blocks(module: ModuleOp) -> Iterator[Block]:
    """The host's blocks, less those that go as dead code while the earlier ones are rewritten."""
    return filter(module.is_ancestor, host_blocks(module))


def host_ops(module: ModuleOp) -> list[Operation]:
    return [op for block in host_blocks(module) for op in ops_of(block)]


def _blocks(op: Operation, skipped: Container[Operation]) -> Iterator[Block]:
    for block in (block for region in op.regions for block in region.blocks):
        if not isinstance(op, ModuleOp):
            yield block
        for inner in ops_of(block):
            if inner.regions and inner not in skipped and _runs_on_host(inner):
                yield from _blocks(inner, skipped)


def _runs_on_host(op: Operation) -> bool:
    is_scope = isinstance(op, ModuleOp) or get_trait(op, CallableOpInterface) is not None
    once = get_trait(op, ExecuteRegionLike)
    return is_scope or isinstance(op, hlo.ControlFlowOp) or bool(once and once.IS_PARTITIONED)
