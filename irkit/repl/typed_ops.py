"""Ops that the user types: either more of the program, or a question about its values."""

from collections.abc import Mapping

from xdsl.dialects import func
from xdsl.dialects.builtin import FunctionType, ModuleOp
from xdsl.ir import Attribute, Block, OpResult, Region, SSAValue
from xdsl.parser import ForwardDeclaredValue
from xdsl.rewriter import InsertPoint, Rewriter

from irkit.dialects.core.elements import Array
from irkit.dialects.core.errors import Error, Position, suggestion
from irkit.dialects.core.operation import clone
from irkit.dialects.core.provenance import Origin, origin_of, set_origin, written_name
from irkit.dialects.core.symbols import UniqueNames, symbol_name
from irkit.dialects.entry import functions
from irkit.dialects.text import Source, verify
from irkit.dialects.text.names import name_values
from irkit.dialects.text.parser import parse_fragment
from irkit.io.values import conform
from irkit.program import Program
from irkit.tracing import Trace

SCRATCH = "typed"
"""The function that typed ops are added to while no file is loaded."""


def empty_program() -> ModuleOp:
    return ModuleOp([func.FuncOp(SCRATCH, ([], []), Region(Block([func.ReturnOp()])))])


class Fragment:
    def __init__(self, source: Source, program: Program) -> None:
        block, self._free, self.syntax = parse_fragment(source, program.context)
        self._ops = [block.detach_op(op) for op in list(block.ops)]
        self._program = program
        self._position: Position = source.position(0)
        self.results = [result for op in self._ops for result in op.results]
        self._free_early_uses()

    def _free_early_uses(self) -> None:
        """In `%a = add %a, %a` the operands are the old `%a`; the parser takes them for the new."""
        undefined = set(self.results)
        for op in self._ops:
            for user in op.walk():
                for index, value in enumerate(user.operands):
                    if value in undefined and (name := written_name(value)):
                        key = name if "#" in name else f"{name}#0"
                        placeholder = ForwardDeclaredValue(value.type)
                        user.operands[index] = self._free.setdefault(key, placeholder)
            undefined.difference_update(op.results)

    @property
    def defines_symbols(self) -> bool:
        return any(isinstance(op, ModuleOp) or symbol_name(op) for op in self._ops)

    def _lookup(self, key: str, known: Mapping[str, object]) -> str:
        """The parser calls `%a` `a#0`, just as it does the first of several results."""
        name = f"%{key}" if f"%{key}" in known else f"%{key.removesuffix('#0')}"
        if name not in known:
            raise Error(f"{name} has no value{suggestion(name, known)}", self._position)
        return name

    def _require_type(self, name: str, actual: Attribute, used: SSAValue) -> None:
        if actual != used.type:
            raise Error(f"{name} is a {actual}, not a {used.type}", self._position)

    def with_symbols(self) -> ModuleOp:
        """The program with these functions and variables, in place of any of their names."""
        module = clone(self._program.module)
        existing = {symbol_name(op): op for op in module.ops if symbol_name(op)}
        for op in self._ops:
            for new in (
                [op] if not isinstance(op, ModuleOp) else list(map(op.body.block.detach_op, op.ops))
            ):
                if old := existing.pop(symbol_name(new), None):
                    Rewriter.erase_op(old)
                module.body.block.add_op(new)
        verify(module)
        return module

    def appended(self) -> ModuleOp:
        """The program with these ops added. Its function returns the values that nothing uses."""
        module = clone(self._program.module)
        function = functions(module)[SCRATCH]
        block, names = function.body.block, name_values(function)
        known = {f"%{names[result]}": result for op in block.ops for result in op.results}
        for key, used in self._free.items():
            name = self._lookup(key, known)
            self._require_type(name, known[name].type, used)
            used.replace_all_uses_with(known[name])
        for name in map(written_name, self.results):
            if (old := known.get(f"%{name}")) is not None:
                set_origin(old.op, Origin(origin_of(old.op).position))
        *_, terminator = block.ops
        Rewriter.erase_op(terminator)
        block.add_ops(self._ops)
        _return(function, [result for op in block.ops for result in op.results if not result.uses])
        verify(module)
        return module

    def as_function(self, values: Trace) -> tuple[func.FuncOp, list[Array]]:
        """These ops as a function beside the program's own, and the values to call it with."""
        module = clone(self._program.module)
        block = Block(self._ops, arg_types=[used.type for used in self._free.values()])
        inputs: list[Array] = []
        for (key, used), argument in zip(self._free.items(), block.args, strict=True):
            name = self._lookup(key, values)
            inputs.append(conform(values[name], used.type, name))
            used.replace_all_uses_with(argument)
        name = UniqueNames.within(module).claim(SCRATCH)
        function = func.FuncOp(name, (block.arg_types, []), Region(block))
        _return(function, self.results)
        Rewriter.insert_op(function, InsertPoint.at_end(module.body.block))
        verify(module)
        return function, inputs


def _return(function: func.FuncOp, values: list[OpResult]) -> None:
    block = function.body.block
    block.add_op(func.ReturnOp(*values))
    function.function_type = FunctionType.from_lists(block.arg_types, [v.type for v in values])
