"""Matrix products, on plain weights or on weights stored in blocks of columns.

On some CPUs OpenBLAS runs a small product straight on its operands, where it would otherwise copy
both into panels first. Blocking keeps every product that small, and a block's rows together.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from irkit.dialects.elements import Array
from irkit.interpreters.engine.algorithms.base import Calls
from irkit.interpreters.engine.memory import aligned_copy
from irkit.interpreters.engine.target import Target

_SMALL_PRODUCT = 1_000_000
"""The most multiply-adds that OpenBLAS runs without packing."""

_REGISTER_ROWS = 6


@dataclass(frozen=True)
class Product:
    """`(..., rows, depth) @ (..., depth, columns)`"""

    depth: int
    columns: int
    is_blocked: bool

    @property
    def width(self) -> int:
        """The columns of one block: 64 fill the registers, but leave a deep product few rows."""
        preferred = (64, 32) if 64 * self.depth * 2 * _REGISTER_ROWS <= _SMALL_PRODUCT else (32,)
        divisors = (width for width in (*preferred, 48, 16) if self.columns % width == 0)
        return next(divisors, self.columns)

    @property
    def granule(self) -> int:
        """A range of columns must start at a multiple of this."""
        return self.width if self.is_blocked else 32

    def blocking_pays(self, rows: int, target: Target) -> bool:
        most_rows = _SMALL_PRODUCT // (self.depth * self.width)
        keeps_registers_busy = most_rows >= (2 if rows > 128 else 1) * _REGISTER_ROWS
        is_small = rows * self.depth * self.columns <= _SMALL_PRODUCT
        return (
            target.multiplies_unpacked
            and keeps_registers_busy
            and self.width <= 64
            and not is_small
        )

    def nanoseconds(self, rows: int) -> float:
        """Multiplying, and fetching the weights from memory."""
        return self.depth * self.columns * (rows / 100 + 0.2)

    def pack(self, weights: Array) -> Array:
        if not self.is_blocked:
            return weights if is_fit_for_blas(weights) else aligned_copy(weights)
        blocks = weights.reshape(*weights.shape[:-1], -1, self.width)
        return aligned_copy(np.moveaxis(blocks, -2, -3))

    def multiply(self, lhs: Array, packed: Array, out: Array, columns: range) -> Calls:
        """`out` has just those columns."""
        if not self.is_blocked:
            yield partial(np.matmul, lhs, packed[..., columns.start : columns.stop], out=out)
            return
        width, rows = self.width, lhs.shape[-2]
        blocks = packed[..., columns.start // width : columns.stop // width, None, :, :]
        step = max(1, _SMALL_PRODUCT // (self.depth * width))
        step = min(rows, step - step % _REGISTER_ROWS or step)
        body = rows - rows % step
        for start, stop, height in ((0, body, step), (body, rows, rows - body)):
            if height:
                left, part = lhs[..., start:stop, :], out[..., start:stop, :]
                left = left.reshape((*left.shape[:-2], 1, -1, height, self.depth), copy=False)
                part = part.reshape(
                    (*part.shape[:-2], -1, height, len(columns) // width, width), copy=False
                )
                yield partial(np.matmul, left, blocks, out=np.moveaxis(part, -2, -4))


def is_fit_for_blas(matrices: Array) -> bool:
    """Whether each matrix is row-major or column-major, so that numpy hands it over as it is."""
    (rows, columns), (down, across), size = (
        matrices.shape[-2:],
        matrices.strides[-2:],
        matrices.itemsize,
    )
    is_row_major = across == size and (rows == 1 or down >= columns * size)
    return is_row_major or (down == size and (columns == 1 or across >= rows * size))
