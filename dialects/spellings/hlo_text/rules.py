"""How each opcode is read: by the table, or by a rule of its own where it is not just one op."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    ArrayAttr,
    BoolAttr,
    ModuleOp,
    StringAttr,
    i1,
    i64,
)
from xdsl.ir import Attribute, Region, SSAValue

from irkit.dialects import chlo, hlo
from irkit.dialects.core.constraints import dims, require
from irkit.dialects.core.elements import Kind, kind_of
from irkit.dialects.core.errors import Error, UnsupportedError, clip, suggestion
from irkit.dialects.core.provenance import update_origin
from irkit.dialects.core.syntax import assemble
from irkit.dialects.core.tensors import dtype_of, element_of, is_static, shape_of, tensor_type
from irkit.dialects.hlo.attributes import int_array, int_attr
from irkit.dialects.hlo.collectives import Channel
from irkit.dialects.hlo.composite import FUSION_KINDS
from irkit.dialects.spellings.hlo_text import fields
from irkit.dialects.spellings.hlo_text.bitcast import bitcast_steps
from irkit.dialects.spellings.hlo_text.custom_calls import read_custom_call
from irkit.dialects.spellings.hlo_text.fields import Properties, read_bool, read_int, read_ints
from irkit.dialects.spellings.hlo_text.literals import read_literals
from irkit.dialects.spellings.hlo_text.opcodes import FRONTEND_ATTRIBUTES, OPCODES, result_index
from irkit.dialects.spellings.hlo_text.reader import Reader, Rule, Site, Value, flat, tuple_of
from irkit.dialects.spellings.hlo_text.shapes import (
    ArrayShape,
    Shape,
    TupleShape,
    packed,
    row_major,
    types_of,
)
from irkit.dialects.spellings.hlo_text.syntax import unquoted
from irkit.dialects.text.source import Source

_RULES: dict[str, Rule] = {}
_OF_ANY_TYPE = ("bitcast-convert", "broadcast", "convert", "reshape", "rng-bit-generator")
"""The shape of their result does not follow from their operands, so it cannot be left out."""


def read_module(source: Source, parse_attribute: Callable[[str], Attribute]) -> ModuleOp:
    """Unverified. `parse_attribute` reads the MLIR that a custom call's configuration may be."""
    return Reader(source, _rule_for, parse_attribute).read()


@cache
def _rule_for(opcode: str) -> Rule:
    inner, _, stage = opcode.rpartition("-")
    if opcode in _RULES or opcode in OPCODES:
        return _RULES.get(opcode) or partial(_from_table, opcode)
    if stage in ("start", "update", "done") and (inner in _RULES or inner in OPCODES):
        return partial(_STAGES[stage], inner)
    raise UnsupportedError(f"unknown op '{clip(opcode)}'{suggestion(opcode, [*OPCODES, *_RULES])}")


def _rule(*opcodes: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(opcodes, rule))
        return rule

    return register


def _parts(opcode: str, site: Site) -> tuple[Properties, list[Region]]:
    properties: Properties = {}
    for field in OPCODES[opcode].fields:
        properties |= field.read(site.attributes)
    keys = OPCODES[opcode].regions
    return properties, [site.reader.region(site.attributes.take(key)) for key in keys]


def _from_table(
    opcode: str, site: Site, parts: tuple[Properties, list[Region]] | None = None
) -> Value:
    op_type, operands = OPCODES[opcode].op_type, flat(site.operands)
    properties, regions = parts or _parts(opcode, site)
    if site.shape is None and operands and not regions and opcode not in _OF_ANY_TYPE:
        assert issubclass(op_type, hlo.HloOp)
        trial = assemble(op_type, operands, [operands[-1].type], properties)
        trial.get_irdl_definition().verify(trial)
        site.shape = packed([row_major(type) for type in trial.infer_types()])
        trial.drop_all_references()
    return site.finish(op_type, operands, properties, regions)


def _array(site: Site, value: Value) -> ArrayShape:
    if not isinstance(value.shape, ArrayShape):
        raise Error(f"this {site.instruction.opcode} takes and gives no tuple")
    return value.shape


@_rule("tuple")
def _tuple(site: Site) -> Value:
    return site.forward(tuple_of(site.operands))


@_rule("get-tuple-element")
def _element(site: Site) -> Value:
    (operand,) = site.require_operands(1)
    return site.forward(operand.element(read_int(site.attributes.take("index"))))


@_rule("add-dependency", "domain")
def _first_operand(site: Site) -> Value:
    site.attributes.pop("domain", None)
    return site.forward(site.require_operands(1 if site.instruction.opcode == "domain" else 2)[0])


@_rule("copy")
def _copy(site: Site) -> Value:
    """Only the layout changes. A conversion to the same type keeps the name and the place."""
    copied = site.forward(site.require_operands(1)[0])
    if isinstance(copied.shape, TupleShape) or not is_static(copied.shape.type):
        return copied
    site.shape = copied.shape
    return site.finish(hlo.ConvertOp, copied.leaves, {})


@_rule("constant")
def _constant(site: Site) -> Value:
    types = types_of(site.declared)
    require(all(map(is_static, types)), "its shape must be static")
    values = read_literals(site.reader.source.text[slice(*site.instruction.literal)], types)
    if isinstance(site.declared, ArrayShape):
        return site.finish(hlo.ConstantOp, [], {"value": values[0]})
    return Value(site.declared, [site.add(hlo.ConstantOp(value)) for value in values])


@_rule("bitcast")
def _bitcast(site: Site) -> Value:
    (operand,) = site.require_operands(1)
    source = site.instruction.source_shape = _array(site, operand)
    *steps, last = bitcast_steps(source, _array(site, Value(site.declared, [])))
    (value,) = operand.leaves
    for step in steps:
        value = site.add(assemble(step.op_type, [value], [step.result], step.properties))
    return site.finish(last.op_type, [value], last.properties)


@_rule("call", "async")
def _call(site: Site) -> Value:
    key = "calls" if "calls" in site.attributes else "to_apply"
    name = site.attributes.take(key)
    site.shape = site.shape or site.reader.callee(name).root.shape
    return site.finish(func.CallOp, flat(site.operands), {"callee": site.reader.symbol(name)})


def _names(text: str) -> list[str]:
    return text.strip("{}").replace(",", " ").split()


@_rule("conditional")
def _conditional(site: Site) -> Value:
    take = site.attributes.take
    if "branch_computations" in site.attributes:
        names = _names(take("branch_computations"))
    else:
        names = [take("true_computation"), take("false_computation")]
    selector, *operands = site.require_operands(1 + len(names))
    is_if = element_of(_array(site, selector).type) == i1
    require(not is_if or len(names) == 2, "a predicate chooses between two branches")
    regions = list(map(site.reader.region, names, operands))
    return site.finish(hlo.IfOp if is_if else hlo.CaseOp, selector.leaves, {}, regions)


@_rule("while")
def _while(site: Site) -> Value:
    site.shape = site.shape or site.require_operands(1)[0].shape
    return _from_table("while", site)


@_rule("fusion")
def _fusion(site: Site) -> Value:
    properties, regions = _parts("fusion", site)
    if (kind := site.attributes.take("kind", "kLoop")) not in FUSION_KINDS:
        raise ValueError(f"expected one of {', '.join(FUSION_KINDS)}")
    properties["fusion_kind"] = site.reader.parse_attribute(f"#mhlo<fusion_kind {kind}>")
    return _from_table("fusion", site, (properties, regions))


@_rule("custom-call")
def _custom_call(site: Site) -> Value:
    properties = read_custom_call(site.attributes, site.declared, site.reader.parse_attribute)
    called = site.attributes.take("called_computations", site.attributes.pop("to_apply", ""))
    if names := _names(called):
        properties["called_computations"] = ArrayAttr(map(site.reader.symbol, names))
    return site.finish(hlo.CustomCallOp, flat(site.operands), properties)


@_rule("convolution")
def _convolution(site: Site) -> Value:
    properties, regions = _parts("convolution", site)
    window: Any = properties.pop("window_dimensions")
    layout: Any = properties["dimension_numbers"]
    kernel = shape_of(_array(site, site.require_operands(2)[1]).type)
    if len(kernel) == len(layout.data.kernel_order):
        sizes = tuple(kernel[axis] for axis in layout.data.kernel_spatial_dimensions)
        message = f"the window's size must be the kernel's, {dims(sizes)}"
        require(tuple(window.get_values()) == sizes, message)
    return _from_table("convolution", site, (properties, regions))


@_rule("compare")
def _compare(site: Site) -> Value:
    properties, regions = _parts("compare", site)
    first = _array(site, site.require_operands(2)[0]).type
    if is_static(first) and kind_of(dtype_of(first)) is not Kind.FLOAT:
        properties.pop("compare_type", None)  # their order is total anyway
    return _from_table("compare", site, (properties, regions))


@_rule("map")
def _map(site: Site) -> Value:
    rank = len(shape_of(_array(site, Value(site.declared, [])).type))
    if site.attributes.get("dimensions", "{}") == "{}":
        site.attributes["dimensions"] = fields.write_ints(range(rank))
    return _from_table("map", site)


@_rule("scan")
def _scan(site: Site) -> Value:
    properties, regions = _parts("scan", site)
    carries = read_int(site.attributes.take("num_carries"))
    properties |= chlo.ScanOp.segments(len(flat(site.operands)), len(site.declared.leaves), carries)
    return _from_table("scan", site, (properties, regions))


@_rule("rng")
def _rng(site: Site) -> Value:
    shape = shape_of(_array(site, Value(site.declared, [])).type)
    sizes = site.constant(shape, tensor_type([len(shape)], i64))
    return site.finish(hlo.RngOp, [*flat(site.operands), sizes], _parts("rng", site)[0])


@_rule("dynamic-reshape")
def _dynamic_reshape(site: Site) -> Value:
    require(len(site.operands) > 1, "it needs an operand and its sizes")
    operand, *sizes = flat(site.operands)
    shape = _stacked(site, sizes)
    return site.finish(hlo.DynamicReshapeOp, [operand, shape], {})


def _stacked(site: Site, values: Sequence[SSAValue]) -> SSAValue:
    types = [tensor_type([1, *shape_of(value)], element_of(value)) for value in values]
    rows = [site.add(hlo.ReshapeOp.of(v, type=t)) for v, t in zip(values, types, strict=True)]
    return site.add(hlo.ConcatenateOp.of(*rows, dimension=int_attr(0)))


@_rule("topk")
def _top_k(site: Site) -> Value:
    site.attributes.pop("is_stable", None)  # ours always is
    if read_bool(site.attributes.take("largest", "true")):
        return _from_table("topk", site)
    # The smallest are the largest in the opposite order, which both of these give exactly.
    operand = _array(site, site.require_operands(1)[0]).type
    flip = hlo.NegateOp if kind_of(dtype_of(operand)) is Kind.FLOAT else hlo.NotOp
    flipped = site.add(flip.of(*flat(site.operands)))
    properties = _parts("topk", site)[0]
    top = assemble(chlo.TopKOp, [flipped], types_of(site.declared), properties)
    require(len(top.results) == 2, "it gives the values and their indices")
    return Value(site.declared, [site.add(flip.of(site.add(top))), top.results[1]])


@_rule("all-to-all")
def _all_to_all(site: Site) -> Value:
    properties, operands = _parts("all-to-all", site)[0], flat(site.operands)
    axes = read_ints(site.attributes.take("dimensions", "{}"))
    require(len(axes) <= 1 and operands, "it needs operands, and one dimension at most")
    if axes:
        groups = shape_of(properties["replica_groups"].type)  # pyright: ignore[reportAttributeAccessIssue]
        properties["split_count"] = int_attr(groups[-1] or site.reader.device_count())
        properties["split_dimension"] = properties["concat_dimension"] = int_attr(axes[0])
        return site.finish(hlo.AllToAllOp, operands, properties)
    # Result j on member i is operand i of member j, as for the rows of one array.
    properties["split_count"] = int_attr(len(operands))
    properties["split_dimension"] = properties["concat_dimension"] = int_attr(0)
    stacked = _stacked(site, operands)
    rows = site.add(assemble(hlo.AllToAllOp, [stacked], [stacked.type], properties))
    results: list[SSAValue] = []
    for index, operand in enumerate(operands):
        shape = shape_of(operand)
        row = hlo.SliceOp.of(
            rows,
            start_indices=int_array([index] + [0] * len(shape)),
            limit_indices=int_array([index + 1, *shape]),
            strides=int_array([1] * (1 + len(shape))),
        )
        piece = hlo.ReshapeOp.of(site.add(row), type=operand.type)
        results.append(site.add(piece, (f"{site.instruction.name}.{index}",)))
    pieces = [Value(row_major(result.type), [result]) for result in results]
    return site.forward(pieces[0] if isinstance(site.shape, ArrayShape) else tuple_of(pieces))


def _contexts(site: Site, shapes: Sequence[Shape]) -> list[Value]:
    """What a started op keeps for itself. Nothing can read it, so zeros do."""
    return [Value(shape, [site.constant(0, type) for type in types_of(shape)]) for shape in shapes]


def _start(inner: str, site: Site) -> Value:
    """An asynchronous op runs at its start, and the done takes the result out of the tuple."""
    whole, index = site.declared, result_index(inner)
    if index is None:
        return _rule_for(inner)(site)
    if not isinstance(whole, TupleShape) or len(whole.elements) < 2:
        raise Error(f"{site.instruction.opcode} must give a tuple of its operands and its result")
    site.shape = whole.elements[index]
    result = _rule_for(inner)(site)
    if (op := site.block.last_op) and op.results and op.results[0] in result.leaves:
        record = replace(site.instruction, shape=site.shape, source_shape=whole)
        update_origin(op, record=record)
    given = Value(whole.elements[1 - index], flat(site.operands))
    require(
        types_of(given.shape) == [leaf.type for leaf in given.leaves], "it must hold its operands"
    )
    pair = [result, given] if index == 0 else [given, result]
    return tuple_of([*pair, *_contexts(site, whole.elements[2:])])


def _update(inner: str, site: Site) -> Value:
    site.attributes.pop("calls", None)
    return site.forward(site.require_operands(1)[0])


def _done(inner: str, site: Site) -> Value:
    site.attributes.pop("calls", None)
    (started,), index = site.require_operands(1), result_index(inner)
    return site.forward(started if index is None else started.element(index))


_STAGES = {"start": _start, "update": _update, "done": _done}


def _channel(site: Site, with_host: int) -> Properties:
    is_host = read_bool(site.attributes.take("is_host_transfer", "false"))
    channel = Channel(
        read_int(site.attributes.take("channel_id", "0")), with_host if is_host else 1
    )
    properties: Properties = {"channel_handle": hlo.ChannelHandleAttr(channel)}
    if is_host:
        properties["is_host_transfer"] = BoolAttr.from_bool(True)
    frontend: Any = site.annotations.get(FRONTEND_ATTRIBUTES)
    if pairs := frontend and frontend.data.get("_xla_send_recv_source_target_pairs"):
        table = fields.Attributes(source_target_pairs=pairs.data)
        properties |= fields.devices("source_target_pairs").read(table)
    return properties


@_rule("send", "recv")
def _transfer(site: Site) -> Value:
    """Both give the data, a context and a token."""
    whole, is_send = site.declared, site.instruction.opcode == "send"
    if not isinstance(whole, TupleShape) or len(whole.elements) != 3:
        raise Error(f"{site.instruction.opcode} must give its data, a context and a token")
    data, context, token = whole.elements
    operands = site.require_operands(1 + is_send)
    site.shape = token if is_send else TupleShape((data, token))
    op_type, properties = hlo.SendOp if is_send else hlo.RecvOp, _channel(site, 3 - is_send)
    given = site.finish(op_type, flat(operands), properties)
    first, last = (operands[0], given) if is_send else (given.element(0), given.element(1))
    return tuple_of([first, *_contexts(site, [context]), last])


@_rule("send-done", "recv-done")
def _transferred(site: Site) -> Value:
    _channel(site, 0)
    (started,) = site.require_operands(1)
    data, token = started.element(0), started.element(2)
    # Only the done waits: as a rule, each device sends between the two.
    op = token.leaves[0].owner if token.leaves else None
    if (
        isinstance(op, hlo.RecvOp)
        and op.parent is site.block
        and not any(r.uses for r in op.results)
    ):
        op.detach()
        site.block.add_op(op)
    return site.forward(
        token if site.instruction.opcode == "send-done" else tuple_of([data, token])
    )


@_rule("infeed", "outfeed")
def _feed(site: Site) -> Value:
    opcode = site.instruction.opcode
    site.attributes.pop("outfeed_shape", None)
    config = {
        f"{opcode}_config": StringAttr(unquoted(site.attributes.take(f"{opcode}_config", "")))
    }
    op_type = hlo.InfeedOp if opcode == "infeed" else hlo.OutfeedOp
    return site.finish(op_type, flat(site.operands), dict(config))
