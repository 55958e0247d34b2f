"""XLA as the source of expected values."""

import jax
import jax.extend
import numpy as np

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")


def run_on_xla(text, *inputs):
    """The results of `@main` of StableHLO text, as a list."""
    backend = jax.extend.backend.get_backend("cpu")
    executable = backend.compile_and_load(text, backend.devices()[:1])
    return [np.asarray(result) for result in executable.execute(list(map(jax.device_put, inputs)))]


def export(function, *inputs, debug_info=False):
    """The StableHLO text that JAX prints for a function."""
    return jax.jit(function).lower(*inputs).as_text(debug_info=debug_info)


def assert_close(actual, expected, tolerance=1e-5):
    """Within `tolerance` of the largest expected value, which must be worth comparing with."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    actual, expected = actual.astype(wide), expected.astype(wide)
    largest = np.abs(expected).max()
    assert 0 < largest < np.inf
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest)
