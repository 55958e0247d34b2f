"""Each algorithm against the reference interpreter, on random shapes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from jax import lax

import irkit
from irkit.interpreters.engine import blas
from xla import assert_close, export

LAYOUTS = [("NHWC", "HWIO", "NHWC"), ("NCHW", "OIHW", "NCHW"), ("HWNC", "IHWO", "CNWH")]


def normal(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def arranged(array, source, target):
    return np.ascontiguousarray(array.transpose([source.index(axis) for axis in target]))


def check(algorithm, function, weights, *inputs, rng):
    """With the weights as constants or as an argument, on one thread or on several."""
    if rng.random() < 0.3:
        program, inputs = irkit.parse(export(function, weights, *inputs)), (weights, *inputs)
    else:
        program = irkit.parse(export(lambda *inputs: function(weights, *inputs), *inputs))
    lowered = program.apply(f"lower-to-dispatch{{force={algorithm}}}")
    assert f'algorithm = "{algorithm}"' in lowered.text(elide_above=1)
    compiled = lowered.compile(threads=int(rng.integers(1, 4)))
    for _ in range(2):  # the second call finds the buffers dirty
        assert_close(compiled(*inputs), program.run(*inputs), 2e-5)
        inputs = [array[::-1].copy() for array in inputs]


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    "algorithm",
    [
        *("matmul", "im2col", "winograd2", "winograd4", "depthwise"),
        *("matmul-blocked", "im2col-blocked", "winograd2-blocked", "winograd4-blocked"),
    ],
)
def test_a_convolution_algorithm_matches_the_reference(algorithm, seed):
    rng, family = np.random.default_rng(seed), algorithm.split("-")[0].rstrip("24")
    inputs, outputs = (int(size) for size in rng.choice([1, 3, 17, 48, 64, 160], 2))
    window = {"matmul": (1, 1), "winograd": (3, 3)}.get(family) or rng.integers(1, 5, 2).tolist()
    padding = [(0, 0)] * 2 if family == "matmul" else rng.integers(-1, 4, (2, 2)).tolist()
    if family == "winograd" and seed % 4:  # with more padding it leaves the work to im2col
        padding = np.minimum(padding, 1).tolist()
    is_free = family in ("im2col", "depthwise")
    strides, dilations, gaps = rng.integers(1, 3 if is_free else 2, (3, 2)).tolist()
    groups = int(rng.choice([1, 1, 2])) if family == "im2col" else 1
    if family == "depthwise":
        groups, inputs, outputs = inputs + 1, 1, 1
    layout = LAYOUTS[0 if family == "matmul" else seed % 3]
    image = normal(rng, rng.integers(1, 4), *rng.integers(9, 24, 2), inputs * groups)
    kernel = arranged(normal(rng, *window, inputs, outputs * groups), "HWIO", layout[1])
    bias = arranged(normal(rng, 1, 1, 1, outputs * groups), "NHWC", layout[2])

    def layer(kernel, x):
        y = lax.conv_general_dilated(x, kernel, strides, padding, gaps, dilations, layout, groups)
        return jnp.maximum(y + bias, -1.0)

    check(algorithm, layer, kernel, arranged(image, "NHWC", layout[0]), rng=rng)


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize(
    ("algorithm", "seed"),
    [
        *(("im2col-transposed", n) for n in range(10)),
        *(("depthwise-gradient", n) for n in (0, 1, 4, 9)),
    ],
)
def test_the_gradient_of_a_kernel_matches_the_reference(algorithm, seed):
    rng, rank = np.random.default_rng(seed), 1 if seed == 9 else 2
    layout = (("NWC", "WIO", "NWC"), LAYOUTS[seed % 2])[rank - 1]
    strides, dilations, window = rng.integers(1, (3, 3, 4), (rank, 3)).T.tolist()
    padding = rng.integers(-1, 3, (rank, 2)).tolist()
    # Parts of several images, parts of one image, and so many parts that they are added in f64.
    batch, side, inputs = [(5, 9, 3), (7, 19, 50), (2, 70, 2), (41, 66, 2)][seed % 4]
    image = normal(rng, batch, *[side] * rank, inputs)
    kernel = normal(rng, *window, inputs, int(rng.choice([1, 20, 48])))
    if (groups := inputs if algorithm.startswith("depthwise") else 1) > 1:
        kernel = normal(rng, *window, 1, groups)
    if rank == 2:
        image, kernel = arranged(image, "NHWC", layout[0]), arranged(kernel, "HWIO", layout[1])

    def layer(x, kernel):
        return lax.conv_general_dilated(
            x, kernel, strides, padding, None, dilations, layout, groups
        )

    def gradient(error, x):
        return jax.vjp(lambda kernel: layer(x, kernel), kernel)[1](error)[0]

    error = normal(rng, *jax.eval_shape(layer, image, kernel).shape)
    check(algorithm, gradient, error, image, rng=rng)


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize("size", [4, 7])
def test_a_deep_convolution_of_few_pixels_is_exact_on_integers(size):
    """It is summed in parts of its depth."""
    rng = np.random.default_rng(0)
    x, kernel = (np.round(2 * normal(rng, *s)) for s in [(1, size, size, 320), (3, 3, 320, 96)])

    def layer(x):
        return lax.conv_general_dilated(x, kernel, (1, 1), "SAME", None, None, LAYOUTS[0])

    program = irkit.parse(export(layer, x))
    for threads in (1, 2):
        actual = program.compile(threads=threads, force="im2col-blocked")(x)
        np.testing.assert_array_equal(actual, layer(x))


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize("formula", ["mk,kn->mn", "mk,nk->mn", "bmk,bkn->bmn"])
@pytest.mark.parametrize(
    ("m", "k", "n"), [(2, 256, 256), (16, 1100, 200), (31, 300, 128), (515, 130, 200)]
)
def test_rows_times_an_argument_are_exact_on_integers(formula, m, k, n, monkeypatch):
    monkeypatch.setattr(blas, "kernel_name", lambda: "SkylakeX")
    rng, sizes = np.random.default_rng(0), {"b": 2, "m": m, "k": k, "n": n}
    shapes = ([sizes[axis] for axis in axes] for axes in formula.split("->")[0].split(","))
    x, w = (np.round(4 * normal(rng, *shape)) for shape in shapes)
    program = irkit.parse(export(lambda x, w: jnp.einsum(formula, x, w), x, w))
    for threads in (1, 2):
        actual = program.compile(threads=threads)(x, w)
        np.testing.assert_array_equal(actual, np.einsum(formula, x, w))


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize(
    ("seed", "dtype"), [(0, jnp.bfloat16), (1, jnp.float16), (2, jnp.bfloat16)]
)
@pytest.mark.parametrize(
    "algorithm", ["matmul", "im2col", "winograd4-blocked", "depthwise", "gemm"]
)
def test_a_product_of_narrow_floats_is_summed_in_f32(algorithm, seed, dtype):
    rng, groups = np.random.default_rng(seed), 16 if algorithm == "depthwise" else 1
    side = 1 if algorithm == "matmul" else 3

    def layer(kernel, x):
        wide = {"preferred_element_type": jnp.float32}
        if algorithm == "gemm":
            return jnp.matmul(x, kernel[0, 0], **wide)
        return lax.conv_general_dilated(
            x, kernel, (1, 1), "SAME", None, None, LAYOUTS[0], groups, **wide
        )

    kernel, image = normal(rng, side, side, 16 // groups, 16), normal(rng, 2, 9, 11, 16)
    check(algorithm, layer, kernel.astype(dtype), image.astype(dtype), rng=rng)


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize("algorithm", ["gemm", "gemm-blocked"])
@pytest.mark.parametrize(
    "formula",
    [
        *("mk,kn->mn", "km,nk->mn", "amk,kn->amn", "bmk,bkn->bmn", "mbk,nkb->bmn", "k,kn->n"),
        *("mk,k->m", "k,k->", "m,n->mn", "mka,akn->mn", "mk,kan->man", "kma,kn->man"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_dot_algorithm_matches_the_reference(algorithm, formula, seed):
    rng = np.random.default_rng([seed, len(formula)])
    sizes = {
        axis: int(rng.choice([1, 7, 96, 701] if axis in "mkn" else [1, 3])) for axis in "abkmn"
    }
    lhs, rhs = (normal(rng, *map(sizes.get, axes)) for axes in formula.split("->")[0].split(","))
    check(algorithm, lambda w, x: jnp.einsum(formula, x, w) + 1, rhs, lhs, rng=rng)


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize("kernel", ["SkylakeX", "Haswell"])
@pytest.mark.parametrize(("depth", "columns"), [(1, 256), (70, 64), (70, 301), (33, 1120)])
def test_a_single_row_times_blocked_weights_is_exact(kernel, depth, columns, monkeypatch):
    monkeypatch.setattr(blas, "kernel_name", lambda: kernel)
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 9, (depth, columns)).astype(np.float32)
    weights[0, 5] = np.inf  # which a row of zeros turns into NaN
    rows = rng.integers(1, 9, (2, 1, depth)).astype(np.float32)
    program = irkit.parse(export(lambda x: jnp.matmul(x, weights), rows[0]))
    for threads in (1, 2):
        compiled = program.compile(threads=threads, force=["gemm-blocked"])
        for row in rows:
            np.testing.assert_array_equal(compiled(row), (row.T * weights).sum(0, keepdims=True))


def layer_norm(x):
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)


CHAINS = {
    "softmax": jax.nn.softmax,
    "layer norm": layer_norm,
    "erf gelu": lambda x: jax.nn.gelu(x, approximate=False),
    "tanh gelu": jax.nn.gelu,
    "silu and clip": lambda x: lax.clamp(np.float32(-0.1), jax.nn.silu(x), np.float32(2)),
    "column mean": lambda x: x - (2 * x).mean(1, keepdims=True),
    "whole sum": lambda x: x / jnp.abs(x).sum(),
    "transposed": lambda x: jnp.exp(x).transpose(2, 0, 1) + 1,
    "reversed in place": lambda x: (y := x * 2) + y[:, ::-1],
    "reshaped transpose": lambda x: x.transpose(1, 0, 2).reshape(-1, x.shape[0]) * 3,
    "concatenated": lambda x: jnp.concatenate([x * 2, x[:, :, ::2]], -1) + 1,
    "padded": lambda x: lax.pad(x, np.float32(5), [(1, 0, 1), (-1, 2, 0), (0, 0, 0)]) * 2,
    "selected": lambda x: jnp.where(x > 0, x, jnp.arange(x.shape[-1], dtype=x.dtype)),
    "max pool": lambda x: lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 2), (1, 2, 1), "SAME"),
    "sum pool": lambda x: lax.reduce_window(x, 0.0, lax.add, (2, 2, 1), (1, 1, 3), "SAME"),
}


@pytest.mark.parametrize("shape", [(1, 2, 3), (3, 50, 33), (5, 257, 384)])
@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_cut_into_tiles_matches_xla(name, shape):
    x = normal(np.random.default_rng(0), *shape)
    program = irkit.parse(export(CHAINS[name], x))
    for threads in (1, 3):
        assert_close(program.compile(threads=threads)(x), np.asarray(CHAINS[name](x)))


@pytest.mark.parametrize("name", ["softmax", "layer norm", "erf gelu"])
def test_a_row_wise_chain_is_one_launch(name):
    program = irkit.parse(export(CHAINS[name], np.ones((4, 16, 64), np.float32)))
    assert str(program.apply("compile")).count("dispatch.launch") == 1


@pytest.mark.parametrize(
    ("function", "exact"), [(lax.erf, scipy.special.erf), (lax.erfc, scipy.special.erfc)]
)
def test_the_error_functions_keep_their_relative_accuracy(function, exact):
    x = np.concatenate([np.linspace(-9, 9, 9001), [np.inf, -np.inf, np.nan]]).astype(np.float32)
    actual = irkit.parse(export(function, x)).compile()(x)
    # Squaring x in f32 loses x * x ULP of the tail's exponential.
    np.testing.assert_allclose(actual, exact(x.astype(np.float64)), rtol=1e-5)
    np.testing.assert_allclose(actual[abs(x) < 2], exact(x[abs(x) < 2].astype(float)), rtol=1e-6)
