"""The op whose meaning is given by a name that StableHLO itself does not define."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import ArrayAttr, BoolAttr, IntegerAttr, StringAttr
from xdsl.ir import Attribute, Operation
from xdsl.irdl import (
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, MemoryEffect

from irkit.dialects import syntax
from irkit.dialects.hlo.base import HloOp

__all__ = ["CustomCallOp"]


class _DeclaredEffect(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance] | None:
        assert isinstance(op, CustomCallOp)
        return None if op.has_side_effect or op.is_check else set()


@irdl_op_definition
class CustomCallOp(HloOp):
    name = "stablehlo.custom_call"

    inputs = var_operand_def()
    outputs = var_result_def()
    call_target_name = prop_def(StringAttr)
    has_side_effect = opt_prop_def(BoolAttr)
    backend_config = opt_prop_def(Attribute)
    api_version = opt_prop_def(IntegerAttr)
    called_computations = opt_prop_def(ArrayAttr)
    operand_layouts = opt_prop_def(ArrayAttr)
    result_layouts = opt_prop_def(ArrayAttr)
    output_operand_aliases = opt_prop_def(ArrayAttr)
    traits = traits_def(_DeclaredEffect())

    @property
    def target(self) -> str:
        return self.call_target_name.data

    @property
    def is_check(self) -> bool:
        """Whether it is there to stop the run, whatever it says of its effects."""
        return self.target.startswith("check.") or self.target == "shape_assertion"

    def infer_types(self) -> Sequence[Attribute]:
        return self.result_types

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        target = parser.parse_symbol_name()
        with parser.in_parens():
            names = syntax.parse_operands(parser)
        attributes = parser.parse_optional_attr_dict() | {"call_target_name": target}
        return syntax.assemble(cls, *syntax.parse_signature(parser, names), attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.target)
        printer.print_operands(self.inputs)
        syntax.print_attributes(printer, self, but=["call_target_name"])
        syntax.print_signature(printer, self)
