"""Today's spelling, which is also the ops' own."""

from typing import Any

import numpy as np
from xdsl.dialects import arith, func
from xdsl.dialects.builtin import (
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IndexType,
    ModuleOp,
    TensorType,
)
from xdsl.ir import Attribute, Dialect, Operation
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.printer import Printer

from irkit.dialects import hlo
from irkit.dialects.check import CheckOp
from irkit.dialects.core.constraints import require
from irkit.dialects.core.tensors import (
    constant_type,
    element_of,
    from_numpy,
    size_of,
    tensor_type,
    to_numpy,
)
from irkit.dialects.hlo.attributes import bool_array, int_array
from irkit.dialects.iree.generations import CurrentOp, is_current
from irkit.dialects.spellings.spelling import Spelling
from irkit.dialects.upstream.extension import COMPLETED, ExtendedOp
from irkit.dialects.upstream.functions import parse_function, print_function

__all__ = ["StableHLO"]

# Family base classes are exported too, but have no name.
_DEFINED = [item for item in vars(hlo).values() if isinstance(item, type) and "name" in vars(item)]

StableHLO = Dialect(
    "stablehlo",
    [item for item in _DEFINED if issubclass(item, Operation)],
    [item for item in _DEFINED if issubclass(item, Attribute)],
)

_LONGEST_ARRAY = 1024


def property_class(op: IRDLOperation, name: str) -> type[Attribute]:
    """The class of attribute that an op's definition asks for under this name."""
    definition = op.get_irdl_definition().properties.get(name)
    return next(iter((definition and definition.constr.get_bases()) or ()), Attribute)


class StableHloSpelling(Spelling):
    name = "stablehlo"
    aliases = {  # noqa: RUF012
        **{op.name: op for op in StableHLO.operations},
        "func.func": func.FuncOp,
        "arith.constant": arith.ConstantOp,
    }

    _is_current: bool | None = None
    _is_past_hlo: bool | None = None

    def parse_custom(self, parser: Parser, op_type: type[Operation]) -> Operation:
        return parse_function(parser) if op_type is func.FuncOp else op_type.parse(parser)

    def normalize(self, op: Operation, name: str) -> list[Operation]:
        if isinstance(op, hlo.HloOp):
            _tensors_to_arrays(op)
        elif isinstance(op, ExtendedOp):
            return [op.or_xdsl_form()]
        elif isinstance(op, arith.ConstantOp) and [TensorType] == [*map(type, op.result_types)]:
            constant = hlo.ConstantOp.create(
                result_types=op.result_types,
                properties=op.properties,
                attributes=op.attributes,
                location=op.location,
            )
            return [constant]
        return [op]

    def manner(self, op: Operation) -> object:
        if type(self) is not StableHloSpelling:
            return None
        return isinstance(op, hlo.ConstantOp) and self._is_arith_constant(op)

    def print_op(self, printer: Printer, op: Operation) -> bool:
        if isinstance(op, CurrentOp):
            return False
        if isinstance(op, func.FuncOp):
            printer.print_string(op.name)
            print_function(printer, op, visibility_keyword=True)
        elif isinstance(op, CheckOp) and self._is_for_iree(op):
            printer.print_string(op.name)
            op.print_parenthesized(printer)
        elif isinstance(op, ModuleOp | func.ReturnOp | func.CallOp) and _is_in_its_dialect(op):
            # MLIR leaves out the dialect where it is the default one.
            printer.print_string(op.name.partition(".")[2])
            op.print(printer)
        elif isinstance(op, hlo.ConstantOp) and self._is_arith_constant(op):
            printer.print_string("arith.constant")
            printer.print_op_attributes(op.attributes)
            printer.print_string(" ")
            printer.print_attribute(op.value)
        elif isinstance(op, hlo.WhileOp) and not op.fits_custom_form:
            printer.print_string(f'"{op.name}"')
            printer.print_op_with_default_format(op)
        else:
            return False
        return True

    def _is_arith_constant(self, op: hlo.ConstantOp) -> bool:
        """It is written so where StableHLO has no such type, or is no longer in the program."""
        if self._is_past_hlo is None:
            root = op.get_toplevel_object()
            self._is_past_hlo = isinstance(root, Operation) and _is_past_hlo(root)
        is_index = isinstance(element_of(op.result), IndexType)
        return (self._is_past_hlo or is_index) and constant_type(op.value) == op.result.type

    def _is_for_iree(self, op: CheckOp) -> bool:
        """IREE's tools and StableHLO's each read only their own form of a check."""
        if self._is_current is None:
            root = op.get_toplevel_object()
            self._is_current = isinstance(root, Operation) and is_current(root)
        return self._is_current or "atol" in op.properties


def _is_in_its_dialect(op: Operation) -> bool:
    parent = op.parent_op()
    is_default = isinstance(op, ModuleOp) or isinstance(parent, func.FuncOp)
    return is_default and not isinstance(parent, CurrentOp)


def _is_past_hlo(root: Operation) -> bool:
    dialects: set[str] = set()
    for op in root.walk():
        if isinstance(op, hlo.HloOp) and not isinstance(op, hlo.ConstantOp):
            return False
        if not isinstance(op, arith.ConstantOp):
            dialects.add(op.dialect_name())
    return not dialects.isdisjoint((*COMPLETED, "util", "iree_linalg_ext"))


def array_to_tensor(array: DenseArrayBase[Any]) -> Attribute:
    return from_numpy(np.array(array.get_values()), tensor_type([len(array)], array.elt_type))


def _tensors_to_arrays(op: hlo.HloOp) -> None:
    """Until 2024, a list of integers was written `dense<[1, 2]> : tensor<2xi64>`."""
    for name, value in op.properties.items():
        if (
            isinstance(value, DenseIntOrFPElementsAttr)
            and property_class(op, name) is DenseArrayBase
        ):
            require(size_of(value.type) <= _LONGEST_ARRAY, f"{name} is longer than any rank")
            array = to_numpy(value)
            require(array.dtype.kind in "biu", f"{name} must hold integers")
            make = bool_array if array.dtype.kind == "b" else int_array
            op.properties[name] = make(array.reshape(-1).tolist())
