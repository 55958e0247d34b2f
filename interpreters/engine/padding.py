"""Padding into a given buffer, which pads, pools and convolutions share."""

from collections.abc import Iterator, Sequence

from xdsl.ir import Operation

from irkit.dialects import hlo
from irkit.dialects.elements import Array
from irkit.dialects.hlo.window import Window
from irkit.interpreters.engine.algorithm import Algorithm, Call, copy
from irkit.interpreters.reference.layout import surviving_elements


def pad_into(
    target: Array, source: Array, value: Array, low: Sequence[int], interior: Sequence[int]
) -> Iterator[Call]:
    kept, inside = surviving_elements(source.shape, target.shape, low, interior)
    if any(interior) or target[(*inside, ...)].size == 0:
        yield copy(target, value)
    else:
        for axis, part in enumerate(inside):
            for border in (slice(part.start), slice(part.stop, None)):
                if (edge := target[(*inside[:axis], border)]).size:
                    yield copy(edge, value)
    yield copy(target[(*inside, ...)], source[(*kept, ...)])


def needs_padding(window: Window) -> bool:
    return any(map(any, window.padding)) or any(gap > 1 for gap in window.base_dilations)


def amounts(window: Window) -> tuple[list[int], list[int]]:
    """The low and the interior padding that a window asks for."""
    return [low for low, _ in window.padding], [gap - 1 for gap in window.base_dilations]


class Pad(Algorithm):
    NAME = "pad"

    @staticmethod
    def accepts(op: Operation) -> bool:
        return isinstance(op, hlo.PadOp)

    def bind(
        self, operands: list[Array], results: list[Array], scratch: list[Array]
    ) -> Iterator[Call]:
        low, _, interior = self.op.amounts
        return pad_into(results[0], operands[0], operands[1], low, interior)
