"""Runs ops in order, one step at a time, and frees each value at its last use."""

import inspect
import time
from collections.abc import Callable, Generator, Hashable, Sequence
from dataclasses import dataclass, field, replace
from types import GeneratorType
from typing import Any, TypeVar

import numpy as np
from xdsl.dialects import cf, func
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.traits import ConstantLike, IsTerminator, MemoryAllocEffect
from xdsl.utils.exceptions import VerifyException

from irkit.dialects import hlo
from irkit.dialects.analysis.dataflow import branch_operands, called_body, read_by, written_by
from irkit.dialects.analysis.graph import Path, ops_of
from irkit.dialects.analysis.signature import external_type
from irkit.dialects.core.diagnostics import warn
from irkit.dialects.core.elements import Array, has_dtype, with_sign
from irkit.dialects.core.errors import Error, UnsupportedError, describe_failure
from irkit.dialects.core.limits import (
    LimitError,
    current_limits,
    limit_message,
    require_time,
    timed,
)
from irkit.dialects.core.provenance import position_of
from irkit.dialects.core.source_lines import seen_from
from irkit.dialects.core.symbols import Symbols
from irkit.dialects.core.syntax import op_name
from irkit.dialects.core.tensors import broadcast_together, dtype_of, element_of, shape_of
from irkit.dialects.core.uses import operands_of
from irkit.dialects.core.walk import captured_values, walk
from irkit.dialects.interfaces import (
    CallOpInterface,
    InitializerOpInterface,
    ScalarCastLike,
    get_trait,
)
from irkit.interpreters.reference.grid import Device
from irkit.interpreters.reference.memory import Memory, last_uses, refusal
from irkit.interpreters.reference.registry import Value, effect_of, kernel_of
from irkit.interpreters.reference.steps import Received, Step, Steps, Work, finish, steps_of
from irkit.interpreters.reference.tuples import flatten

T = TypeVar("T")

_INITIALIZED = ()
"""The key among the variables, which several interpreters may share, that says so."""


class Interpreter:
    """The state of one run or of several: the variables, and the count of checks that passed."""

    compares_copies = True
    """Whether it makes sure that devices agree, where they should hold copies of one array."""

    def __init__(self, *, enters_kernels: bool = False) -> None:
        self.enters_kernels = enters_kernels
        """Whether `steps` also stops after each op within a launch's kernel."""
        self.symbols = Symbols()
        self.memory = Memory()
        self.variables: dict[object, Value] = {}
        self.bindings: dict[SSAValue, Array] = {}
        """What the dispatch that is running has stored, by the argument of its body."""
        self.checks_passed = 0
        self._schedules: dict[Block, list[tuple[Operation, list[SSAValue]]]] = {}
        self._pointwise: dict[Block, bool] = {}
        self._remembered: dict[Hashable, Any] = {}

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gave the first time for this key."""
        if key not in self._remembered:
            self._remembered[key] = make()
        return self._remembered[key]

    def copies_differ(self, op: Operation, message: str) -> None:
        self.remember((warn, op), lambda: warn(f"{message}; the first is taken", op))

    def frame(self) -> "Frame":
        """Where a run starts."""
        return Frame(self)

    def call(self, function: func.FuncOp, arguments: Sequence[Value]) -> list[Value]:
        with np.errstate(all="ignore"), timed():
            return finish(self._enter(function, arguments))

    def steps(self, function: func.FuncOp, arguments: Sequence[Value]) -> Steps:
        """Like `call`, but stops after each op. The time between steps does not count."""
        steps, spent = steps_of(self._enter(function, arguments)), 0.0
        while True:
            start = time.monotonic()
            try:
                with np.errstate(all="ignore"), timed(spent):
                    step = next(steps)
            except StopIteration as stop:
                return stop.value
            spent += time.monotonic() - start
            yield step

    def _enter(self, function: func.FuncOp, arguments: Sequence[Value]) -> Work:
        from irkit.interpreters.reference.devices import enter  # it is built on this module

        self.memory.limit = current_limits().max_memory
        yield from self._initialize(function.parent_op())
        own, external = function.function_type, external_type(function)
        if external is not own:
            arguments = list(map(self.with_sign, arguments, own.inputs))
        results = yield from enter(self.frame(), function, arguments)
        if external is not own:
            results = list(map(self.with_sign, results, external.outputs))
        # The caller gets copies, which expand a broadcast.
        if (size := sum(getattr(r, "nbytes", 0) for r in flatten(results))) > self.memory.limit:
            raise refusal(function.get_return_op() or function, size)
        return results

    def _initialize(self, module: Operation | None) -> Work:
        initializers = self.remember((_initializers, module), lambda: _initializers(module))
        if initializers and _INITIALIZED not in self.variables:
            for op in initializers:
                yield from self.frame().within(op).run(op.regions[0], [])
            self.variables[_INITIALIZED] = ()
        return []

    def with_sign(self, value: Value, type: Attribute) -> Value:
        """The same bits, where the type differs from the array's in nothing but its sign."""
        is_numeric = isinstance(value, np.ndarray) and has_dtype(element_of(type))
        return with_sign(value, dtype_of(type)) if is_numeric else value

    def schedule(self, block: Block) -> list[tuple[Operation, list[SSAValue]]]:
        """Each op of the block, with the values that are dead once it has run."""
        if block not in self._schedules:
            self._schedules[block] = list(last_uses(block).items())
        return self._schedules[block]

    def is_pointwise(self, block: Block) -> bool:
        """Whether each op is, or calls only such ops."""

        def holds(op: Operation) -> bool:
            if (body := called_body(op, self.symbols)) is None:
                return is_pointwise(op)
            is_call = get_trait(op, CallOpInterface) or isinstance(op, hlo.FusionOp)
            return bool(is_call) and all(map(self.is_pointwise, body.region.blocks))

        if block not in self._pointwise:
            self._pointwise[block] = False  # for a call that recurs
            self._pointwise[block] = not any(map(shape_of, block.args)) and all(
                holds(op) and not op.successors for op in block.ops
            )
        return self._pointwise[block]


@dataclass(frozen=True)
class Frame:
    """The values that an op can see."""

    interpreter: Interpreter
    path: Path = None
    depth: int = 0
    values: dict[SSAValue, Value] = field(default_factory=dict)
    device: Device | None = None
    """None while the run is on whole arrays, or has just one device."""
    takes_turns: bool = False
    """Whether other devices take a step after each op. Within a reducer they do not."""

    @property
    def callers(self) -> tuple[Operation, ...]:
        return ops_of(self.path)

    def within(self, op: Operation, *, isolated: bool = True) -> "Frame":
        if self.depth >= current_limits().max_call_depth:
            cause = f"calls are nested more than {self.depth:,} deep"
            raise LimitError(limit_message("max_call_depth", cause))
        values = {} if isolated else self.values
        return replace(self, path=(self.path, op), depth=self.depth + 1, values=values)

    def on(self, device: Device) -> "Frame":
        path = (self.path, device.marker)
        return replace(self, path=path, values=dict(self.values), device=device, takes_turns=True)

    def show(self, step: Step) -> Step:
        """One that an op takes beside its own."""
        return step

    def call(self, function: func.FuncOp, arguments: Sequence[Value]) -> Work:
        if function.is_declaration:
            raise Error(f"@{function.sym_name.data} is declared, but has no body")
        return self.run(function.body, arguments)

    def run(self, region: Region, arguments: Sequence[Value]) -> Work:
        block, values = region.first_block, self.values
        while block is not None:
            values.update(zip(block.args, arguments, strict=True))
            *body, (terminator, _) = self.interpreter.schedule(block)
            for op, dead in body:
                yield (yield from self._execute(op))
                for value in dead:
                    del values[value]
            if not body:  # a loop need have no other ops
                require_time_at(terminator)
            block, operands = _follow(terminator, values)
            arguments = [values[operand] for operand in operands]
        return list(arguments)

    def _execute(self, op: Operation) -> Generator[Work, list[Value], Step]:
        operands, memory = (
            [self.values[value] for value in operands_of(op)],
            self.interpreter.memory,
        )
        require_time_at(op)
        allocates = memory.admit(op, operands)
        try:
            if semantics := effect_of(op):
                results = semantics(self, op, *operands)
                results = _as_list(
                    (yield results) if isinstance(results, GeneratorType) else results
                )
            elif self.device and self.takes_turns:
                results = self._evaluate_once(self.device, op, operands)
            else:
                results = evaluate(op, operands, self)
        except Error as error:
            error.position = seen_from(error.position, op) or position_of(op)
            raise
        except MemoryError:
            raise Error(f"{op.name} needs more memory than there is", position_of(op)) from None
        except RecursionError:
            cause = "calls from within reducers or initializers are nested too deep to be run"
            raise UnsupportedError(cause, position_of(op)) from None
        if allocates:
            memory.hold(results)
        produced: dict[SSAValue, Value] = dict(zip(op.results, results, strict=True))
        self.values.update(produced)
        if not produced:
            produced = {buffer: self.values[buffer] for buffer in written_by(op)}
        elif get_trait(op, MemoryAllocEffect):
            produced = {}  # nothing has been written to it yet
        sources = results.sources if isinstance(results, Received) else None
        if op.regions and not semantics:
            read = self.interpreter.remember((read_by, op), lambda: read_by(op))
            sources = [[self.values[value] for value in read]] * len(produced)
        return Step(op, produced, self.path, operands, sources)

    def _evaluate_once(self, device: Device, op: Operation, operands: list[Value]) -> list[Value]:
        """Devices that hold the very same arrays share the result, so whole ones cost no more."""
        if op.regions and not self.interpreter.remember((_is_closed, op), lambda: _is_closed(op)):
            return evaluate(op, operands, self)
        # The operands are kept too, so that no other array gets the id of one.
        key = (op, *map(id, operands))
        return device.grid.once(key, lambda: (operands, evaluate(op, operands, self)))[1]


def _initializers(module: Operation | None) -> list[Operation]:
    ops = module.regions[0].ops if module else ()
    return [op for op in ops if get_trait(op, InitializerOpInterface)]


def _is_closed(op: Operation) -> bool:
    return not captured_values(op) and not any(map(effect_of, walk(op)))


def require_time_at(op: Operation) -> None:
    try:
        require_time()
    except LimitError as error:
        error.position = position_of(op)
        raise


def _follow(
    terminator: Operation, values: dict[SSAValue, Value]
) -> tuple[Block | None, Sequence[SSAValue]]:
    """The block that runs next, if any, and the values that go to it or out of the region."""
    if targets := branch_operands(terminator):
        if isinstance(terminator, cf.SwitchOp):
            cases = list(terminator.case_values.get_values()) if terminator.case_values else []
            flag = int(values[terminator.flag])
            return targets[1 + cases.index(flag) if flag in cases else 0]
        is_false = isinstance(terminator, cf.ConditionalBranchOp) and not values[terminator.cond]
        return targets[is_false]
    if terminator.successors or not get_trait(terminator, IsTerminator):
        raise _unsupported(terminator)
    return None, terminator.operands


def _unsupported(op: Operation) -> Error:
    return UnsupportedError(f"{op_name(op)} has no kernel, so it cannot be run", position_of(op))


def _as_list(results: Any) -> list[Value]:
    if results is None:
        return []
    if isinstance(results, Received):
        return results
    results = results if isinstance(results, list) else [results]
    return [np.asarray(result) if isinstance(result, np.generic) else result for result in results]


def evaluate(op: Operation, operands: Sequence[Value], frame: Frame | None = None) -> list[Value]:
    """The results of one op that has no effects. `frame` holds what its regions capture."""
    if (semantics := kernel_of(op)) is None:
        raise _unsupported(op)
    bodies = [Body(region, frame or Frame(Interpreter())) for region in op.regions]
    try:
        return _as_list(semantics(op, *bodies, *operands))
    except (Error, MemoryError, RecursionError):
        raise
    except Exception as error:
        author = inspect.getmodule(semantics)
        if author is None or author.__name__.startswith("irkit."):
            if isinstance(error, VerifyException):  # a kernel checks dynamic sizes by these rules
                raise Error(str(error)) from None
            raise
        cause = describe_failure(error, author.__file__)
        raise Error(f"the kernel of {op.name} failed at {cause}", position_of(op)) from error


@dataclass(frozen=True)
class Body:
    """A region as a function."""

    region: Region
    frame: Frame

    def __call__(self, *arguments: Value) -> list[Value]:
        frame = replace(self.frame, takes_turns=False) if self.frame.takes_turns else self.frame
        return finish(frame.run(self.region, arguments))

    def map(self, *arrays: Array) -> list[Array]:
        """Apply a region of scalars to each element, on whole arrays where its ops allow."""
        arrays = tuple(broadcast_together(arrays))
        shape, block = arrays[0].shape, self.region.block
        if self.frame.interpreter.is_pointwise(block):
            return [r if r.shape == shape else np.broadcast_to(r, shape) for r in self(*arrays)]
        if not isinstance(block.args[0].type, TensorType):
            from irkit.interpreters.reference.vectorized import map_region  # it builds on this file

            return [np.broadcast_to(result, shape) for result in map_region(self, *arrays)]
        assert block.last_op is not None
        results = [np.empty(shape, dtype_of(value)) for value in block.last_op.operands]
        for index in np.ndindex(shape):
            elements = self(*(array[(*index, ...)] for array in arrays))
            for result, element in zip(results, elements, strict=True):
                result[index] = element
        return results


def is_pointwise(op: Operation) -> bool:
    """Whether it is an op on scalars whose kernel does the same to each element of an array."""
    is_plain = (
        isinstance(op, hlo.ElementwiseOp)
        or (get_trait(op, ScalarCastLike) and not shape_of(op.operands[0]))
        or get_trait(op, ConstantLike)
        or get_trait(op, IsTerminator)
    )
    return bool(is_plain) and not any(map(shape_of, op.results))
