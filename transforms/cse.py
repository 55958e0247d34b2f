"""Merges ops that have no effects and compute the same value.

    %a = add(%x, %y)                ->    %a = add(%x, %y)
    %b = add(%x, %y)                      %c = multiply(%a, %a)
    %c = multiply(%a, %b)

An op merges with one that dominates it in its own region. Regions are kept apart, so that a
reducer or a loop body never comes to capture what it computed by itself.
"""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region
from xdsl.passes import ModulePass

from irkit.dialects.analysis.dataflow import loaded_global
from irkit.dialects.core.operation import is_side_effect_free
from irkit.dialects.core.provenance import fuse_locations
from irkit.dialects.core.structure import Keys
from irkit.dialects.core.symbols import Symbols
from irkit.dialects.core.uses import replace_op
from irkit.dialects.core.walk import dominator_tree, ops_of


@dataclass(frozen=True)
class EliminateCommonSubexpressions(ModulePass):
    """Merge ops that compute the same value."""

    name = "cse"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _merge_within(op.body, Symbols(), Keys())


def _merge_within(region: Region, symbols: Symbols, keys: Keys) -> None:
    children, _ = dominator_tree(region)
    known: dict[Hashable, Operation] = {}
    # A key takes as long as the op's regions are, so none is made for the only op of its kind.
    kinds = Counter(op.name for block in region.blocks for op in ops_of(block) if op.regions)
    unique = {name for name, count in kinds.items() if count == 1}
    # A block to enter, or the keys that go out of scope on leaving one.
    pending: list[Block | list[Hashable]] = [*children[None]]
    while pending:
        if isinstance(item := pending.pop(), Block):
            pending += [_merge_block(item, known, unique, symbols, keys), *children[item]]
        else:
            for key in item:
                del known[key]


def _merge_block(
    block: Block, known: dict[Hashable, Operation], unique: set[str], symbols: Symbols, keys: Keys
) -> list[Hashable]:
    added: list[Hashable] = []
    for op in ops_of(block):
        for region in op.regions:
            _merge_within(region, symbols, keys)
        if op.name in unique:
            continue
        variable = loaded_global(op, symbols)
        if op.results and (not variable.is_global_mutable if variable else is_side_effect_free(op)):
            key = keys.of_op(op)
            if (first := known.setdefault(key, op)) is op:
                added.append(key)
            else:
                fuse_locations(first, [op])
                replace_op(op, first.results)
    return added
