"""Running a file that checks itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from irkit.dialects.errors import Error, UnsupportedError, clip, printable
from irkit.dialects.text import Source
from irkit.entry_points import public_functions
from irkit.files import read_source
from irkit.interpreters.engine import Engine
from irkit.interpreters.reference import Interpreter
from irkit.program import Program


@dataclass(frozen=True)
class Verdict:
    status: Literal["PASS", "FAIL", "UNSUPPORTED"]
    path: str
    reason: str = ""

    def __str__(self) -> str:
        return printable(f"{self.status} {self.path}" + (f": {self.reason}" if self.reason else ""))


def check_file(path: str, prepare: Callable[[Source], Program], engine: str) -> Verdict:
    """`prepare` reads one part of the file. A failure in any part outranks what is unsupported."""
    checks, unsupported = 0, None
    try:
        for part in read_source(path).split():
            try:
                checks += _run_checks(prepare(part), engine)
            except UnsupportedError as error:
                unsupported = unsupported or error
    except Error as error:
        return Verdict("FAIL", path, _reason(error))
    if unsupported is not None:
        return Verdict("UNSUPPORTED", path, _reason(unsupported))
    return Verdict("PASS", path) if checks else Verdict("FAIL", path, "no check ran")


def _run_checks(program: Program, engine: str) -> int:
    """The functions run in order, and share their variables."""
    module = program.apply("compile").module if engine == "fast" else program.module
    runner = Engine(module) if engine == "fast" else Interpreter()
    for function in public_functions(module):
        if not function.args:
            runner.call(function, [])
    return runner.checks_passed


def _reason(error: Error) -> str:
    return (f"line {error.position.line}: " if error.position else "") + clip(error.message, 400)
