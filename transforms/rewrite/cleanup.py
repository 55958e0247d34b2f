"""Removing what a rewrite has left unused."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeGuard

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.traits import IsTerminator, SymbolOpInterface
from xdsl.transforms.dead_code_elimination import would_be_trivially_dead

from irkit.dialects import dispatch, hal
from irkit.dialects.core.operation import erase_op, is_pure
from irkit.dialects.core.symbols import is_private, named_by, referenced_names, symbol_name
from irkit.dialects.core.uses import operands_of
from irkit.dialects.core.walk import walk


def erase_dead(candidates: Iterable[object]) -> list[Operation]:
    """Erase those that nothing needs, then whatever only they needed. Gives all that went."""
    pending, erased = list(candidates), []
    while pending:
        op = pending.pop()
        if is_dead(op):
            pending += [
                operand.owner
                for inner in (walk(op) if op.regions else [op])
                for operand in operands_of(inner)
            ]
            erase_op(op)
            erased.append(op)
    return erased


def is_dead(op: Any) -> TypeGuard[Operation]:
    """Whether it is an op in a block, with no effect and no result that is used."""
    if (results := getattr(op, "results", None)) is None or op.parent is None:
        return False
    for result in results:
        if result.first_use is not None:
            return False
    return _has_results_alone(type(op)) or would_be_trivially_dead(op)


@cache
def _has_results_alone(op_type: type[Operation]) -> bool:
    return is_pure(op_type) and not any(map(op_type.has_trait, (IsTerminator, SymbolOpInterface)))


def is_internal(op: Operation) -> bool:
    """Whether nothing outside the module can refer to this symbol."""
    if hal.is_hal(op):
        return False  # what used it may be in the part of the dump that was cut off
    is_exported = "iree.module.export" in op.attributes
    return isinstance(op, dispatch.KernelOp) or (is_private(op) and not is_exported)


def erase_unused_symbols(module: ModuleOp, may_go: Callable[[Operation], bool]) -> None:
    """Erase the symbols that `may_go`, unless something that stays refers to them."""
    for table in walk(module, ModuleOp):
        unused = {symbol_name(op): op for op in table.ops if symbol_name(op) and may_go(op)}
        pending = [op for op in table.ops if symbol_name(op) not in unused]
        for name in named_by(table):  # the default device, say
            pending += [unused.pop(name)] if name in unused else []
        # An executable's entries refer into the module beside them.
        if table.parent is not None and not isinstance(table.parent_op(), ModuleOp):
            pending += [op for op in table.parent.ops if op is not table]
        while pending and unused:
            names = referenced_names(pending.pop())
            pending += [unused.pop(name) for name in names if name in unused]
        for op in unused.values():
            erase_op(op)
