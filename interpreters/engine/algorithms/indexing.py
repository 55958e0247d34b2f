"""Gather and scatter on a table whose rows are the operand's last axes, if those are whole."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from xdsl.ir import Operation

from irkit.dialects import hlo
from irkit.dialects.core.elements import Array, bit_width
from irkit.dialects.core.tensors import Shape, byte_size, dtype_of, shape_of, size_of
from irkit.dialects.hlo.attributes import ints
from irkit.dialects.hlo.index_map import IndexMap, other_axes
from irkit.dialects.hlo.indexing import LookupOp
from irkit.dialects.hlo.regions import sole_op
from irkit.interpreters.engine.algorithms.base import (
    Algorithm,
    Calls,
    Reference,
    Tile,
    apply,
    copy,
    copy_unless_same,
    either,
    is_native,
)
from irkit.interpreters.engine.algorithms.extrema import EXTREMA, negative_zero_test
from irkit.interpreters.engine.memory import Buffer
from irkit.interpreters.engine.target import Target
from irkit.interpreters.engine.tiles import TILE_BYTES, Box, extent, grid, tile_count
from irkit.interpreters.reference.indexing import overwrites
from irkit.interpreters.reference.layout import align

_COMBINERS: dict[object, np.ufunc] = {
    hlo.AddOp: np.add,
    hlo.MaximumOp: np.maximum,
    hlo.MinimumOp: np.minimum,
}

_ROUND = 1024
"""The fewest elements for which a round of updates is faster than `ufunc.at`."""

_WIDE = 8
_INTP = np.dtype(np.intp)


def _has_plain_indices(op: Operation) -> bool:
    dtype = dtype_of(op.operands[1])
    return is_native(dtype) and np.can_cast(dtype, _INTP) and all(map(size_of, op.operands))


class _Addressing:
    """Which row of the operand each row of the windows is."""

    def __init__(self, index_map: IndexMap, operand: Shape, windows: Shape) -> None:
        self._map = index_map
        spans = dict(zip(index_map.spanned_axes(len(operand)), index_map.window_axes, strict=True))
        rank, leading = len(operand), len(windows)
        while (
            spans.get(rank - 1) == leading - 1
            and operand[rank - 1] == windows[leading - 1]
            and rank - 1 not in index_map.indexed
        ):
            rank, leading = rank - 1, leading - 1
        self.shape, self.width = windows[:leading], math.prod(operand[rank:])
        self.strides = [math.prod(operand[axis + 1 : rank]) for axis in range(rank)]
        self.sizes = [windows[spans[axis]] if axis in spans else 1 for axis in range(rank)]
        self.limits = [room - size for room, size in zip(operand, self.sizes, strict=False)]
        """The last start at which a window fits, along each axis that is not part of a row."""
        self._batch = other_axes(leading, index_map.window_axes)
        self._counted = {axis: span for axis, span in spans.items() if axis < rank}
        for axis, paired in zip(
            index_map.operand_batching, index_map.indices_batching, strict=True
        ):
            self._counted[axis] = self._batch[paired - (paired > index_map.vector_axis)]

    def offsets(self) -> Array:
        """The rows that the windows would have if all their indices were zero."""
        terms = (
            align(np.arange(self.shape[along]) * self.strides[axis], [along], len(self.shape))
            for axis, along in self._counted.items()
        )
        return np.asarray(sum(terms, np.zeros((), _INTP)))

    def starts(self, indices: Array) -> dict[int, Array]:
        """For each indexed axis, a view that broadcasts to the rows of the windows."""
        vector = self._map.vector_axis
        entries = indices[None] if vector == indices.ndim else np.moveaxis(indices, vector, 0)
        return {
            axis: align(entries[entry, ...], self._batch, len(self.shape))
            for entry, axis in enumerate(self._map.indexed)
        }


class Take(Algorithm):
    """A gather of whole rows, as an embedding is."""

    NAME = "take"
    PACKED = (0,)

    @classmethod
    def accepts(cls, op: Operation) -> bool:
        if not isinstance(op, hlo.GatherOp):
            return False
        numbers, row = op.dimension_numbers.data, shape_of(op.operand)[1:]
        rank = len(shape_of(op.result))
        return (
            numbers.start_index_map == numbers.collapsed_slice_dims == (0,)
            and not numbers.operand_batching_dims
            and ints(op.slice_sizes) == (1, *row)
            and numbers.offset_dims == tuple(range(rank - len(row), rank))
            and np.can_cast(dtype_of(op.start_indices), np.intp)
            and all(map(size_of, op.operands))
        )

    def nanoseconds(self) -> float:
        return 0.2 * size_of(self.op.result)

    def operand_boxes(self, box: Box) -> list[Box] | None:
        (table, indices), vector = (
            self.whole_operands(),
            self.op.dimension_numbers.data.index_vector_dim,
        )
        batch = box[: len(box) - len(table) + 1]
        if box[len(batch) :] != table[1:]:
            return None
        return [table, (*batch[:vector], *indices[vector : vector + 1], *batch[vector:])]

    def pack(self, index: int, operand: Array) -> Array:
        return np.ascontiguousarray(operand)

    def bind(self, tile: Tile) -> Calls:
        table, indices = tile.operands
        indices = indices.reshape(tile.out.shape[: tile.out.ndim - table.ndim + 1], copy=False)
        yield partial(table.take, indices, 0, tile.out, "clip")


class Gather(Algorithm):
    """Any other gather. All of the addresses that the indices do not change is computed once."""

    NAME = "gather"
    PACKED = (0,)

    @classmethod
    def accepts(cls, op: Operation) -> bool:
        if not isinstance(op, LookupOp) or not size_of(op.results[0]):
            return False
        return _has_plain_indices(op) and all(op.decode(shape_of(op.operands[0]))[1])

    @classmethod
    def pays(cls, op: LookupOp, target: Target) -> bool:
        """Not with an address for each element of windows that are large but have no rows."""
        return math.prod(cls(op)._rows.shape) <= max(1 << 18, 4 * size_of(op.operands[1]))

    def __init__(self, op: LookupOp) -> None:
        super().__init__(op)
        operand = shape_of(op.operands[0])
        self._rows = _Addressing(op.decode(operand)[0], operand, shape_of(op.results[0]))

    def nanoseconds(self) -> float:
        return 0.2 * size_of(self.op.results[0]) + math.prod(self._rows.shape)

    def scratch(self, box: Box) -> list[Buffer]:
        return [Buffer(self._rows.shape, _INTP), Buffer((size_of(self.op.operands[1]),), _INTP)]

    def pack(self, index: int, operand: Array) -> Array:
        return np.ascontiguousarray(operand).reshape(-1, self._rows.width)

    def bind(self, tile: Tile) -> Calls:
        (table, indices), (numbers, spare), rows = tile.operands, tile.scratch, self._rows
        total = rows.offsets()
        for axis, start in rows.starts(indices).items():
            term = spare[: start.size].reshape(start.shape)
            yield apply(np.maximum, start, np.zeros((), _INTP), out=term)
            yield apply(np.minimum, term, np.array(rows.limits[axis], _INTP), out=term)
            if rows.strides[axis] > 1:
                yield apply(np.multiply, term, np.array(rows.strides[axis], _INTP), out=term)
            yield apply(np.add, total, term, out=numbers)
            total = numbers
        if total is not numbers:
            yield copy(numbers, total)
        out = tile.out.reshape((*rows.shape, rows.width), copy=False)
        yield partial(table.take, numbers, 0, out, "clip")


class Scatter(Algorithm):
    """One that sets, adds or takes extrema at single indices. A row's updates keep their order."""

    NAME = "scatter"

    @classmethod
    def accepts(cls, op: Operation) -> bool:
        if not isinstance(op, hlo.ScatterOp) or len(op.results) > 1 or not _has_plain_indices(op):
            return False
        dtype, region = dtype_of(op.results[0]), op.update_computation
        ufunc = _COMBINERS.get(sole_op(region))
        is_known = overwrites(region) or ufunc is np.add or (ufunc is not None and is_native(dtype))
        if not is_known or dtype != dtype_of(op.operands[0]) or bit_width(dtype) < 8:
            return False
        own = cls(op)
        return all(own._rows.sizes[axis] == 1 for axis in own._map.indexed)

    def __init__(self, op: hlo.ScatterOp) -> None:
        super().__init__(op)
        self._map = IndexMap.of(op.scatter_dimension_numbers.data)
        self._rows = _Addressing(self._map, shape_of(op.results[0]), shape_of(op.updates[0]))

    def nanoseconds(self) -> float:
        return 0.8 * size_of(self.op.updates[0])

    @property
    def _sums_rows(self) -> bool:
        """As `segment_sum` does. Then a range of rows needs only the updates that fall in it."""
        by_row = len(self._rows.limits) == 1 and self._map.indexed == (0,)
        return by_row and self._ufunc() is np.add and self._rows.width >= _WIDE

    def tiles(self, threads: int) -> list[Box] | None:
        if not self._sums_rows:
            return None
        table, updates = self.op.results[0], self.op.updates[0]
        count = tile_count(2 * min(byte_size(table), byte_size(updates)), TILE_BYTES, threads)
        # Each tile looks at every index.
        return grid(shape_of(table), {0: 1}, min(count, tile_count(self._rows.width, 16, threads)))

    def operand_boxes(self, box: Box) -> list[Box] | None:
        table, *others = self.whole_operands()
        return (
            [box, *others] if box == table or (self._sums_rows and box[1:] == table[1:]) else None
        )

    def scratch(self, box: Box) -> list[Buffer]:
        width, size = self._rows.width, size_of(self.op.updates[0])
        if self._ufunc() is None or not _goes_in_rounds(width, size):
            return []
        rows = min(math.prod(extent(box)), size) // width
        return [Buffer((rows, width), dtype_of(self.op.results[0]))] * 2

    def bind(self, tile: Tile) -> Calls:
        (operand, indices, updates), rows = tile.operands, self._rows
        table, ufunc = tile.out.reshape((-1, rows.width), copy=False), self._ufunc()
        offsets, starts = np.broadcast_to(rows.offsets(), rows.shape), rows.starts(indices)
        lows = {axis: tile.box[axis].start for axis in starts}

        def run() -> None:
            targets, inside = offsets, np.ones((), np.bool_)
            for axis, start in starts.items():
                start = np.subtract(start, lows[axis], dtype=_INTP)
                # As unsigned, a negative start is beyond the limit too.
                inside = inside & (start.view(np.uintp) < len(tile.box[axis]))
                targets = targets + start * rows.strides[axis]
            targets, values, kept = targets.reshape(-1), updates.reshape(-1, rows.width), None
            if not inside.all():
                kept = np.flatnonzero(np.broadcast_to(inside, rows.shape))
                targets = targets.take(kept)
            if (
                ufunc is not None
                and tile.scratch
                and _goes_in_rounds(rows.width, targets.size * rows.width)
            ):
                values = np.ascontiguousarray(values)  # `take` would copy it for each round
                targets, kept = _combine_in_rounds(
                    ufunc, table, targets, values, kept, tile.scratch
                )
            values = values if kept is None else values.take(kept, 0)
            if ufunc is None:
                table[targets] = values
            else:
                _combine(ufunc, table, targets, values)

        yield from copy_unless_same(tile.out, operand)
        if ufunc in EXTREMA and table.dtype.kind == "f":
            tests: list[Callable[[], object]] = list(map(negative_zero_test, (table, updates)))
            by_reference = partial(Reference(self.op).bind, tile)
            yield either(lambda: any(test() for test in tests), by_reference, [run])
        else:
            yield run

    def _ufunc(self) -> np.ufunc | None:
        return _COMBINERS.get(sole_op(self.op.update_computation))


def _goes_in_rounds(width: int, size: int) -> bool:
    return width >= _WIDE and size >= 16 * _ROUND


def _combine_in_rounds(
    ufunc: np.ufunc,
    table: Array,
    targets: Array,
    updates: Array,
    kept: Array | None,
    scratch: list[Array],
) -> tuple[Array, Array]:
    """Every row's first update at once, then every row's second, and so on while many have one.

    With the rows sorted by their number of updates, each round is on the first few of them.
    `kept` says which update each target has. Gives the targets that are left, and theirs.
    """
    order = _stable_order(targets, len(table))
    ordered = targets.take(order)
    order = order if kept is None else kept.take(order)
    firsts = np.flatnonzero(np.diff(ordered, prepend=-1))
    counts = np.diff(firsts, append=len(order))
    places = firsts.take(_stable_order((most := int(counts.max())) - counts, most))
    met, rounds = ordered.take(places), 0
    totals, spare = (buffer[: len(met)] for buffer in scratch)
    table.take(met, 0, totals, "clip")
    for size in (len(met) - np.bincount(counts).cumsum()).tolist():
        if size * table.shape[1] < _ROUND:
            break
        total = totals[:size]
        ufunc(
            total,
            updates.take(order[rounds:].take(places[:size]), 0, spare[:size], "clip"),
            out=total,
        )
        rounds += 1
    table[met] = totals
    rest = np.flatnonzero(np.arange(len(order)) >= np.repeat(firsts + rounds, counts))
    return ordered.take(rest), order.take(rest)


def _stable_order(keys: Array, most: int) -> Array:
    """numpy sorts up to 16 bits by radix."""
    return np.argsort(keys.astype(np.min_scalar_type(most)), stable=True)


def _combine(ufunc: np.ufunc, table: Array, targets: Array, updates: Array) -> None:
    width = table.shape[1]
    # `at` is ten times as fast on one axis as on two.
    if width < _WIDE:
        for column, update in zip(table.T, updates.T, strict=True):
            ufunc.at(column, targets, update)
    else:
        elements = (targets[:, None] * width + np.arange(width)).reshape(-1)
        ufunc.at(table.reshape(-1), elements, updates.reshape(-1))
