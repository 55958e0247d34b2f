"""The executables of the `hal` stage, and which of them are the same code twice."""

from collections.abc import Hashable

from xdsl.dialects.builtin import ModuleOp

from irkit.dialects import hal
from irkit.report import schema


def describe_hal(module: ModuleOp) -> schema.Hal:
    originals: dict[Hashable, str] = {}
    executables: list[schema.Executable] = []
    for op in hal.executables(module):
        name = op.sym_name.data
        original = originals.setdefault(_code(op), name)
        executables.append(
            schema.Executable(
                name,
                [
                    schema.EntryPoint(e.sym_name.data, e.ordinal.value.data, str(e.signature))
                    for e in op.entry_points
                ],
                [_binding(b) for interface in op.interfaces for b in interface.bindings],
                [schema.Binary(binary.format_name, binary.size) for binary in op.binaries],
                None if original == name else original,
            )
        )
    duplicates = [executable for executable in executables if executable.duplicate_of is not None]
    return schema.Hal(
        binary_bytes=sum(map(binary_bytes, executables)),
        duplicates=len(duplicates),
        duplicate_bytes=sum(map(binary_bytes, duplicates)),
        undefined=list(hal.lost_executables(module)),
        executables=executables,
    )


def binary_bytes(executable: schema.Executable) -> int:
    return sum(binary.bytes for binary in executable.binaries)


def _binding(op: hal.BindingOp) -> schema.Binding:
    slot = op.set.value.data, op.binding.value.data
    return schema.Binding(op.sym_name.data, *slot, op.type.data, op.access.data)


def _code(op: hal.ExecutableOp) -> Hashable:
    """Equal for duplicates. One whose binaries are elided is like no other."""
    code: list[Hashable] = []
    for binary in op.binaries:
        if (contents := binary.contents) is None:
            return op
        for entry in op.entry_points:
            contents = _without_name(contents, entry.sym_name.data.encode())
        code.append((binary.format_name, contents))
    return tuple(code) or op


def _without_name(binary: bytes, name: bytes) -> bytes:
    """A binary holds the names of its entry points, so no two are equal byte for byte.

    In a FlatBuffer a string has its length before it, and zeros after it up to a multiple of four.
    """
    stored = len(name).to_bytes(4, "little") + name + bytes(4 - len(name) % 4)
    return binary.replace(stored, b"").replace(name + b"\0", b"")
