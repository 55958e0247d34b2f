"""The `check` ops. One that fails stops the run."""

from irkit.dialects import check
from irkit.dialects.elements import Array, widen
from irkit.dialects.errors import CheckError
from irkit.dialects.tensors import to_numpy
from irkit.interpreters.reference.comparison import mismatch
from irkit.interpreters.reference.interpreter import Frame
from irkit.interpreters.reference.registry import effect


def _conclude(frame: Frame, name: str, complaint: str | None) -> None:
    if complaint is not None:
        raise CheckError(f"{name} failed: {complaint}")
    frame.interpreter.checks_passed += 1


@effect(
    check.ExpectEqOp, check.ExpectEqConstOp, check.ExpectAlmostEqOp, check.ExpectAlmostEqConstOp
)
def _expect_match(frame: Frame, op: check.CheckOp, actual: Array, *other: Array) -> None:
    expected = other[0] if other else to_numpy(op.properties["value"])
    tolerance = 0.0
    if isinstance(op, check.ExpectAlmostEqOp | check.ExpectAlmostEqConstOp):
        tolerance = check.DEFAULT_TOLERANCE if op.tolerance is None else op.tolerance.value.data
    _conclude(frame, op.name, mismatch(actual, expected, atol=tolerance))


@effect(check.ExpectTrueOp, check.ExpectAllTrueOp)
def _expect_true(frame: Frame, op: check.CheckOp, value: Array) -> None:
    _conclude(frame, op.name, None if widen(value).all() else "it saw a zero")


@effect(check.ExpectFalseOp)
def _expect_false(frame: Frame, op: check.CheckOp, value: Array) -> None:
    _conclude(frame, op.name, "it saw a value other than zero" if widen(value).any() else None)
