"""What an op is, as analyses and passes ask it: `get_trait(op, ViewLikeOpInterface)`.

An op answers an interface by deriving from it. An op that is not ours to change, such as
`func.call`, answers through an external model. The names are MLIR's and IREE's where they have one.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, cast

from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Attribute, Operation, OpTrait, Region, SSAValue

from irkit.dialects.core.symbols import Symbols, symbol_name
from irkit.dialects.core.tensors import shape_of
from irkit.dialects.core.tiling import Tiling
from irkit.dialects.core.walk import walk

T = TypeVar("T")

_MODELS: dict[str | type, list[type["ExternalModel"]]] = {}


def get_trait(op: object, interface: type[T]) -> T | None:
    """The op's answer to one of these interfaces or to a trait of xDSL's, if it has one.

    An unregistered op has none, nor has a block: `get_trait(value.owner, ...)` is fine.
    """
    answer = _answer(type(op), interface)
    return answer and answer(op)


def may_have(op_type: type, interface: type) -> bool:
    """Whether any op of this class can answer."""
    return _answer(op_type, interface) is not None


def traits_within(root: Operation, interface: type[T]) -> list[T]:
    """The answers of `root` and of the ops within it, in the order of the text."""
    ops = walk(root)
    kinds = {kind for kind in set(map(type, ops)) if may_have(kind, interface)}
    return [answer for op in ops if type(op) in kinds and (answer := get_trait(op, interface))]


@cache
def _answer(op_type: type, interface: type) -> Callable[[Any], Any] | None:
    if issubclass(op_type, interface):
        return lambda op: op
    if not issubclass(op_type, Operation):
        return None
    if issubclass(interface, OpTrait):
        trait = op_type.get_trait(interface)
        return trait and (lambda op: trait)
    models = (model for key in (op_type.name, *op_type.__mro__) for model in _MODELS.get(key, ()))
    return next((model.of for model in models if issubclass(model, interface)), None)


class OpInterface:
    @property
    def operation(self) -> Operation:
        """The op that answers."""
        return cast(Operation, self)


class ExternalModel(OpInterface):
    """Answers for ops by name or class: `class _Call(ExternalModel, CallOpInterface, ops=...)`."""

    def __init_subclass__(cls, ops: Sequence[str | type] = ()) -> None:
        for name in ops:
            _MODELS.setdefault(name, []).append(cls)
        _answer.cache_clear()

    def __init__(self, op: Operation) -> None:
        self._op = op

    @classmethod
    def of(cls, op: Any) -> Self | None:
        """Override it where only some such ops answer, as custom calls do by their targets."""
        return cls(op)

    @property
    def operation(self) -> Any:
        return self._op


@dataclass(frozen=True, slots=True)
class Body:
    """A region as an op runs it."""

    op: Operation
    region: Region
    passed: range
    """Which operands become its last arguments; in a loop, on the first turn."""
    outputs: Sequence[SSAValue]
    """The values that hold what it returns. A loop's condition has none."""
    count: int | None = 1
    """How often it runs each time that the op does, at most. None if only a run can tell."""
    buffers: Sequence[SSAValue] | None = None
    """Where it returns nothing: the argument that it fills for each output. Inputs then lead."""

    @property
    def inputs(self) -> Sequence[SSAValue]:
        return self.op.operands[self.passed.start : self.passed.stop]

    @property
    def arguments(self) -> Sequence[SSAValue]:
        """Those that receive the inputs."""
        arguments = self.region.first_block.args if self.region.first_block else ()
        first = len(arguments) - len(self.passed) if self.buffers is None else 0
        return arguments[first : first + len(self.passed)]


class CallOpInterface(OpInterface):
    """Runs the one region of the op that a symbol names."""

    CALLEE: ClassVar[str] = "callee"
    """The property that holds the symbol."""

    @property
    def callee_symbol(self) -> SymbolRefAttr:
        return cast(SymbolRefAttr, self.operation.properties[self.CALLEE])

    def set_callee(self, symbol: SymbolRefAttr) -> None:
        self.operation.properties[self.CALLEE] = symbol

    def resolve_callable(self, symbols: Symbols) -> Operation:
        return symbols.find(self.operation, self.callee_symbol, Operation)

    @property
    def passed(self) -> range:
        """Which operands are the arguments."""
        return range(len(self.operation.operands))

    @property
    def call_results(self) -> Sequence[SSAValue]:
        """The values that hold what is returned."""
        return self.operation.results

    def body_in(self, region: Region) -> Body:
        """Given that of its callee."""
        return Body(self.operation, region, self.passed, self.call_results)


class InitializerOpInterface(OpInterface):
    """Its region runs once, in the order of the text, before any function of its module."""


class RegionBranchOpInterface(OpInterface):
    """Runs its regions as code on whole values. A reducer or a comparator is no such region."""

    def bodies(self, symbols: Symbols) -> list[Body]:
        raise NotImplementedError


class ExecuteRegionLike(RegionBranchOpInterface):
    """Runs its one region once, as a call in place."""

    IS_PARTITIONED: ClassVar[bool] = False
    """Whether the region may see one device's part of each value, and so other types."""

    @property
    def passed(self) -> range:
        return range(len(self.operation.operands))

    def bodies(self, symbols: Symbols) -> list[Body]:
        op = self.operation
        return [Body(op, op.regions[0], self.passed, op.results)]


class BranchLike(RegionBranchOpInterface):
    """Runs one of its regions, which take no arguments."""

    def bodies(self, symbols: Symbols) -> list[Body]:
        op = self.operation
        return [Body(op, region, range(0), op.results) for region in op.regions if region.blocks]


class LoopLikeOpInterface(RegionBranchOpInterface):
    """What its last body returns is passed to each body on the next turn, and is its results."""


class BranchOpInterface(OpInterface):
    """A terminator that goes on to another block."""

    def successor_operands(self) -> Sequence[Sequence[SSAValue]]:
        raise NotImplementedError


class DispatchLike(OpInterface):
    """Its body is one kernel, so what is computed within never reaches memory."""


class AggregatedOpInterface(OpInterface):
    """Means what some simpler ops mean, and so needs no kernel and no cost of its own."""

    def decompose(self) -> Region:
        """A new region of one block, which takes the operands and ends in `stablehlo.return`."""
        raise NotImplementedError

    @property
    def scratch(self) -> Sequence[SSAValue]:
        """The results that are only memory for it to work in. Their elements mean nothing."""
        return ()

    @contextmanager
    def decomposition(self) -> Iterator[Region]:
        """For a while. It uses the values that the op's regions capture, and lets go of them."""
        region = self.decompose()
        region.parent = self.operation  # from which its ops find their symbols and their place
        try:
            yield region
        finally:
            region.drop_all_references()


class QuantizedOpInterface(AggregatedOpInterface):
    """Reads or writes the elements of a quantized tensor, and so is not what its class says."""


class StorageCastLike(OpInterface):
    """Shows a quantized tensor as its stored integers, or those as one. It touches no element."""


class ForwardingOpInterface(OpInterface):
    """Hands whole values on, perhaps into or out of a tuple, and touches no element."""

    def forward(self, operands: Sequence[Any]) -> Sequence[Any]:
        """An item for each result, from one for each operand. That of a tuple is a `tuple`."""
        raise NotImplementedError


class IdentityLike(ForwardingOpInterface):
    """Each result is the operand at its place."""

    IS_BARRIER: ClassVar[bool] = False
    """Whether it is there to keep passes from seeing through it."""

    def forward(self, operands: Sequence[Any]) -> Sequence[Any]:
        return operands[: len(self.operation.results)]


class EdgeOpInterface(ForwardingOpInterface):
    """Stands between a tensor and the untyped handle by which a caller holds it."""

    @property
    def external_type(self) -> Attribute:
        """What the caller sees, which may have a sign that the tensor lacks."""
        raise NotImplementedError

    def forward(self, operands: Sequence[Any]) -> Sequence[Any]:
        return operands[:1]


class InferTypeOpInterface(OpInterface):
    def infer_types(self) -> Sequence[Attribute]:
        """Check the operands and attributes, and give the result types that follow from them.

        What does not follow, such as a reshape's new shape, is read from the declared type.
        """
        raise NotImplementedError


class ShapedDimOpInterface(OpInterface):
    """Reads a size of its first operand, and none of its elements."""


class EmptyLike(OpInterface):
    """Gives a shape to write into, and no defined element."""


class DestinationStyleOpInterface(OpInterface):
    """Its inputs are followed by outputs, from which its results start."""

    @property
    def input_count(self) -> int:
        raise NotImplementedError

    @property
    def inputs(self) -> Sequence[SSAValue]:
        return self.operation.operands[: self.input_count]

    @property
    def outputs(self) -> Sequence[SSAValue]:
        return self.operation.operands[self.input_count :]

    def reads(self, index: int) -> bool:
        """Whether the elements of an operand matter, and not its shape alone."""
        return True


class StoredValueOpInterface(OpInterface):
    """A constant or a global: it holds its value in a property."""

    VALUE: ClassVar[str] = "value"

    @property
    def stored_value(self) -> Attribute | None:
        return self.operation.properties.get(self.VALUE)

    def store_value(self, value: Attribute) -> None:
        self.operation.properties[self.VALUE] = value


class GlobalOpInterface(StoredValueOpInterface):
    VALUE: ClassVar[str] = "initial_value"

    @property
    def global_type(self) -> Attribute:
        return self.operation.properties["type"]

    def set_global_type(self, type: Attribute) -> None:
        self.operation.properties["type"] = type

    @property
    def global_name(self) -> str:
        return cast(str, symbol_name(self.operation))

    @property
    def global_initializer(self) -> SymbolRefAttr | None:
        """The function that computes its first value."""
        return cast(SymbolRefAttr | None, self.operation.properties.get("initializer"))

    @property
    def is_global_mutable(self) -> bool:
        return "is_mutable" in self.operation.properties


class GlobalAccessorOpInterface(OpInterface):
    """Names its global, and then overrides this; or takes the address as its last operand."""

    def accessed_global(self, symbols: Symbols) -> GlobalOpInterface | None:
        """None if the address is not in plain sight."""
        address = get_trait(self.operation.operands[-1].owner, GlobalAddressOpInterface)
        return address and address.accessed_global(symbols)


class GlobalLoadOpInterface(GlobalAccessorOpInterface):
    pass


class GlobalStoreOpInterface(GlobalAccessorOpInterface):
    """Its first operand is the new value."""


class GlobalAddressOpInterface(GlobalAccessorOpInterface):
    pass


class CostOpInterface(OpInterface):
    """Reads and writes the elements of tensors. Its counts are asked only for static shapes."""

    def flops(self) -> int | None:
        """One for each element that it computes or combines. None if that is not known."""
        return None

    def multiply_adds(self) -> int:
        return 0

    @property
    def cost_name(self) -> str:
        """What a note calls it whose arithmetic is not known."""
        return self.operation.name


class DataMovementOpInterface(CostOpInterface):
    """Each element of its result is one of an operand."""

    def flops(self) -> int | None:
        return 0


class BufferStoreOpInterface(DataMovementOpInterface):
    """Writes its first operand into its second, one of the `buffers` of a body."""

    @property
    def buffer(self) -> SSAValue:
        """The argument of the body."""
        raise NotImplementedError

    @property
    def is_whole(self) -> bool:
        """Whether the buffer then holds just that value."""
        raise NotImplementedError


class ViewLikeOpInterface(DataMovementOpInterface):
    """Each element of its result is one of the first operand. Any others are sizes or offsets."""

    SHOWS_ALL: ClassVar[bool] = True
    MAY_COPY: ClassVar[bool] = False
    """Whether strides cannot always say it, as for the reshape of a transpose."""


class BufferLoadOpInterface(ViewLikeOpInterface):
    """Shows a part of its first operand, an argument of a body that has `buffers`."""

    SHOWS_ALL: ClassVar[bool] = False

    @property
    def is_whole(self) -> bool:
        raise NotImplementedError


class BroadcastLike(ViewLikeOpInterface):
    """A view that may show each element several times."""

    @property
    def axes(self) -> tuple[int, ...]:
        """For each axis of the operand, that of the result. Unless it says so, the last ones."""
        rank = len(shape_of(self.operation.results[0]))
        return tuple(range(rank - len(shape_of(self.operation.operands[0])), rank))


class IndexedAxis(NamedTuple):
    size: int
    window: int
    """How many elements along it an index is the first of."""
    part: tuple[range, ...] | None = None
    """Which of the indices are for this axis, if not all."""


class IndexingOpInterface(OpInterface):
    """Reads or writes windows of its first operand, at indices that other operands hold."""

    def indexed_axes(self, operand: int) -> Sequence[IndexedAxis]:
        """Those that the elements of an operand index, as far as that is known."""
        return ()


class GatherLike(DataMovementOpInterface, IndexingOpInterface):
    """Reads the parts of its first operand, the table, that its second, the indices, name."""


class UpdateLike(IndexingOpInterface):
    """Each result is the operand at its place with some elements changed, and may overwrite it."""


class IotaLike(CostOpInterface):
    """Counts along one axis."""

    @property
    def iota_axis(self) -> int:
        raise NotImplementedError

    def flops(self) -> int | None:
        return 0


class Elementwise(CostOpInterface):
    """Computes each element of its result from the same element of each operand."""

    BROADCASTS: ClassVar[bool] = False
    """Whether it stretches its operands to the result's shape first."""

    @property
    def scalar_op_type(self) -> type[Operation]:
        """The HLO op that computes an element: `AddOp` for `chlo.broadcast_add` and `addf` too."""
        return type(self.operation)

    def flops(self) -> int | None:
        return math.prod(shape_of(self.operation.results[0]))


class ScalarCastLike(OpInterface):
    """From one scalar to another, it keeps the bits. So it can take many scalars at once."""


class TypeSensitive(OpInterface):
    """Its meaning changes with its element type, so it cannot be run in a wider or narrower one."""


ResultAxes = tuple[int | None, ...]


class ContractionOpInterface(CostOpInterface):
    """Sums products of the elements of its first two operands, the factors.

    Unless it is `TypeSensitive`, it sums in its result's element type, which may be the wider.
    """

    def result_axes(self) -> tuple[ResultAxes, ResultAxes]:
        """For each axis of each factor, the axis of the result that it becomes; None if summed."""
        raise NotImplementedError

    def summed_axes(self, factor: int) -> tuple[int, ...]:
        return tuple(own for own, axis in enumerate(self.result_axes()[factor]) if axis is None)

    def free_axes(self, factor: int) -> dict[int, int]:
        """Those that only this factor has, each with its axis of the result. The rest batch."""
        axes = self.result_axes()
        kept = ((own, axis) for own, axis in enumerate(axes[factor]) if axis is not None)
        return {own: axis for own, axis in kept if axis not in axes[1 - factor]}

    def multiply_adds(self) -> int:
        rhs, result = shape_of(self.operation.operands[1]), shape_of(self.operation.results[0])
        return math.prod(result) * math.prod(rhs[axis] for axis in self.summed_axes(1))

    def flops(self) -> int | None:
        return 2 * self.multiply_adds()


class ConvolutionOpInterface(ContractionOpInterface):
    """Its second factor is a window, whose summed axes slide over the first."""


class PerDeviceOpInterface(OpInterface):
    """Means something only as one device runs it: it gives that one's id, or talks to others."""


class Communication(NamedTuple):
    group_size: int
    moved_bytes: int
    """From device to device, summed over all, by an algorithm that sends the least."""


class CollectiveOpInterface(OpInterface):
    """Sends data from device to device."""

    def communication(self, symbols: Symbols) -> Communication:
        raise NotImplementedError


class ManualShapeOpInterface(OpInterface):
    """Each result is a device's part of the operand at its place, or the whole of that."""

    @property
    def is_split(self) -> bool:
        raise NotImplementedError

    def tilings(self, symbols: Symbols) -> Sequence[Tiling]:
        raise NotImplementedError


class MeshOpInterface(OpInterface):
    def groups_along(self, axes: Sequence[str]) -> list[list[int]]:
        """Of the devices that differ only along these axes, whose names have their quotes."""
        raise NotImplementedError


def meaningful_results(op: Operation) -> Sequence[SSAValue]:
    """All but the scratch."""
    aggregated = get_trait(op, AggregatedOpInterface)
    return [r for r in op.results if r not in aggregated.scratch] if aggregated else op.results


def scalar_op_type(op: object) -> type[Operation] | None:
    """Of an elementwise op."""
    elementwise = get_trait(op, Elementwise)
    return elementwise and elementwise.scalar_op_type
