"""A package that offers a dialect and a pass through xDSL's entry points, installed by pip."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

MODULE = '''
from dataclasses import dataclass

from xdsl.ir import Dialect, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import IRDLOperation, irdl_attr_definition, irdl_op_definition
from xdsl.irdl import operand_def, result_def
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter
from xdsl.universe import Universe

from irkit.dialects import hlo
from irkit.interpreters.reference.registry import kernel


@irdl_attr_definition
class Handle(ParametrizedAttribute, TypeAttribute):
    name = "toy.handle"


@irdl_op_definition
class Twice(IRDLOperation):
    name = "toy.twice"
    operand = operand_def()
    result = result_def()


@kernel(Twice)
def twice(op, operand):
    return 2 * operand


@dataclass(frozen=True)
class LowerToy(ModulePass):
    """Lower toy.twice."""

    name = "lower-toy"
    wrongly: bool = False

    def apply(self, ctx, op):
        for old in [inner for inner in op.walk() if isinstance(inner, Twice)]:
            kind = hlo.MultiplyOp if self.wrongly else hlo.AddOp
            Rewriter.replace_op(old, kind.of(old.operand, old.operand))


UNIVERSE = Universe(
    all_dialects={"toy": lambda: Dialect("toy", [Twice], [Handle])},
    all_passes={"lower-toy": lambda: LowerToy},
)
'''
PROGRAM = """func.func private @external(!toy.handle)
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = "toy.twice"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
"""
FILES = {
    "toy.py": MODULE,
    "toy-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: toy\nVersion: 1\n",
    "toy-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "toy-1.dist-info/entry_points.txt": "[xdsl.universe]\ntoy = toy:UNIVERSE\nold = toy:GONE\n",
    "toy-1.dist-info/RECORD": "",
}


@pytest.fixture(scope="module")
def opt(tmp_path_factory):
    pytest.importorskip("pip")
    folder = tmp_path_factory.mktemp("toy")
    with zipfile.ZipFile(wheel := folder / "toy-1-py3-none-any.whl", "w") as archive:
        for name, text in FILES.items():
            archive.writestr(name, text)
    flags = ["--quiet", "--no-index", "--no-compile", "--target", folder / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, wheel], check=True)
    paths = os.pathsep.join(filter(None, [str(folder / "site"), os.environ.get("PYTHONPATH")]))

    def run(*words):
        return subprocess.run(
            [Path(sys.executable).with_name("irkit-opt"), *words],
            input=PROGRAM,
            cwd=folder,
            env=os.environ | {"PYTHONPATH": paths},
            capture_output=True,
            text=True,
        )

    return run


def test_its_pass_is_listed_though_another_entry_point_is_broken(opt):
    done = opt("--list-passes")
    assert "lower-toy                 Lower toy.twice." in done.stdout
    assert "warning: the installed plug-in toy:GONE is left out" in done.stderr


def test_its_types_and_ops_are_read_and_its_pass_is_verified(opt):
    done = opt("-p", "lower-toy", "--verify-numerics")
    assert (done.returncode, "stablehlo.add %x, %x" in done.stdout) == (0, True), done.stderr
    done = opt("-p", "lower-toy{wrongly=true}", "--verify-numerics")
    assert "<stdin>:3:3: error: lower-toy changes @main: %y (multiply)" in done.stderr
