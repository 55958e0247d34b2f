"""The Fourier transform, computed in double precision and rounded once."""

import numpy as np

from irkit.dialects import hlo
from irkit.dialects.elements import Array, narrow
from irkit.dialects.tensors import dtype_of
from irkit.interpreters.reference.registry import kernel
from irkit.interpreters.reference.sizes import checking_sizes

_TRANSFORMS = {
    hlo.FftType.FFT: np.fft.fftn,
    hlo.FftType.IFFT: np.fft.ifftn,
    hlo.FftType.RFFT: np.fft.rfftn,
    hlo.FftType.IRFFT: np.fft.irfftn,
}


@kernel(hlo.FftOp)
def _fft(op: hlo.FftOp, operand: Array) -> Array:
    with checking_sizes():
        shape = op.output_shape(operand.shape)
    type, dtype, rank = op.fft_type.data, dtype_of(op.result), len(op.fft_length)
    if operand.size == 0:
        return np.zeros(shape, dtype)
    signal = operand.shape if type is hlo.FftType.RFFT else shape
    wide = operand.astype(np.promote_types(operand.dtype, np.float64), copy=False)
    return narrow(_TRANSFORMS[type](wide, signal[-rank:], range(-rank, 0)), dtype)
