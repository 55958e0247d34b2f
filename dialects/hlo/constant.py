"""The one op that every tensor constant is read into."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import IntegerType, Signedness, TensorType
from xdsl.interfaces import HasFolderInterface
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, prop_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import ConstantLike
from xdsl.utils.exceptions import VerifyException

from irkit.dialects.core import syntax
from irkit.dialects.core.constraints import require
from irkit.dialects.core.elements import Array
from irkit.dialects.core.tensors import (
    DYNAMIC,
    constant_type,
    element_of,
    is_present,
    shape_of,
    tensor_type,
    to_numpy,
)
from irkit.dialects.hlo.base import Fusion, PureOp
from irkit.dialects.hlo.quantized_types import Quantized
from irkit.dialects.interfaces import StoredValueOpInterface
from irkit.dialects.quant import UniformType

__all__ = ["ConstantOp"]


@irdl_op_definition
class ConstantOp(PureOp, HasFolderInterface, StoredValueOpInterface):
    name = "stablehlo.constant"
    FUSION: ClassVar = Fusion.CONSTANT
    QUANTIZED: ClassVar = Quantized.PER_AXIS

    value = prop_def(Attribute)
    result = result_def(TensorType)
    traits = traits_def(ConstantLike())

    def __init__(self, value: Attribute, type: Attribute | None = None) -> None:
        """`type` is for a quantized constant, whose value holds the stored integers."""
        if (type := type or constant_type(value)) is None:
            raise ValueError("the value of a constant must have a type")
        self.set_parts(result_types=[type], value=value)

    def infer_types(self) -> Sequence[Attribute]:
        if not isinstance(type := constant_type(self.value), TensorType):
            raise VerifyException("the value must be a tensor")
        require(DYNAMIC not in shape_of(self.result), "the result's shape must be static")
        if isinstance(quantized := element_of(self.result), UniformType):
            data = quantized.data
            unsigned = [] if data.is_signed else [IntegerType(data.width, Signedness.UNSIGNED)]
            is_stored = type.element_type in (data.storage_type, *unsigned)
            require(is_stored, f"the value must hold integers of type {data.storage_type}")  # (C1)
            return [tensor_type(type.get_shape(), quantized)]
        return [type]

    def fold(self) -> Sequence[SSAValue | Attribute]:
        return (self.value,)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        if parser.parse_optional_punctuation("("):
            parser.parse_punctuation(")")
            attributes = parser.parse_optional_properties_dict() | parser.parse_optional_attr_dict()
            return syntax.assemble(cls, *syntax.parse_signature(parser, []), attributes)
        attributes = parser.parse_optional_attr_dict()
        start = parser.pos
        value = parser.parse_attribute()
        if not isinstance(constant_type(value), TensorType):
            parser.raise_error("expected a tensor, such as dense<1.0> : tensor<f32>", start)
        op = cls(value)
        op.attributes |= attributes | parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        if constant_type(self.value) != self.result.type:
            printer.print_op_with_default_format(self)
            return
        printer.print_op_attributes(self.attributes)
        printer.print_string(" ")
        printer.print_attribute(self.value)


def constant_sizes(values: Sequence[SSAValue]) -> list[Array] | None:
    """What they hold, if each is a constant."""
    ops = [value.owner for value in values]
    constants = [op.value for op in ops if isinstance(op, ConstantOp) and is_present(op.value)]
    return list(map(to_numpy, constants)) if len(constants) == len(values) else None
