"""Ops that compute each element of the result from the same element of the operands."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import ComplexType, TensorType
from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition, operand_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Commutative

from irkit.dialects import syntax
from irkit.dialects.elements import Kind
from irkit.dialects.hlo.base import Fusion, PureOp, common_element, common_shape
from irkit.dialects.tensors import element_of, tensor_type

__all__ = [
    "AbsOp",
    "AddOp",
    "BinaryOp",
    "ConvertOp",
    "DivideOp",
    "ElementwiseOp",
    "ExponentialOp",
    "LogOp",
    "MaximumOp",
    "MinimumOp",
    "MultiplyOp",
    "NegateOp",
    "RsqrtOp",
    "SqrtOp",
    "SubtractOp",
    "TanhOp",
]


class ElementwiseOp(PureOp):
    """`%c = stablehlo.add %a, %b : tensor<4xf32>`"""

    FUSION: ClassVar = Fusion.ELEMENTWISE
    ACCEPTS: ClassVar[Kind] = Kind.ANY

    result = result_def(TensorType)

    def result_element(self, element: Attribute) -> Attribute:
        return element

    def infer_types(self) -> Sequence[Attribute]:
        types = self.operand_types
        element = common_element("the operands", types, self.ACCEPTS)
        return [tensor_type(common_shape("the operands", types), self.result_element(element))]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names = syntax.parse_operands(parser)
        attributes = parser.parse_optional_attr_dict()
        return syntax.assemble(cls, *syntax.parse_signature(parser, names), attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_operand)
        syntax.print_attributes(printer, self)
        syntax.print_signature(printer, self, short=True)


class UnaryOp(ElementwiseOp):
    operand = operand_def(TensorType)


class InexactUnaryOp(UnaryOp):
    ACCEPTS: ClassVar = Kind.INEXACT


class BinaryOp(ElementwiseOp):
    lhs = operand_def(TensorType)
    rhs = operand_def(TensorType)


class CommutativeOp(BinaryOp):
    traits = traits_def(Commutative())


@irdl_op_definition
class AbsOp(UnaryOp):
    name = "stablehlo.abs"
    ACCEPTS: ClassVar = Kind.SIGNED | Kind.INEXACT

    def result_element(self, element: Attribute) -> Attribute:
        return element.element_type if isinstance(element, ComplexType) else element


@irdl_op_definition
class ConvertOp(UnaryOp):
    name = "stablehlo.convert"

    def result_element(self, element: Attribute) -> Attribute:
        return element_of(self.result)


@irdl_op_definition
class NegateOp(UnaryOp):
    name = "stablehlo.negate"
    ACCEPTS: ClassVar = Kind.NUMBER


@irdl_op_definition
class ExponentialOp(InexactUnaryOp):
    name = "stablehlo.exponential"


@irdl_op_definition
class LogOp(InexactUnaryOp):
    name = "stablehlo.log"


@irdl_op_definition
class RsqrtOp(InexactUnaryOp):
    name = "stablehlo.rsqrt"


@irdl_op_definition
class SqrtOp(InexactUnaryOp):
    name = "stablehlo.sqrt"


@irdl_op_definition
class TanhOp(InexactUnaryOp):
    name = "stablehlo.tanh"


@irdl_op_definition
class AddOp(CommutativeOp):
    name = "stablehlo.add"


@irdl_op_definition
class MaximumOp(CommutativeOp):
    name = "stablehlo.maximum"


@irdl_op_definition
class MinimumOp(CommutativeOp):
    name = "stablehlo.minimum"


@irdl_op_definition
class MultiplyOp(CommutativeOp):
    name = "stablehlo.multiply"


@irdl_op_definition
class DivideOp(BinaryOp):
    name = "stablehlo.divide"
    ACCEPTS: ClassVar = Kind.NUMBER


@irdl_op_definition
class SubtractOp(BinaryOp):
    name = "stablehlo.subtract"
    ACCEPTS: ClassVar = Kind.NUMBER
