"""Decides which ops share a dispatch region.

Going backward, an op joins a group only if all its users are in that group. So a group has one
exit, its root, and can stand where the root stood: no cycle can arise, on any graph.
"""

from dataclasses import dataclass, field

from xdsl.ir import Block, Operation
from xdsl.traits import is_side_effect_free

from irkit.dialects import hlo
from irkit.dialects.captures import captured_values
from irkit.dialects.diagnostics import remark
from irkit.dialects.hlo import Fusion
from irkit.dialects.tensors import is_static, shape_of
from irkit.transforms.support.constants import is_splat_constant


@dataclass(eq=False)
class Group:
    ops: list[Operation]
    """The root first, and each op before those that it uses."""
    anchor: Operation | None
    """The convolution, pool or such that the elementwise ops follow, and that may join them."""
    epilogue: set[Operation] = field(default_factory=set)
    """The ops from which only elementwise ops lead to the root."""
    prologue: set[Operation] = field(default_factory=set)
    """The anchor, and the ops that feed it."""

    def add(self, op: Operation, kind: Fusion, users: list[Operation]) -> None:
        self.ops.append(op)
        if kind is Fusion.ANCHOR or not self.prologue.isdisjoint(users):
            self.prologue.add(op)
        elif kind is Fusion.ELEMENTWISE and self.epilogue.issuperset(users):
            self.epilogue.add(op)

    def accepts(self, kind: Fusion, users: list[Operation], anchor: Operation | None) -> bool:
        if kind is Fusion.LAYOUT:
            return True
        if anchor is None:
            return self.prologue.isdisjoint(users)
        return anchor is self.anchor and self.epilogue.issuperset(users)


def fuse(block: Block) -> list[Group]:
    """Every op that can run in a kernel is in a group. Broadcasts and splats may be in several."""
    kinds = {op: kind for op in block.ops if (kind := _kind(op)) is not Fusion.NONE}
    users = {
        op: [
            block.find_ancestor_op_in_block(u.operation) or u.operation
            for r in op.results
            for u in r.uses
        ]
        for op in kinds
    }
    anchors = _anchors(kinds, users)
    groups: list[Group] = []
    homes: dict[Operation, list[Group]] = {}
    for op, kind in reversed(kinds.items()):
        readers: dict[Group, list[Operation]] = {}
        for user in users[op]:
            if kind is not Fusion.CONSTANT or _inlines(op, user, kinds):
                for group in homes.get(user, ()):
                    readers.setdefault(group, []).append(user)
        escapes = not users[op] or any(user not in homes for user in users[op])
        if kind not in (Fusion.CONSTANT, Fusion.BROADCAST):
            is_enclosed = len(readers) == 1 and not escapes
            if not (is_enclosed and next(iter(readers)).accepts(kind, users[op], anchors.get(op))):
                _explain(op, kinds, users[op], is_enclosed)
                readers, escapes = {}, True
        if escapes and kind is not Fusion.CONSTANT:
            groups.append(Group([], anchors.get(op)))
            readers[groups[-1]] = []
        for group, members in readers.items():
            group.add(op, kind, members)
        homes[op] = list(readers)
    return groups[::-1]


def _kind(op: Operation) -> Fusion:
    if not isinstance(op, hlo.HloOp) or op.FUSION is Fusion.NONE:
        return Fusion.NONE
    if not all(map(is_static, (*op.operands, *op.results))):
        obstacle = "its shapes are dynamic"
    elif captured_values(op) or not is_side_effect_free(op):
        obstacle = "its region has effects, or uses values from around it"
    else:
        return op.FUSION
    remark(f"not dispatched: {obstacle}", op)
    return Fusion.NONE


def _anchors(
    kinds: dict[Operation, Fusion], users: dict[Operation, list[Operation]]
) -> dict[Operation, Operation]:
    """For each op, the latest anchor from which only elementwise ops lead to it."""
    order = {op: index for index, op in enumerate(kinds)}
    anchors: dict[Operation, Operation] = {}
    passed_on: dict[object, Operation] = {}
    for op, kind in kinds.items():
        sources = [passed_on[v.owner] for v in op.operands if v.owner in passed_on]
        if kind is Fusion.ANCHOR or (kind is Fusion.ELEMENTWISE and sources):
            anchors[op] = op if kind is Fusion.ANCHOR else max(sources, key=order.__getitem__)
            if all(kinds.get(user) is Fusion.ELEMENTWISE for user in users[op]):
                passed_on[op] = anchors[op]
    return anchors


def _inlines(constant: Operation, user: Operation, kinds: dict[Operation, Fusion]) -> bool:
    """Weights stay outside, also as splats, so that layers of one shape share an executable."""
    is_scalar = not shape_of(constant.results[0])
    return is_splat_constant(constant) and (is_scalar or kinds.get(user) is Fusion.ELEMENTWISE)


def _explain(
    op: Operation, kinds: dict[Operation, Fusion], users: list[Operation], is_enclosed: bool
) -> None:
    if any(kinds.get(user) is Fusion.ELEMENTWISE for user in users):
        reason = "it follows another anchor" if is_enclosed else "the value is also used elsewhere"
        remark(f"not fused with its elementwise user: {reason}", op)
