"""Convolution as a sum of matrix products, one for each element of the window."""

import math

import numpy as np
from xdsl.utils.exceptions import VerifyException

from irkit.dialects import hlo
from irkit.dialects.elements import Array, DType, Kind, kind_of, working_dtype
from irkit.dialects.errors import Error
from irkit.dialects.tensors import dtype_of
from irkit.interpreters.reference.elementwise import convert
from irkit.interpreters.reference.registry import kernel
from irkit.interpreters.reference.windows import taps


def accumulator_dtype(operand: DType, result: DType) -> DType:
    """The type in which products are summed: the wider of the two, and no float below f32."""
    operand, result = working_dtype(operand), working_dtype(result)
    are_inexact = kind_of(operand) in Kind.INEXACT and kind_of(result) in Kind.INEXACT
    return np.promote_types(operand, result) if are_inexact else result


@kernel(hlo.ConvolutionOp)
def _convolution(op: hlo.ConvolutionOp, lhs: Array, rhs: Array) -> Array:
    try:
        convolution = op.decode(rhs.shape)
        shape = convolution.output_shape(lhs.shape, rhs.shape)
    except VerifyException as error:  # sizes that the types left open
        raise Error(str(error)) from None
    layout, dtype = convolution.layout, accumulator_dtype(lhs.dtype, dtype_of(op.result))
    image = convert(lhs, dtype).transpose(layout.input_order)
    weights = convert(rhs, dtype).transpose(layout.kernel_order)
    weights = np.flip(weights, convolution.reversed_axes)

    # Both kinds of group become a leading axis, over which matmul runs.
    groups = convolution.feature_groups * convolution.batch_groups
    *sizes, inputs, outputs = weights.shape
    if convolution.batch_groups > 1:
        image = image.reshape(groups, len(image) // groups, *image.shape[1:])
    else:
        image = np.moveaxis(image.reshape(*image.shape[:-1], groups, inputs), -2, 0)
    weights = np.moveaxis(weights.reshape(*sizes, inputs, groups, outputs // groups), -2, -3)

    places = [shape[axis] for axis in layout.output_order[:-1]]
    rows = math.prod(places)
    total = np.zeros((groups, rows, outputs // groups), dtype)
    for tap, met in taps(image, convolution.window, np.zeros((), dtype), first_axis=2):
        # A splat's strides of zero would keep matmul from BLAS.
        total += np.ascontiguousarray(met).reshape(groups, rows, inputs) @ weights[tap].copy()
    result = np.moveaxis(total, 0, 1).reshape(*places, outputs)
    return convert(result.transpose(np.argsort(layout.output_order)), dtype_of(op.result))
