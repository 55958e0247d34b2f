"""Whole models, as JAX exports them with debug info."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

import irkit
from xla import assert_close, export

NHWC = ("NHWC", "HWIO", "NHWC")


@pytest.fixture
def check(assert_gives):
    """Export a function, compare it with XLA in every way, and give the text."""

    def check(function, *inputs):
        text = export(function, *inputs, debug_info=True)
        assert_gives(irkit.parse(text), inputs, jax.tree.leaves(jax.jit(function)(*inputs)))
        return text

    return check


def test_a_convolutional_net_matches_xla(check, normal):
    def layer(x, kernel, strides=(1, 1), **options):
        x = lax.conv_general_dilated(x, kernel, strides, "SAME", dimension_numbers=NHWC, **options)
        return (x - mean) * (scale * lax.rsqrt(variance + 1e-5)) + offset

    def net(image):
        x = jax.nn.relu(layer(image, stem, (2, 2)))
        skip = jax.nn.relu6(layer(x, depthwise, feature_group_count=8))
        x = lax.reduce_window(skip, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
        x = jax.nn.silu(layer(x, dilated, rhs_dilation=(2, 2)))
        x = lax.conv_transpose(x, transposed, (2, 2), "SAME", dimension_numbers=NHWC)
        x = jnp.concatenate([x, skip], axis=-1)
        return x, jax.nn.log_softmax(x.mean((1, 2)) @ classifier)

    mean, scale, offset, variance = normal(8), normal(8), normal(8), np.exp(normal(8))
    stem, depthwise, dilated = normal(3, 3, 3, 8) / 5, normal(3, 3, 1, 8), normal(3, 3, 8, 8) / 8
    transposed, classifier = normal(3, 3, 8, 4) / 8, normal(12, 5)
    check(net, normal(2, 16, 12, 3))


def test_an_attention_encoder_matches_xla(check, normal):
    def encoder(ids, lengths):
        x = jnp.take(table, ids, axis=0) + jnp.sin(jnp.arange(7, dtype=jnp.float32))[:, None]
        for projections, expand, reduce in layers:
            query, key, value = jnp.einsum("btf,rfhd->rbthd", jax.nn.standardize(x), projections)
            mixed = jax.nn.dot_product_attention(query, key, value, key_value_seq_lengths=lengths)
            x += mixed.reshape(x.shape)
            x += jax.nn.gelu(jax.nn.standardize(x) @ expand, approximate=False) @ reduce
        return x

    table = normal(50, 16)
    layers = [(normal(3, 16, 4, 4) / 4, normal(16, 32) / 4, normal(32, 16) / 6) for _ in range(2)]
    ids = np.random.default_rng(0).integers(0, 50, (2, 7), np.int32)
    check(encoder, ids, np.array([7, 4], np.int32))


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_matches_xla(check, normal, reverse):
    def cell(state, x):
        hidden, memory = state
        keep, write, read, new = jnp.split(jnp.concatenate([x, hidden], 1) @ kernel, 4, axis=1)
        memory = jax.nn.sigmoid(keep) * memory + jax.nn.sigmoid(write) * jnp.tanh(new)
        # The state before the step is the output, so the loop must not overwrite it too soon.
        return (jax.nn.sigmoid(read) * jnp.tanh(memory), memory), hidden

    def lstm(hidden, xs):
        return lax.scan(cell, (hidden, jnp.zeros_like(hidden)), xs, reverse=reverse)

    kernel = normal(10, 24) / 2
    assert "stablehlo.while" in check(lstm, normal(3, 6), normal(9, 3, 4))


def test_a_gradient_matches_xla(check, normal):
    def loss(kernel, table, image, labels):
        x = lax.conv_general_dilated(image, kernel, (2, 2), "SAME", dimension_numbers=NHWC)
        x = lax.reduce_window(
            jax.nn.relu(x), -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID"
        )
        logits = x.reshape(3, -1) @ table[np.array([4, 0, 4, 2])].T
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()

    inputs = normal(3, 3, 2, 4) / 4, normal(5, 16) / 4, normal(3, 8, 8, 2), np.int32([1, 3, 0])
    text = check(jax.value_and_grad(loss, argnums=(0, 1, 2)), *inputs)
    assert "stablehlo.select_and_scatter" in text
    assert "stablehlo.scatter" in text


def test_dropout_with_a_typed_key_drops_what_xla_drops(assert_gives, normal):
    def dropout(key, x):
        for part in jax.random.split(key):
            x = jnp.where(jax.random.bernoulli(part, np.float32(0.75), x.shape), x / 0.75, 0)
        return x

    key, x = jax.random.key(7), normal(6, 33)
    expected = jax.jit(dropout)(key, x)
    assert 0.3 < np.mean(expected == 0) < 0.6
    program = irkit.parse(export(dropout, key, x, debug_info=True))
    assert_gives(program, [np.asarray(jax.random.key_data(key)), x], expected)


def sharded_layer(mesh):
    def layer(x, kernel):
        by_both = NamedSharding(mesh, PartitionSpec("data", "model"))
        return jnp.tanh(lax.with_sharding_constraint(x @ kernel, by_both)).sum(1)

    specs = PartitionSpec("data"), PartitionSpec(None, "model")
    return jax.jit(layer, in_shardings=[NamedSharding(mesh, spec) for spec in specs])


def test_a_sharded_function_matches_xla(assert_gives, normal):
    layer = sharded_layer(Mesh(np.array(jax.devices()[:1]).reshape(1, 1), ("data", "model")))
    inputs = normal(8, 5), normal(5, 6)
    text = layer.lower(*inputs).as_text(debug_info=True)
    assert "sdy.sharding_constraint" in text
    assert_gives(irkit.parse(text), inputs, layer(*inputs))


def test_a_function_sharded_over_eight_devices_runs_on_one(run, normal):
    layer = sharded_layer(AbstractMesh((4, 2), ("data", "model")))
    x, kernel = normal(8, 5), normal(5, 6)
    text = layer.trace(x, kernel).lower(lowering_platforms=("cpu",)).as_text(debug_info=True)
    assert "mhlo.num_partitions = 8" in text
    assert_close(run(irkit.parse(text), x, kernel), np.tanh(x @ kernel).sum(1))


@pytest.fixture
def symbolic(normal):
    """A classifier, and its export for any batch size on either of two platforms."""

    @jax.jit
    def classify(image):
        x = lax.conv_general_dilated(image, kernel, (2, 2), "SAME", dimension_numbers=NHWC)
        x = jax.nn.relu(x + bias).reshape(image.shape[0], -1) @ classifier
        return jax.nn.softmax(x - x.mean(0) / 2)

    kernel, bias, classifier = normal(3, 3, 2, 4) / 4, normal(4), normal(36, 5) / 6
    image = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 6, 6, 2"), np.float32)
    exported = jax.export.export(classify, platforms=["cuda", "cpu"])(image)
    return classify, irkit.parse(exported.mlir_module())


def test_one_callable_takes_any_size_of_a_symbolic_batch(symbolic, normal):
    classify, program = symbolic
    compiled = program.compile()
    for batch in (1, 5, 2, 5):
        image = normal(batch, 6, 6, 2)
        expected = np.asarray(classify(image))
        assert_close(program.run(image), expected, 1e-4)
        assert_close(compiled(image), expected, 1e-4)


def test_xla_runs_a_symbolic_batch_once_it_is_refined(symbolic, assert_gives, normal):
    classify, program = symbolic
    refined, image = program.apply('refine-shapes{inputs="3x6x6x2xf32"}'), normal(3, 6, 6, 2)
    # XLA, unlike irkit, must be told which of the platforms it is.
    assert_gives(refined, [np.int64(1), image], classify(image))


def test_a_symbolic_batch_refuses_the_size_that_jax_rules_out(symbolic, run, normal):
    with pytest.raises(irkit.Error, match="Expected value >= 1 for dimension variable 'b'"):
        run(symbolic[1], normal(0, 6, 6, 2))
