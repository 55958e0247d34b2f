"""Batch normalization."""

import numpy as np

from irkit.dialects import hlo
from irkit.dialects.elements import Array, narrow, widen
from irkit.interpreters.reference.layout import align
from irkit.interpreters.reference.registry import kernel


@kernel(hlo.BatchNormInferenceOp)
def _batch_norm_inference(op: hlo.BatchNormInferenceOp, operand: Array, *rest: Array) -> Array:
    scale, offset, mean, variance = (align(widen(p), [op.axis], operand.ndim) for p in rest)
    normalized = (widen(operand) - mean) / np.sqrt(variance + op.epsilon.value.data)
    return narrow(normalized * scale + offset, operand.dtype)
