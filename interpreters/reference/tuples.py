"""Tuples, which are Python's, and tokens, which hold nothing and so are empty tuples."""

from collections.abc import Iterable, Iterator, Sequence

from xdsl.dialects.builtin import TupleType
from xdsl.ir import Attribute

from irkit.dialects import hlo
from irkit.interpreters.reference.registry import Value, kernel


def flatten(values: Iterable[Value]) -> Iterator[Value]:
    """The values of `leaf_types`, in their order."""
    for value in values:
        yield from flatten(value) if isinstance(value, tuple) else (value,)


def unflatten(types: Sequence[Attribute], leaves: Iterator[Value]) -> list[Value]:
    """A value for each type, made of as many of `leaves` as it takes."""

    def build(type: Attribute) -> Value:
        if isinstance(type, TupleType):
            return tuple(map(build, type.types))
        return () if isinstance(type, hlo.TokenType) else next(leaves)

    return [build(type) for type in types]


@kernel(hlo.TupleOp)
def _tuple(op: hlo.TupleOp, *operands: Value) -> Value:
    return operands


@kernel(hlo.GetTupleElementOp)
def _get_tuple_element(op: hlo.GetTupleElementOp, operand: Value) -> Value:
    return operand[op.index.value.data]


@kernel(hlo.AfterAllOp, hlo.CreateTokenOp)
def _token(op: hlo.HloOp, *tokens: Value) -> Value:
    return ()
