"""The spelling of May 2020: `xla_hlo` ops among the ops of the standard dialect.

Lists of integers are tensors, records are dictionaries, enums are strings, and a binary op may
broadcast an operand by itself.
"""

import dataclasses
from typing import Any

import numpy as np
from xdsl.dialects import arith, cf, func
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    DictionaryAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    TensorType,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from irkit.dialects import check, hlo, syntax
from irkit.dialects.constraints import require
from irkit.dialects.functions import print_function
from irkit.dialects.hlo.attributes import EnumAttr, Ints, RecordAttr, int_array, int_attr
from irkit.dialects.provenance import written_name
from irkit.dialects.stablehlo import StableHLO, StableHloSpelling, property_class
from irkit.dialects.tensors import (
    DYNAMIC,
    constant_type,
    from_numpy,
    shape_of,
    shapes_agree,
    size_of,
    tensor_type,
    to_numpy,
)

_STANDARD: dict[str, type[Operation]] = {
    "br": cf.BranchOp,
    "call": func.CallOp,
    "cond_br": cf.ConditionalBranchOp,
    "constant": arith.ConstantOp,
    "return": func.ReturnOp,
}
_BARE_NAMES = {op_type: name for name, op_type in _STANDARD.items()} | {ModuleOp: "module"}


def _name_of(op: hlo.HloOp | type[Operation]) -> str:
    return op.name.replace("stablehlo.", "xla_hlo.")


class XlaHloSpelling(StableHloSpelling):
    name = "xla_hlo"
    aliases = {  # noqa: RUF012
        **{_name_of(op): op for op in StableHLO.operations},
        **_STANDARD,
        **{f"std.{name}": op for name, op in _STANDARD.items()},
        "func": func.FuncOp,
    }

    def __init__(self) -> None:
        self._implicit: dict[Operation, bool] = {}

    def parse_custom(self, parser: Parser, op_type: type[Operation]) -> Operation:
        if op_type is not arith.ConstantOp:
            return super().parse_custom(parser, op_type)
        attributes, start = parser.parse_optional_attr_dict(), parser.pos
        value = parser.parse_attribute()
        if (type := constant_type(value)) is None:
            parser.raise_error("expected a number or a tensor", start)
        return syntax.assemble(arith.ConstantOp, [], [type], attributes | {"value": value})

    def normalize(self, op: Operation) -> list[Operation]:
        if isinstance(op, hlo.HloOp):
            for name, value in op.properties.items():
                op.properties[name] = _read_property(property_class(op, name), name, value)
        if isinstance(op, hlo.BroadcastInDimOp):
            op.properties.setdefault("broadcast_dimensions", int_array(()))
        broadcasts = _make_broadcasts_explicit(op) if isinstance(op, hlo.BinaryOp) else []
        return [*broadcasts, *super().normalize(op)]

    def is_implicit(self, op: Operation) -> bool:
        if op not in self._implicit:
            self._implicit[op] = _may_be_implicit(op) and all(
                isinstance(use.operation, hlo.BinaryOp)
                and not _may_be_implicit(use.operation.operands[1 - use.index].owner)
                for use in op.results[0].uses
            )
        return self._implicit[op]

    def print_op(self, printer: Printer, op: Operation) -> bool:
        if isinstance(op, hlo.HloOp):
            self._print_hlo(printer, op)
        elif isinstance(op, func.FuncOp):
            printer.print_string("func")
            print_function(printer, op, visibility_keyword=False)
        elif isinstance(op, check.CheckOp):
            printer.print_string(op.name)
            op.print_parenthesized(printer)
        elif name := _BARE_NAMES.get(type(op)):
            printer.print_string(name)
            op.print(printer)
        else:
            return False
        return True

    def _print_hlo(self, printer: Printer, op: hlo.HloOp) -> None:
        operands: list[SSAValue] = list(op.operands)
        axes: Attribute | None = None
        for index, source in enumerate(operand.owner for operand in operands):
            if isinstance(source, hlo.BroadcastInDimOp) and self.is_implicit(source):
                operands[index], axes = source.operand, source.broadcast_dimensions
        is_plain_binary = isinstance(op, hlo.BinaryOp) and axes is None and syntax.has_one_type(op)
        if is_plain_binary or isinstance(op, hlo.ConstantOp):
            printer.print_string(_name_of(op))
            op.print(printer)
            return
        properties = op.properties | ({} if axes is None else {"broadcast_dimensions": axes})
        attributes = {name: _write_property(value) for name, value in properties.items()}
        printer.print_string(f'"{_name_of(op)}"')
        printer.print_operands(operands)
        printer.print_regions(op.regions)
        printer.print_op_attributes(dict(sorted((attributes | op.attributes).items())))
        printer.print_string(" : ")
        printer.print_function_type([operand.type for operand in operands], op.result_types)


def _integers(attribute: Attribute, name: str) -> int | Ints:
    if isinstance(attribute, IntegerAttr):
        return attribute.value.data
    if isinstance(attribute, DenseArrayBase) and attribute.elt_type == i64:
        return tuple(map(int, attribute.get_values()))
    if isinstance(attribute, DenseIntOrFPElementsAttr) and size_of(attribute.type) <= 1024:
        array = to_numpy(attribute)
        if array.dtype.kind in "iu":
            return tuple(array.reshape(-1).tolist())
    raise VerifyException(f"{name} must be an integer or a list of integers")


def _read_property(expected: type[Any], name: str, value: Attribute) -> Attribute:
    if issubclass(expected, RecordAttr) and isinstance(value, DictionaryAttr):
        fields = {key: _integers(item, key) for key, item in value.data.items()}
        return expected(expected.record(fields))
    if issubclass(expected, EnumAttr) and isinstance(value, StringAttr):
        choices = [str(choice) for choice in expected.ENUM]
        require(value.data in choices, f"{name} must be one of {', '.join(choices)}")
        return expected(expected.ENUM(value.data))
    if name == "precision_config" and isinstance(value, ArrayAttr):
        return ArrayAttr([_read_property(hlo.PrecisionAttr, name, item) for item in value])
    return value


def _write_property(value: Attribute) -> Attribute:
    if isinstance(value, DenseArrayBase):
        return from_numpy(np.array(value.get_values()), tensor_type([len(value)], value.elt_type))
    if isinstance(value, RecordAttr):
        fields = sorted(dataclasses.asdict(value.data).items())
        return DictionaryAttr(
            {
                key: int_attr(item) if isinstance(item, int) else _write_property(int_array(item))
                for key, item in fields
            }
        )
    if isinstance(value, EnumAttr):
        return StringAttr(str(value.data))
    if isinstance(value, ArrayAttr):
        return ArrayAttr([_write_property(item) for item in value])
    return value


def _make_broadcasts_explicit(op: hlo.BinaryOp) -> list[Operation]:
    given = op.attributes.pop("broadcast_dimensions", None)
    types = [*op.operand_types, *op.result_types]
    if len(op.operands) != 2 or [type(item) for item in types] != [TensorType] * 3:
        return []
    lhs, rhs, _ = map(shape_of, types)
    rank = max(len(lhs), len(rhs))
    axes = () if given is None else _integers(given, "broadcast_dimensions")
    if isinstance(axes, int):
        raise VerifyException("broadcast_dimensions must be a list")
    if len(lhs) == len(rhs):
        complaint = "broadcast_dimensions cannot reorder operands of one rank"
        require(axes in ((), tuple(range(rank))), complaint)
    else:
        complaint = "operands of different ranks need broadcast_dimensions"
        require(given is not None or not lhs or not rhs, complaint)
    if shapes_agree(lhs, rhs):
        return []
    placed = [tuple(range(rank)) if len(shape) == rank else axes for shape in (lhs, rhs)]
    # The shape comes from the operands alone, so that a wrong result type is still an error.
    target = [1] * rank
    for shape, shape_axes in zip((lhs, rhs), placed, strict=True):
        for size, axis in zip(shape, shape_axes, strict=False):
            if 0 <= axis < rank and target[axis] in (1, DYNAMIC) and size != 1:
                target[axis] = size
    broadcasts: list[Operation] = []
    for index, shape in enumerate((lhs, rhs)):
        if shape != tuple(target):
            broadcast = hlo.BroadcastInDimOp.to(tuple(target), op.operands[index], placed[index])
            op.operands[index] = broadcast.result
            broadcasts.append(broadcast)
    return broadcasts


def _may_be_implicit(op: object) -> bool:
    """A broadcast that the user wrote, and so named, keeps its line."""
    return (
        isinstance(op, hlo.BroadcastInDimOp)
        and written_name(op.result) is None
        and bool(op.result.uses)
        and not op.attributes
        and list(op.axes) == sorted(op.axes)
    )
