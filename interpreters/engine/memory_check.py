"""The engine's refusal, before it packs or allocates anything, of a tensor that cannot fit.

Tiles might get through such a tensor piece by piece, but only in hours, and the reference
interpreter refuses it too.
"""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import BlockArgument, SSAValue

from irkit.dialects import dispatch, hlo
from irkit.dialects.core.symbols import Symbols
from irkit.dialects.core.tensors import byte_size, is_splat
from irkit.dialects.core.walk import walk
from irkit.dialects.interfaces import ContractionOpInterface, GatherLike, get_trait
from irkit.interpreters.reference.memory import Memory, bytes_written, refusal


def check_memory(module: ModuleOp) -> None:
    symbols, memory = Symbols(), Memory()
    plain: set[dispatch.KernelOp] = set()  # those that fit, when launched on no constant
    for launch in walk(module, dispatch.LaunchOp):
        kernel = launch.target(symbols)
        if not any(isinstance(value.owner, hlo.ConstantOp) for value in launch.ins):
            if kernel in plain:
                continue
            plain.add(kernel)
        *ops, _ = kernel.body.ops
        for op in ops:
            if (size := bytes_written(op)) is None:
                continue
            memory.require(op, size)
            for operand in () if get_trait(op, GatherLike) else op.operands:
                if _is_splat_weight(operand, launch) and get_trait(op, ContractionOpInterface):
                    memory.reserve(op, byte_size(operand))  # packing expands it for good
                    plain.clear()
                elif byte_size(operand) > memory.limit and _is_computed(operand, launch):
                    raise refusal(op, byte_size(operand))


def _is_splat_weight(value: SSAValue, launch: dispatch.LaunchOp) -> bool:
    owner = launch.operands[value.index].owner if isinstance(value, BlockArgument) else None
    return isinstance(owner, hlo.ConstantOp) and is_splat(owner.value)


def _is_computed(value: SSAValue, launch: dispatch.LaunchOp) -> bool:
    """Whether its elements are nowhere in memory yet."""
    return not isinstance(value, BlockArgument) or _is_splat_weight(value, launch)
