"""A module after SPMD partitioning is one device's program. In memory it has whole arrays.

    %p = f32[2] parameter(0), sharding=S    ->    %p = f32[8] parameter(0)
    ROOT %r = f32[2] negate(%p), sharding=T       %0 = f32[2] SPMDFullToShardShape(Sharding(%p) {S})
                                                  %r = f32[2] negate(%0)
                                                  ROOT f32[8] SPMDShardToFullShape(%r) {T}

That is XLA's own way to say it, so to every tool it is a function like any other. The writer takes
the calls out again.
"""

from typing import cast

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr, TensorType
from xdsl.ir import Attribute, BlockArgument, Operation, OpResult, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from irkit.dialects import hlo
from irkit.dialects.core.diagnostics import warn
from irkit.dialects.core.errors import Error
from irkit.dialects.core.operation import clone
from irkit.dialects.core.provenance import (
    Located,
    Origin,
    origin_of,
    retype,
    set_origin,
    user_location,
    written_name,
)
from irkit.dialects.core.tensors import element_of, is_static, shape_of, tensor_type
from irkit.dialects.core.uses import replace_uses, set_operand
from irkit.dialects.core.walk import walk
from irkit.dialects.hlo import sharding
from irkit.dialects.hlo.custom_call import FULL_TO_SHARD, SHARD_TO_FULL
from irkit.dialects.hlo.process_grid import grid_of
from irkit.dialects.hlo.sharding import MANUAL, REPLICATED, UNKNOWN, tiling_of
from irkit.dialects.spellings.hlo_text.shapes import TupleShape, parse_shapes, row_major, types_of
from irkit.dialects.spellings.hlo_text.sharding import split_tuple
from irkit.dialects.spellings.hlo_text.signatures import Signature
from irkit.dialects.spellings.hlo_text.syntax import Instruction

_IMPLIED = "implied by a sharding"
"""The record of an op that the text does not have."""


def _shardings(function: func.FuncOp, name: str, count: int) -> list[str]:
    tables = getattr(function, name)
    found = [table.data.get(sharding.ATTRIBUTE) for table in tables or ()] or [None] * count
    return [own.data if isinstance(own, StringAttr) else "" for own in found]


def _call(target: str, operand: SSAValue, type: Attribute, text: str) -> Operation:
    return hlo.CustomCallOp.create(
        operands=[operand],
        result_types=[type],
        properties={"call_target_name": StringAttr(target)},
        attributes={sharding.ATTRIBUTE: StringAttr(text)},
    )


def _insert(op: Operation, place: Located, point: InsertPoint, name: str = "") -> SSAValue:
    origin = Origin(origin_of(place).position, (name,) if name else (), record=_IMPLIED)
    set_origin(op, origin, user_location(place))
    Rewriter.insert_op(op, point)
    return op.results[0]


def _whole_type(local: Attribute, text: str, devices: int, noted: Attribute | None) -> Attribute:
    """Where the tiles do not divide an axis, only an earlier dump knows its size."""
    tiling, shape = tiling_of(text, len(shape_of(local)), devices), shape_of(local)
    if noted is not None and _fits(local, text, devices, noted):
        return tensor_type(shape_of(noted), element_of(local))
    return tensor_type(tiling.whole_shape(shape), element_of(local))


def _fits(local: Attribute, text: str, devices: int, whole: Attribute) -> bool:
    rank = len(shape_of(local))
    if not isinstance(whole, TensorType) or len(shape_of(whole)) != rank:
        return False
    return tiling_of(text, rank, devices).local_shape(shape_of(whole)) == shape_of(local)


def _is_array(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType) and is_static(value)


def to_whole_arrays(function: func.FuncOp, text: str) -> None:
    """The entry of a partitioned module, whose text that is."""
    block, devices = function.body.block, grid_of(function).partitions
    shapes, known = Signature.in_comment(text)
    noted = list(map(types_of, parse_shapes(shapes)))
    end, first = block.last_op, block.first_op
    assert end is not None and first is not None
    counts = len(block.args), len(end.operands)
    wholes = noted if tuple(map(len, noted)) == counts else [[None] * n for n in counts]
    place: Located = end
    try:
        given = _shardings(function, "arg_attrs", counts[0])
        for place, own, whole in zip(tuple(block.args), given, wholes[0], strict=True):
            if _is_array(place):
                type = _whole_type(place.type, own or REPLICATED, devices, whole)
                _split(place, type, own or REPLICATED, InsertPoint.before(first))
        place, earlier = end, split_tuple(known, counts[1])
        if not known or len(earlier) != counts[1]:
            earlier = _shardings(function, "res_attrs", counts[1])
        stacked = [
            index
            for index, (own, whole) in enumerate(zip(earlier, wholes[1], strict=True))
            if _is_array(end.operands[index]) and not _join(end, index, own, devices, whole)
        ]
    except Error as error:
        error.position = error.position or origin_of(place).position
        raise
    function.update_function_type()
    if stacked:
        warn(
            "the root has no sharding, so the results of all devices are stacked along a new first"
            " axis; for whole arrays, leave the dump in its folder, or give the root its sharding=",
            end,
        )


def _split(argument: BlockArgument, type: Attribute, text: str, point: InsertPoint) -> None:
    local, name = argument.type, f"{written_name(argument)}.shard"
    whole = retype(argument, type)
    assert isinstance(whole, BlockArgument)
    annotation = _call("Sharding", whole, type, text)
    split = _call(FULL_TO_SHARD, _insert(annotation, whole, point), local, MANUAL)
    part = _insert(split, whole, point, name)
    replace_uses(whole, part, lambda use: use.operation is not annotation)


def _join(end: Operation, index: int, text: str, devices: int, whole: Attribute | None) -> bool:
    """Says whether the result is now the whole array."""
    part, point = end.operands[index], InsertPoint.before(end)
    source = part.owner
    is_known = bool(text) and "manual" not in text and sharding.plain(text) != UNKNOWN
    if whole is not None and not (is_known and _fits(part.type, text, devices, whole)):
        # A part that is as large as the whole is a copy. Of any other, the place is not known.
        text, is_known = REPLICATED if shape_of(whole) == shape_of(part) else UNKNOWN, True
    if not is_known:
        row = tensor_type([1, *shape_of(part)], element_of(part))
        text = f"{{devices=[{devices}{',1' * len(shape_of(part))}]<=[{devices}]}}"
        part = _insert(hlo.ReshapeOp.of(part, type=row), end, point)
    type = whole if whole and text == UNKNOWN else _whole_type(part.type, text, devices, whole)
    call = _call(SHARD_TO_FULL, part, type, text)
    set_operand(end, index, _insert(call, source if isinstance(source, Operation) else end, point))
    return is_known


def _is_implied(op: object) -> bool:
    return isinstance(op, Operation) and origin_of(op).record is _IMPLIED


def _sole_user(value: SSAValue) -> Operation | None:
    users = [use.operation for use in value.uses]
    return users[0] if len(users) == 1 and _is_implied(users[0]) else None


def to_one_device(module: ModuleOp, function: func.FuncOp) -> tuple[ModuleOp, Signature]:
    """A copy as the text had it, and how its arrays make whole ones.

    It is the module itself, unless each array comes in and goes out through such calls.
    """
    end = function.get_return_op()
    results = [value for value in (end.operands if end else ()) if _is_array(value)]
    joins = {op for op in walk(function, hlo.CustomCallOp) if op.target == SHARD_TO_FULL}
    if not joins or joins != {value.owner for value in results} or not all(map(_is_implied, joins)):
        return module, Signature()
    for argument in filter(_is_array, function.args):
        if argument.uses and not ((own := _sole_user(argument)) and _sole_user(own.results[0])):
            return module, Signature()
    copy = clone(module)
    entry = list(copy.ops)[list(module.ops).index(function)]
    assert isinstance(entry, func.FuncOp)
    for argument in filter(_is_array, tuple(entry.args)):
        record = origin_of(argument).record
        if annotation := _sole_user(argument):
            retype(argument, next(iter(annotation.results[0].uses)).operation.result_types[0])
        elif isinstance(record, Instruction) and record.shape and len(record.shape.leaves) == 1:
            retype(argument, record.shape.leaves[0].type)
    for op in filter(_is_implied, list(entry.body.ops)):
        replace_uses(op.results[0], op.operands[0])
        Rewriter.erase_op(op)
    entry.update_function_type()
    is_stacked = any(isinstance(op, hlo.ReshapeOp) and _is_implied(op) for op in function.body.ops)
    return copy, Signature() if is_stacked else _signature(function, entry)


def _signature(whole: func.FuncOp, local: func.FuncOp) -> Signature:
    """It has no shapes if those follow from the shardings."""
    end, devices = whole.get_return_op(), grid_of(whole).partitions
    assert end is not None
    joined = [sharding.of(value.owner) or REPLICATED for value in end.operands]
    texts = [*_shardings(whole, "arg_attrs", len(whole.args)), *joined]
    wholes, parts = ([*f.function_type.inputs, *f.function_type.outputs] for f in (whole, local))
    results = f"{{{', '.join(joined)}}}"
    if UNKNOWN not in joined and all(
        type == part or type == _whole_type(part, text or REPLICATED, devices, None)
        for type, part, text in zip(wholes, parts, texts, strict=True)
    ):
        return Signature("", results)
    sides = (whole.function_type.inputs, whole.function_type.outputs)
    shapes = (TupleShape(tuple(map(row_major, types))).text for types in sides)
    return Signature(", ".join(shapes), results)


def pin_shardings(module: ModuleOp) -> None:
    """A split goes by its operand's sharding, and of all ops passes keep only this call."""
    for op in list(walk(module, hlo.CustomCallOp)):
        if op.target != FULL_TO_SHARD or len(op.operands) != 1:
            continue
        (whole,) = op.operands
        if isinstance(whole.owner, hlo.CustomCallOp) and whole.owner.is_annotation:
            continue
        record = origin_of(
            whole if isinstance(whole, BlockArgument) else cast(Operation, whole.owner)
        ).record
        if isinstance(record, Instruction) and record.shape and "sharding" in record.attributes:
            texts = split_tuple(record.attributes["sharding"], len(record.shape.leaves))
            index = whole.index if isinstance(whole, OpResult) else 0
            if len(texts) == 1 or (isinstance(whole, OpResult) and index < len(texts)):
                call = _call("Sharding", whole, whole.type, texts[index])
                set_operand(op, 0, _insert(call, op, InsertPoint.before(op)))


def repeats_a_sharding(op: hlo.CustomCallOp, of_operand: str) -> bool:
    return _is_implied(op) and op.is_annotation and sharding.of(op) == of_operand
