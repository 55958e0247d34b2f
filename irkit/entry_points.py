"""The function that a run starts from, its arguments and its results."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import BlockArgument

from irkit.dialects.diagnostics import note
from irkit.dialects.elements import Array
from irkit.dialects.errors import Error, clip, plural, suggestion
from irkit.dialects.provenance import origin_of, position_of, written_name
from irkit.dialects.symbols import is_private
from irkit.values import conform, random_value


def functions(module: ModuleOp) -> dict[str, func.FuncOp]:
    defined = (op for op in module.ops if isinstance(op, func.FuncOp) and not op.is_declaration)
    return {function.sym_name.data: function for function in defined}


def is_exported(function: func.FuncOp) -> bool:
    return "iree.module.export" in function.attributes


def public_functions(module: ModuleOp) -> list[func.FuncOp]:
    return [f for f in functions(module).values() if is_exported(f) or not is_private(f)]


def default_functions(module: ModuleOp) -> list[func.FuncOp]:
    """`main`, else the exported ones, else the public ones."""
    if main := functions(module).get("main"):
        return [main]
    public = public_functions(module)
    return list(filter(is_exported, public)) or public


def select_function(module: ModuleOp, name: str | None) -> func.FuncOp:
    known = functions(module)
    if name is not None:
        if function := known.get(name.removeprefix("@")):
            return function
        hint = suggestion(name, known) or f"; the program has {clip(', '.join(known)) or 'none'}"
        raise Error(f"no function is named '{name}'{hint}")
    match default_functions(module):
        case [function]:
            return function
        case []:
            raise Error("the program has no public function to run")
        case several:
            names = clip(", ".join(function.sym_name.data for function in several), 200)
            raise Error(f"the program has several functions; choose with --function: {names}")


def describe_argument(argument: BlockArgument) -> str:
    name = written_name(argument)
    return f"input {argument.index}" + (f" (%{name})" if name else "")


def checked_arguments(function: func.FuncOp, values: Sequence[object]) -> list[Array]:
    if len(values) != len(function.args):
        needed = plural(len(function.args), "input")
        message = f"@{function.sym_name.data} takes {needed}, not {len(values)}"
        raise Error(message, position_of(function))
    arrays: list[Array] = []
    for value, argument in zip(values, function.args, strict=True):
        try:
            arrays.append(conform(value, argument.type, describe_argument(argument)))
        except Error as error:
            error.position = origin_of(argument).position
            raise
    return arrays


def with_random_rest(function: func.FuncOp, given: Sequence[object], seed: int) -> list[Array]:
    """The checked inputs, with seeded random values for those that were not given."""
    rest, generator = function.args[len(given) :], np.random.default_rng(seed)
    drawn = [random_value(argument.type, generator) for argument in rest]
    arrays = checked_arguments(function, [*given, *drawn])
    if rest:
        which = clip(", ".join(map(describe_argument, rest)), 120)
        note(f"using seeded random values (seed {seed}) for {which}")
    return arrays


def owned_results(results: Sequence[object]) -> list[Array]:
    """Copies, since a result may be an argument, a constant or a view of either."""
    if not all(isinstance(result, np.ndarray) for result in results):
        raise Error("a result is no tensor and no scalar, so it cannot leave the program")
    try:
        return [np.array(result, order="C") for result in results]
    except MemoryError:
        raise Error("the results need more memory than there is") from None
