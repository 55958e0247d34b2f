"""Making the ops that take another's place."""

import re
from collections.abc import Iterable, Sequence
from inspect import isclass
from itertools import starmap
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from irkit.dialects import hlo
from irkit.dialects.core.diagnostics import remark
from irkit.dialects.core.elements import (
    Array,
    element_type,
)
from irkit.dialects.core.errors import clip
from irkit.dialects.core.provenance import inherit_location
from irkit.dialects.core.symbols import Symbols
from irkit.dialects.core.tensors import (
    DYNAMIC,
    Shape,
    compact,
    element_of,
    is_static,
    shape_of,
    tensor_type,
)
from irkit.dialects.core.uses import operands_of, replace_uses
from irkit.dialects.interfaces import Elementwise, InferTypeOpInterface
from irkit.transforms.rewrite.constants import constant
from irkit.transforms.rewrite.inference import as_array, declared_types, infer_results
from irkit.transforms.rewrite.matchers import require_operands
from irkit.transforms.rewrite.properties import as_properties, is_required

OpT = TypeVar("OpT", bound=Operation)
Operand = SSAValue | ArrayLike

_PLACING = re.compile("pred|ind(ex|ices)|shape|size|dimensions|strides|padding(?!_value)")
"""The names of the operands that choose or place elements, and so have a type of their own."""

Grid = tuple[range, ...]
"""Some elements of a tensor: for each axis, their indices."""


def whole(value: SSAValue) -> Grid:
    return tuple(map(range, shape_of(value)))


def has_static_shapes(op: Operation) -> bool:
    return all(map(is_static, (*operands_of(op), *op.results)))


class Builder:
    """Puts ops before `root`, or at `point`, and gives them its position in the text."""

    options: Any = None
    """In a pattern, the pass."""

    def __init__(
        self,
        root: Operation | None,
        point: InsertPoint | None = None,
        *,
        symbols: Symbols | None = None,
    ) -> None:
        self.root: Any = root
        self.made: dict[Operation, None] = {}
        self.symbols = symbols or Symbols()
        self._point = point
        self._sizes: dict[SSAValue, SSAValue] = {}

    def refuse(self, reason: str, op: Operation | None = None) -> None:
        """Say why the root, or another op, is left alone."""
        remark(reason, op or self.root)

    def emit(self, op: Operation) -> SSAValue:
        """Insert an op that was made by other means. Gives its first result."""
        return self.insert(op).results[0]

    def insert(self, op: OpT) -> OpT:
        if self.root is not None:
            inherit_location(op, self.root)
        Rewriter.insert_op(op, self._point or InsertPoint.before(cast(Operation, self.root)))
        self.made[op] = None
        return op

    def replace(self, old: SSAValue, new: SSAValue) -> None:
        """A value that was made here also takes the name and the position of the old one."""
        if isinstance(new.owner, Operation) and new.owner in self.made:
            source = old.owner if isinstance(old.owner, Operation) else self.root
            inherit_location(new.owner, source, named_as=old)
        replace_uses(old, new)

    def op(self, op_type: type[IRDLOperation], /, *operands: Operand, **keywords: Any) -> SSAValue:
        """`create` an op of one result, and give that."""
        results = self.create(op_type, *operands, **keywords).results
        if len(results) != 1:
            hint = "b.create gives the op" if results else "give type=, or use b.create"
            raise TypeError(f"{op_type.__name__} has {len(results)} results; {hint}")
        return results[0]

    def create(
        self,
        op_type: type[OpT],
        /,
        *operands: Operand,
        shape: Iterable[int] | None = None,
        type: Attribute | Sequence[Attribute] | None = None,
        regions: Sequence[Region] = (),
        **properties: Any,
    ) -> OpT:
        """`shape` and `type`, which may be an element type, are for what cannot be inferred."""
        if not isclass(op_type) or not issubclass(op_type, IRDLOperation):
            raise TypeError(f"expected an op class such as hlo.AddOp, not {clip(repr(op_type))}")
        require_operands(op_type, len(operands))
        given = as_properties(op_type, properties)
        for name, definition in op_type.get_irdl_definition().properties.items():
            if name not in given and is_required(definition):
                raise TypeError(f"{op_type.__name__} needs the property {name}")
        if len(regions) < len(wanted := op_type.get_irdl_definition().regions):
            raise TypeError(f"{op_type.__name__} needs regions=[{', '.join(dict(wanted))}]")
        values = self._operands(op_type, operands)
        types = declared_types(op_type, values, shape, type)
        op = op_type.create(operands=values, result_types=types, properties=given, regions=regions)
        self.insert(op)
        try:
            if isinstance(op, InferTypeOpInterface):
                infer_results(op, is_exact=isinstance(type, TensorType | Sequence))
            else:
                op.verify(verify_nested_ops=False)
        except VerifyException as error:
            raise ValueError(f"invalid {op.name}: {error}") from None
        return op

    def _operands(self, op_type: type[IRDLOperation], given: Sequence[Operand]) -> list[SSAValue]:
        values = [operand for operand in given if isinstance(operand, SSAValue)]
        if len(values) == len(given):
            return values
        names = [name for name, _ in op_type.get_irdl_definition().operands]
        names += names[-1:] * (len(given) - len(names))
        is_apart = [bool(_PLACING.search(name)) for name in names]
        pairs = list(zip(given, is_apart, strict=False))
        peers = [own for own, apart in pairs if isinstance(own, SSAValue) and not apart]
        stretches = issubclass(op_type, Elementwise) and not op_type.BROADCASTS
        model = max(values, key=lambda value: len(shape_of(value))) if values else None

        def as_value(operand: Operand, apart: bool) -> SSAValue:
            if isinstance(operand, SSAValue):
                return operand
            array = as_array(operand, element_of(peers[0]) if peers and not apart else None)
            return self._stretched(array, model) if stretches and model else self.constant(array)

        return list(starmap(as_value, pairs))

    def full_like(self, model: SSAValue, data: ArrayLike) -> SSAValue:
        """A constant of `model`'s type, to which `data` is broadcast as numpy would."""
        return self._stretched(as_array(data, element_of(model)), model)

    def _stretched(self, array: Array, model: SSAValue) -> SSAValue:
        shape, element = shape_of(model), element_type(array.dtype)
        sizes = zip(array.shape[::-1], shape[::-1], strict=False)
        if array.ndim > len(shape) or any(a != 1 and b not in (a, DYNAMIC) for a, b in sizes):
            raise ValueError(f"an array of shape {array.shape} does not fit a {model.type}")
        if DYNAMIC not in shape:
            return self.repeating(np.broadcast_to(array, shape), element)
        axes = range(len(shape) - array.ndim, len(shape))
        return self.broadcast_like(self.constant(array), model, axes)

    def like(
        self,
        op: Operation,
        operands: Sequence[SSAValue],
        shape: Shape | None = None,
        **properties: Any,
    ) -> SSAValue:
        """A copy of `op` with these operands, and perhaps another shape or other properties."""
        copy = type(op).create(
            operands=operands,
            result_types=[
                tensor_type(shape_of(result) if shape is None else shape, element_of(result))
                for result in op.results
            ],
            properties=op.properties | as_properties(type(op), properties),
            attributes=dict(op.attributes),
            regions=[region.clone() for region in op.regions],
        )
        return self.emit(copy)

    def dot(
        self, like: hlo.ContractionOp, lhs: SSAValue, rhs: SSAValue, **properties: Any
    ) -> SSAValue:
        """A `dot_general` with the precision of another product, which may be a plain `dot`."""
        element, properties = element_of(like.result), like.properties | properties
        op = self.create(hlo.DotGeneralOp, lhs, rhs, type=element, **properties)
        op.attributes |= like.attributes
        return op.result

    def constant(self, data: ArrayLike, element: Attribute | None = None) -> SSAValue:
        """A large array is not copied, so it must not be written to afterwards."""
        array = as_array(data, None)
        type = tensor_type(array.shape, element or element_type(array.dtype))
        return self.emit(constant(array, type))

    def repeating(self, array: Array, element: Attribute) -> SSAValue:
        """A splat, or else the least constant that can be broadcast to the array."""
        stored = compact(array)
        if stored.size in (1, array.size):
            return self.constant(array, element)
        axes = [axis for axis, size in enumerate(stored.shape) if size != 1]
        return self.broadcast(self.constant(stored.squeeze(), element), array.shape, axes)

    def broadcast(self, value: SSAValue, shape: Shape, axes: Iterable[int]) -> SSAValue:
        return self.emit(hlo.BroadcastInDimOp.to(shape, value, axes))

    def broadcast_like(self, value: SSAValue, model: SSAValue, axes: Iterable[int]) -> SSAValue:
        """To the shape of `model`, which is measured at run time if it is dynamic."""
        shape = shape_of(model)
        if DYNAMIC not in shape:
            return self.broadcast(value, shape, axes)
        if model not in self._sizes:
            sizes = [self._size(model, axis) for axis in range(len(shape))]
            self._sizes[model] = self.op(hlo.ConcatenateOp, *sizes, dimension=0)
        operands, op_type = (value, self._sizes[model]), hlo.DynamicBroadcastInDimOp
        type = tensor_type(shape, element_of(value))
        return self.op(op_type, *operands, type=type, broadcast_dimensions=axes)

    def _size(self, value: SSAValue, axis: int) -> SSAValue:
        if (size := shape_of(value)[axis]) != DYNAMIC:
            return self.constant(np.array([size], np.int32))
        return self.reshape(self.op(hlo.GetDimensionSizeOp, value, dimension=axis), (1,))

    def convert(self, value: SSAValue, element: Attribute) -> SSAValue:
        return self.cast(value, tensor_type(shape_of(value), element))

    def cast(self, value: SSAValue, type: Attribute) -> SSAValue:
        """To another element type, or to a type that knows more or less of the same shape."""
        if value.type == type:
            return value
        return self.emit(hlo.ConvertOp.create(operands=[value], result_types=[type]))

    def reshape(self, value: SSAValue, shape: Shape) -> SSAValue:
        return value if shape == shape_of(value) else self.op(hlo.ReshapeOp, value, shape=shape)

    def slice(self, value: SSAValue, grid: Grid) -> SSAValue:
        """`grid` must not be empty."""
        if grid == whole(value):
            return value
        return self.op(
            hlo.SliceOp,
            value,
            start_indices=[indices[0] for indices in grid],
            limit_indices=[indices[-1] + 1 for indices in grid],
            strides=[indices.step for indices in grid],
        )
