from pathlib import Path

import numpy as np
import pytest

INPUTS = "--input '2xf32=1 2' --input 2xf32=0.5"
CHECKED = """func.func @test() {
  %0 = iree.unfoldable_constant dense<[1.0, 4.0]> : tensor<2xf32>
  %1 = stablehlo.sqrt %0 : tensor<2xf32>
  check.expect_almost_eq_const %1, dense<[1.0, 2.0]> : tensor<2xf32>
  return
}
"""
WRONG = CHECKED.replace("2.0]", "2.001]")


@pytest.mark.parametrize("engine", ["fast", "reference"])
def test_results_are_printed_as_inputs_are_typed(command, engine):
    assert command(f"irkit-run add.mlir {INPUTS} --engine {engine}") == (0, "2xf32=3 5\n", "")


def test_inputs_weights_and_results_may_be_files(command):
    np.save("x.npy", np.float32([1, 2]))
    np.savez("w.npz", b=np.float32([10, 20]))
    assert command("irkit-run add.mlir --weights w.npz --input @x.npy --output @y.npy").status == 0
    np.testing.assert_array_equal(np.load("y.npy"), np.float32([22, 44]), strict=True)


def test_inputs_that_are_not_given_are_seeded_and_it_says_so(command):
    first = command("irkit-run add.mlir")
    assert "seeded random" in first.err
    assert (
        first.out == command("irkit-run add.mlir").out != command("irkit-run add.mlir --seed 1").out
    )


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--expected-output 2xf32=3,5", 0, "matches"),
        ("--expected-output 2xf32=3,5.1", 1, "the worst is [1]: 5.0, expected 5.1"),
        ("--expected-output 2xf32=3,5.1 --atol 0.2", 0, "matches"),
        ("--expected_output 2xf32=3,5.1 --rtol 0.03", 0, "matches"),
        ("--expected-output 2xf32=3,nan", 1, "expected nan"),
        ("--expected-output 1x2xf32=3,5", 1, "the shape is [2], expected [1, 2]"),
        ("--input f32=1", 1, "takes 2 inputs, not 3"),
        ("--function mian", 1, "did you mean 'main'"),
        ("--output y.npy", 2, "did you mean '@y.npy'"),
        ("--engine turbo", 2, "invalid choice"),
    ],
)
def test_the_status_and_the_message_say_what_happened(command, flags, status, message):
    outcome = command(f"irkit-run add.mlir {INPUTS} {flags}")
    assert outcome.status == status
    assert message in outcome.out + outcome.err


def test_a_wrong_shape_points_at_the_argument(command):
    status, _, err = command("irkit-run add.mlir --input 3xf32=0")
    assert status == 1
    assert err.startswith("add.mlir:1:17: error: input 0 (%a) must be 2xf32, not 3xf32")


def test_a_match_of_nothing_finite_is_a_warning(command):
    status, _, err = command("irkit-run add.mlir --input 2xf32=inf --expected-output 2xf32=inf")
    assert (status, "nothing in it is finite" in err) == (0, True)


@pytest.mark.parametrize("engine", ["fast", "reference"])
@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (CHECKED, "PASS -\n1 passed"),
        (WRONG, "FAIL -: line 4: check.expect_almost_eq_const failed"),
        (f"{CHECKED}// -----\n{WRONG}", "FAIL -: line 11"),
        (WRONG.replace("@test", "private @test"), "FAIL -: no check ran"),
        (CHECKED.replace("stablehlo.sqrt", "made.up"), "UNSUPPORTED -: line 3: unknown op"),
        (f"made.up\n// -----\n{WRONG}", "FAIL -: line 6"),
    ],
    ids=["right", "wrong", "second part", "no check", "unknown op", "failure outranks"],
)
def test_only_a_file_whose_checks_ran_and_held_passes(command, engine, text, verdict):
    status, out, _ = command(f"irkit-check - --engine {engine}", text)
    assert out.startswith(verdict)
    assert status == (not verdict.startswith("PASS"))


def test_one_file_does_not_keep_the_next_from_being_checked(command):
    Path("right.mlir").write_text(CHECKED)
    status, out, _ = command("irkit-check absent.mlir right.mlir")
    assert status == 1
    assert out.splitlines()[1:] == ["PASS right.mlir", "1 passed, 1 failed, 0 unsupported"]
