"""IR as the page shows it: large constants elided, and no locations."""

import io
import re
import zlib
from dataclasses import dataclass, field

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, ModuleOp
from xdsl.ir import Operation, SSAValue

from irkit.dialects.core.errors import clip
from irkit.dialects.core.operation import clone
from irkit.dialects.core.provenance import Origin, origin_of, set_origin, update_origin
from irkit.dialects.interfaces import Body, StoredValueOpInterface, get_trait
from irkit.dialects.text.line_forms import LineForms
from irkit.dialects.text.names import Namer
from irkit.dialects.text.printer import SpellingPrinter

_LOCATION = re.compile(r" loc\(#loc\d+\)")
_LONGEST_LINE = 2000


class _Printer(SpellingPrinter):
    """What is elided leaves a checksum, so that a change to it shows in a diff."""

    def _print_location_of(self, node: object) -> None:
        pass

    def print_op(self, op: Operation) -> None:
        before = self.elided
        super().print_op(op)
        holder = get_trait(op, StoredValueOpInterface) if self.elided > before else None
        value = holder and holder.stored_value
        if isinstance(value, DenseIntOrFPElementsAttr):
            # The hash of a large buffer is its CRC, which it computes once.
            data = value.data.data
            self.print_string(_comment(zlib.crc32(data) if isinstance(data, bytes) else hash(data)))


def _comment(checksum: int) -> str:
    return f"  // crc {checksum:08x}"


def _clipped(line: str) -> str:
    if len(line) <= _LONGEST_LINE:
        return line
    return clip(line, _LONGEST_LINE) + _comment(zlib.crc32(line.encode(errors="replace")))


@dataclass(frozen=True)
class Lister:
    syntax: str
    elide_above: int
    namer: Namer
    _forms: LineForms = field(default_factory=dict)
    _kernels: dict[Operation, Operation] = field(default_factory=dict)
    """A copy of each, to be named anew for each launch."""

    def module(self, module: ModuleOp) -> list[str]:
        return self._lines(module, self.namer.name_values(module))

    def dispatch(self, op: Operation, body: Body | None, names: dict[SSAValue, str]) -> str:
        """The op, and then the kernel that it launches."""
        listings = [self._lines(op, names)]
        if body and (callee := body.region.parent) and callee is not op:
            if (kernel := self._kernels.get(callee)) is None:
                kernel = self._kernels[callee] = clone(callee)
            _rename(kernel, body, names)
            listings.append(self._lines(kernel, self.namer.name_values(kernel)))
        return "\n\n".join(map("\n".join, listings))

    def _lines(self, op: Operation, names: dict[SSAValue, str]) -> list[str]:
        stream = io.StringIO()
        _Printer(stream, self.syntax, names, self.elide_above, self._forms).print_op(op)
        return list(map(_clipped, _LOCATION.sub("", stream.getvalue()).split("\n")))


def _rename(kernel: Operation, body: Body, names: dict[SSAValue, str]) -> None:
    """A kernel has the names of its first launch. Its copy gets those of the given one."""
    blocks = kernel.regions[0].blocks
    ops = [op for block in blocks for op in block.ops]
    own = origin_of(body.op).body
    for index, op in enumerate(ops):
        update_origin(op, names=origin_of(own[index]).names if len(own) == len(ops) else ())
        for result in op.results:
            result.name_hint = "tmp"  # a number could be that of another layer's value
    for argument, value in zip(blocks[0].args, body.inputs, strict=False):
        set_origin(argument, Origin(None, (names[value].replace("#", "_"),)))
    for result, value in zip(ops[-1].operands, body.outputs, strict=False):
        if isinstance(op := result.owner, Operation) and len(op.results) == 1:
            update_origin(op, names=(names[value].replace("#", "_"),))
