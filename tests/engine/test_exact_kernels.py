"""The algorithms that must give the reference's very values, on data full of ties and extremes."""

import jax
import ml_dtypes
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from jax import lax
from jax import numpy as jnp

import irkit
from irkit.dialects import dispatch
from irkit.dialects.core.elements import ELEMENTS_BY_NAME, element_dtype, is_narrow_float
from irkit.interpreters.engine.kernel_body import KernelBody
from xla import export

pytestmark = [
    pytest.mark.usefixtures("eager_threads"),
    pytest.mark.filterwarnings("ignore:.*encountered in cast"),
]

BF16, F8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
NARROW = [name for name, type in ELEMENTS_BY_NAME.items() if is_narrow_float(element_dtype(type))]
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan]


def for_some_seeds(test):
    few = settings(max_examples=max(1, settings().max_examples // 10), phases=[Phase.generate])
    return few(given(seed=st.integers(0, 2**32))(test))


def one_of(rng, *options):
    return options[rng.integers(len(options))]


def fillings(rng, shape, dtype):
    """Plain values, then ties, then signed zeros and the like, then any bits."""
    yield (4 * rng.standard_normal(shape)).astype(np.float32).astype(dtype)
    yield rng.integers(-2, 3, shape).astype(np.float32).astype(dtype)
    yield rng.choice([*SPECIAL[:2], -1], shape).astype(dtype)
    yield rng.choice([*SPECIAL, 1], shape).astype(dtype)
    bits = rng.integers(2 if dtype is bool else 256, size=(*shape, np.dtype(dtype).itemsize))
    yield bits.astype(np.uint8).view(dtype)[..., 0]


def assert_same(actual, expected):
    for ours, theirs in zip(*map(jax.tree.leaves, (actual, expected)), strict=True):
        assert ours.dtype == theirs.dtype
        is_number = theirs == theirs
        np.testing.assert_array_equal(ours == ours, is_number)
        bits = f"u{ours.itemsize}"
        np.testing.assert_array_equal(ours[is_number].view(bits), theirs[is_number].view(bits))


def check(rng, algorithm, function, *operands):
    """An operand is an array, or a shape and a type. No op may fall back to the reference."""
    columns = [[x] * 5 if isinstance(x, np.ndarray) else fillings(rng, *x) for x in operands]
    calls = list(zip(*columns, strict=True))
    text = function if isinstance(function, str) else export(function, *calls[0])
    program = irkit.parse(text)
    lowered = program.apply("compile")
    bodies = [KernelBody(op, {}) for op in lowered.module.ops if isinstance(op, dispatch.KernelOp)]
    assert algorithm in {step.NAME for body in bodies for step in body.steps.values()}
    assert not [op.name for body in bodies for op in body.fallbacks]
    compiled = lowered.compile(threads=int(rng.integers(1, 4)))
    for inputs in calls:
        assert_same(compiled(*inputs), program.run(*inputs))


@pytest.mark.parametrize("name", NARROW)
def test_a_conversion_to_and_from_a_narrow_float_is_the_cast(name):
    upper = np.arange(1 << 16, dtype=np.uint32)[:, None] << 16
    x = (upper | np.uint32([0, 1, 0x1000, 0x8000, 0xFFFF])).view(np.float32)
    wide, narrow = "tensor<65536x5xf32>", f"tensor<65536x5x{name}>"
    program = irkit.parse(f"""func.func @main(%x: {wide}) -> ({narrow}, {wide}) {{
      %y = stablehlo.convert %x : ({wide}) -> {narrow}
      %z = stablehlo.convert %y : ({narrow}) -> {wide}
      return %y, %z : {narrow}, {wide}
    }}""")
    expected = x.astype(element_dtype(ELEMENTS_BY_NAME[name]))
    assert_same(program.compile()(x), [expected, expected.astype(np.float32)])


def test_every_tie_of_f16_rounds_to_even():
    """Without an infinity or a NaN, which would leave the work to numpy's cast."""
    exact = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (exact[1:] + exact[:-1]) / 2
    x = np.concatenate([exact, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    x = np.concatenate([x, -x, np.float32([1e-45, 1e-20, 65519.996])])
    program = irkit.parse(export(lambda x: ((y := x.astype("f2")), y.astype("f")), x))
    assert_same(program.compile()(x), [x.astype("f2"), x.astype("f2").astype("f")])


def test_a_short_vector_that_is_an_argument_is_repeated_along_long_rows():
    def scale(x, vector, column):
        return vector - x / vector, x[:, ::-1] * vector, x + column

    operands = [(shape, np.float32) for shape in [(7, 301, 24), (24,), (301, 1)]]
    check(np.random.default_rng(0), "ufunc", scale, *operands)


@pytest.mark.parametrize("dtype", [np.float32, np.uint32, BF16])
def test_a_long_sort_is_stable(dtype):
    x = np.random.default_rng(0).integers(-9, 9, (3, 200)).astype(dtype)
    run = irkit.parse(export(lambda x: (jnp.argsort(x), lax.top_k(x, 30)[1]), x)).compile()
    exact = x.astype(np.float64)
    orders = [np.argsort(keys, stable=True).astype(np.int32) for keys in (exact, -exact)]
    for actual, expected in zip(run(x), [orders[0], orders[1][:, :30]], strict=True):
        np.testing.assert_array_equal(actual, expected)


def normalize(x, y):
    centered = x - x.max(-1, keepdims=True)
    return centered * lax.rsqrt(jnp.square(centered[:, :1]) + 0.25) * y[0]


NARROW_CHAINS = {
    "gelu": ("table", lambda x, y: jax.nn.gelu(x + y)),
    "two exits": ("table", lambda x, y: ((e := jnp.exp(x)) * y, (e * e + 1).astype("f"))),
    "through f32": ("table", lambda x, y: jnp.sign(x.astype("f") * 0.3).astype(x.dtype) + y),
    "test": ("table", lambda x, y: jnp.where(jnp.sin(x) > 0, y, x)),
    "rows": ("reduce", normalize),
    "arithmetic": ("ufunc", lambda x, y: jnp.sqrt(abs(x * y - x) / y) + jnp.minimum(x, y)),
    "choice": ("compare", lambda x, y: jnp.where(x < y, x, 0) - lax.clamp(y, x, x * y)),
    "pool": (
        "separable",
        lambda x, y: lax.reduce_window(x + y, x.dtype.type(-2), lax.max, (2, 3), (2, 1), "SAME"),
    ),
}


@pytest.mark.parametrize("name", NARROW_CHAINS)
@pytest.mark.parametrize("dtype", [BF16, np.float16, F8])
def test_a_chain_of_narrow_floats_keeps_every_rounding(name, dtype):
    rng = np.random.default_rng(len(name) + np.dtype(dtype).itemsize)
    operand = (one_of(rng, (3, 5), (270, 33)), dtype)
    check(rng, *NARROW_CHAINS[name], operand, operand)


@pytest.mark.parametrize("dtype", [BF16, np.float16, F8])
def test_a_product_of_narrow_floats_is_rounded_once(dtype):
    """Its sums are of integers, and so the same in any order."""
    rng = np.random.default_rng(0)
    x, w = (
        rng.integers(-5, 6, shape).astype("f").astype(dtype)
        for shape in [(2, 9, 9, 80), (3, 3, 80, 32)]
    )

    def layers(x, w):
        y = lax.conv_general_dilated(x, w, (1, 1), "SAME", None, None, ("NHWC", "HWIO", "NHWC"))
        return y, jnp.tanh(x @ w[0, 0] / 64), lax.reduce(x, dtype(0), lax.add, [3])

    check(rng, "gemm", layers, x, w)


@pytest.mark.parametrize("dtype", [np.float32, np.int8, bool, np.float64])
def test_select_moves_bits(dtype):
    def choose(mask, x, y):
        zero = np.zeros((), dtype)
        pairs = [(mask, y), (mask, zero), (mask, -zero if dtype is np.float32 else y[0])]
        return [jnp.where(p, x, other) for p, other in [*pairs, (mask[0], y), (mask[0, 0], y)]]

    check(
        np.random.default_rng(0), "select", choose, *[((40, 33), t) for t in (bool, dtype, dtype)]
    )


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.uint32, np.int64])
def test_integer_ops_wrap_and_divide_and_shift_as_the_reference_does(dtype):
    def mix(x, y):
        shifts = (lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic)
        shifted = [shift(x, by) for shift in shifts for by in (y, y & 63, dtype(3))]
        reduced = [lax.reduce(x, dtype(3), op, [0]) for op in (lax.add, lax.max, lax.bitwise_xor)]
        divided = [f(x, by) for f in (lax.div, lax.rem) for by in (y, y | 1, ~dtype(0), dtype(7))]
        scalars = [f(x[0, 0], y[0, 0]) for f in (lax.div, lax.rem, lax.mul, lax.shift_left)]
        return (
            shifted,
            reduced,
            divided,
            scalars,
            lax.sign(x),
            ~x,
            -x,
            abs(x),
            (x > y).any(1),
            x.astype("f"),
            x.astype("i2"),
        )

    check(np.random.default_rng(0), "reduce-integers", mix, *[((40, 33), dtype)] * 2)


def test_a_float_that_is_out_of_range_saturates():
    def convert(x):
        return [(x * 20).astype(dtype) for dtype in ("i1", "u1", "i4", "u4", "i8", bool, "d")]

    edges = np.float32([[2**31 / 20], [2**63 / 20], [-0.04], [6.39]])
    for operand in [((40, 33), np.float32), *edges]:
        check(np.random.default_rng(0), "convert", convert, operand)


def test_a_function_of_a_few_elements_is_rounded_correctly():
    def functions(x):
        return [f(x) for f in (jnp.exp, jnp.log, jnp.tanh, jnp.sin, jnp.expm1, jnp.log1p)]

    check(np.random.default_rng(0), "ufunc", functions, ((1000,), np.float32))


@for_some_seeds
def test_argmax_finds_the_first_extremum_or_nan(seed):
    rng = np.random.default_rng(seed)
    shape, dtype = rng.integers(1, 50, 3).tolist(), one_of(rng, np.float32, BF16, np.int32)

    def find(x):
        return [f(x, int(rng.integers(3))) for f in (jnp.argmax, jnp.argmin)]

    check(rng, "argmax", find, (shape, dtype))


@pytest.mark.parametrize(
    ("start", "reverses", "tie", "algorithm"),
    [
        *((-np.inf, False, lax.lt, "argmax"), (0, False, lax.lt, "argmax")),
        *((-np.inf, True, lax.lt, "argmax"), (-np.inf, False, lax.gt, "reference")),
    ],
)
def test_a_reduction_that_is_nearly_argmax_keeps_its_own_meaning(start, reverses, tie, algorithm):
    def reducer(earlier, later):
        (a, i), (b, j) = earlier, later
        wins = (a > b) | (a != a)
        return lax.select(wins, a, b), lax.select(wins | ((a == b) & tie(i, j)), i, j)

    def find(x, indices):
        return lax.reduce((x, indices), (np.float32(start), np.int32(0)), reducer, [1])

    rng, indices = np.random.default_rng(0), np.tile(np.arange(5, dtype=np.int32), (99, 1))
    indices = indices[:, ::-1] if reverses else indices
    program = irkit.parse(export(find, indices.astype("f"), indices))
    assert f'algorithm = "{algorithm}"' in str(program.apply("compile"))
    compiled = program.compile()
    for x in fillings(rng, indices.shape, np.float32):
        assert_same(compiled(x, indices), program.run(x, indices))


@pytest.mark.parametrize("name", ["f32", "bf16", "f64"])
@for_some_seeds
def test_a_pools_gradient_goes_to_the_first_extremum(name, seed):
    rng, dtype = np.random.default_rng(seed), element_dtype(ELEMENTS_BY_NAME[name])
    shape = np.array([3, *rng.integers(5, 10, 2), 4])
    sizes, strides = (np.array([1, *rng.integers(1, 4, 2), 1]) for _ in range(2))
    padding = np.array([[0, 0], *rng.integers(-1, 3, (2, 2)) * rng.integers(2), [0, 0]])
    places = (shape + padding.sum(1) - sizes) // strides + 1
    x, source = (f"tensor<{'x'.join(map(str, dims))}x{name}>" for dims in (shape, places))
    one = f"tensor<{name}>"
    text = f"""func.func @main(%x: {x}, %source: {source}, %start: {one}) -> {x} {{
      %y = "stablehlo.select_and_scatter"(%x, %source, %start) ({{
        ^bb0(%a: {one}, %b: {one}):
          %c = stablehlo.compare {one_of(rng, "GE", "LE")}, %a, %b : ({one}, {one}) -> tensor<i1>
          stablehlo.return %c : tensor<i1>
      }}, {{
        ^bb0(%a: {one}, %b: {one}):
          %c = stablehlo.add %a, %b : {one}
          stablehlo.return %c : {one}
      }}) {{
        window_dimensions = array<i64: {str(sizes.tolist())[1:-1]}>,
        window_strides = array<i64: {str(strides.tolist())[1:-1]}>,
        padding = dense<{padding.tolist()}> : tensor<4x2xi64>
      }} : ({x}, {source}, {one}) -> {x}
      return %y : {x}
    }}"""
    for operand, start in [
        ((shape, dtype), 0),
        (next(fillings(rng, shape, dtype)), 0),
        ((shape, dtype), -0.0),
    ]:
        check(rng, "unpool", text, operand, (places, dtype), np.array(start, dtype))


GATHERS = {
    "columns": lambda x, i: x.at[:, i[0]].get(mode="clip"),
    "pairs": lambda x, i: x.at[i, i[::-1]].get(mode="clip"),
    "apart": lambda x, i: x.at[i[0], :, i[1]].get(mode="clip"),
    "along an axis": lambda x, i: jnp.take_along_axis(x, i[..., None], 1, mode="clip"),
    "windows": lambda x, i: jax.vmap(lambda at: lax.dynamic_slice(x, at[:3], (2, 3, 4)))(i),
    "transposed": lambda x, i: x.T.at[1:3, i].get(mode="clip"),
}


@pytest.mark.parametrize("name", GATHERS)
def test_a_gather_clamps_its_indices(name):
    rng = np.random.default_rng(0)
    check(rng, "gather", GATHERS[name], ((6, 7, 8), np.float32), ((6, 5), np.int32))


def test_rows_are_taken_tile_by_tile():
    def embed(x, i):
        return x.at[i].get(mode="clip") * 2

    for seed, shape in enumerate([(4,), (1, 2), (9, 5)]):
        check(np.random.default_rng(seed), "take", embed, ((6, 7), "f"), (shape, np.int32))


SCATTERS = {
    "rows": lambda x, i, y: x.at[i].add(y, mode="drop"),
    "largest": lambda x, i, y: x.at[i].max(y, mode="drop"),
    "last": lambda x, i, y: x.at[i].set(y, mode="drop"),
    "elements": lambda x, i, y: x.at[i, i[::-1]].add(y[:, 0], mode="drop"),
    "columns": lambda x, i, y: x.T.at[:, i].min(y.T, mode="drop"),
    "batched": lambda x, i, y: jax.vmap(lambda x, i, y: x.at[i].add(y, mode="drop"))(
        x, i.reshape(len(x), -1), y[:, 0].reshape(len(x), -1)
    ),
}


@pytest.mark.parametrize(
    ("name", "dtype"), [*((name, np.float32) for name in SCATTERS), ("rows", BF16)]
)
def test_a_scatter_updates_each_row_in_order(name, dtype):
    rng = np.random.default_rng(0)
    # A few rows get most of the updates, and some of those fall outside.
    indices = (rng.standard_normal(900) ** 3 * 30).astype(np.int32)
    check(rng, "scatter", SCATTERS[name], ((100, 32), dtype), indices, ((900, 32), dtype))


@pytest.mark.parametrize("dtype", [np.int8, np.int32])
def test_a_sum_of_rows_that_is_cut_into_tiles_keeps_their_order(dtype):
    rng = np.random.default_rng(0)
    indices = (rng.standard_normal(3000) ** 3 * 60 + 150).astype(np.int32).astype(dtype)
    x, y = (rng.standard_normal((rows, 64), np.float32) for rows in (300, 3000))
    numbers = lax.ScatterDimensionNumbers((1,), (0,), (0,))

    def add_rows(x, i, y):
        return lax.scatter_add(x, i[:, None], y, numbers, mode="promise_in_bounds") * 2

    expected, inside = x.copy(), (indices >= 0) & (indices.astype(int) < len(x))
    np.add.at(expected, indices[inside], y[inside])
    program = irkit.parse(export(add_rows, x, indices, y))
    for threads in (1, 2, 3):
        np.testing.assert_array_equal(program.compile(threads=threads)(x, indices, y), 2 * expected)


@pytest.mark.parametrize("dtype", [np.float32, BF16, bool])
@pytest.mark.parametrize("order", [(1, 0, 2), (0, 2, 1, 3), (2, 0, 1, 3, 4)])
def test_a_copy_of_many_short_runs_keeps_every_bit(order, dtype):
    shape = {3: (30, 40, 3), 4: (9, 10, 11, 8), 5: (9, 10, 11, 1, 2)}[len(order)]
    *_, x = fillings(np.random.default_rng(0), shape, dtype)
    actual = irkit.parse(export(lambda x: x.transpose(order), x)).compile()(x)
    assert actual.tobytes() == x.transpose(order).tobytes()
