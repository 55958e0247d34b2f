import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax

import irkit
from xla import assert_close, export, run_on_xla


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(0).normal(size=shape).astype(dtype)


def digits(*shape, dtype=np.int32):
    return np.random.default_rng(1).integers(0, 10, shape).astype(dtype)


def ours_and_xlas(run, function, *inputs):
    text = export(function, *inputs, debug_info=True)
    program = irkit.parse(text)
    return run(program, *inputs), run_on_xla(str(program), *inputs)[0]


def last_nonzero(earlier, later):
    """Associative, but not commutative."""
    return lax.select(later != 0, later, earlier)


@pytest.mark.parametrize(
    ("reducer", "initial", "dtype"),
    [
        (lax.add, 0, np.int8),
        (lax.mul, 1, np.uint16),
        (lax.max, 0, np.uint64),
        (lax.min, 100, ml_dtypes.bfloat16),
        (lax.bitwise_and, True, np.bool_),
        (lax.bitwise_or, 0, np.int32),
        (lax.bitwise_xor, 0, np.uint8),
    ],
)
def test_known_reducers_agree_with_xla(run, reducer, initial, dtype):
    x = digits(3, 4, 5, dtype=dtype)
    ours, xlas = ours_and_xlas(run, lambda x: lax.reduce(x, dtype(initial), reducer, (2, 0)), x)
    np.testing.assert_array_equal(ours, xlas, strict=True)


@pytest.mark.parametrize("length", [5, 77])
def test_argmax_takes_the_first_maximum_or_nan(run, length):
    x = digits(3, length, dtype=np.float32)
    x[1, [2, 4]] = np.nan
    program = irkit.parse(export(lambda x: jnp.argmax(x, 1), x, debug_info=True))
    np.testing.assert_array_equal(run(program, x), np.argmax(x, 1))


@pytest.mark.parametrize("length", [0, 1, 32, 33, 100])
def test_a_reducer_meets_the_elements_in_order(length):
    x = np.where(digits(40, length) == 0, np.arange(1, length + 1), 0)
    program = irkit.parse(export(lambda x: lax.reduce(x, 0, last_nonzero, (1,)), x))
    np.testing.assert_array_equal(program.run(x), x.max(1, initial=0))


@pytest.mark.parametrize(("dtype", "count"), [(ml_dtypes.bfloat16, 2**12), (np.float32, 2**18)])
def test_a_long_sum_does_not_drift(dtype, count):
    x = np.full((count, 2), 0.1, dtype)
    program = irkit.parse(export(lambda x: lax.reduce(x, dtype(0), lax.add, (0,)), x))
    np.testing.assert_array_equal(program.run(x), x[0] * dtype(count))


@pytest.mark.parametrize(("function", "signs"), [(jnp.max, [0, 0, 1]), (jnp.min, [1, 1, 1])])
def test_minus_zero_is_less_than_zero(function, signs):
    x = np.float32([[0.0, -0.0], [-0.0, 0.0], [-0.0, -0.0]])
    result = irkit.parse(export(lambda x: function(x, 1), x)).run(x)
    assert np.signbit(result).tolist() == signs


def sum_of(input, initial, total, result):
    return irkit.parse(f"""
      func.func @main(%x: tensor<{input}>, %initial: tensor<{initial}>) -> tensor<{result}> {{
        %0 = stablehlo.reduce(%x init: %initial) across dimensions = [0]
            : (tensor<{input}>, tensor<{initial}>) -> tensor<{result}>
          reducer(%a: tensor<{total}>, %b: tensor<{total}>) {{
            %1 = stablehlo.add %a, %b : tensor<{total}>
            stablehlo.return %1 : tensor<{total}>
          }}
        return %0 : tensor<{result}>
      }}""")


def test_a_sum_is_kept_in_the_regions_type(run):
    assert run(sum_of("3xi8", "i8", "i32", "i32"), np.int8([100] * 3), np.int8(7)) == 307


def test_a_region_on_slices_is_read_but_not_run():
    program = sum_of("3x2xf32", "2xf32", "2xf32", "2xf32")
    with pytest.raises(irkit.Error, match="no meaning on whole slices"):
        program.run(normal(3, 2), normal(2))


@pytest.mark.parametrize(
    ("sizes", "strides", "padding", "base_dilation", "dilation"),
    [
        ((2, 3), (2, 1), ((1, 0), (2, 2)), (2, 1), (1, 2)),
        ((7, 6), (1, 2), ((3, 3), (0, -1)), (1, 2), (2, 1)),
        ((13, 20), (1, 1), ((0, 0), (0, 0)), (1, 1), (1, 1)),
        ((6, 6), (7, 13), ((0, 0), (2, 4)), (1, 1), (1, 2)),
        ((14, 3), (1, 1), ((0, 0), (0, 0)), (1, 1), (1, 1)),
    ],
)
@pytest.mark.parametrize("reducer", [lax.add, last_nonzero])
def test_windows_agree_with_xla(reducer, sizes, strides, padding, base_dilation, dilation):
    def pool(x):
        zero = np.int32(0)
        return lax.reduce_window(x, zero, reducer, sizes, strides, padding, base_dilation, dilation)

    x = digits(13, 20) * (normal(13, 20) > 1)
    np.testing.assert_array_equal(*ours_and_xlas(irkit.Program.run, pool, x), strict=True)


def test_a_long_cumulative_sum_is_right(run):
    x = digits(100_003, dtype=np.float32)
    np.testing.assert_array_equal(run(irkit.parse(export(jnp.cumsum, x)), x), np.cumsum(x))


@pytest.mark.parametrize(("size", "stride"), [(3, 2), (2, 3), (7, 1)])
def test_the_gradient_of_a_max_pool_agrees_with_xla(run, size, stride):
    def loss(x):
        pooled = lax.reduce_window(x, -np.inf, lax.max, (size, size), (stride, stride), "SAME")
        return (pooled**2).sum()

    x = digits(9, 10, dtype=np.float32)
    np.testing.assert_array_equal(*ours_and_xlas(run, jax.grad(loss), x))


def scatter_program(places):
    return irkit.parse(f"""
      func.func @main(%x: tensor<4xi32>, %source: tensor<{places}xi32>) -> tensor<4xi32> {{
        %one = stablehlo.constant dense<1> : tensor<i32>
        %0 = "stablehlo.select_and_scatter"(%x, %source, %one) ({{
        ^bb0(%a: tensor<i32>, %b: tensor<i32>):
          %1 = stablehlo.compare LE, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %1 : tensor<i1>
        }}, {{
        ^bb0(%a: tensor<i32>, %b: tensor<i32>):
          %1 = stablehlo.multiply %a, %b : tensor<i32>
          stablehlo.return %1 : tensor<i32>
        }}) {{window_dimensions = array<i64: 2>, padding = dense<[[2, 1]]> : tensor<1x2xi64>}}
          : (tensor<4xi32>, tensor<{places}xi32>, tensor<i32>) -> tensor<4xi32>
        return %0 : tensor<4xi32>
      }}""")


def test_padding_is_never_selected(run):
    # The windows select nothing, and then the elements 0, 1, 1, 2 and 3.
    result = run(scatter_program(6), np.int32([9, 4, 6, 6]), np.int32([2, 3, 5, 7, 11, 13]))
    assert result.tolist() == [3, 5 * 7, 11, 13]


def test_a_source_of_the_wrong_dynamic_size_is_refused():
    with pytest.raises(irkit.Error, match=r"source must have shape \[6\], not \[2\]"):
        scatter_program("?").run(digits(4), digits(2))


def test_map_applies_its_region_to_each_element(run):
    program = irkit.parse("""
      func.func @main(%x: tensor<2x3xi32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
        %0 = "stablehlo.map"(%x, %y) ({
        ^bb0(%a: tensor<i32>, %b: tensor<f32>):
          %1 = stablehlo.convert %a : (tensor<i32>) -> tensor<f32>
          %2 = stablehlo.subtract %1, %b : tensor<f32>
          stablehlo.return %2 : tensor<f32>
        }) {dimensions = array<i64: 0, 1>} : (tensor<2x3xi32>, tensor<2x3xf32>) -> tensor<2x3xf32>
        return %0 : tensor<2x3xf32>
      }""")
    x, y = digits(2, 3), normal(2, 3)
    assert_close(run(program, x, y), x.astype(np.float32) - y)


def test_a_region_may_read_a_value_from_outside(run):
    program = irkit.parse("""
      func.func @main(%x: tensor<3xi32>, %y: tensor<i32>) -> tensor<3xi32> {
        %step = stablehlo.negate %y : tensor<i32>
        %0 = "stablehlo.map"(%x) ({
        ^bb0(%a: tensor<i32>):
          %1 = stablehlo.add %a, %step : tensor<i32>
          stablehlo.return %1 : tensor<i32>
        }) {dimensions = array<i64: 0>} : (tensor<3xi32>) -> tensor<3xi32>
        return %0 : tensor<3xi32>
      }""")
    assert run(program, np.int32([1, 2, 3]), np.int32(10)).tolist() == [-9, -8, -7]
