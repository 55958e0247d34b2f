"""Ways through the IR: the ops within an op, what a region captures, and the order of blocks."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeVar, overload

from xdsl.ir import Block, Operation, Region, SSAValue

T = TypeVar("T")


@overload
def walk(root: Operation) -> list[Operation]: ...
@overload
def walk(root: Operation, kind: type[T] | tuple[type[T], ...]) -> list[T]: ...
def walk(root: Operation, kind: Any = None) -> list[Any]:
    """In the order of the text, `root` first. It is a list, so the IR may change meanwhile.

    It is also several times as fast as xDSL's generators within generators.
    """
    ops: list[Operation] = []
    _collect(root, ops)
    if kind is None:
        return ops
    kinds = {own for own in set(map(type, ops)) if issubclass(own, kind)}
    return [op for op in ops if type(op) in kinds] if kinds else []


def _collect(op: Operation, ops: list[Operation]) -> None:
    ops.append(op)
    for region in op.regions:
        block = region._first_block  # each of xDSL's properties and iterators is a call
        while block is not None:
            inner = block._first_op
            while inner is not None:
                if inner.regions:
                    _collect(inner, ops)
                else:
                    ops.append(inner)
                inner = inner._next_op
            block = block._next_block


def ops_of(block: Block) -> list[Operation]:
    """`list(block.ops)`, without the calls that xDSL makes for each."""
    ops, op = list[Operation](), block._first_op
    while op is not None:
        ops.append(op)
        op = op._next_op
    return ops


def defining_block(value: SSAValue) -> Block | None:
    return value.owner if isinstance(value.owner, Block) else value.owner.parent


def captured_values(op: Operation) -> list[SSAValue]:
    if not op.regions:
        return []
    ops = walk(op)
    inside = {
        *ops,
        *(block for inner in ops for region in inner.regions for block in region.blocks),
    }
    used = dict.fromkeys(value for inner in ops[1:] for value in inner.operands)
    return [value for value in used if value.owner not in inside]


def _successors(block: Block) -> Iterator[Block]:
    successors = () if block.last_op is None else block.last_op.successors
    return (successor for successor in successors if successor.parent is block.parent)


def reverse_postorder(region: Region) -> list[Block]:
    """The reachable blocks, each after all those that dominate it."""
    if (entry := region.first_block) is None:
        return []
    seen, order = {entry}, []
    stack = [(entry, _successors(entry))]
    while stack:
        block, successors = stack[-1]
        if (following := next((s for s in successors if s not in seen), None)) is None:
            order.append(block)
            stack.pop()
        else:
            seen.add(following)
            stack.append((following, _successors(following)))
    return order[::-1]


def dominator_tree(region: Region) -> tuple[dict[Block | None, list[Block]], list[Block]]:
    """Each block's children, the entry being the child of None; and the unreachable blocks.

    This is the iterative algorithm of Cooper, Harvey and Kennedy.
    """
    if (only := region.first_block) is not None and only is region.last_block:
        return {None: [only], only: []}, []
    order = reverse_postorder(region)
    rank = {block: index for index, block in enumerate(order)}
    parents = {0: 0}

    def meet(a: int, b: int) -> int:
        while a != b:
            a, b = (parents[a], b) if a > b else (a, parents[b])
        return a

    changed = True
    while changed:
        changed = False
        for index, block in enumerate(order[1:], 1):
            known = [rank[p] for p in block.predecessors() if rank.get(p) in parents]
            parent = known[0]
            for other in known[1:]:
                parent = meet(parent, other)
            changed |= parents.get(index) != parent
            parents[index] = parent
    children: dict[Block | None, list[Block]] = defaultdict(list)
    for index, block in enumerate(order):
        children[order[parents[index]] if index else None].append(block)
    return children, [block for block in region.blocks if block not in rank]
