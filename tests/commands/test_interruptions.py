"""A full disk, a closed pipe or a signal leaves no half-written file, and no traceback."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses signals and /dev/full")

AS_IN_A_SHELL = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
SMALL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (130, 130))"
CLOSED_PIPE = "import os; reader, writer = os.pipe(); os.close(reader); os.dup2(writer, {})"
WHILE_PRINTING = """import os, irkit.program
def interrupted(module, stream, *_, **__):
    stream.write("module {{")
    stream.flush()
    os.kill(os.getpid(), {})
    while True: pass
irkit.program.print_module = interrupted"""
WHILE_IMPORTING = """import os, sys
sys.addaudithook(lambda _, details: details[:1] == ("numpy",) and os.kill(os.getpid(), 2))"""


@pytest.fixture
def launched(command):
    """Runs a command in a process of its own, and checks that the folder is as it was."""
    for name in "out", "out.npz":
        Path(name).write_text("precious")

    def run(line, setup, changed=()):
        def files():
            return {p: p.read_bytes() for p in Path().iterdir() if p.name not in changed}

        before, (name, *argv) = files(), line.removeprefix("irkit-").split()
        script = f"{setup}\nfrom irkit.commands.launch import {name}\nraise SystemExit({name}())"
        done = subprocess.run(
            [sys.executable, "-B", "-c", AS_IN_A_SHELL + script, *argv],
            capture_output=True,
            text=True,
            timeout=120,
            env={key: os.environ[key] for key in os.environ.keys() - {"PYTHONUNBUFFERED"}},
        )
        assert files() == before
        return done.returncode, done.stderr

    return run


@pytest.mark.parametrize(
    "line",
    [
        "irkit-opt add.mlir -o out",
        "irkit-opt add.mlir -o out --save-weights out.npz",
        "irkit-run add.mlir --input 2xf32=1 --input 2xf32=2 --output @out --engine reference",
    ],
)
def test_a_full_disk_leaves_the_old_files(launched, line):
    status, err = launched(line, SMALL_DISK)
    assert (status, "error: cannot write out" in err, err.count("\n")) == (1, True, 1)


def test_a_full_standard_output_is_one_error(launched):
    setup = "import os; os.dup2(os.open('/dev/full', os.O_WRONLY), 1)"
    message = "irkit-opt: error: cannot write the output: No space left on device\n"
    assert launched("irkit-opt add.mlir", setup) == (1, message)


def test_a_closed_pipe_is_quiet_unless_it_costs_a_file(launched):
    assert launched("irkit-opt add.mlir", CLOSED_PIPE.format(1)) == (0, "")
    status, err = launched("irkit-opt add.mlir --save-weights out.npz", CLOSED_PIPE.format(1))
    assert (status, "out.npz was not written" in err) == (1, True)


def test_a_closed_pipe_does_not_turn_a_failure_into_a_success(launched):
    assert launched("irkit-check add.mlir", CLOSED_PIPE.format(1)) == (1, "")


def test_a_note_that_nobody_reads_does_not_stop_the_work(launched):
    line = "irkit-run add.mlir --output @out --engine reference"
    assert launched(line, CLOSED_PIPE.format(2), changed=["out"]) == (0, "")
    assert Path("out").read_bytes().startswith(b"\x93NUMPY")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_writing_leaves_the_old_file(launched, number):
    setup = WHILE_PRINTING.format(int(number))
    assert launched("irkit-opt add.mlir -o out", setup) == (128 + number, "")


def test_ctrl_c_during_the_imports_prints_nothing(launched):
    assert launched("irkit-opt add.mlir -o out", WHILE_IMPORTING) == (-signal.SIGINT, "")


@pytest.mark.parametrize("data", [b"module {", b"\0\1\2", b"ML\xefR", b"module {}\nx\nmodule {}"])
def test_bad_input_leaves_the_old_file(command, data):
    Path("in").write_bytes(data)
    Path("out").write_text("precious")
    assert command("irkit-opt in -o out").status == 1
    assert Path("out").read_text() == "precious"
