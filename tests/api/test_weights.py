import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import irkit
from builder import Builder

MODEL = """
flow.variable @"dense/scale" dense<1.0> : tensor<2xf32>
func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<2xf32> loc("shift")) -> tensor<2xf32> {
  %scale = flow.variable.load @"dense/scale" : tensor<2xf32>
  %0 = stablehlo.multiply %arg0, %scale : tensor<2xf32>
  %1 = stablehlo.add %0, %arg1 : tensor<2xf32>
  return %1 : tensor<2xf32>
}"""
X = np.float32([1, 2])
WEIGHTS = {"dense/scale": np.float32([3, 4]), "shift": np.float32([10, 20])}


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("w.npz", lambda path: np.savez(path, **WEIGHTS)),
        ("w.npz", lambda path: np.savez_compressed(path, **WEIGHTS)),
        ("w.safetensors", lambda path: safetensors.numpy.save_file(WEIGHTS, path)),
    ],
)
def test_a_file_binds_to_variables_and_arguments(run, tmp_path, name, write):
    write(tmp_path / name)
    assert run(irkit.parse(MODEL, tmp_path / name), X).tolist() == [13, 28]


def test_an_argument_binds_by_its_index():
    assert irkit.parse(MODEL, {"arg0": X}).run(np.float32([5, 5])).tolist() == [6, 7]


def test_bound_weights_do_not_follow_the_callers_array():
    shift = np.arange(2000, dtype=np.float32)
    program = irkit.parse(MODEL.replace("<2x", "<2000x"), {"shift": shift})
    shift[-1] = 0
    assert program.run(0 * shift)[-1] == 1999


def test_a_name_that_binds_to_nothing_is_a_warning():
    with pytest.warns(irkit.ProgramWarning, match="'shfit' binds to nothing; did you mean 'shift'"):
        irkit.parse(MODEL, {"shfit": X})


def test_a_misshapen_weight_is_named():
    with pytest.raises(irkit.Error, match="'dense/scale' must be 2xf32, not 3xf32"):
        irkit.parse(MODEL, {"dense/scale": np.float32([1, 2, 3])})


def test_a_checkpoint_that_lacks_one_variable_is_an_error():
    b = Builder()
    text = b.text(*(b.variable(f"layer{i}", np.ones(2, np.float32)) for i in range(3)))
    with pytest.raises(irkit.Error, match="lack 'layer2'; did you mean 'layer_2'"):
        irkit.parse(text, {"layer0": X, "layer1": X, "layer_2": X})


@pytest.mark.parametrize(
    "contents", [b"", b"plain text", b"PK\x03\x04 cut off", b"\xff\0\0\0\0\0\0\0{cut off"]
)
def test_a_damaged_file_is_named(tmp_path, contents):
    (tmp_path / "damaged.npz").write_bytes(contents)
    with pytest.raises(irkit.Error, match=r"damaged\.npz"):
        irkit.parse(MODEL, tmp_path / "damaged.npz")


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, np.int8])
@pytest.mark.parametrize("suffix", ["npz", "safetensors"])
def test_weights_that_were_saved_apart_come_back(tmp_path, suffix, dtype):
    values, b = np.arange(100).astype(dtype), Builder()
    program = irkit.parse(b.text(b.constant(values), b.variable("file", values[::-1])))
    program.save(tmp_path / "m.mlir", weights=tmp_path / f"w.{suffix}")
    assert (tmp_path / "m.mlir").read_text().count("dense_resource<") == 2
    assert str(irkit.load(tmp_path / "m.mlir", tmp_path / f"w.{suffix}")) == str(program)


@pytest.fixture
def apart(tmp_path):
    irkit.parse(MODEL, WEIGHTS).save(tmp_path / "m.mlir", weights=tmp_path / "w.npz")
    return irkit.load(tmp_path / "m.mlir")


def test_a_program_never_runs_without_the_weights_that_were_saved_apart(run, apart):
    with pytest.raises(irkit.Error, match="stored apart from the IR; give it with --weights"):
        run(apart, X)


def test_a_file_must_have_all_that_was_saved_apart(apart):
    with pytest.raises(irkit.Error, match=r"lack 'main\.arg1'"):
        apart.bind({"dense/scale": X})


def test_weights_can_be_bound_after_compiling(run, apart, tmp_path):
    assert run(apart.apply("compile").bind(tmp_path / "w.npz"), X).tolist() == [13, 28]


def test_a_program_with_elided_constants_does_not_run(run):
    with pytest.raises(irkit.Error, match="elided"):
        run(irkit.parse(irkit.parse(MODEL, WEIGHTS).text(elide_above=1)), X)


def test_an_absent_kernel_is_named_though_the_engine_would_pack_it(run):
    program = irkit.parse("""
    func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
      %w = stablehlo.constant dense_resource<kernel> : tensor<2x2xf32>
      %y = stablehlo.dot %x, %w : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
      return %y : tensor<1x2xf32>
    }""")
    with pytest.raises(irkit.Error, match="give it with --weights"):
        run(program, np.ones((1, 2), np.float32))
