import ml_dtypes
import numpy as np
import pytest
from jax import lax

import irkit
from xla import assert_close, export, run_on_xla


def sample(shape, dtype=np.float32):
    generator = np.random.default_rng(shape)
    values = generator.normal(size=shape) + 1j * generator.normal(size=shape)
    if np.dtype(dtype).kind in "iub":
        return (values.real * 40).astype(np.int64).astype(dtype)
    return (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)


def one_op(op, operands, result):
    types = [f"tensor<{operand}>" for operand in operands]
    arguments = ", ".join(f"%{name}: {type}" for name, type in zip("ab", types, strict=False))
    return irkit.parse(f"""
      func.func @main({arguments}) -> tensor<{result}> {{
        %0 = stablehlo.{op} : ({", ".join(types)}) -> tensor<{result}>
        return %0 : tensor<{result}>
      }}""")


@pytest.mark.parametrize(
    ("lhs", "rhs", "contracting", "batching"),
    [
        ((30, 20), (10, 20), ((1,), (1,)), ((), ())),
        ((3, 5, 2, 4, 6), (4, 2, 7, 6, 3), ((4, 3), (3, 0)), ((2, 0), (1, 4))),
        ((3,), (4,), ((), ()), ((), ())),
        ((9,), (9,), ((0,), (0,)), ((), ())),
    ],
)
def test_dot_general_pairs_axes_as_xla_does(run, lhs, rhs, contracting, batching):
    a, b = sample(lhs), sample(rhs)
    program = irkit.parse(export(lambda a, b: lax.dot_general(a, b, (contracting, batching)), a, b))
    assert_close(run(program, a, b), run_on_xla(str(program), a, b)[0])


TYPES = [
    (np.int8, np.int8),
    (np.int8, np.int32),
    (np.uint32, np.uint32),
    (np.bool_, np.bool_),
    (ml_dtypes.bfloat16, np.float32),
    (np.float16, np.float32),
    (np.complex64, np.complex64),
]


def assert_agrees_with_xla(run, function, a, b):
    text = export(function, a, b)
    ours, (xlas,) = run(irkit.parse(text), a, b), run_on_xla(text, a, b)
    assert_close(ours, xlas, 1e-5 if xlas.dtype.kind in "fc" else 0)


@pytest.mark.parametrize(("dtype", "preferred"), TYPES)
@pytest.mark.parametrize("depth", [3, 50])
def test_dots_of_every_kind_agree_with_xla(run, dtype, preferred, depth):
    def dot(a, b):
        return lax.dot(a, b, preferred_element_type=preferred)

    assert_agrees_with_xla(run, dot, sample((4, depth), dtype), sample((depth, 5), dtype))


@pytest.mark.parametrize(("dtype", "preferred"), [pair for pair in TYPES if pair[0] != np.bool_])
def test_convolutions_of_every_kind_agree_with_xla(run, dtype, preferred):
    def convolve(a, b):
        return lax.conv_general_dilated(
            a, b, (2,), [(1, 2)], (2,), feature_group_count=2, preferred_element_type=preferred
        )

    assert_agrees_with_xla(run, convolve, sample((2, 4, 9), dtype), sample((6, 2, 3), dtype))


def test_a_boolean_convolution_is_an_or_of_ands(run):
    op = (
        "convolution(%a, %b) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {} "
        "{batch_group_count = 1 : i64, feature_group_count = 1 : i64}"
    )
    program = one_op(op, ["1x1x5xi1", "1x1x2xi1"], "1x1x4xi1")
    result = run(program, np.bool_([[[1, 1, 0, 0, 1]]]), np.bool_([[[1, 1]]]))
    assert result.tolist() == [[[True, True, False, True]]]


def test_narrow_floats_are_summed_in_f32(run):
    ones = np.ones(1024, ml_dtypes.bfloat16)
    assert run(one_op("dot %a, %b", ["1024xbf16"] * 2, "bf16"), ones, ones) == 1024


def test_wide_integers_stay_exact(run):
    program = one_op("dot %a, %b", ["2xi64"] * 2, "i64")
    assert run(program, np.int64([2**31 + 1, 1]), np.int64([2**31 + 1, 2])) == (2**31 + 1) ** 2 + 2


def test_a_dot_over_nothing_is_zero(run):
    program = one_op("dot %a, %b", ["2x0xf32", "0x3xf32"], "2x3xf32")
    np.testing.assert_array_equal(run(program, sample((2, 0)), sample((0, 3))), np.zeros((2, 3)))


def test_a_few_products_are_rounded_before_they_are_summed():
    # The square's last term, 2^-24, is lost in f32, but a fused multiply-add would keep it.
    x = np.complex64([[1 + 2**-12] * 2] * 2)
    program = one_op("dot %a, %b", ["2x2xcomplex<f32>"] * 2, "2x2xcomplex<f32>")
    assert not program.run(x * np.complex64([1, -1]), x).any()


@pytest.mark.parametrize("op", ["dot %a, %b", 'einsum %a, %b, config = "i,i->"'])
def test_dynamic_sizes_that_differ_are_refused(op):
    with pytest.raises(irkit.Error, match="sizes"):
        one_op(op, ["?xf32"] * 2, "f32").run(sample((1,)), sample((3,)))


def test_einsum_follows_its_formula(run):
    a, b = sample((2, 3, 4)), sample((5, 4))
    program = one_op(
        'einsum %a, %b, config = "...j,kj->k..."', ["2x3x4xf32", "5x4xf32"], "5x2x3xf32"
    )
    assert_close(run(program, a, b), (a @ b.T).transpose(2, 0, 1))


def test_unary_einsum_sums_what_the_result_leaves_out(run):
    a = sample((3, 3, 2), np.int8)
    program = one_op('unary_einsum %a, config = "iij->j"', ["3x3x2xi8"], "2xi8")
    np.testing.assert_array_equal(run(program, a), a[0, 0] + a[1, 1] + a[2, 2], strict=True)
