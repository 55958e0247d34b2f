"""How an accelerator is to compute a dot. irkit keeps the request, and sums in f32 or wider."""

from dataclasses import dataclass, fields
from typing import Any

from xdsl.ir import Attribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

__all__ = ["DotAlgorithmAttr"]


@dataclass(frozen=True)
class DotAlgorithm:
    lhs_precision_type: Attribute
    rhs_precision_type: Attribute
    accumulation_type: Attribute
    lhs_component_count: int
    rhs_component_count: int
    num_primitive_operations: int
    allow_imprecise_accumulation: bool


@irdl_attr_definition
class DotAlgorithmAttr(Data[DotAlgorithm]):
    name = "stablehlo.dot_algorithm"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> DotAlgorithm:
        def count() -> int:
            start = parser.pos
            if (value := parser.parse_integer(allow_boolean=False)) <= 0:  # (C22) to (C24)
                parser.raise_error(f"an algorithm's counts must be positive, not {value}", start)
            return value

        readers: dict[Any, Any] = {
            Attribute: parser.parse_type,
            int: count,
            bool: parser.parse_boolean,
        }
        values: list[Any] = []
        with parser.in_angle_brackets():
            for field in fields(DotAlgorithm):
                if values:
                    parser.parse_punctuation(",")
                parser.parse_keyword(field.name)
                parser.parse_punctuation("=")
                values.append(readers[field.type]())
        return DotAlgorithm(*values)

    def print_parameter(self, printer: Printer) -> None:
        entries = (
            f"{name} = {str(value).lower() if isinstance(value, bool) else value}"
            for name, value in vars(self.data).items()
        )
        printer.print_string(f"<{', '.join(entries)}>")
