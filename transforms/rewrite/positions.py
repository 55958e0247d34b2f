"""Keeping source positions through a pass that does not know of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import filterfalse

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, OpResult, SSAValue

from irkit.dialects.core.operation import release
from irkit.dialects.core.provenance import (
    inherit_location,
    origin_of,
    update_origin,
    written_name,
)
from irkit.dialects.core.uses import operands_now
from irkit.dialects.core.walk import walk


def stand_in(new: Operation, values: Sequence[SSAValue], source: Operation) -> None:
    """Give an op the place of `source`, and its results the names of `values`."""
    inherit_location(new, source)
    names = [name for name in map(written_name, values) if name]
    if len(names) == len(values):
        update_origin(new, names=tuple(names))


@contextmanager
def positions_carried(module: ModuleOp, *, releases: bool = False) -> Iterator[None]:
    """A new op gets the place of the op that it replaced, or else that of its user.

    `releases` is for a pass of which it is known that nobody keeps what it erases.
    """
    before = operands_now(walk(module))
    yield
    if (ops := walk(module)) == list(before):
        return
    _carry(before, ops)
    if releases:
        release(filterfalse(set(ops).__contains__, before))


def _carry(before: dict[Operation, Sequence[SSAValue]], ops: list[Operation]) -> None:
    made = filterfalse(before.__contains__, ops)
    if not (lost := {op for op in made if op.results and not origin_of(op).position}):
        return
    users = {use.operation for op in lost for result in op.results for use in result.uses}
    for user in filter(users.__contains__, reversed(ops)):
        old_operands = before.get(user, ())
        for index, value in enumerate(user.operands):
            op = value.owner
            if not isinstance(op, Operation) or op not in lost or origin_of(op).position:
                continue
            old = old_operands[index] if len(old_operands) == len(user.operands) else None
            if isinstance(old, OpResult) and old.op.parent is None:
                inherit_location(
                    op, old.op, named_as=old if value.name_hint == old.name_hint else None
                )
            else:
                inherit_location(op, user)
