import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from rewriting import counts, normal, rewritten


def shuffled(rng, array):
    """The array with its axes in a random order, and the transpose that restores it."""
    order = rng.permutation(array.ndim)
    return array.transpose(order), np.argsort(order).tolist()


@pytest.mark.parametrize("seed", range(6))
def test_a_convolution_takes_the_transposes_on_all_three_sides(seed):
    rng = np.random.default_rng(seed)
    image, image_order = shuffled(rng, normal(rng, 2, 1 + seed % 3, 5, 7))
    kernel, kernel_order = shuffled(rng, normal(rng, 4, 1 + seed % 3, 3, 2))
    order = rng.permutation(4).tolist()

    def convolve(x, k):
        y = lax.conv(x.transpose(image_order), k.transpose(kernel_order), (1, 2), "SAME")
        return y.transpose(order)

    assert not counts(rewritten("fold-transposes", convolve, image, kernel))["transpose"]


@pytest.mark.parametrize("order", list(itertools.permutations(range(4)))[1::2], ids=str)
def test_a_dot_takes_the_transposes_that_keep_its_batch_in_front(order):
    rng = np.random.default_rng(order)
    lhs, lhs_order = shuffled(rng, normal(rng, 2, 3, 5, 7))
    rhs, rhs_order = shuffled(rng, normal(rng, 2, 3, 7, 1))

    def product(a, b):
        axes = (((3,), (2,)), ((0, 1), (0, 1)))
        return lax.dot_general(a.transpose(lhs_order), b.transpose(rhs_order), axes).transpose(
            order
        )

    program = rewritten("fold-transposes", product, lhs, rhs)
    assert counts(program)["transpose"] == (set(order[:2]) != {0, 1})


@pytest.mark.parametrize("seed", range(4))
def test_transposes_cancel_across_a_graph_of_elementwise_ops(seed):
    rng = np.random.default_rng(seed)
    order = [(1, 2, 0), (2, 0, 1), (0, 2, 1), (2, 1, 0)][seed]
    first, second = normal(rng, 2, 3, 5, 7)
    bias = normal(rng, *first.transpose(order).shape[1:])

    def gated(a, b):
        y = a.transpose(order) + bias
        z = jnp.tanh(y) * y - b.transpose(order)
        return z.transpose(np.argsort(order)), jnp.sin(z).transpose(order)

    program = rewritten("fold-transposes", gated, first, second)
    assert counts(program)["transpose"] == (seed < 2)
