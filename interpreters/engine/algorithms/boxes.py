"""Ops that read or update one box, whose corner only a run can tell: the indexing of a loop."""

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.ir import Operation

from irkit.dialects import hlo
from irkit.dialects.core.elements import Array
from irkit.dialects.core.tensors import dtype_of, shape_of, size_of
from irkit.dialects.hlo.index_map import IndexMap
from irkit.dialects.hlo.regions import sole_op
from irkit.interpreters.engine.algorithms.base import (
    Algorithm,
    Calls,
    Reference,
    Tile,
    copy_unless_same,
    is_native,
)
from irkit.interpreters.reference.indexing import overwrites
from irkit.interpreters.reference.slicing import clamped_box


def _moving_box(
    array: Array, part: Array, starts: Sequence[Array], is_constant: Sequence[bool]
) -> tuple[Callable[[], Array], Array]:
    """What gives the box of `array` that is as large as `part`, and `part` with its axes alike."""
    pairs = enumerate(zip(array.shape, part.shape, strict=True))
    moving = [axis for axis, (room, size) in pairs if size < room and not is_constant[axis]]
    fixed = [
        start if known else np.array(0) for start, known in zip(starts, is_constant, strict=True)
    ]
    box = clamped_box(array.shape, fixed, part.shape)
    rows = array[(*(slice(None) if axis in moving else at for axis, at in enumerate(box)), ...)]
    if not moving:
        return lambda: rows, part
    ranges = [(starts[a], part.shape[a], array.shape[a] - part.shape[a]) for a in moving]
    rows, part = (np.moveaxis(x, moving, range(len(moving))) for x in (rows, part))
    (start, size, last), *others = ranges

    def along_one() -> Array:
        first = int(start)
        first = 0 if first < 0 else last if first > last else first
        return rows[first : first + size]

    def along_several() -> Array:
        box: list[slice] = []
        for start, size, last in ranges:
            first = int(start)
            first = 0 if first < 0 else last if first > last else first
            box.append(slice(first, first + size))
        return rows[tuple(box)]

    return along_several if others else along_one, part


class BoxSlice(Algorithm):
    NAME = "box-slice"

    @classmethod
    def accepts(cls, op: Operation) -> bool:
        return isinstance(op, hlo.DynamicSliceOp)

    def nanoseconds(self) -> float:
        return 0.1 * size_of(self.op.result)

    def bind(self, tile: Tile) -> Calls:
        operand, *starts = tile.operands
        box, out = _moving_box(operand, tile.out, starts, tile.is_constant[1:])

        def run() -> None:
            out[...] = box()

        yield run


class BoxUpdate(Algorithm):
    NAME = "box-update"

    @classmethod
    def accepts(cls, op: Operation) -> bool:
        return isinstance(op, hlo.DynamicUpdateSliceOp)

    def nanoseconds(self) -> float:
        return 0.1 * size_of(self.op.update)

    def bind(self, tile: Tile) -> Calls:
        operand, update, *starts = tile.operands
        box, update = _moving_box(tile.out, update, starts, tile.is_constant[2:])

        def run() -> None:
            box()[...] = update

        yield from copy_unless_same(tile.out, operand)
        yield run


class BoxScatter(Algorithm):
    """A scatter at a single index, as JAX writes `x.at[i].set(y)` and `x.at[i].add(y)`."""

    NAME = "box-scatter"

    @classmethod
    def accepts(cls, op: Operation) -> bool:
        if not isinstance(op, hlo.ScatterOp) or len(op.results) > 1:
            return False
        index_map, (table, indices, _) = cls._index_map(op), op.operands
        adds = sole_op(op.update_computation) is hlo.AddOp and is_native(dtype_of(table))
        return (
            (adds or overwrites(op.update_computation))
            and size_of(indices) == len(index_map.indexed)
            and table.type == op.results[0].type
            and all(map(size_of, op.operands))
        )

    @staticmethod
    def _index_map(op: hlo.ScatterOp) -> IndexMap:
        return IndexMap.of(op.scatter_dimension_numbers.data)

    def nanoseconds(self) -> float:
        return 0.1 * size_of(self.op.updates[0])

    def bind(self, tile: Tile) -> Calls:
        (operand, indices, update), index_map = tile.operands, self._index_map(self.op)
        spans = dict(zip(index_map.spanned_axes(operand.ndim), index_map.window_axes, strict=True))
        sizes = [
            shape_of(self.op.updates[0])[spans[a]] if a in spans else 1 for a in range(operand.ndim)
        ]
        update = update.reshape(sizes, copy=False)
        entries = indices.reshape(-1, copy=False)
        starts = {axis: entries[entry, ...] for entry, axis in enumerate(index_map.indexed)}
        limits = [(start, operand.shape[axis] - sizes[axis]) for axis, start in starts.items()]
        axes = range(operand.ndim)
        box, update = _moving_box(
            tile.out,
            update,
            [starts.get(axis, np.array(0)) for axis in axes],
            [axis not in starts for axis in axes],
        )
        *_, by_reference = Reference(self.op).bind(tile)
        adds = not overwrites(self.op.update_computation)

        def run() -> None:
            for start, last in limits:
                if not 0 <= int(start) <= last:
                    by_reference()  # it drops what falls outside, where a box would be moved
                    return
            if adds:
                np.add(target := box(), update, out=target)
            else:
                box()[...] = update

        yield from copy_unless_same(tile.out, operand)
        yield run
