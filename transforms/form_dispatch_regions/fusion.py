"""Decides which ops share a dispatch region.

Going backward, an op joins a group only if all its users are in that group. So a group has one
exit, its root, and can stand where the root stood: no cycle can arise, on any graph. Views and
splats cost nothing, so each group that reads one gets a copy.
"""

from collections.abc import Container
from dataclasses import dataclass, field
from enum import Enum, auto

from xdsl.ir import Block, Operation
from xdsl.traits import IsTerminator

from irkit.dialects import hlo
from irkit.dialects.core.diagnostics import remark
from irkit.dialects.core.operation import is_side_effect_free
from irkit.dialects.core.syntax import op_name
from irkit.dialects.core.tensors import is_static, shape_of
from irkit.dialects.core.uses import operands_of, uses_of
from irkit.dialects.core.walk import captured_values, ops_of
from irkit.dialects.hlo import Fusion
from irkit.dialects.interfaces import Elementwise, QuantizedOpInterface, StorageCastLike, get_trait
from irkit.interpreters.engine.views import VIEW_OPS, only_changes_unit_axes
from irkit.transforms.rewrite.constants import is_splat_constant

_LONGEST_VIEW = 4
"""Views of views are copied into each reader up to this depth, which keeps the pass linear."""


class _Role(Enum):
    CONSTANT = auto()
    VIEW = auto()
    ELEMENTWISE = auto()
    ROW_REDUCTION = auto()
    """Along the last axis, as in softmax and layer norm, which so become one kernel."""
    ANCHOR = auto()
    ALONE = auto()


@dataclass(eq=False)
class Group:
    anchor: Operation | None
    """The convolution, dot or such that the elementwise ops follow, and that may join them."""
    not_fused_because: str
    """Why the root did not join the groups of its users."""
    ops: list[Operation] = field(default_factory=list)
    """The root first, and each op before those that it uses."""
    epilogue: set[Operation] = field(default_factory=set)
    """The ops from which only elementwise ops lead to the root."""
    closed: dict[Operation, Operation] = field(default_factory=dict)
    """The ops whose operands cannot be computed tile by tile, each with the op to blame."""

    def add(self, op: Operation, role: _Role, users: list[Operation]) -> None:
        self.ops.append(op)
        follows_tiles = isinstance(op, hlo.BroadcastInDimOp) or only_changes_unit_axes(op)
        is_open = role in (_Role.ELEMENTWISE, _Role.ROW_REDUCTION) or follows_tiles
        if cause := self._needs_whole(users) if is_open else op:
            self.closed[op] = cause
        elif role is _Role.ELEMENTWISE and self.epilogue.issuperset(users):
            self.epilogue.add(op)

    def _needs_whole(self, users: list[Operation]) -> Operation | None:
        return next((self.closed[user] for user in users if user in self.closed), None)

    def obstacle(
        self, op: Operation, role: _Role, users: list[Operation], anchor: Operation | None
    ) -> str | None:
        """Why an op cannot join, though all its users are here. `anchor` is the one it follows."""
        if role is _Role.ALONE:
            windows = (hlo.ConvolutionOp, hlo.ReduceWindowOp)
            if isinstance(op, hlo.PadOp) and all(isinstance(user, windows) for user in users):
                return None
            return f"{_name(op)} is never fused into its reader"
        if anchor is not None and self.anchor is not None and anchor is not self.anchor:
            return (
                f"{_name(anchor)} and the {_name(self.anchor)} after it each need their own kernel"
            )
        if anchor is not None:
            if anchor is self.anchor and self.epilogue.issuperset(users):
                return None
            later = (*users, *(i for i in reversed(self.ops) if not isinstance(i, VIEW_OPS)))
            other = next((inner for inner in later if not get_trait(inner, Elementwise)), users[0])
            return f"in a kernel only elementwise ops follow {_name(anchor)}, not {_name(other)}"
        if cause := self._needs_whole(users):
            return f"{_name(cause)} needs its result whole, and not tile by tile"
        if role is _Role.ELEMENTWISE or self.anchor is None:
            return None
        return f"it reduces whole rows, which the tiles of {_name(self.anchor)} may cut"


def _name(op: Operation) -> str:
    return op_name(op).removeprefix("stablehlo.")


def fuse(block: Block) -> list[Group]:
    """Every op that can run in a kernel is in a group. Views and splats may be in several."""
    roles = {op: role for op in ops_of(block) if (role := _role(op))}
    users = {op: _users(op, block) for op in roles}
    anchors, depths = _anchors(roles, users), _view_depths(roles)
    groups: list[Group] = []
    groups_of: dict[Operation, list[Group]] = {}
    for op, role in reversed(roles.items()):
        fusible = [
            user for user in users[op] if user in groups_of and _can_fuse(user, op, roles, depths)
        ]
        reason = _why_it_escapes(users[op], fusible, groups_of)
        readers: dict[Group, list[Operation]] = {}
        for user in fusible:
            for group in groups_of[user]:
                readers.setdefault(group, []).append(user)
        if role not in (_Role.CONSTANT, _Role.VIEW):
            is_enclosed = len(readers) == 1 and not reason
            if is_enclosed:
                reason = next(iter(readers)).obstacle(op, role, fusible, anchors.get(op))
            elif not reason:
                reason = (
                    f"{len(readers):,} dispatches read its result, and each would compute it anew"
                )
            if reason:
                _explain(op, roles, users[op], is_enclosed)
                readers = {}
        if reason and role is not _Role.CONSTANT:
            groups.append(Group(anchors.get(op), reason))
            readers[groups[-1]] = []
        for group, members in readers.items():
            group.add(op, role, members)
        groups_of[op] = list(readers)
    return groups[::-1]


def _why_it_escapes(
    users: list[Operation], fusible: list[Operation], dispatched: Container[Operation]
) -> str | None:
    """Why a value must be in memory, whichever groups read it."""
    if not users:
        return "nothing reads its result"
    taken = set(fusible)
    if (user := next((user for user in users if user not in taken), None)) is None:
        return None
    if get_trait(user, IsTerminator):
        return (
            "its result is passed on to another block"
            if user.successors
            else "its result is returned"
        )
    if user not in dispatched:
        return f"{_name(user)} reads its result, and runs in no kernel"
    if isinstance(user, hlo.ReshapeOp) and not only_changes_unit_axes(user):
        return "the reshape that follows needs its elements copied into row-major order"
    return f"a kernel reads through at most {_LONGEST_VIEW} views in a row"


def _users(op: Operation, block: Block) -> list[Operation]:
    users = [use.operation for result in op.results for use in uses_of(result)]
    return [u if u.parent is block else block.find_ancestor_op_in_block(u) or u for u in users]


def _role(op: Operation) -> _Role | None:
    if not isinstance(op, hlo.HloOp) or op.FUSION is Fusion.NONE or get_trait(op, StorageCastLike):
        return None
    if get_trait(op, QuantizedOpInterface):
        return remark("not dispatched: it is quantized; run expand-quantization first", op)
    if not all(map(is_static, (*operands_of(op), *op.results))):
        return remark("not dispatched: its shapes are dynamic, or its elements no numbers", op)
    if captured_values(op) or not is_side_effect_free(op):
        return remark("not dispatched: its region has effects, or uses values from around it", op)
    if isinstance(op, VIEW_OPS):
        return _Role.CONSTANT if isinstance(op, hlo.ConstantOp) else _Role.VIEW
    if isinstance(op, hlo.ReduceOp) and len(op.results) == 1:
        rank = len(shape_of(op.inputs[0]))
        return _Role.ROW_REDUCTION if op.axes == (rank - 1,) else _Role.ANCHOR
    return {Fusion.ELEMENTWISE: _Role.ELEMENTWISE, Fusion.ANCHOR: _Role.ANCHOR}.get(
        op.FUSION, _Role.ALONE
    )


def _anchors(
    roles: dict[Operation, _Role], users: dict[Operation, list[Operation]]
) -> dict[Operation, Operation]:
    """For each op, the latest anchor from which only elementwise ops lead to it."""
    order = {op: index for index, op in enumerate(roles)}
    anchors: dict[Operation, Operation] = {}
    passed_on: dict[object, Operation] = {}
    for op, role in roles.items():
        sources = [passed_on[value.owner] for value in operands_of(op) if value.owner in passed_on]
        if role is _Role.ANCHOR or (role is _Role.ELEMENTWISE and sources):
            anchors[op] = op if role is _Role.ANCHOR else max(sources, key=order.__getitem__)
            if all(roles.get(user) is _Role.ELEMENTWISE for user in users[op]):
                passed_on[op] = anchors[op]
    return anchors


def _view_depths(roles: dict[Operation, _Role]) -> dict[object, int]:
    depths: dict[object, int] = {}
    for op in (op for op, role in roles.items() if role is _Role.VIEW):
        depths[op] = (
            1 + sum(depths.get(value.owner, 0) for value in operands_of(op)) % _LONGEST_VIEW
        )
    return depths


def _can_fuse(
    user: Operation, op: Operation, roles: dict[Operation, _Role], depths: dict[object, int]
) -> bool:
    """Whether the user's groups may hold the op, rather than read its value from a buffer."""
    if roles[op] is _Role.CONSTANT:
        # Weights stay outside, also as splats, so that layers of one shape share an executable.
        is_scalar = not shape_of(op.results[0])
        return is_splat_constant(op) and (is_scalar or roles[user] is _Role.ELEMENTWISE)
    if roles[op] is not _Role.VIEW or roles[user] is not _Role.VIEW:
        return True
    # Only row-major data can be reshaped without a copy.
    needs_copy = isinstance(user, hlo.ReshapeOp) and not isinstance(op, hlo.ReshapeOp)
    return depths[op] < _LONGEST_VIEW and (not needs_copy or only_changes_unit_axes(user))


def _explain(
    op: Operation, roles: dict[Operation, _Role], users: list[Operation], is_enclosed: bool
) -> None:
    if roles[op] is not _Role.ALONE and any(roles.get(user) is _Role.ELEMENTWISE for user in users):
        reason = "it follows another anchor" if is_enclosed else "the value is also used elsewhere"
        remark(f"not fused with its elementwise user: {reason}", op)
