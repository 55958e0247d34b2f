"""The values that an op's regions take from around it."""

from xdsl.ir import Operation, SSAValue

from irkit.dialects.walking import ops_within


def captured_values(op: Operation) -> list[SSAValue]:
    if not op.regions:
        return []
    ops = ops_within(op)
    inside = {
        *ops,
        *(block for inner in ops for region in inner.regions for block in region.blocks),
    }
    used = dict.fromkeys(value for inner in ops[1:] for value in inner.operands)
    return [value for value in used if value.owner not in inside]
