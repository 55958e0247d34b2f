from dataclasses import dataclass

from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from irkit.dialects import hlo


@dataclass(frozen=True)
class SubtractAsAdd(ModulePass):
    """Write a - b as a + -b."""

    name = "subtract-as-add"

    def apply(self, ctx, op):
        for old in [inner for inner in op.walk() if isinstance(inner, hlo.SubtractOp)]:
            negated = hlo.NegateOp.of(old.rhs)
            Rewriter.replace_op(old, [negated, hlo.AddOp.of(old.lhs, negated.result)])
