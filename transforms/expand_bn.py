"""Writes batch norm as the arithmetic that defines it.

    %y = batch_norm_inference(%x, %scale, %offset, %mean, %variance)
      ->
    %y = (%x - %mean) / sqrt(%variance + epsilon) * %scale + %offset

A type narrower than f32 is widened for the arithmetic, since epsilon may not fit it. A dynamic
shape is refused: there is no static broadcast to it.
"""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from irkit.dialects import hlo
from irkit.dialects.diagnostics import remark
from irkit.dialects.elements import element_type, working_dtype
from irkit.dialects.tensors import dtype_of, element_of, is_static, shape_of, tensor_type
from irkit.transforms.support.constants import constant
from irkit.transforms.support.positions import replace_value


@dataclass(frozen=True)
class ExpandBatchNorm(ModulePass):
    """Write batch norm as subtract, divide, multiply and add."""

    name = "expand-bn"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for norm in [n for n in op.walk() if isinstance(n, hlo.BatchNormInferenceOp)]:
            if all(map(is_static, (*norm.operands, norm.result))):
                replace_value(norm.result, _arithmetic(norm))
                Rewriter.erase_op(norm)
            else:
                remark("not expanded: its shapes are dynamic", norm)


def _arithmetic(norm: hlo.BatchNormInferenceOp) -> list[Operation]:
    ops: list[Operation] = []

    def emit(op: Operation) -> SSAValue:
        ops.append(op)
        return op.results[0]

    def convert(value: SSAValue, element: Attribute) -> SSAValue:
        type = tensor_type(shape_of(value), element)
        return value if element_of(value) == element else emit(hlo.ConvertOp.of(value, type=type))

    wide = element_type(working_dtype(dtype_of(norm.result)))
    value, scale, offset, mean, variance = (convert(operand, wide) for operand in norm.operands)
    scalar = emit(constant(np.array(norm.epsilon.value.data), tensor_type((), wide)))
    epsilon = emit(hlo.BroadcastInDimOp.to(shape_of(variance), scalar))
    deviation = emit(hlo.SqrtOp.of(emit(hlo.AddOp.of(variance, epsilon))))
    for op_type, vector in (
        (hlo.SubtractOp, mean),
        (hlo.DivideOp, deviation),
        (hlo.MultiplyOp, scale),
        (hlo.AddOp, offset),
    ):
        spread = emit(hlo.BroadcastInDimOp.to(shape_of(value), vector, [norm.axis]))
        value = emit(op_type.of(value, spread))
    convert(value, element_of(norm.result))
    return ops
