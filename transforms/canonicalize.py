"""Local simplifications that change no bit of any result, applied until none is left.

    %1 = multiply(%ones, %x)         ->    %2 = broadcast_in_dim(%x)
    %2 = broadcast_in_dim(%1)

Constants fold, and the ops of other dialects apply their own patterns. `x + 0.0` stays, since it
turns -0.0 into 0.0, and so does `x * 0.0`, since it keeps a NaN.
"""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
)
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import HasCanonicalizationPatternsTrait, HasFolder
from xdsl.transforms.canonicalize import CanonicalizationRewritePattern

from irkit.dialects import hlo
from irkit.dialects.core.elements import Array, Kind, kind_of, widen
from irkit.dialects.core.tensors import DYNAMIC, is_quantized, shape_of
from irkit.dialects.hlo.attributes import ints
from irkit.dialects.hlo.elementwise import CommutativeOp
from irkit.transforms.fold_constants import FoldConstants
from irkit.transforms.rewrite import Builder, PatternPass, m, pattern
from irkit.transforms.rewrite.constants import splat_of, unbroadcast
from irkit.transforms.rewrite.driver import ForOpsWith, apply_patterns
from irkit.transforms.rewrite.transposing import is_sorted, permuted


@pattern(hlo.ReshapeOp, hlo.ConvertOp)
def drop_cast(b: Builder, op: Operation) -> SSAValue | None:
    return _operand(op)


@pattern(hlo.MultiplyOp, hlo.DivideOp)
def drop_one(b: Builder, op: hlo.BinaryOp) -> SSAValue | None:
    return _operand(op) if _real_splat(op.rhs) == 1 else None


@pattern(hlo.AddOp, hlo.SubtractOp)
def drop_zero(b: Builder, op: hlo.BinaryOp) -> SSAValue | None:
    if (zero := _real_splat(op.rhs)) is None or zero != 0:
        return None
    is_float = kind_of(zero.dtype) is Kind.FLOAT
    return _operand(op) if not is_float or np.signbit(zero) == isinstance(op, hlo.AddOp) else None


@pattern(hlo.PadOp)
def drop_empty_pad(b: Builder, op: hlo.PadOp) -> SSAValue | None:
    return None if any(map(any, op.amounts)) else _operand(op)


@pattern(hlo.BroadcastInDimOp)
def simplify_broadcast(b: Builder, op: hlo.BroadcastInDimOp) -> SSAValue | None:
    if is_sorted(op.axes) and _operand(op):
        return op.operand
    if not isinstance(inner := op.operand.owner, hlo.BroadcastInDimOp) or _is_quantized(op):
        return None
    if DYNAMIC in shape_of(op.result):
        return None
    return b.broadcast(inner.operand, shape_of(op.result), permuted(op.axes, inner.axes))


@pattern(hlo.TransposeOp)
def simplify_transpose(b: Builder, op: hlo.TransposeOp) -> SSAValue | None:
    if is_sorted(order := ints(op.permutation)) and _operand(op):
        return op.operand
    if not isinstance(inner := op.operand.owner, hlo.TransposeOp) or _is_quantized(op):
        return None
    order = permuted(ints(inner.permutation), order)
    merged = b.op(hlo.TransposeOp, inner.operand, permutation=order)
    return merged if merged.type == op.result.type else None


@pattern(m.Op(hlo.ReshapeOp, m.Op(hlo.ReshapeOp, m.Any())))
def merge_reshapes(b: Builder, x: SSAValue) -> SSAValue | None:
    return None if _is_quantized(b.root) else b.op(hlo.ReshapeOp, x, type=b.root.result.type)


@pattern(CommutativeOp)
def put_constant_right(b: Builder, op: CommutativeOp) -> SSAValue | None:
    if not _is_constant(op.lhs) or _is_constant(op.rhs):
        return None
    op.operands = (op.rhs, op.lhs)
    return op.result


@pattern(m.Capture(hlo.GetTupleElementOp, m.Capture(hlo.TupleOp)))
def forward_element(b: Builder, op: hlo.GetTupleElementOp, source: hlo.TupleOp) -> SSAValue | None:
    element = source.operands[op.index.value.data]
    return element if element.type == op.result.type else None


@pattern(m.Capture(hlo.BranchOp, m.Constant()))
def take_known_branch(b: Builder, op: hlo.BranchOp, selector: Array) -> list[SSAValue] | None:
    *body, terminator = op.chosen(int(selector)).block.ops
    if terminator.operand_types != op.result_types:
        return None
    for inner in body:
        inner.detach()
    Rewriter.insert_op(body, InsertPoint.before(op))
    return list(terminator.operands)


@dataclass(frozen=True)
class Canonicalize(PatternPass):
    """Simplify ops locally, fold constants and drop unused ops."""

    name = "canonicalize"
    patterns = (
        *FoldConstants.patterns,
        drop_cast,
        drop_one,
        drop_zero,
        drop_empty_pad,
        simplify_broadcast,
        simplify_transpose,
        merge_reshapes,
        put_constant_right,
        forward_element,
        take_known_branch,
        ForOpsWith(HasCanonicalizationPatternsTrait, CanonicalizationRewritePattern()),
    )

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        fold = ForOpsWith(HasFolder, GreedyRewritePatternApplier([], ctx, folding_enabled=True))
        apply_patterns(self, op, (fold, *self.patterns), erases_dead=True)


def _operand(op: Operation) -> SSAValue | None:
    """The first, if it has the type of the result."""
    return op.operands[0] if op.operands[0].type == op.results[0].type else None


def _is_quantized(op: Operation) -> bool:
    """Its type may name an axis, which a merged view would have to follow."""
    return is_quantized(op.results[0])


def _real_splat(value: SSAValue) -> Array | None:
    splat = splat_of(value)
    return None if splat is None or kind_of(splat.dtype) is Kind.COMPLEX else widen(splat)


def _is_constant(value: SSAValue) -> bool:
    return isinstance(unbroadcast(value).owner, hlo.ConstantOp)
