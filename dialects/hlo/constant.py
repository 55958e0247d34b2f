"""The one op that every tensor constant is read into."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import TensorType
from xdsl.interfaces import HasFolderInterface
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, prop_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import ConstantLike
from xdsl.utils.exceptions import VerifyException

from irkit.dialects.hlo.base import Fusion, PureOp
from irkit.dialects.tensors import constant_type

__all__ = ["ConstantOp"]


@irdl_op_definition
class ConstantOp(PureOp, HasFolderInterface):
    name = "stablehlo.constant"
    FUSION: ClassVar = Fusion.CONSTANT

    value = prop_def(Attribute)
    result = result_def(TensorType)
    traits = traits_def(ConstantLike())

    def __init__(self, value: Attribute) -> None:
        super().__init__(properties={"value": value}, result_types=[constant_type(value)])

    def infer_types(self) -> Sequence[Attribute]:
        if not isinstance(type := constant_type(self.value), TensorType):
            raise VerifyException("the value must be a tensor")
        return [type]

    def fold(self) -> Sequence[SSAValue | Attribute]:
        return (self.value,)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict()
        start = parser.pos
        value = parser.parse_attribute()
        if not isinstance(constant_type(value), TensorType):
            parser.raise_error("expected a tensor, such as dense<1.0> : tensor<f32>", start)
        op = cls(value)
        op.attributes |= attributes | parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes)
        printer.print_string(" ")
        printer.print_attribute(self.value)
