import numpy as np
import pytest
from jax import lax

from rewriting import counts, normal, rewritten

ZERO = np.float32(0)
NONE = (0, 0, 0)


def amounts(rng, least=0):
    """Low, high and interior, for two axes."""
    return [(*rng.integers(least, 3, 2).tolist(), int(rng.integers(2))) for _ in range(2)]


@pytest.mark.parametrize("seed", range(8))
def test_a_convolution_takes_a_pad_with_zero(seed):
    rng = np.random.default_rng(seed)
    channels, inner, outer = 1 + seed % 2, amounts(rng), amounts(rng, -1)
    kernel = normal(rng, 2, channels, 3, 2)
    edges, spacing = [axis[:2] for axis in outer], [axis[2] + 1 for axis in outer]

    def convolve(x):
        padded = lax.pad(x, ZERO, [NONE, NONE, *inner])
        return lax.conv_general_dilated(padded, kernel, (1, 2), edges, spacing)

    assert not counts(rewritten("fold-pads", convolve, normal(rng, 1, channels, 7, 5)))["pad"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("combine", "initial"), [(lax.add, 0), (lax.min, np.inf), (lax.max, 0.5)])
def test_a_pool_takes_a_pad_with_its_initial_value(combine, initial, seed):
    rng = np.random.default_rng(seed)
    inner, fill = [(low % 2, high % 2, gap) for low, high, gap in amounts(rng)], np.float32(initial)

    def pool(x):
        padded = lax.pad(x, fill, inner)
        return lax.reduce_window(padded, fill, combine, (3, 3), (2, 1), [(1, 0), (0, 1)])

    assert not counts(rewritten("fold-pads", pool, normal(rng, 5, 7)))["pad"]


@pytest.mark.parametrize("seed", range(16))
def test_two_pads_become_one_unless_the_second_refills_a_crop(seed):
    rng = np.random.default_rng(seed)
    inner, outer = amounts(rng, -1), amounts(rng, -2)

    def twice(x):
        return lax.pad(lax.pad(x, np.float32(3), inner), np.float32(3), outer)

    refills = ((np.array(inner) < 0) & (np.array(outer) > 0)).any()
    assert counts(rewritten("fold-pads", twice, normal(rng, 7, 9)))["pad"] == 1 + refills
