"""The names under which a run's intermediate values are found."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue

from irkit.dialects import dispatch
from irkit.dialects.elements import Array
from irkit.dialects.errors import Error, suggestion
from irkit.dialects.text.names import name_values
from irkit.interpreters.reference import Step


class MissingValueError(Error, KeyError):
    pass


class Trace(dict[str, Array]):
    """Read-only arrays by name, in the order in which they were computed."""

    def __missing__(self, name: str) -> Array:
        raise MissingValueError(f"no value is named {name}{suggestion(str(name), self)}")

    def __repr__(self) -> str:
        return f"<trace of {len(self):,} values>"


class Tracer:
    """A value goes by its name in the printed IR.

    Where that is not unique in the function, or the value belongs to a function that it calls, the
    names of the ops around it come first: `%7/%0`.
    """

    def __init__(self, function: func.FuncOp) -> None:
        self.names = name_values(function.parent_op() or function)
        own = name_values(function)
        counts = Counter(own.values())
        self._unique = {value for value, name in own.items() if counts[name] == 1}
        self._function = function

    def key(self, value: SSAValue, callers: Sequence[Operation] = ()) -> str:
        path = [] if value in self._unique else [self._label(op) for op in callers]
        return "/".join([*path, f"%{self.names[value]}"])

    def _label(self, op: Operation) -> str:
        return f"%{self.names[op.results[0]].partition('#')[0]}" if op.results else op.name

    def arguments(self, arrays: Sequence[Array]) -> Trace:
        pairs = zip(self._function.args, arrays, strict=True)
        return Trace(
            (self.key(value), _frozen(array.copy()))
            for value, array in pairs
            if isinstance(array, np.ndarray)
        )

    def values(self, step: Step) -> dict[str, Array]:
        is_buffer = isinstance(step.op, dispatch.LaunchOp)
        return {
            self.key(value, step.callers): _frozen(array.copy() if is_buffer else array)
            for value, array in step.values.items()
            if isinstance(array, np.ndarray)
        }


def _frozen(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
