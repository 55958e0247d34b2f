"""Programs that differ in one line, where the numbers alone would mislead."""

from pathlib import Path

import pytest

_ROWS, _SUMS = "tensor<4x8xf32>", "tensor<4xf32>"

LOG_SOFTMAX = f"""func.func @main(%x: {_ROWS}) -> {_ROWS} {{
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %top = stablehlo.reduce(%x init: %zero) applies stablehlo.maximum across dimensions = [1]
    : ({_ROWS}, tensor<f32>) -> {_SUMS}
  %tops = stablehlo.broadcast_in_dim %top, dims = [0] : ({_SUMS}) -> {_ROWS}
  %shifted = stablehlo.subtract %x, %tops : {_ROWS}
  %exp = stablehlo.exponential %shifted : {_ROWS}
  %sum = stablehlo.reduce(%exp init: %zero) applies stablehlo.add across dimensions = [1]
    : ({_ROWS}, tensor<f32>) -> {_SUMS}
  %log = stablehlo.log %sum : {_SUMS}
  %logs = stablehlo.broadcast_in_dim %log, dims = [0] : ({_SUMS}) -> {_ROWS}
  %y = stablehlo.subtract %shifted, %logs : {_ROWS}
  return %y : {_ROWS}
}}"""

LOOP = f"""func.func @main(%x: {_ROWS}) -> {_ROWS} {{
  %start = stablehlo.constant dense<0> : tensor<i32>
  %loop:2 = stablehlo.while(%i = %start, %h = %x) : tensor<i32>, {_ROWS} cond {{
    %limit = stablehlo.constant dense<3> : tensor<i32>
    %more = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  }} do {{
    %step = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %step : tensor<i32>
    %wave = stablehlo.sine %h : {_ROWS}
    %moved = stablehlo.add %wave, %x : {_ROWS}
    stablehlo.return %next, %moved : tensor<i32>, {_ROWS}
  }}
  %y = stablehlo.tanh %loop#1 : {_ROWS}
  return %y : {_ROWS}
}}"""

DILUTED = f"""func.func @main(%x: {_ROWS}, %other: {_ROWS}) -> {_ROWS} {{
  %epsilon = stablehlo.constant dense<1.0e-5> : tensor<f32>
  %spread = stablehlo.broadcast_in_dim %epsilon, dims = [] : (tensor<f32>) -> {_ROWS}
  %variance = stablehlo.logistic %x : {_ROWS}
  %padded = stablehlo.add %variance, %spread : {_ROWS}
  %y = stablehlo.add %padded, %other : {_ROWS}
  return %y : {_ROWS}
}}"""


def diff(command, text, old, new):
    assert text.count(old) == 1
    Path("a.mlir").write_text(text)
    Path("b.mlir").write_text(text.replace(old, new))
    return command("irkit-diff a.mlir b.mlir")


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        (LOG_SOFTMAX, "applies stablehlo.add", "applies stablehlo.maximum"),
        (LOOP, "compare LT", "compare LE"),
        (LOOP, "dense<3>", "dense<2>"),
        (LOOP, "dense<1>", "dense<2>"),
        (LOOP, "dense<0>", "dense<1>"),
        (DILUTED, "1.0e-5", "0.0"),
    ],
    ids=["reducer", "predicate", "limit", "step", "start", "diluted constant"],
)
def test_the_edited_line_is_named(command, text, old, new):
    status, out, _ = diff(command, text, old, new)
    line = text[: text.index(old)].count("\n") + 1
    assert status == 1
    assert out.startswith(f"b.mlir:{line}:"), out


def test_an_edit_that_later_ops_make_up_for_is_no_alarm(command):
    status, out, _ = diff(command, LOG_SOFTMAX, "stablehlo.maximum", "stablehlo.minimum")
    assert status == 0, out


def test_among_several_edits_an_untouched_op_is_not_blamed(command):
    Path("a.mlir").write_text(LOOP)
    Path("b.mlir").write_text(LOOP.replace("dense<3>", "dense<4>").replace("dense<1>", "dense<2>"))
    assert command("irkit-diff a.mlir b.mlir").out.startswith("b.mlir:4:")


def test_infinities_of_opposite_signs_differ_but_an_overflow_may_turn_into_nan(command):
    text = """func.func @main() -> tensor<f32> {
      %y = stablehlo.constant dense<0x7F800000> : tensor<f32>
      return %y : tensor<f32>
    }"""
    status, out, _ = diff(command, text, "0x7F8", "0xFF8")
    assert (status, out.startswith("b.mlir:2:")) == (1, True)
    status, out, err = diff(command, text, "0x7F8", "0x7FC")
    assert (status, out) == (0, "the results agree: neither is finite anywhere\n")
    assert "shows nothing" in err


@pytest.mark.parametrize(
    "flags",
    [
        "-p randomize-constants",
        "-p randomize-constants,fold-bn",
        "blank.mlir -p randomize-constants",
    ],
)
def test_random_weights_go_to_both_sides(command, net, flags):
    command("irkit-opt net.mlir --elide-elementsattrs-if-larger 4 -o blank.mlir")
    assert "-p randomize-constants" in command("irkit-diff blank.mlir").err
    status, out, err = command(f"irkit-diff blank.mlir {flags}")
    assert (status, " agree" in out, "warning" in err) == (0, True, False), out + err
    assert ("only for files of the same constants" in err) == flags.startswith("blank")


def test_a_loop_that_turns_less_often_is_pointed_out_where_ops_were_added_too(command):
    limit = "%limit = stablehlo.constant dense<3>"
    _, out, _ = diff(command, LOOP, limit, "%limit = stablehlo.add %i, %i")
    assert "note: the loop at b.mlir:3:3 turns 0 times, not 3" in out
    added = "%two = stablehlo.constant dense<2> : tensor<i32>\n%limit = stablehlo.abs %two"
    _, out, _ = diff(command, LOOP, limit, added)
    assert "note: the loop at b.mlir:3:3 turns 2 times, not 3" in out


def test_seeded_integers_are_varied_enough_to_tell_a_division_from_a_shift(command):
    text = """func.func @main(%x: tensor<32xi32>) -> tensor<32xi32> {
      %one = stablehlo.constant dense<1> : tensor<32xi32>
      %two = stablehlo.constant dense<2> : tensor<32xi32>
      %y = stablehlo.divide %x, %two : tensor<32xi32>
      return %y : tensor<32xi32>
    }"""
    status, out, _ = diff(command, text, "divide %x, %two", "shift_right_arithmetic %x, %one")
    assert (status, out.startswith("b.mlir:4:")) == (1, True)


def test_seeded_integers_that_reach_floats_stay_a_mask(command):
    Path("mask.mlir").write_text("""func.func @main(%x: tensor<32xi32>) -> tensor<32xf32> {
      %turned = stablehlo.negate %x : tensor<32xi32>
      %y = stablehlo.convert %turned : (tensor<32xi32>) -> tensor<32xf32>
      return %y : tensor<32xf32>
    }""")
    assert set(command("irkit-run mask.mlir").out.partition("=")[2].split()) == {"0", "-1"}
