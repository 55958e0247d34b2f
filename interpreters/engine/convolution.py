"""Convolution as matrix products on channels-last data."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from xdsl.ir import Operation

from irkit.dialects import hlo
from irkit.dialects.elements import Array
from irkit.dialects.hlo.convolution import Convolution
from irkit.dialects.hlo.window import dilated
from irkit.dialects.tensors import Shape, dtype_of, shape_of, size_of
from irkit.interpreters.engine.algorithm import Algorithm, Call, computes_in_hardware, copy
from irkit.interpreters.engine.memory import Buffer
from irkit.interpreters.engine.padding import amounts, needs_padding, pad_into

_TILE_BYTES = 2 << 20
"""Windows are unrolled this much at a time, so that scratch space does not grow with the batch."""

_MIN_TILE_ROWS = 512
"""BLAS packs the whole kernel for each product, which fewer rows would not pay for."""


def _is_identity(order: Sequence[int]) -> bool:
    return list(order) == sorted(order)


def _permuted(shape: Shape, order: Sequence[int]) -> Shape:
    return tuple(shape[axis] for axis in order)


class _MatrixProduct(Algorithm):
    """Keeps the kernel as one matrix for each group: window and input feature, by output."""

    @staticmethod
    def accepts(op: Operation) -> bool:
        return (
            isinstance(op, hlo.ConvolutionOp)
            and computes_in_hardware(op)
            and op.decode().batch_groups == 1
            and all(map(size_of, (*op.operands, op.result)))
        )

    def __init__(self, op: hlo.ConvolutionOp, constants: Sequence[Array | None]) -> None:
        image, kernel = constants
        super().__init__(op, [None if image is None else np.ascontiguousarray(image), None])
        self.convolution = op.decode()
        self.packed = None if kernel is None else np.ascontiguousarray(self._grouped(kernel))

    def _grouped(self, kernel: Array) -> Array:
        kernel = kernel.transpose(self.convolution.layout.kernel_order)
        kernel = np.flip(kernel, self.convolution.reversed_axes)
        split = (*kernel.shape[:-1], self.convolution.feature_groups, -1)
        return np.moveaxis(kernel.reshape(split, copy=False), -2, 0)

    def bind(
        self, operands: list[Array], results: list[Array], scratch: list[Array]
    ) -> Iterator[Call]:
        (image, kernel), weights = operands, self.packed
        if weights is None:
            weights = grouped = self._grouped(kernel)
            if not grouped.flags.c_contiguous:
                weights = Buffer(grouped.shape, grouped.dtype).allocate()
                yield copy(weights, grouped)
        matrices = weights.reshape(len(weights), -1, weights.shape[-1])
        yield from self.multiply(image, matrices, results[0], scratch)

    def multiply(
        self, image: Array, matrices: Array, out: Array, scratch: list[Array]
    ) -> Iterator[Call]:
        raise NotImplementedError


class Matmul(_MatrixProduct):
    """A 1x1 convolution of stride 1 is one product, with no copy."""

    NAME = "matmul"
    CONTIGUOUS_OPERANDS = (0,)

    @staticmethod
    def accepts(op: Operation) -> bool:
        if not isinstance(op, hlo.ConvolutionOp) or not _MatrixProduct.accepts(op):
            return False
        convolution = op.decode()
        layout, window = convolution.layout, convolution.window
        return (
            {*window.sizes, *window.strides, convolution.feature_groups} == {1}
            and not needs_padding(window)
            and _is_identity(layout.input_order)
            and _is_identity(layout.output_order)
        )

    def multiply(
        self, image: Array, matrices: Array, out: Array, scratch: list[Array]
    ) -> Iterator[Call]:
        _, inputs, outputs = matrices.shape
        rows = image.reshape(-1, inputs, copy=False)
        yield partial(np.matmul, rows, matrices[0], out=out.reshape(-1, outputs))


class Im2col(_MatrixProduct):
    """Each window becomes a row of a matrix, by one copy whose runs are a window wide."""

    NAME = "im2col"

    @staticmethod
    def _tile(op: hlo.ConvolutionOp, convolution: Convolution) -> Shape:
        """The places of one tile: several whole images, or some lines of one."""
        *places, _ = _permuted(shape_of(op.result), convolution.layout.output_order)
        features = shape_of(op.lhs)[convolution.layout.input_feature_dimension]
        row_bytes = math.prod(convolution.window.sizes) * features * dtype_of(op.lhs).itemsize
        rows = max(_MIN_TILE_ROWS, _TILE_BYTES // row_bytes)
        for axis, size in enumerate(places):
            if (most := rows // math.prod(places[axis + 1 :])) >= 1:
                pieces = -(-size // most)
                return (*[1] * axis, -(-size // pieces), *places[axis + 1 :])
        raise AssertionError("one place always fits")

    @classmethod
    def scratch(cls, op: hlo.ConvolutionOp) -> list[Buffer]:
        convolution = op.decode()
        layout, window, tile = convolution.layout, convolution.window, cls._tile(op, convolution)
        _, *spatial, features = _permuted(shape_of(op.lhs), layout.input_order)
        outputs = shape_of(op.result)[layout.output_feature_dimension]
        is_staged = needs_padding(window) or not _is_identity(layout.input_order)
        shapes = [
            (math.prod(tile) * math.prod(window.sizes) * features,),
            (tile[0], *window.padded_shape(tuple(spatial)), features) if is_staged else (0,),
            (0,) if _is_identity(layout.output_order) else (math.prod(tile) * outputs,),
        ]
        return [Buffer(shape, dtype_of(op.lhs)) for shape in shapes]

    def multiply(
        self, image: Array, matrices: Array, out: Array, scratch: list[Array]
    ) -> Iterator[Call]:
        unrolled, staged, products = scratch
        layout, tile = self.convolution.layout, self._tile(self.op, self.convolution)
        image, out = image.transpose(layout.input_order), out.transpose(layout.output_order)
        low, interior = amounts(self.convolution.window)
        for first in range(0, len(image), tile[0]):
            images, outs = image[first : first + tile[0]], out[first : first + tile[0]]
            if staged.ndim > 1:
                padded, zero = staged[: len(images)], np.zeros((), image.dtype)
                yield from pad_into(padded, images, zero, [0, *low, 0], [0, *interior, 0])
                images = padded
            windows = self._windows(images)
            counts = [-(-size // step) for size, step in zip(outs.shape, tile, strict=False)]
            for corner in np.ndindex(*counts):
                part = [
                    slice(i * step, (i + 1) * step) for i, step in zip(corner, tile, strict=True)
                ]
                yield from _multiply_tile(
                    windows[:, *part], matrices, outs[*part], unrolled, products
                )

    def _windows(self, images: Array) -> Array:
        """A view by group, image, place, element of the window, and feature within the group."""
        window, groups = self.convolution.window, self.convolution.feature_groups
        rank = len(window.sizes)
        spans = tuple(map(dilated, window.sizes, window.dilations))
        grouped = np.moveaxis(images.reshape((*images.shape[:-1], groups, -1), copy=False), -2, 0)
        view = sliding_window_view(grouped, spans, tuple(range(2, 2 + rank)))  # pyright: ignore
        steps = [slice(None, None, step) for step in (*window.strides, *window.dilations)]
        return np.moveaxis(view, 2 + rank, -1)[:, :, *steps]


def _multiply_tile(
    windows: Array, matrices: Array, out: Array, unrolled: Array, products: Array
) -> Iterator[Call]:
    groups, depth, outputs = matrices.shape
    rows = unrolled[: windows.size]
    target = products[: out.size].reshape(out.shape) if products.size else out
    by_group = target.reshape((-1, groups, outputs), copy=False).transpose(1, 0, 2)
    yield copy(rows.reshape(windows.shape), windows)
    yield partial(np.matmul, rows.reshape(groups, -1, depth), matrices, out=by_group)
    if target is not out:
        yield copy(out, target)
