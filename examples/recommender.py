"""Export a many-tower recommender from JAX, bind a checkpoint to it, and compare with XLA.

Needs the `examples` extra.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from safetensors.numpy import save_file

import irkit

TOWERS = 24
ROWS = 2000
WIDTH = 32
FEATURES = 13
BATCH = 256
TOLERANCE = 1e-4

Layers = list[dict[str, np.ndarray]]


def initialize(generator: np.random.Generator) -> dict:
    def normal(*shape: int) -> np.ndarray:
        return generator.standard_normal(shape, np.float32)

    def layers(*widths: int) -> Layers:
        return [
            {"kernel": normal(rows, columns) * (2 / rows) ** 0.5, "bias": normal(columns) / 10}
            for rows, columns in itertools.pairwise(widths)
        ]

    return {
        "bottom": layers(FEATURES, 128, WIDTH),
        "towers": [
            {"table": normal(ROWS, WIDTH), "layers": layers(WIDTH, 2 * WIDTH, WIDTH)}
            for _ in range(TOWERS)
        ],
        "top": layers((TOWERS + 1) * WIDTH, 256, 64, 1),
    }


def perceptron(layers: Layers, x: jax.Array) -> jax.Array:
    for index, layer in enumerate(layers):
        x = (jax.nn.relu(x) if index else x) @ layer["kernel"] + layer["bias"]
    return x


@jax.jit
def predict(params: dict, features: jax.Array, ids: jax.Array) -> jax.Array:
    """The chance of a click, from some numbers and from one id for each tower."""
    parts = [perceptron(params["bottom"], features)]
    for index, tower in enumerate(params["towers"]):
        parts.append(perceptron(tower["layers"], tower["table"][ids[:, index]]))
    return jax.nn.sigmoid(perceptron(params["top"], jnp.concatenate(parts, axis=1)))[:, 0]


def main() -> int:
    generator = np.random.default_rng(0)
    params = initialize(generator)
    features = generator.standard_normal((BATCH, FEATURES), np.float32)
    ids = generator.integers(0, ROWS, (BATCH, TOWERS), np.int32)

    # The argument `params['towers'][3]['table']` finds the key `towers.3.table` by itself.
    text = predict.lower(params, features, ids).as_text(debug_info=True)
    checkpoint = {
        jax.tree_util.keystr(path, simple=True, separator="."): array
        for path, array in jax.tree.leaves_with_path(params)
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "recommender.safetensors")
        save_file(checkpoint, path)
        program = irkit.parse(text, weights=path)
    print(f"With {len(checkpoint)} weights bound: {program!r}")

    chances = program.compile()(features, ids)
    best = ", ".join(f"{row} ({chances[row]:.1%})" for row in np.argsort(-chances)[:3])
    print(f"The likeliest clicks are in rows {best}.")
    expected = np.asarray(predict(params, features, ids))
    error = np.abs(chances - expected).max() / np.abs(expected).max()
    print(f"XLA's result differs by {error:.1e} of its largest value.")
    return 0 if error <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
