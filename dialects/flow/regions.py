"""Dispatch regions and stream fragments: isolated regions that name what they capture."""

from collections.abc import Collection, Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, Region, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    lazy_traits_def,
    operand_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsolatedFromAbove, IsTerminator, Pure, RecursiveMemoryEffect

from irkit.dialects.core import syntax
from irkit.dialects.core.constraints import require_types, yielded_types
from irkit.dialects.core.operation import Op, clone, insert_ops, new_block
from irkit.dialects.core.uses import operands_of
from irkit.dialects.interfaces import DispatchLike, ExecuteRegionLike


@irdl_op_definition
class ReturnOp(Op):
    name = "flow.return"

    values = var_operand_def()
    traits = lazy_traits_def(
        lambda: (IsTerminator(), Pure(), HasParent(DispatchRegionOp, StreamFragmentOp))
    )
    assembly_format = "attr-dict ($values^ `:` type($values))?"

    def __init__(self, *values: SSAValue) -> None:
        self.set_parts(values)


class CapturingOp(Op, ExecuteRegionLike):
    """`(%inner = %outer : type, ...) -> types { ... }`"""

    HAS_WORKLOAD: ClassVar[bool] = False

    outputs = var_result_def()
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove(), RecursiveMemoryEffect())

    @property
    def captures(self) -> Sequence[SSAValue]:
        return self.operands[self.HAS_WORKLOAD :]

    @classmethod
    def around(
        cls, ops: Collection[Operation], results: Sequence[SSAValue], *workload: SSAValue
    ) -> Self:
        """It holds a copy of `ops`, takes their operands, and gives `results`."""
        inside = set(ops)
        captures = dict.fromkeys(v for op in ops for v in operands_of(op) if v.owner not in inside)
        body = new_block([value.type for value in captures])
        values: dict[SSAValue, SSAValue] = dict(zip(captures, body.args, strict=True))
        copies = [clone(op, values) for op in ops]
        insert_ops([*copies, ReturnOp(*map(values.__getitem__, results))], body)
        operands, types = [*workload, *captures], [result.type for result in results]
        return cls.create(operands=operands, result_types=types, regions=[Region(body)])

    def verify_(self) -> None:
        captured = [value.type for value in self.captures]
        require_types("the region's arguments", self.body.block.arg_types, captured)
        require_types("the returned values", yielded_types(self.body, ReturnOp), self.result_types)

    @property
    def passed(self) -> range:
        return range(self.HAS_WORKLOAD, len(self.operands))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = [parse_workload(parser)] if cls.HAS_WORKLOAD else []

        def parse_capture() -> Parser.Argument:
            inner = parser.parse_argument(expect_type=False)
            parser.parse_punctuation("=")
            operands.append(_parse_typed_operand(parser))
            return inner.resolve(operands[-1].type)

        arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_capture)
        result_types = syntax.parse_result_types(parser)
        body = parser.parse_region(arguments)
        attributes = parser.parse_optional_attr_dict()
        return syntax.assemble(cls, operands, result_types, attributes, [body])

    def print(self, printer: Printer) -> None:
        def print_capture(pair: tuple[SSAValue, SSAValue]) -> None:
            printer.print_ssa_value(pair[0])
            printer.print_string(" = ")
            _print_typed_operand(printer, pair[1])

        if self.HAS_WORKLOAD:
            print_workload(printer, self.operands[0])
        with printer.in_parens():
            printer.print_list(zip(self.body.block.args, self.captures, strict=True), print_capture)
        syntax.print_result_types(printer, self.result_types)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class DispatchRegionOp(CapturingOp, DispatchLike):
    """Ops that run as one kernel. The workload affects no value."""

    name = "flow.dispatch.region"
    HAS_WORKLOAD: ClassVar = True

    workload = operand_def(IndexType)
    inputs = var_operand_def()


@irdl_op_definition
class StreamFragmentOp(CapturingOp):
    """Dispatches that run with no step of the host between them."""

    name = "flow.ex.stream.fragment"

    inputs = var_operand_def()


def _parse_typed_operand(parser: Parser) -> SSAValue:
    name = parser.parse_unresolved_operand()
    parser.parse_punctuation(":")
    return parser.resolve_operand(name, parser.parse_type())


def _print_typed_operand(printer: Printer, value: SSAValue) -> None:
    printer.print_ssa_value(value)
    printer.print_string(" : ")
    printer.print_attribute(value.type)


def parse_workload(parser: Parser) -> SSAValue:
    with parser.in_square_brackets():
        return _parse_typed_operand(parser)


def print_workload(printer: Printer, workload: SSAValue) -> None:
    with printer.in_square_brackets():
        _print_typed_operand(printer, workload)
