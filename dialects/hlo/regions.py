"""The terminator of HLO regions, and the regions that combine two elements into one."""

from collections.abc import Sequence

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import irdl_op_definition, traits_def, var_operand_def
from xdsl.traits import IsTerminator

from irkit.dialects.constraints import listed, require, require_types, yielded_types
from irkit.dialects.elements import Kind, bit_width, element_dtype, has_dtype, kind_of
from irkit.dialects.hlo.base import HloOp, PureOp
from irkit.dialects.hlo.elementwise import BinaryOp, CommutativeOp
from irkit.dialects.tensors import element_of, shape_of, tensor_type

__all__ = ["ReturnOp"]


@irdl_op_definition
class ReturnOp(PureOp):
    name = "stablehlo.return"

    values = var_operand_def()
    traits = traits_def(IsTerminator())
    assembly_format = "$values attr-dict (`:` type($values)^)?"

    def __init__(self, *values: SSAValue) -> None:
        super().__init__(operands=[values])

    def infer_types(self) -> Sequence[Attribute]:
        require(isinstance(self.parent_op(), HloOp), "it must end the region of an HLO op")
        return []


def reducer(op_type: type[BinaryOp], element: Attribute) -> Region:
    """The region that applies one binary op to two elements."""
    scalar = tensor_type((), element)
    block = Block(arg_types=[scalar, scalar])
    combined = op_type.create(operands=block.args, result_types=[scalar])
    block.add_ops([combined, ReturnOp(combined.result)])
    return Region(block)


def sole_op(region: Region) -> type[Operation] | None:
    """The op of a region that is nothing but that op applied to its two arguments."""
    op, last = region.block.first_op, region.block.last_op
    if not isinstance(op, BinaryOp) or last is None or op.next_op is not last:
        return None
    operands, arguments = tuple(op.operands), region.block.args
    takes_both = operands == arguments or (
        isinstance(op, CommutativeOp) and operands[::-1] == arguments
    )
    return type(op) if takes_both and tuple(last.operands) == (op.result,) else None


def is_promotable(source: Attribute, target: Attribute) -> bool:
    """Whether `target` is of the same kind as `source`, and no narrower."""
    if not has_dtype(source) or not has_dtype(target):
        return has_dtype(source) == has_dtype(target)
    narrow, wide = element_dtype(source), element_dtype(target)
    kinds = kind_of(narrow) | kind_of(wide)
    return (len(kinds) == 1 or kinds == Kind.INTEGER) and bit_width(narrow) <= bit_width(wide)


def reducer_elements(region: Region, elements: Sequence[Attribute]) -> list[Attribute]:
    """Check a region that combines two tuples of `elements`, and give the types it sums in."""
    count, results = len(elements), yielded_types(region, ReturnOp)
    require(
        len(results) == count
        and all(isinstance(type, TensorType) and not shape_of(type) for type in results),
        f"its region must return {count} of rank 0, not {listed(results)}",
    )
    require_types("the region's arguments", region.block.arg_types, [*results, *results])
    for element, accumulator in zip(elements, map(element_of, results), strict=True):
        complaint = f"its region works on {accumulator}, to which {element} cannot be promoted"
        require(is_promotable(element, accumulator), complaint)
    return [element_of(type) for type in results]
