"""Max, min and sum pools, one axis at a time: 3 + 3 taps in place of 3 x 3."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from xdsl.ir import Operation

from irkit.dialects import hlo
from irkit.dialects.elements import Array
from irkit.dialects.hlo.regions import sole_op
from irkit.dialects.tensors import Shape, dtype_of, shape_of, size_of
from irkit.interpreters.engine.algorithm import Algorithm, Call, computes_in_hardware, copy
from irkit.interpreters.engine.memory import Buffer
from irkit.interpreters.engine.padding import amounts, needs_padding, pad_into

_REDUCERS: dict[type[Operation] | None, tuple[np.ufunc, float]] = {
    hlo.AddOp: (np.add, 0),
    hlo.MaximumOp: (np.maximum, -np.inf),
    hlo.MinimumOp: (np.minimum, np.inf),
}


def _passes(op: hlo.ReduceWindowOp) -> list[tuple[int, Shape]]:
    """Each axis that the window does something along, and the shape once that is done."""
    window, final = op.decode(), shape_of(op.results[0])
    padded = window.padded_shape(shape_of(op.inputs[0]))
    return [
        (axis, (*final[: axis + 1], *padded[axis + 1 :]))
        for axis in range(len(final))
        if padded[axis] != final[axis]
    ]


class SeparablePool(Algorithm):
    NAME = "separable"

    @staticmethod
    def accepts(op: Operation) -> bool:
        return (
            isinstance(op, hlo.ReduceWindowOp)
            and sole_op(op.body) in _REDUCERS
            and computes_in_hardware(op)
            and size_of(op.results[0]) > 0
            and bool(_passes(op))
        )

    @classmethod
    def scratch(cls, op: hlo.ReduceWindowOp) -> list[Buffer]:
        window, source = op.decode(), op.inputs[0]
        shapes = [window.padded_shape(shape_of(source))] if needs_padding(window) else []
        shapes += [shape for _, shape in _passes(op)[:-1]]
        return [Buffer(shape, dtype_of(source)) for shape in shapes]

    def bind(
        self, operands: list[Array], results: list[Array], scratch: list[Array]
    ) -> Iterator[Call]:
        (source, initial), window = operands, self.op.decode()
        ufunc, identity = _REDUCERS[sole_op(self.op.body)]
        targets = iter([*scratch, *results])
        if needs_padding(window):
            padded = next(targets)
            yield from pad_into(padded, source, initial, *amounts(window))
            source = padded
        for (axis, shape), target in zip(_passes(self.op), targets, strict=True):
            step, gap = window.strides[axis], window.dilations[axis]
            first, *others = (
                source[(*[slice(None)] * axis, slice(start, start + shape[axis] * step, step))]
                for start in range(0, window.sizes[axis] * gap, gap)
            )
            if not others:
                yield copy(target, first)
            for index, tap in enumerate(others):
                yield partial(ufunc, target if index else first, tap, out=target)
            source = target
        if self.constants[1] is None or self.constants[1] != identity:
            yield partial(ufunc, source, initial, out=source)
