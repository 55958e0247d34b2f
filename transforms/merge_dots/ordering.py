"""The order of a block's ops, as their operands and their effects require it."""

from xdsl.ir import Block, Operation

from irkit.dialects.core.operation import is_side_effect_free
from irkit.dialects.core.uses import operands_of
from irkit.dialects.core.walk import captured_values, ops_of


def producers(op: Operation) -> list[Operation]:
    """The ops of the same block whose results it reads, also from within its regions."""
    owners = (value.owner for value in (*operands_of(op), *captured_values(op)))
    return [owner for owner in owners if isinstance(owner, Operation) and owner.parent is op.parent]


def stretches(block: Block) -> list[list[Operation]]:
    """The runs of ops without effects."""
    runs: list[list[Operation]] = [[]]
    for op in ops_of(block):
        if is_side_effect_free(op):
            runs[-1].append(op)
        else:
            runs.append([])
    return runs


def restore_dominance(block: Block) -> None:
    """Move each op that is used too early to before its first user. There must be no cycle."""
    placed: dict[Operation, None] = {}
    pending = list(reversed(block.ops))
    while pending:
        op = pending[-1]
        if op not in placed and (missing := [p for p in producers(op) if p not in placed]):
            pending += reversed(missing)
        else:
            placed[pending.pop()] = None
    for op in placed:
        op.detach()
    block.add_ops(placed)
