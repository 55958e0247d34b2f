"""A program, and all that can be done with one."""

import io
import os
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from irkit.compiled import Compiled, CompiledOnBackend
from irkit.dialects.analysis.signature import external_type
from irkit.dialects.core.collector import reduced_gc
from irkit.dialects.core.diagnostics import Diagnostic, handled_by, warn
from irkit.dialects.core.elements import Array
from irkit.dialects.core.errors import Error, UnsupportedError, UsageError, clip, plural
from irkit.dialects.core.operation import clone
from irkit.dialects.core.provenance import position_of
from irkit.dialects.entry import functions, select_function
from irkit.dialects.text import Source, new_context, print_module
from irkit.dialects.text.printer import print_hlo, spelling_named
from irkit.interpreters.engine.observed import next_step
from irkit.interpreters.reference import Interpreter, Step
from irkit.interpreters.reference.tuples import flatten
from irkit.io.entry_points import checked_arguments, inputs_of, owned_results
from irkit.io.files import PathLike, replacing
from irkit.io.values import as_array
from irkit.io.weight_files import read_weights, require_weights_suffix, write_weights
from irkit.io.weights import bind_weights, take_weights
from irkit.pipeline import PassLike, resolve_passes, run_passes
from irkit.reading import Choice, dumps_in, parse_source, read_source
from irkit.signature import Signature, WithSignature, flat_results
from irkit.tracing import Trace, Tracer
from irkit.transforms.compile import Compile
from irkit.transforms.export import Export
from irkit.transforms.raise_to_hlo import RaiseToHlo

Weights = PathLike | list[PathLike] | Mapping[str, Any]
Names = str | Iterable[str]

_REPR_FUNCTIONS = 3


def load(
    path: PathLike,
    weights: Weights | None = None,
    *,
    dump: Choice = None,
    module: str | None = None,
    context: Context | None = None,
) -> "Program":
    """Read a program from a file, and bind `weights` to it as `Program.bind` does.

    `dump` picks one of several: its number from 1, or its pass as `"cse"` or `"cse:2"`. In a
    folder of XLA's dumps, `module` picks a module by a part of its name.
    """
    require_path(path)
    with handled_by(_log):
        source = read_source(path, dump, _module_name(module))
    return from_source(source, weights, context)


def parse(
    text: str,
    weights: Weights | None = None,
    *,
    dump: Choice = None,
    module: str | None = None,
    context: Context | None = None,
) -> "Program":
    """Read a program from its text, as `load` reads it from a file."""
    require(isinstance(text, str), "the text of a program", text)
    with handled_by(_log):
        source = dumps_in(Source(text), _module_name(module)).pick(dump)
    return from_source(source, weights, context)


def _module_name(module: str | None) -> str | None:
    require(isinstance(module, str | None), "a part of a module's name", module)
    return module


def _log(skipped: Diagnostic) -> None:
    """Python shows it on standard error, unless the application has set up logging."""
    import logging  # seldom needed

    logging.getLogger("irkit").warning("irkit: %s", skipped)


def from_source(source: Source, weights: Weights | None, context: Context | None) -> "Program":
    context = context or new_context()
    module, syntax = parse_source(source, context)
    if weights is not None:
        bind_weights(module, _arrays(weights))
    return Program(module, syntax=syntax, context=context)


def require(holds: bool, what: str, given: object) -> None:
    if not holds:
        raise UsageError(f"expected {what}, not {clip(' '.join(repr(given).split()))}")


def require_path(path: object) -> None:
    require(isinstance(path, str | os.PathLike) and "\0" not in str(path), "a path", path)


def _arrays(weights: Weights) -> Mapping[str, Array]:
    if isinstance(weights, Mapping):
        # Copies, since constants share the memory that they are made from.
        return {
            str(name): as_array(value, f"the weight '{name}'").copy()
            for name, value in weights.items()
        }
    arrays: dict[str, Array] = {}
    for path in weights if isinstance(weights, list) else [weights]:
        require(isinstance(path, str | os.PathLike), "weights as a path or a mapping", path)
        shard = read_weights(path)
        if repeated := arrays.keys() & shard.keys():
            raise Error(f"the weight '{min(repeated)}' is in {path} and in a file before it")
        arrays |= shard
    return arrays


class Program:
    """A module with the spelling that it prints in. No method changes it."""

    def __init__(
        self, module: ModuleOp, *, syntax: str = "stablehlo", context: Context | None = None
    ) -> None:
        require(isinstance(module, ModuleOp), "an xDSL ModuleOp", module)
        self.module = module
        self.syntax = syntax
        self.context = context or new_context()
        self.signature: Signature | None = None
        """How its entry is called, if it came from a framework."""

    def _copy(self) -> "Program":
        copy = Program(clone(self.module), syntax=self.syntax, context=self.context)
        copy.signature = self.signature
        return copy

    def _entry(self, function: str | None) -> func.FuncOp:
        require(isinstance(function, str | None), "the name of a function", function)
        return select_function(self.module, function)

    def _signature_of(self, entry: func.FuncOp) -> Signature | None:
        is_own = self.signature and self.signature.function == entry.sym_name.data
        return self.signature if is_own else None

    def _flat(
        self, entry: func.FuncOp, inputs: Sequence[object], keywords: Mapping[str, object]
    ) -> Sequence[object]:
        if signature := self._signature_of(entry):
            return signature.flatten(inputs, keywords)
        if keywords:
            raise TypeError(f"unexpected keyword argument '{min(keywords)}'")
        return inputs

    def _packed(self, entry: func.FuncOp, results: Sequence[object]) -> Any:
        signature = self._signature_of(entry)
        return (signature.unflatten if signature else flat_results)(owned_results(results))

    def _callable(self, entry: func.FuncOp, flat: Callable[..., Any]) -> Callable[..., Any]:
        signature = self._signature_of(entry)
        return WithSignature(flat, signature) if signature else flat

    def example_inputs(self) -> tuple[Array, ...] | None:
        """The example arguments, as an array for each input of the IR. None if there were none."""
        examples = self.signature and self.signature.examples
        return None if examples is None else tuple(array.copy() for array in examples)

    def flatten(self, /, *inputs: Any, function: str | None = None, **keywords: Any) -> list[Array]:
        """The arguments that `run` takes, as an array for each input of the IR."""
        entry = self._entry(function)
        arrays = list(flatten(checked_arguments(entry, self._flat(entry, inputs, keywords))))
        return arrays[len(arrays) - len(inputs_of(entry)) :]  # less the platform's index

    def apply(self, *passes: PassLike) -> "Program":
        """A new program. Each pass is a name, a pipeline such as `a,b`, or a `ModulePass`."""
        resolved, copy = resolve_passes(passes), self._copy()
        run_passes(resolved, copy.context, copy.module)
        return copy

    def bind(self, weights: Weights) -> "Program":
        """A new program, in which the variables and arguments of these names are constants."""
        copy = self._copy()
        bind_weights(copy.module, _arrays(weights))
        if self.signature:
            before, after = (inputs_of(p._entry(self.signature.function)) for p in (self, copy))
            left = {id(input.argument.location) for input in after}
            kept = {input.index for input in before if id(input.argument.location) in left}
            copy.signature = self.signature.keeping(kept)
        return copy

    def run(self, /, *inputs: Any, function: str | None = None, **keywords: Any) -> Any:
        """Run on the reference interpreter. Gives an array, a tuple, or the framework's pytree."""
        entry = self._entry(function)
        arguments = checked_arguments(entry, self._flat(entry, inputs, keywords))
        return self._packed(entry, Interpreter().call(entry, arguments))

    def trace(self, /, *inputs: Any, function: str | None = None, **keywords: Any) -> Trace:
        """Run on the reference interpreter, and give every value by its name: `values["%12"]`."""
        entry = self._entry(function)
        tracer = Tracer(entry)
        arguments = checked_arguments(entry, self._flat(entry, inputs, keywords))
        trace, steps = tracer.arguments(arguments), Interpreter().steps(entry, arguments)
        while isinstance(step := next_step(steps), Step):
            trace |= tracer.values(step)
        with suppress(Error):  # a result that is no tensor cannot leave, but its values can
            trace.result = self._packed(entry, step)
        return trace

    def compile(
        self,
        function: str | None = None,
        *,
        threads: int | None = None,
        tune: bool = False,
        force: Names = (),
        forbid: Names = (),
        skip: Names = (),
        backend: str | None = None,
        backend_flags: Sequence[str] = (),
    ) -> Callable[..., Any]:
        """The function as a callable on the fast engine, or on the `backend` xla or iree.

        `force` and `forbid` name algorithms, and `skip` passes of the pipeline. `tune` chooses
        algorithms by measuring them. `threads` defaults to the cores that the process may use.
        """
        pipeline = Compile(
            split_names(force), split_names(forbid), tune, threads=threads, skip=split_names(skip)
        )
        entry = self._entry(function)
        if backend is not None:
            from irkit.backends.backend import Backend  # seldom needed

            if pipeline != Compile():
                raise UsageError("the options of the fast engine do not go with a backend")
            compiler = Backend(backend, backend_flags)
            return self._callable(entry, CompiledOnBackend(entry, self.context, compiler))
        require(not backend_flags, "a backend for backend_flags", backend)
        with reduced_gc():
            flat = Compiled(clone(self.module), self.context, entry.sym_name.data, pipeline)
        return self._callable(entry, flat)

    def text(self, syntax: str | None = None, *, elide_above: int | None = None) -> str:
        """The IR as `xla_hlo`, `mhlo`, `stablehlo` or `generic`. The default is how it came."""
        require(isinstance(elide_above, int | None), "a number of elements", elide_above)
        stream = io.StringIO()
        write(self, stream, syntax, elide_above)
        return stream.getvalue()

    def save(
        self, path: PathLike, *, weights: PathLike | None = None, syntax: str | None = None
    ) -> None:
        """Write the IR, with its weights in it or in a `.npz` or `.safetensors` file beside it."""
        for file in [path] if weights is None else [path, weights]:
            require_path(file)
        save(self, path, weights, syntax)

    def __deepcopy__(self, memo: object) -> "Program":
        return self._copy()

    def __reduce__(self) -> tuple[object, ...]:
        """Pickled as its text, since following the links between ops would overflow the stack."""
        if (signature := self.signature) is None:
            return parse, (self.text(),)
        try:
            pickle.dumps(replace(signature, examples=None))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            warn(
                f"the copy takes and returns flat arrays, since its pytrees do not pickle: {error}"
            )
            signature = replace(signature.with_flat_inputs(), unflatten=flat_results)
        return parse, (self.text(),), {"signature": signature}

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        counts = Counter(op.name.rpartition(".")[2] for op in self.module.body.walk())
        defined = list(functions(self.module).values())
        lines = [f"<irkit.Program in {self.syntax}: {plural(counts.total(), 'op')}"]
        lines += [_signature(function) for function in defined[:_REPR_FUNCTIONS]]
        if len(defined) > _REPR_FUNCTIONS:
            lines.append(f"and {plural(len(defined) - _REPR_FUNCTIONS, 'more function')}")
        lines.append(", ".join(f"{count:,} {name}" for name, count in counts.most_common(5)))
        return "\n  ".join(clip(line, 110) for line in lines if line) + ">"

    def _repr_html_(self) -> str:
        from irkit.notebook import summary_html  # only a notebook needs it

        return summary_html(self.module, self.syntax)


def write(program: Program, stream: IO[str], syntax: str | None, elide_above: int | None) -> int:
    """Print, after converting to a syntax that was asked for. Counts the elided constants."""
    if syntax in ("stablehlo", "mhlo") or (syntax == "hlo" and program.syntax != syntax):
        program = program.apply(RaiseToHlo(), Export(keep_fusions=syntax != "stablehlo"))
    if syntax == "hlo":
        return print_hlo(program.module, stream, elide_above)
    if syntax not in (None, program.syntax):
        spelling = spelling_named(syntax)
        for op in program.module.walk():
            if what := spelling.unsupported_reason(op):
                raise UnsupportedError(f"{syntax} has no way to say {what}", position_of(op))
    return print_module(program.module, stream, syntax or program.syntax, elide_above=elide_above)


def save(
    program: Program,
    path: PathLike,
    weights: PathLike | None,
    syntax: str | None,
    elide_above: int | None = None,
) -> int:
    """Neither file is replaced until both are written. Gives the number of elided constants."""
    with ExitStack() as files:
        text = files.enter_context(replacing(path))
        if weights is not None:
            require_weights_suffix(weights)
            if Path(weights).resolve() == Path(path).resolve():
                raise UsageError("the IR and its weights cannot go to one file")
            program = program._copy()
            file = files.enter_context(replacing(weights, binary=True))
            write_weights(file, weights, take_weights(program.module, weights))
        elided = write(program, text, syntax, elide_above)
        text.flush()
    return elided


def split_names(names: Names) -> tuple[str, ...]:
    items = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    require(all(isinstance(item, str) for item in items), "one name or several", names)
    return tuple(name for item in items for name in item.split(","))


def _signature(function: func.FuncOp) -> str:
    return f"@{function.sym_name.data}{external_type(function)}"
