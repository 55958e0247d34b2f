"""Runs ops in order, one step at a time, and frees each value at its last use."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from types import GeneratorType
from typing import Any

import numpy as np
from xdsl.dialects import cf, func
from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.traits import IsTerminator

from irkit.dialects import dispatch, hlo
from irkit.dialects.blocks import branch_operands
from irkit.dialects.elements import Array
from irkit.dialects.errors import Error, UnsupportedError
from irkit.dialects.provenance import position_of
from irkit.dialects.symbols import Symbols
from irkit.dialects.tensors import dtype_of, shape_of
from irkit.interpreters.reference.registry import EFFECTS, KERNELS, Value

CALL_DEPTH_LIMIT = 200


@dataclass(frozen=True)
class Step:
    """An op that has just run."""

    op: Operation
    values: dict[SSAValue, Value]
    """What it produced. A launch's outputs are buffers, which later launches overwrite."""
    callers: tuple[Operation, ...]
    """The calls and regions that it runs within, outermost first."""


Steps = Generator[Step, None, list[Value]]


class Interpreter:
    """The state of one run or of several: the variables, and the count of checks that passed."""

    def __init__(self) -> None:
        self.symbols = Symbols()
        self.variables: dict[object, Value] = {}
        self.checks_passed = 0
        self._schedules: dict[Block, list[tuple[Operation, list[SSAValue]]]] = {}

    def call(self, function: func.FuncOp, arguments: Sequence[Value]) -> list[Value]:
        with np.errstate(all="ignore"):
            return finish(Frame(self).call(function, arguments))

    def steps(self, function: func.FuncOp, arguments: Sequence[Value]) -> Steps:
        """Like `call`, but stops after each op."""
        steps = Frame(self).call(function, arguments)
        while True:
            try:
                with np.errstate(all="ignore"):
                    step = next(steps)
            except StopIteration as stop:
                return stop.value
            yield step

    def schedule(self, block: Block) -> list[tuple[Operation, list[SSAValue]]]:
        """Each op of the block, with the values that are dead once it has run."""
        if block not in self._schedules:
            self._schedules[block] = _schedule(block)
        return self._schedules[block]


def _schedule(block: Block) -> list[tuple[Operation, list[SSAValue]]]:
    dead: dict[Operation, list[SSAValue]] = {op: [] for op in block.ops}
    order = {op: index for index, op in enumerate(dead)}
    for value in (*block.args, *(result for op in dead for result in op.results)):
        users = [block.find_ancestor_op_in_block(use.operation) for use in value.uses]
        if not users and isinstance(value.owner, Operation):
            users = [value.owner]
        # A value that another block reads stays until the call ends.
        if users and None not in users:
            dead[max(filter(None, users), key=order.__getitem__)].append(value)
    return list(dead.items())


def finish(steps: Steps) -> list[Value]:
    while True:
        try:
            next(steps)
        except StopIteration as stop:
            return stop.value


@dataclass(frozen=True)
class Frame:
    """The values that an op can see."""

    interpreter: Interpreter
    callers: tuple[Operation, ...] = ()
    values: dict[SSAValue, Value] = field(default_factory=dict)

    def within(self, op: Operation, *, isolated: bool = True) -> "Frame":
        if len(self.callers) == CALL_DEPTH_LIMIT:
            raise Error(f"calls are nested more than {CALL_DEPTH_LIMIT} deep")
        return replace(self, callers=(*self.callers, op), values={} if isolated else self.values)

    def call(self, function: func.FuncOp, arguments: Sequence[Value]) -> Steps:
        if function.is_declaration:
            raise Error(f"@{function.sym_name.data} is declared, but has no body")
        return self.run(function.body, arguments)

    def run(self, region: Region, arguments: Sequence[Value]) -> Steps:
        block, values = region.first_block, self.values
        while block is not None:
            values.update(zip(block.args, arguments, strict=True))
            *body, (terminator, _) = self.interpreter.schedule(block)
            for op, dead in body:
                yield (yield from self._execute(op))
                for value in dead:
                    del values[value]
            block, operands = _follow(terminator, values)
            arguments = [values[operand] for operand in operands]
        return list(arguments)

    def _execute(self, op: Operation) -> Generator[Step, None, Step]:
        operands = [self.values[operand] for operand in op.operands]
        try:
            if semantics := EFFECTS.get(type(op)):
                results = semantics(self, op, *operands)
                if isinstance(results, GeneratorType):
                    results = yield from results
            else:
                results = evaluate(op, operands, self)
        except Error as error:
            error.position = error.position or position_of(op)
            raise
        except MemoryError:
            raise Error(f"{op.name} needs more memory than there is", position_of(op)) from None
        produced: dict[SSAValue, Value] = dict(zip(op.results, _as_list(results), strict=True))
        self.values.update(produced)
        if isinstance(op, dispatch.LaunchOp):
            produced = {view: self.values[view] for view in op.outs}
        elif isinstance(op, dispatch.ArenaOp | dispatch.ViewOp):
            produced = {}  # nothing has been written to these yet
        return Step(op, produced, self.callers)


def _follow(
    terminator: Operation, values: dict[SSAValue, Value]
) -> tuple[Block | None, Sequence[SSAValue]]:
    """The block that runs next, if any, and the values that go to it or out of the region."""
    if targets := branch_operands(terminator):
        is_false = isinstance(terminator, cf.ConditionalBranchOp) and not values[terminator.cond]
        return targets[is_false]
    if terminator.successors or not terminator.has_trait(IsTerminator, value_if_unregistered=False):
        raise _unsupported(terminator)
    return None, terminator.operands


def _unsupported(op: Operation) -> Error:
    name = op.op_name.data if isinstance(op, UnregisteredOp) else op.name
    return UnsupportedError(f"{name} has no kernel, so it cannot be run", position_of(op))


def _as_list(results: Any) -> list[Value]:
    if results is None:
        return []
    results = results if isinstance(results, list) else [results]
    return [np.asarray(result) if isinstance(result, np.generic) else result for result in results]


def evaluate(op: Operation, operands: Sequence[Value], frame: Frame | None = None) -> list[Value]:
    """The results of one op that has no effects. `frame` holds what its regions capture."""
    if (semantics := KERNELS.get(type(op))) is None:
        raise _unsupported(op)
    bodies = [Body(region, frame or Frame(Interpreter())) for region in op.regions]
    return _as_list(semantics(op, *bodies, *operands))


@dataclass(frozen=True)
class Body:
    """A region as a function."""

    region: Region
    frame: Frame

    def __call__(self, *arguments: Value) -> list[Value]:
        return finish(self.frame.run(self.region, arguments))

    def map(self, *arrays: Array) -> list[Array]:
        """Apply a region of scalars to each element, on whole arrays where its ops allow."""
        arrays = np.broadcast_arrays(*arrays)
        shape, block = arrays[0].shape, self.region.block
        if all(map(_is_pointwise, block.ops)):
            return [np.broadcast_to(result, shape) for result in self(*arrays)]
        assert block.last_op is not None
        results = [np.empty(shape, dtype_of(value)) for value in block.last_op.operands]
        for index in np.ndindex(shape):
            elements = self(*(array[(*index, ...)] for array in arrays))
            for result, element in zip(results, elements, strict=True):
                result[index] = element
        return results


def _is_pointwise(op: Operation) -> bool:
    kinds = (hlo.ElementwiseOp, hlo.ConstantOp, hlo.ReturnOp)
    return isinstance(op, kinds) and not any(map(shape_of, op.results))
