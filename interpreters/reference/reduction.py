"""Kernels of the ops that combine elements through a region."""

import numpy as np

from irkit.dialects import hlo
from irkit.dialects.elements import Array
from irkit.dialects.tensors import dtype_of
from irkit.interpreters.reference.elementwise import convert
from irkit.interpreters.reference.interpreter import Body
from irkit.interpreters.reference.registry import kernel
from irkit.interpreters.reference.windows import taps


@kernel(hlo.ReduceWindowOp)
def _reduce_window(op: hlo.ReduceWindowOp, body: Body, *operands: Array) -> list[Array]:
    count, window = len(op.inputs), op.decode()
    dtypes = [dtype_of(result) for result in op.results]
    promoted = list(map(convert, operands, dtypes * 2))
    inputs, initial = promoted[:count], promoted[count:]
    totals = [np.broadcast_to(value, window.output_shape(inputs[0].shape)) for value in initial]
    views = [taps(array, window, fill) for array, fill in zip(inputs, initial, strict=True)]
    for tap in zip(*views, strict=True):
        totals = body.map(*totals, *(met for _, met in tap))
    return totals
