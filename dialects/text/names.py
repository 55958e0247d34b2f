"""The name of each value: the one that the text gave it, as long as that is unique.

The printer, traces and the REPL all use these, so `%12` is one value wherever a user meets it.
"""

import itertools
import re
from collections.abc import Container, Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import BlockArgument, Operation, SSAValue

from irkit.dialects import hlo
from irkit.dialects.core.provenance import written_name
from irkit.dialects.core.walk import ops_of
from irkit.dialects.hlo.control_flow import WhileLike


def name_values(root: Operation) -> dict[SSAValue, str]:
    """Names without their `%`, for every value within `root`. None hides one of an outer region."""
    return Namer().name_values(root)


def as_value_name(name: str) -> str:
    """The nearest that MLIR can spell: `/conv/Conv_output_0` is `%conv_Conv_output_0`."""
    name = re.sub(r"[^\w$.-]", "_", name.lstrip("/"), flags=re.ASCII) or "_"
    return f"_{name}" if name[0].isdecimal() and not name.isdecimal() else name


def _groups(op: Operation) -> list[Sequence[SSAValue]]:
    """Results share one name, as `%2#0` and `%2#1`, unless each was written with its own."""
    if len(op.results) == 1:
        return [op.results]
    written = list(map(written_name, op.results))
    if all(name and "#" not in name for name in written):
        return [[result] for result in op.results]
    return [op.results]


def _stem(value: SSAValue) -> str:
    owner = value.owner
    if isinstance(value, BlockArgument):
        return "arg"
    if isinstance(owner, arith.ConstantOp) and isinstance(owner.value, IntegerAttr):
        return f"c{owner.value.value.data}_"
    if isinstance(owner, hlo.ConstantOp | arith.ConstantOp):
        return "cst_"
    return f"{value.name_hint}_" if value.name_hint else ""


class Namer:
    """A value that has no name gets none of the `reserved` ones."""

    def __init__(self, reserved: Container[str] = ()) -> None:
        self._reserved = reserved
        self._names: dict[SSAValue, str] = {}
        self._twins: dict[SSAValue, str] = {}
        self._taken: dict[str, int] = {}
        """With the depth of the region that has it."""
        self._counters: list[dict[str, int]] = [{}]
        """For the reserved names, and then for each region on the way to the current one."""

    def name_values(self, root: Operation) -> dict[SSAValue, str]:
        self._names, self._twins = {}, {}
        self._name_regions(root)
        return self._names

    def _name_regions(self, op: Operation) -> None:
        for region in op.regions:
            self._counters.append({})
            ops = [inner for block in region.blocks for inner in ops_of(block)]
            arguments = [[argument] for block in region.blocks for argument in block.args]
            claimed: list[str] = []
            unnamed: list[Sequence[SSAValue]] = []
            for group in itertools.chain(arguments, *map(_groups, ops)):
                first = next(iter(group))
                name = (self._twins.get(first) or written_name(first) or "").partition("#")[0]
                if name and name not in self._taken:
                    claimed.append(self._claim(name, group))
                else:
                    unnamed.append(group)
            # A broadcast may get no line of its own, and would leave a gap in the numbers.
            unnamed.sort(key=lambda group: isinstance(group[0].owner, hlo.BroadcastInDimOp))
            claimed += [self._claim(self._fresh(_stem(group[0])), group) for group in unnamed]
            for inner in ops:
                if inner.regions:
                    self._name_regions(inner)
            for name in claimed:
                del self._taken[name]
            self._counters.pop()
            if isinstance(op, WhileLike) and region is op.cond:
                # The text names a loop's values once, for both of its regions.
                names = [self._names[argument] for argument in region.block.args]
                self._twins |= dict(zip(op.body.block.args, names, strict=False))

    def _claim(self, name: str, group: Sequence[SSAValue]) -> str:
        self._taken[name] = len(self._counters) - 1
        for index, value in enumerate(group):
            self._names[value] = name if len(group) == 1 else f"{name}#{index}"
        return name

    def _fresh(self, stem: str) -> str:
        """Each region keeps count of its own names, so that none within it passes them again."""
        count = 0
        for depth, counters in enumerate(self._counters):
            count = counters.get(stem, count)
            while self._is_taken(_numbered(stem, count), depth):
                count += 1
            counters[stem] = count
        return _numbered(stem, count)

    def _is_taken(self, name: str, depth: int) -> bool:
        return self._taken.get(name, depth + 1) <= depth or name in self._reserved


def _numbered(stem: str, count: int) -> str:
    """`%0`, `%1`; `%arg0`, `%arg1`; `%cst`, `%cst_1`."""
    return stem[:-1] if count == 0 and stem.endswith("_") else f"{stem}{count}"
