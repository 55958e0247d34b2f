"""Well-known models with seeded, well-scaled weights."""

from collections.abc import Callable

from irkit.program import Program
from irkit.zoo.resnet import resnet50

__all__ = ["resnet50"]

MODELS: dict[str, Callable[..., Program]] = {"resnet50": resnet50}
