import itertools

import numpy as np
import pytest

from irkit.interpreters.engine.memory import ALIGNMENT, Allocator, aligned_bytes


@pytest.mark.parametrize("seed", range(5))
def test_live_buffers_are_aligned_and_never_overlap(seed):
    rng, allocator, live = np.random.default_rng(seed), Allocator(), []
    for _ in range(300):
        if live and rng.random() < 0.45:
            allocator.free(*live.pop(rng.integers(len(live))))
        else:
            size = int(rng.integers(1, 1000))
            live.append((allocator.allocate(size), size))
        extents = [*sorted(live), (allocator.size, 0)]
        assert all(
            a % ALIGNMENT == 0 and a + n <= b for (a, n), (b, _) in itertools.pairwise(extents)
        )
    for extent in live:
        allocator.free(*extent)
    assert allocator.allocate(allocator.size) == 0


def test_the_smallest_gap_that_fits_is_taken():
    allocator = Allocator()
    large, _, small, _ = map(allocator.allocate, (512, 64, 128, 64))
    allocator.free(large, 512)
    allocator.free(small, 128)
    assert (allocator.allocate(100), allocator.allocate(500)) == (small, large)


def test_a_buffer_that_fits_nowhere_grows_from_the_gap_at_the_end():
    allocator = Allocator()
    _, last = map(allocator.allocate, (64, 128))
    allocator.free(last, 128)
    assert (allocator.allocate(256), allocator.size) == (last, 320)


def test_an_empty_buffer_takes_no_room():
    allocator = Allocator()
    allocator.allocate(64)
    allocator.free(allocator.allocate(0), 0)
    assert allocator.allocate(64) == 64


def test_memory_is_aligned():
    for size in range(1, 200, 13):
        memory = aligned_bytes(size)
        assert (memory.size, memory.ctypes.data % ALIGNMENT) == (size, 0)
