"""A copy of a function that computes in f64, against which rounding errors show."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ComplexType, MemRefType, TensorType, TupleType, f64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import ConstantLike, IsTerminator, MemoryAllocEffect

from irkit.debug.watching import is_check
from irkit.dialects import hlo
from irkit.dialects.core.elements import DType, has_dtype
from irkit.dialects.core.operation import clone
from irkit.dialects.core.provenance import retype
from irkit.dialects.core.tensors import dtype_of, element_of, shape_of, tensor_type
from irkit.dialects.core.uses import replace_uses, set_operand
from irkit.dialects.interfaces import (
    AggregatedOpInterface,
    CallOpInterface,
    CostOpInterface,
    ForwardingOpInterface,
    IdentityLike,
    ManualShapeOpInterface,
    TypeSensitive,
    get_trait,
)
from irkit.dialects.library import LibraryCall
from irkit.interpreters.compare import epsilon, is_inexact
from irkit.interpreters.engine.observed import module_of
from irkit.interpreters.reference.registry import Value

_WORKS_IN_ANY_TYPE = (
    AggregatedOpInterface,
    CallOpInterface,
    CostOpInterface,
    ForwardingOpInterface,
    IsTerminator,
    MemoryAllocEffect,
)


@dataclass(frozen=True)
class Float64Copy:
    function: func.FuncOp
    """For a watcher without an arena. It would not verify: no signature or offset is updated."""
    originals: dict[SSAValue, SSAValue]
    kept: set[Operation]
    """The ops that work in their own types."""
    casts: set[Operation]
    """The converts that were put around those."""


def in_f64(function: func.FuncOp, narrowest: DType | None = None) -> Float64Copy:
    """A convert to a type that is narrower than `narrowest` stays what it is."""
    module, copies = module_of(function), dict[SSAValue, SSAValue]()
    copy = clone(module, copies)
    ops = list(copy.walk())
    entry = ops[list(module.walk()).index(function)]
    assert isinstance(entry, func.FuncOp)
    kept, casts = (
        [op for op in ops if _keeps_its_type(op) or _narrows_past(op, narrowest)],
        set[Operation](),
    )
    for op in ops:
        if isinstance(op, hlo.DotGeneralOp):
            op.properties.pop("algorithm", None)
    for op in kept:
        for index, operand in enumerate(op.operands):
            if _is_narrow(operand):
                casts.add(convert := _convert(operand, operand.type, InsertPoint.before(op)))
                set_operand(op, index, convert.result)
    narrow_results = {result for op in kept for result in op.results}
    originals: dict[SSAValue, SSAValue] = {}
    for original, value in copies.items():
        if value not in narrow_results:
            if (wide := _wide(value.type)) != value.type:
                value = retype(value, wide)
        elif _is_narrow(value):
            assert isinstance(value.owner, Operation)
            convert = _convert(value, _wide(value.type), InsertPoint.after(value.owner))
            replace_uses(value, convert.result, lambda use, c=convert: use.operation is not c)
            casts.add(convert)
            value = convert.result
        originals[value] = original
    return Float64Copy(entry, originals, set(kept), casts)


def wide_arguments(arguments: Sequence[Value]) -> list[Value]:
    def widened(value: Value) -> Value:
        if isinstance(value, tuple):
            return tuple(map(widened, value))
        if not is_inexact(value.dtype):
            return value
        return value.astype(np.complex128 if value.dtype.kind == "c" else np.float64)

    return list(map(widened, arguments))


def _keeps_its_type(op: Operation) -> bool:
    if is_check(op) or get_trait(op, IdentityLike) or get_trait(op, ManualShapeOpInterface):
        return False
    if (
        get_trait(op, TypeSensitive)
        or get_trait(op, ConstantLike)
        or (isinstance(op, hlo.CustomCallOp) and not _follows_its_types(op))
    ):
        return True
    return not (op.regions or any(get_trait(op, interface) for interface in _WORKS_IN_ANY_TYPE))


def _follows_its_types(op: Operation) -> bool:
    """A library call does, unless it clamps its result to the range of a type of one byte."""
    return bool(get_trait(op, LibraryCall)) and not (
        _is_narrow(result := op.results[0]) and dtype_of(result).itemsize == 1
    )


def _narrows_past(op: Operation, narrowest: DType | None) -> bool:
    if narrowest is None or not isinstance(op, hlo.ConvertOp) or not has_elements(op.result):
        return False
    return epsilon(dtype_of(op.result)) > epsilon(narrowest)


def has_elements(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType) and has_dtype(element_of(value))


def _is_narrow(value: SSAValue) -> bool:
    return not isinstance(value.type, TupleType | MemRefType) and _wide(value.type) != value.type


def _wide(type: Attribute) -> Attribute:
    if isinstance(type, TupleType):
        return TupleType(tuple(map(_wide, type.types)))  # pyright: ignore[reportArgumentType]
    if not has_dtype(element := element_of(type)) or not is_inexact(dtype_of(type)):
        return type
    wide = ComplexType(f64) if isinstance(element, ComplexType) else f64
    return wide if element is type else tensor_type(shape_of(type), wide)


def _convert(value: SSAValue, type: Attribute, point: InsertPoint) -> hlo.ConvertOp:
    convert = hlo.ConvertOp.create(operands=[value], result_types=[type])
    Rewriter.insert_op(convert, point)
    return convert
