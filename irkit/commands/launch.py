"""Where each installed command starts: before the imports, which Ctrl-C may well interrupt."""

import gc
import os
import signal
import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NoReturn


def _exit(number: int, _: object) -> NoReturn:
    raise SystemExit(128 + number)


def launch(name: str) -> int:
    """While there is nothing to clean up, Ctrl-C ends the process without Python's traceback.

    From then on, a request to terminate unwinds as Ctrl-C does, and so leaves no partial file.
    """
    usual = signal.getsignal(signal.SIGINT)
    if usual is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.disable()  # what is imported stays, so no collection need walk it, now or later
    main = import_module(f"irkit.commands.{name}").main
    gc.freeze()
    gc.enable()
    for stream in ("stdout", "stderr"):
        if getattr(sys, stream) is None:  # closed by the shell, as with `>&-`
            setattr(sys, stream, Path(os.devnull).open("w"))  # noqa: SIM115
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _exit)
    try:
        signal.signal(signal.SIGINT, usual)
        return main()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        gc.freeze()  # nor need the last one, as Python exits, free the IR piece by piece


check = partial(launch, "check")
diff = partial(launch, "diff")
opt = partial(launch, "opt")
reduce = partial(launch, "reduce")
repl = partial(launch, "repl")
report = partial(launch, "report")
run = partial(launch, "run")
zoo = partial(launch, "zoo")
