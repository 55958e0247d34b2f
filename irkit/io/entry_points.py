"""The arguments and the results of the function that a run starts from."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import StringAttr, TupleType
from xdsl.ir import Attribute, BlockArgument

from irkit.dialects import hlo
from irkit.dialects.analysis.inlined import inlined_graph
from irkit.dialects.analysis.signature import NAME, external_type, is_buffer
from irkit.dialects.core.diagnostics import note
from irkit.dialects.core.elements import Array
from irkit.dialects.core.errors import Error, clip, plural
from irkit.dialects.core.limits import require_memory
from irkit.dialects.core.provenance import origin_of, position_of, written_name
from irkit.dialects.core.tensors import (
    DYNAMIC,
    dtype_of,
    is_quantized,
    is_static,
    shape_of,
    size_of,
)
from irkit.dialects.hlo.tuples import leaf_types
from irkit.interpreters.reference.registry import Value
from irkit.interpreters.reference.tuples import flatten, unflatten
from irkit.io.input_files import NamedInputs
from irkit.io.platforms import cpu_index, platform_argument
from irkit.io.values import as_array, conform, random_value
from irkit.io.weight_names import argument_path
from irkit.transforms.randomize_constants.initializers import draw
from irkit.transforms.randomize_constants.roles import Role, Roles, WeightKind, plain_numbers

_EMPTY = ("hal.fence", hlo.TokenType.name)

Given = Sequence[Any] | NamedInputs
"""The values of the first inputs, or a file of all."""


@dataclass(frozen=True)
class Input:
    """A tensor or a scalar that the caller gives: an argument, or a part of one that is a tuple."""

    index: int
    type: Attribute
    argument: BlockArgument

    @property
    def path(self) -> str | None:
        return argument_path(self.argument)

    def __str__(self) -> str:
        name = clip(self.path or "", 120) or ((own := written_name(self.argument)) and f"%{own}")
        within = "in " if isinstance(self.argument.type, TupleType) else ""
        return f"input {self.index}" + (f" ({within}{name})" if name else "")

    def check(self, value: object) -> Array:
        try:
            if is_buffer(self.type):
                return as_array(value, str(self))
            return conform(value, self.type, str(self))
        except Error as error:
            error.position = origin_of(self.argument).position
            raise


def inputs_of(function: func.FuncOp, *, with_platform: bool = False) -> list[Input]:
    """Tuples are flattened. Tokens are not asked for, and as a rule nor is the platform's index."""
    skipped = None if with_platform else platform_argument(function)
    asked = [argument for argument in function.args if argument is not skipped]
    types = _argument_types(function)
    leaves = [(type, arg) for arg in asked for type in leaf_types([types[arg.index]])]
    return [Input(index, *leaf) for index, leaf in enumerate(leaves)]


def _argument_types(function: func.FuncOp) -> list[Attribute]:
    """A fence holds no more than a token does."""
    types = external_type(function).inputs
    return [hlo.TokenType() if type.name in _EMPTY else type for type in types]


def result_types(function: func.FuncOp) -> list[Attribute]:
    """Those of `owned_results`."""
    return list(leaf_types(external_type(function).outputs.data))


def result_names(function: func.FuncOp) -> list[str]:
    """Their paths in JAX's pytree or their names in ONNX, and else `result0` and so on."""
    entries = (attributes.data for attributes in function.res_attrs or ())
    infos = (entry.get("jax.result_info") or entry.get(NAME) for entry in entries)
    names = list(dict.fromkeys(i.data for i in infos if isinstance(i, StringAttr) and i.data))
    count = len(result_types(function))
    return names if len(names) == count else [f"result{index}" for index in range(count)]


def checked_arguments(function: func.FuncOp, values: Sequence[object]) -> list[Value]:
    """A value for each argument, from one for each input; or from what this gave before."""
    types, inputs = _argument_types(function), inputs_of(function, with_platform=True)
    if _is_nested_as(types, values):
        values = list(flatten(values))
    if (platform := platform_argument(function)) and len(values) == len(inputs) - 1:
        index = np.array(cpu_index(function), dtype_of(platform))
        arrays = [index, *map(Input.check, inputs_of(function), values)]
    elif len(values) == len(inputs):
        arrays = list(map(Input.check, inputs, values))
    else:
        needed = plural(len(inputs_of(function)), "input")
        message = f"@{function.sym_name.data} takes {needed}, not {len(values)}"
        raise Error(message, position_of(function))
    return unflatten(types, iter(arrays))


def argument_checker(function: func.FuncOp) -> Callable[[Sequence[Any]], list[Value]]:
    """`checked_arguments` for many calls. Arrays of the very types that it takes pass at once."""
    types = _argument_types(function)
    is_plain = all(map(is_static, types)) and not platform_argument(function)
    exact = [(shape_of(type), dtype_of(type)) for type in types] if is_plain else None

    def checked(values: Sequence[Any]) -> list[Value]:
        given = [(v.shape, v.dtype) for v in values if type(v) is np.ndarray]
        if len(given) == len(values) and given == exact:
            return list(values)
        return checked_arguments(function, values)

    return checked


def _is_nested_as(types: Sequence[Attribute], values: Sequence[object]) -> bool:
    def fits(type: Attribute, value: object) -> bool:
        if isinstance(value, tuple) and isinstance(type, TupleType | hlo.TokenType):
            return _is_nested_as(type.types.data if isinstance(type, TupleType) else (), value)
        return isinstance(value, np.ndarray) and not isinstance(type, TupleType | hlo.TokenType)

    return len(types) == len(values) and all(map(fits, types, values))


def in_order(function: func.FuncOp, given: Given) -> Sequence[Any]:
    is_named = isinstance(given, NamedInputs)
    return given.in_order(function, inputs_of(function)) if is_named else given


def with_random_rest(function: func.FuncOp, given: Given, seed: int) -> list[Value]:
    """The checked arguments, with seeded random values for the inputs that were not given.

    Each suits its use, since many models take their weights as arguments.
    """
    given = in_order(function, given)
    rest, generator = inputs_of(function)[len(given) :], np.random.default_rng(seed)
    roles = _roles_of_inputs(function)[len(given) :] if rest else []
    drawn = [_random(input.type, role, generator) for input, role in zip(rest, roles, strict=True)]
    arguments = checked_arguments(function, [*given, *drawn])
    if rest:
        which = clip(", ".join(map(str, rest)), 120)
        note(f"using seeded random values (seed {seed}) for {which}")
    return arguments


def _roles_of_inputs(function: func.FuncOp) -> list[Role]:
    graph, skipped = inlined_graph([function]), platform_argument(function)
    roles, numbers = Roles(graph), plain_numbers(graph)
    asked = (nodes for argument, nodes in graph.arguments.items() if argument is not skipped)
    tensors = (n for nodes in asked for n in nodes if n.type and n.type.name not in _EMPTY)
    return [replace(roles[node], is_number=node in numbers) for node in tensors]


def _random(type: Attribute, role: Role, generator: np.random.Generator) -> Array:
    if is_buffer(type):
        return np.zeros(0, np.float32)  # nothing reads it, or its type would be known
    is_vector = sum(size != 1 for size in shape_of(type)) <= 1
    # What is added to a computed tensor, or multiplies one, may as well be a second input.
    is_data = role.kind in (WeightKind.BIAS, WeightKind.SCALE) and not (
        role.is_per_channel or is_vector
    )
    is_drawn = role.ranges or role.is_number or is_quantized(type) or not is_data
    if DYNAMIC not in shape_of(type) and is_drawn:
        require_memory(8 * size_of(type), f"a random {type}")
        if (values := draw(type, role, generator)) is not None:
            return values
    return random_value(type, generator)


def owned_results(results: Sequence[object], fresh: Container[int] = ()) -> list[Array]:
    """Flat, and copies, since a result may be an argument, a constant or a view of either.

    Those at the `fresh` places are copies already.
    """
    arrays: list[Any] = list(flatten(results))
    if not all(isinstance(array, np.ndarray) for array in arrays):
        raise Error("a result is no tensor and no scalar, so it cannot leave the program")
    try:
        return [r if i in fresh else np.array(r, order="C") for i, r in enumerate(arrays)]
    except MemoryError:
        raise Error("the results need more memory than there is") from None


def packed_results(results: Sequence[object], fresh: Container[int]) -> Array | tuple[Array, ...]:
    """As Python returns them: one alone, or several in a tuple."""
    arrays = owned_results(results, fresh)
    return arrays[0] if len(arrays) == 1 else tuple(arrays)
