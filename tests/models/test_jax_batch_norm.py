"""`fold-bn` on the arithmetic that JAX emits for a batch norm."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import irkit
from xla import export

FEATURES = 6

CALLEES = pytest.mark.parametrize("callees", ["", "norm", "layer", "layer norm"])


def convolve(x, kernel):
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)


def batch_norm(x, mean, variance, scale, offset):
    """In f32, whatever the type of `x`."""
    y = (x.astype(jnp.float32) - mean) * (lax.rsqrt(variance + 2**-10) * scale) + offset
    return y.astype(x.dtype)


def model(layer, kernel, statistics, callees, dtype=jnp.float32):
    """`callees` names the parts that are functions of their own."""
    layer = jax.jit(layer) if "layer" in callees else layer
    norm = jax.jit(batch_norm) if "norm" in callees else batch_norm

    def function(x):
        x = layer(x.astype(dtype), jnp.asarray(kernel).astype(dtype))
        return jax.nn.relu(norm(x, *statistics)).astype(jnp.float32)

    return function


@pytest.fixture
def statistics(normal):
    return normal(FEATURES), np.exp(normal(FEATURES)), normal(FEATURES), normal(FEATURES)


@pytest.fixture
def assert_folds(assert_gives):
    def check(function, x, tolerance=1e-4):
        program = irkit.parse(export(function, x, debug_info=True))
        folded, expected = program.apply("fold-bn"), jax.jit(function)(x)
        for name in ("stablehlo.subtract", "stablehlo.rsqrt", "stablehlo.multiply"):
            assert name in str(program)
            assert name not in str(folded)
        assert_gives(program, [x], expected, tolerance)
        assert_gives(folded, [x], expected, tolerance)

    return check


@CALLEES
def test_batch_norm_folds_into_a_convolution(assert_folds, statistics, normal, callees):
    function = model(convolve, normal(3, 3, 4, FEATURES), statistics, callees)
    assert_folds(function, normal(2, 5, 5, 4))


@pytest.mark.parametrize("shape", [(3, FEATURES), (2, 3, FEATURES)])
def test_batch_norm_folds_into_a_dense_layer(assert_folds, statistics, normal, shape):
    # The kernel is square, so that scaling its rows instead of its columns would verify.
    kernel, bias = normal(FEATURES, FEATURES), normal(FEATURES)
    assert_folds(model(lambda x, k: x @ k + bias, kernel, statistics, ""), normal(*shape))


@CALLEES
@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16])
def test_batch_norm_folds_through_the_converts_of_mixed_precision(
    assert_folds, normal, callees, dtype
):
    # With small whole numbers, and factors that are powers of two, no step rounds.
    def whole(*shape):
        return normal(*shape).round().clip(-2, 2)

    variance = np.float32([1, 4, 0.25, 1, 4, 1]) - np.float32(2**-10)
    statistics = whole(FEATURES), variance, np.float32([2, -1, 1, 0.5, 4, -2]), whole(FEATURES)
    function = model(convolve, whole(3, 3, 4, FEATURES), statistics, callees, dtype)
    assert_folds(function, whole(2, 5, 5, 4))


def test_a_fold_in_mixed_precision_costs_no_more_than_rounding(assert_folds, statistics, normal):
    function = model(convolve, normal(3, 3, 4, FEATURES), statistics, "", jnp.bfloat16)
    # Each side rounds its kernel, its sums and its result to 8 bits.
    assert_folds(function, normal(2, 5, 5, 4), tolerance=6 * 2**-9)
