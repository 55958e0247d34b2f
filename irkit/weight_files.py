"""Named arrays in `.npz` and `.safetensors` files."""

import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import ml_dtypes
import numpy as np
import safetensors.numpy

from irkit.dialects.elements import Array, DType
from irkit.dialects.errors import Error, UsageError
from irkit.files import PathLike, reading, write_array


def is_storable(dtype: DType) -> bool:
    """Whether both formats can hold it."""
    return dtype == ml_dtypes.bfloat16 or (dtype.type.__module__ == "numpy" and dtype.kind != "c")


def read_weights(path: PathLike) -> dict[str, Array]:
    """The format is told from the contents. A pickle is never loaded."""
    with reading(path, ".npz or .safetensors weights"):
        with Path(path).open("rb") as file:
            head = file.read(9)
        if head[8:] == b"{":
            return safetensors.numpy.load_file(path)
        if not head.startswith(b"PK"):
            raise Error(f"{os.fspath(path)} is neither a .npz nor a .safetensors file")
        with zipfile.ZipFile(path) as archive:
            return {
                name.removesuffix(".npy"): _member(archive, name) for name in archive.namelist()
            }


def _member(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def require_weights_suffix(path: PathLike) -> None:
    if Path(path).suffix not in (".npz", ".safetensors"):
        raise UsageError(
            f"a weights file must end in .npz or .safetensors, unlike {os.fspath(path)}"
        )


def write_weights(file: IO[bytes], path: PathLike, weights: Mapping[str, Array]) -> None:
    """The format is that of the suffix of `path`."""
    if Path(path).suffix == ".safetensors":
        file.write(safetensors.numpy.save(dict(weights)))
        return
    # `np.savez` takes the names as keywords, and so cannot store one called "file".
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in weights.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(member, array)
