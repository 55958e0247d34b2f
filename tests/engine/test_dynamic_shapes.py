"""One compiled callable, and a plan for each shape of input."""

import gc
import tracemalloc

import numpy as np
import pytest

import irkit
from irkit import compiled
from xla import assert_close

WEIGHTS = np.random.default_rng(0).standard_normal((1024, 1024)).astype(np.float32)

LAYER = """
func.func @main(%x: tensor<?x1024xf32>, %w: tensor<1024x1024xf32>) -> tensor<?x1024xf32> {
  %t = stablehlo.transpose %w, dims = [1, 0] : (tensor<1024x1024xf32>) -> tensor<1024x1024xf32>
  %y = stablehlo.dot %x, %t : (tensor<?x1024xf32>, tensor<1024x1024xf32>) -> tensor<?x1024xf32>
  return %y : tensor<?x1024xf32>
}
"""

COUNTER = """
flow.variable @calls mutable dense<0> : tensor<i32>
func @main(%x: tensor<?xf32>) -> tensor<i32> {
  %one = constant dense<1> : tensor<i32>
  %old = flow.variable.load @calls : tensor<i32>
  %new = xla_hlo.add %old, %one : tensor<i32>
  flow.variable.store %new, @calls : tensor<i32>
  return %new : tensor<i32>
}
"""


def test_plans_are_kept_up_to_a_bound(monkeypatch):
    planned, original = [], compiled.Engine
    monkeypatch.setattr(compiled, "Engine", lambda *args: planned.append(1) or original(*args))
    layer = irkit.parse(LAYER, {"w": WEIGHTS}).compile()
    batches = list(range(2, 2 + compiled.PLANS_KEPT))
    for batch in [*batches, *batches, 40, batches[0]]:
        x = WEIGHTS[:batch]
        assert_close(layer(x), x @ WEIGHTS.T)
    assert len(planned) == compiled.PLANS_KEPT + 2


def test_plans_share_their_packed_weights():
    layer = irkit.parse(LAYER, {"w": WEIGHTS}).compile(force="gemm-blocked")
    layer(WEIGHTS[:2])
    tracemalloc.start()
    for batch in (3, 4, 5):
        layer(WEIGHTS[:batch])
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < WEIGHTS.nbytes


def test_plans_share_their_variables():
    count = irkit.parse(COUNTER).compile()
    assert [count(np.zeros(size, np.float32)) for size in (1, 2, 1)] == [1, 2, 3]


def test_a_size_that_the_type_fixes_is_still_checked():
    with pytest.raises(irkit.Error, match=r"must be \?x1024xf32, not 2x3xf32"):
        irkit.parse(LAYER, {"w": WEIGHTS}).compile()(np.zeros((2, 3), np.float32))
