"""The part of the parser that reads types, constants, resources and locations."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    FileLineColLoc,
    FusedLoc,
    LocationAttr,
    NoneAttr,
    TensorType,
    VectorType,
)
from xdsl.ir import Attribute, TypeAttribute
from xdsl.parser import Parser, ParserState
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRTokenKind

from irkit.dialects.elements import has_dtype
from irkit.dialects.tensors import DYNAMIC, stored_apart, tensor_type
from irkit.dialects.text import dense_reader
from irkit.dialects.text.lexer import SPACE, Lexer
from irkit.dialects.text.locations import location_range
from irkit.dialects.text.source import Source

NESTING_LIMIT = 64
RANK_LIMIT = 32

_PLAIN_TENSOR = re.compile(r"tensor<[\w?]*+>", re.ASCII)
_HEX_BODY = re.compile(rf'<{SPACE}"0x([^"\n]*+)"{SPACE}>')
_LITERAL_BODY = re.compile(r'<((?:[^<>"{}/]++|//[^\n]*+)*+)>')
_LOCATION_ALIAS = re.compile(r"^[ \t]*+(#[\w$.-]++) *+= *+(?=loc\()", re.MULTILINE)
_RESOURCE = re.compile(r'(?:"([^"\n]*+)"|\b([\w$.]++))\s*+:\s*+"0x([^"\n]*+)"')
_RESOURCE_HEADER_BYTES = 4  # the alignment


class AttributeParser(Parser):
    def __init__(self, context: Context, source: Source) -> None:
        super().__init__(context, "", source.name)
        self.source = source
        self._parser_state = ParserState(Lexer(Input(source.text, source.name)))
        self._depth = 0
        self._types: dict[str, TypeAttribute] = {}
        self._literals: dict[tuple[str, int], DenseIntOrFPElementsAttr] = {}
        # Both of these stand at the end of a file, after their uses.
        self._resources = self._find_resources()
        self._alias_ends: dict[int, int] = {}
        self._read_location_aliases()

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._depth == NESTING_LIMIT:
            self.raise_error(f"this is nested more than {NESTING_LIMIT} deep")
        self._depth += 1
        yield
        self._depth -= 1

    def parse_optional_attribute(self) -> Attribute | None:
        with self.nested():
            return super().parse_optional_attribute()

    def parse_optional_type(self) -> TypeAttribute | None:
        match = _PLAIN_TENSOR.match(self.source.text, self.pos)
        if match is not None and (known := self._types.get(match[0])) is not None:
            self._resume_from(match.end())
            return known
        start = self.pos
        with self.nested():
            type = super().parse_optional_type()
        if isinstance(type, TensorType):
            shape = type.get_shape()
            if len(shape) > RANK_LIMIT or any(size >= 2**63 for size in shape):
                self.raise_error(f"a tensor has at most {RANK_LIMIT} axes of 63 bits each", start)
            if match is not None:
                type = self._types[match[0]] = tensor_type(shape, type.element_type)
        return type

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> DenseIntOrFPElementsAttr:
        start, text = self.pos, self.source.text
        body = _HEX_BODY.match(text, start) or _LITERAL_BODY.match(text, start)
        if body is None:
            self.raise_error('expected <"0x...">, or elements between < and >')
        self._resume_from(body.end())
        dense_type = self._parse_constant_type() if type is None else type
        if not isinstance(dense_type, TensorType) or not has_dtype(dense_type.element_type):
            self._resume_from(start)
            return super().parse_dense_int_or_fp_elements_attr(type)
        try:
            if body.re is _HEX_BODY:
                return dense_reader.read_hex(body[1], dense_type)
            key = (body[1], id(dense_type))
            if key not in self._literals:
                self._literals[key] = dense_reader.read_literal(body[1], dense_type)
            return self._literals[key]
        except ValueError as error:
            self.raise_error(str(error), start)

    def _parse_constant_type(self) -> Attribute:
        self.parse_punctuation(":", " and the constant's type")
        start = self.pos
        type = self.parse_type()
        if not isinstance(type, TensorType | VectorType) or DYNAMIC in type.get_shape():
            self.raise_error("a constant's type must be a tensor of static shape", start)
        return type

    def _find_resources(self) -> dict[str, tuple[int, int]]:
        text = self.source.text
        if not text[-4096:].rstrip().endswith("#-}"):
            return {}
        entries = _RESOURCE.finditer(text, max(0, text.rfind("{-#")))
        return {entry[1] or entry[2]: entry.span(3) for entry in entries}

    def _parse_builtin_dense_resource_attr(self) -> Any:
        """xDSL keeps resources in one table for the whole process; here they become constants."""
        with self.in_angle_brackets():
            name = self.parse_identifier_or_str_literal()
        type = self._parse_constant_type()
        if name not in self._resources:
            return stored_apart(name, type)
        start, stop = self._resources[name]
        try:
            digits = self.source.text[start:stop]
            return dense_reader.read_hex(digits, type, skip=_RESOURCE_HEADER_BYTES)
        except ValueError as error:
            self.raise_error(str(error), start)

    def _parse_file_metadata_dictionary(self) -> None:
        end = self.source.text.find("#-}", self.pos)
        if end < 0:
            self.raise_error("this section is never closed")
        self._resume_from(end + len("#-}"))

    def _read_location_aliases(self) -> None:
        start = self.pos
        for alias in _LOCATION_ALIAS.finditer(self.source.text):
            self._resume_from(alias.start(1))
            self._parse_alias_def()
            self._alias_ends[alias.start(1)] = self.pos
        self._resume_from(start)

    def _parse_alias_def(self) -> None:
        if self.pos in self._alias_ends:
            self._resume_from(self._alias_ends[self.pos])
        else:
            super()._parse_alias_def()

    def _parse_location(self) -> LocationAttr:
        with self.nested():
            if self.parse_optional_keyword("fused"):
                return self._parse_fused_location()
            location = super()._parse_location()
        if isinstance(location, FileLineColLoc) and self.parse_optional_keyword("to"):
            line = self.parse_optional_integer()
            self.parse_punctuation(":")
            return location_range(
                location, f"{'' if line is None else line}:{self.parse_integer()}"
            )
        return location

    def _parse_fused_location(self) -> LocationAttr:
        metadata: Attribute = NoneAttr()
        if self._current_token.kind is MLIRTokenKind.LESS:
            with self.in_angle_brackets():
                metadata = self.parse_attribute()
        parts = self.parse_comma_separated_list(self.Delimiter.SQUARE, self._parse_location)
        return FusedLoc(tuple(parts), metadata)
