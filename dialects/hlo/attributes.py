"""The attributes of HLO ops, and their values as plain Python."""

import dataclasses
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from xdsl.dialects.builtin import (
    I1,
    I64,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    i1,
    i64,
)
from xdsl.ir import Data, SpacedOpaqueSyntaxAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from irkit.dialects.core.constraints import require
from irkit.dialects.core.errors import suggestion
from irkit.dialects.core.tensors import from_numpy, to_numpy

__all__ = ["PrecisionAttr"]

Ints = tuple[int, ...]
Pairs = tuple[tuple[int, int], ...]
IntArray = DenseArrayBase[I64]
BoolArray = DenseArrayBase[I1]
Int = IntegerAttr[I64]


def int_array(values: Iterable[int]) -> IntArray:
    return DenseArrayBase.from_list(i64, list(values))


def bool_array(values: Iterable[int]) -> BoolArray:
    return DenseArrayBase.from_list(i1, [int(bool(value)) for value in values])


def int_attr(value: int) -> Int:
    return IntegerAttr(value, i64)


def pairs_attr(pairs: Iterable[Iterable[int]]) -> DenseIntOrFPElementsAttr:
    return from_numpy(np.array([list(pair) for pair in pairs], np.int64).reshape(-1, 2))


def ints(attribute: IntArray | BoolArray | None, default: Ints = ()) -> Ints:
    """The values of an array attribute; an absent or empty one means the default."""
    if attribute is None:
        return default
    if (values := getattr(attribute, "_irkit_values", None)) is None:  # xDSL unpacks them anew
        values = vars(attribute)["_irkit_values"] = tuple(attribute.get_values())
    return values or default


def pairs(attribute: DenseIntOrFPElementsAttr | None, count: int) -> Pairs:
    """Low and high padding for `count` axes."""
    if attribute is None:
        return ((0, 0),) * count
    if attribute.get_shape() != (count, 2) or attribute.get_element_type() != i64:
        raise VerifyException(f"padding must be a tensor<{count}x2xi64>, not a {attribute.type}")
    return tuple((low, high) for low, high in to_numpy(attribute).tolist())


RecordT = TypeVar("RecordT")


class RecordAttr(Data[RecordT], Generic[RecordT]):
    """`<name = 1, other = [2, 3]>`, held as a frozen dataclass of integers and tuples of them.

    A field with a default may be left out, and is not printed while it has that value.
    """

    RECORD: ClassVar[type[Any]]

    @classmethod
    def record(cls, values: Mapping[str, int | Ints]) -> RecordT:
        fields = {field.name: field for field in dataclasses.fields(cls.RECORD)}
        for name, value in values.items():
            if name not in fields:
                raise VerifyException(f"unknown field '{name}'{suggestion(name, fields)}")
            is_int = fields[name].type is int
            expected = "an integer" if is_int else "a list of integers"
            require(isinstance(value, int) == is_int, f"{name} must be {expected}")
        for name, field in fields.items():
            require(
                name in values or field.default is not dataclasses.MISSING, f"{name} is missing"
            )
        return cls.RECORD(**values)

    @classmethod
    def parse_fields(cls, parser: AttrParser) -> RecordT:
        values: dict[str, int | Ints] = {}
        while (name := parser.parse_optional_identifier()) is not None:
            if name in values:
                parser.raise_error(f"{name} is given twice")
            parser.parse_punctuation("=")
            items = parser.parse_optional_comma_separated_list(
                parser.Delimiter.SQUARE, parser.parse_integer
            )
            values[name] = parser.parse_integer() if items is None else tuple(items)
            if parser.parse_optional_punctuation(",") is None:
                break
        try:
            return cls.record(values)
        except VerifyException as error:
            parser.raise_error(str(error))

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> RecordT:
        with parser.in_angle_brackets():
            return cls.parse_fields(parser)

    def print_fields(self, printer: Printer) -> None:
        printer.print_list(
            (
                f"{field.name} = {value if isinstance(value, int) else list(value)}"
                for field in dataclasses.fields(self.RECORD)
                if (value := getattr(self.data, field.name)) != field.default
            ),
            printer.print_string,
        )

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            self.print_fields(printer)


EnumT = TypeVar("EnumT", bound=StrEnum)


class EnumAttr(Data[EnumT], SpacedOpaqueSyntaxAttribute, Generic[EnumT]):
    """`#stablehlo<precision HIGH>`; within an op's own syntax, the keyword alone.

    MHLO writes some as `#mhlo.rng_algorithm<PHILOX>`.
    """

    ENUM: ClassVar[Any]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> EnumT:
        is_bracketed = parser.parse_optional_punctuation("<")
        choice = parser.parse_str_enum(cls.ENUM)
        if is_bracketed:
            parser.parse_punctuation(">")
        return choice

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data.value)


class Precision(StrEnum):
    DEFAULT = "DEFAULT"
    HIGH = "HIGH"
    HIGHEST = "HIGHEST"


@irdl_attr_definition
class PrecisionAttr(EnumAttr[Precision]):
    name = "stablehlo.precision"
    ENUM: ClassVar = Precision
