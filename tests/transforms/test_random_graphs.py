"""Every pass keeps the results of seeded random graphs, and prints what reads back."""

import numpy as np
import pytest

import irkit
from builder import Builder, names, small_integers, typed, types

SHAPE = (2, 2, 2, 2)
PIPELINES = [
    "fold-bn",
    "expand-bn",
    "canonicalize",
    "cse",
    "dce",
    "inline",
    "fold-constants",
    "sink-below-pool",
    "lower-to-dispatch",
    "compile",
]
STAGES = ["form-dispatch-regions", "outline-dispatch-regions", "form-streams"]
SWAP = """
func.func private @swap(%a: TYPE, %b: TYPE) -> (TYPE, TYPE) {
  %d = stablehlo.subtract %b, %a : TYPE
  return %d, %a : TYPE, TYPE
}""".replace("TYPE", "tensor<2x2x2x2xf32>")


class Graph(Builder):
    """Every value has one shape, so any op can follow any other."""

    def __init__(self, seed):
        super().__init__()
        self.rng = np.random.default_rng(seed)
        self.inputs = [small_integers(self.rng, SHAPE) for _ in range(2)]
        self.values = list(map(self.argument, self.inputs))
        self.symbols.append(SWAP)

    def pick(self):
        """Mostly a recent value, for long chains; at times an old one, for diamonds."""
        return self.values[-min(int(self.rng.geometric(0.55)), len(self.values))]

    def weights(self, shape):
        values = self.rng.uniform(-1, 1, shape).astype(np.float32)
        if self.rng.random() < 0.3:
            return self.variable(f"w{len(self.symbols)}", values)
        return self.constant(values)

    def scalar(self, value):
        return self.constant(np.array(value, np.float32))

    def binary(self, x):
        return self.op(self.rng.choice(["add", "subtract", "maximum", "minimum"]), x, self.pick())

    def unary(self, x):
        return self.op(self.rng.choice(["negate", "abs", "tanh"]), x)

    def relu(self, x):
        return self.op("maximum", x, self.broadcast(self.scalar(0), SHAPE))

    def affine(self, x):
        vector = self.broadcast(self.weights([2]), SHAPE, [self.rng.choice([1, 3, 3])])
        operands = (x, vector)[:: self.rng.choice([1, -1])]
        return self.op(self.rng.choice(["add", "subtract", "multiply"]), *operands)

    def layer(self, x):
        size = self.rng.choice([1, 2])
        window = f"pad = [[0, {size - 1}], [{size - 1}, 0]]"
        return self.convolution(x, self.weights([size, size, 2, 2]), SHAPE, window=window)

    def norm(self, x):
        vectors = [*(self.weights([2]) for _ in range(3)), self.constant(np.float32([0.7, 1.5]))]
        rest = "{epsilon = 0.01 : f32, feature_index = 3 : i64}"
        return self.op("batch_norm_inference", self.layer(x), *vectors, rest=rest)

    def shuffle(self, x):
        return self.transpose(x, self.rng.permutation(4))

    def reshape(self, x):
        return self.op(
            "reshape", self.op("negate", self.op("reshape", x, shape=[4, 4])), shape=SHAPE
        )

    def shift(self, x):
        return self.pad(x, self.scalar(0), [0, 1, 0, 0], [0, -1, 0, 0], [0] * 4)

    def max_pool(self, x):
        x = self.relu(self.affine(x)) if self.rng.random() < 0.6 else x
        x = self.pad(x, self.scalar(0), [0, 1, 0, 0], [0] * 4, [0] * 4)
        return self.pool(
            "maximum", x, self.scalar(-np.inf), SHAPE, 0, window_dimensions=[1, 2, 1, 1]
        )

    def fixed(self, _):
        return self.op("tanh", self.weights(SHAPE))

    def call(self, x):
        operands, results = [x, self.pick()], [self.fresh(SHAPE), self.fresh(SHAPE)]
        signature = f"({types(operands)}) -> ({types(results)})"
        self.lines.append(f"{names(results)} = call @swap({names(operands)}) : {signature}")
        self.values.append(results[1])
        return results[0]

    def opaque(self, x):
        result = self.fresh(SHAPE)
        self.lines.append(f"{result.name} = iree.do_not_optimize({x.name}) : {x.type}")
        return result

    def grow(self, count):
        steps = [self.binary] * 4 + [self.unary, self.relu, self.affine, self.layer, self.norm]
        steps += [self.shuffle, self.reshape, self.shift, self.max_pool]
        steps += [self.fixed, self.call, self.opaque]
        for _ in range(count):
            self.values.append(steps[self.rng.integers(len(steps))](self.pick()))

    def branch(self):
        """Two arms that meet again. Each reads the values above it."""
        flag, joined = np.array(self.rng.random() < 0.5), [self.fresh(SHAPE), self.fresh(SHAPE)]
        self.inputs.append(flag)
        self.lines += [
            f"%flag = flow.tensor.load {self.argument(flag).name} : tensor<i1>",
            "cf.cond_br %flag, ^left, ^right",
        ]
        above = self.values
        for arm in ("left", "right"):
            self.values = list(above)
            self.lines.append(f"^{arm}:")
            self.grow(2)
            passed = [self.values[-1], self.pick()]
            self.lines.append(f"cf.br ^join({names(passed)} : {types(passed)})")
        self.lines.append(f"^join({typed(joined)}):")
        self.values = [*above, *joined]


def random_program(seed):
    graph = Graph(seed)
    graph.grow(8)
    if seed % 3 == 0:
        graph.branch()
    graph.grow(6)
    return irkit.parse(graph.text(graph.values[-1], graph.pick(), graph.pick())), graph.inputs


def assert_same(actual, expected, label):
    actual, expected = np.stack(actual), np.stack(expected)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max(), err_msg=label)


@pytest.mark.parametrize("seed", range(12))
def test_each_pass_keeps_the_results(seed):
    program, inputs = random_program(seed)
    expected = program.run(*inputs)
    for pipeline in PIPELINES:
        assert_same(program.apply(pipeline).run(*inputs), expected, pipeline)


@pytest.mark.parametrize("seed", range(12, 21))
def test_each_stage_reads_back_and_runs(seed):
    program, inputs = random_program(seed)
    expected, syntax = program.run(*inputs), ("stablehlo", "xla_hlo")[seed % 2]
    for name in [*STAGES, "inline-dispatches" if seed % 4 < 2 else "lower-to-dispatch"]:
        text = program.apply(name).text(syntax)
        program = irkit.parse(text)
        assert program.text(syntax) == text
        assert_same(program.run(*inputs), expected, name)
    assert_same(program.compile()(*inputs), expected, "the fast engine")


@pytest.mark.parametrize("seed", range(21, 61))
def test_the_fast_engine_agrees_with_the_reference_on_each_call(seed):
    program, inputs = random_program(seed)
    compiled, swapped = program.compile(), [inputs[1], inputs[0], *map(np.invert, inputs[2:])]
    for arguments in (inputs, swapped):
        assert_same(compiled(*arguments), program.run(*arguments), "the fast engine")
