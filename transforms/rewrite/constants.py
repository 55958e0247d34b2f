"""Finding the constant behind a value, and making new ones."""

from xdsl.ir import Attribute, Operation, SSAValue

from irkit.dialects import hlo
from irkit.dialects.core.elements import Array
from irkit.dialects.core.tensors import (
    from_numpy,
    is_present,
    is_splat,
    is_static,
    to_numpy,
)
from irkit.dialects.interfaces import StoredValueOpInterface, get_trait

_HARMLESS = 1 << 20


def expands(elements: int, stored: int) -> bool:
    """Whether a constant of so many elements is out of proportion to those that it is made of."""
    return elements > max(stored, _HARMLESS)


def stored_value(op: Operation) -> Attribute | None:
    holder = get_trait(op, StoredValueOpInterface)
    return holder and holder.stored_value


def constant_of(value: SSAValue) -> Array | None:
    owner = value.owner
    if isinstance(owner, hlo.ConstantOp) and is_present(owner.value) and is_static(value):
        return to_numpy(owner.value)
    return None


def unbroadcast(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, hlo.BroadcastInDimOp):
        value = value.owner.operand
    return value


def splat_of(value: SSAValue) -> Array | None:
    """The one element of a splat constant, which may stand behind broadcasts."""
    owner = unbroadcast(value).owner
    if not isinstance(owner, hlo.ConstantOp) or not is_splat(owner.value):
        return None
    array = constant_of(owner.result)
    return None if array is None else array[(*(0,) * array.ndim, ...)]


def constant(array: Array, type: Attribute) -> hlo.ConstantOp:
    return hlo.ConstantOp(from_numpy(array, type), type)


def is_splat_constant(op: Operation) -> bool:
    return isinstance(op, hlo.ConstantOp) and is_splat(op.value)
