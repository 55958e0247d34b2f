"""The rewriter, as the author of a pass meets it."""

import numpy as np
import pytest
from xdsl.dialects.builtin import f16, f32, i32
from xdsl.ir import Block, Dialect, OpOperands, Region, SSAValues
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def, traits_def
from xdsl.pattern_rewriter import RewritePattern
from xdsl.traits import Pure

import irkit
from builder import count
from irkit.dialects import hlo
from irkit.dialects.core import uses
from irkit.dialects.core.diagnostics import handled_by
from irkit.dialects.core.provenance import position_of
from irkit.dialects.interfaces import AggregatedOpInterface, Elementwise
from irkit.dialects.text import new_context
from irkit.interpreters.reference.registry import kernel
from irkit.transforms.rewrite import PatternPass, m, pattern

T = "tensor<2x2xf32>"
X = np.float32([[1, -2], [3, 4]])


def function(*lines, type=T, **options):
    body = "\n".join(line if " : " in line else f"{line} : {type}" for line in lines)
    text = f"func.func @main(%x: {type}) -> {type} {{\n{body}\nreturn %y : {type}\n}}"
    return irkit.parse(text, **options)


def applied(program, *patterns, greedy=True):
    fields = {"name": "mine", "patterns": patterns, "greedy": greedy}
    return program.apply(type("Mine", (PatternPass,), fields))


def in_place_of_negate(build, type=T):
    @pattern(m.Op(hlo.NegateOp, m.Any()))
    def mine(b, x):
        return build(b, x)

    return applied(function("%y = stablehlo.negate %x", type=type), mine)


def test_a_new_op_has_the_name_and_the_line_of_the_old_and_what_died_is_gone():
    @pattern(m.Op(hlo.SubtractOp, m.Any(), m.OneUse(m.Op(hlo.NegateOp, m.Any()))))
    def add(b, x, y):
        b.op(hlo.AbsOp, x)
        return b.op(hlo.AddOp, x, y)

    lines = ["%n = stablehlo.negate %x", "%y = stablehlo.subtract %x, %n"]
    program = applied(function(*lines), add)
    new, _ = next(iter(program.module.ops)).body.ops
    assert "%y = stablehlo.add %x, %x" in str(program) and position_of(new).line == 3
    assert count(applied(function(*lines, "%z = stablehlo.abs %n"), add), "subtract") == 1


@pytest.mark.parametrize(
    ("matcher", "expected"),
    [
        (m.Splat(), [-0.0]),
        (m.Splat(f32), [-0.0]),
        (m.Splat(f16), None),
        (m.Constant(), None),
        (-0.0, []),
        (0.0, None),
    ],
)
def test_a_splat_is_seen_through_broadcasts(matcher, expected):
    seen = []
    program = function(
        "%c = stablehlo.constant dense<-0.0> : tensor<f32>",
        "%v = stablehlo.broadcast %c, sizes = [2] : (tensor<f32>) -> tensor<2xf32>",
        f"%w = stablehlo.broadcast_in_dim %v, dims = [0] : (tensor<2xf32>) -> {T}",
        "%y = stablehlo.add %w, %x",
    )
    look = pattern(m.Op(hlo.AddOp, matcher, ...))(lambda b, *found: seen.append(list(found)))
    applied(program, look)
    assert seen == ([] if expected is None else [expected])


def test_an_interface_matches_the_ops_of_any_dialect():
    seen = []
    program = function("%a = arith.addf %x, %x", "%y = stablehlo.negate %a")
    applied(program, pattern(Elementwise)(lambda b, op: seen.append(op.scalar_op_type)))
    assert seen == [hlo.AddOp, hlo.NegateOp]


def padded(b, x):
    wide = b.op(
        hlo.PadOp, x, 7, edge_padding_low=[1, 0], edge_padding_high=(0, 0), interior_padding=[0, 0]
    )
    return b.op(hlo.DynamicSliceOp, wide, 0, 0, slice_sizes=[2, 2])


def row_sums(b, x):
    sums = b.op(hlo.ReduceOp, x, 0, dimensions=[1], regions=[hlo.reducer(hlo.AddOp, f32)])
    return b.broadcast(sums, (2, 2), [0])


def normalized(b, x):
    op = b.create(hlo.BatchNormTrainingOp, x, [1, 1], [0, 0], epsilon=1e-9, feature_index=1)
    return op.results[0]


AXES = {"lhs_contracting_dimensions": [1], "rhs_contracting_dimensions": [0]}
BUILT = [
    (lambda b, x: b.op(hlo.SubtractOp, 1, x), 1 - X),
    (lambda b, x: b.op(hlo.MultiplyOp, x, np.array([0.5, 2])), X * [0.5, 2]),
    (lambda b, x: b.op(hlo.ClampOp, 0, x, 3), X.clip(0, 3)),
    (lambda b, x: b.op(hlo.SelectOp, [True, False], x, 9), np.where([1, 0], X, 9)),
    (lambda b, x: b.op(hlo.TransposeOp, x, permutation=range(1, -1, -1)), X.T),
    (lambda b, x: b.op(hlo.DotGeneralOp, x, X.tolist(), dot_dimension_numbers=AXES), X @ X),
    (
        lambda b, x: b.convert(b.op(hlo.DivideOp, b.op(hlo.ConvertOp, x, type=i32), 2), f32),
        [[0, -1], [1, 2]],
    ),
    (padded, [[7, 7], [1, -2]]),
    (row_sums, [[-1, -1], [7, 7]]),
    (normalized, [[-1, -1], [1, 1]]),
    (lambda b, x: 5, np.full((2, 2), 5)),
]


@pytest.mark.parametrize(("build", "expected"), BUILT)
def test_plain_values_serve_as_operands_and_properties(build, expected):
    np.testing.assert_array_equal(in_place_of_negate(build).run(X), expected)


@pytest.mark.parametrize(("build", "expected"), BUILT[:2])
def test_a_constant_is_stretched_to_a_dynamic_shape(build, expected):
    np.testing.assert_array_equal(in_place_of_negate(build, "tensor<?x2xf32>").run(X), expected)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda b, x: b.op(hlo.AddOp, x), r"py:\d+: TypeError: AddOp takes \(lhs, rhs\), not 1"),
        (lambda b, x: b.op("add", x, x), "expected an op class"),
        (lambda b, x: b.op(hlo.AddOp, x, b.root), "expected a value, a number or an array"),
        (lambda b, x: b.op(hlo.AddOp, x, [1, 2, 3]), r"shape \(3,\) does not fit"),
        (lambda b, x: b.op(hlo.AddOp, b.convert(x, i32), 0.5), "i32 cannot hold 0.5"),
        (lambda b, x: b.op(hlo.AddOp, x, 1e300), "f32 cannot hold"),
        (lambda b, x: b.op(hlo.TransposeOp, x), "needs the property permutation"),
        (lambda b, x: b.op(hlo.TransposeOp, x, perm=[1, 0]), "did you mean 'permutation'"),
        (lambda b, x: b.op(hlo.TransposeOp, x, permutation=1), "takes list of int, not 1"),
        (lambda b, x: b.op(hlo.TransposeOp, x, permutation=[0, 0]), "invalid stablehlo.transpose"),
        (lambda b, x: b.op(hlo.CompareOp, x, x, comparison_direction="<"), '"EQ" or "NE"'),
        (lambda b, x: b.op(hlo.ReshapeOp, x), "needs shape= or type="),
        (lambda b, x: b.op(hlo.ReduceOp, x, 0, dimensions=[0]), r"needs regions=\[body\]"),
        (lambda b, x: b.reshape(x, (4,)), f"returns a tensor<4xf32> for a {T}"),
        (lambda b, x: [x, x], "returns 2 values for 1 result"),
        (lambda b, x: True, "must return a value or None"),
        (lambda b, x: hlo.AbsOp.of(x), "in no block"),
        (lambda b, x: b.op(hlo.AbsOp, b.root.result), "uses a result of the op that it replaces"),
    ],
)
def test_a_misuse_is_a_short_error_that_names_the_pattern(build, cause):
    with pytest.raises(irkit.Error, match=f"^<string>:2:1: error: the pattern mine .*{cause}") as e:
        in_place_of_negate(build)
    assert len(e.value.message) < 300


@pytest.mark.parametrize(
    ("define", "cause"),
    [
        (lambda: m.Op(hlo.AddOp, m.Any()), r"takes \(lhs, rhs\)"),
        (lambda: m.Op(hlo.NegateOp, m.Any), "expected a matcher"),
        (lambda: m.Splat(1), "takes a type"),
        (lambda: pattern(m.Any()), "takes an m.Op"),
        (lambda: pattern(m.Op(hlo.NegateOp, m.Any()))(lambda b: None), "builder and 1 capture"),
    ],
)
def test_a_pattern_that_could_never_work_is_refused_where_it_is_written(define, cause):
    with pytest.raises(TypeError, match=cause):
        define()


@pattern(m.Op(hlo.NegateOp, m.Any()))
def there(b, x):
    return b.op(hlo.AbsOp, x)


@pattern(m.Op(hlo.AbsOp, m.Any()))
def back(b, x):
    return b.op(hlo.NegateOp, x)


@pattern(m.Op(hlo.NegateOp, m.Any()))
def double(b, x):
    return b.op(hlo.NegateOp, b.op(hlo.NegateOp, x))


@pattern(hlo.NegateOp)
def touch(b, op):
    return op.result


@pytest.mark.parametrize("patterns", [(there, back), (double,), (touch,)])
def test_patterns_that_never_converge_are_named(patterns):
    with pytest.raises(irkit.Error, match="mine does not converge") as caught:
        applied(function("%y = stablehlo.negate %x"), *patterns)
    named = caught.value.message.partition("matches ")[2].split(", ")
    assert set(named) == {each.function.__name__ for each in patterns}


def test_a_pass_that_is_not_greedy_tries_no_new_op():
    assert count(applied(function("%y = stablehlo.negate %x"), double, greedy=False), "negate") == 2


def test_a_refusal_is_said_once_and_only_of_an_op_that_stays():
    @pattern(hlo.ElementwiseOp)
    def refuse(b, op):
        b.op(hlo.CosineOp, op.operands[0])
        return b.refuse(f"no {op.name}")

    said = []
    with handled_by(said.append):
        program = applied(function("%y = stablehlo.negate %x"), refuse, there)
    assert [(d.severity, d.message, d.position.line) for d in said] == [
        ("remark", "no stablehlo.abs", 2)
    ]
    assert not count(program, "cosine")


def test_a_pattern_of_xdsls_runs_beside_ours():
    class ToNegate(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            if isinstance(op, hlo.SubtractOp):
                rewriter.replace(op, hlo.NegateOp.of(op.rhs))

    program = function("%c = stablehlo.constant dense<0.0>", "%y = stablehlo.subtract %c, %x")
    program = applied(program, there, ToNegate())
    assert "%y = stablehlo.abs %x" in str(program) and not count(program, "constant")


@pytest.mark.parametrize("passes", ["cse", "convert-precision", "compile"])
def test_no_pass_copies_a_wide_ops_operands_for_each_that_it_replaces(passes, monkeypatch):
    values = [f"%v{index}" for index in range(80)]
    types = ", ".join([T] * len(values))
    program = function(
        "%one = stablehlo.constant dense<1.0>",
        *(
            f"%m{v[2:]} = stablehlo.tanh %x : {T}\n{v} = stablehlo.multiply %m{v[2:]}, %one : {T}"
            for v in values
        ),
        f"%c = stablehlo.concatenate {', '.join(values)}, dim = 0 : ({types}) -> tensor<160x2xf32>",
        f"%y = stablehlo.slice %c [0:2, 0:2] : (tensor<160x2xf32>) -> {T}",
    )
    copied, original = [], OpOperands.__setitem__
    monkeypatch.setattr(
        OpOperands, "__setitem__", lambda s, *a: (copied.append(len(s)), original(s, *a))
    )
    monkeypatch.setattr(uses, "SSAValues", lambda new: copied.append(len(new)) or SSAValues(new))
    program.apply(passes)
    assert 0 < sum(copied) < 20 * len(values)


class ToyOp(IRDLOperation):
    operand = operand_def()
    result = result_def()
    traits = traits_def(Pure())


@irdl_op_definition
class CubeOp(ToyOp):
    name = "folded.cube"


@irdl_op_definition
class TwiceOp(ToyOp, AggregatedOpInterface):
    name = "folded.twice"

    def decompose(self):
        block = Block(arg_types=self.operand_types)
        block.add_ops([add := hlo.AddOp.of(*block.args * 2), hlo.ReturnOp(add.result)])
        return Region(block)


kernel(CubeOp)(lambda op, x: x**3)


def test_an_op_of_another_dialect_folds_by_its_kernel_or_its_decomposition():
    program = function(
        f"%c = stablehlo.constant dense<{X.tolist()}>",
        f'%d = "folded.cube"(%c) : ({T}) -> {T}',
        f'%y = "folded.twice"(%d) : ({T}) -> {T}',
        context=new_context([Dialect("folded", [CubeOp, TwiceOp])]),
    ).apply("fold-constants")
    assert count(program, "constant") == 1 and "folded." not in str(program)
    np.testing.assert_array_equal(program.run(X), 2 * X**3)
