"""Convolution against XLA. The elements are small integers, so the results must be equal."""

import functools

import ml_dtypes
import numpy as np
import pytest

import irkit
from builder import Builder, small_integers
from xla import run_on_xla


def _arranged(rng, labels, sizes, *, shuffle):
    order = rng.permutation(len(labels)) if shuffle else range(len(labels))
    return f"[{', '.join(labels[i] for i in order)}]", [sizes[i] for i in order]


def _axis(rng):
    """One spatial axis, along which the window has at least one place."""
    while True:
        size, window, stride, lhs_gap, rhs_gap = rng.integers(1, [8, 4, 4, 3, 3]).tolist()
        low, high = rng.integers(-2, 3, 2).tolist()
        room = low + (size - 1) * lhs_gap + high - (window - 1) * rhs_gap
        if room >= 0 and min(low, high) + size > 0:
            return size, window, room // stride + 1, stride, [low, high], lhs_gap, rhs_gap


@functools.cache
def random_case(seed, dtype=np.float32):
    rng, rank = np.random.default_rng(seed), seed % 4
    axes = [_axis(rng) for _ in range(rank)]
    sizes, windows, places, strides, pads, lhs_gaps, rhs_gaps = (
        [axis[field] for axis in axes] for field in range(7)
    )
    feature_groups, batch_groups = groups = [(1, 1), (1, 1), (2, 1), (3, 1), (1, 2)][seed % 5]
    batch, inputs, outputs = rng.integers(1, 4, 3).tolist()
    outputs *= feature_groups * batch_groups
    digits = list(map(str, range(rank)))
    (lhs, image_shape), (rhs, kernel_shape), (out, shape) = (
        _arranged(rng, labels, extents, shuffle=rng.random() < 0.6)
        for labels, extents in (
            (["b", *digits, "f"], [batch * batch_groups, *sizes, inputs * feature_groups]),
            ([*digits, "i", "o"], [*windows, inputs, outputs]),
            (["b", *digits, "f"], [batch, *places, outputs]),
        )
    )
    image, kernel = (small_integers(rng, s, dtype) for s in (image_shape, kernel_shape))
    reversal = str((rng.random(rank) < 0.3).tolist()).lower()
    window = (
        f"stride = {strides}, pad = {pads}, lhs_dilate = {lhs_gaps}, rhs_dilate = {rhs_gaps},"
        f" reverse = {reversal}"
    )
    b = Builder()
    operands = b.argument(image), b.argument(kernel, "kernel")
    text = b.text(
        b.convolution(*operands, shape, f"{lhs}x{rhs}->{out}", window * (rank > 0), groups)
    )
    return text, image, kernel, run_on_xla(text, image, kernel)[0]


@pytest.mark.parametrize("seed", range(60))
def test_any_configuration_matches_xla(run, seed):
    text, image, kernel, expected = random_case(seed)
    program = irkit.parse(text)
    np.testing.assert_array_equal(run(program, image, kernel), expected, strict=True)
    np.testing.assert_array_equal(run(program.bind({"kernel": kernel}), image), expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float16, ml_dtypes.bfloat16, np.int32])
def test_other_element_types_match_xla(run, dtype):
    text, image, kernel, expected = random_case(22, dtype)
    assert expected.any()
    np.testing.assert_array_equal(run(irkit.parse(text), image, kernel), expected, strict=True)


@pytest.mark.parametrize("seed", range(20))
def test_a_trip_through_the_2020_spelling_loses_no_attribute(seed):
    program = irkit.parse(random_case(seed)[0])
    assert irkit.parse(program.text("xla_hlo")).text("stablehlo") == program.text("stablehlo")


@pytest.mark.parametrize(
    ("batch", "side", "size"), [(1, 75, 3), (7, 30, 3), (2, 9, 1)], ids=["lines", "images", "1x1"]
)
def test_an_image_of_several_tiles_matches_xla(run, batch, side, size):
    rng = np.random.default_rng(0)
    image, kernel = (
        small_integers(rng, (batch, side, side, 32)),
        small_integers(rng, (size, size, 32, 4)),
    )
    b, pad = Builder(), [[size // 2] * 2] * 2
    shape = (batch, side, side, 4)
    text = b.text(
        b.convolution(b.argument(image), b.constant(kernel), shape, window=f"pad = {pad}")
    )
    np.testing.assert_array_equal(run(irkit.parse(text), image), run_on_xla(text, image)[0])


@pytest.mark.parametrize(
    ("image_shape", "shape"),
    [((0, 4, 4, 2), (0, 2, 2, 3)), ((1, 2, 4, 2), (1, 0, 2, 3)), ((1, 4, 4, 0), (1, 2, 2, 3))],
    ids=["no images", "window too large", "no features"],
)
def test_an_empty_sum_is_zero(run, image_shape, shape):
    image, kernel = np.ones(image_shape, np.float32), np.ones((3, 3, image_shape[3], 3), np.float32)
    b = Builder()
    program = irkit.parse(b.text(b.convolution(b.argument(image), b.argument(kernel), shape)))
    np.testing.assert_array_equal(run(program, image, kernel), np.zeros(shape, "f4"), strict=True)
