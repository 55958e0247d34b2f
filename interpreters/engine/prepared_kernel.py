"""A kernel's plan, applied to the constants and the buffers of one launch."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from xdsl.ir import Operation, SSAValue

from irkit.dialects.core.elements import Array
from irkit.dialects.core.uses import operands_of
from irkit.dialects.core.walk import ops_of
from irkit.interpreters.engine.algorithms.base import Algorithm, Tile
from irkit.interpreters.engine.kernel_plan import Boxes, KernelPlan, buffer_of
from irkit.interpreters.engine.thread_pool import Call, Phase, shares_of
from irkit.interpreters.engine.tiles import cut, split
from irkit.interpreters.engine.views import view_of_tile, with_views
from irkit.interpreters.engine.weight_store import WeightStore

Use = tuple[Operation, int]


class PreparedKernel:
    """Holds each constant in the form that its op wants, and in no other."""

    def __init__(
        self, plan: KernelPlan, constants: Sequence[Array | None], store: WeightStore | None = None
    ) -> None:
        self.plan = plan
        self._constants: dict[Use, Array] = {}
        known = self._with_views(constants)
        for op, algorithm in plan.body.steps.items():
            for index, operand in enumerate(operands_of(op)):
                if (array := known.get(operand)) is not None:
                    array = algorithm.pack(index, array) if index in algorithm.PACKED else array
                    self._constants[op, index] = store.share(array) if store else array

    def _with_views(self, inputs: Sequence[Array | None]) -> dict[SSAValue, Array]:
        """The given inputs, and every view that needs nothing else."""
        body = self.plan.body
        given = zip(body.block.args, inputs, strict=True)
        arrays = {argument: array for argument, array in given if array is not None}
        return with_views(body.views, body.constants | arrays) if arrays else body.constants

    def bind(
        self,
        ins: Sequence[Array | None],
        outs: Sequence[Array],
        scratch: Callable[[int], Array],
        threads: int,
        preheaders: Sequence[list[Call] | None] = (),
    ) -> list[Phase]:
        """`ins` has None for the constants, and `scratch` gives each thread's space.

        An input that a loop leaves unchanged has a preheader: the calls before that loop, which its
        packing joins.
        """
        plan, inputs = self.plan, self._with_views(ins)
        packing: list[Call] = []
        pairs = zip(plan.body.block.args, preheaders, strict=False)
        early = dict[SSAValue, list[Call]]((a, calls) for a, calls in pairs if calls is not None)
        operands = dict(self._constants)
        for op, algorithm in plan.body.steps.items():
            for index, operand in enumerate(operands_of(op)):
                if operand in inputs and (op, index) not in operands:
                    operands[op, index] = inputs[operand]
                    if index in algorithm.PACKED:
                        calls = early.get(plan.body.base(operand), packing)
                        operands[op, index] = _packed_each_call(
                            algorithm, index, inputs[operand], calls
                        )

        @cache
        def calls_of(tile: int, thread: int) -> list[Call]:
            return self._bind_tile(plan.tiles[tile], operands, outs, scratch(thread))

        threads = min(threads, plan.most_threads(len(calls_of(0, 0))))
        shares = shares_of(split(len(plan.tiles), threads), calls_of)
        return [[packing], shares] if packing else [shares]

    def _bind_tile(
        self, boxes: Boxes, inputs: dict[Use, Array], outs: Sequence[Array], scratch: Array
    ) -> list[Call]:
        plan, body, calls = self.plan, self.plan.body, list[Call]()
        arrays: dict[SSAValue, Array] = {}
        for op in ops_of(body.block):
            if not op.results or (box := boxes.get(op.results[0])) is None:
                continue
            if (algorithm := body.steps.get(op)) is None:
                if body.is_computed(op.results[0]):
                    arrays[op.results[0]] = view_of_tile(op, arrays[op.operands[0]], box)
                continue
            for result in op.results:
                if result in body.outputs:
                    arrays[result] = cut(outs[body.outputs[result]], boxes[result])
                else:
                    arrays[result] = buffer_of(result, boxes[result]).within(
                        scratch, plan.offsets[result]
                    )
            operands: list[Array] = []
            for index, (value, needed) in enumerate(
                zip(operands_of(op), algorithm.operand_boxes(box) or (), strict=True)
            ):
                if (array := inputs.get((op, index))) is not None:
                    operands.append(array if index in algorithm.PACKED else cut(array, needed))
                elif index in algorithm.PACKED:
                    operands.append(_packed_each_call(algorithm, index, arrays[value], calls))
                else:
                    operands.append(arrays[value])
            spare = zip(algorithm.scratch(box), plan.scratch_offsets[op], strict=False)
            tile = Tile(
                box,
                operands,
                [(op, index) in self._constants for index in range(len(operands))],
                [arrays[result] for result in op.results],
                [buffer.within(scratch, offset) for buffer, offset in spare],
            )
            calls += algorithm.bind(tile)
        return calls


def _packed_each_call(algorithm: Algorithm, index: int, source: Array, calls: list[Call]) -> Array:
    """Where packing gives a view, there is nothing to repeat."""
    packed = algorithm.pack(index, source)
    if not np.may_share_memory(packed, source):
        calls += algorithm.repack(index, source, packed)
    return packed
