"""Pads and pools against XLA. The elements are small integers, so the results must be equal."""

import functools

import numpy as np
import pytest

import irkit
from builder import Builder, small_integers
from xla import run_on_xla


@functools.cache
def pad_case(seed):
    rng, rank = np.random.default_rng(seed), 1 + seed % 3
    x = small_integers(rng, rng.integers(4, 7, rank), np.int32 if seed % 4 == 0 else np.float32)
    b = Builder()
    low, high = rng.integers(-2, 4, (2, rank))
    interior = rng.integers(0, 3, rank) * (seed % 2)
    text = b.text(b.pad(b.argument(x), b.constant(np.array(9, x.dtype)), low, high, interior))
    return text, x, run_on_xla(text, x)[0]


@functools.cache
def pool_case(seed):
    rng, rank = np.random.default_rng(seed), 1 + seed % 4
    reducer, initial = [
        ("maximum", -np.inf),
        ("minimum", np.inf),
        ("add", 0),
        ("maximum", 1),
        ("multiply", 1),
    ][seed % 5]
    x = rng.choice(np.float32([-2, -1, 1, 2, 4]), rng.integers(6, 9, rank))
    sizes, strides, base_gaps, gaps = rng.integers(1, [[4], [4], [2 + seed % 2], [3]], (4, rank))
    padding = rng.integers([-1, 0], 3, (rank, 2))
    room = (np.array(x.shape) - 1) * base_gaps + padding.sum(1) - (sizes - 1) * gaps
    b = Builder()
    pooled = b.pool(
        reducer,
        b.argument(x),
        b.constant(np.array(initial, np.float32)),
        room // strides + 1,
        padding.tolist(),
        window_dimensions=sizes,
        window_strides=strides,
        base_dilations=base_gaps,
        window_dilations=gaps,
    )
    return b.text(pooled), x, run_on_xla(b.text(pooled), x)[0]


@pytest.mark.parametrize("seed", range(20))
def test_any_pad_matches_xla(run, seed):
    text, x, expected = pad_case(seed)
    np.testing.assert_array_equal(run(irkit.parse(text), x), expected, strict=True)


@pytest.mark.parametrize("seed", range(30))
def test_any_pool_matches_xla(run, seed):
    text, x, expected = pool_case(seed)
    np.testing.assert_array_equal(run(irkit.parse(text), x), expected, strict=True)


def test_a_pad_that_crops_every_element_leaves_its_own_value(run):
    x, b = np.float32([1, 2]), Builder()
    padded = b.pad(b.argument(x), b.constant(np.array(9, np.float32)), [-3], [4], [0])
    assert run(irkit.parse(b.text(padded)), x).tolist() == [9, 9, 9]


def test_a_max_pool_keeps_a_nan(run):
    x, b = np.float32([1, np.nan, 2, 3]), Builder()
    lowest = b.constant(np.array(-np.inf, np.float32))
    pooled = b.pool("maximum", b.argument(x), lowest, [3], [[0, 0]], window_dimensions=[2])
    np.testing.assert_array_equal(run(irkit.parse(b.text(pooled)), x), [np.nan, np.nan, 3])
