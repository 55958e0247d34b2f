"""Write a well-known model with seeded, well-scaled weights."""

import argparse
import sys
from collections.abc import Sequence

from irkit.commands.common import Command, at_least
from irkit.commands.opt import TERMINAL_ELEMENTS
from irkit.dialects.diagnostics import note
from irkit.dialects.errors import UsageError, plural, suggestion
from irkit.dialects.text import SYNTAXES
from irkit.program import save
from irkit.progress import progress
from irkit.zoo import MODELS

_COMMAND = Command(
    "irkit-zoo",
    __doc__,
    "irkit-zoo resnet50 -o resnet50.mlir",
    "irkit-zoo resnet50 --size 64 --batch 8 --save-weights resnet50.safetensors -o resnet50.mlir",
)
_add = _COMMAND.add_argument
_add("model", help=f"one of: {', '.join(MODELS)}")
_add(
    "-o",
    "--output",
    default="-",
    metavar="FILE",
    help="where the IR goes (default: standard output)",
)
_add("--size", type=at_least(1), default=224, help="the side of the image (default: %(default)s)")
_add("--batch", type=at_least(1), default=1, help="default: %(default)s")
_add("--seed", type=at_least(0), default=0, help="for the weights (default: %(default)s)")
_add("--save-weights", metavar="FILE", help="put the weights in a .npz or .safetensors file")
_add("--syntax", choices=SYNTAXES, help="default: xla_hlo")


def main(argv: Sequence[str] | None = None) -> int:
    return _COMMAND.run(_write, argv)


def _write(options: argparse.Namespace) -> int:
    if options.model not in MODELS:
        hint = suggestion(options.model, MODELS) or f"; the zoo has {', '.join(MODELS)}"
        raise UsageError(f"unknown model '{options.model}'{hint}")
    is_terminal = options.output == "-" and sys.stdout.isatty()
    limit = TERMINAL_ELEMENTS if is_terminal else None
    with progress(f"writing {options.model}", enabled=not is_terminal):
        program = MODELS[options.model](size=options.size, batch=options.batch, seed=options.seed)
        elided = save(program, options.output, options.save_weights, options.syntax, limit)
    if elided:
        note(f"{plural(elided, 'large constant')} elided; -o FILE or a pipe gets them whole")
    return 0
