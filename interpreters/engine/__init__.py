"""The fast engine: lowered IR, bound once to numpy calls on preallocated views."""

from irkit.interpreters.engine.executor import Engine

__all__ = ["Engine"]
