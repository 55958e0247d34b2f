"""Well-known models, with seeded, well-scaled weights or with pretrained ones."""

from collections.abc import Callable

from irkit.program import Program
from irkit.zoo.mobilenet import mobilenet
from irkit.zoo.recommender import recommender
from irkit.zoo.resnet import pretrained_resnet50, resnet50
from irkit.zoo.transformer import transformer
from irkit.zoo.unet import unet

__all__ = ["mobilenet", "pretrained_resnet50", "recommender", "resnet50", "transformer", "unet"]

MODELS: dict[str, Callable[..., Program]] = {
    model.__name__: model for model in (resnet50, mobilenet, unet, transformer, recommender)
}
PRETRAINED: dict[str, Callable[..., Program]] = {"resnet50": pretrained_resnet50}
