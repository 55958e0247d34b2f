"""Replaces calls with the bodies of their functions, and drops the private ones left unused.

    %y = call @relu(%x)             ->    %zero = constant dense<0.0>
                                          %y = maximum(%x, %zero)

It takes any op that answers `CallOpInterface`, as a composite does, but no dispatch. An
`mhlo.fusion` is a call of its region, and an aggregated op one of its decomposition,
unless it is quantized.
A call stays if its function has no body or several blocks, or can reach a recursive call.
Where the whole would grow by more than `--max-inlined-ops`, as a tree of calls that doubles at each
level does, only small functions and those with one call are inlined.
"""

import sys
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import (
    ModuleOp,
)
from xdsl.ir import Operation, Region
from xdsl.passes import ModulePass

from irkit.dialects import hlo
from irkit.dialects.analysis.dataflow import called_body, function_call, function_calls, summarize
from irkit.dialects.core.diagnostics import remark
from irkit.dialects.core.limits import current_limits, limit_message
from irkit.dialects.core.symbols import Symbols
from irkit.dialects.core.walk import ops_of, walk
from irkit.dialects.interfaces import AggregatedOpInterface, QuantizedOpInterface, get_trait
from irkit.transforms.rewrite.call_sites import locate_within
from irkit.transforms.rewrite.cleanup import erase_unused_symbols, is_internal
from irkit.transforms.rewrite.inlining import replace_with_copy, replace_with_decomposition

_SMALL = 32
"""Ops in a function that is always inlined, such as an activation."""


@dataclass(frozen=True)
class Inline(ModulePass):
    """Replace calls with the bodies of their functions."""

    name = "inline"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _decompose(op)
        graph = _CallGraph(op)
        # From the top down: inlining within a function that then goes would be wasted work.
        kept: set[Operation] = set(graph.roots)
        pending = function_calls(*graph.roots)
        while pending:
            call = pending.pop()
            site, callee = call.operation, call.resolve_callable(graph.symbols)
            if reason := graph.reason_to_keep(site, callee):
                remark(f"not inlined: {call.callee_symbol} {reason}", site)
                pending += [] if callee in kept else function_calls(callee)
                kept.add(callee)
            else:
                inputs = [site.operands[index] for index in call.passed]
                copies = replace_with_copy(site, callee.regions[0].block, inputs)
                locate_within(site, copies)
                pending += function_calls(*copies)
        erase_unused_symbols(op, lambda s: isinstance(s, func.FuncOp) and is_internal(s))


def _decompose(root: Operation) -> None:
    for op in reversed(walk(root)):
        if isinstance(op, hlo.FusionOp):
            locate_within(op, replace_with_copy(op, op.body.block, op.inputs), is_call=False)
        elif aggregated := inlined_decomposition(op):
            for copy in replace_with_decomposition(aggregated):
                _decompose(copy)


def inlined_decomposition(op: Operation) -> AggregatedOpInterface | None:
    """A quantized op is left to `expand-quantization`."""
    return None if get_trait(op, QuantizedOpInterface) else get_trait(op, AggregatedOpInterface)


class _Extent(NamedTuple):
    """Of an op with all calls inlined, but for those that lead to a recursive one."""

    ops: int
    nesting: int
    recurs: bool = False


_RECURSIVE = _Extent(1, 0, recurs=True)


class _CallGraph:
    def __init__(self, module: ModuleOp) -> None:
        self.symbols = Symbols()
        functions, calls = walk(module, func.FuncOp), function_calls(module)
        self._call_counts = Counter(call.resolve_callable(self.symbols) for call in calls)
        self.roots = [f for f in functions if not is_internal(f) or f not in self._call_counts]
        self._extents: dict[Region, _Extent] = {}
        self._exceeds_limit = False
        if calls:
            summarize(module.body, self.symbols, self._extents, self._of_regions, _RECURSIVE)
            roots, extents = set(self.roots), zip(functions, map(self._of, functions), strict=True)
            after = sum(extent.ops for f, extent in extents if extent.recurs or f in roots)
            self._exceeds_limit = after - len(walk(module)) > current_limits().max_inlined_ops

    def _of(self, op: Operation) -> _Extent:
        if function_call(op) and (body := called_body(op, self.symbols)):
            callee = self._extents[body.region]
            return _RECURSIVE if callee.recurs else _Extent(callee.ops, callee.nesting - 1)
        known = len(op.regions) == 1 and self._extents.get(op.regions[0])
        return known or self._of_regions(*op.regions)

    def _of_regions(self, *regions: Region) -> _Extent:
        ops = [op for region in regions for block in region.blocks for op in ops_of(block)]
        parts = [self._of(op) for op in ops if op.regions or function_call(op)]
        plain = len(ops) - len(parts)
        return _Extent(
            min(1 + plain + sum(part.ops for part in parts), sys.maxsize),
            max([min(plain, 1), *(part.nesting + 1 for part in parts)]),
            any(part.recurs for part in parts),
        )

    def reason_to_keep(self, call: Operation, callee: Operation) -> str | None:
        if (body := callee.regions[0]).first_block is None:
            return "has no body"
        if body.first_block is not body.last_block:
            return "has several blocks"
        if (extent := self._extents[body]).recurs:
            return "leads to a recursive call"
        if self._exceeds_limit and extent.ops > _SMALL and not self._moves(callee):
            return limit_message(
                "max_inlined_ops", "is large, and inlining every call would add too many ops"
            )
        if (
            extent.nesting > 1
            and _nesting(call) + extent.nesting > current_limits().max_nesting // 2
        ):
            return limit_message(
                "max_nesting", "would nest regions more than half as deep as they may be"
            )
        return None

    def _moves(self, callee: Operation) -> bool:
        """Whether inlining it copies nothing: it is called once, and then goes."""
        return self._call_counts[callee] == 1 and is_internal(callee)


def _nesting(op: Operation) -> int:
    return 0 if (parent := op.parent_op()) is None else 1 + _nesting(parent)
