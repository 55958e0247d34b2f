"""Turns streams, dispatches and dispatch regions back into plain ops.

    %y = flow.dispatch @ex::@relu[%c4 : index](%x)      ->    %y = maximum(%x, %zero)

Executables that are no longer dispatched go. A dispatch stays if its function has several blocks
or refers to a symbol, which is out of reach from outside its executable.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from irkit.dialects import flow
from irkit.dialects.core.diagnostics import remark
from irkit.dialects.core.symbols import Symbols, referenced_names, symbol_name
from irkit.dialects.core.walk import walk
from irkit.dialects.flow.regions import CapturingOp
from irkit.transforms.rewrite.cleanup import erase_dead, erase_unused_symbols, is_internal
from irkit.transforms.rewrite.inlining import inline_region, replace_with_copy


@dataclass(frozen=True)
class InlineDispatches(ModulePass):
    """Turn streams, executables and regions back into plain ops."""

    name = "inline-dispatches"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        symbols, maybe_dead, inlined = Symbols(), [], set()
        is_needed = walk(op, (flow.DispatchOp, CapturingOp))
        for inner in list(op.walk(region_first=True)) if is_needed else ():
            if isinstance(inner, flow.DispatchOp):
                function = inner.function(symbols)
                if len(function.body.blocks) > 1 or any(referenced_names(function)):
                    remark("not inlined: its function has several blocks or uses a symbol", inner)
                    continue
                inlined.add(inner.entry_point.root_reference.data)
                maybe_dead += [value.owner for value in inner.operands]
                maybe_dead += replace_with_copy(inner, function.body.block, inner.inputs)
            elif isinstance(inner, CapturingOp):
                maybe_dead += [value.owner for value in inner.operands]
                maybe_dead += inline_region(inner)
        erase_dead(maybe_dead)
        erase_unused_symbols(
            op,
            lambda s: (
                isinstance(s, flow.ExecutableOp) and (is_internal(s) or symbol_name(s) in inlined)
            ),
        )
