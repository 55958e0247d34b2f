"""Slices, concatenation, reversal, iota, and the ops whose sizes are values."""

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax

import irkit
from irkit.transforms.refine_shapes import RefineShapes
from xla import export, run_on_xla

X = np.arange(20, dtype=np.float32).reshape(4, 5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: lax.slice(x, (1, 0), (4, 5), (2, 3)),
        lambda x: lax.concatenate([x, x[:, :0], -x[:, :2]], 1),
        lambda x: lax.rev(x, (1, 0)),
        lambda x: x + lax.broadcasted_iota(np.float32, (4, 5), 0),
        lambda x: lax.dynamic_slice(x, (x[0, 1].astype(int), x[3, 3].astype(int)), (2, 2)),
        lambda x: lax.dynamic_update_slice(x, -x[:2, :3], (x[1, 1].astype(int), 1)),
        lambda x: jnp.diag(x),
    ],
)
def test_results_and_printed_text_agree_with_xla(function, run):
    program = irkit.parse(export(function, X))
    np.testing.assert_array_equal(run(program, X), run_on_xla(str(program), X)[0], strict=True)


def of_one_op(arguments, op, result):
    """`op` ends where its signature begins."""
    parameters = ", ".join(f"%{name}: tensor<{type}>" for name, type in arguments.items())
    types = ", ".join(f"tensor<{type}>" for type in arguments.values())
    return irkit.parse(f"""func.func @main({parameters}) -> tensor<{result}> {{
      %r = {op} : ({types}) -> tensor<{result}>
      return %r : tensor<{result}>
    }}""")


@pytest.mark.parametrize(
    ("type", "start", "first"),
    [("i64", np.int64(-3), 0), ("ui64", np.uint64(2**64 - 1), 3), ("i4", ml_dtypes.int4(2), 2)],
)
def test_a_dynamic_slice_moves_until_it_fits(type, start, first, run):
    op = "stablehlo.dynamic_slice %x, %i, sizes = [2]"
    program = of_one_op({"x": "5xf32", "i": type}, op, "2xf32")
    assert run(program, X[0], np.asarray(start)).tolist() == [first, first + 1]


def test_broadcast_adds_leading_axes(run):
    program = of_one_op({"x": "5xf32"}, "stablehlo.broadcast %x, sizes = [2, 1]", "2x1x5xf32")
    assert run(program, X[1]).tolist() == [[X[1].tolist()]] * 2


def test_neither_folding_nor_the_interpreter_expands_a_huge_iota():
    program = irkit.parse("""func.func @main() -> tensor<1x2xi32> {
      %all = stablehlo.iota dim = 1 : tensor<1000000x1000000xi32>
      %few = stablehlo.slice %all [7:8, 5:7] : (tensor<1000000x1000000xi32>) -> tensor<1x2xi32>
      return %few : tensor<1x2xi32>
    }""").apply("fold-constants")
    assert "stablehlo.iota" in str(program)
    assert program.run().tolist() == [[5, 6]]


CONVOLUTION = """"stablehlo.dynamic_conv"(%x, %w, %p) {batch_group_count = 1 : i64,
  feature_group_count = 1 : i64,
  dimension_numbers = #stablehlo.conv<[b, f, 0]x[o, i, 0]->[b, f, 0]>}"""


def test_dynamic_conv_pads_by_its_operand(run):
    program = of_one_op(
        {"x": "1x1x3xf32", "w": "1x1x2xf32", "p": "1x2xi32"}, CONVOLUTION, "1x1x?xf32"
    )
    inputs = np.float32([[[1, 2, 3]]]), np.float32([[[10, 1]]]), np.int32([[2, -1]])
    assert run(program, *inputs).tolist() == [[[0, 1, 12]]]


BOUNDED = "?xf32, #stablehlo.bounds<5>"
RESIZE = "stablehlo.set_dimension_size %x, %n, dim = 0"


@pytest.mark.parametrize(("length", "size", "expected"), [(5, 2, [5, 6]), (2, 3, [5, 6, 0])])
def test_set_dimension_size_cuts_or_extends_within_the_bound(length, size, expected, run):
    program = of_one_op({"x": BOUNDED, "n": "i32"}, RESIZE, BOUNDED)
    assert run(program, X[1, :length], np.int32(size)).tolist() == expected


def test_a_size_that_depends_on_data_stays_dynamic_and_bounded():
    program = of_one_op({"x": "?xf32", "n": "i32"}, RESIZE, BOUNDED).apply(RefineShapes("5xf32"))
    assert f"(tensor<5xf32>, tensor<i32>) -> tensor<{BOUNDED}>" in str(program)


RESHAPE = ({"x": "?xf32", "s": "2xi64"}, "stablehlo.dynamic_reshape %x, %s")


@pytest.mark.parametrize(
    ("program", "inputs", "message"),
    [
        (
            ({"x": "?xf32"}, "stablehlo.slice %x [2:6]", "4xf32"),
            [X[0]],
            "2:6 is no range within a size of 5",
        ),
        (
            ({"x": "?x?xf32", "y": "?x?xf32"}, "stablehlo.concatenate %x, %y, dim = 0", "?x?xf32"),
            [X, X.T],
            "must differ in dimension 0 alone",
        ),
        (
            ({"x": "?xf32", "i": "i32"}, "stablehlo.dynamic_slice %x, %i, sizes = [6]", "6xf32"),
            [X[0], np.int32(0)],
            r"\[6\] must fit in \[5\]",
        ),
        (({"x": "5xf32", "n": "i32"}, RESIZE, BOUNDED), [X[0], np.int32(6)], "from 0 to 5, not 6"),
        ((*RESHAPE, "?x?xf32"), [X[0], np.int64([2, 3])], "differ in their number of elements"),
        ((*RESHAPE, "?x?xf32"), [X[0], np.int64([-1, -5])], "must not be negative"),
        ((*RESHAPE, "?x5xf32"), [X[0], np.int64([5, 1])], "its sizes give a tensor<5x1xf32>"),
        (
            ({"s": "2xi64"}, "stablehlo.dynamic_iota %s, dim = 0", "?x?xi32"),
            [np.int64([2, 2**62])],
            "needs more memory",
        ),
    ],
)
def test_sizes_that_the_types_left_open_are_checked_at_run_time(program, inputs, message):
    with pytest.raises(irkit.Error, match=message):
        of_one_op(*program).run(*inputs)
