"""What every HLO op has: shape inference, a verifier built on it, and a way to fuse.

A comment such as `(C2)` cites that constraint of the op in the StableHLO specification.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import ClassVar, Self

from xdsl.dialects.builtin import TensorType, TupleType
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.irdl import traits_def
from xdsl.rewriter import Rewriter
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from irkit.dialects.core.constraints import dims, listed, require
from irkit.dialects.core.elements import Kind, element_dtype, has_dtype, kind_of
from irkit.dialects.core.operation import Op
from irkit.dialects.core.tensors import DYNAMIC, Shape, Typed, element_of, shape_of, shapes_agree
from irkit.dialects.hlo.bounded_types import at_bounds, bounds_of, has_bounds, require_within
from irkit.dialects.hlo.quantized_types import Quantized, quantization_of, require_quantized_as
from irkit.dialects.interfaces import (
    CostOpInterface,
    DataMovementOpInterface,
    ForwardingOpInterface,
    InferTypeOpInterface,
)
from irkit.dialects.quant import UniformType

__all__ = ["Fusion", "HloOp"]


class Fusion(Enum):
    """How an op shares a dispatch region with its neighbours.

    One that is not `NONE` depends on its operands alone, so it can be folded or run in a kernel.
    """

    CONSTANT = auto()
    """Stays between regions, but for a splat, which elementwise readers take a copy of."""
    LAYOUT = auto()
    """Places elements and computes nothing.

    Each region that reads it gets a copy, if the engine has a view for it. A pad joins the
    convolution or pool after it, and any other has a region of its own.
    """
    ELEMENTWISE = auto()
    """Joins its users if they are all in one region."""
    ANCHOR = auto()
    """At most one to a region, which also takes the elementwise ops after it.

    Reductions along the last axis alone are the exception: several can share a region.
    """
    NONE = auto()
    """Stays between regions: control flow, effects, tuples."""


class HloOp(Op, CostOpInterface, InferTypeOpInterface):
    FUSION: ClassVar[Fusion] = Fusion.NONE
    QUANTIZED: ClassVar[Quantized] = Quantized.PER_TENSOR

    def verify_(self) -> None:
        declared = self.result_types
        types = (*self.operand_types, *declared)
        quantized = list(filter(quantization_of, types))
        for type in quantized:
            require_quantized_as(self.QUANTIZED, type)
        inferred = self.infer_types()
        if not all_compatible(inferred, declared):
            raise VerifyException(f"the result must be {listed(inferred)}, not {listed(declared)}")
        if quantized:
            self.verify_quantization()
        if any(map(has_bounds, types)):
            for own, other in zip(inferred, declared, strict=True):
                require_within(own, bounds_of(other))
            self.verify_bounds()

    def verify_quantization(self) -> None:
        """Asked only of an op with a quantized operand or result."""
        if isinstance(self, DataMovementOpInterface | ForwardingOpInterface):
            self.require_kept_scales()
        if isinstance(self, DataMovementOpInterface):
            sources = set(filter(None, map(quantization_of, self.operands)))
            require(len(sources) <= 1, "the operands must have the same scales and zero points")

    def require_kept_scales(self) -> None:
        """Stored integers that are moved, not computed, keep their meaning only so."""
        for inferred, result in zip(self.infer_types(), self.results, strict=True):
            kept, declared = element_of(inferred), element_of(result)
            require(kept == declared, f"the result's elements must be {kept}, not {declared}")

    def verify_bounds(self) -> None:
        """No static size of a result exceeds what it would be with each operand at its bounds."""
        largest = Block(arg_types=map(at_bounds, self.operand_types)).args
        copy = self.clone(dict(zip(self.operands, largest, strict=True)))
        try:
            inferred = copy.infer_types()
        except VerifyException:
            return  # bounds that differ, of sizes that must be equal
        finally:
            copy.erase()
        for declared, most in zip(self.result_types, inferred, strict=True):
            require_within(declared, shape_of(most))

    @classmethod
    def of(
        cls,
        *operands: SSAValue,
        type: Attribute | None = None,
        regions: Sequence[Region] = (),
        **properties: Attribute,
    ) -> Self:
        """Build an op of one result, whose type is inferred as far as it can be."""
        op = cls.create(
            operands=operands,
            result_types=[type or operands[0].type],
            properties=properties,
            regions=regions,
        )
        Rewriter.replace_value_with_new_type(op.results[0], op.infer_types()[0])
        return op


class PureOp(HloOp):
    traits = traits_def(Pure())


def _same_element(first: Attribute, second: Attribute) -> bool:
    """Quantized types may differ in their scales and zero points."""
    if isinstance(first, UniformType) and isinstance(second, UniformType):
        a, b = first.data, second.data
        return (a.is_signed, a.width, a.expressed) == (b.is_signed, b.width, b.expressed)
    return first == second


def compatible(first: Attribute, second: Attribute) -> bool:
    """Whether two types are equal once their dynamic sizes are known."""
    if first is second:
        return True
    if isinstance(first, TensorType) and isinstance(second, TensorType):
        return _same_element(first.element_type, second.element_type) and shapes_agree(
            first.get_shape(), second.get_shape()
        )
    if isinstance(first, TupleType) and isinstance(second, TupleType):
        return all_compatible(first.types.data, second.types.data)
    return first == second


def all_compatible(first: Sequence[Attribute], second: Sequence[Attribute]) -> bool:
    return len(first) == len(second) and all(map(compatible, first, second))


def common_shape(what: str, values: Sequence[Typed]) -> Shape:
    """The shape that all of `values` have, with every size that any of them knows."""
    shape = shape_of(values[0])
    for other in map(shape_of, values[1:]):
        if other != shape:
            message = f"{what} must have one shape, not {dims(shape)} and {dims(other)}"
            require(shapes_agree(shape, other), message)
            shape = tuple(b if a == DYNAMIC else a for a, b in zip(shape, other, strict=True))
    return shape


def common_element(what: str, values: Sequence[Typed], kinds: Kind = Kind.ANY) -> Attribute:
    """The element type that all of `values` have, which must be of one of `kinds`."""
    element = element_of(values[0])
    for other in map(element_of, values[1:]):
        if not _same_element(other, element):
            raise VerifyException(f"{what} must have one element type, not {element} and {other}")
    kind = kind_of(element_dtype(element)) if has_dtype(element) else None
    if (kind := Kind.FLOAT if isinstance(element, UniformType) else kind) and kind not in kinds:
        raise VerifyException(f"{what} must be {kinds}, not {element}")
    return element
