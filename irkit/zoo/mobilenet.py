"""The first MobileNet: depthwise-separable convolutions, channels last."""

from irkit.program import Program
from irkit.zoo.builder import Builder, Tensor
from irkit.zoo.layers import (
    BEFORE_RELU,
    NHWC,
    average_pixels,
    batch_norm,
    convolve,
    dense,
    kernel,
    relu6,
)

_STAGES = ((64, 1), (128, 2), (256, 2), (512, 6), (1024, 2))
"""The width of each stage, and its number of blocks."""


def mobilenet(*, size: int = 224, batch: int = 1, seed: int = 0) -> Program:
    """`@main` takes `batch x size x size x 3`, and gives `batch x 1000` logits."""
    net = Builder(seed)
    x = _layer("stem", net.input("image", (batch, size, size, 3)), 32, window=3, stride=2)
    for stage, (width, blocks) in enumerate(_STAGES, 1):
        for block in range(1, blocks + 1):
            name, stride = f"stage{stage}.block{block}", 2 if block == 1 and stage > 1 else 1
            channels = x.shape[3]
            x = _layer(f"{name}.depthwise", x, channels, window=3, stride=stride, groups=channels)
            x = _layer(f"{name}.pointwise", x, width)
    return net.finish(dense("classifier", average_pixels(x), 1000))


def _layer(
    name: str, x: Tensor, features: int, *, window: int = 1, stride: int = 1, groups: int = 1
) -> Tensor:
    _, size, _, channels = x.shape
    shape = (window, window, channels // groups, features)
    weights = kernel(name, x, shape, window * window * channels // groups, BEFORE_RELU)
    # "SAME" padding, of which the odd element goes at the high end.
    padding = window - 1 - (size - 1) % stride
    low = padding // 2
    x = convolve(x, weights, NHWC, (low, padding - low), stride=stride, groups=groups)
    return relu6(batch_norm(name, x, 3))
