"""A program with its inputs, and the copy of it that an edit works on."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FunctionType
from xdsl.ir import BlockArgument, Operation, SSAValue

from irkit.dialects.core.elements import Array
from irkit.dialects.core.errors import Error
from irkit.dialects.core.operation import clone
from irkit.dialects.core.symbols import referenced_names, symbol_name
from irkit.dialects.core.walk import walk
from irkit.dialects.dispatch.buffers import is_buffer
from irkit.dialects.entry import public_functions, select_function
from irkit.dialects.text import verify
from irkit.interpreters.reference import Interpreter
from irkit.interpreters.reference.registry import Value
from irkit.interpreters.reference.tuples import flatten
from irkit.io.entry_points import Given, in_order, inputs_of, with_random_rest
from irkit.program import Program
from irkit.transforms.rewrite.cleanup import erase_unused_symbols

_ELIDE_ABOVE = 100
"""A constant of more elements is measured by its bytes, and not printed."""


class Inapplicable(Exception):
    """The edit has no meaning for these targets."""


@dataclass(frozen=True)
class Case:
    program: Program
    function: str | None = None
    seed: int = 0
    given: Mapping[int, Value] = field(default_factory=dict)
    """The values of the entry's first arguments, by their index. The others are seeded."""
    is_pinned: bool = False
    """Whether every argument is given, so that a value which becomes one stays what it was."""

    @property
    def entry(self) -> func.FuncOp:
        return select_function(self.program.module, self.function)

    def with_inputs(self, inputs: Given, *, pinned: bool) -> "Case":
        inputs = in_order(self.entry, inputs)
        arguments = with_random_rest(self.entry, inputs, self.seed)
        named = {input.argument.index for input in inputs_of(self.entry)[: len(inputs)]}
        given = {i: value for i, value in enumerate(arguments) if pinned or i in named}
        return replace(self, given=given, is_pinned=pinned)

    @property
    def inputs(self) -> list[Array]:
        """The given ones, as `--input` takes them."""
        indices = dict.fromkeys(input.argument.index for input in inputs_of(self.entry))
        return list(flatten(self.given[index] for index in indices if index in self.given))

    def arguments(self) -> list[Value]:
        return with_random_rest(self.entry, self.inputs, self.seed)

    @cached_property
    def _text(self) -> str:
        return self.program.text(elide_above=_ELIDE_ABOVE)

    @cached_property
    def _weights(self) -> list[DenseIntOrFPElementsAttr]:
        values = (value for op in self.program.module.walk() for value in op.properties.values())
        dense = (value for value in values if isinstance(value, DenseIntOrFPElementsAttr))
        return [value for value in dense if len(value) > _ELIDE_ABOVE]

    @property
    def lines(self) -> int:
        return self._text.count("\n")

    @property
    def size(self) -> tuple[int, int]:
        """Lines first. An input that needs a file of its own is more of a burden than a line."""
        files = list(flatten(self.given.values())) if self.is_pinned else []
        stored = sum(len(weight.data.data) for weight in self._weights)
        stored += sum(array.nbytes for array in files)
        return self.lines + 2 * len(files), len(self._text) + 2 * stored

    @property
    def fingerprint(self) -> bytes:
        facts = (self._text, [hash(weight.data) for weight in self._weights], sorted(self.given))
        return hashlib.sha256(repr(facts).encode()).digest()


class Draft:
    def __init__(self, case: Case) -> None:
        program = case.program
        self.module = clone(program.module)
        self.is_pinned = case.is_pinned
        self.referenced = set(referenced_names(self.module))
        copy = Program(self.module, syntax=program.syntax, context=program.context)
        self._case = replace(case, program=copy)
        self.entry: func.FuncOp | None = None
        with suppress(Error):
            self.entry = self._case.entry
        arguments = self.entry.args if self.entry else ()
        self.given: dict[BlockArgument, Value] = {
            argument: case.given[argument.index]
            for argument in arguments
            if argument.index in case.given
        }

    def is_uncalled(self, op: Operation | None) -> bool:
        """Whether this is a function that nothing calls, whose signature is so free to change."""
        is_function = isinstance(op, func.FuncOp) and not op.is_declaration
        return is_function and op is not None and symbol_name(op) not in self.referenced

    def values_of(self, wanted: Iterable[SSAValue]) -> dict[SSAValue, Value]:
        """What each first is in a run, as far as the run gets. Ask before changing anything."""
        missing, found = set(wanted), dict[SSAValue, Value]()
        # The very fault that is being reduced may lie in the interpreter or in a user's kernel.
        with suppress(Exception):
            interpreter = Interpreter(enters_kernels=True)
            steps = interpreter.steps(self._case.entry, self._case.arguments()) if missing else ()
            for step in steps:
                for value in missing.intersection(step.values):
                    array = step.values[value]
                    found[value] = np.array(array) if is_buffer(value) else array
                    missing.remove(value)
                if not missing:
                    break
        return found

    def finish(self) -> Case:
        """Drops the symbols that the edit has left unused. Raises unless the result verifies."""
        for function in walk(self.module, func.FuncOp):
            _update_signature(function)
        erase_unused_symbols(self.module, self._was_only_used)
        verify(self.module)
        given = {argument.index: value for argument, value in self.given.items()}
        if self.entry is None or self.entry.parent is None:
            return replace(self._case, given={}, is_pinned=False)
        return replace(self._case, given=given, is_pinned=self.is_pinned)

    @cached_property
    def _public(self) -> set[Operation]:
        return set(public_functions(self.module))

    def _was_only_used(self, op: Operation) -> bool:
        return symbol_name(op) in self.referenced and op not in self._public


def _update_signature(function: func.FuncOp) -> None:
    if function.is_declaration:
        return
    exits = [b.last_op for b in function.body.blocks if isinstance(b.last_op, func.ReturnOp)]
    results = exits[0].operand_types if exits else function.function_type.outputs.data
    function.function_type = FunctionType.from_lists(function.body.blocks[0].arg_types, results)
