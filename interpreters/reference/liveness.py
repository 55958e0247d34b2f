"""When each value of a block can be freed."""

from xdsl.ir import Block, Operation, SSAValue


def last_uses(block: Block) -> dict[Operation, list[SSAValue]]:
    """Each op of the block, in order, with the values that are dead once it has run."""
    dead: dict[Operation, list[SSAValue]] = {op: [] for op in block.ops}
    order = {op: index for index, op in enumerate(dead)}
    for value in (*block.args, *(result for op in dead for result in op.results)):
        users = [
            user if (user := use.operation) in order else block.find_ancestor_op_in_block(user)
            for use in value.uses
        ]
        if not users and isinstance(value.owner, Operation):
            users = [value.owner]
        # A value that another block reads stays until the call ends.
        if users and None not in users:
            dead[max(filter(None, users), key=order.__getitem__)].append(value)
    return dead
