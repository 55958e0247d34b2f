"""How much memory a function's weights take, whether or not their values are at hand."""

from xdsl.ir import Operation, Region, SSAValue

from irkit.dialects import flow, hlo
from irkit.dialects.callees import reached_bodies
from irkit.dialects.cost import bytes_of
from irkit.dialects.flow.variables import VariableUserOp
from irkit.dialects.symbols import Symbols
from irkit.dialects.tensors import is_splat, size_of


def parameter_bytes(body: Region) -> int:
    """Of the constants and variables that it uses, but for scalars."""
    symbols, sizes = Symbols(), dict[Operation, int]()
    for op in (op for reached in reached_bodies(body, symbols) for op in reached.walk()):
        if isinstance(op, VariableUserOp):
            variable = op.target(symbols)
            sizes[variable] = bytes_of(variable.type) if size_of(variable.type) > 1 else 0
        elif isinstance(op, hlo.ConstantOp) and size_of(op.result) > 1:
            copies = _placeholder_uses(op.result) if is_splat(op.value) else bool(op.result.uses)
            sizes[op] = copies * bytes_of(op.result)
    return sum(sizes.values())


def _placeholder_uses(splat: SSAValue) -> int:
    """Where every weight is one splat, equal ones get merged, so each use stands for a weight.

    An elementwise op's splat, such as a ReLU's zeros, stands for none.
    """
    return sum(
        _placeholder_uses(use.operation.body.block.args[use.index])
        if isinstance(use.operation, flow.StreamFragmentOp)
        else not isinstance(use.operation, hlo.ElementwiseOp)
        for use in splat.uses
    )
