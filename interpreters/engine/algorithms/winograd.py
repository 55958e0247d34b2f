"""Winograd's minimal filtering for 3x3 convolutions of stride 1.

F(m, 3) computes m x m outputs from a patch of (m + 2) x (m + 2) inputs with one multiplication for
each element of the patch: 36 in place of 144 for m = 4. The weights grow by as much as the patch
is larger than the kernel. A tile on which it would be less accurate than the plain sum, as
`winograd_guard` finds on each call, goes through `im2col` instead.
"""

import math
from functools import cache, partial
from itertools import groupby
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from irkit.dialects import hlo
from irkit.dialects.core.elements import Array
from irkit.dialects.core.tensors import Shape
from irkit.interpreters.engine import blas
from irkit.interpreters.engine.algorithms.base import Calls, either
from irkit.interpreters.engine.algorithms.convolution import (
    BlockedIm2col,
    ConvolutionAlgorithm,
    Im2col,
)
from irkit.interpreters.engine.algorithms.product import Product
from irkit.interpreters.engine.algorithms.winograd_guard import channel_bounds, guard
from irkit.interpreters.engine.memory import Buffer, flat_size, join_flat, split_flat
from irkit.interpreters.engine.target import Target
from irkit.interpreters.engine.thread_pool import Call
from irkit.interpreters.engine.tiles import TILE_BYTES, Box, cut, extent, grid, tile_count

_POINTS = (0, 1, -1, 2, -0.5)
"""Where the polynomials are evaluated, beside infinity. These round less than 2 and -2."""


@cache
def _transforms(outputs: int) -> tuple[Array, Array, Array]:
    """The matrices for the input, the kernel and the output, by Toom-Cook."""
    size = outputs + 2

    def evaluation(terms: int) -> Array:
        at_points = np.vander(np.array(_POINTS[: size - 1], np.float64), terms, increasing=True)
        return np.vstack([at_points, np.eye(terms)[-1]])

    interpolation = np.linalg.inv(evaluation(size)).T
    # Rows scaled by these are multiples of a half, which every float holds exactly.
    points = _POINTS[: size - 1]
    scales = np.array([*(math.prod(p - q for q in points if q != p) for p in points), 1])[:, None]
    return np.round(2 * interpolation * scales) / 2, evaluation(3) / scales, evaluation(outputs).T


class _Winograd(ConvolutionAlgorithm):
    OUTPUTS: ClassVar[int]
    LEAST_PATCHES: ClassVar[int]
    """With fewer, fetching the larger weights costs more than the multiplications saved."""
    TRANSFORMS_WEIGHTS = True

    def __init__(self, op: hlo.ConvolutionOp) -> None:
        super().__init__(op)
        self.size = self.OUTPUTS + 2
        self.patches = math.prod(self._patch_counts(self.shape[:-1]))
        self.product = Product(self.patches, self.input_shape[-1], self.shape[-1], self.IS_BLOCKED)
        self._direct = (BlockedIm2col if self.IS_BLOCKED else Im2col)(op)
        # The guard counts on each window to meet 2x2 pixels, which wider padding would prevent.
        padding = [amount for pair in self.window.padding for amount in pair]
        self._can_be_guarded = max(padding) <= 1 and min(self.input_shape[1:-1], default=0) >= 2

    def _patch_counts(self, places: tuple[int, ...]) -> tuple[int, ...]:
        return (places[0], *(-(-size // self.OUTPUTS) for size in places[1:]))

    def applies(self) -> bool:
        window = self.convolution.window
        steps = {*window.strides, *window.dilations, *window.base_dilations, self.groups}
        return window.sizes == (3, 3) and steps == {1}

    @classmethod
    def pays(cls, op: hlo.ConvolutionOp, target: Target) -> bool:
        self = cls(op)
        is_wide = min(self.product.depth, self.product.columns) >= 32
        wastes_little = self.patches * cls.OUTPUTS**2 <= 1.4 * self.rows
        can_block = blas.multiplies_unpacked(target.blas) and self.product.width <= 64
        is_worth = is_wide and wastes_little and self.patches >= cls.LEAST_PATCHES
        return is_worth and self._can_be_guarded and (can_block or not cls.IS_BLOCKED)

    def nanoseconds(self) -> float:
        return self.size**2 * self.product.nanoseconds()

    def tiles(self, threads: int, *, line_granule: int = 1) -> list[Box]:
        return super().tiles(threads, line_granule=self.OUTPUTS)

    def least_rows(self) -> int:
        return (24 if self.IS_BLOCKED else 96) * self.OUTPUTS**2

    def _rounded(self, box: Box) -> Box:
        """The box grown to whole patches."""
        _, *counts = self._patch_counts(extent(box)[:-1])
        lines = (
            range(p.start, p.start + n * self.OUTPUTS)
            for p, n in zip(box[1:3], counts, strict=True)
        )
        return (box[0], *lines, box[3])

    def _shapes(self, box: Box) -> list[Shape]:
        patches = math.prod(self._patch_counts(extent(box)[:-1]))
        flat = (self.size**2 * patches * max(self.product.depth, len(box[-1])),)
        return [flat, flat]

    def _direct_parts(self, box: Box) -> list[tuple[Box, Box]]:
        """Boxes whose windows fit the cache: each within the tile, and within the whole."""
        rows = math.prod(extent(box)[:-1])
        count = tile_count(rows * self._direct.product.depth * self.dtype.itemsize, TILE_BYTES, 1)
        parts = grid(extent(box), {0: 1, 1: 1}, min(count, rows // self._direct.least_rows() or 1))
        return [
            (part, tuple(full[own.start : own.stop] for full, own in zip(box, part, strict=True)))
            for part in parts
        ]

    def scratch(self, box: Box) -> list[Buffer]:
        """One buffer, since a tile goes only one of the two ways."""
        box = self.canonical(box)
        ways = [self._direct.shapes(part) for _, part in self._direct_parts(box)]
        return [Buffer((max(map(flat_size, [self._shapes(box), *ways])),), self.dtype)]

    def pack_kernel(self, operand: Array) -> Array:
        _, transform, _ = _transforms(self.OUTPUTS)
        kernel = self.canonical_kernel(operand)
        with np.errstate(all="ignore"):
            weights = np.kron(transform, transform).astype(self.dtype) @ kernel.reshape(9, -1)
        transformed = self.product.pack(weights.reshape(-1, *kernel.shape[2:]))
        return join_flat([transformed, self._direct.pack_kernel(operand), channel_bounds(kernel)])

    def convolve(
        self, image: Array, weights: Array, out: Array, box: Box, scratch: list[Array]
    ) -> Calls:
        (memory,), product, direct = scratch, self.product, self._direct
        shapes = [(self.size**2, *product.packed_shape), (1, *direct.product.packed_shape)]
        transformed, plain, bounds = split_flat(weights, [*shapes, (2, product.depth)])

        def by_windows() -> list[Call]:
            return [
                call
                for own, part in self._direct_parts(box)
                for call in direct.convolve(
                    image, plain, cut(out, own), part, split_flat(memory, direct.shapes(part))
                )
            ]

        if not self._can_be_guarded:
            yield from by_windows()
            return
        buffers = split_flat(memory, self._shapes(box))
        met = [range(max(0, p.start), p.stop) for p in self.footprint(self._rounded(box)).box]
        yield either(
            guard(cut(image, met), bounds, buffers[0]),
            by_windows,
            self._by_patches(image, transformed, out, box, buffers),
        )

    def _by_patches(
        self, image: Array, weights: Array, out: Array, box: Box, scratch: list[Array]
    ) -> Calls:
        """Each transform is a product on views, so no patch is gathered and no image padded."""
        (first, second), size, step = scratch, self.size, self.OUTPUTS
        before, _, after = (matrix.astype(self.dtype) for matrix in _transforms(step))
        counts, features = self._patch_counts(out.shape[:-1]), out.shape[-1]
        images, rows, columns, inputs = self.footprint(self._rounded(box)).box

        def view(buffer: Array, *shape: int) -> Array:
            return buffer[: math.prod(shape)].reshape(shape)

        halfway = view(first, *counts[:2], size, len(columns), len(inputs))
        yield from _transform_rows(
            before, image[images.start : images.stop], rows, columns, halfway
        )
        patches = sliding_window_view(halfway, size, 3)[:, :, :, ::step].transpose(2, 0, 1, 3, 5, 4)
        transformed = view(second, size, size, *counts, len(inputs))
        yield partial(np.matmul, before, patches, np.moveaxis(transformed, 1, -2))
        products = view(first, size * size, math.prod(counts), features)
        lhs = transformed.reshape(size * size, -1, len(inputs))
        yield from self.product.multiply(lhs, weights, products, box[-1])
        narrowed = view(second, step, size, *counts, features)
        by_column = products.reshape(size, size, -1), narrowed.reshape(step, size, -1)
        yield partial(np.matmul, after, *(x.swapaxes(0, 1) for x in by_column))
        yield from _transform_into(after, narrowed.transpose(2, 3, 0, 4, 1, 5), out)


def _transform_rows(matrix: Array, images: Array, rows: range, columns: range, out: Array) -> Calls:
    """`out` is by image, row of patches, row, column and feature. The ranges may overhang."""
    size, (_, height, width, _) = len(matrix), images.shape
    start, stop = max(0, columns.start), min(width, columns.stop)
    left, inner, right = np.split(out, [start - columns.start, stop - columns.start], 3)
    yield from (partial(margin.fill, 0) for margin in (left, right) if margin.size)
    tops = enumerate(rows[: 1 - size : size - 2])
    # A row of padding is a column of the matrix that is left out.
    for (low, high), group in groupby(tops, lambda at: (max(0, -at[1]), min(size, height - at[1]))):
        (index, top), *others = group
        met = sliding_window_view(images[:, top + low :, start:stop], high - low, 1)
        source = np.moveaxis(met[:, :: size - 2][:, : 1 + len(others)], -1, 2)
        target = inner[:, index : index + 1 + len(others)]
        try:
            pair = [x.reshape((*x.shape[:3], -1), copy=False) for x in (source, target)]
        except ValueError:
            pair = [x.swapaxes(2, 3) for x in (source, target)]
        yield partial(np.matmul, matrix[:, low:high].copy(), *pair)


def _transform_into(matrix: Array, patches: Array, out: Array) -> Calls:
    """By image, patch row, row, patch column, column and feature. Patches may overhang."""
    step = len(matrix)

    def pieces(size: int) -> list[tuple[slice, slice, slice]]:
        full, rest = divmod(size, step)
        body = (slice(full * step), slice(full), slice(None))
        edge = (slice(full * step, None), slice(full, None), slice(rest))
        return [body] * bool(full) + [edge] * bool(rest)

    for rows, *patch_rows in pieces(out.shape[1]):
        for columns, patch_columns, kept in pieces(out.shape[2]):
            source = patches[:, *patch_rows, patch_columns]
            shape = (*source.shape[:-2], -1, out.shape[-1])
            yield partial(
                np.matmul, matrix[kept], source, out[:, rows, columns].reshape(shape, copy=False)
            )


class Winograd2(_Winograd):
    NAME = "winograd2"
    OUTPUTS, LEAST_PATCHES = 2, 36


class Winograd4(_Winograd):
    NAME = "winograd4"
    OUTPUTS, LEAST_PATCHES = 4, 36


class BlockedWinograd2(Winograd2):
    NAME = "winograd2-blocked"
    IS_BLOCKED = True


class BlockedWinograd4(Winograd4):
    NAME = "winograd4-blocked"
    IS_BLOCKED = True
