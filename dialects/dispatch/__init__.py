"""irkit's own dialect: a schedule of launches on planned buffers, with nothing left to decide."""

from xdsl.ir import Dialect

from irkit.dialects.dispatch.buffers import ArenaOp, ArenaType, LaunchOp, ReadOp, ViewOp
from irkit.dialects.dispatch.kernels import KernelOp, ReturnOp

__all__ = ["ArenaOp", "Dispatch", "KernelOp", "LaunchOp", "ReadOp", "ReturnOp", "ViewOp"]

Dispatch = Dialect("dispatch", [ArenaOp, KernelOp, LaunchOp, ReadOp, ReturnOp, ViewOp], [ArenaType])
