"""Matrix products, on plain weights or on weights stored in blocks of columns.

On some CPUs OpenBLAS runs a small product straight on its operands, where it would otherwise copy
both into panels first. Blocking keeps every product that small, and a block's rows together.
On other CPUs it only makes that copy quicker, which counts where there are few rows.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from irkit.dialects.core.elements import Array
from irkit.dialects.core.tensors import Shape
from irkit.interpreters.engine import blas
from irkit.interpreters.engine.algorithms.base import Calls, copy
from irkit.interpreters.engine.memory import aligned_copy
from irkit.interpreters.engine.target import Target
from irkit.interpreters.reference.products import LONGEST_SUM, long_matmul

_SMALL_PRODUCT = 1_000_000
"""The most multiply-adds that OpenBLAS runs without packing."""

_LOCKED_RESULT = 500
"""`matmul` keeps the interpreter's lock for a result of up to this many elements; `dot` never."""

_REGISTER_ROWS = 6
_FEW_ROWS, _DEEP = 64, 2048
_PACKING_DOMINATES = 16
"""Up to this many rows, packing the weights is much of the time of a BLAS that packs."""

_VIEWED_WIDTH = 64
_STREAMED_WEIGHTS = 1 << 16


@dataclass(frozen=True)
class Product:
    """`(..., rows, depth) @ (..., depth, columns)`"""

    rows: int
    depth: int
    columns: int
    prefers_blocks: bool

    @property
    def is_blocked(self) -> bool:
        return self.prefers_blocks and self.depth <= LONGEST_SUM

    @property
    def width(self) -> int:
        """The columns of one block: 64 fill the registers, but leave a deep product few rows."""
        is_shallow = 64 * self.depth * min(self.rows, 2 * _REGISTER_ROWS) <= _SMALL_PRODUCT
        preferred = (64, 32) if is_shallow else (32,)
        divisors = (width for width in (*preferred, 48, 16) if self.columns % width == 0)
        return next(divisors, self.columns)

    @property
    def granule(self) -> int:
        """A range of columns must start at a multiple of this."""
        return self.width if self.is_blocked else 32

    @property
    def packed_shape(self) -> Shape:
        if self.is_blocked:
            return (self.columns // self.width, self.depth, self.width)
        return (self.depth, self.columns)

    def blocking_pays(self, target: Target) -> bool:
        if self.depth > LONGEST_SUM:
            return False
        is_streamed = self.depth * self.columns >= _STREAMED_WEIGHTS
        has_blocks_to_stream = is_streamed and self.width < self.columns
        if self.rows == 1:  # no BLAS packs for one row, but threads each want a block to stream
            return has_blocks_to_stream
        most_rows = _SMALL_PRODUCT // (self.depth * self.width)
        if not blas.multiplies_unpacked(target.blas):
            # A block is quicker to pack than columns that lie far apart.
            return has_blocks_to_stream and self.rows <= min(most_rows, _PACKING_DOMINATES)
        least_rows = min(self.rows, (2 if self.rows > 128 else 1) * _REGISTER_ROWS)
        is_small = self.rows * self.depth * self.columns <= _SMALL_PRODUCT and not is_streamed
        keeps_registers_busy = most_rows >= least_rows
        return keeps_registers_busy and self.width <= 64 and not is_small

    def nanoseconds(self) -> float:
        """Multiplying, and fetching the weights from memory."""
        return self.depth * self.columns * (self.rows / 100 + 0.12)

    def pack(self, weights: Array) -> Array:
        if not self.is_blocked:
            return weights if is_fit_for_blas(weights) else aligned_copy(weights)
        blocks = weights.reshape(*weights.shape[:-1], -1, self.width)
        return aligned_copy(np.moveaxis(blocks, -2, -3))

    def partial_shape(self, rows: int, columns: int) -> Shape:
        """Of the sums over parts of the depth, with which a few rows all meet a block at once."""
        least = -(-rows * self.depth * self.width // _SMALL_PRODUCT)
        is_deep = self.is_blocked and rows <= _FEW_ROWS and self.depth >= _DEEP and least > 1
        counts = range(least, 2 * least + 1) if is_deep else ()
        return next(((n, rows, columns) for n in counts if self.depth % n == 0), (0,))

    def multiply_in_parts(
        self, lhs: Array, packed: Array, out: Array, columns: range, sums: Array
    ) -> Calls:
        """Of matrices. `sums` is of `partial_shape`."""
        blocks = packed[columns.start // self.width : columns.stop // self.width]
        parts = lhs.reshape((len(lhs), len(sums), 1, -1), copy=False).transpose(1, 2, 0, 3)
        blocks = blocks.reshape(len(blocks), len(sums), -1, self.width).swapaxes(0, 1)
        by_block = sums.reshape(*sums.shape[:2], -1, self.width).swapaxes(1, 2)
        yield partial(np.matmul, parts, blocks, by_block)
        yield partial(sums.sum, 0, None, out)

    def multiply(self, lhs: Array, packed: Array, out: Array, columns: range) -> Calls:
        """`out` has just those columns."""
        if not self.is_blocked:
            yield from self._multiply_plain(lhs, packed[..., columns.start : columns.stop], out)
            return
        width = self.width
        blocks = packed[..., columns.start // width : columns.stop // width, None, :, :]
        if out.size == len(columns) and out.flags.c_contiguous:
            row, blocks = lhs.reshape(-1, copy=False), blocks.reshape(-1, 1, self.depth, width)
            yield from self._multiply_row(row, blocks, out.reshape(-1, copy=False))
        else:
            yield from self._multiply_rows(lhs, blocks, out)

    def _multiply_plain(self, lhs: Array, weights: Array, out: Array) -> Calls:
        """For a few rows, BLAS would spend most of its time on packing: it gets views of blocks."""
        rows, most = lhs.shape[-2], _SMALL_PRODUCT // (self.depth * _VIEWED_WIDTH)
        is_few = 1 < rows <= (min(most, 32) if rows > 16 else 2 * (most - most % _REGISTER_ROWS))
        is_large = self.depth * weights.shape[-1] >= _STREAMED_WEIGHTS // 2
        # Weights that stay in the cache gain nothing from packing, on any number of rows.
        is_tall = rows > most >= 8 * _REGISTER_ROWS and weights.strides[-1] == weights.itemsize
        is_tall &= _VIEWED_WIDTH <= weights.shape[-1] <= _STREAMED_WEIGHTS // self.depth // 2
        if (is_tall or (is_few and is_large)) and blas.multiplies_unpacked(blas.kernel_name()):
            count = weights.shape[-1] // _VIEWED_WIDTH
            (body, weights), (part, out) = (
                np.split(x, [count * _VIEWED_WIDTH], -1) for x in (weights, out)
            )
            if count:
                blocks = body.reshape((*body.shape[:-1], count, 1, _VIEWED_WIDTH), copy=False)
                yield from self._multiply_rows(lhs, np.moveaxis(blocks, -4, -2), part)
        if (
            rows == 1
            and out.ndim == 2
            and _is_dense(lhs, weights, out)
            and 1 < self.depth <= LONGEST_SUM
        ):
            yield partial(lhs.dot, weights, out)  # it starts sooner than `matmul`
        elif out.size:
            yield partial(
                np.matmul if self.depth <= LONGEST_SUM else long_matmul, lhs, weights, out
            )

    def _multiply_row(self, row: Array, blocks: Array, out: Array) -> Calls:
        """Padded with rows of zeros where `gemm` reads the weights faster than `gemv` would."""
        height = max(2, _LOCKED_RESULT // out.size + 1)
        is_small = height * self.depth * self.width <= _SMALL_PRODUCT
        if is_small and height <= _REGISTER_ROWS and blas.multiplies_unpacked(blas.kernel_name()):
            rows, results = (np.zeros((height, x.size), x.dtype) for x in (row, out))
            yield copy(rows[0], row)
            yield from self._multiply_rows(rows, blocks, results)
            yield copy(out, results[0])
        elif out.size > _LOCKED_RESULT:
            yield from self._multiply_rows(row[None], blocks, out[None])
        else:
            for block, part in zip(blocks, out.reshape(-1, self.width), strict=True):
                yield partial(np.dot, row, block[0], part)

    def _multiply_rows(self, lhs: Array, blocks: Array, out: Array) -> Calls:
        width, rows = blocks.shape[-1], lhs.shape[-2]
        step = max(1, _SMALL_PRODUCT // (self.depth * width))
        step = rows if rows <= step else step - step % _REGISTER_ROWS or step
        body = rows - rows % step
        for start, stop, height in ((0, body, step), (body, rows, rows - body)):
            if height:
                left, part = lhs[..., start:stop, :], out[..., start:stop, :]
                left = left.reshape((*left.shape[:-2], 1, -1, height, self.depth), copy=False)
                part = part.reshape(
                    (*part.shape[:-2], -1, height, out.shape[-1] // width, width), copy=False
                )
                yield partial(np.matmul, left, blocks, np.moveaxis(part, -2, -4))


def _is_dense(*matrices: Array) -> bool:
    return all(matrix.flags.c_contiguous for matrix in matrices)


def is_fit_for_blas(matrices: Array) -> bool:
    """Whether each matrix is row-major or column-major, so that numpy hands it over as it is."""
    (rows, columns), (down, across), size = (
        matrices.shape[-2:],
        matrices.strides[-2:],
        matrices.itemsize,
    )
    is_row_major = across == size and (rows == 1 or down >= columns * size)
    return is_row_major or (down == size and (columns == 1 or across >= rows * size))
