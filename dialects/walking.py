"""The ops within an op, several times as fast as xDSL's generators within generators give them."""

from functools import cache
from typing import Any, TypeVar, overload

from xdsl.ir import Operation

T = TypeVar("T")


@overload
def ops_within(root: Operation) -> list[Operation]: ...
@overload
def ops_within(root: Operation, kind: type[T] | tuple[type[T], ...]) -> list[T]: ...
def ops_within(root: Operation, kind: Any = None) -> list[Any]:
    """In the order of the text, `root` first. It is a list, so the IR may change meanwhile."""
    ops: list[Operation] = []
    _collect(root, ops)
    return ops if kind is None else [op for op in ops if _is_kind(type(op), kind)]


def _collect(op: Operation, ops: list[Operation]) -> None:
    ops.append(op)
    for region in op.regions:
        for block in region.blocks:
            inner = block.first_op
            while inner is not None:
                if inner.regions:
                    _collect(inner, ops)
                else:
                    ops.append(inner)
                inner = inner.next_op


_is_kind = cache(issubclass)
"""Ops are abstract base classes, for which a check that fails is slow."""
