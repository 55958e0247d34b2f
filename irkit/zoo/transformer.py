"""An attention encoder with the sizes of MiniLM-L6."""

import math

from xdsl.dialects.builtin import i32

from irkit.program import Program
from irkit.zoo.builder import Builder, Tensor
from irkit.zoo.layers import BEFORE_RELU, dense, dot, embedding, gelu, layer_norm, softmax

_VOCABULARY = 30522
_LAYERS = 6
_WIDTH = 384
_HEADS = 12


def transformer(*, size: int = 128, batch: int = 1, seed: int = 0) -> Program:
    """`@main` takes `batch x size` token ids, and gives 384 features for each token."""
    net = Builder(seed)
    x = embedding("tokens", net.input("ids", (batch, size), i32), _VOCABULARY, _WIDTH)
    x = layer_norm("norm", x + net.uniform("positions", (size, _WIDTH), -1, 1))
    for layer in range(1, _LAYERS + 1):
        name = f"layer{layer}"
        x = layer_norm(f"{name}.attention_norm", x + _attention(name, x))
        hidden = gelu(dense(f"{name}.expand", x, 4 * _WIDTH, BEFORE_RELU))
        x = layer_norm(f"{name}.output_norm", x + dense(f"{name}.reduce", hidden, _WIDTH, 0.25))
    return net.finish(x)


def _attention(name: str, x: Tensor) -> Tensor:
    batch, length, _ = x.shape
    depth = _WIDTH // _HEADS
    query, key, value = (
        dense(f"{name}.{role}", x, _WIDTH)
        .reshape(batch, length, _HEADS, depth)
        .transpose(0, 2, 1, 3)
        for role in ("query", "key", "value")
    )
    shares = softmax(dot(query, key, 3, 3, batching=(0, 1)) / math.sqrt(depth))
    mixed = dot(shares, value, 3, 2, batching=(0, 1)).transpose(0, 2, 1, 3).reshape(*x.shape)
    # Attention averages, so a stronger branch would make all tokens alike within a few layers.
    return dense(f"{name}.project", mixed, _WIDTH, 0.25)
