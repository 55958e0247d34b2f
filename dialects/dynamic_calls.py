"""The custom calls in which JAX writes an op that has a symbolic size but no dynamic form."""

from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import VerifyException

from irkit.dialects import chlo, hlo
from irkit.dialects.constraints import listed, require, require_length
from irkit.dialects.elements import Array, Kind
from irkit.dialects.hlo.attributes import int_array, int_attr, pairs_attr
from irkit.dialects.hlo.base import all_compatible, common_element
from irkit.dialects.symbols import Symbols

_REDUCE_WINDOW, _TOP_K = TARGETS = ("stablehlo.dynamic_reduce_window", "stablehlo.dynamic_top_k")

_WINDOW_LISTS = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")


def data_operands(op: hlo.CustomCallOp) -> int:
    """How many operands come before the sizes."""
    data, sizes = (1, 1) if op.target == _TOP_K else (2 * len(op.results), len(_WINDOW_LISTS) + 1)
    require_length(f"the operands of @{op.target}", op.operands, data + sizes)
    for value in op.operands[data:]:
        common_element("the sizes", [value], Kind.INTEGER)
    return data


def static_form(
    op: hlo.CustomCallOp, data: Sequence[SSAValue], sizes: Sequence[Array], symbols: Symbols
) -> hlo.HloOp:
    """A new op, on `data`, that does what the call does when its sizes have these values."""
    static = (
        _top_k(op, data, *sizes)
        if op.target == _TOP_K
        else _reduce_window(op, data, sizes, symbols)
    )
    types = static.infer_types()
    require(all_compatible(types, op.result_types), f"its sizes give {listed(types)}")
    for result, type in zip(static.results, types, strict=True):
        Rewriter.replace_value_with_new_type(result, type)
    return static


def _top_k(op: hlo.CustomCallOp, data: Sequence[SSAValue], k: Array) -> hlo.HloOp:
    require_length(f"the results of @{op.target}", op.results, 2)
    require(k.ndim == 0, "k must have rank 0")
    properties = {"k": int_attr(int(k))}
    return chlo.TopKOp.create(operands=data, result_types=op.result_types, properties=properties)


def _reduce_window(
    op: hlo.CustomCallOp, data: Sequence[SSAValue], sizes: Sequence[Array], symbols: Symbols
) -> hlo.HloOp:
    *lists, padding = sizes
    require(padding.shape[1:] == (2,), "the padding must have a low and a high for each axis")
    properties: dict[str, Attribute] = {"padding": pairs_attr(padding.tolist())}
    for name, array in zip(_WINDOW_LISTS, lists, strict=True):
        properties[name] = int_array(map(int, array.flat))
    match list(op.called_computations or ()):
        case [SymbolRefAttr() as reducer]:
            body = symbols.find(op, reducer, func.FuncOp).body.clone()
        case _:
            raise VerifyException(f"@{op.target} must name one function, its reducer")
    require(len(body.blocks) == 1, "the reducer must have one block")
    if isinstance(end := body.block.last_op, func.ReturnOp):
        Rewriter.replace_op(end, hlo.ReturnOp(*end.operands))
    return hlo.ReduceWindowOp.create(
        operands=data, result_types=op.result_types, properties=properties, regions=[body]
    )
