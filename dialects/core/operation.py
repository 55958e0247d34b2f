"""Making, copying and erasing ops, without the layers of calls that xDSL has around each.

A training step has tens of thousands of ops, and each is made several times on its way to the
engine. All here gives the very IR that xDSL's methods of the same names give.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeGuard, TypeVar

from xdsl import traits
from xdsl.dialects.builtin import LocationAttr, UnknownLoc
from xdsl.ir import (
    Attribute,
    Block,
    BlockArgument,
    Operation,
    OpResult,
    OpTrait,
    Region,
    SSAValue,
    SSAValues,
    Use,
)
from xdsl.irdl import IRDLOperation

from irkit.dialects.core.accessors import direct_accessor
from irkit.dialects.core.walk import ops_of

OpT = TypeVar("OpT", bound=Operation)

_UNKNOWN = UnknownLoc()
_type_of = attrgetter("_type")

if TYPE_CHECKING:
    from abc import ABCMeta as _ProtocolClass
else:
    _ProtocolClass = type(Protocol)


class _OpClass(_ProtocolClass):
    """An abstract base class would ask each of its subclasses before it says no.

    It derives from the class of protocols so that an op may still be one.
    """

    __instancecheck__ = type.__instancecheck__  # pyright: ignore[reportAssignmentType]
    __subclasscheck__ = type.__subclasscheck__  # pyright: ignore[reportAssignmentType]

    def __setattr__(cls, name: str, value: Any) -> None:
        """`irdl_op_definition` sets an accessor for each operand and result."""
        super().__setattr__(name, direct_accessor(value))


class Op(IRDLOperation, metaclass=_OpClass):
    """The base of the ops that large programs are made of."""

    __eq__ = object.__eq__  # pyright: ignore[reportAssignmentType]
    __hash__ = object.__hash__

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._verify_own = cls.verify_  # before `irdl_op_definition` puts its own checks in front

    def set_parts(
        self,
        operands: Iterable[SSAValue] = (),
        result_types: Iterable[Attribute] = (),
        **properties: Attribute,
    ) -> None:
        """For an `__init__` that knows its definition, and need not have xDSL look it up."""
        _fill(self, operands, result_types, properties, {}, _UNKNOWN)

    @classmethod
    def create(
        cls,
        *,
        operands: Sequence[SSAValue] = (),
        result_types: Sequence[Attribute] = (),
        properties: Mapping[str, Attribute] = {},
        attributes: Mapping[str, Attribute] = {},
        location: LocationAttr | None = None,
        successors: Sequence[Block] = (),
        regions: Sequence[Region] = (),
    ) -> Self:
        op = cls.__new__(cls)
        _fill(op, operands, result_types, dict(properties), dict(attributes), location or _UNKNOWN)
        if successors:
            op.successors = successors
        for region in regions:
            op.add_region(region)
        op.__post_init__()
        return op

    def _verify_own(self) -> None:
        """The `verify_` that the class itself wrote or inherited."""

    def verify_beyond_definition(self) -> None:
        """`verify_`, less the checks that only its types and attributes decide."""
        for trait in self.traits:
            trait.verify(self)
        self._verify_own()

    @property
    def operand_types(self) -> Sequence[Attribute]:
        return tuple(map(_type_of, self._operands))

    @property
    def result_types(self) -> Sequence[Attribute]:
        return tuple(map(_type_of, self.results))

    @classmethod
    def get_trait(cls, trait: Any) -> Any:
        if not isinstance(trait, type):
            return super().get_trait(trait)
        found = _traits_of_type(cls.traits.traits, trait)
        return found[0] if found else None

    @classmethod
    def get_traits_of_type(cls, trait_type: Any) -> Any:
        return list(_traits_of_type(cls.traits.traits, trait_type))


def is_built_in(op: Operation) -> TypeGuard[Op]:
    """Only of such an op is it known what its syntax and its verifier look at."""
    return _is_built_in(type(op))


@cache
def _is_built_in(op_type: type) -> bool:
    return issubclass(op_type, Op) and op_type.__module__.startswith("irkit.")


@cache
def _traits_of_type(own: frozenset[OpTrait], kind: type) -> list[OpTrait]:
    return [trait for trait in own if isinstance(trait, kind)]


def _fill(
    op: Any,
    operands: Iterable[SSAValue],
    result_types: Iterable[Attribute],
    properties: dict[str, Attribute],
    attributes: dict[str, Attribute],
    location: LocationAttr,
) -> None:
    op._operands, uses, results = SSAValues(operands), list[Use](), list[OpResult]()
    for value in op._operands:
        value.add_use(use := Use(op, len(uses)))
        uses.append(use)
    for type in result_types:
        results.append(OpResult(type, op, len(results)))
    op._operand_uses, op.results = tuple(uses), SSAValues(results)
    op.properties, op.attributes, op.location = properties, attributes, location


def new_block(arg_types: Iterable[Attribute]) -> Block:
    block = Block()
    block._args = tuple([BlockArgument(t, block, i, _UNKNOWN) for i, t in enumerate(arg_types)])
    return block


def insert_ops(ops: Iterable[Operation], block: Block, before: Operation | None = None) -> None:
    """They are in no block. By default they go to the end of this one."""
    previous = block._last_op if before is None else before._prev_op
    for op in ops:
        op.parent, op._prev_op = block, previous
        if previous is None:
            block._first_op = op
        else:
            previous._next_op = op
        previous = op
    if previous is not None:
        previous._next_op = before
    if before is None:
        block._last_op = previous
    else:
        before._prev_op = previous


def insert_before(op: Operation, *new: Operation) -> None:
    assert op.parent is not None
    insert_ops(new, op.parent, op)


def erase_op(op: Operation) -> None:
    if op.parent is not None:
        op.parent.detach_op(op)
    op.drop_all_references()
    for result in op.results:
        if result.first_use is not None:
            result.erase()  # which refuses


def is_side_effect_free(op: Operation) -> bool:
    return is_pure(type(op)) or traits.is_side_effect_free(op)


@cache
def is_pure(op_type: type[Operation]) -> bool:
    """Whether no op of this class has an effect."""
    effects = op_type.get_traits_of_type(traits.MemoryEffect)
    return bool(effects) and all(isinstance(effect, traits.NoMemoryEffect) for effect in effects)


def release(erased: Iterable[Any]) -> None:
    """For ops that nobody will look at again. Out of their cycles, they need no collector to go."""
    for op in erased:
        op.results, op._next_op = (), None
        for region in op.regions:
            if block := region._first_block:
                block._args, block._first_op, block._last_op = (), None, None


def clone(op: OpT, values: dict[SSAValue, SSAValue] | None = None) -> OpT:
    """The copy reads `values` in place of their keys, and its own values are added to them."""
    copier = _Copier({} if values is None else values)
    copy = copier.copy_op(op)
    for user, old in copier.early:
        operands = tuple(map(copier.values.get, old._operands, old._operands))
        if operands != tuple(user._operands):
            user.operands = operands
    return copy


class _Copier:
    def __init__(self, values: dict[SSAValue, SSAValue]) -> None:
        self.values, self._blocks = values, dict[Block, Block]()
        self.early: list[tuple[Operation, Operation]] = []
        """Each copy that may read a value that is defined further down, with its original."""

    def copy_op(self, op: OpT) -> OpT:
        copy, values = object.__new__(type(op)), self.values
        operands: list[Any] = list(map(values.get, op._operands))
        results = op.results
        if not all(operands):
            operands = list(map(values.get, op._operands, op._operands))
            if self._blocks:
                self.early.append((copy, op))
        types = map(_type_of, results)
        _fill(copy, operands, types, op.properties.copy(), op.attributes.copy(), op.location)
        for old, new in zip(results, copy.results, strict=True):
            values[old], new._name = new, old._name
        if op._successors:
            copy.successors = [self._blocks.get(block, block) for block in op._successors]
        for region in op.regions:
            copy.add_region(self._copy_region(region))
        return copy

    def _copy_region(self, region: Region) -> Region:
        blocks = {block: new_block(block.arg_types) for block in region.blocks}
        self._blocks |= blocks
        for block, copy in blocks.items():
            for old, new in zip(block.args, copy.args, strict=True):
                self.values[old], new._name, new.location = new, old._name, old.location
            insert_ops(map(self.copy_op, ops_of(block)), copy)
        return Region(blocks.values())
