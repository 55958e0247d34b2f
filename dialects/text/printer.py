"""IR to text, in any spelling."""

import io
import math
import re
from typing import IO

from xdsl.dialects.builtin import (
    AnyFloat,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    LocationAttr,
    ModuleOp,
    NoneAttr,
    StringAttr,
    TensorType,
    UnknownLoc,
    UnregisteredAttr,
    UnregisteredOp,
)
from xdsl.ir import Attribute, Block, BlockArgument, Operation, SSAValue
from xdsl.printer import Printer
from xdsl.traits import IsTerminator

from irkit.dialects import hal
from irkit.dialects.core.collector import reduced_gc
from irkit.dialects.core.diagnostics import note
from irkit.dialects.core.errors import UnsupportedError, UsageError, suggestion
from irkit.dialects.core.provenance import Located, user_location
from irkit.dialects.core.tensors import ELIDED, is_static, stored_apart
from irkit.dialects.core.uses import operands_of
from irkit.dialects.core.walk import ops_of
from irkit.dialects.interfaces import StoredValueOpInterface, get_trait
from irkit.dialects.spellings import hlo_text
from irkit.dialects.spellings.known import SPELLINGS
from irkit.dialects.spellings.spelling import Spelling
from irkit.dialects.text.dense_writer import write_elements, write_numbers
from irkit.dialects.text.line_forms import LineForms, form_key, line_form
from irkit.dialects.text.locations import parts_of, print_location
from irkit.dialects.text.names import name_values
from irkit.dialects.text.scalars import nan_bytes
from irkit.dialects.upstream.opaque import OpaqueOp, TypedOpaqueAttr

_SPELLINGS = {spelling.name: spelling for spelling in SPELLINGS} | {"generic": Spelling}
# HLO text is written a whole module at a time, so an op by itself is shown as StableHLO.
_SPELLINGS[hlo_text.NAME] = SPELLINGS[0]
SYNTAXES = tuple(_SPELLINGS)

_NONE = NoneAttr()
_NEEDS_NO_ESCAPE = re.compile(r"[ !#-\[\]-~]*+")


def spelling_named(syntax: str) -> Spelling:
    if syntax not in _SPELLINGS:
        raise UsageError(f"unknown syntax '{syntax}'{suggestion(syntax, SYNTAXES)}")
    return _SPELLINGS[syntax]()


def print_module(
    module: ModuleOp, stream: IO[str], syntax: str, *, elide_above: int | None = None
) -> int:
    """Gives the number of constants left out for having more than `elide_above` elements."""
    if syntax == hlo_text.NAME:
        try:
            return print_hlo(module, stream, elide_above)
        except UnsupportedError as error:
            note(f"printing MLIR, since {error.message}")
    with reduced_gc():
        printer = SpellingPrinter(stream, syntax, name_values(module), elide_above)
        printer.print_op(module)
    printer.print_location_aliases()
    stream.write("\n")
    return printer.elided


def print_hlo(module: ModuleOp, stream: IO[str], elide_above: int | None) -> int:
    """Writes nothing if it refuses."""
    from irkit.dialects.spellings.hlo_text.instructions import written_module

    with reduced_gc():
        writer = written_module(module, elide_above)
    writer.write(stream)
    return writer.elided


class SpellingPrinter(Printer):
    def __init__(
        self,
        stream: IO[str],
        syntax: str,
        names: dict[SSAValue, str],
        elide_above: int | None,
        forms: LineForms | None = None,
    ) -> None:
        """Printers of one syntax and one `elide_above` may share their `forms`."""
        super().__init__(stream, print_generic_format=syntax == "generic")
        self.elided = 0
        self._spelling = spelling_named(syntax)
        self._names = names
        self._forms = {} if forms is None else forms
        self._pieces: list[str | SSAValue] | None = None
        """Where the text goes while a form is made."""
        self._elide_above = elide_above
        self._may_elide = False
        self._type_texts: dict[int, tuple[str, Attribute]] = {}
        self._aliases: dict[int, tuple[str, Attribute]] = {}

    def print_ssa_value(self, value: SSAValue) -> str:
        name = self._names[value]
        if self._pieces is None:
            self.print_string(f"%{name}")
        else:
            self._pieces.append(value)
        return name

    def print_string(self, text: str, *, indent: int | None = None) -> None:
        """Without the count of columns, which only xDSL's own messages need."""
        if "\n" not in text:
            self._write(text)
        elif text == "\n" and indent is None:
            self._write("\n" + " " * (self._indent * self.indent_num_spaces))
        else:
            super().print_string(text, indent=indent)

    def _write(self, content: str) -> None:
        if self._pieces is None:
            self.stream.write(content)
        else:
            self._pieces.append(content)

    def _print_results(self, op: Operation) -> None:
        if op.results:
            group, is_group, _ = self._names[next(iter(op.results))].partition("#")
            if is_group:
                self.print_string(f"%{group}:{len(op.results)}")
            elif len(op.results) == 1:
                self.print_string(f"%{group}")
            else:
                self.print_list(op.results, self.print_ssa_value)
            self.print_string(" = ")

    def _populate_block_name(self, block: Block, block_index: int | None = None) -> None:
        # xDSL's suffixes for hinted names can collide.
        self._blocks[block] = f"bb{block_index or 0}"

    def print_block(
        self, block: Block, print_block_args: bool = True, print_block_terminator: bool = True
    ) -> None:
        if print_block_args:
            self.print_string("\n")
            self.print_block_name(block)
            if block.args:
                with self.in_parens():
                    self.print_list(block.args, self.print_block_argument)
            self.print_string(":")
        with self.indented():
            for op in ops_of(block):
                is_shown = print_block_terminator or not get_trait(op, IsTerminator)
                if is_shown and not self._spelling.is_implicit(op):
                    self.print_string("\n")
                    self.print_op(op)

    def print_block_argument(self, arg: BlockArgument, print_type: bool = True) -> None:
        super().print_block_argument(arg, print_type)
        if print_type:
            self._print_location_of(arg)

    def print_op(self, op: Operation) -> None:
        self._print_results(op)
        if (form := self._form_of(op)) is None:
            self._print_from_name(op)
        else:
            self.print_string(form.format(*map(self._names.__getitem__, operands_of(op))))
        self._print_location_of(op)

    def _form_of(self, op: Operation) -> str | None:
        if self._pieces is not None or (key := form_key(op, self._spelling)) is None:
            return None
        if (form := self._forms.get(key)) is None:
            elided, self._pieces = self.elided, []
            try:
                self._print_from_name(op)
                form = self._forms[key] = line_form(
                    op, self._pieces if self.elided == elided else None
                )
            finally:
                self.elided, self._pieces = elided, None
        return form.text

    def _print_from_name(self, op: Operation) -> None:
        self._may_elide = isinstance(op, StoredValueOpInterface | hal.BinaryOp)
        if isinstance(op, UnregisteredOp):
            self._print_unregistered(op)
        elif isinstance(op, OpaqueOp):
            self._print_opaque(op)
        elif self._spelling.print_op(self, op):
            pass
        elif self.print_generic_format or type(op).print is Operation.print:
            self.print_string(f'"{op.name}"')
            self.print_op_with_default_format(op)
        else:
            self.print_string(op.name)
            op.print(self)

    def _print_unregistered(self, op: UnregisteredOp) -> None:
        name = op.op_name
        self.print_attribute(name)
        del op.attributes["op_name__"]
        try:
            self.print_op_with_default_format(op)
        finally:
            op.attributes["op_name__"] = name

    def _print_opaque(self, op: OpaqueOp) -> None:
        for piece in op.pieces:
            if isinstance(piece, StringAttr):
                self.print_string(piece.data, indent=0)
            elif isinstance(piece, LocationAttr):
                self.print_location(piece)

    def print_float(self, value: float, type: AnyFloat) -> None:
        if math.isnan(value):
            self.print_string(f"0x{nan_bytes(value, type)[::-1].hex()}")
        else:
            super().print_float(value, type)

    def print_attribute(self, attribute: Attribute) -> None:
        if type(attribute) is TensorType and is_static(attribute) and attribute.encoding == _NONE:
            self._print_tensor_type(attribute)
        elif isinstance(attribute, DenseIntOrFPElementsAttr):
            self._print_dense(attribute)
        elif isinstance(attribute, DenseResourceAttr):
            self.print_string("dense_resource")
            with self.in_angle_brackets():
                self.print_identifier_or_string_literal(attribute.resource_handle)
            self.print_string(" : ")
            self.print_attribute(attribute.type)
        elif isinstance(attribute, DenseArrayBase) and isinstance(attribute.elt_type, AnyFloat):
            words = ", ".join(write_numbers(attribute.data.data, attribute.elt_type))
            self.print_string(f"array<{attribute.elt_type}{': ' if words else ''}{words}>")
        elif isinstance(attribute, UnregisteredAttr):
            # Its lines keep their own indentation.
            self.print_string(str(attribute), indent=0)
        elif isinstance(attribute, TypedOpaqueAttr):
            self.print_list(attribute.parameters, self.print_attribute, " : ")
        elif isinstance(attribute, StringAttr) and _NEEDS_NO_ESCAPE.fullmatch(attribute.data):
            self.print_string(f'"{attribute.data}"')
        elif isinstance(attribute, LocationAttr):
            # MLIR lets only the location of an op or an argument use an alias that comes later.
            self.print_string("loc(")
            self._write_out(attribute)
            self.print_string(")")
        elif attribute.name.startswith("stablehlo.") and (
            text := self._spelling.attribute_text(attribute)
        ):
            self.print_string(text)
        else:
            super().print_attribute(attribute)

    def _print_tensor_type(self, type: Attribute) -> None:
        """Half of a dump is a few types, over and over."""
        if id(type) not in self._type_texts:
            self._type_texts[id(type)] = (str(type), type)
        self.print_string(self._type_texts[id(type)][0])

    def _print_dense(self, attribute: DenseIntOrFPElementsAttr) -> None:
        limit = self._elide_above if self._may_elide else None
        if limit is not None and len(attribute) > max(1, limit):
            self.elided += 1
            self.print_attribute(stored_apart(ELIDED, attribute.type))
            return
        self.print_string("dense<")
        for piece in write_elements(attribute):
            self.print_string(piece)
        self.print_string("> : ")
        self.print_attribute(attribute.type)

    def _print_location_of(self, node: Located) -> None:
        if not isinstance(location := user_location(node), UnknownLoc):
            self.print_string(" ")
            self.print_location(location)

    def print_location(self, location: Attribute) -> None:
        """Of an op or an argument."""
        self.print_string(f"loc({self._alias_of(location)})")

    def _write_out(self, location: Attribute) -> None:
        print_location(self, location, self._write_out)

    def _alias_of(self, location: Attribute) -> str:
        """Locations share their parts, so written out in place they could grow exponentially.

        Parts are numbered first, since an alias may use only those that stand above it.
        """
        pending = [location]
        while pending:
            parts = [part for part in parts_of(pending[-1]) if id(part) not in self._aliases]
            if parts:
                pending += reversed(parts)
            elif id(done := pending.pop()) not in self._aliases:
                self._aliases[id(done)] = (f"#loc{len(self._aliases)}", done)
        return self._aliases[id(location)][0]

    def print_location_aliases(self) -> None:
        for alias, location in self._aliases.values():
            self.print_string(f"\n{alias} = loc(")
            print_location(self, location, lambda part: self.print_string(self._alias_of(part)))
            self.print_string(")")


def attribute_text(attribute: Attribute) -> str:
    stream = io.StringIO()
    SpellingPrinter(stream, "stablehlo", {}, None).print_attribute(attribute)
    return stream.getvalue()
