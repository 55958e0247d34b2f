"""Putting the ops of a block in the place of the op that ran it."""

from collections.abc import Sequence

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from irkit.dialects.core.operation import clone
from irkit.dialects.core.provenance import (
    inherit_location,
    update_origin,
    written_name,
)
from irkit.dialects.core.uses import replace_op, replace_uses
from irkit.dialects.flow.regions import CapturingOp
from irkit.dialects.interfaces import AggregatedOpInterface


def replace_with_copy(
    op: Operation, block: Block, arguments: Sequence[SSAValue]
) -> list[Operation]:
    """Gives the new ops. The block's terminator says what takes the place of the results."""
    values: dict[SSAValue, SSAValue] = dict(zip(block.args, arguments, strict=True))
    *body, terminator = block.ops
    copies = [clone(inner, values) for inner in body]
    results = [values[value] for value in terminator.operands]
    # Names from within would push aside those of the values around them, so only the names of
    # the results stay.
    names = dict(zip(results, map(written_name, op.results), strict=True))
    for copy in copies:
        kept = tuple(filter(None, map(names.get, copy.results)))
        update_origin(copy, names=kept)
    Rewriter.insert_op(copies, InsertPoint.before(op))
    replace_op(op, results)
    return copies


def replace_with_decomposition(aggregated: AggregatedOpInterface) -> list[Operation]:
    op = aggregated.operation
    with aggregated.decomposition() as region:
        for part in region.walk():
            inherit_location(part, op)
        return replace_with_copy(op, region.block, op.operands)


def inline_region(op: CapturingOp) -> list[Operation]:
    """Move the ops out, with their names. Gives those ops."""
    block = op.body.block
    *body, terminator = block.ops
    results = zip(terminator.operands, op.results, strict=True)
    for inside, name in {inside: written_name(outside) for inside, outside in results}.items():
        if isinstance(owner := inside.owner, Operation) and len(owner.results) == 1 and name:
            update_origin(owner, names=(name,))
    for argument, capture in zip(block.args, op.captures, strict=True):
        replace_uses(argument, capture)
    Rewriter.inline_block(block, InsertPoint.before(op), op.captures)
    replace_op(op, list(terminator.operands))
    Rewriter.erase_op(terminator)
    return body
