"""The ResNet50 dump of 2020, written as StableHLO and run by today's compilers."""

import numpy as np
import pytest

from irkit.commands import opt
from xla import assert_close, run_on_xla


@pytest.fixture(scope="module")
def exported(shared, materialize, tmp_path_factory):
    """The text, an image, and the result that PyTorch computed for it."""
    folder = tmp_path_factory.mktemp("resnet50")
    materialize(folder)
    output = folder / "exported.mlir"
    flags = ["--weights", folder / "weights.npz", "--syntax", "stablehlo", "-o", output]
    assert opt.main([str(word) for word in (folder / "resnet50.mlir", *flags)]) == 0
    expected = np.load(shared / "resnet50/expected-32.npy").astype(np.float32)
    return output.read_text(), np.load(folder / "input.npy"), expected


def test_xla_runs_it(exported):
    text, image, expected = exported
    [result] = run_on_xla(text, image)
    assert_close(result, expected, 2e-5)


@pytest.fixture(scope="module")
def iree():
    return pytest.importorskip("iree.compiler"), pytest.importorskip("iree.runtime")


def test_iree_compiles_and_runs_it(iree, exported):
    (compiler, runtime), (text, image, expected) = iree, exported
    binary = compiler.compile_str(
        text,
        input_type="stablehlo",
        target_backends=["llvm-cpu"],
        extra_args=["--iree-llvmcpu-target-cpu=generic"],
    )
    module = runtime.load_vm_flatbuffer(binary, driver="local-sync")
    assert_close(module.main(image).to_host(), expected, 2e-5)
