"""Batch normalization."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import Float32Type, FloatAttr, TensorType
from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, result_def

from irkit.dialects.constraints import dims, require, require_axes
from irkit.dialects.elements import Kind
from irkit.dialects.hlo.attributes import Int
from irkit.dialects.hlo.base import Fusion, PureOp, common_element
from irkit.dialects.tensors import shape_of, shapes_agree

__all__ = ["BatchNormInferenceOp"]


@irdl_op_definition
class BatchNormInferenceOp(PureOp):
    """`(operand - mean) / sqrt(variance + epsilon) * scale + offset`, along one axis."""

    name = "stablehlo.batch_norm_inference"
    FUSION: ClassVar = Fusion.ELEMENTWISE

    operand = operand_def(TensorType)
    scale = operand_def(TensorType)
    offset = operand_def(TensorType)
    mean = operand_def(TensorType)
    variance = operand_def(TensorType)
    result = result_def(TensorType)
    epsilon = prop_def(FloatAttr[Float32Type])
    feature_index = prop_def(Int)

    @property
    def axis(self) -> int:
        return self.feature_index.value.data

    def infer_types(self) -> Sequence[Attribute]:
        shape = shape_of(self.operand)
        require_axes("feature_index", [self.axis], len(shape))  # (C1)
        common_element("the operands", self.operand_types, Kind.FLOAT)  # (C2)
        expected = (shape[self.axis],)
        names = ("scale", "offset", "mean", "variance")
        for name, actual in zip(names, map(shape_of, self.operands[1:]), strict=True):
            complaint = f"the {name} must have shape {dims(expected)}, not {dims(actual)}"
            require(shapes_agree(actual, expected), complaint)  # (C3) to (C6)
        return [self.operand.type]
