"""The values that an op's regions take from around it."""

from xdsl.ir import Operation, SSAValue


def captured_values(op: Operation) -> list[SSAValue]:
    if not op.regions:
        return []
    used = (value for region in op.regions for inner in region.walk() for value in inner.operands)
    return [value for value in dict.fromkeys(used) if not op.is_ancestor(value.owner)]
