"""Every algorithm, in the order of preference."""

from xdsl.ir import Operation

from irkit.dialects import hlo
from irkit.dialects.errors import Error, suggestion
from irkit.dialects.provenance import position_of
from irkit.interpreters.engine.algorithm import Algorithm, Reference
from irkit.interpreters.engine.convolution import Im2col, Matmul
from irkit.interpreters.engine.elementwise import Copy, Ufunc
from irkit.interpreters.engine.padding import Pad
from irkit.interpreters.engine.pooling import SeparablePool

ALGORITHMS: dict[str, type[Algorithm]] = {
    algorithm.NAME: algorithm
    for algorithm in (Ufunc, Copy, Pad, Matmul, Im2col, SeparablePool, Reference)
}


def is_anchor(op: Operation) -> bool:
    return isinstance(op, hlo.HloOp) and op.FUSION is hlo.Fusion.ANCHOR


def default_algorithm(op: Operation) -> type[Algorithm]:
    return next(algorithm for algorithm in ALGORITHMS.values() if algorithm.accepts(op))


def named_algorithm(name: str, op: Operation) -> type[Algorithm]:
    if name not in ALGORITHMS:
        raise Error(f"unknown algorithm '{name}'{suggestion(name, ALGORITHMS)}", position_of(op))
    if not ALGORITHMS[name].accepts(op):
        raise Error(f"the algorithm '{name}' cannot compute this {op.name}", position_of(op))
    return ALGORITHMS[name]
