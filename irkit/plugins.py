"""A user's own passes and dialects, from a Python file."""

import importlib.util
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.machinery import SourceFileLoader
from pathlib import Path

from xdsl.ir import Dialect
from xdsl.passes import ModulePass

from irkit.dialects.errors import Error, describe_failure
from irkit.files import reading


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
