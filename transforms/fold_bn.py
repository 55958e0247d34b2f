"""Folds batch norm, as the op or as per-channel arithmetic, into the convolution before it.

    %0 = convolution(%x, %kernel)              %0 = convolution(%x, %scaled_kernel)
    %1 = add(%0, %bias)                   ->   %2 = add(%0, %folded_bias)
    %2 = batch_norm_inference(%1, ...)

It refuses where a value on the way has a second user, where a parameter is not known or does not
run along the output features, and where the folded values do not fit their type.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from irkit.dialects import flow, hlo
from irkit.dialects.diagnostics import remark, warn
from irkit.dialects.elements import Array, Kind, kind_of, narrow
from irkit.dialects.provenance import derive
from irkit.dialects.tensors import compact, dtype_of, element_of, is_static, shape_of, tensor_type
from irkit.interpreters.reference.layout import align
from irkit.transforms.support.cleanup import erase_dead, erase_unused_symbols, is_internal
from irkit.transforms.support.constants import constant
from irkit.transforms.support.parameters import Parameters, Unknown, along_axis
from irkit.transforms.support.positions import replace_value

_SCALING = (hlo.BatchNormInferenceOp, hlo.MultiplyOp, hlo.DivideOp)
_SHIFTING = (hlo.AddOp, hlo.SubtractOp)

_DEAD_CHANNEL = 1e-14
"""A channel this far below the largest may underflow: trained models have such channels."""


@dataclass(frozen=True)
class FoldBatchNorm(ModulePass):
    """Fold batch norm, as an op or as arithmetic, into the convolution before it."""

    name = "fold-bn"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        folder = _Folder()
        with np.errstate(all="ignore"):
            for convolution in [c for c in op.walk() if isinstance(c, hlo.ConvolutionOp)]:
                folder.fold(convolution)
        _erase_with_weights(op, folder.replaced)
        folder.report(op)


@dataclass(frozen=True)
class _Affine:
    """`x * scale + shift`, for each output feature, in f64."""

    scale: Array
    shift: Array | None = None

    def then(self, other: "_Affine") -> "_Affine":
        shift = None if self.shift is None else self.shift * other.scale
        if other.shift is not None:
            shift = other.shift if shift is None else shift + other.shift
        return _Affine(self.scale * other.scale, shift)


_ONE = np.ones(1)


class _Folder:
    def __init__(self) -> None:
        self.replaced: list[object] = []
        self._parameters = Parameters()
        self._refusals: dict[Operation, Unknown] = {}

    def fold(self, convolution: hlo.ConvolutionOp) -> None:
        axis = convolution.dimension_numbers.data.output_feature_dimension
        value, total, scalers = convolution.result, _Affine(_ONE), []
        while steps := list(self._steps_after(value, axis)):
            user, step = steps[0]
            if value.has_more_than_one_use():
                step = Unknown("the value that it normalizes has a second user")
            if isinstance(step, Unknown):
                self._blame(value, axis, step)
                break
            value, total = user.results[0], total.then(step)
            scalers += [user] if isinstance(user, _SCALING) else []
        if scalers and (refusal := self._rewrite(convolution, value, total)):
            self._refusals[scalers[0]] = refusal

    def _steps_after(
        self, value: SSAValue, axis: int
    ) -> Iterator[tuple[Operation, _Affine | Unknown]]:
        """The users that scale or shift a value by what looks like a parameter."""
        for use in value.uses:
            user = use.operation
            if isinstance(user, hlo.BatchNormInferenceOp) and use.index == 0:
                yield user, self._batch_norm(user, axis)
            elif isinstance(user, hlo.BinaryOp) and isinstance(user, _SCALING + _SHIFTING):
                other = user.operands[1 - use.index]
                is_known = not isinstance(self._parameters[other], Unknown)
                is_divisor = isinstance(user, hlo.DivideOp) and use.index == 1
                if (is_known or isinstance(other.owner, hlo.BroadcastInDimOp)) and not is_divisor:
                    yield user, self._arithmetic(user, use.index, axis)

    def _blame(self, value: SSAValue, axis: int, obstacle: Unknown) -> None:
        """Note an obstacle at each batch norm that lies behind it."""
        pending = [value]
        while pending:
            for user, _ in self._steps_after(pending.pop(), axis):
                if isinstance(user, _SCALING):
                    self._refusals[user] = obstacle
                else:
                    pending.append(user.results[0])

    def _known(self, role: str, value: SSAValue) -> Array | Unknown:
        found = self._parameters[value]
        return (
            Unknown(f"{role} {found.reason}", found.needs_weights)
            if isinstance(found, Unknown)
            else found
        )

    def _batch_norm(self, op: hlo.BatchNormInferenceOp, axis: int) -> _Affine | Unknown:
        if op.axis != axis:
            return Unknown(f"it runs along axis {op.axis}, but the features are axis {axis}")
        vectors: list[Array] = []
        for role, value in zip(
            ("scale", "offset", "mean", "variance"), op.operands[1:], strict=True
        ):
            if isinstance(found := self._known(f"its {role}", value), Unknown):
                return found
            vectors.append(compact(found).astype(np.float64))
        gamma, beta, mean, variance = vectors
        scale = gamma / np.sqrt(variance + op.epsilon.value.data)
        return _Affine(scale, beta - mean * scale)

    def _arithmetic(self, op: hlo.BinaryOp, position: int, axis: int) -> _Affine | Unknown:
        role = "its factor" if isinstance(op, _SCALING) else "the bias before it"
        if isinstance(found := self._known(role, op.operands[1 - position]), Unknown):
            return found
        if (vector := along_axis(found, axis)) is None:
            return Unknown(f"{role} varies along another axis than the features, axis {axis}")
        if isinstance(op, _SCALING):
            return _Affine(vector if isinstance(op, hlo.MultiplyOp) else 1 / vector)
        if isinstance(op, hlo.AddOp):
            return _Affine(_ONE, vector)
        return _Affine(_ONE, -vector) if position == 0 else _Affine(-_ONE, vector)

    def _rewrite(self, op: hlo.ConvolutionOp, last: OpResult, total: _Affine) -> Unknown | None:
        if not all(map(is_static, (op.rhs, last))):
            return Unknown("the shapes are dynamic")
        if {kind_of(dtype_of(op.rhs)), kind_of(dtype_of(last))} != {Kind.FLOAT}:
            return Unknown("the convolution is not in floating point")
        if isinstance(kernel := self._known("the kernel", op.rhs), Unknown):
            return kernel
        layout = op.dimension_numbers.data
        axis = layout.kernel_output_feature_dimension
        # A scale that is the same for each feature keeps a splat kernel a splat.
        scale = total.scale[:1] if (total.scale == total.scale[:1]).all() else total.scale
        exact = compact(kernel) * align(scale, [axis], kernel.ndim)
        rounded = narrow(exact, dtype_of(op.rhs))
        bias = None if total.shift is None else narrow(total.shift, dtype_of(last))
        if misfit := _misfit(exact, rounded, axis):
            return Unknown(f"the folded kernel {misfit} in {element_of(op.rhs)}")
        if bias is not None and not np.isfinite(bias).all():
            return Unknown(f"the folded bias is not finite in {element_of(last)}")

        # Always a new constant: the old one may have other users.
        new_kernel = constant(rounded, op.rhs.type)
        derive(new_kernel, op)
        Rewriter.insert_op(new_kernel, InsertPoint.before(op))
        self.replaced += [op.rhs.owner, last.op]
        op.operands[1] = new_kernel.result
        if bias is None:
            last.replace_all_uses_with(op.result)
        else:
            shape, features = shape_of(last), layout.output_feature_dimension
            vector = constant(bias, tensor_type([shape[features]], element_of(last)))
            broadcast = hlo.BroadcastInDimOp.to(shape, vector.result, [features])
            replace_value(last, [vector, broadcast, hlo.AddOp.of(op.result, broadcast.result)])
        return None

    def report(self, module: ModuleOp) -> None:
        left = [op for op in module.walk() if op in self._refusals or isinstance(op, _SCALING[0])]
        for op in left:
            refusal = self._refusals.get(op) or Unknown("no convolution computes its input")
            remark(f"not folded: {refusal.reason}", op)
        if self.replaced:
            return
        for op, refusal in self._refusals.items():
            if refusal.needs_weights:
                hint = "bind the parameters with --weights"
                warn(f"fold-bn folded nothing: {refusal.reason}; {hint}", op)
                return
        if (enclosed := _first_dispatched(module, _SCALING)) and _first_dispatched(
            module, hlo.ConvolutionOp
        ):
            warn("fold-bn does not reach across dispatches; run inline-dispatches first", enclosed)


def _misfit(exact: Array, rounded: Array, axis: int) -> str | None:
    if not np.isfinite(rounded).all():
        return "is not finite"
    others = tuple(other for other in range(exact.ndim) if other != axis)
    peaks = np.maximum(exact.max(others, initial=0), -exact.min(others, initial=0))
    is_alive = peaks > _DEAD_CHANNEL * peaks.max(initial=0)
    smallest = float(ml_dtypes.finfo(rounded.dtype).smallest_normal)
    return "underflows" if (is_alive & (peaks < smallest)).any() else None


def _first_dispatched(module: ModuleOp, kinds: type | tuple[type, ...]) -> Operation | None:
    holders = (
        op for op in module.walk() if isinstance(op, flow.DispatchRegionOp | flow.ExecutableOp)
    )
    return next((op for holder in holders for op in holder.walk() if isinstance(op, kinds)), None)


def _erase_with_weights(module: ModuleOp, replaced: list[object]) -> None:
    """An immutable variable goes if it is private, or if the fold took its last reader."""
    readers = (flow.VariableLoadOp, flow.VariableAddressOp)
    folded = {op.variable.root_reference for op in erase_dead(replaced) if isinstance(op, readers)}

    def is_dead_weight(op: Operation) -> bool:
        is_weight = isinstance(op, flow.VariableOp) and op.is_mutable is None
        return is_weight and (is_internal(op) or op.properties["sym_name"] in folded)

    erase_unused_symbols(module, is_dead_weight)
