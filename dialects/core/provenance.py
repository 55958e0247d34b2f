"""Where each op and block argument stood in the text, and what its values were called.

Both ride in the location, as the metadata of a fused location around the user's own `loc`,
since the location is the one thing beside attributes that xDSL's `clone()` keeps.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ArrayAttr, FusedLoc, LocationAttr, UnknownLoc
from xdsl.ir import Attribute, BlockArgument, Data, ErasedSSAValue, Operation, OpResult, SSAValue
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.rewriter import Rewriter

from irkit.dialects.core.errors import Position
from irkit.dialects.core.frames import source_of
from irkit.dialects.core.uses import replace_uses

Located = Operation | BlockArgument


class Origin(NamedTuple):
    position: Position | None = None
    names: tuple[str, ...] = ()
    """One for each result, without the `%`: `12`, or `2#0`. Empty if nobody wrote any."""
    fused: tuple[LocationAttr, ...] = ()
    """The locations of the ops that were merged or folded into it."""
    body: tuple[LocationAttr, ...] = ()
    """Of a dispatch, those of its own ops in order, since its kernel may be another's too."""
    not_fused_because: str | None = None
    """Of a dispatch, why those that read its result do not compute it themselves."""
    record: object = None
    """What else the text said that changes no value, for its spelling to say again: a layout."""

    # Those of other ops nest deeply, so they stay out of comparisons and of what is printed.
    def _own(self) -> tuple[object, ...]:
        return self.position, self.names, self.not_fused_because, self.record

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Origin) and self._own() == other._own()

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self._own())

    def __repr__(self) -> str:
        return f"Origin{self._own()}"


@irdl_attr_definition
class OriginAttr(Data[Origin]):
    name = "irkit.origin"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Origin:
        parser.raise_error("an origin is recorded while parsing, never written")

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string_literal(str(self.data.position))


_NOWHERE = Origin()
_UNKNOWN_ALONE = ArrayAttr([UnknownLoc()])


def origin_of(node: Located | LocationAttr) -> Origin:
    location = getattr(node, "location", node)
    if type(location) is FusedLoc and type(location.metadata) is OriginAttr:
        return location.metadata.data
    return _NOWHERE


def user_location(node: Located | LocationAttr) -> LocationAttr:
    """The `loc(...)` that the text gave."""
    location: Any = getattr(node, "location", node)
    return location if origin_of(location) is _NOWHERE else location.locations.data[0]


def set_origin(node: Located, origin: Origin, location: LocationAttr | None = None) -> None:
    # Every op comes through here, and xDSL's checks of a new attribute take longer than parsing it.
    new, put = object.__new__, object.__setattr__
    node_location, metadata = new(FusedLoc), new(OriginAttr)
    location = location or user_location(node)
    if type(location) is UnknownLoc:
        parts = _UNKNOWN_ALONE
    else:
        put(parts := new(ArrayAttr), "data", (location,))
    put(metadata, "data", origin)
    put(node_location, "locations", parts)
    put(node_location, "metadata", metadata)
    node.location = node_location


def update_origin(node: Located, **changes: Any) -> None:
    set_origin(node, origin_of(node)._replace(**changes))


def fuse_locations(op: Operation, others: Iterable[Operation]) -> None:
    """Record that `op` now stands for these too. It nests, so no call copies a long list."""
    update_origin(op, fused=(op.location, *(other.location for other in others)))


def position_of(op: Operation | None) -> Position | None:
    """The op's place, or else that of the nearest op around it that has one."""
    while op is not None:
        if position := origin_of(op).position:
            return replace(position, source=source_of(user_location(op)))
        op = op.parent_op()
    return None


def written_name(value: SSAValue) -> str | None:
    if isinstance(value, OpResult):
        names = origin_of(value.op).names
        return names[value.index] if len(names) == len(value.op.results) else None
    if isinstance(value, BlockArgument):
        return next(iter(origin_of(value).names), None)
    return None


def inherit_location(new: Operation, source: Located, *, named_as: SSAValue | None = None) -> None:
    """Give `new` the place of `source`, and the name of a value that it stands for."""
    name = None if named_as is None else written_name(named_as)
    own = user_location(new)
    location = user_location(source) if isinstance(own, UnknownLoc) else own
    old, names = origin_of(source), (name,) if name else ()
    set_origin(
        new, Origin(old.position, names, old.fused, old.body, old.not_fused_because), location
    )


def retype(value: SSAValue, type: Attribute) -> SSAValue:
    """xDSL's replacement of a block argument would lose its place and its name."""
    held = ErasedSSAValue(type, value)  # holds the uses, which xDSL would move slowly
    replace_uses(value, held)
    new = Rewriter.replace_value_with_new_type(value, type)
    replace_uses(held, new)
    if isinstance(new, BlockArgument) and isinstance(value, BlockArgument):
        new.location = value.location
    return new
