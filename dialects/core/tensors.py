"""Tensor types as shapes and dtypes, and constants as numpy arrays."""

import itertools
import math
import zlib
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    IntegerAttr,
    MemRefType,
    OpaqueAttr,
    StringAttr,
    TensorType,
    TupleType,
)
from xdsl.ir import Attribute, SSAValue

from irkit.dialects.core.elements import (
    Array,
    DType,
    Kind,
    bit_width,
    bits_of,
    element_dtype,
    element_type,
    has_dtype,
    kind_of,
    narrow,
    storage_element,
    working_dtype,
)
from irkit.dialects.core.errors import Error, UnsupportedError

Shape = tuple[int, ...]
Typed = Attribute | SSAValue

DYNAMIC = DYNAMIC_INDEX
ELIDED = "__elided__"
ELIDED_BY_XLA = "__elided_by_xla__"


class _Facts(NamedTuple):
    shape: Shape
    element: Attribute
    dtype: DType | None
    is_static: bool
    is_quantized: bool
    size: int


def _facts(typed: Typed) -> _Facts:
    """Kept on the type, which cannot change: xDSL would work a shape out anew for each question."""
    type: Any = getattr(typed, "_type", typed)
    try:
        return type._irkit_facts
    except AttributeError:
        is_shaped = isinstance(type, TensorType | MemRefType)
        shape, element = (type.get_shape(), type.element_type) if is_shaped else ((), type)
        is_number = not isinstance(element, TupleType) and has_dtype(element)
        dtype = element_dtype(element) if is_number else None
        is_static = isinstance(type, TensorType) and DYNAMIC not in shape and dtype is not None
        stored = storage_element(element)
        if (is_quantized := stored is not element) and has_dtype(stored):
            dtype = element_dtype(stored)
        facts = _Facts(shape, element, dtype, is_static, is_quantized, math.prod(shape))
        vars(type)["_irkit_facts"] = facts
        return facts


def shape_of(typed: Typed) -> Shape:
    """The shape of a tensor or a buffer; that of a scalar is empty."""
    return _facts(typed).shape


def element_of(typed: Typed) -> Attribute:
    return _facts(typed).element


def dtype_of(typed: Typed) -> DType:
    """Of the array that holds it. That of a quantized tensor has the stored integers."""
    facts = _facts(typed)
    return element_dtype(facts.element) if facts.dtype is None else facts.dtype


def size_of(typed: Typed) -> int:
    return _facts(typed).size


def byte_size(typed: Typed) -> int:
    return size_of(typed) * dtype_of(typed).itemsize


def is_static(typed: Typed) -> bool:
    """Whether this is a tensor of a known size, whose elements are the numbers in its array."""
    return _facts(typed).is_static


def is_quantized(typed: Typed) -> bool:
    return _facts(typed).is_quantized


def any_quantized(values: Sequence[SSAValue]) -> bool:
    """Several passes ask it of every op, so it makes no call for a type that is known."""
    try:
        return any(map(_known_quantized, values))
    except AttributeError:
        return any(map(is_quantized, values))


_known_quantized = attrgetter("_type._irkit_facts.is_quantized")


def stored_type(type: Attribute) -> Attribute:
    """That of the integers in a quantized tensor. Any other type is its own."""
    if isinstance(type, TensorType) and is_quantized(type):
        return TensorType(storage_element(type.element_type), type.shape, type.encoding)
    return type


def shapes_agree(first: Shape, second: Shape) -> bool:
    return len(first) == len(second) and all(
        a == b or DYNAMIC in (a, b) for a, b in zip(first, second, strict=True)
    )


def tensor_type(shape: Iterable[int], element: Attribute) -> TensorType:
    return _interned_type(tuple(shape), element)


@lru_cache(maxsize=4096)
def _interned_type(shape: Shape, element: Attribute) -> TensorType:
    return TensorType(element, shape)


def type_of_array(array: Array) -> TensorType:
    return tensor_type(array.shape, element_type(array.dtype))


def compact(array: Array) -> Array:
    """The array with each broadcast axis cut down to one element."""
    return array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]


def broadcast_shape(arrays: Iterable[Array]) -> Shape:
    """Of arrays that fit each other. numpy's own functions stop at 32 axes."""
    axes = itertools.zip_longest(*(reversed(array.shape) for array in arrays), fillvalue=1)
    return tuple(max(sizes) if all(sizes) else 0 for sizes in axes)[::-1]


def broadcast_together(arrays: Sequence[Array]) -> list[Array]:
    shape = broadcast_shape(arrays)
    return [array if array.shape == shape else np.broadcast_to(array, shape) for array in arrays]


class _Buffer(np.ndarray):
    """Read-only bytes that can stand in a `BytesAttr`, which `bytes` could only by a copy."""

    @cached_property
    def _checksum(self) -> int:
        return zlib.crc32(self.data)

    def __hash__(self) -> int:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self._checksum

    def __eq__(self, other: object) -> Any:
        if not isinstance(other, _Buffer):
            return False
        return self is other or np.array_equal(np.asarray(self), np.asarray(other))

    def __ne__(self, other: object) -> Any:
        return not self == other

    def hex(self) -> str:
        return self.data.hex()


_COPY_BELOW = 4096


def _stored_dtype(dtype: DType) -> DType:
    """xDSL keeps an i4 sign-extended to a byte, where ml_dtypes keeps the low bits alone."""
    return working_dtype(dtype) if kind_of(dtype) in Kind.INTEGER else dtype


def _is_uniform(array: Array) -> bool:
    bits = bits_of(array)
    first = bits[(0,) * array.ndim]
    # The last element settles nearly every real weight without a pass over it.
    return bool((bits[(-1,) * array.ndim] == first).all() and (bits == first).all())


def from_numpy(array: Array, type: Attribute | None = None) -> DenseIntOrFPElementsAttr:
    """A constant over the array's own memory, which must not be written to afterwards.

    The array is broadcast and cast to `type`, or to its storage type. A splat is stored as one
    element.
    """
    array = np.asarray(array)
    type = type_of_array(array) if type is None else stored_type(type)
    shape, dtype = shape_of(type), dtype_of(type)
    stored = narrow(compact(array), dtype)
    if 0 not in shape and _is_uniform(stored):
        stored = stored[(*(0,) * stored.ndim, ...)]
    else:
        stored = np.broadcast_to(stored, shape)
    data = np.ascontiguousarray(stored, _stored_dtype(dtype)).reshape(-1).view(np.uint8)
    buffer: Any = data.tobytes() if data.size < _COPY_BELOW else data.view(_Buffer)
    if isinstance(buffer, _Buffer):
        buffer.flags.writeable = False
    return DenseIntOrFPElementsAttr(type, BytesAttr(buffer))  # pyright: ignore[reportArgumentType]


def to_numpy(attribute: Attribute) -> Array:
    """A constant's value, read-only and not copied. A splat is a broadcast of one element."""
    if not isinstance(attribute, DenseIntOrFPElementsAttr):
        if isinstance(attribute, IntegerAttr | FloatAttr):
            return narrow(np.array(attribute.value.data), dtype_of(attribute.type))
        raise absent(attribute)
    if is_static(attribute.type):
        shape, dtype = shape_of(attribute.type), dtype_of(attribute.type)
    else:
        shape, dtype = attribute.get_shape(), element_dtype(attribute.get_element_type())
    if dtype == np.bool_:
        flat = np.frombuffer(attribute.data.data, np.uint8) != 0
    else:
        flat = np.frombuffer(attribute.data.data, _stored_dtype(dtype))
        flat = flat.astype(dtype) if bit_width(dtype) < 8 else flat
    flat.flags.writeable = False
    try:
        if flat.size == 1:
            return np.ndarray(shape, flat.dtype, flat.view(np.uint8), strides=(0,) * len(shape))
        return flat.reshape(shape)
    except ValueError as error:
        raise UnsupportedError(f"numpy cannot hold a {attribute.type}") from error


def is_splat(attribute: Attribute) -> bool:
    if not isinstance(attribute, DenseIntOrFPElementsAttr):
        return False
    dtype = _facts(attribute.type).dtype
    return len(attribute) == 1 if dtype is None else len(attribute.data.data) == dtype.itemsize


def is_present(attribute: Attribute | None) -> bool:
    """Whether `to_numpy` has a value to give."""
    if isinstance(attribute, DenseIntOrFPElementsAttr):
        return has_dtype(attribute.get_element_type())
    return isinstance(attribute, IntegerAttr | FloatAttr) and has_dtype(attribute.type)


def stored_apart(name: str, type: Attribute) -> DenseResourceAttr:
    """Stands for a constant whose value is in a weights file, or, named `ELIDED`, nowhere."""
    return DenseResourceAttr(StringAttr(name), type)  # pyright: ignore[reportArgumentType]


def weight_name(attribute: Attribute | None) -> str | None:
    """The name under which a constant's value is kept in a weights file."""
    name = _handle(attribute)
    return None if name in (ELIDED, ELIDED_BY_XLA) else name


def _handle(attribute: Attribute | None) -> str | None:
    return attribute.resource_handle.data if isinstance(attribute, DenseResourceAttr) else None


def constant_type(attribute: Attribute) -> Attribute | None:
    kinds = (DenseIntOrFPElementsAttr, DenseResourceAttr, OpaqueAttr, IntegerAttr, FloatAttr)
    return attribute.type if isinstance(attribute, kinds) else None


def absent(attribute: Attribute) -> Error:
    if name := weight_name(attribute):
        return Error(f"the weight '{name}' is stored apart from the IR; give it with --weights")
    flag = " XLA's --xla_dump_large_constants keeps it, and" * (_handle(attribute) == ELIDED_BY_XLA)
    return Error(
        "this constant was elided when the IR was printed, so its value is unknown;"
        f"{flag} -p randomize-constants draws one"
    )
