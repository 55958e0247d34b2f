"""Write the reference output of the zoo's ResNet50, computed by XLA in f64.

    python scripts/resnet50_reference.py

The network is written out again here, in JAX. Only the weights come from irkit, by name.
"""

import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

REFERENCE = Path(__file__).parents[1] / "examples" / "resnet50-224.npy"


def resnet50(weights: Mapping[str, np.ndarray], image: np.ndarray) -> np.ndarray:
    def layer(name: str, x: jax.Array, stride: int = 1) -> jax.Array:
        kernel, bias, scale, offset, mean, variance = (
            jnp.asarray(weights[f"{name}.{role}"], jnp.float64)
            for role in ("kernel", "bias", "scale", "offset", "mean", "variance")
        )
        padding = [(len(kernel) // 2,) * 2] * 2
        layout = ("NHWC", "HWIO", "NHWC")
        x = lax.conv_general_dilated(x, kernel, (stride, stride), padding, dimension_numbers=layout)
        return (x + bias - mean) * lax.rsqrt(variance + np.float32(1e-5)) * scale + offset

    with jax.enable_x64():
        x = jax.nn.relu(layer("stem", jnp.asarray(image, jnp.float64), stride=2))
        padding = ((0, 0), (1, 1), (1, 1), (0, 0))
        x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), padding)
        for stage, blocks in enumerate((3, 4, 6, 3), 1):
            for block in range(1, blocks + 1):
                name, stride = f"stage{stage}.block{block}", 2 if stage > 1 and block == 1 else 1
                branch = jax.nn.relu(layer(f"{name}.reduce", x, stride))
                branch = layer(f"{name}.expand", jax.nn.relu(layer(f"{name}.spatial", branch)))
                x = jax.nn.relu(
                    branch + (layer(f"{name}.shortcut", x, stride) if block == 1 else x)
                )
        return np.asarray(x)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        zoo = Path(sys.executable).with_name("irkit-zoo")
        command = [zoo, "resnet50", "-o", "model.mlir", "--save-weights", "weights.npz"]
        subprocess.run(command, cwd=folder, check=True)
        with np.load(Path(folder, "weights.npz")) as weights:
            image = np.random.RandomState(0).uniform(-2, 2, (1, 224, 224, 3)).astype(np.float32)
            np.save(REFERENCE, resnet50(weights, image).astype(np.float32))


if __name__ == "__main__":
    main()
