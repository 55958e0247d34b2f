"""Convolution as matrix products on channels-last data."""

import math
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import as_strided
from xdsl.ir import Operation

from irkit.dialects import hlo
from irkit.dialects.core.elements import Array, widen
from irkit.dialects.core.tensors import Shape, shape_of
from irkit.interpreters.engine.algorithms.base import (
    Algorithm,
    Calls,
    Tile,
    computed_dtype,
    computes_in_hardware,
    copy,
)
from irkit.interpreters.engine.algorithms.footprint import Footprint, over_batch_and_features
from irkit.interpreters.engine.algorithms.product import Product, is_fit_for_blas
from irkit.interpreters.engine.memory import Buffer, aligned_copy
from irkit.interpreters.engine.target import Target
from irkit.interpreters.engine.tiles import TILE_BYTES, Box, cut, extent, grid, tile_count


class ConvolutionAlgorithm(Algorithm):
    """Sees every tensor as batch, spatial axes and features, whatever its layout."""

    PACKED = (0, 1)
    COMPUTES_IN_F32 = True
    IS_BLOCKED: ClassVar[bool] = False

    @classmethod
    def accepts(cls, op: Operation) -> bool:
        if not isinstance(op, hlo.ConvolutionOp) or not computes_in_hardware(op):
            return False
        return op.batch_group_count.value.data == 1 and cls(op).applies()

    @classmethod
    def pays(cls, op: hlo.ConvolutionOp, target: Target) -> bool:
        return not cls.IS_BLOCKED or cls(op).product.blocking_pays(target)

    def __init__(self, op: hlo.ConvolutionOp) -> None:
        super().__init__(op)
        self.convolution = op.decode()
        self.layout, self.groups = self.convolution.layout, self.convolution.feature_groups
        self.window = over_batch_and_features(self.convolution.window)
        self.input_shape = tuple(shape_of(op.lhs)[axis] for axis in self.layout.input_order)
        self.shape = tuple(shape_of(op.result)[axis] for axis in self.layout.output_order)
        self.dtype = computed_dtype(op.result)
        self.rows = math.prod(self.shape[:-1])
        depth = math.prod(self.window.sizes) * self.input_shape[-1] // self.groups
        self.product = Product(self.rows, depth, self.shape[-1] // self.groups, self.IS_BLOCKED)

    def applies(self) -> bool:
        return True

    @property
    def writes_channels_last(self) -> bool:
        return list(self.layout.output_order) == sorted(self.layout.output_order)

    def nanoseconds(self) -> float:
        return self.groups * self.product.nanoseconds()

    def working_bytes(self) -> float:
        """The size of the largest value, were it computed as one tile."""
        return math.prod(self.shape) * self.dtype.itemsize

    def least_rows(self) -> int:
        """A tile reads all the weights of its columns, which fewer rows would not pay for."""
        weights = self.product.depth * self.product.columns * self.dtype.itemsize
        return 48 if self.IS_BLOCKED and weights <= TILE_BYTES else 192

    def tiles(self, threads: int, *, line_granule: int = 1) -> list[Box]:
        shape, order = shape_of(self.op.result), self.layout.output_order
        count = tile_count(self.working_bytes(), TILE_BYTES, threads)
        by_rows = min(count, max(1, self.rows // self.least_rows()))
        by_rows = by_rows - by_rows % threads or 1
        by_columns = self.groups == 1 and self.product.columns >= threads * self.product.granule
        if by_rows < threads and by_columns:
            return grid(shape, {order[-1]: self.product.granule}, threads)
        axes = dict(zip(order[:-1], (1, line_granule), strict=False))
        return grid(shape, axes, max(by_rows, threads))

    def operand_boxes(self, box: Box) -> list[Box]:
        return self.whole_operands()

    def canonical(self, box: Box) -> Box:
        return tuple(box[axis] for axis in self.layout.output_order)

    def footprint(self, box: Box) -> Footprint:
        """Of a canonical box. Any output feature needs every input feature."""
        return Footprint.of(self.window, self.input_shape, (*box[:-1], range(self.input_shape[-1])))

    def canonical_kernel(self, kernel: Array) -> Array:
        """By element of the window, input feature and output feature."""
        return np.flip(kernel.transpose(self.layout.kernel_order), self.convolution.reversed_axes)

    def pack(self, index: int, operand: Array) -> Array:
        return (self.pack_image, self.pack_kernel)[index](widen(operand))

    def pack_image(self, operand: Array) -> Array:
        return operand

    def pack_kernel(self, operand: Array) -> Array:
        kernel = self.canonical_kernel(operand).reshape(self.product.depth, self.groups, -1)
        return self.product.pack(kernel.swapaxes(0, 1))

    def bind(self, tile: Tile) -> Calls:
        image = tile.operands[0].transpose(self.layout.input_order)
        out = tile.out.transpose(self.layout.output_order)
        return self.convolve(image, tile.operands[1], out, self.canonical(tile.box), tile.scratch)

    def convolve(
        self, image: Array, weights: Array, out: Array, box: Box, scratch: list[Array]
    ) -> Calls:
        raise NotImplementedError


class Pointwise(ConvolutionAlgorithm):
    """A 1x1 convolution of stride 1 is one product, with no copy."""

    NAME = "matmul"

    def applies(self) -> bool:
        window = self.window
        return (
            {*window.sizes, *window.strides, *window.base_dilations, self.groups} == {1}
            and not any(map(any, window.padding))
            and self.writes_channels_last
        )

    def pack_image(self, operand: Array) -> Array:
        rows = operand.transpose(self.layout.input_order).reshape(self.rows, -1)
        return rows if is_fit_for_blas(rows) else aligned_copy(rows)

    def bind(self, tile: Tile) -> Calls:
        (rows, weights), (*places, columns) = tile.operands, tile.box
        image = cut(rows.reshape((*self.shape[:-1], -1), copy=False), places)
        lhs, out = (x.reshape((-1, x.shape[-1]), copy=False) for x in (image, tile.out))
        return self.product.multiply(lhs, weights[0], out, columns)


class Im2col(ConvolutionAlgorithm):
    """Each window becomes a row of a matrix, by one copy whose runs are a window wide."""

    NAME = "im2col"

    def working_bytes(self) -> float:
        unrolled = self.rows * self.groups * self.product.depth * self.dtype.itemsize
        return max(super().working_bytes(), unrolled / 2)

    def shapes(self, box: Box) -> list[Shape]:
        """Of the scratch buffers for a canonical box."""
        rows = math.prod(extent(box)[:-1])
        return [
            self.footprint(box).staged_shape,
            (self.groups, rows, self.product.depth),
            (0,) if self.writes_channels_last else extent(box),
            self.product.partial_shape(rows, len(box[-1])) if self.groups == 1 else (0,),
        ]

    def scratch(self, box: Box) -> list[Buffer]:
        return [Buffer(shape, self.dtype) for shape in self.shapes(self.canonical(box))]

    def convolve(
        self, image: Array, weights: Array, out: Array, box: Box, scratch: list[Array]
    ) -> Calls:
        staged, unrolled, products, sums = scratch
        met = yield from self.footprint(box).take(image, staged, np.zeros((), self.dtype))
        windows = self._windows(met, out.shape[:-1])
        target = out if self.writes_channels_last else products
        by_group = target.reshape((unrolled.shape[1], self.groups, -1), copy=False).swapaxes(0, 1)
        columns = box[-1] if self.groups == 1 else range(self.product.columns)
        yield copy(unrolled.reshape(windows.shape), windows)
        if sums.size:
            yield from self.product.multiply_in_parts(
                unrolled[0], weights[0], by_group[0], columns, sums
            )
        else:
            yield from self.product.multiply(unrolled, weights, by_group, columns)
        if target is not out:
            yield copy(out, target)

    def _windows(self, met: Array, places: tuple[int, ...]) -> Array:
        """A view by group, place, element of the window, and feature within the group."""
        window, features, (*outer, feature) = self.window, met.shape[-1] // self.groups, met.strides
        along_places = [stride * step for stride, step in zip(outer, window.strides, strict=False)]
        along_window = [stride * gap for stride, gap in zip(outer, window.dilations, strict=False)]
        return as_strided(
            met,
            (self.groups, *places, *window.sizes[1:-1], features),
            (features * feature, *along_places, *along_window[1:], feature),
            writeable=False,
        )


class BlockedPointwise(Pointwise):
    NAME = "matmul-blocked"
    IS_BLOCKED = TRANSFORMS_WEIGHTS = True


class BlockedIm2col(Im2col):
    NAME = "im2col-blocked"
    IS_BLOCKED = TRANSFORMS_WEIGHTS = True
