"""The part of the parser that reads ops and regions, in any spelling."""

import itertools
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnknownLoc
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.traits import IsolatedFromAbove
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from irkit.dialects import hal
from irkit.dialects.core.collector import reduced_gc
from irkit.dialects.core.errors import Error, UnsupportedError, clip, plural, suggestion
from irkit.dialects.core.limits import LimitError
from irkit.dialects.core.operation import insert_ops
from irkit.dialects.core.provenance import Origin, set_origin
from irkit.dialects.core.syntax import parse_located_argument
from irkit.dialects.flow import Flow
from irkit.dialects.iree.generations import (
    SHARED_NAMES,
    current_class,
    current_op_names,
    looks_current,
)
from irkit.dialects.spellings import hlo_text
from irkit.dialects.spellings.known import SPELLINGS
from irkit.dialects.spellings.spelling import Spelling
from irkit.dialects.text.attribute_parser import AttributeParser
from irkit.dialects.text.context import known_op_names
from irkit.dialects.text.repeated_ops import Line, RepeatedOps, line_at
from irkit.dialects.text.source import Source
from irkit.dialects.text.verifier import verify

# Today's MLIR writes these names too, so they say nothing about a text's age.
_UNDATED = ("call", "chlo.broadcast_compare", "return")
_OF_2020 = frozenset(op.name for op in (*Flow.operations, *hal.HAL.operations))


def parse_module(source: Source, context: Context) -> tuple[ModuleOp, str]:
    """A verified module, and the name of the spelling that it was written in."""
    if hlo_text.is_hlo(source.text):
        return _parse_hlo(source, context), hlo_text.NAME
    first = _FlowGeneration()
    try:
        return _parse_mlir(source, context, first)
    except Error as error:
        if first.is_current is not None and not isinstance(error, LimitError):
            with suppress(Error):
                return _parse_mlir(source, context, _FlowGeneration(not first.is_current))
        raise


@dataclass
class _FlowGeneration:
    is_current: bool | None = None
    """Decided at the first op whose name is in the flow of both 2020 and today."""


def _parse_mlir(source: Source, context: Context, flow: _FlowGeneration) -> tuple[ModuleOp, str]:
    with reduced_gc(), _reading(source, context) as parser:
        parser.flow = flow
        block = parser.parse_top_level()
        parser.require_defined()
    if isinstance(module := block.first_op, ModuleOp) and module is block.last_op:
        module.detach()
    else:
        module = ModuleOp(Region(block))
    verify(module, parser.repeated.copies)
    hal.warn_of_lost_executables(module)
    return module, parser.spelling_name()


def _parse_hlo(source: Source, context: Context) -> ModuleOp:
    from irkit.dialects.spellings.hlo_text.rules import read_module

    @cache
    def parse_attribute(text: str) -> Attribute:
        try:
            with _reading(Source(text), context) as parser:
                return parser.parse_attribute()
        except Error as error:
            raise ValueError(error.message) from error

    with reduced_gc():
        module = read_module(source, parse_attribute)
        verify(module)
    return module


def parse_fragment(source: Source, context: Context) -> tuple[Block, dict[str, SSAValue], str]:
    """Unverified ops, the values that they use but do not define, and their spelling."""
    with _reading(source, context) as parser:
        block = parser.parse_top_level()
    free = {
        f"{name}#{index}": value
        for name, values in parser.forward_ssa_references.items()
        for index, value in values.items()
    }
    return block, dict(free), parser.spelling_name()


@contextmanager
def _reading(source: Source, context: Context) -> Iterator["_Parser"]:
    """Turns whatever goes wrong into an `Error` with a place."""
    parser = None
    try:
        parser = _Parser(context, source)
        yield parser
    except ParseError as error:
        raise _from_parse_error(error, source) from None
    except Error as error:
        error.position = error.position or source.position(parser.op_start if parser else 0)
        raise
    except RecursionError:
        # Where xDSL itself goes down by recursion: in an affine map.
        position = source.position(parser.pos if parser else 0)
        raise UnsupportedError("this is nested too deep to be read", position) from None
    except Exception as error:
        # The constructors of xDSL's attributes and ops refuse bad input with any exception.
        cause = clip(str(error).partition("\n")[0], 200) or "this is malformed"
        raise Error(cause, source.position(parser.op_start if parser else 0)) from error


def _from_parse_error(error: ParseError, source: Source) -> Error:
    message, offset = error.msg[:1].lower() + error.msg[1:], error.span.start
    if offset >= len(source.text):
        message, offset = f"the text is cut off: {message}", len(source.text.rstrip())
    return Error(message, source.position(offset))


class _Parser(AttributeParser):
    def __init__(self, context: Context, source: Source) -> None:
        super().__init__(context, source)
        self.op_start = 0
        self.flow = _FlowGeneration()
        self.repeated = RepeatedOps()
        self._spellings = [spelling() for spelling in SPELLINGS]
        self._seen: dict[bool, str] = {}
        self._enclosing: list[type[Operation]] = [ModuleOp]
        self._argument_spans: dict[SSAValue, Span] = {}
        self._first_uses: dict[str, Span] = {}
        # xDSL copies its table of names at each region, and a chain's copy is of its head alone.
        self._scope: Any = ChainMap()
        self.ssa_values = self._scope

    def spelling_name(self) -> str:
        """That of the first HLO op or, without one, of the first op that shows its age."""
        return self._seen.get(True) or self._seen.get(False) or SPELLINGS[0].name

    def parse_top_level(self) -> Block:
        block = Block()
        while (kind := self._current_token.kind) is not MLIRTokenKind.EOF:
            if self.is_at_alias():
                self._parse_alias_def()
            elif kind is MLIRTokenKind.FILE_METADATA_BEGIN:
                self._parse_file_metadata_dictionary()
            elif self._at_op():
                block.add_ops(self._parse_ops())
            else:
                self.raise_error(f"expected an op, not '{clip(self._current_token.text, 20)}'")
        return block

    def _at_op(self) -> bool:
        kinds = (MLIRTokenKind.PERCENT_IDENT, MLIRTokenKind.BARE_IDENT, MLIRTokenKind.STRING_LIT)
        return self._current_token.kind in kinds

    def _parse_block(self) -> Block:
        """xDSL forgets where a block was defined if a branch named it first."""
        label = self._current_token
        block = super()._parse_block()
        self.blocks[label.text[1:]] = (block, label.span)
        return block

    def _parse_block_body(self, block: Block) -> None:
        while self._at_op():
            insert_ops(self._parse_ops(), block)
        if self._current_token.kind not in (MLIRTokenKind.R_BRACE, MLIRTokenKind.CARET_IDENT):
            self.raise_error("expected an op or '}'")

    def _parse_ops(self) -> list[Operation]:
        """One op of the text, after the ops that it implies."""
        start = self.op_start = self.pos
        state = (self._depth, self._enclosing[-1])
        line = line_at(self.source.text, start, self._scope, state)
        if line and line.result not in self.forward_ssa_references and (copy := self._repeat(line)):
            return [copy]
        bound = self._parse_op_result_list()
        name_start, is_generic = self.pos, self._current_token.kind is MLIRTokenKind.STRING_LIT
        name = self.parse_identifier_or_str_literal(" as the name of an op")
        if name.startswith("llvm.") and self._enclosing[-1] is ModuleOp and not bound:
            op = self.parse_opaque_op(name_start)
            set_origin(op, Origin(self.source.position(start)))
            return [op]
        op_type, spelling = self._look_up(name, name_start, is_generic)
        self._enclosing.append(op_type)
        self._parser_state.dialect_stack.append(op_type.dialect_name())
        if is_generic:
            op = self._parse_generic_operation(op_type)
        else:
            op = spelling.parse_custom(self, op_type)
            op.location = self.parse_optional_location() or op.location
        self._parser_state.dialect_stack.pop()
        self._enclosing.pop()
        self.op_start = start
        ops = spelling.normalize(op, name)
        position = self.source.position(start)
        for implied in ops[:-1]:
            set_origin(implied, Origin(position), op.location)
        set_origin(ops[-1], Origin(position, self._bind_results(ops[-1], bound, start)))
        if line and ops == [op] and self.pos == line.next_start:
            self.repeated.remember(line, op)
        return ops

    def _repeat(self, line: Line) -> Operation | None:
        if (op := self.repeated.copy(line)) is None:
            return None
        self._resume_from(line.location_start)
        origin = Origin(self.source.position(self.op_start), (line.result,))
        set_origin(op, origin, self.parse_optional_location() or UnknownLoc())
        (result,) = self._scope[line.result] = tuple(op.results)
        result.name_hint = None if line.result.isdigit() else line.result
        return op

    def _bind_results(
        self, op: Operation, bound: list[tuple[Span, int]], start: int
    ) -> tuple[str, ...]:
        count = sum(size for _, size in bound)
        if bound and count != len(op.results):
            self.raise_error(f"the op has {plural(len(op.results), 'result')}, not {count}", start)
        names: list[str] = []
        for span, size in bound:
            name = span.text[1:]
            self._register_ssa_definition(name, op.results[len(names) : len(names) + size], span)
            names += [name] if size == 1 else [f"{name}#{index}" for index in range(size)]
        return tuple(names)

    def _look_up(self, name: str, start: int, is_generic: bool) -> tuple[type[Operation], Spelling]:
        for spelling in self._spellings:
            if op_type := spelling.aliases.get(name):
                if name not in _UNDATED:
                    self._seen.setdefault(name.startswith(f"{spelling.name}."), spelling.name)
                return op_type, spelling
        if op_type := self._current_op(name):
            return op_type, self._spellings[0]
        op_type = self.ctx.get_optional_op(name, dialect_stack=self._parser_state.dialect_stack)
        if op_type is not None and (is_generic or op_type.name != "builtin.unregistered"):
            return op_type, self._spellings[0]
        aliases = [spelling.aliases for spelling in self._spellings]
        known = itertools.chain(known_op_names(self.ctx), current_op_names(name), *aliases)
        hint = suggestion(name, set(known))
        if is_generic and not hint:
            hint = "; --allow-unregistered-dialect keeps such an op as it is"
        raise UnsupportedError(f"unknown op '{clip(name)}'{hint}", self.source.position(start))

    def _current_op(self, name: str) -> type[Operation] | None:
        """The op of today's IREE, unless the text may be of 2020 and has one of that name."""
        if name in SHARED_NAMES and self.flow.is_current is None:
            self.flow.is_current = looks_current(self.source.text)
        is_old = not self.flow.is_current if name in SHARED_NAMES else name in _OF_2020
        op_type = None if is_old else current_class(name)
        return op_type if op_type and issubclass(op_type, Operation) else None

    def parse_optional_region(
        self, arguments: Sequence[Parser.Argument] | None = None
    ) -> Region | None:
        outer, outer_pending = self._scope, self.forward_ssa_references
        is_isolated = self._enclosing[-1].has_trait(IsolatedFromAbove, value_if_unregistered=False)
        inner: Any = ChainMap() if is_isolated else outer.new_child()
        self._scope = self.ssa_values = inner
        if is_isolated:
            self.forward_ssa_references = {}
        region = self.nested(super().parse_optional_region, arguments)
        if is_isolated:
            self.require_defined(inner, outer)
        self._scope = self.ssa_values = outer
        self.forward_ssa_references = outer_pending
        for block in () if region is None else region.blocks:
            for argument in block.args:
                span = self._argument_spans.pop(argument)
                set_origin(argument, Origin(self.source.position(span.start), (span.text[1:],)))
        return region

    def _parse_optional_block_arg_list(self, block: Block) -> Block | None:
        """xDSL inserts arguments one at a time, and copies all the others each time."""
        arguments = self.parse_optional_comma_separated_list(
            self.Delimiter.PAREN, lambda: parse_located_argument(self)
        )
        block._args = tuple(
            BlockArgument(argument.type, block, index, argument.location or UnknownLoc())
            for index, argument in enumerate(arguments or ())
        )
        for value, argument in zip(block.args, arguments or (), strict=True):
            self._register_ssa_definition(argument.name.text[1:], (value,), argument.name)
        return block

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        super()._register_ssa_definition(name, values, span)
        if values and isinstance(values[0], BlockArgument):
            self._argument_spans[values[0]] = span

    def resolve_operand(self, operand: UnresolvedOperand, type: Any) -> SSAValue[Any]:
        name = operand.operand_name
        if name not in self.ssa_values and name not in self.forward_ssa_references:
            self._first_uses[name] = operand.span
        return super().resolve_operand(operand, type)

    def require_defined(self, inside: Any = (), outside: Any = ()) -> None:
        for name in self.forward_ssa_references:
            hint = suggestion(f"%{name}", (f"%{known}" for known in inside))
            if name in outside:
                hint = " in this region, which is isolated from the values around it"
            self.raise_error(f"%{name} is not defined{hint}", self._first_uses[name])
