"""Which algorithm is chosen: by rule, by the user, or by measurement."""

import json
import re

import numpy as np
import pytest
from jax import lax

import irkit
from irkit.interpreters.engine import tuning
from xla import assert_close, export

IMAGE = np.random.default_rng(0).standard_normal((1, 28, 28, 64)).astype(np.float32)
KERNEL = np.random.default_rng(1).standard_normal((3, 3, 64, 64)).astype(np.float32)


def convolve(x, kernel=KERNEL):
    return lax.conv_general_dilated(x, kernel, (1, 1), "SAME", None, None, ("NHWC", "HWIO", "NHWC"))


@pytest.fixture(scope="module")
def program():
    return irkit.parse(export(convolve, IMAGE))


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "irkit" / "tuning.json"


def chosen(program, options):
    return re.search(r'algorithm = "(.*?)"', str(program.apply(f"compile{{{options}}}")))[1]


@pytest.mark.parametrize(
    ("options", "algorithm"),
    [
        ("blas=SkylakeX", "winograd4-blocked"),
        ("blas=Haswell", "winograd4"),
        ("blas=SkylakeX forbid=winograd", "im2col-blocked"),
        ("blas=SkylakeX forbid=winograd4,blocked", "winograd2"),
        ("blas=SkylakeX force=im2col", "im2col"),
        ("blas=Haswell force=depthwise", "winograd4"),
        ("forbid=winograd,im2col", "reference"),
    ],
)
def test_the_rule_knows_the_blas_kernel_and_obeys_the_user(program, options, algorithm):
    assert chosen(program, options) == algorithm


@pytest.mark.parametrize(
    ("rows", "depth", "columns", "algorithm"),
    [(4, 512, 256, "gemm-blocked"), (17, 512, 256, "gemm"), (4, 64, 256, "gemm")],
)
def test_a_blas_that_packs_gets_blocks_for_few_rows_and_large_weights(
    rows, depth, columns, algorithm
):
    rng = np.random.default_rng(0)
    x, w = (
        rng.integers(-8, 9, shape).astype(np.float32) for shape in [(rows, depth), (depth, columns)]
    )
    program = irkit.parse(export(lambda x: lax.dot(x, w), x))
    assert chosen(program, "blas=Haswell") == algorithm
    np.testing.assert_array_equal(program.apply("compile{blas=Haswell}").compile()(x), x @ w)


def test_weights_that_change_with_each_call_are_not_transformed():
    assert chosen(irkit.parse(export(convolve, IMAGE, KERNEL)), "blas=SkylakeX") == "im2col"


def test_without_winograd_an_infinity_stays_within_its_window(program):
    image = IMAGE.copy()
    image[0, 9, 9, 0] = np.inf
    result = program.compile(forbid="winograd")(image)
    assert np.count_nonzero(~np.isfinite(result[0, :, :, 0])) == 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forbid": "winogard"}, "did you mean 'winograd'"),
        ({"skip": "hoist-stride"}, "did you mean 'hoist-strides'"),
        ({"threads": 0}, "threads must be a positive integer"),
    ],
)
def test_a_wrong_option_is_refused_by_name(program, options, message):
    with pytest.raises(irkit.UsageError, match=message):
        program.compile(**options)


def test_tuning_keeps_the_fastest_and_then_measures_no_more(program, cache, monkeypatch):
    monkeypatch.setattr(tuning.Tuner, "_seconds", lambda _, kernel, name, __: name != "winograd2")
    assert chosen(program, "tune=true") == "winograd2"
    monkeypatch.delattr(tuning.Tuner, "_seconds")
    assert chosen(program, "tune=true") == "winograd2"
    assert chosen(program, "blas=Haswell") == "winograd4"


@pytest.mark.parametrize(
    "damage", [b"{", b"\xff", b"[]", b'{"version": 0, "winners": {"old": "im2col"}}']
)
def test_a_damaged_cache_is_ignored(program, cache, damage):
    cache.parent.mkdir()
    cache.write_bytes(damage)
    assert_close(program.compile(tune=True)(IMAGE), np.asarray(convolve(IMAGE)), 2e-5)
    written = json.loads(cache.read_text())
    assert (written["version"], len(written["winners"])) == (tuning.CACHE_VERSION, 1)
