"""How values pass through calls, dispatches, loops, branches and globals of any dialect."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, BlockArgument, Operation, Region, SSAValue

from irkit.dialects.core.symbols import Symbols
from irkit.dialects.core.walk import captured_values, walk
from irkit.dialects.interfaces import (
    Body,
    BranchOpInterface,
    BufferStoreOpInterface,
    CallOpInterface,
    DestinationStyleOpInterface,
    DispatchLike,
    ExecuteRegionLike,
    GlobalAddressOpInterface,
    GlobalLoadOpInterface,
    GlobalOpInterface,
    GlobalStoreOpInterface,
    IdentityLike,
    RegionBranchOpInterface,
    get_trait,
    traits_within,
)

T = TypeVar("T")

_MOST_STEPS = 64
"""Of `source`, which ends its search within a recursive function."""


def function_call(op: object) -> CallOpInterface | None:
    """A call that is no dispatch, so that its callee may be inlined, or replaced by a copy."""
    call = get_trait(op, CallOpInterface)
    return None if call is None or get_trait(op, DispatchLike) else call


def function_calls(*roots: Operation) -> list[CallOpInterface]:
    calls = (call for root in roots for call in traits_within(root, CallOpInterface))
    return [call for call in calls if not get_trait(call.operation, DispatchLike)]


def called_body(op: object, symbols: Symbols) -> Body | None:
    """The region that an op runs just once: its callee's, or its own. A declaration has none."""
    if call := get_trait(op, CallOpInterface):
        region = call.resolve_callable(symbols).regions[0]
        is_defined = region.first_block is not None
        return call.body_in(region) if is_defined else None
    once = get_trait(op, ExecuteRegionLike)
    return once and once.bodies(symbols)[0]


def bodies(op: Operation, symbols: Symbols) -> list[Body]:
    """All regions that an op runs on whole values."""
    if branch := get_trait(op, RegionBranchOpInterface):
        return branch.bodies(symbols)
    return [body] if (body := called_body(op, symbols)) else []


def exits(region: Region) -> list[Operation]:
    """The terminators through which values leave a region."""
    return [op for block in region.blocks if (op := block.last_op) and not op.successors]


def stores_of(body: Body) -> list[list[BufferStoreOpInterface]]:
    """For each of its `buffers`."""
    ops = (op for block in body.region.blocks for op in block.ops)
    stores = [store for op in ops for store in traits_within(op, BufferStoreOpInterface)]
    return [[s for s in stores if s.buffer is buffer] for buffer in body.buffers or ()]


def returned(body: Body) -> Sequence[SSAValue | None]:
    """The value within that each output is, where that is one value on every run."""
    if len(body.region.blocks) > 1:
        return [None] * len(body.outputs)
    if body.buffers is None:
        return exits(body.region)[0].operands

    def stored(stores: list[BufferStoreOpInterface]) -> SSAValue | None:
        is_plain = len(stores) == 1 and stores[0].operation.parent is body.region.block
        return stores[0].operation.operands[0] if is_plain and stores[0].is_whole else None

    return list(map(stored, stores_of(body)))


def branch_operands(op: Operation) -> list[tuple[Block, Sequence[SSAValue]]]:
    """Each successor of a terminator, with the values that go to it."""
    branch = get_trait(op, BranchOpInterface)
    return list(zip(op.successors, branch.successor_operands(), strict=True)) if branch else []


def read_by(op: Operation) -> list[SSAValue]:
    """The operands whose elements matter, and the values that its regions capture."""
    style = get_trait(op, DestinationStyleOpInterface)
    operands = (value for index, value in enumerate(op.operands) if not style or style.reads(index))
    return [*operands, *captured_values(op)]


def written_by(op: Operation) -> Sequence[SSAValue]:
    """Its results, or the buffers that it fills in their place."""
    if get_trait(op, BufferStoreOpInterface):
        return op.operands[1:2]
    return call.call_results if (call := get_trait(op, CallOpInterface)) else op.results


def writer_of(value: SSAValue) -> Operation | None:
    """The op that computes a value. For a buffer, that is the op that fills it."""
    if not isinstance(op := value.owner, Operation):
        return None
    if isinstance(value.type, MemRefType) and not op.regions:
        return next((u.operation for u in value.uses if value in written_by(u.operation)), None)
    return op


class Source(NamedTuple):
    value: SSAValue
    within: tuple[Body, ...] = ()
    """The calls that were entered on the way to it."""


def source(value: SSAValue, symbols: Symbols, within: tuple[Body, ...] = ()) -> Source:
    """The same value, where a plain op computes it or a block receives it."""
    for _ in range(_MOST_STEPS):
        op = writer_of(value)
        if isinstance(value, BlockArgument) and within and value in within[-1].arguments:
            value, within = within[-1].inputs[within[-1].arguments.index(value)], within[:-1]
        elif op and (identity := get_trait(op, IdentityLike)) and not identity.IS_BARRIER:
            value = op.operands[op.results.index(value)]
        elif (once := get_trait(op, ExecuteRegionLike)) and once.IS_PARTITIONED:
            break
        elif (body := called_body(op, symbols)) and (
            inner := returned(body)[list(body.outputs).index(value)]
        ):
            value, within = inner, (*within, body)
        else:
            break
    return Source(value, within)


def reached_bodies(root: Region, symbols: Symbols) -> list[Region]:
    """Each body that `root` leads to by a symbol, before those that lead to it; `root` is last."""

    def targets(region: Region) -> Iterator[Region]:
        ops = (inner for block in region.blocks for op in block.ops for inner in walk(op))
        calls = (op for op in ops if get_trait(op, CallOpInterface))
        return (body.region for op in calls if (body := called_body(op, symbols)))

    order, seen, path = [], {root}, [(root, targets(root))]
    while path:
        if (region := next(path[-1][1], None)) is None:
            order.append(path.pop()[0])
        elif region not in seen:
            seen.add(region)
            path.append((region, targets(region)))
    return order


def summarize(
    root: Region,
    symbols: Symbols,
    summaries: dict[Region, T],
    of_body: Callable[[Region], T],
    recursive: T,
) -> T:
    """Fill `summaries` for each body that `root` reaches, once, callees first.

    So `of_body` finds those of its callees there, and a long chain of calls needs no deep stack.
    A body that is not done yet, which takes recursion, has `recursive`.
    """
    if root not in summaries:
        pending = [region for region in reached_bodies(root, symbols) if region not in summaries]
        summaries |= dict.fromkeys(pending, recursive)
        for region in pending:
            summaries[region] = of_body(region)
    return summaries[root]


def loaded_global(op: object, symbols: Symbols) -> GlobalOpInterface | None:
    """The global that an op loads, directly or through an address in plain sight."""
    load = get_trait(op, GlobalLoadOpInterface)
    return load and load.accessed_global(symbols)


def written_globals(module: Operation, symbols: Symbols) -> set[Operation]:
    """Those that are stored to, or whose address goes where it cannot be followed."""
    written: set[GlobalOpInterface | None] = set()
    for op in walk(module):
        if store := get_trait(op, GlobalStoreOpInterface):
            written.add(store.accessed_global(symbols))
        elif address := get_trait(op, GlobalAddressOpInterface):
            users = (use.operation for use in op.results[0].uses)
            if not all(get_trait(user, GlobalLoadOpInterface) for user in users):
                written.add(address.accessed_global(symbols))
    return {target.operation for target in written if target}
