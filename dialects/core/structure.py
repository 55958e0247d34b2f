"""Keys under which ops and regions that compute the same thing compare equal.

xDSL's `is_structurally_equivalent` ignores result types, and compares two at a time.
"""

from collections.abc import Hashable

from xdsl.ir import Attribute, Operation, Region

from irkit.dialects.core.uses import operands_of
from irkit.dialects.core.walk import ops_of

_Numbering = dict[int, int]
"""By their ids, the blocks and the values that are defined within."""


def region_key(region: Region) -> Hashable:
    """Equal for two regions that differ in the names of their own values at most."""
    return _Keys().of_region(region)


class _Keys:
    def of_op(self, op: Operation) -> Hashable:
        """Equal for two ops of the same operands, attributes, result types and regions."""
        return self._op(op, {})

    def of_region(self, region: Region) -> Hashable:
        return self._region(region, {})

    def _attribute(self, attribute: Attribute) -> Hashable:
        return attribute

    def _op(self, op: Operation, numbering: _Numbering) -> Hashable:
        key, operands = self._attribute, (*operands_of(op), *op._successors)
        return (
            op.name,
            len(op._successors),
            tuple(map(numbering.get, map(id, operands), operands)),
            tuple(map(key, op.result_types)),
            frozenset(zip(op.properties, map(key, op.properties.values()), strict=True)),
            frozenset(op.attributes.items()),
            *[self._region(region, numbering) for region in op.regions],
        )

    def _region(self, region: Region, numbering: _Numbering) -> Hashable:
        blocks = [(block, ops_of(block)) for block in region.blocks]
        for block, ops in blocks:
            for node in (block, *block.args, *[result for op in ops for result in op.results]):
                numbering[id(node)] = len(numbering)
        return tuple(
            (tuple(map(self._attribute, block.arg_types)), *[self._op(op, numbering) for op in ops])
            for block, ops in blocks
        )


class Keys(_Keys):
    """For many keys that are compared only with each other. An attribute is slow to hash."""

    def __init__(self) -> None:
        self._numbers: dict[Attribute, int] = {}
        self._by_id: dict[int, tuple[int, Attribute]] = {}

    def _attribute(self, attribute: Attribute) -> Hashable:
        if (known := self._by_id.get(id(attribute))) is None:
            number = self._numbers.setdefault(attribute, len(self._numbers))
            known = self._by_id[id(attribute)] = number, attribute  # which keeps its id taken
        return known[0]
