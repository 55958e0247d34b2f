"""The fast engine: lowered IR, bound once to numpy calls on preallocated views."""

from irkit.interpreters.engine.executor import Engine, SharedState

__all__ = ["Engine", "SharedState"]
