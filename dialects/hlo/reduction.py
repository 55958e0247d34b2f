"""Ops that combine many elements into one through a region."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, TensorType
from xdsl.ir import Attribute
from xdsl.irdl import (
    SameVariadicOperandSize,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import RecursiveMemoryEffect

from irkit.dialects.constraints import require, require_length
from irkit.dialects.hlo.attributes import IntArray, ints, pairs
from irkit.dialects.hlo.base import Fusion, HloOp, common_element, common_shape
from irkit.dialects.hlo.regions import reducer_elements
from irkit.dialects.hlo.window import Window
from irkit.dialects.tensors import Shape, shape_of, tensor_type

__all__ = ["ReduceWindowOp"]


class ReductionOp(HloOp):
    FUSION: ClassVar = Fusion.ANCHOR

    inputs = var_operand_def(TensorType)
    init_values = var_operand_def(TensorType)
    outputs = var_result_def(TensorType)
    body = region_def("single_block")
    irdl_options = (SameVariadicOperandSize(),)
    traits = traits_def(RecursiveMemoryEffect())

    def infer_shape(self, shape: Shape) -> Shape:
        raise NotImplementedError

    def infer_types(self) -> Sequence[Attribute]:
        require(self.inputs, "it needs at least one input")
        require(not any(map(shape_of, self.init_values)), "the initial values must have rank 0")
        shape = self.infer_shape(common_shape("the inputs", self.inputs))
        elements = [
            common_element("an input and its initial value", pair)
            for pair in zip(self.inputs, self.init_values, strict=True)
        ]
        return [tensor_type(shape, element) for element in reducer_elements(self.body, elements)]


@irdl_op_definition
class ReduceWindowOp(ReductionOp):
    name = "stablehlo.reduce_window"

    window_dimensions = prop_def(IntArray)
    window_strides = opt_prop_def(IntArray)
    base_dilations = opt_prop_def(IntArray)
    window_dilations = opt_prop_def(IntArray)
    padding = opt_prop_def(DenseIntOrFPElementsAttr)

    def decode(self) -> Window:
        sizes, rank = ints(self.window_dimensions), len(shape_of(self.inputs[0]))
        require_length("window_dimensions", sizes, rank)  # (C4)
        ones = (1,) * rank
        return Window(  # (C5) to (C12)
            sizes=sizes,
            strides=ints(self.window_strides, ones),
            padding=pairs(self.padding, rank),
            base_dilations=ints(self.base_dilations, ones),
            dilations=ints(self.window_dilations, ones),
        )

    def infer_shape(self, shape: Shape) -> Shape:
        return self.decode().output_shape(shape)
