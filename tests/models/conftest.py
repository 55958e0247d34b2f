import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from xla import assert_close, run_on_xla

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example():
    """`example("name")` holds what that script of `examples/` defines."""
    return lambda name: SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{name}.py")))


@pytest.fixture
def normal():
    """`normal(*shape)` draws f32 values, the same ones in each run of a test."""
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape, np.float32)


@pytest.fixture
def assert_gives():
    """Both engines give the expected arrays, and so does XLA from the program's printed text."""

    def check(program, inputs, expected, tolerance=1e-4):
        for results in (
            program.run(*inputs),
            program.compile()(*inputs),
            tuple(run_on_xla(str(program), *inputs)),
        ):
            for result, wanted in zip(_several(results), _several(expected), strict=True):
                assert_close(result, np.asarray(wanted), tolerance)

    return check


def _several(results):
    return results if isinstance(results, tuple | list) else [results]
