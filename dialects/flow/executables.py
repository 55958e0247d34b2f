"""Outlined regions, and the op that calls them."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    FlatSymbolRefAttrConstr,
    IndexType,
    ModuleOp,
    StringAttr,
    SymbolNameConstraint,
    SymbolRefAttr,
)
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    lazy_traits_def,
    operand_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    HasParent,
    IsolatedFromAbove,
    NoTerminator,
    Pure,
    SymbolOpInterface,
    SymbolTable,
)

from irkit.dialects.check import CheckOp
from irkit.dialects.core import syntax
from irkit.dialects.core.constraints import require, require_types
from irkit.dialects.core.operation import Op
from irkit.dialects.core.symbols import Symbols, SymbolUser
from irkit.dialects.flow.regions import parse_workload, print_workload
from irkit.dialects.flow.variables import VariableStoreIndirectOp, VariableStoreOp
from irkit.dialects.interfaces import CallOpInterface, DispatchLike


@irdl_op_definition
class DispatchEntryOp(IRDLOperation, SymbolUser):
    """`flow.dispatch.entry @function [as("name")]` exports a function of the inner module."""

    name = "flow.dispatch.entry"

    sym_name = prop_def(SymbolNameConstraint())
    function_ref = prop_def(FlatSymbolRefAttrConstr)
    traits = lazy_traits_def(lambda: (SymbolOpInterface(), HasParent(ExecutableOp)))

    def function(self, symbols: Symbols) -> func.FuncOp:
        executable = self.parent_op()
        assert isinstance(executable, ExecutableOp)
        return symbols.find(executable.module, self.function_ref, func.FuncOp)

    def verify_symbols(self, symbols: Symbols) -> None:
        require(not self.function(symbols).is_declaration, f"{self.function_ref} has no body")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = function = parser.parse_symbol_name()
        if parser.parse_optional_keyword("as"):
            with parser.in_parens():
                name = StringAttr(parser.parse_str_literal())
        fields = {"sym_name": name, "function_ref": SymbolRefAttr(function)}
        return syntax.assemble(cls, [], [], syntax.parse_keyword_attributes(parser) | fields)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.function_ref}")
        if self.sym_name != self.function_ref.root_reference:
            printer.print_string(f" as({self.sym_name})")
        printer.print_op_attributes(self.attributes, print_keyword=True)


@irdl_op_definition
class ExecutableOp(IRDLOperation):
    """One module of functions, and an entry for each that can be dispatched."""

    name = "flow.executable"

    sym_name = prop_def(SymbolNameConstraint())
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove(), NoTerminator(), SymbolOpInterface(), SymbolTable())
    assembly_format = "$sym_name attr-dict-with-keyword $body"

    def __init__(self, function: func.FuncOp) -> None:
        """A private executable that exports `function`, and has its name."""
        name = function.sym_name
        entry = DispatchEntryOp.create(
            properties={"sym_name": name, "function_ref": SymbolRefAttr(name)}
        )
        super().__init__(
            properties={"sym_name": name},
            attributes={"sym_visibility": StringAttr("private")},
            regions=[Region(Block([entry, ModuleOp([function])]))],
        )

    @property
    def module(self) -> ModuleOp:
        return next(op for op in self.body.ops if isinstance(op, ModuleOp))

    def verify_(self) -> None:
        others = [type(op) for op in self.body.ops if not isinstance(op, DispatchEntryOp)]
        require(others == [ModuleOp], "it must hold one module, and nothing else but entries")
        # A dispatch is pure, so passes would drop, merge and move these unseen.
        effects = (CheckOp, VariableStoreOp, VariableStoreIndirectOp)
        has_effect = any(isinstance(op, effects) for op in self.module.walk())
        require(not has_effect, "it must neither check a value nor store one")


@irdl_op_definition
class DispatchOp(Op, SymbolUser, CallOpInterface, DispatchLike):
    """`flow.dispatch @executable::@entry[%workload : index](%a) : (t) -> u`"""

    name = "flow.dispatch"
    CALLEE: ClassVar = "entry_point"

    entry_point = prop_def(SymbolRefAttr)
    workload = operand_def(IndexType)
    inputs = var_operand_def()
    outputs = var_result_def()
    traits = traits_def(Pure())

    def __init__(
        self, entry_point: SymbolRefAttr, operands: Sequence[SSAValue], types: Sequence[Attribute]
    ) -> None:
        self.set_parts(operands, types, entry_point=entry_point)

    def function(self, symbols: Symbols) -> func.FuncOp:
        return symbols.find(self, self.entry_point, DispatchEntryOp).function(symbols)

    def verify_symbols(self, symbols: Symbols) -> None:
        signature = self.function(symbols).function_type
        require_types("the operands", self.inputs.types, signature.inputs.data)
        require_types("the results", self.result_types, signature.outputs.data)

    def resolve_callable(self, symbols: Symbols) -> func.FuncOp:
        return self.function(symbols)

    @property
    def passed(self) -> range:
        return range(1, len(self.operands))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        entry_point = parser.parse_attribute()
        workload, names = parse_workload(parser), parser.parse_op_args_list()
        attributes = parser.parse_optional_attr_dict() | {"entry_point": entry_point}
        inputs, types = syntax.parse_signature(parser, names)
        return syntax.assemble(cls, [workload, *inputs], types, attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.entry_point}")
        print_workload(printer, self.workload)
        printer.print_operands(self.inputs)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_function_type(self.inputs.types, self.result_types)
