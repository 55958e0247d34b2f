"""How much memory a function's weights take, whether or not their values are at hand."""

from xdsl.ir import Operation, Region

from irkit.dialects import hlo
from irkit.dialects.callees import reached_bodies
from irkit.dialects.cost import bytes_of
from irkit.dialects.flow.variables import VariableUserOp
from irkit.dialects.symbols import Symbols
from irkit.dialects.tensors import is_splat, size_of


def parameter_bytes(body: Region) -> int:
    """Of the constants and variables that it uses, each once. Scalars and fillers are none."""
    symbols, sizes = Symbols(), dict[Operation, int]()
    for op in (op for reached in reached_bodies(body, symbols) for op in reached.walk()):
        if isinstance(op, VariableUserOp):
            variable = op.target(symbols)
            sizes[variable] = bytes_of(variable.type) if size_of(variable.type) > 1 else 0
        elif isinstance(op, hlo.ConstantOp) and is_weight(op):
            sizes[op] = bytes_of(op.result)
    return sum(sizes.values())


def is_weight(op: hlo.ConstantOp) -> bool:
    """A splat that only elementwise ops read, such as a ReLU's zeros, is never stored.

    Any other is a weight, if perhaps a placeholder for one.
    """
    users = [use.operation for use in op.result.uses]
    is_filler = is_splat(op.value) and all(isinstance(user, hlo.ElementwiseOp) for user in users)
    return bool(users) and size_of(op.result) > 1 and not is_filler
