"""One program in every spelling computes one result."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src.interpreters import mlir
from jaxlib.mlir import ir

import irkit
from xla import assert_close, export, run_on_xla

X = np.random.default_rng(0).standard_normal((4, 6)).astype(np.float32)


def many_ops(x):
    image = lax.conv(x[None, None], x[None, None, :2, :2], (1, 1), "SAME")[0, 0]
    pooled = lax.reduce_window(image, -jnp.inf, lax.max, (2, 2), (1, 1), "SAME")
    rows = jnp.take(x, jnp.argmax(x, 1) % 4, axis=0).at[jnp.array([0, 2])].add(1)
    looped = lax.fori_loop(0, 3, lambda i, y: lax.dynamic_update_slice(y, y[:1] * 2, (i, 0)), x)
    branched = lax.switch((x[0, 0] > 0).astype(np.int32), [jnp.sin, jnp.cos], x)
    return (pooled + rows + looped + branched + jnp.sort(x)) @ jnp.flip(x, 0).T


@pytest.mark.parametrize("syntax", ["xla_hlo", "mhlo", "stablehlo", "generic"])
def test_a_program_survives_a_trip_through_another_spelling(syntax, run):
    text = irkit.parse(export(many_ops, X, debug_info=True)).text(syntax)
    assert ("stablehlo" in text) == (syntax in ("stablehlo", "generic"))
    program, expected = irkit.parse(text), np.asarray(jax.jit(many_ops)(X))
    assert program.text(syntax) == text
    assert_close(run(program, X), expected)
    assert_close(run_on_xla(program.text("stablehlo"), X)[0], expected)


def test_mlir_itself_reads_our_mhlo_and_we_read_its():
    with mlir.make_ir_context():
        module = ir.Module.parse(irkit.parse(export(many_ops, X)).text("mhlo"))
        reprinted = str(module)
    assert "mhlo.convolution(" in reprinted
    assert_close(irkit.parse(reprinted).run(X), np.asarray(jax.jit(many_ops)(X)))


def test_a_program_of_2020_runs_on_xla():
    program = irkit.parse("""
      flow.variable @bias dense<[1.0, 2.0]> : tensor<2xf32>
      func @predict(%x: tensor<3x2xf32>) -> tensor<3x2xf32> attributes {iree.module.export} {
        %bias = flow.variable.load @bias : tensor<2xf32>
        %0 = iree.do_not_optimize(%x) : tensor<3x2xf32>
        %1 = "xla_hlo.add"(%0, %bias) {broadcast_dimensions = dense<1> : tensor<1xi64>}
            : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
        return %1 : tensor<3x2xf32>
      }""")
    assert_close(
        run_on_xla(program.text("stablehlo"), X[:3, :2])[0], X[:3, :2] + np.float32([1, 2])
    )


@pytest.mark.parametrize("taken", [True, False])
def test_a_conditional_of_2020_hands_each_branch_its_operand(run, taken):
    program = irkit.parse("""
      func @main(%p: tensor<i1>, %a: tensor<f32>, %b: tensor<f32>) -> tensor<f32> {
        %0 = "xla_hlo.conditional"(%p, %a, %b) ({
        ^bb0(%x: tensor<f32>):
          %1 = "xla_hlo.negate"(%x) : (tensor<f32>) -> tensor<f32>
          "xla_hlo.return"(%1) : (tensor<f32>) -> ()
        }, {
        ^bb0(%x: tensor<f32>):
          "xla_hlo.return"(%x) : (tensor<f32>) -> ()
        }) : (tensor<i1>, tensor<f32>, tensor<f32>) -> tensor<f32>
        return %0 : tensor<f32>
      }""")
    for each in (program, irkit.parse(str(program))):
        assert run(each, taken, 3.0, 5.0) == (-3 if taken else 5)


def test_a_sort_of_2020_returns_a_tuple(run):
    program = irkit.parse("""
      !pair = tuple<tensor<3xf32>, tensor<3xi32>>
      func @main(%keys: tensor<3xf32>, %values: tensor<3xi32>) -> !pair {
        %0 = "xla_hlo.sort"(%keys, %values) ({
        ^bb0(%a: tensor<f32>, %b: tensor<f32>, %i: tensor<i32>, %j: tensor<i32>):
          %1 = "xla_hlo.compare"(%a, %b) {comparison_direction = "GT"}
              : (tensor<f32>, tensor<f32>) -> tensor<i1>
          "xla_hlo.return"(%1) : (tensor<i1>) -> ()
        }) {dimension = 0 : i64, is_stable = true} : (tensor<3xf32>, tensor<3xi32>) -> !pair
        return %0 : !pair
      }""")
    keys, values = run(irkit.parse(str(program)), [1.0, 3.0, 2.0], [0, 1, 2])
    assert (keys.tolist(), values.tolist()) == ([3, 2, 1], [1, 2, 0])


def test_an_implicit_broadcast_reaches_a_dynamic_shape(run):
    program = irkit.parse("""
      func @main(%x: tensor<?x6xf32>, %b: tensor<6xf32>) -> tensor<?x6xf32> {
        %0 = "xla_hlo.subtract"(%x, %b) {broadcast_dimensions = dense<1> : tensor<1xi64>}
            : (tensor<?x6xf32>, tensor<6xf32>) -> tensor<?x6xf32>
        return %0 : tensor<?x6xf32>
      }""")
    assert_close(run(irkit.parse(str(program)), X, X[0]), X - X[0])


def test_a_loop_whose_regions_name_their_arguments_differently_prints_right():
    program = irkit.parse("""
      func.func @main(%n: tensor<i32>, %limit: tensor<i32>) -> tensor<i32> {
        %0:2 = "stablehlo.while"(%n, %limit) ({
        ^bb0(%a: tensor<i32>, %b: tensor<i32>):
          %go = stablehlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %go : tensor<i1>
        }, {
        ^bb0(%b: tensor<i32>, %a: tensor<i32>):
          %twice = stablehlo.add %b, %b : tensor<i32>
          stablehlo.return %twice, %a : tensor<i32>, tensor<i32>
        }) : (tensor<i32>, tensor<i32>) -> (tensor<i32>, tensor<i32>)
        return %0#0 : tensor<i32>
      }""")
    assert irkit.parse(str(program)).run(3, 20) == 24


@pytest.mark.parametrize(
    ("syntax", "text", "named"),
    [
        ("xla_hlo", export(jnp.cbrt, X), "stablehlo.cbrt"),
        ("xla_hlo", export(lax.lgamma, X), "chlo.lgamma"),
        ("xla_hlo", export(jax.vmap(lambda x, i: x[i]), X, np.arange(4)), "_batching_dims"),
        (
            "stablehlo",
            "flow.variable @state mutable : tensor<f32>\n"
            "func @f() {\n%0 = flow.variable.load @state : tensor<f32>\nreturn\n}",
            "@state is mutable",
        ),
    ],
    ids=["op", "dialect", "attribute", "state"],
)
def test_what_a_spelling_cannot_say_is_refused_by_name(syntax, text, named):
    with pytest.raises(irkit.UnsupportedError, match=named):
        irkit.parse(text).text(syntax)


def test_mlir_reads_the_attributes_that_mhlo_writes_in_its_own_way():
    text = """
    func.func @main(%x: tensor<4xf32>, %n: tensor<i32>) -> tensor<?xf32, #stablehlo.bounds<4>> {
      %0 = stablehlo.exponential %x {result_accuracy = #stablehlo.result_accuracy<
        ulps = 2, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>} : tensor<4xf32>
      %1 = stablehlo.custom_call @noise(%0) {
        rng_algorithm = #stablehlo<rng_algorithm PHILOX>,
        output_operand_aliases = [#stablehlo.output_operand_alias<
          output_tuple_indices = [], operand_index = 0, operand_tuple_indices = []>]
      } : (tensor<4xf32>) -> tensor<4xf32>
      %2 = stablehlo.set_dimension_size %1, %n, dim = 0
        : (tensor<4xf32>, tensor<i32>) -> tensor<?xf32, #stablehlo.bounds<4>>
      return %2 : tensor<?xf32, #stablehlo.bounds<4>>
    }"""
    with mlir.make_ir_context():
        reprinted = str(ir.Module.parse(irkit.parse(text).text("mhlo")))
        assert "#stablehlo" not in reprinted
        back = irkit.parse(reprinted).text("stablehlo")
        assert str(ir.Module.parse(back)) == str(ir.Module.parse(text))


@pytest.mark.parametrize("syntax", ["xla_hlo", "mhlo", "stablehlo", "generic"])
def test_a_loop_whose_regions_know_more_or_less_of_a_size_can_be_read_again(syntax):
    text = """
    func.func @main(%x: tensor<2xf32>) -> tensor<?xf32> {
      %0 = "stablehlo.while"(%x) ({
      ^bb0(%a: tensor<2xf32>):
        %no = stablehlo.constant dense<false> : tensor<i1>
        stablehlo.return %no : tensor<i1>
      }, {
      ^bb0(%b: tensor<?xf32>):
        stablehlo.return %b : tensor<?xf32>
      }) : (tensor<2xf32>) -> tensor<?xf32>
      return %0 : tensor<?xf32>
    }"""
    assert irkit.parse(irkit.parse(text).text(syntax)).run([1, 2]).tolist() == [1, 2]


@pytest.mark.parametrize("syntax", ["xla_hlo", "mhlo"])
def test_a_call_that_works_in_place_comes_back_from_another_spelling(syntax):
    text = irkit.parse(export(jnp.linalg.det, X[:, :4])).text("stablehlo")
    assert "output_operand_alias<" in text
    back = irkit.parse(irkit.parse(text).text(syntax)).text("stablehlo")
    assert_close(run_on_xla(back, X[:, :4])[0], np.asarray(np.linalg.det(X[:, :4])))
