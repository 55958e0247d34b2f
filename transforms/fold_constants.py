"""Computes ops whose operands are all constants, with the reference kernels.

    %a = constant dense<[1.0, 4.0]>       ->    %b = constant dense<[1.0, 2.0]>
    %b = sqrt(%a)

A load of an immutable variable is a constant too. An op of any dialect folds if it has no effects,
and a kernel or a decomposition. It stays where its result would be much larger than its operands as
they are stored, so a splat is never expanded, and where it would need more than
`--max-fold-memory`.
"""

from dataclasses import dataclass
from functools import lru_cache

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Attribute, Operation, SSAValue

from irkit.dialects import hlo
from irkit.dialects.core.elements import Array
from irkit.dialects.core.tensors import (
    broadcast_together,
    byte_size,
    compact,
    from_numpy,
    is_present,
    is_static,
    shape_of,
    size_of,
    to_numpy,
)
from irkit.dialects.core.uses import operands_of
from irkit.dialects.core.walk import walk
from irkit.dialects.interfaces import (
    AggregatedOpInterface,
    Elementwise,
    ForwardingOpInterface,
    GlobalAddressOpInterface,
    GlobalLoadOpInterface,
    GlobalOpInterface,
    StoredValueOpInterface,
    ViewLikeOpInterface,
    get_trait,
)
from irkit.interpreters.reference import evaluate
from irkit.interpreters.reference.registry import kernel_of
from irkit.transforms.rewrite import Builder, PatternPass, pattern
from irkit.transforms.rewrite.cleanup import erase_dead, erase_unused_symbols, is_internal
from irkit.transforms.rewrite.constants import constant, constant_of
from irkit.transforms.rewrite.evaluation import folded

_SMALL = 4096
"""Elements that a fold may read or write beyond what its operands store."""
_HOST_DIALECTS = ("arith", "flow", "tensor")
"""The code around dispatches, whose values must not turn into HLO constants."""


@pattern(GlobalLoadOpInterface)
def fold_load(b: Builder, load: GlobalLoadOpInterface) -> SSAValue | None:
    variable = load.accessed_global(b.symbols)
    if not variable or variable.is_global_mutable or (value := variable.stored_value) is None:
        return None
    is_known = isinstance(variable.global_type, TensorType) and is_present(value)
    return b.emit(hlo.ConstantOp(value)) if is_known else None


@pattern(Operation)
def fold_op(b: Builder, op: Operation) -> list[SSAValue] | None:
    if not _may_fold(op):
        return None
    if (element := _broadcast_element(op)) is not None:
        return [b.emit(hlo.ConstantOp(_splat(element, type := op.results[0].type), type))]
    if (results := _results(op)) is None:
        return None
    return [b.emit(new) for new in map(constant, results, op.result_types)]


@dataclass(frozen=True)
class FoldConstants(PatternPass):
    """Compute ops on constants, and loads of immutable variables."""

    name = "fold-constants"
    patterns = (fold_load, fold_op)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        super().apply(ctx, op)
        erase_dead(inner for inner in walk(op) if get_trait(inner, GlobalAddressOpInterface))
        erase_unused_symbols(op, lambda s: bool(get_trait(s, GlobalOpInterface)) and is_internal(s))


def _broadcast_element(op: Operation) -> Attribute | None:
    """A fifth of the ops that JAX writes are broadcasts of a few scalars to a few shapes."""
    if not isinstance(op, hlo.BroadcastInDimOp) or shape_of(op.operand) or not is_static(op.result):
        return None
    if not isinstance(source := op.operand.owner, hlo.ConstantOp) or not is_static(op.operand):
        return None
    return source.value if is_present(source.value) else None


@lru_cache(256)
def _splat(element: Attribute, type: Attribute) -> Attribute:
    return from_numpy(to_numpy(element), type)


def _may_fold(op: Operation) -> bool:
    for value in operands_of(op):
        if type(value.owner) not in (hlo.ConstantOp, hlo.BroadcastInDimOp):
            return False
    if isinstance(op, hlo.HloOp) and not get_trait(op, AggregatedOpInterface):
        return op.FUSION not in (hlo.Fusion.NONE, hlo.Fusion.CONSTANT)
    # What only holds or hands on a value is there to be seen, as a barrier or a sharding is.
    if get_trait(op, StoredValueOpInterface) or get_trait(op, ForwardingOpInterface):
        return False
    return op.dialect_name() not in _HOST_DIALECTS and bool(op.results and kernel_of(op))


def _operands(op: Operation) -> list[Array | None]:
    """Beside a whole weight, a broadcast is known too: the scales of its channels, say."""
    known = list(map(constant_of, op.operands))
    sizes = [compact(array).size for array in known if array is not None]
    if isinstance(op, hlo.ElementwiseOp) and size_of(op.result) in sizes:
        for index, value in enumerate(op.operands):
            view = value.owner
            if isinstance(view, hlo.BroadcastInDimOp) and is_static(value):
                small = constant_of(view.operand)
                known[index] = None if small is None else evaluate(view, [small])[0]
    return known


def _results(op: Operation) -> list[Array] | None:
    operands = [array for array in _operands(op) if array is not None]
    if len(operands) < len(op.operands) or not all(map(is_static, op.results)):
        return None
    stored = list(map(compact, operands))
    are_splats = all(array.size == 1 for array in stored)
    # An operand counts once, or a chain of `concatenate(x, x)` would double at each op.
    budget = sum({v: a.size for v, a in zip(op.operands, stored, strict=True)}.values()) + _SMALL
    is_view = isinstance(op, hlo.ReshapeOp | hlo.TransposeOp)
    if isinstance(op, hlo.ElementwiseOp):
        operands = broadcast_together(stored)
    elif isinstance(op, hlo.BroadcastInDimOp):
        if not are_splats and size_of(op.result) != operands[0].size:
            return None
    elif not is_view and max(map(size_of, (*op.operands, *op.results))) > budget:
        return None
    stays_splat = are_splats and (get_trait(op, Elementwise) or get_trait(op, ViewLikeOpInterface))
    return folded(op, operands, 0 if stays_splat else sum(map(byte_size, op.results)))
