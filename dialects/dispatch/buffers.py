"""Arenas, the views that divide them, and the launches that write to views."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    I64,
    DenseArrayBase,
    FlatSymbolRefAttrConstr,
    IntegerAttr,
    IntegerType,
    MemRefType,
    NoneAttr,
    SymbolRefAttr,
    TensorType,
    UnitAttr,
    i64,
)
from xdsl.ir import (
    Attribute,
    Block,
    BlockArgument,
    Operation,
    OpResult,
    ParametrizedAttribute,
    SSAValue,
    TypeAttribute,
)
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryAllocEffect, MemoryReadEffect, MemoryWriteEffect
from xdsl.utils.exceptions import VerifyException

from irkit.dialects.core.constraints import require, require_length, require_types
from irkit.dialects.core.operation import Op
from irkit.dialects.core.symbols import Symbols, SymbolUser
from irkit.dialects.core.tensors import (
    byte_size,
    dtype_of,
    element_of,
    is_static,
    shape_of,
    tensor_type,
)
from irkit.dialects.dispatch.kernels import KernelOp
from irkit.dialects.interfaces import CallOpInterface, DispatchLike, IdentityLike


@irdl_attr_definition
class ArenaType(ParametrizedAttribute, TypeAttribute):
    name = "dispatch.arena"


def is_buffer(value: SSAValue) -> bool:
    return isinstance(value.type, MemRefType)


def as_buffer(type: Attribute) -> MemRefType:
    return _buffer_type(element_of(type), shape_of(type))


_buffer_type = lru_cache(4096)(MemRefType)

# A schedule repeats a few of each, and xDSL verifies each attribute that it makes.
_symbol = lru_cache(4096)(SymbolRefAttr)
_offset = lru_cache(4096)(lambda offset: IntegerAttr(offset, i64))
_array = lru_cache(4096)(lambda bits, values: DenseArrayBase.from_list(IntegerType(bits), values))


def as_tensor(type: Attribute) -> Attribute:
    return tensor_type(shape_of(type), element_of(type)) if isinstance(type, MemRefType) else type


@irdl_op_definition
class ArenaOp(IRDLOperation):
    """`dispatch.arena 4096 [scratch]`: that many bytes, for the launches of one block.

    Those within the block's `dispatch.while`, `dispatch.if` and `dispatch.case` ops are among them.
    """

    name = "dispatch.arena"

    size = prop_def(IntegerAttr[I64])
    scratch = opt_prop_def(UnitAttr)
    result = result_def(ArenaType)
    traits = traits_def(MemoryAllocEffect())
    assembly_format = "$size (`scratch` $scratch^)? attr-dict"

    def __init__(self, size: int, *, scratch: bool = False) -> None:
        super().__init__(
            properties={"size": IntegerAttr(size, i64), "scratch": UnitAttr() if scratch else None},
            result_types=[ArenaType()],
        )

    def verify_(self) -> None:
        require(self.size.value.data >= 0, "the size must not be negative")
        message = "it must stand outside the loop or branch, whose views are of the arena around it"
        require(not isinstance(self.parent_op(), ControlOp), message)


@irdl_op_definition
class ViewOp(Op):
    """`dispatch.view %arena[offset] : memref<...>`: a row-major buffer at a byte offset.

    One launch writes it, and it is live from there to its last use.
    """

    name = "dispatch.view"

    arena = operand_def(ArenaType)
    offset = prop_def(IntegerAttr[I64])
    result = result_def(MemRefType)
    # Two views of the same bytes are two buffers, so `cse` must not merge them.
    traits = traits_def(MemoryAllocEffect())
    assembly_format = "$arena `` `[` $offset `]` attr-dict `:` type($result)"

    def __init__(self, arena: SSAValue, offset: int, contents: Attribute) -> None:
        self.set_parts([arena], [as_buffer(contents)], offset=_offset(offset))

    @property
    def extent(self) -> tuple[int, int]:
        """Its first byte, and the one after its last."""
        start = self.offset.value.data
        return start, start + byte_size(self.result)

    @property
    def place(self) -> tuple[SSAValue, int, Attribute]:
        """Equal for two views that are the very same bytes."""
        return self.arena, self.offset.value.data, self.result.type

    def verify_(self) -> None:
        type, arena = self.result.type, self.arena.owner
        if not isinstance(arena, ArenaOp) or arena.parent is not schedule_of(self):
            raise VerifyException("its arena must be a dispatch.arena of the same block")
        require(is_static(as_tensor(type)), "its shape must be static")
        require(isinstance(type.layout, NoneAttr), "it must be row-major, with no layout")
        (start, stop), size = self.extent, arena.size.value.data
        require(start >= 0 and stop <= size, f"bytes {start} to {stop} leave an arena of {size}")
        alignment = dtype_of(type).itemsize
        require(start % alignment == 0, f"offset {start} is no multiple of {alignment}")


class ViewUserOp(Op):
    """Only these may take a view, and a schedule keeps them in their order."""


class ControlOp(ViewUserOp):
    """A loop or a branch. Its regions use the arenas and the views around it."""

    def tied_value(self, index: int) -> SSAValue | None:
        """The buffer whose bytes a result is, and a region's argument of that index too."""
        raise NotImplementedError


def schedule_of(op: Operation) -> Block | None:
    """The block whose arenas an op can use."""
    while isinstance(outer := op.parent_op(), ControlOp):
        op = outer
    return op.parent


def view_of(buffer: SSAValue | None) -> ViewOp | None:
    """The view that says where a buffer lies, also if a loop or a branch hands it on."""
    while isinstance(buffer, BlockArgument | OpResult):
        op = buffer.block.parent_op() if isinstance(buffer, BlockArgument) else buffer.op
        if not isinstance(op, ControlOp):
            return op if isinstance(op, ViewOp) else None
        buffer = op.tied_value(buffer.index)
    return None


def lie_together(first: SSAValue, second: SSAValue) -> bool:
    views = view_of(first), view_of(second)
    return views[0] is not None and views[1] is not None and views[0].place == views[1].place


@irdl_op_definition
class ReadOp(ViewUserOp, IdentityLike):
    """`dispatch.read %view : memref<...> -> tensor<...>`: a copy that outlives the view."""

    name = "dispatch.read"

    view = operand_def(MemRefType)
    result = result_def(TensorType)
    traits = traits_def(MemoryReadEffect())
    assembly_format = "$view attr-dict `:` type($view) `->` type($result)"

    def __init__(self, view: SSAValue) -> None:
        self.set_parts([view], [as_tensor(view.type)])

    def verify_(self) -> None:
        require_views(self)
        require_types("the result", self.result_types, [as_tensor(self.view.type)])


@irdl_op_definition
class LaunchOp(ViewUserOp, SymbolUser, CallOpInterface, DispatchLike):
    """`dispatch.launch @kernel ins(%a, %b) outs(%c [over %b]) [scratch(%s)]`

    An input is a view, or a tensor that lives outside the arena. `%c over %b` declares an update
    in place: `%c` is the very bytes of `%b`, whose last use this is.
    """

    name = "dispatch.launch"
    CALLEE: ClassVar = "kernel"

    kernel = prop_def(FlatSymbolRefAttrConstr)
    ins = var_operand_def()
    outs = var_operand_def(MemRefType)
    scratch = var_operand_def(MemRefType)
    overwrites = opt_prop_def(DenseArrayBase[I64])
    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())

    def __init__(
        self,
        kernel: str,
        ins: Sequence[SSAValue],
        outs: Sequence[SSAValue],
        scratch: Sequence[SSAValue] = (),
        in_place: Mapping[int, int] | None = None,
    ) -> None:
        self.set_parts([*ins, *outs, *scratch], kernel=_symbol(kernel))
        if in_place:
            indices = tuple(in_place.get(output, -1) for output in range(len(outs)))
            self.properties["overwrites"] = _array(64, indices)
        self.properties["operandSegmentSizes"] = _array(32, (len(ins), len(outs), len(scratch)))

    @property
    def in_place(self) -> dict[int, int]:
        """For each output that is updated in place, the input that it overwrites."""
        indices = () if self.overwrites is None else self.overwrites.get_values()
        return {output: input for output, input in enumerate(indices) if input >= 0}

    def target(self, symbols: Symbols) -> KernelOp:
        return symbols.find(self, self.kernel, KernelOp)

    def verify_(self) -> None:
        require_views(self)
        require(
            all(
                isinstance(view := value.owner, ViewOp) and view.parent is self.parent
                for value in (*self.outs, *self.scratch)
            ),
            "what it writes must be a dispatch.view of the same block",
        )
        if self.overwrites is not None:
            require_length("overwrites", self.overwrites.get_values(), len(self.outs))
        for output, input in self.in_place.items():
            require(input < len(self.ins), f"it has no input {input} to overwrite")
            require(
                lie_together(self.outs[output], self.ins[input]),
                "an update in place must have the arena, offset and type of what it overwrites",
            )

    def verify_symbols(self, symbols: Symbols) -> None:
        kernel = self.target(symbols)
        require_types("the inputs", [*map(as_tensor, self.ins.types)], kernel.input_types)
        require_types("the outputs", [*map(as_tensor, self.outs.types)], kernel.output_types)

    @property
    def passed(self) -> range:
        return range(len(self.ins))

    @property
    def call_results(self) -> Sequence[SSAValue]:
        return self.outs

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kernel = parser.parse_symbol_name().data
        in_place: dict[int, int] = {}
        outs: list[SSAValue] = []

        def parse_value() -> SSAValue:
            name = parser.parse_unresolved_operand()
            if name.index >= len(values := parser.ssa_values.get(name.operand_name, ())):
                parser.raise_error(f"%{name.operand_name} is not defined above", name.span)
            return values[name.index]

        def parse_output() -> None:
            outs.append(parse_value())
            if parser.parse_optional_keyword("over"):
                start = parser.pos
                if (old := parse_value()) not in ins:
                    parser.raise_error("only an input can be overwritten", start)
                in_place[len(outs) - 1] = ins.index(old)

        parser.parse_keyword("ins")
        ins = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_value)
        parser.parse_keyword("outs")
        parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_output)
        scratch: list[SSAValue] = []
        if parser.parse_optional_keyword("scratch"):
            scratch = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_value)
        op = cls(kernel, ins, outs, scratch, in_place)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        in_place = self.in_place

        def print_output(index: int) -> None:
            printer.print_operand(self.outs[index])
            if index in in_place:
                printer.print_string(" over ")
                printer.print_operand(self.ins[in_place[index]])

        printer.print_string(f" {self.kernel} ins")
        printer.print_operands(self.ins)
        printer.print_string(" outs")
        with printer.in_parens():
            printer.print_list(range(len(self.outs)), print_output)
        if self.scratch:
            printer.print_string(" scratch")
            printer.print_operands(self.scratch)
        printer.print_op_attributes(self.attributes)


def require_views(user: Operation) -> None:
    views, block = map(view_of, filter(is_buffer, user.operands)), schedule_of(user)
    require(
        all(view is not None and schedule_of(view) is block for view in views),
        "each buffer must be a dispatch.view of the same block",
    )
