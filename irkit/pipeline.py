"""Passes by name, and the driver that applies them."""

import dataclasses
import importlib.util
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.machinery import SourceFileLoader
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Dialect
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError, ParseError

from irkit.dialects.core.collector import reduced_gc
from irkit.dialects.core.errors import Error, UsageError, clip, describe_failure, suggestion
from irkit.dialects.text import verify
from irkit.dialects.text.installed import installed
from irkit.io.files import reading
from irkit.transforms import PASSES
from irkit.transforms.compile import Compile
from irkit.transforms.rewrite.positions import positions_carried

PassLike = str | ModulePass | type[ModulePass]
Observer = Callable[[ModulePass, ModuleOp, float], None]
"""Called after each pass, with the seconds that it took."""

_STRING = r'"(?:[^"\\]|\\.)*+"'
_SPACED = re.compile(rf"({_STRING})|\s*+([,{{])\s*+|\s++(?=\}})")
_NESTING = re.compile(
    rf"(\{{(?:{_STRING}|[^\"}}])*+\}})|(?P<opens>(?<![\w.-])(?:any|\w++(?:\.\w++)++)\s*+\()|\)|,"
)
"""MLIR says which op a pass runs on. Here each runs on the whole module."""


def resolve_passes(
    items: Iterable[PassLike], extra: Mapping[str, type[ModulePass]] | None = None
) -> list[ModulePass]:
    """A string is a pipeline: `a,b{option=1}`. `extra` has the passes that a user has loaded."""
    passes: list[ModulePass] = []
    for item in items:
        if isinstance(item, str):
            passes += _parse(item, {**PASSES, **(extra or {})})
        elif isinstance(item, ModulePass):
            passes.append(item)
        elif isinstance(item, type) and issubclass(item, ModulePass):
            passes.append(item())
        else:
            raise UsageError(f"a pass is a name or a ModulePass, not {clip(repr(item))}")
    return passes


def _parse(pipeline: str, known: Mapping[str, type[ModulePass]]) -> list[ModulePass]:
    try:
        specs = [spec for part in _unnested(pipeline) for spec in parse_pipeline(part)]
    except (ArgSpecParseError, ParseError, ValueError):
        raise UsageError(f"'{clip(pipeline)}' is no pipeline, such as a,b{{option=1}}") from None
    passes: list[ModulePass] = []
    for spec in specs:
        if (pass_type := known.get(spec.name) or _installed_pass(spec.name)) is None:
            hint = (
                suggestion(spec.name, [*known, *installed().passes]) or "; --list-passes shows them"
            )
            raise UsageError(f"unknown pass '{spec.name}'{hint}")
        _require_options(pass_type, spec.normalize_parameter_names().parameters)
        try:
            passes.append(pass_type.from_spec(spec))
        except ValueError as error:
            raise UsageError(f"wrong options for {spec.name}: {error}") from None
    return passes


def _unnested(pipeline: str) -> Iterator[str]:
    """The text of each pass, without the spaces that MLIR allows and xDSL does not."""
    depth = start = 0
    for mark in _NESTING.finditer(text := f"{pipeline},"):
        if mark[1] is None:
            if part := text[start : mark.start()].strip():
                yield _SPACED.sub(lambda match: match[1] or match[2] or "", part)
            start, depth = mark.end(), depth + bool(mark["opens"]) - (mark[0] == ")")
        if depth < 0:
            break
    if depth or start < len(text):
        raise ValueError(pipeline)


def is_pass(name: str) -> bool:
    return name in PASSES or _installed_pass(name) is not None


def _require_options(pass_type: type[ModulePass], given: Iterable[str]) -> None:
    known = [field.name for field in dataclasses.fields(pass_type) if field.init]
    for name in given:
        if name not in known:
            hint = suggestion(name, known) or f"; it has {', '.join(known) or 'none'}"
            raise UsageError(f"{pass_type.name} has no option '{clip(name)}'{hint}")


def _installed_pass(name: str) -> type[ModulePass] | None:
    """One of xDSL's own, or one that a package offers through its entry points."""
    from xdsl.transforms import get_all_passes  # slow, and seldom needed

    factory = installed().passes.get(name) or get_all_passes().get(name)
    return factory and factory()


@reduced_gc()
def run_passes(
    passes: Sequence[ModulePass],
    context: Context,
    module: ModuleOp,
    observer: Observer | None = None,
) -> None:
    """Apply the passes in place, and verify the module after each."""
    for requested in passes:
        for stage in requested.stages(module) if isinstance(requested, Compile) else [requested]:
            start = time.perf_counter()
            _apply(stage, context, module, releases=stage is not requested and observer is None)
            if observer is not None:
                observer(stage, module, time.perf_counter() - start)
        verify_after(requested, module)


def verify_after(step: ModulePass, module: ModuleOp) -> None:
    try:
        verify(module)
    except Error as error:
        raise Error(f"after {step.name}: {error.message}", error.position) from None


def _apply(stage: ModulePass, context: Context, module: ModuleOp, *, releases: bool) -> None:
    try:
        with positions_carried(module, releases=releases):
            stage.apply(context, module)
    except Error:
        raise
    except MemoryError:
        raise Error(f"{stage.name} needs more memory than there is") from None
    except (Exception, SystemExit) as error:
        author = getattr(sys.modules.get(type(stage).__module__), "__file__", None)
        raise Error(f"{stage.name} failed at {describe_failure(error, author)}") from error


@dataclass
class Plugins:
    passes: dict[str, type[ModulePass]] = field(default_factory=dict)
    dialects: list[Dialect] = field(default_factory=list)


def load_plugins(paths: Iterable[str]) -> Plugins:
    """Run each file, and collect the passes and dialects among its global names."""
    plugins = Plugins()
    for index, path in enumerate(paths):
        loader = SourceFileLoader(f"irkit_plugin_{index}", path)
        spec = importlib.util.spec_from_loader(loader.name, loader)
        assert spec is not None
        # Dataclasses look their module up by name.
        module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
        with reading(path, "Python"):
            # Not from Python's cache, which misses an edit of the same length within a second.
            code = loader.source_to_code(loader.get_data(path), path)
        # As for a script, but last, so that a file beside it hides no module that irkit needs.
        if (folder := str(Path(path).resolve().parent)) not in sys.path:
            sys.path.append(folder)
        try:
            exec(code, vars(module))
        except (Exception, SystemExit) as error:
            raise Error(f"loading failed at {describe_failure(error, code.co_filename)}") from error
        for item in vars(module).values():
            if isinstance(item, Dialect):
                plugins.dialects.append(item)
            elif isinstance(item, type) and issubclass(item, ModulePass) and "name" in vars(item):
                plugins.passes[item.name] = item
    return plugins
