"""Custom calls, by the name of their target."""

from irkit.dialects import hlo
from irkit.dialects.errors import UnsupportedError
from irkit.interpreters.reference.interpreter import Frame
from irkit.interpreters.reference.registry import CUSTOM_CALLS, Value, effect


@effect(hlo.CustomCallOp)
def _custom_call(frame: Frame, op: hlo.CustomCallOp, *operands: Value) -> Value:
    if (semantics := CUSTOM_CALLS.get(op.target)) is None:
        raise UnsupportedError(f"the custom call @{op.target} has no kernel")
    return semantics(frame, op, *operands)
