"""Export a pretrained sentence encoder from JAX, run it on irkit, and compare sentences.

Needs the `examples` extra.
"""

import argparse
import itertools
import math
import sys
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import irkit
from irkit.zoo.hub import download

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS = 6
HEADS = 12
EPSILON = 1e-12

SENTENCES = (
    "The compiler folds each batch norm into a convolution.",
    "Normalization layers are merged into the preceding layer at compile time.",
    "A cat sleeps on the warm windowsill.",
    "The kitten is napping in the sun.",
)


def encode(weights: dict[str, jax.Array], ids: jax.Array, mask: jax.Array) -> jax.Array:
    """BERT's features for each token. `mask` is false for padding."""

    def dense(name: str, x: jax.Array) -> jax.Array:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name: str, x: jax.Array) -> jax.Array:
        x = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + EPSILON)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    def attend(name: str, x: jax.Array) -> jax.Array:
        query, key, value = (
            dense(f"{name}.{role}", x).reshape(*ids.shape, HEADS, -1)
            for role in ("query", "key", "value")
        )
        scores = jnp.einsum("bqhd,bkhd->bhqk", query, key) / math.sqrt(query.shape[-1])
        shares = jax.nn.softmax(jnp.where(mask[:, None, None], scores, -jnp.inf))
        return jnp.einsum("bhqk,bkhd->bqhd", shares, value).reshape(x.shape)

    x = norm(
        "embeddings",
        weights["embeddings.word_embeddings.weight"][ids]
        + weights["embeddings.token_type_embeddings.weight"][0]
        + weights["embeddings.position_embeddings.weight"][: ids.shape[1]],
    )
    for layer in (f"encoder.layer.{index}" for index in range(LAYERS)):
        mixed = dense(f"{layer}.attention.output.dense", attend(f"{layer}.attention.self", x))
        x = norm(f"{layer}.attention.output", x + mixed)
        hidden = jax.nn.gelu(dense(f"{layer}.intermediate.dense", x), approximate=False)
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", hidden))
    return x


def tokenize(sentences: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Ids, padded to the longest sentence, and their mask."""
    tokenizer = Tokenizer.from_file(str(download(REPOSITORY, "tokenizer.json")))
    tokenizer.enable_padding()
    rows = tokenizer.encode_batch(list(sentences))
    ids = np.array([row.ids for row in rows], np.int32)
    return ids, np.array([row.attention_mask for row in rows], bool)


def export(ids: np.ndarray, mask: np.ndarray) -> irkit.Program:
    """The encoder for inputs of this shape, with the checkpoint bound to it."""
    checkpoint = load_file(download(REPOSITORY, "model.safetensors"))
    unused = ("pooler.", "embeddings.position_ids")
    weights = {name: array for name, array in checkpoint.items() if not name.startswith(unused)}
    # Only with debug info does the text name its arguments, which is how they find their weights.
    text = jax.jit(encode).lower(weights, ids, mask).as_text(debug_info=True)
    return irkit.parse(text, weights)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES, metavar="SENTENCE")
    sentences = parser.parse_args().sentences
    if len(sentences) < 2:
        parser.error("give at least two sentences to compare")
    try:
        ids, mask = tokenize(sentences)
        features = export(ids, mask).compile()(ids, mask)
    except irkit.Error as error:
        parser.exit(1, f"{parser.prog}: error: {error}\n")
    vectors = (features * mask[..., None]).sum(1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = vectors @ vectors.T
    pairs = itertools.combinations(range(len(sentences)), 2)
    for first, second in sorted(pairs, key=lambda pair: -cosines[pair]):
        print(f"{cosines[first, second]:5.2f}  {sentences[first]}\n       {sentences[second]}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
