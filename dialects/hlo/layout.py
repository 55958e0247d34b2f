"""Ops that move or repeat elements and compute nothing."""

import math
from collections.abc import Iterable, Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, result_def

from irkit.dialects.constraints import dims, require, require_axes, require_length
from irkit.dialects.hlo.attributes import IntArray, Ints, int_array, ints
from irkit.dialects.hlo.base import Fusion, PureOp, common_element
from irkit.dialects.hlo.window import dilated
from irkit.dialects.tensors import DYNAMIC, Shape, element_of, shape_of, tensor_type

__all__ = ["BroadcastInDimOp", "PadOp", "ReshapeOp", "TransposeOp"]

_SIGNATURE = "attr-dict `:` functional-type(operands, results)"


class LayoutOp(PureOp):
    FUSION: ClassVar = Fusion.LAYOUT

    operand = operand_def(TensorType)
    result = result_def(TensorType)

    def infer_shape(self, shape: Shape) -> Iterable[int]:
        raise NotImplementedError

    def infer_types(self) -> Sequence[Attribute]:
        return [tensor_type(self.infer_shape(shape_of(self.operand)), element_of(self.operand))]

    def declared_shape(self) -> Shape:
        shape = shape_of(self.result)
        require(DYNAMIC not in shape, f"the result's shape must be static, not {dims(shape)}")
        return shape


@irdl_op_definition
class BroadcastInDimOp(LayoutOp):
    name = "stablehlo.broadcast_in_dim"
    FUSION: ClassVar = Fusion.BROADCAST

    broadcast_dimensions = prop_def(IntArray)
    assembly_format = f"$operand `,` `dims` `=` $broadcast_dimensions {_SIGNATURE}"

    @classmethod
    def to(cls, shape: Shape, operand: SSAValue, axes: Iterable[int] = ()) -> Self:
        """Broadcast to `shape`, the operand's own axes becoming `axes`."""
        return cls.create(
            operands=[operand],
            result_types=[tensor_type(shape, element_of(operand))],
            properties={"broadcast_dimensions": int_array(axes)},
        )

    @property
    def axes(self) -> Ints:
        return ints(self.broadcast_dimensions)

    def infer_shape(self, shape: Shape) -> Shape:
        result, axes = self.declared_shape(), self.axes
        require_length("broadcast_dimensions", axes, len(shape))  # (C2)
        require_axes("broadcast_dimensions", axes, len(result))  # (C3, C4)
        for size, axis in zip(shape, axes, strict=True):  # (C5)
            complaint = f"a size of {size} cannot be broadcast to {result[axis]}"
            require(size in (1, DYNAMIC, result[axis]), complaint)
        return result


@irdl_op_definition
class ReshapeOp(LayoutOp):
    name = "stablehlo.reshape"

    assembly_format = f"$operand {_SIGNATURE}"

    def infer_shape(self, shape: Shape) -> Shape:
        result = self.declared_shape()
        require(  # (C2)
            DYNAMIC in shape or math.prod(shape) == math.prod(result),
            f"{dims(shape)} and {dims(result)} differ in their number of elements",
        )
        return result


@irdl_op_definition
class TransposeOp(LayoutOp):
    name = "stablehlo.transpose"

    permutation = prop_def(IntArray)
    assembly_format = f"$operand `,` `dims` `=` $permutation {_SIGNATURE}"

    def infer_shape(self, shape: Shape) -> Iterable[int]:
        permutation = ints(self.permutation)
        require_length("permutation", permutation, len(shape))  # (C2)
        require_axes("permutation", permutation, len(shape))
        return (shape[axis] for axis in permutation)


@irdl_op_definition
class PadOp(PureOp):
    name = "stablehlo.pad"
    FUSION: ClassVar = Fusion.LAYOUT

    operand = operand_def(TensorType)
    padding_value = operand_def(TensorType)
    result = result_def(TensorType)
    edge_padding_low = prop_def(IntArray)
    edge_padding_high = prop_def(IntArray)
    interior_padding = prop_def(IntArray)
    assembly_format = (
        "$operand `,` $padding_value `,` `low` `=` $edge_padding_low `,` "
        f"`high` `=` $edge_padding_high `,` `interior` `=` $interior_padding {_SIGNATURE}"
    )

    @property
    def amounts(self) -> tuple[Ints, Ints, Ints]:
        """Low, high and interior."""
        return (
            ints(self.edge_padding_low),
            ints(self.edge_padding_high),
            ints(self.interior_padding),
        )

    def infer_types(self) -> Sequence[Attribute]:
        element = common_element("the operand and the padding value", self.operand_types)  # (C1)
        require(not shape_of(self.padding_value), "the padding value must have rank 0")
        shape, amounts = shape_of(self.operand), self.amounts
        for what, amount in zip(("low", "high", "interior"), amounts, strict=True):
            require_length(f"{what} padding", amount, len(shape))  # (C2)
        result: list[int] = []
        for size, low, high, interior in zip(shape, *amounts, strict=True):
            require(interior >= 0, "interior padding must not be negative")  # (C3)
            padded = DYNAMIC if size == DYNAMIC else low + dilated(size, interior + 1) + high
            require(size == DYNAMIC or padded >= 0, f"the padding leaves a size of {padded}")
            result.append(padded)
        return [tensor_type(result, element)]
