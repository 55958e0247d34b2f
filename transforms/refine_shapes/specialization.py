"""The copies of functions that are made for the shapes and sizes that they are called with."""

from collections import defaultdict

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from irkit.dialects import hlo
from irkit.dialects.analysis.dataflow import function_calls
from irkit.dialects.chlo import dynamic_calls
from irkit.dialects.core.limits import current_limits
from irkit.dialects.core.operation import clone
from irkit.dialects.core.symbols import Symbols, UniqueNames, symbol_name
from irkit.dialects.core.walk import walk
from irkit.transforms.refine_shapes.types import is_dynamic
from irkit.transforms.rewrite.cleanup import erase_unused_symbols, is_internal

_SIZED_TARGETS = ("shape_assertion", *dynamic_calls.TARGETS)


def _depends_on_sizes(op: Operation) -> bool:
    arguments = (value for region in op.regions for block in region.blocks for value in block.args)
    return (
        isinstance(op, hlo.DynamicOp)
        or (isinstance(op, hlo.CustomCallOp) and op.target in _SIZED_TARGETS)
        or any(is_dynamic(value.type) for value in (*op.results, *arguments))
    )


class Callees:
    """No function changes but the entry: each of the others is refined in a copy."""

    def __init__(self, module: ModuleOp, entry: func.FuncOp) -> None:
        self._module = module
        self._names = UniqueNames.within(module)
        self._originals: dict[func.FuncOp, func.FuncOp] = {}
        self.spare_ops = len(walk(module)) + current_limits().max_inlined_ops
        """How many more may be copied: a tree of calls can double the copies at each level."""
        self.symbols = Symbols()
        if any(call.resolve_callable(self.symbols) is entry for call in function_calls(module)):
            general = SymbolRefAttr(self.copy(entry).sym_name)
            for call in function_calls(module):
                if call.resolve_callable(self.symbols) is entry:
                    call.set_callee(general)
        self.open = self._open_functions()
        """The functions in which something, at any depth of calls, waits for a size."""

    def _open_functions(self) -> set[Operation]:
        functions = [op for op in self._module.ops if isinstance(op, func.FuncOp)]
        callers: dict[Operation, list[func.FuncOp]] = defaultdict(list)
        for function in functions:
            for call in function_calls(function):
                callers[call.resolve_callable(self.symbols)].append(function)
        pending = [f for f in functions if any(map(_depends_on_sizes, f.walk()))]
        found: set[Operation] = set()
        while pending:
            found.add(function := pending.pop())
            pending += callers.pop(function, [])
        return found

    def copy(self, function: func.FuncOp) -> func.FuncOp:
        copy = clone(function)
        self.spare_ops -= len(walk(copy))
        copy.sym_name = StringAttr(self._names.claim(function.sym_name.data))
        copy.sym_visibility = StringAttr("private")
        copy.attributes.pop("iree.module.export", None)
        Rewriter.insert_op(copy, InsertPoint.before(function))
        self.symbols.add(copy)
        self._originals[copy] = function
        return copy

    def erase_unused(self) -> list[func.FuncOp]:
        """Erase what is no longer called, and pass its name to a copy. Gives the copies left."""
        involved = {*self._originals, *self._originals.values()}
        erase_unused_symbols(self._module, lambda op: op in involved and is_internal(op))
        copies = [copy for copy in self._originals if copy.parent is not None]
        calls = {call: call.resolve_callable(self.symbols) for call in function_calls(self._module)}
        taken = set(map(symbol_name, self._module.ops))
        for copy in copies:
            if (name := self._originals[copy].sym_name).data not in taken:
                copy.sym_name = name
                taken.add(name.data)
        for call, callee in calls.items():
            if isinstance(callee, func.FuncOp) and callee in self._originals:
                call.set_callee(SymbolRefAttr(callee.sym_name))
        return copies
