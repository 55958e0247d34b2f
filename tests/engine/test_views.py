import numpy as np
import pytest

import irkit
from builder import Builder


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("reverse", "dimensions = array<i64>"),
        ("transpose", "permutation = array<i64>"),
        ("broadcast_in_dim", "broadcast_dimensions = array<i64>"),
        ("broadcast", "broadcast_sizes = array<i64>"),
        ("slice", "start_indices = array<i64>, limit_indices = array<i64>, strides = array<i64>"),
        ("reshape", ""),
    ],
)
def test_a_view_of_a_scalar_shows_the_value_of_each_call(name, attributes):
    """numpy is quick to copy a scalar, and a view is taken only once."""
    b = Builder()
    view = b.op(name, b.argument(np.float32(0)), rest=f"{{{attributes}}}")
    compiled = irkit.parse(b.text(b.op("negate", view))).apply("lower-to-dispatch").compile()
    assert [compiled(np.float32(x)) for x in (3, 5)] == [-3, -5]
