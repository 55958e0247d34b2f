"""Solvers, Fourier transforms, random numbers and batch norm for training."""

import itertools

import jax
import numpy as np
import pytest
from jax import lax

import irkit
from xla import assert_close, export, run_on_xla


def sample(*shape, dtype=np.float32):
    real, imaginary = np.random.default_rng(shape).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def function(op, operands, results):
    """`@main` of one op, whose operands are `%a`, `%b` and so on."""
    operands, results = ([f"tensor<{type}>" for type in types] for types in (operands, results))
    arguments = ", ".join(f"%{name}: {type}" for name, type in zip("abcde", operands, strict=False))
    names, returned = ", ".join(f"%{i}" for i in range(len(results))), ", ".join(results)
    return f"""
      func.func @main({arguments}) -> ({returned}) {{
        {names} = {op} : ({", ".join(operands)}) -> ({returned})
        return {names} : {returned}
      }}"""


@pytest.mark.parametrize("lower", ["true", "false"])
def test_cholesky_reads_one_triangle_as_xla_does(run, lower):
    type = "2x5x5xcomplex<f32>"
    program = irkit.parse(function(f"stablehlo.cholesky %a, lower = {lower}", [type], [type]))
    a = sample(2, 5, 5, dtype=np.complex64)
    a[:, range(5), range(5)] = 20
    assert_close(run(program, a), run_on_xla(str(program), a)[0])


def test_a_matrix_without_a_factor_spoils_no_other(run):
    text = function("stablehlo.cholesky %a, lower = true", ["2x2x2xf32"], ["2x2x2xf32"])
    a = np.float32([[[4, 0], [2, 10]], [[1, 0], [3, 1]]])
    result = run(irkit.parse(text), a)
    assert result[0].tolist() == [[2, 0], [1, 3]]
    np.testing.assert_array_equal(result, run_on_xla(text, a)[0])


@pytest.mark.parametrize("transpose", ["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])
@pytest.mark.parametrize(("left", "lower", "unit"), list(itertools.product([0, 1], repeat=3)))
def test_triangular_solve_solves(transpose, left, lower, unit):
    op = f""" "stablehlo.triangular_solve"(%a, %b) {{left_side = {left} : i1, lower = {lower} : i1,
      unit_diagonal = {unit} : i1, transpose_a = #stablehlo<transpose {transpose}>}}"""
    shape = (2, 7, 3) if left else (2, 3, 7)
    types = ["2x7x7xcomplex<f64>", "{}x{}x{}xcomplex<f64>".format(*shape)]
    a, b = sample(2, 7, 7, dtype=complex), sample(*shape, dtype=complex)
    x = irkit.parse(function(op, types, types[1:])).run(a, b)
    matrix = (np.tril(a, -unit) if lower else np.triu(a, unit)) + unit * np.eye(7)
    matrix = {"NO_TRANSPOSE": matrix, "TRANSPOSE": matrix.mT, "ADJOINT": matrix.mT.conj()}[
        transpose
    ]
    assert_close(matrix @ x if left else x @ matrix, b, 1e-10)


@pytest.mark.parametrize("type", ["fft", "ifft", "rfft", "irfft"])
@pytest.mark.parametrize("lengths", [(7,), (3, 5, 6)])
def test_fft_agrees_with_xla(run, type, lengths):
    last = lengths[-1] // 2 + 1 if type == "irfft" else lengths[-1]
    x = sample(2, *lengths[:-1], last, dtype=np.float32 if type == "rfft" else np.complex64)
    program = irkit.parse(export(lambda x: lax.fft(x, type, lengths), x))
    assert_close(run(program, x), run_on_xla(str(program), x)[0], 1e-6)


def test_an_fft_of_nothing_is_empty(run):
    op = "stablehlo.fft %a, type = RFFT, length = [0]"
    program = irkit.parse(function(op, ["2x0xf32"], ["2x0xcomplex<f32>"]))
    assert run(program, sample(2, 0)).shape == (2, 0)


@pytest.mark.parametrize(
    ("algorithm", "words"), [("THREE_FRY", 2), ("PHILOX", 2), ("PHILOX", 3), ("DEFAULT", 2)]
)
@pytest.mark.parametrize("type", ["ui32", "3x4x2xui32", "3x5xui32", "7xui64", "2x3xui8", "5xui16"])
def test_random_bits_are_xlas(algorithm, words, type):
    state = np.uint64([0x0123456789ABCDEF, 2**64 - 2, 5][:words])
    op = f"stablehlo.rng_bit_generator %a, algorithm = {algorithm}"
    program = irkit.parse(function(op, [f"{words}xui64"], [f"{words}xui64", type]))
    for ours, xlas in zip(program.run(state), run_on_xla(str(program), state), strict=True):
        np.testing.assert_array_equal(ours, xlas, strict=True)


def test_jaxs_rbg_keys_give_the_same_numbers(run):
    def draw(seed):
        return jax.random.bits(jax.random.wrap_key_data(seed, impl="rbg"), (5, 3), np.uint32)

    seed = np.uint32([1, 2, 3, 4])
    np.testing.assert_array_equal(run(irkit.parse(export(draw, seed)), seed), draw(seed))


def random_program(distribution, element, size=4000):
    op = f"stablehlo.rng %a, %b, %c, distribution = {distribution}"
    return irkit.parse(function(op, [element, element, "1xi64"], [f"{size}x{element}"]))


def test_uniform_numbers_fill_the_interval_but_for_its_end(run):
    size = np.int64([4000])
    integers = run(random_program("UNIFORM", "i8"), np.int8(-2), np.int8(2), size)
    assert set(integers.tolist()) == {-2, -1, 0, 1}
    floats = run(random_program("UNIFORM", "f16"), np.float16(1024), np.float16(1027), size)
    assert set(floats.tolist()) == {1024, 1025, 1026}


def test_normal_numbers_have_their_mean_and_deviation():
    program = random_program("NORMAL", "f32", "?")
    values = program.run(np.float32(5), np.float32(2), np.int64([40_000]))
    assert (values.mean(), values.std()) == pytest.approx((5, 2), abs=0.05)


@pytest.mark.parametrize(("high", "size", "cause"), [(0, 4000, "no number"), (1, 3, "the shape")])
def test_an_impossible_draw_is_refused(high, size, cause):
    with pytest.raises(irkit.Error, match=cause):
        random_program("UNIFORM", "i32").run(np.int32(0), np.int32(high), np.int64([size]))


def test_two_draws_are_not_merged(run):
    draw = """stablehlo.rng %low, %high, %shape, distribution = UNIFORM
      : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<8xf32>"""
    program = irkit.parse(f"""
      func.func @main() -> tensor<8xf32> {{
        %low = stablehlo.constant dense<0.0> : tensor<f32>
        %high = stablehlo.constant dense<1.0> : tensor<f32>
        %shape = stablehlo.constant dense<8> : tensor<1xi64>
        %0 = {draw}
        %1 = {draw}
        %2 = stablehlo.subtract %0, %1 : tensor<8xf32>
        return %2 : tensor<8xf32>
      }}""")
    assert run(program).all()


IMAGE, FEATURES = "2x3x4xf32", "3xf32"
BATCH_NORM = "{epsilon = 0.01 : f32, feature_index = 1 : i64}"


@pytest.mark.parametrize(
    ("op", "operands"),
    [
        ('"stablehlo.batch_norm_training"(%a, %b, %c)', [IMAGE, FEATURES, FEATURES]),
        ('"stablehlo.batch_norm_grad"(%a, %b, %c, %d, %e)', [IMAGE, *[FEATURES] * 3, IMAGE]),
    ],
)
def test_batch_norm_for_training_agrees_with_xla(run, op, operands):
    text = function(f"{op} {BATCH_NORM}", operands, [IMAGE, FEATURES, FEATURES])
    generator = np.random.default_rng(0)
    inputs = [generator.random((2, 3, 4) if type == IMAGE else 3, np.float32) for type in operands]
    for ours, xlas in zip(run(irkit.parse(text), *inputs), run_on_xla(text, *inputs), strict=True):
        assert_close(ours, xlas)


def test_a_parameter_of_the_wrong_dynamic_size_is_refused():
    op = f'"stablehlo.batch_norm_training"(%a, %b, %c) {BATCH_NORM}'
    program = irkit.parse(function(op, [IMAGE, "?xf32", FEATURES], [IMAGE, FEATURES, FEATURES]))
    with pytest.raises(irkit.Error, match="3 features, but a parameter 1"):
        program.run(sample(2, 3, 4), sample(1), sample(3))
