"""Passes by name, and the driver that applies them."""

import re
import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError, ParseError

from irkit.dialects.errors import Error, UsageError, clip, suggestion
from irkit.dialects.text import verify
from irkit.transforms import PASSES
from irkit.transforms.compile import Compile
from irkit.transforms.support.positions import positions_carried

PassLike = str | ModulePass | type[ModulePass]
Observer = Callable[[ModulePass, ModuleOp, float], None]
"""Called after each pass, with the seconds that it took."""

_SPACE_AFTER_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+")|, +')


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
        specs = list(
            parse_pipeline(_SPACE_AFTER_COMMA.sub(lambda m: m[1] or ",", pipeline.strip()))
        )
    except (ArgSpecParseError, ParseError):
        raise UsageError(f"'{clip(pipeline)}' is no pipeline, such as a,b{{option=1}}") from None
    passes: list[ModulePass] = []
    for spec in specs:
        if (pass_type := known.get(spec.name) or _installed_pass(spec.name)) is None:
            hint = suggestion(spec.name, known) or "; --list-passes shows them"
            raise UsageError(f"unknown pass '{spec.name}'{hint}")
        try:
            passes.append(pass_type.from_spec(spec))
        except ValueError as error:
            raise UsageError(f"wrong options for {spec.name}: {error}") from None
    return passes


def _installed_pass(name: str) -> type[ModulePass] | None:
    """One of xDSL's own, or one that a package offers through its entry points."""
    from xdsl.universe import Universe  # slow, and seldom needed

    factory = Universe.get_multiverse().all_passes.get(name)
    return factory and factory()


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
            _apply(stage, context, module)
            if observer is not None:
                observer(stage, module, time.perf_counter() - start)
        try:
            verify(module)
        except Error as error:
            raise Error(f"after {requested.name}: {error.message}", error.position) from None


def _apply(stage: ModulePass, context: Context, module: ModuleOp) -> None:
    try:
        with positions_carried(module):
            stage.apply(context, module)
    except (Error, MemoryError):
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        # The last frame outside xDSL is where the author of the pass will want to look.
        place = next((f for f in reversed(frames) if "/xdsl/" not in f.filename), frames[-1])
        cause = f"{type(error).__name__}: {clip(str(error).partition(chr(10))[0], 200)}"
        raise Error(f"{stage.name} failed at {place.filename}:{place.lineno}: {cause}") from error
