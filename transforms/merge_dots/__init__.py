"""Makes one product of several with constant kernels, along with the ops that follow them all.

    %q = add(dot(%x, %wq), %bq)        ->    %qk = add(dot(%x, %wqk), %bqk)
    %k = add(dot(%x, %wk), %bk)              %q, %k = slice(%qk), slice(%qk)

Dots and narrow convolutions that share an input join along their features. Small dots of one shape
are stacked into a batched one, and stay stacked through the layers that they have in common.

Only products with equally many others before them merge, so none depends on another. No effect
may stand between the first products. A splat kernel merges only with its equals.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from irkit.dialects import hlo
from irkit.dialects.core.diagnostics import remark
from irkit.dialects.core.provenance import fuse_locations
from irkit.dialects.core.tensors import element_of, shape_of, size_of
from irkit.dialects.core.walk import ops_of
from irkit.dialects.hlo.attributes import Ints
from irkit.dialects.interfaces import ContractionOpInterface, get_trait
from irkit.transforms.merge_dots.joining import Joining, repeated_constant, stack
from irkit.transforms.merge_dots.ordering import producers, restore_dominance, stretches
from irkit.transforms.rewrite.building import Builder, has_static_shapes
from irkit.transforms.rewrite.cleanup import erase_dead
from irkit.transforms.rewrite.constants import constant_of, splat_of
from irkit.transforms.rewrite.host import live_blocks

_Product = hlo.ContractionOp | hlo.ConvolutionOp

_WIDE = 64
"""With this many output features, a convolution gains nothing from more."""
_MOST_STACKED_MACS = 10_000_000
"""Beyond this, a dot's fixed cost is less than that of copying its input."""
_STACKED = Joining(None)


@dataclass(frozen=True)
class MergeDots(ModulePass):
    """Merge dots or convolutions that share an input, and stack small dots of one shape."""

    name = "merge-dots"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for block in live_blocks(op):
            if sum(isinstance(inner, _Product) for inner in ops_of(block)) < 2:
                continue
            places = {inner: place for place, inner in enumerate(ops_of(block))}
            merged = False
            for level in _levels(block):
                for sharing in _groups(level, lambda product: product.lhs):
                    for group in _compatible(sharing, _sharing_obstacle, _sharing_key):
                        _Merge(group, places).side_by_side()
                        merged = True
                dots = [product for product in level if isinstance(product, hlo.ContractionOp)]
                for alike in _groups(dots, lambda dot: tuple(dot.operand_types)):
                    for group in _compatible(alike, _stacking_obstacle, _stacking_key):
                        _Merge(group, places).stacked()
                        merged = True
            if merged:
                restore_dominance(block)


def _levels(block: Block) -> list[list[_Product]]:
    """Sets of products that do not depend on each other, each after those that it depends on."""
    levels: list[list[_Product]] = []
    for stretch in stretches(block):
        depths: dict[Operation, int] = {}
        by_depth: dict[int, list[_Product]] = defaultdict(list)
        for op in stretch:
            depths[op] = max((depths.get(producer, 0) for producer in producers(op)), default=0)
            if isinstance(op, _Product):
                depths[op] += 1
                by_depth[depths[op]].append(op)
        levels += by_depth.values()
    return levels


def _groups(ops: Iterable[_Product], key: Callable[[_Product], Hashable]) -> list[list[_Product]]:
    """Those of two or more, among the ops that are not merged yet."""
    groups: dict[Hashable, list[_Product]] = defaultdict(list)
    for op in ops:
        if op.parent is not None:
            groups[key(op)].append(op)
    return [group for group in groups.values() if len(group) > 1]


def _compatible(
    ops: list[_Product],
    obstacle: Callable[[_Product], str | None],
    key: Callable[[_Product], Hashable],
) -> list[list[_Product]]:
    reasons = {op: obstacle(op) for op in ops}
    groups = _groups((op for op in ops if reasons[op] is None), key)
    members = {op for group in groups for op in group}
    for op in ops:
        if op not in members:
            remark(f"not merged: {reasons[op] or 'no other product matches it'}", op)
    return groups


def _common_obstacle(op: _Product) -> str | None:
    if not has_static_shapes(op):
        return "its shapes are dynamic"
    if not all(shape_of(value) and size_of(value) for value in op.operands) or not size_of(
        op.result
    ):
        return "it has an empty tensor or a scalar operand"
    return "its kernel is not a constant" if constant_of(op.rhs) is None else None


def _sharing_obstacle(op: _Product) -> str | None:
    if obstacle := _common_obstacle(op):
        return obstacle
    if isinstance(op, hlo.ContractionOp):
        has_features = op.decode().rhs_free_dimensions(len(shape_of(op.rhs)))
        return None if has_features else "its kernel has no axis of features"
    if op.decode().feature_groups * op.decode().batch_groups > 1:
        return "it has groups"
    return "it is wide enough alone" if shape_of(op.rhs)[_feature_axes(op)[0]] >= _WIDE else None


def _stacking_obstacle(op: _Product) -> str | None:
    if not isinstance(op, hlo.ContractionOp):
        return "convolutions are not stacked"
    if obstacle := _common_obstacle(op):
        return obstacle
    depth = math.prod(shape_of(op.rhs)[axis] for axis in op.decode().rhs_contracting_dimensions)
    return "it is too large to stack" if size_of(op.result) * depth > _MOST_STACKED_MACS else None


def _feature_axes(op: _Product) -> tuple[int, int]:
    """In the kernel, and in the result."""
    if isinstance(op, hlo.ConvolutionOp):
        layout = op.decode().layout
        return layout.kernel_output_feature_dimension, layout.output_feature_dimension
    free = op.decode().rhs_free_dimensions(len(shape_of(op.rhs)))
    return free[0], len(shape_of(op.result)) - len(free)


def _attributes(op: _Product) -> Hashable:
    splat = splat_of(op.rhs) if size_of(op.rhs) > 1 else None
    return (
        op.decode(),
        op.precision_config,
        op.properties.get("algorithm"),
        element_of(op.rhs),
        element_of(op.result),
        None if splat is None else splat.tobytes(),
    )


def _sharing_key(op: _Product) -> Hashable:
    shape, (axis, _) = shape_of(op.rhs), _feature_axes(op)
    return _attributes(op), shape[:axis], shape[axis + 1 :]


def _stacking_key(op: _Product) -> Hashable:
    return _attributes(op), shape_of(op.rhs)


class _Merge:
    """Merges some products, then each row of like ops that read nothing but those and constants.

    So all the new ops can stand together, and depend on nothing that the products did not.
    """

    def __init__(self, products: Sequence[_Product], places: dict[Operation, int]) -> None:
        self._products, self._places = products, places
        self._build = Builder(products[0])
        self._rows: list[tuple[Sequence[Operation], SSAValue]] = []
        self._homes: dict[SSAValue, tuple[SSAValue, int]] = {}
        """For each old value, the merged one that holds it, and as which part."""

    def side_by_side(self) -> None:
        first, products = self._products[0], self._products
        kernels, results = map(Joining, _feature_axes(first))
        kernel = self._kernel(products, kernels)
        shape = results.shape([op.result for op in products])
        self._grow(self._build.like(first, [first.lhs, kernel], shape), results)

    def stacked(self) -> None:
        inputs = stack(self._build, [op.lhs for op in self._products])
        self._grow(self._batched_dot(self._products, inputs), _STACKED)

    def _kernel(self, products: Sequence[Operation], joining: Joining) -> SSAValue:
        kernels = [op.operands[1] for op in products]
        return self._build.constant(joining.array(kernels), element_of(kernels[0]))

    def _batched_dot(self, dots: Sequence[Operation], inputs: SSAValue) -> SSAValue:
        def shifted(axes: Ints) -> Ints:
            return tuple(axis + 1 for axis in axes)

        first = dots[0]
        assert isinstance(first, hlo.ContractionOp)
        own = first.decode()
        axes = hlo.DotDimensions(
            lhs_batching_dimensions=(0, *shifted(own.lhs_batching_dimensions)),
            rhs_batching_dimensions=(0, *shifted(own.rhs_batching_dimensions)),
            lhs_contracting_dimensions=shifted(own.lhs_contracting_dimensions),
            rhs_contracting_dimensions=shifted(own.rhs_contracting_dimensions),
        )
        return self._build.dot(
            first, inputs, self._kernel(dots, _STACKED), dot_dimension_numbers=axes
        )

    def _grow(self, merged: SSAValue, joining: Joining) -> None:
        self._add(self._products, merged)
        for row, _ in self._rows:  # which grows meanwhile
            for users in self._like_users(row, joining):
                self._add(users, self._merged(users, joining))
        self._split(joining)

    def _add(self, row: Sequence[Operation], merged: SSAValue) -> None:
        self._rows.append((row, merged))
        fuse_locations(cast(Operation, merged.owner), row)
        self._homes |= {op.results[0]: (merged, part) for part, op in enumerate(row)}

    def _like_users(self, row: Sequence[Operation], joining: Joining) -> list[Sequence[Operation]]:
        """Rows that have one user of each op of `row`."""
        found: dict[Hashable, list[list[Operation]]] = defaultdict(lambda: [[] for _ in row])
        for part, op in enumerate(row):
            users = {use.operation for use in op.results[0].uses if use.operation in self._places}
            for user in sorted(users, key=self._places.__getitem__):
                if (key := self._user_key(user, part, joining)) is not None:
                    found[key][part].append(user)
        rows = (users for columns in found.values() for users in zip(*columns, strict=False))
        return [users for users in rows if not self._would_expand(users, joining)]

    def _would_expand(self, row: Sequence[Operation], joining: Joining) -> bool:
        return any(
            joining.would_expand([op.operands[index] for op in row])
            for index, value in enumerate(row[0].operands)
            if value not in self._homes and not _is_scalar_of(row[0], value)
        )

    def _user_key(self, op: Operation, part: int, joining: Joining) -> Hashable:
        """Equal for ops that can merge, and None for one that cannot, or not yet."""
        may_merge = isinstance(op, hlo.ElementwiseOp) or get_trait(op, ContractionOpInterface)
        if not may_merge or op.results[0] in self._homes or not has_static_shapes(op):
            return None
        sources: list[Hashable] = []
        for value in op.operands:
            is_merged = value in self._homes and self._homes[value][1] == part
            if is_merged and not _is_scalar_of(op, value):
                sources.append(self._homes[value][0])
            elif (array := repeated_constant(value)) is None:
                return None
            else:
                sources.append((element_of(value), _is_scalar_of(op, value) and array.tobytes()))
        if isinstance(op, hlo.ElementwiseOp):
            return type(op), frozenset(op.properties.items()), element_of(op.result), *sources
        if joining is not _STACKED or not isinstance(op, hlo.ContractionOp):
            return None
        return None if _stacking_obstacle(op) else (_stacking_key(op), *sources)

    def _merged(self, row: Sequence[Operation], joining: Joining) -> SSAValue:
        first, build = row[0], self._build
        if isinstance(first, hlo.ContractionOp):
            return self._batched_dot(row, self._homes[first.lhs][0])
        operands: list[SSAValue] = []
        for index, value in enumerate(first.operands):
            if value in self._homes:
                operands.append(self._homes[value][0])
            elif _is_scalar_of(first, value):
                operands.append(value)
            else:
                operands.append(
                    build.repeating(
                        joining.array([op.operands[index] for op in row]), element_of(value)
                    )
                )
        return build.like(first, operands, joining.shape([op.results[0] for op in row]))

    def _split(self, joining: Joining) -> None:
        """Give the ops that did not merge their parts of the merged values."""
        build, members = self._build, [op for row, _ in self._rows for op in row]
        inside = set(members)
        for row, merged in self._rows:
            values = [op.results[0] for op in row]
            for value, grid in zip(values, joining.grids(values), strict=True):
                if any(use.operation not in inside for use in value.uses):
                    build.replace(value, build.reshape(build.slice(merged, grid), shape_of(value)))
        erase_dead([*(merged.owner for _, merged in self._rows), *members])


def _is_scalar_of(op: Operation, operand: SSAValue) -> bool:
    """Whether one element serves the whole result, as the bounds of a clamp may."""
    return not shape_of(operand) and bool(shape_of(op.results[0]))
