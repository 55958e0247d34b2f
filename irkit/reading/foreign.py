"""Formats that people take for MLIR text, each with the way from it to a file that irkit runs."""

import re
import shlex
from enum import Enum
from pathlib import Path
from typing import NoReturn

from irkit.dialects.errors import Error, UnsupportedError, clip
from irkit.dialects.text import Source


class Format(Enum):
    """Those that `python -m irkit.convert` reads."""

    PORTABLE = "VHLO bytecode, the portable form of StableHLO"
    BYTECODE = "MLIR bytecode"
    EXPORT = "a serialized jax.export"
    HLO_PROTO = "an HLO module of XLA in its binary form"
    HLO_TEXT = "HLO text, as XLA prints it"


_BYTECODE = b"ML\xefR"
_HLO_TEXT = re.compile(r"\s*+(?:HloModule \S|ENTRY [%\w.-]++ [({])")
_HLO_PROTO = re.compile(rb"(?s)\n.[\w.-]{1,127}\x12.[\w.-]{1,127}\x1a")
_WEIGHTS = "give it with --weights, beside a program"
_OTHERS = (
    (
        # The version of the format, then the producer, the domain or the graph.
        rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a]",
        "an ONNX model, which irkit does not read; torch-mlir converts it to StableHLO, with "
        "torch-mlir-import-onnx and then the passes that docs/inputs.md lists",
    ),
    (
        rb"(?s)PK\x03\x04.{26}module\.fb|.{4,8}IREE",
        "a module that IREE has compiled; give irkit the StableHLO that went into iree-compile",
    ),
    (rb"(?s)PK\x03\x04.{26}[^\0]{1,200}?\.npy", f"a .npz file; {_WEIGHTS}"),
    (rb'(?s).{4}\0{4}\{"', f"a .safetensors file; {_WEIGHTS}"),
    (rb"\x93NUMPY", "a .npy file; give it with --input @FILE, beside a program"),
    (rb"PK\x03\x04", "a zip archive; unpack it first"),
    (rb"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"),
    (rb"(?s).{257}ustar", "a tar archive; unpack it first"),
    (rb"(?s).{4}TFL3", "a TensorFlow Lite model, which irkit does not read"),
    (rb"\x80[\x02-\x05]", "a pickle, which irkit never loads"),
)
_SHOWN_FILES = 3


def conversion(name: str) -> str:
    file = "FILE" if name.startswith("<") or len(name) > 200 else shlex.quote(name)
    return f"with JAX installed, this converts it: python -m irkit.convert {file} -o model.mlir"


def binary_format(data: bytes) -> Format | None:
    if data.startswith(_BYTECODE):
        return Format.PORTABLE if b"StableHLO_v" in data[:32] else Format.BYTECODE
    # A flatbuffer starts with the offset of its root, and this one holds a portable module.
    if data[2:4] == b"\0\0" and re.search(rb"(?s)ML\xefR.StableHLO_v", data):
        return Format.EXPORT
    # A dump wraps the module in a message of its own.
    is_wrapped = data.startswith(b"\n") and any(_HLO_PROTO.match(data, at) for at in range(2, 7))
    return Format.HLO_PROTO if is_wrapped or _HLO_PROTO.match(data) else None


def refuse_binary(data: bytes, name: str, *, is_text: bool) -> None:
    if format := binary_format(data):
        raise UnsupportedError(f"{name} is {format.value}, not MLIR text; {conversion(name)}")
    for magic, what in _OTHERS:
        if (not is_text or data[:1] == b"\x08") and re.match(magic, data):
            raise UnsupportedError(f"{name} is {what}")
    if not is_text:
        raise Error(f"{name} is not text, nor any binary format that irkit knows")


def is_hlo_text(text: str, offset: int = 0) -> bool:
    return _HLO_TEXT.match(text, offset) is not None


def refuse_hlo_text(source: Source) -> NoReturn:
    what = Format.HLO_TEXT.value
    raise UnsupportedError(f"{source.name} is {what}, not MLIR; {conversion(source.name)}")


def refuse_folder(folder: Path) -> NoReturn:
    """XLA's folder has the StableHLO of each module, or, from older versions, only its HLO."""
    programs = sorted([*folder.glob("*.mlir"), *folder.glob("module_*/*.mlir")])
    hlo = sorted(folder.glob("module_*before_optimizations.txt"))
    is_dump = any(folder.glob("module_[0-9]*"))
    what = f"{folder} is {'an XLA dump folder' if is_dump else 'a folder'}"
    if programs:
        names = [clip(str(path), 120) for path in programs[:_SHOWN_FILES]]
        more = f" or one of {len(programs) - len(names):,} more" if programs[len(names) :] else ""
        what += f"; name a program in it: {', '.join(names)}{more}"
    elif hlo:
        what += f", in which each module is HLO text; {conversion(str(hlo[0]))}"
    raise (UnsupportedError if is_dump else Error)(what)
