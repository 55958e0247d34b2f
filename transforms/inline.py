"""Replaces calls with the bodies of their functions, and drops the private ones left unused.

    %y = call @relu(%x)             ->    %zero = constant dense<0.0>
                                          %y = maximum(%x, %zero)

A composite is a call of its decomposition, and an `mhlo.fusion` one of its region.
A call stays if its function has no body or several blocks, or can reach a recursive call.
"""

import graphlib
from contextlib import suppress
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from irkit.dialects import hlo
from irkit.dialects.diagnostics import remark
from irkit.dialects.symbols import Symbols
from irkit.transforms.support.cleanup import erase_unused_symbols, is_internal
from irkit.transforms.support.inlining import replace_with_copy

_Call = func.CallOp | hlo.CompositeOp


@dataclass(frozen=True)
class Inline(ModulePass):
    """Replace calls with the bodies of their functions."""

    name = "inline"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for fusion in [f for f in op.walk(region_first=True) if isinstance(f, hlo.FusionOp)]:
            replace_with_copy(fusion, fusion.body.block, fusion.inputs)
        symbols = Symbols()
        functions = [inner for inner in op.walk() if isinstance(inner, func.FuncOp)]
        callees = {
            function: [symbols.find(call, call.callee, func.FuncOp) for call in _calls(function)]
            for function in functions
        }
        finite = _non_recursive(callees)
        # From the top down: inlining within a function that then goes would be wasted work.
        called = {callee for targets in callees.values() for callee in targets}
        kept = {f: None for f in functions if not is_internal(f) or f not in called}
        pending = [call for function in kept for call in _calls(function)]
        while pending:
            call = pending.pop()
            callee = symbols.find(call, call.callee, func.FuncOp)
            if obstacle := _obstacle(callee, finite):
                remark(f"not inlined: {call.callee} {obstacle}", call)
                pending += [] if callee in kept else _calls(callee)
                kept[callee] = None
            else:
                pending += _calls(*replace_with_copy(call, callee.body.block, call.operands))
        erase_unused_symbols(op, lambda s: isinstance(s, func.FuncOp) and is_internal(s))


def _calls(*ops: Operation) -> list[_Call]:
    return [inner for op in ops for inner in op.walk() if isinstance(inner, _Call)]


def _non_recursive(callees: dict[func.FuncOp, list[func.FuncOp]]) -> set[func.FuncOp]:
    sorter, finite = graphlib.TopologicalSorter(callees), set()
    with suppress(graphlib.CycleError):  # the sorter still gives all that no cycle blocks
        sorter.prepare()
    while ready := sorter.get_ready():
        finite.update(ready)
        sorter.done(*ready)
    return finite


def _obstacle(callee: func.FuncOp, finite: set[func.FuncOp]) -> str | None:
    if callee.is_declaration:
        return "has no body"
    if callee.body.first_block is not callee.body.last_block:
        return "has several blocks"
    return None if callee in finite else "leads to a recursive call"
