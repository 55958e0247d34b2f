import json
import shutil
from pathlib import Path

import pytest

from irkit.commands.report import main


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    """Each test runs in a folder of its own, which holds model.mlir and hal.mlir."""
    for name in ("model.mlir", "hal.mlir"):
        shutil.copy(Path(__file__).with_name(name), tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def report():
    """`report(program, *flags)` gives the JSON, for a file or for a `Program`."""

    def run(program, *flags):
        if not isinstance(program, str | Path):
            program.save("given.mlir")
            program = "given.mlir"
        assert main([str(program), *flags, "-o", "report.json"]) == 0
        return json.loads(Path("report.json").read_text())

    return run
