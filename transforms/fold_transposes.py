"""Removes transposes: two cancel, and one goes into the dimension numbers of a product.

    %1 = tanh(transpose(%0))                 ->    %1 = tanh(%0)
    %2 = dot(transpose(%1), transpose(%w))         %2 = dot_general(%1, %w), contracting [1] x [1]

Connected elementwise ops change their order of axes together, if that leaves fewer transposes. A
product takes the transpose of its result only if nothing else reads that result. A dot keeps the
order of each operand's free axes, and a constant on its right.
"""

from collections import Counter
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, ModuleOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.passes import ModulePass

from irkit.dialects import hlo
from irkit.dialects.core.diagnostics import remark
from irkit.dialects.core.tensors import shape_of
from irkit.dialects.core.walk import ops_of
from irkit.dialects.hlo.attributes import Ints, ints
from irkit.dialects.hlo.convolution_layout import ConvolutionLayout
from irkit.transforms.rewrite.building import Builder, has_static_shapes
from irkit.transforms.rewrite.cleanup import erase_dead
from irkit.transforms.rewrite.host import live_blocks
from irkit.transforms.rewrite.transposing import (
    Pointwise,
    Transposer,
    data_operands,
    is_free,
    is_sorted,
    permuted,
    ranking,
    transpose_of,
)


@dataclass(frozen=True)
class FoldTransposes(ModulePass):
    """Cancel transposes, and fold them into convolutions and dots."""

    name = "fold-transposes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for block in live_blocks(op):
            transposes = [inner for inner in ops_of(block) if isinstance(inner, hlo.TransposeOp)]
            transposer = Transposer()
            for transpose in transposes:
                if not has_static_shapes(transpose):
                    remark("transpose not folded: its shapes are dynamic", transpose)
                elif transpose_of(transpose.operand):
                    transposer.collapse(transpose)
            transposer.finish()
            for chain in _chains(block) if transposes else ():
                _cancel_across([member for member in chain if member.parent])
            for inner in ops_of(block):
                if isinstance(inner, hlo.ConvolutionOp) and has_static_shapes(inner):
                    _fold_into_convolution(inner)
                elif isinstance(inner, hlo.ContractionOp) and has_static_shapes(inner):
                    _fold_into_dot(inner)


def _chains(block: Block) -> list[list[Pointwise]]:
    """The sets of elementwise ops that read each other, each in the order of the block."""
    ops = [op for op in ops_of(block) if isinstance(op, Pointwise) and has_static_shapes(op)]
    ops = [op for op in ops if len(shape_of(op.result)) > 1]
    unvisited: set[object] = set(ops)
    chain_of: dict[Operation, list[Pointwise]] = {}
    chains: list[list[Pointwise]] = []
    for op in ops:
        if op in unvisited:
            chains.append([])
            pending: list[object] = [op]
            while pending:
                if (member := pending.pop()) in unvisited and isinstance(member, Pointwise):
                    unvisited.remove(member)
                    chain_of[member] = chains[-1]
                    pending += [value.owner for value in member.operands]
                    pending += [use.operation for use in member.result.uses]
        chain_of[op].append(op)
    return chains


def _cancel_across(chain: list[Pointwise]) -> None:
    members = set(chain)
    inputs = dict.fromkeys(value for op in chain for value in data_operands(op))
    saved: Counter[Ints] = Counter()
    added = 0
    for value in inputs:
        if value.owner not in members and not is_free(value):
            transpose = transpose_of(value)
            if transpose:
                saved[ranking(ints(transpose.permutation))] += 1
            added += not transpose or any(use.operation not in members for use in value.uses)
    exits: list[hlo.TransposeOp] = []
    for op in chain:
        users = [use.operation for use in op.result.uses if use.operation not in members]
        transposes = [u for u in users if isinstance(u, hlo.TransposeOp) and has_static_shapes(u)]
        exits += transposes
        added += len(transposes) < len(users)
    saved.update(ints(transpose.permutation) for transpose in exits)
    order, count = saved.most_common(1)[0] if saved else ((), 0)
    if count > added:
        transposer = Transposer()
        for op in chain:
            transposer.rewrite_pointwise(op, order)
        for transpose in exits:
            transposer.collapse(transpose)
        transposer.finish()
    elif count > 1:
        remark("transposes not cancelled: as many others would be needed", chain[0])


def _transposed_result(op: Operation) -> hlo.TransposeOp | None:
    for use in op.results[0].uses:
        if isinstance(user := use.operation, hlo.TransposeOp) and has_static_shapes(user):
            if op.results[0].has_one_use():
                return user
            remark("transpose not folded: its operand is also used elsewhere", user)
    return None


def _fold_into_convolution(op: hlo.ConvolutionOp) -> None:
    layout, operands, last = op.decode().layout, list(op.operands), _transposed_result(op)
    orders = [layout.input_order, layout.kernel_order, layout.output_order]
    for side, transpose in enumerate(map(transpose_of, op.operands)):
        if transpose:
            operands[side] = transpose.operand
            orders[side] = permuted(ints(transpose.permutation), orders[side])
    if last:
        orders[2] = permuted(ranking(ints(last.permutation)), orders[2])
    elif operands == list(op.operands):
        return
    build, old = Builder(op), (last or op).result
    numbers = ConvolutionLayout.from_orders(*orders)
    build.replace(old, build.like(op, operands, shape_of(old), dimension_numbers=numbers))
    erase_dead([old.op])


@dataclass(frozen=True)
class _Side:
    """An operand of a dot, and the roles of its axes."""

    value: SSAValue
    batching: Ints
    contracting: Ints

    @property
    def free(self) -> Ints:
        paired = self.batching + self.contracting
        return tuple(axis for axis in range(len(shape_of(self.value))) if axis not in paired)

    def untransposed(self) -> "_Side":
        if (transpose := transpose_of(self.value)) is None:
            return self
        order = ints(transpose.permutation)
        if not is_sorted(permuted(order, self.free)):
            remark("transpose not folded: it reorders the free axes of a dot", transpose)
            return self
        axes = permuted(order, self.batching), permuted(order, self.contracting)
        return _Side(transpose.operand, *axes)


def _fold_into_dot(op: hlo.ContractionOp) -> None:
    axes, last = op.decode(), _transposed_result(op)
    lhs = _Side(op.lhs, axes.lhs_batching_dimensions, axes.lhs_contracting_dimensions)
    rhs = _Side(op.rhs, axes.rhs_batching_dimensions, axes.rhs_contracting_dimensions)
    lhs, rhs, rank = lhs.untransposed(), rhs.untransposed(), len(shape_of(op.result))
    batch, middle = len(lhs.batching), len(lhs.batching) + len(lhs.free)
    order = ints(last.permutation) if last else tuple(range(rank))
    properties: dict[str, Attribute] = {}
    if order[batch:] != tuple(range(batch, rank)):
        is_swap = order[batch:] == (*range(middle, rank), *range(batch, middle))
        if is_swap and _may_swap(op, rhs.value):
            lhs, rhs = rhs, lhs
            if op.precision_config is not None:
                properties["precision_config"] = ArrayAttr(op.precision_config.data[::-1])
        else:
            remark("transpose not folded: the dot cannot give its axes in that order", last)
            last, order = None, tuple(range(rank))
    if last is None and (lhs.value, rhs.value) == (op.lhs, op.rhs):
        return
    axes = hlo.DotDimensions(
        lhs_batching_dimensions=permuted(lhs.batching, order[:batch]),
        rhs_batching_dimensions=permuted(rhs.batching, order[:batch]),
        lhs_contracting_dimensions=lhs.contracting,
        rhs_contracting_dimensions=rhs.contracting,
    )
    build, old = Builder(op), (last or op).result
    build.replace(
        old, build.dot(op, lhs.value, rhs.value, **properties, dot_dimension_numbers=axes)
    )
    erase_dead([old.op])


def _may_swap(op: hlo.ContractionOp, rhs: SSAValue) -> bool:
    return "algorithm" not in op.properties and not isinstance(rhs.owner, hlo.ConstantOp)
