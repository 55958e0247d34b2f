"""What an op on quantized tensors means, in ops on integers and floats.

An op that computes dequantizes its operands, runs in the expressed type and quantizes its results.
One that moves elements, or hands them to a region, works on the stored integers. The formulas are
those of the specification's "Quantization computations", each step rounded to the expressed type.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from xdsl.dialects.builtin import TensorType, i32, i64
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.traits import IsTerminator

from irkit.dialects.core.elements import storage_element
from irkit.dialects.core.tensors import (
    DYNAMIC,
    any_quantized,
    element_of,
    from_numpy,
    shape_of,
    stored_type,
    tensor_type,
)
from irkit.dialects.core.uses import operands_of
from irkit.dialects.core.walk import captured_values
from irkit.dialects.hlo.attributes import int_array, int_attr
from irkit.dialects.hlo.base import Fusion, HloOp, PureOp
from irkit.dialects.hlo.bitwise import BitcastConvertOp
from irkit.dialects.hlo.bounds import GetDimensionSizeOp
from irkit.dialects.hlo.comparison import ClampOp
from irkit.dialects.hlo.constant import ConstantOp
from irkit.dialects.hlo.dynamic import DynamicBroadcastInDimOp
from irkit.dialects.hlo.elementwise import (
    AddOp,
    ConvertOp,
    DivideOp,
    MultiplyOp,
    RoundNearestEvenOp,
    SubtractOp,
)
from irkit.dialects.hlo.indexing import ScatterOp
from irkit.dialects.hlo.layout import BroadcastInDimOp, ConcatenateOp, ReshapeOp
from irkit.dialects.hlo.quantization import QuantizationOp
from irkit.dialects.hlo.reduction import ReductionOp
from irkit.dialects.hlo.regions import ReturnOp
from irkit.dialects.hlo.selection import SelectAndScatterOp, SortOp
from irkit.dialects.interfaces import (
    DataMovementOpInterface,
    ExternalModel,
    ForwardingOpInterface,
    QuantizedOpInterface,
    ShapedDimOpInterface,
    StorageCastLike,
    get_trait,
)
from irkit.dialects.quant import UniformType

__all__: list[str] = []


class _StorageCast(ExternalModel, StorageCastLike, ops=[BitcastConvertOp]):
    """The one op that a decomposition itself applies to quantized tensors."""

    @classmethod
    def of(cls, op: Any) -> Self | None:
        source, target = element_of(op.operand), element_of(op.result)
        is_cast = source != target and (
            source == storage_element(target) or storage_element(source) == target
        )
        return cls(op) if is_cast else None


class _Quantized(ExternalModel, QuantizedOpInterface, ops=[HloOp]):
    @classmethod
    def of(cls, op: Any) -> Self | None:
        return cls(op) if _touches_quantized(op) and not get_trait(op, StorageCastLike) else None

    def decompose(self) -> Region:
        op, block = self.operation, Block(arg_types=self.operation.operand_types)
        b = _Expansion(block, {})
        b.stored |= {value: b.as_stored(value) for value in captured_values(op)}
        results = b.expand(op, list(map(b.as_stored, block.args)))
        block.add_op(ReturnOp(*map(b.as_declared, results, op.result_types)))
        return Region(block)


def _touches_quantized(op: Operation) -> bool:
    """Calls, loops, tuples and the like only hand such a tensor on."""
    if not any_quantized((*operands_of(op), *op.results)):
        return False
    if get_trait(op, ForwardingOpInterface) or get_trait(op, IsTerminator):
        return False
    return isinstance(op, PureOp) or (isinstance(op, HloOp) and op.FUSION is not Fusion.NONE)


def _expressed(element: Attribute) -> Attribute:
    return element.data.expressed if isinstance(element, UniformType) else element


def _with_element(type: Attribute, element: Attribute) -> Attribute:
    assert isinstance(type, TensorType)
    return TensorType(element, type.shape, type.encoding)


def _keeps_stored_values(op: Operation) -> bool:
    """The verifier holds an op that moves elements to the scales of its operands."""
    reads_no_number = get_trait(op, DataMovementOpInterface) or get_trait(op, ShapedDimOpInterface)
    return bool(reads_no_number) or isinstance(op, BitcastConvertOp)


class _Expansion:
    """Appends ops to a block. Between them, a quantized tensor is its stored integers."""

    def __init__(self, block: Block, stored: dict[SSAValue, SSAValue]) -> None:
        self._block = block
        self.stored = stored
        """What stands for each value that a region uses."""

    def as_stored(self, value: SSAValue) -> SSAValue:
        return self.as_declared(value, stored_type(value.type))

    def as_declared(self, value: SSAValue, type: Attribute) -> SSAValue:
        return value if value.type == type else self._op(BitcastConvertOp, value, type=type)

    def expand(self, op: Operation, operands: Sequence[SSAValue]) -> Sequence[SSAValue]:
        sources, targets = (list(map(element_of, vs)) for vs in (op.operands, op.results))
        if isinstance(op, ConstantOp):
            # MLIR keeps an unsigned type's values in signless integers.
            values = self._add(ConstantOp(op.value))
            return [self.as_declared(values[0], stored_type(op.result.type))]
        if isinstance(op, QuantizationOp | ConvertOp):
            value = self._converted(operands[0], sources[0], targets[0])
            return [self._cast(value, stored_type(op.result_types[0]))]
        if op.regions:
            return self._with_regions(op, operands, sources, targets)
        if get_trait(op, StorageCastLike):
            return operands
        if _keeps_stored_values(op):
            return self._like(op, operands, list(map(storage_element, targets)))
        floats = list(map(self._dequantize, operands, sources))
        results = self._like(op, floats, list(map(_expressed, targets)))
        return list(map(self._quantize, results, targets))

    def _dequantize(self, value: SSAValue, element: Attribute) -> SSAValue:
        if not isinstance(element, UniformType):
            return value
        data = element.data
        scales, zero_points = zip(*data.parameters, strict=True)
        if any(zero_points):
            # The difference may not fit the storage type.
            value = self._convert(value, i32 if data.width < 32 else i64)
            value = self._op(SubtractOp, value, self._spread(zero_points, value, data.axis))
        value = self._convert(value, data.expressed)
        return self._op(MultiplyOp, value, self._spread(scales, value, data.axis))

    def _quantize(self, value: SSAValue, element: Attribute) -> SSAValue:
        if not isinstance(element, UniformType):
            return value
        data = element.data
        scales, zero_points = zip(*data.parameters, strict=True)
        value = self._op(DivideOp, value, self._spread(scales, value, data.axis))
        if any(zero_points):
            value = self._op(AddOp, value, self._spread(zero_points, value, data.axis))
        value = self._op(RoundNearestEvenOp, self._clamp(value, data.storage_range))
        value = self._convert(value, element.storage_element)
        if data.limits is None:
            return value
        # The expressed type may have rounded a limit outward, and a NaN has become 0.
        return self._clamp(value, data.limits)

    def _converted(self, value: SSAValue, source: Attribute, target: Attribute) -> SSAValue:
        """The specification's `to_destination_type`."""
        if source == target:
            return value
        expressed = self._convert(self._dequantize(value, source), _expressed(target))
        return self._quantize(expressed, target)

    def _with_regions(
        self,
        op: Operation,
        operands: Sequence[SSAValue],
        sources: Sequence[Attribute],
        targets: Sequence[Attribute],
    ) -> Sequence[SSAValue]:
        """What a region combines is first converted to the types that it works in."""
        operands, count, end = list(operands), len(targets), op.regions[-1].block.last_op
        assert end is not None
        totals = sources if isinstance(op, SortOp) else list(map(element_of, end.operands))
        combined: Sequence[int] = ()
        if isinstance(op, ReductionOp | ScatterOp):
            combined = [*range(count), *range(len(operands) - count, len(operands))]
        elif isinstance(op, SelectAndScatterOp):
            # Its operands must have one type, but the first is only compared, so its integers
            # are kept, and the region that selects converts them back.
            combined, operands[0] = (1, 2), self._convert(operands[0], storage_element(totals[0]))
        for place, index in enumerate(combined):
            total = totals[place % count]
            operands[index] = self._converted(operands[index], sources[index], total)
        carrier = element_of(operands[0]) if isinstance(op, SelectAndScatterOp) else None
        regions = [self._region(region, carrier) for region in op.regions]
        results = self._like(op, operands, list(map(storage_element, totals)), regions)
        return list(map(self._converted, results, totals, targets))

    def _region(self, region: Region, carrier: Attribute | None) -> Region:
        """`carrier` is the element type in which the arguments arrive, if not in their own."""
        types = list(map(stored_type, region.block.arg_types))
        block = Block(arg_types=[_with_element(t, carrier) if carrier else t for t in types])
        b, stored = _Expansion(block, self.stored), self.stored
        stored.update(zip(region.block.args, map(b._cast, block.args, types), strict=True))
        for op in region.block.ops:
            if _touches_quantized(op):
                results = b.expand(op, [stored[value] for value in op.operands])
            elif op.next_op is None:
                results = b._add(op.clone(stored))
            else:
                used = dict.fromkeys((*op.operands, *captured_values(op)))
                values = {value: b.as_declared(stored[value], value.type) for value in used}
                results = list(map(b.as_stored, b._add(op.clone(values))))
            stored.update(zip(op.results, results, strict=True))
        return Region(block)

    def _like(
        self,
        op: Operation,
        operands: Sequence[SSAValue],
        elements: Sequence[Attribute],
        regions: Sequence[Region] = (),
    ) -> Sequence[SSAValue]:
        # Dequantized values are compared as floats, whatever the op says of their storage.
        properties = {name: p for name, p in op.properties.items() if name != "compare_type"}
        copy = type(op).create(
            operands=operands,
            result_types=list(map(_with_element, op.result_types, elements)),
            properties=properties,
            attributes=dict(op.attributes),
            regions=regions,
        )
        return self._add(copy)

    def _clamp(self, value: SSAValue, limits: tuple[int, int]) -> SSAValue:
        low, high = (self._constant(limit, (), element_of(value)) for limit in limits)
        return self._op(ClampOp, low, value, high, type=value.type)

    def _spread(self, numbers: Sequence[float], model: SSAValue, axis: int | None) -> SSAValue:
        """A tensor of `model`'s type, with one of the numbers for each place along the axis."""
        shape, element = shape_of(model), element_of(model)
        if axis is None and DYNAMIC not in shape:
            return self._constant(numbers[0], shape, element)
        axes = () if axis is None else (axis,)
        small = self._constant(numbers if axes else numbers[0], [len(numbers)] * len(axes), element)
        if DYNAMIC not in shape:
            return self._add(BroadcastInDimOp.to(shape, small, axes))[0]
        sizes = [self._size(model, index) for index in range(len(shape))]
        (joined,) = self._add(ConcatenateOp.of(*sizes, dimension=int_attr(0)))
        dimensions, op_type = int_array(axes), DynamicBroadcastInDimOp
        return self._op(op_type, small, joined, type=model.type, broadcast_dimensions=dimensions)

    def _size(self, value: SSAValue, axis: int) -> SSAValue:
        (size,) = self._add(GetDimensionSizeOp.of(value, dimension=int_attr(axis)))
        return self._op(ReshapeOp, size, type=tensor_type([1], i32))

    def _constant(self, data: object, shape: Sequence[int], element: Attribute) -> SSAValue:
        value = from_numpy(np.array(data, np.float64), tensor_type(shape, element))
        return self._add(ConstantOp(value))[0]

    def _convert(self, value: SSAValue, element: Attribute) -> SSAValue:
        return self._cast(value, _with_element(value.type, element))

    def _cast(self, value: SSAValue, type: Attribute) -> SSAValue:
        return value if value.type == type else self._op(ConvertOp, value, type=type)

    def _op(
        self,
        op_type: type[HloOp],
        *operands: SSAValue,
        type: Attribute | None = None,
        **properties: Attribute,
    ) -> SSAValue:
        types = [type or operands[0].type]
        op = op_type.create(operands=operands, result_types=types, properties=properties)
        return self._add(op)[0]

    def _add(self, op: Operation) -> Sequence[SSAValue]:
        self._block.add_op(op)
        return op.results
