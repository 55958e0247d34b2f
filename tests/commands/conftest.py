import importlib
import io
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest

ADD = """func.func @main(%a: tensor<2xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
  %sum = stablehlo.add %a, %b : tensor<2xf32>
  %unused = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %twice = stablehlo.add %sum, %sum : tensor<2xf32>
  return %twice : tensor<2xf32>
}
"""


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """`command("irkit-opt add.mlir")`, in this process and in a folder that holds add.mlir."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("IRKIT_TRACEBACK", raising=False)
    Path("add.mlir").write_text(ADD)

    def run(line, stdin=""):
        name, *argv = shlex.split(line)
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        try:
            status = importlib.import_module(name.replace("-", ".commands.")).main(argv)
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run
