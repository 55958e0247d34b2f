"""Folds batch norm, as the op or as per-channel arithmetic, into the convolution or dot before it.

    %0 = convolution(%x, %kernel)              %0 = convolution(%x, %scaled_kernel)
    %1 = add(%0, %bias)                   ->   %2 = add(%0, %folded_bias)
    %2 = batch_norm_inference(%1, ...)

It folds into any op that answers `ContractionOpInterface`. It sees through float converts and the
views of a parameter, and inlines calls if that lets it fold more. It refuses where a value on the
way has a second user, where a parameter is not known or does not run along the features, and where
the folded values do not fit their type.
"""

from dataclasses import dataclass
from typing import cast

import ml_dtypes
import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from irkit.dialects import flow, hlo
from irkit.dialects.analysis.dataflow import function_call
from irkit.dialects.core.diagnostics import handled_by, remark, warn
from irkit.dialects.core.elements import Array, narrow
from irkit.dialects.core.operation import clone
from irkit.dialects.core.provenance import fuse_locations, position_of
from irkit.dialects.core.symbols import referenced_names, symbol_name
from irkit.dialects.core.tensors import compact, dtype_of, element_of, shape_of, tensor_type
from irkit.dialects.core.uses import replace_uses
from irkit.dialects.core.walk import walk
from irkit.dialects.interfaces import (
    ContractionOpInterface,
    DestinationStyleOpInterface,
    GlobalOpInterface,
    TypeSensitive,
    get_trait,
    traits_within,
)
from irkit.interpreters.reference.layout import align
from irkit.interpreters.reference.products import sums_exactly
from irkit.transforms.fold_bn.affine_chains import (
    Affine,
    Chain,
    ChainFinder,
    Layer,
    reads_shape_only,
    scales,
    would_expand,
)
from irkit.transforms.fold_bn.parameters import Unknown
from irkit.transforms.inline import Inline, inlined_decomposition
from irkit.transforms.rewrite.building import Builder
from irkit.transforms.rewrite.cleanup import erase_dead, erase_unused_symbols, is_internal
from irkit.transforms.rewrite.constants import constant, expands

_DEAD_CHANNEL = 1e-14
"""A channel this far below the largest may underflow: trained models have such channels."""


@dataclass(frozen=True)
class FoldBatchNorm(ModulePass):
    """Fold batch norm, as an op or as arithmetic, into the convolution or dot before it."""

    name = "fold-bn"

    keep_exact: bool = False
    """Refuse to round a kernel whose sums are exact, or are kept in a wider type than its own."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        with np.errstate(all="ignore"):
            chains, refusals = _find_through_calls(ctx, op)
            replaced: list[object] = []
            for chain in chains:
                old = [chain.layer.kernel.owner, chain.last.op]
                if reason := _fold(chain, self.keep_exact):
                    refusals[chain.norm] = Unknown(reason)
                else:
                    replaced += old
        _erase_with_weights(op, replaced)
        for norm, refusal in {position_of(n) or n: (n, r) for n, r in refusals.items()}.values():
            remark(f"not folded: {refusal.reason}", norm)
        if not replaced:
            _warn_with_hint(op, refusals)


def _find(module: ModuleOp) -> tuple[list[Chain], dict[Operation, Unknown]]:
    finder = ChainFinder()
    # One that sums onto its outputs is not linear in its kernel. `raise-to-hlo` splits it.
    products = traits_within(module, ContractionOpInterface)
    layers = [p for p in products if not get_trait(p.operation, DestinationStyleOpInterface)]
    chains = list(filter(None, map(finder.chain_after, layers)))
    folded = {step for chain in chains for step in chain.steps}
    for op in walk(module, hlo.BatchNormInferenceOp):
        if op not in folded:
            finder.refusals.setdefault(op, Unknown("no convolution or dot computes its input"))
    return chains, finder.refusals


def _find_through_calls(
    ctx: Context, module: ModuleOp
) -> tuple[list[Chain], dict[Operation, Unknown]]:
    chains, refusals = _find(module)
    ops = walk(module)
    has_layers = any(get_trait(op, ContractionOpInterface) for op in ops) and any(map(scales, ops))
    if not any(inlined_decomposition(op) or (has_layers and function_call(op)) for op in ops):
        return chains, refusals
    trial = clone(module)
    with handled_by(lambda diagnostic: None):
        Inline().apply(ctx, trial)
        inlined, refusals = _find(trial)
        if {position_of(c.norm) for c in inlined} <= {position_of(c.norm) for c in chains}:
            return chains, refusals
        Inline().apply(ctx, module)
    return _find(module)


def _fold(chain: Chain, keep_exact: bool) -> str | None:
    """Rewrite, or say why not."""
    layer, last, (scale, shift) = chain.layer, chain.last, (chain.total.scale, chain.total.shift)
    if 0 in shape_of(last):
        return "it has no elements"
    if _widens(chain) and get_trait(layer.op, TypeSensitive):
        return f"{layer.op.name} cannot sum in {element_of(last)}"
    # A scale that is the same for each feature keeps a splat kernel a splat.
    if (scale == (first := scale.reshape(-1)[:1].reshape(()))).all():
        scale = first
    varying = [axis for axis, size in enumerate(scale.shape) if size != 1]
    factor = align(scale.squeeze(), [layer.features[axis] for axis in varying], chain.kernel.ndim)
    if would_expand(stored := compact(chain.kernel), factor):
        return "it would expand a kernel that is mostly repeats"
    exact = stored * factor
    rounded = narrow(exact, dtype_of(layer.kernel))
    if error := _range_error(exact, rounded, set(layer.features.values())):
        return f"the folded kernel {error} in {element_of(layer.kernel)}"
    if keep_exact and (loss := _lost_exactness(chain, exact, rounded)):
        return loss
    if shift is not None:
        if not np.isfinite(shift := narrow(shift, dtype_of(last))).all():
            return f"the folded bias is not finite in {element_of(last)}"
        # The scaled sums are the results less the bias, and may be far larger than any value was.
        if (np.abs(shift) > ml_dtypes.finfo(shift.dtype).max / 2).any():
            return f"the folded bias leaves the sums no room in {element_of(last)}"
    _rewrite(chain, rounded, shift)
    return None


def _widens(chain: Chain) -> bool:
    """The scaled sums may not fit the narrow type that the plain ones did."""
    return dtype_of(chain.layer.op.results[0]).itemsize < dtype_of(chain.last).itemsize


def _rewrite(chain: Chain, kernel: Array, bias: Array | None) -> None:
    layer, last = chain.layer, chain.last
    # Always a new constant: the old one may have other users.
    build, whole = Builder(layer.op), np.broadcast_to(kernel, shape_of(layer.kernel))
    if expands(whole.size, kernel.size):
        scaled = build.repeating(whole, element_of(layer.kernel))
    else:
        scaled = build.emit(constant(kernel, layer.kernel.type))
    layer.op.operands[layer.kernel_index] = scaled
    sums: SSAValue = layer.op.results[0]
    if _widens(chain):
        wider = tensor_type(shape_of(sums), element_of(last))
        sums = Rewriter.replace_value_with_new_type(sums, wider)
    for step in chain.steps:
        replace_uses(step.results[0], sums, reads_shape_only)
    build = Builder(last.op)
    value = build.cast(sums, last.type)
    if bias is not None:
        spread = _spread(build, bias, layer, value)
        value = build.emit(hlo.AddOp.create(operands=[value, spread], result_types=[last.type]))
    build.replace(last, value)
    for op in {sums.owner, value.owner}:
        fuse_locations(cast(Operation, op), chain.steps)


def _spread(build: Builder, bias: Array, layer: Layer, sums: SSAValue) -> SSAValue:
    """A constant with one value for each feature, broadcast to the shape of the sums."""
    features = sorted(layer.features)
    axes = [axis for axis in features if len(features) == 1 or bias.shape[axis] != 1]
    sizes = [shape_of(layer.kernel)[layer.features[axis]] for axis in axes]
    values = bias.reshape([bias.shape[axis] for axis in axes])
    small = build.emit(constant(values, tensor_type(sizes, element_of(sums))))
    return build.broadcast_like(small, sums, axes)


def _range_error(exact: Array, rounded: Array, features: set[int]) -> str | None:
    if not np.isfinite(rounded).all():
        return "is not finite"
    others = tuple(axis for axis in range(exact.ndim) if axis not in features)
    peaks = np.maximum(exact.max(others, initial=0), -exact.min(others, initial=0))
    is_alive = peaks > _DEAD_CHANNEL * np.max(peaks, initial=0)
    smallest = float(ml_dtypes.finfo(rounded.dtype).smallest_normal)
    return "underflows" if (is_alive & (peaks < smallest)).any() else None


def _lost_exactness(chain: Chain, exact: Array, rounded: Array) -> str | None:
    """A count of 9 that is divided by 9 is 1, but nine ninths need not be."""
    layer = chain.layer
    if rounded.itemsize < dtype_of(layer.op.results[0]).itemsize and (rounded != exact).any():
        return f"the folded kernel would be rounded to {element_of(layer.kernel)}, unlike the sums"
    summed = tuple(axis for axis in range(exact.ndim) if axis not in layer.features.values())
    if not _can_be_exact(chain.total):
        return None
    kernel = np.broadcast_to(narrow(compact(chain.kernel), rounded.dtype), chain.kernel.shape)
    if not kernel.size or not (was_exact := sums_exactly(kernel, summed)).any():
        return None
    is_exact = sums_exactly(np.broadcast_to(rounded, kernel.shape), summed)
    is_exact = is_exact & (rounded == exact).all(summed, keepdims=True)
    return "the kernel's sums would no longer be exact" if (was_exact & ~is_exact).any() else None


def _can_be_exact(total: Affine) -> bool:
    """Not after a batch norm with an offset, which is zero at a multiple of a square root."""
    if total.shift is None:
        return True
    numbers = (total.shift, total.shift / total.scale)
    return any(np.isclose(x.astype(np.float32), x, rtol=1e-14, atol=0).any() for x in numbers)


def _warn_with_hint(module: ModuleOp, refusals: dict[Operation, Unknown]) -> None:
    for op, refusal in refusals.items():
        if refusal.needs_weights:
            warn(
                f"fold-bn folded nothing: {refusal.reason}; bind the parameters with --weights", op
            )
            return
    holders = walk(module, (flow.DispatchRegionOp, flow.ExecutableOp))
    dispatched = [op for holder in holders for op in holder.walk()]
    norm = next(filter(scales, dispatched), None)
    if norm and any(get_trait(op, ContractionOpInterface) for op in dispatched):
        warn("fold-bn does not reach across dispatches; run inline-dispatches first", norm)


def _erase_with_weights(module: ModuleOp, replaced: list[object]) -> None:
    """An immutable variable goes if it is private, or if the fold took its last reader."""
    folded = {name for op in erase_dead(replaced) for name in referenced_names(op)}

    def is_dead_weight(op: Operation) -> bool:
        variable = get_trait(op, GlobalOpInterface)
        is_weight = variable is not None and not variable.is_global_mutable
        return is_weight and (is_internal(op) or symbol_name(op) in folded)

    erase_unused_symbols(module, is_dead_weight)
