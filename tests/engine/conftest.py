import pytest

from irkit.interpreters.engine import kernel_plan


@pytest.fixture
def eager_threads(monkeypatch):
    """Even the smallest kernel is cut into tiles, and shared between threads."""
    monkeypatch.setattr(kernel_plan, "_WORTH_A_THREAD", 1e-3)
