"""Programs that JAX exports with symbolic sizes, before and after they are made static."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax

import irkit
from irkit.transforms.refine_shapes import RefineShapes
from xla import assert_close, run_on_xla


def seeded(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(np.float32)


def mlp(x):
    return jax.nn.softmax(jax.nn.relu(x @ seeded(8, 16) + seeded(16)) @ seeded(16, 4))


def convnet(x):
    layout = ("NHWC", "HWIO", "NHWC")
    y = lax.conv_general_dilated(x, seeded(3, 3, 3, 4), (2, 2), "SAME", dimension_numbers=layout)
    y = (y - seeded(4)) * lax.rsqrt(seeded(4) ** 2 + 1) * seeded(1, 4)
    y = lax.reduce_window(jax.nn.relu(y), -np.inf, lax.max, (1, 2, 2, 1), (1, 1, 1, 1), "SAME")
    return y.reshape(y.shape[0], -1) / y.shape[1]


def attention(x):
    batch, length, _ = x.shape
    q, k, v = (h.reshape(batch, length, 2, 4) for h in jnp.split(x @ seeded(8, 24) / 4, 3, -1))
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k)
    scores = jnp.where(jnp.tril(jnp.ones((length, length), bool)), scores, -1e9)
    return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v).reshape(x.shape)


def scan(x):
    def step(state, row):
        state = jnp.tanh(state @ seeded(8, 8) + row)
        return state, state

    return lax.scan(step, jnp.zeros_like(x[0]), x)[1]


def branches(x):
    return lax.cond(x[0, 0] > 0, lambda: x[::-1], lambda: jnp.pad(x[1:], ((0, 1), (0, 0))))


def windows(x):
    return jnp.cumsum(x, 0) + lax.top_k(x.T, x.shape[0])[0].T


def lookups(x):
    rows = jnp.argsort(x[:, 0])
    return x.at[rows // 2].add(x[rows]) + lax.top_k(x, 2)[0].sum()


def padded(x):
    return lax.pad(x, np.float32(1), ((x.shape[0], 1, 1), (0, 0, 0)))


def gradient(x):
    return jax.grad(lambda x: (mlp(x) ** 2).sum())(x)


MODELS = {
    mlp: ("b, 8", (5, 8)),
    convnet: ("b, h, 8, 3", (2, 7, 8, 3)),
    attention: ("b, t, 8", (2, 5, 8)),
    scan: ("t, b, 8", (4, 3, 8)),
    branches: ("2*b, 3", (6, 3)),
    windows: ("b, 3", (4, 3)),
    lookups: ("b, 3", (5, 3)),
    padded: ("b, 3", (2, 3)),
    gradient: ("b, 8", (3, 8)),
}
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: model.__name__)


@functools.cache
def exported(model):
    argument = jax.ShapeDtypeStruct(export.symbolic_shape(MODELS[model][0]), np.float32)
    return irkit.parse(export.export(jax.jit(model))(argument).mlir_module())


@functools.cache
def example(model):
    x = seeded(*MODELS[model][1])
    return x, np.asarray(jax.jit(model)(x))


def refined(program, *shape):
    return program.apply(f'refine-shapes{{inputs="{"x".join(map(str, shape))}xf32"}}')


@each_model
def test_the_reference_interpreter_runs_symbolic_sizes(model):
    x, expected = example(model)
    assert_close(exported(model).run(x), expected)


@each_model
def test_a_refined_program_is_static_and_gives_what_jax_gives(model, run):
    x, expected = example(model)
    program = refined(exported(model), *x.shape)
    for leftover in ("?x", "shape_assertion", "get_dimension_size", "custom_call"):
        assert leftover not in str(program)
    assert_close(run(program, x), expected)


@each_model
def test_xla_runs_a_refined_program(model):
    x, expected = example(model)
    assert_close(run_on_xla(str(refined(exported(model), *x.shape)), x)[0], expected)


def test_refining_twice_changes_nothing_more():
    once = refined(exported(scan), 4, 3, 8)
    assert str(refined(once, 4, 3, 8)) == str(once)


def test_sizes_may_be_given_one_at_a_time():
    x, expected = example(attention)
    half = refined(exported(attention), "?", 5, 8)
    assert "tensor<?x5x8xf32>" in str(half)
    assert_close(half.run(x), expected)
    assert "?x" not in str(refined(half, *x.shape))


def test_a_failed_shape_assertion_is_an_error_with_the_sizes_filled_in():
    with pytest.raises(irkit.Error, match="Division had remainder 1 when computing"):
        refined(exported(branches), 7, 3)


TWO_INPUTS = """
func.func @f(%a: tensor<2xf32>, %b: tensor<?xi32>) -> tensor<?xi32> { return %b : tensor<?xi32> }
func.func @g(%a: tensor<?xf32, #stablehlo.bounds<4>>) { return }
"""


@pytest.mark.parametrize(
    "inputs", ["3xi32", "2xf32, 3xi32", ("tensor<2xf32>", "3xi32"), ("2xf32,3xi32",)]
)
def test_types_are_given_for_all_inputs_or_for_the_dynamic_ones(inputs):
    program = irkit.parse(TWO_INPUTS).apply(RefineShapes(inputs, function="f"))
    assert "%b: tensor<3xi32>) -> tensor<3xi32>" in str(program)


@pytest.mark.parametrize(
    ("inputs", "function", "message"),
    [
        ("3xf32", "f", r"input 1 of @f: a tensor<3xf32> stands where a tensor<\?xi32> is declared"),
        ("3x1xi32", "f", "input 1 of @f: a tensor<3x1xi32> stands where"),
        ("3xf32,3xi32", "f", "input 0 of @f: a tensor<3xf32> stands where a tensor<2xf32>"),
        ((), "f", "@f has 2 inputs, 1 of dynamic shape"),
        ("3xint", "f", "'3xint' is no type of an input"),
        ("5xf32", "g", "exceeds the bounds"),
        ("3xi32", "ff", "no function is named 'ff'; did you mean 'f'"),
        ("3xi32", None, "choose with function=NAME: f, g"),
    ],
)
def test_inputs_that_contradict_the_program_are_refused(inputs, function, message):
    with pytest.raises(irkit.Error, match=message):
        irkit.parse(TWO_INPUTS).apply(RefineShapes(inputs, function))


def test_a_callee_is_refined_once_for_each_shape_however_many_paths_lead_to_it():
    signature = "(tensor<?xf32>) -> tensor<?xf32>"
    header = "func.func private @f{}(%x: tensor<?xf32>) -> tensor<?xf32>"
    levels = [
        f"{header.format(level)} {{ %y = call @f{level + 1}(%x) : {signature}"
        f" %z = call @f{level + 1}(%y) : {signature} return %z : tensor<?xf32> }}"
        for level in range(60)
    ]
    text = "\n".join([*levels, header.format(60) + "{ return %x : tensor<?xf32> }"])
    result = str(irkit.parse(text).apply(RefineShapes("2xf32", function="f0")))
    assert "?" not in result
    assert result.count("func.func") == 61


@pytest.mark.parametrize(
    ("name", "function", "shapes", "compute"),
    [
        ("abs", None, [], lambda: np.arange(1, 7, dtype=np.float32).reshape(2, 3)),
        ("add", None, [(3, 4), (3, 4)], np.add),
        (
            "dot_general",
            "basic_dot",
            [(2, 3), (3, 4), (1, 1, 1), (1, 1, 1)],
            lambda a, b, *_: a @ b,
        ),
    ],
)
def test_irees_dynamic_programs_become_static(shared, name, function, shapes, compute):
    program = irkit.load(shared / f"conformance/iree-2020/regression/dynamic_{name}.mlir")
    types = tuple("x".join(map(str, shape)) + "xf32" for shape in shapes)
    inputs, static = [seeded(*s) for s in shapes], program.apply(RefineShapes(types, function))
    assert "?" not in str(static).partition("return")[0]
    for version in (program, static):
        assert_close(version.run(*inputs, function=function), compute(*inputs))
