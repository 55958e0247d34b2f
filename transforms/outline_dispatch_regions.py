"""Moves each dispatch region into an executable. Regions that are alike share one.

    %y = flow.dispatch.region[%c](%a = %x) {...}   ->   flow.executable @main_ex_dispatch_0 {...}
                                                        %y = flow.dispatch @...::@...[%c](%x)

A region stays if it has effects, which a dispatch must not, or refers to a symbol, which is out
of reach from within an executable.
"""

from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import is_side_effect_free

from irkit.dialects import flow
from irkit.dialects.core.diagnostics import remark
from irkit.dialects.core.operation import insert_before
from irkit.dialects.core.provenance import inherit_location, update_origin
from irkit.dialects.core.structure import Keys
from irkit.dialects.core.symbols import UniqueNames, referenced_names
from irkit.dialects.core.uses import operands_of, replace_op
from irkit.dialects.core.walk import ops_of, walk


@dataclass(frozen=True)
class OutlineDispatchRegions(ModulePass):
    """Turn regions into deduplicated flow.executables and flow.dispatch ops."""

    name = "outline-dispatch-regions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for module in walk(op, ModuleOp):
            _outline_within(module)


def _outline_within(module: ModuleOp) -> None:
    names, keys = UniqueNames.within(module), Keys()
    executables: dict[Hashable, SymbolRefAttr] = {}
    for function in [op for op in module.ops if isinstance(op, func.FuncOp)]:
        for region in walk(function, flow.DispatchRegionOp):
            entry = executables.get(key := keys.of_region(region.body))
            is_known = entry is not None and not region.attributes
            if not is_known and (not is_side_effect_free(region) or any(referenced_names(region))):
                remark("not outlined: it has effects or uses a symbol", region)
                continue
            if not function.is_ancestor(region):
                continue  # it went along with a region around it
            update_origin(region, body=tuple([op.location for op in ops_of(region.body.block)]))
            if entry is None:
                name = names.claim(f"{function.sym_name.data}_ex_dispatch_{len(executables)}")
                entry = executables[key] = SymbolRefAttr(name, [name])
                Rewriter.insert_op(_executable(name, region), InsertPoint.before(function))
            call = flow.DispatchOp(entry, operands_of(region), region.result_types)
            call.location = region.location
            insert_before(region, call)
            replace_op(region, call.results)


def _executable(name: str, region: flow.DispatchRegionOp) -> flow.ExecutableOp:
    body = Rewriter.move_region_contents_to_new_regions(region.body)
    *_, terminator = body.ops
    Rewriter.replace_op(terminator, func.ReturnOp(*terminator.operands))
    executable = flow.ExecutableOp(
        func.FuncOp(name, (body.block.arg_types, region.result_types), body)
    )
    inherit_location(executable, region)
    return executable
