"""Each program gets the verdict of StableHLO's own verifier, and for the cause that is named."""

import itertools
import re

import mlir
import numpy as np
import pytest

import irkit
from irkit.dialects.text import verify
from irkit.transforms import PASSES


def expanded(text):
    """`T<2xf32>` is a tensor, `Q<...>` a quantized type and `B<...>` bounds."""
    names = {"T": "tensor", "Q": "!quant.uniform", "B": "#stablehlo.bounds"}
    return re.sub(r"(?<![A-Z])([TQB])<", lambda found: f"{names[found[1]]}<", text)


def op(name, operands, result, attributes="", region="", sizes=()):
    """A function of one op, whose last operands are the constant lists `sizes`."""
    arguments = ", ".join(f"%{index}: {type}" for index, type in enumerate(operands))
    types, lines = [*operands], []
    for values in sizes:
        types.append(f"T<{len(values)}xi64>")
        lines.append(f"%{len(types) - 1} = stablehlo.constant dense<{values}> : {types[-1]}")
    values = ", ".join(f"%{index}" for index in range(len(types)))
    name = name if "." in name else f"stablehlo.{name}"
    lines.append(
        f'"{name}"({values}) {region} {{{attributes}}} : ({", ".join(types)}) -> ({result})'
    )
    return expanded(f"func.func @f({arguments}) {{\n" + "\n".join(lines) + "\nreturn }")


def ints(name, *values):
    return f"{name} = array<i64: {', '.join(map(str, values))}>"


V, M, TOKEN = "T<4xf32>", "T<2x3xf32>", "!stablehlo.token"
FIRST = "({ ^bb0(%a: T<f32>, %b: T<f32>): stablehlo.return %a : T<f32> })"


def groups(rows):
    return f"replica_groups = dense<{rows}> : T<{len(rows)}x{len(rows[0])}xi64>"


def gather(rows, result="T<8xf32>", operand=V):
    return op("all_gather", [operand], result, f"all_gather_dim = 0, {groups(rows)}")


def all_to_all(table):
    attributes = f"split_dimension = 0, concat_dimension = 0, split_count = 2, {table}"
    return op("all_to_all", [V], V, attributes)


def start(body, argument=V):
    region = f"({{ ^bb0(%a: {argument}): %b = {body}\n stablehlo.return %b : {V} }})"
    return op("async_start", [V], f"!stablehlo.future<{V}>", region=region)


MESH = """replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @{},
    axes = [#stablehlo.axis_ref<name = "x">]>"""
GLOBAL = "use_global_device_ids, channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>"
COLLECTIVES = [
    (op("all_reduce", [V], V, groups([[0, 1], [2, -1]]), FIRST), None),
    (op("all_reduce", [V], V, groups([[0, 1], [3, -1]]), FIRST), "no gap"),
    (
        op("all_reduce", [V], V, f"{GLOBAL}, replica_groups = dense<> : T<0x0xi64>", FIRST),
        "needs replica",
    ),
    (op("all_reduce", [V], V, MESH.format("grid"), FIRST), "@grid of replica_groups"),
    (op("collective_broadcast", [V], V, groups([[1, 5]])), None),
    (gather([[0, 1]], "T<12xf32>"), None),
    (gather([[1, 2]]), "no gap"),
    (gather([[0, 1], [2, -1]]), "negative"),
    (gather([[0, 1]], "T<9xf32>"), "whole factor"),
    (gather([[0, 1]], "T<0xf32>", "T<0xf32>"), "must not be empty"),
    (
        op("reduce_scatter", [V], "T<2xf32>", f"scatter_dimension = 0, {groups([[0, -1]])}", FIRST),
        "negative",
    ),
    (all_to_all(groups([[0, 1]])), None),
    (all_to_all("replica_groups = dense<> : T<0x3xi64>"), "must have 2 ids"),
    (start(f"stablehlo.slice %a [0:4] : ({V}) -> {V}"), None),
    (start(f"stablehlo.abs %a : {V}"), "a collective or a slice"),
    (start(f"stablehlo.slice %a [0:4] : (T<5xf32>) -> {V}", "T<5xf32>"), "region's arguments"),
]

ROW, OPEN = ints("broadcast_dimensions", 1), "T<?x?xf32>"
ROWS = """dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0],
    start_index_map = [0], index_vector_dim = 1>"""
UNIFORM = "rng_distribution = #stablehlo<rng_distribution UNIFORM>"
SIZES = [
    (op("dynamic_broadcast_in_dim", [V], OPEN, ROW, sizes=[[2, 4]]), None),
    (op("dynamic_broadcast_in_dim", [V], OPEN, ROW, sizes=[[2, 5]]), "cannot be broadcast"),
    (op("dynamic_broadcast_in_dim", [V], "T<3x4xf32>", ROW, sizes=[[2, 4]]), "its sizes give"),
    (op("dynamic_broadcast_in_dim", [V, "T<?xi64>"], OPEN, ROW), "must have the shape"),
    (op("dynamic_reshape", [V], OPEN, sizes=[[2, 2]]), None),
    (op("dynamic_reshape", [V], OPEN, sizes=[[2, 3]]), "number of elements"),
    (op("dynamic_reshape", [V], "T<1x4xf32>", sizes=[[2, 2]]), "its sizes give"),
    (op("dynamic_reshape", [V, "T<?xi64>"], OPEN), "must have the shape"),
    (op("dynamic_iota", [], V, "iota_dimension = 0", sizes=[[4]]), None),
    (op("dynamic_iota", [], V, "iota_dimension = 0", sizes=[[5]]), "its sizes give"),
    (op("rng", ["T<f32>"] * 2, V, UNIFORM, sizes=[[4]]), None),
    (op("rng", ["T<f32>"] * 2, V, UNIFORM, sizes=[[5]]), "do not give"),
    (op("dynamic_pad", [V, "T<f32>"], "T<9xf32>", sizes=[[1], [1], [1]]), None),
    (op("dynamic_pad", [V, "T<f32>"], "T<8xf32>", sizes=[[1], [1], [1]]), "its sizes give"),
    (op("dynamic_pad", [V, "T<f32>"], "T<?xf32>", sizes=[[1], [1], [-1]]), "not be negative"),
    (op("dynamic_gather", [M, "T<5xi32>"], "T<5x?xf32>", ROWS, sizes=[[1, 3]]), None),
    (op("dynamic_gather", [M, "T<5xi32>"], "T<5x?xf32>", ROWS, sizes=[[1, 4]]), "slice sizes"),
    (op("dynamic_gather", [M, "T<5xi32>"], "T<5x?xf32>", ROWS, sizes=[[2, 3]]), "at most 1"),
]


def call(operands, result, attributes):
    return op("custom_call", operands, result, f'call_target_name = "f", {attributes}')


def layouts(operands, results):
    def listed(rows):
        return ", ".join(f"dense<{row or ''}> : T<{len(row)}xindex>" for row in rows)

    return f"operand_layouts = [{listed(operands)}], result_layouts = [{listed(results)}]"


def alias(output, operand, within=()):
    return (
        "output_operand_aliases = [#stablehlo.output_operand_alias<"
        f"output_tuple_indices = {output},"
        f" operand_index = {operand}, operand_tuple_indices = {list(within)}>]"
    )


def composite(name):
    return op("composite", [], "", f'name = "{name}", decomposition = @f')


PAIR = f"tuple<{V}, {M}>"
CALLS = [
    (call([M, TOKEN], PAIR, layouts([[0, 1], []], [[0], [1, 0]])), None),
    (call([M], f"{V}, {V}", layouts([[0, 1]], [[0]])), "result_layouts must have 2"),
    (call([M], V, layouts([[1, 1]], [[0]])), "each of its axes"),
    (call([M], V, layouts([[0, 1]], [[0, 1]])), "each of its axes"),
    (call([TOKEN], V, layouts([[0]], [[0]])), "each of its axes"),
    (call([PAIR], V, layouts([[]], [[0]])), "a tuple"),
    (call([PAIR], f"{M}, {V}", alias([0], 0, [1])), None),
    (call([V], V, alias([], 1)), "no operand 1"),
    (call([PAIR], V, alias([], 0, [2])), "element 2"),
    (call([V], V, alias([0], 0)), "element 0"),
    (call([V], M, alias([], 0)), "cannot be an alias"),
    (call([], "", "api_version = 4 : i32, backend_config = {a = 1}"), None),
    (call([], "", r'backend_config = "\FF"'), None),
    (call([], "", 'api_version = 4 : i32, backend_config = "a"'), "must be a dictionary"),
    (call([], "", "backend_config = {a = 1}"), "else a string"),
    (call([], "", "called_computations = [@absent]"), None),
    (op("infeed", [TOKEN], f"{M}, {TOKEN}", "layout = [[1, 0]]"), None),
    (op("infeed", [TOKEN], f"{M}, {TOKEN}", "layout = [[1, 0], [0]]"), "layout must have 1"),
    (op("infeed", [TOKEN], f"{M}, {TOKEN}", "layout = [1]"), "list of integers"),
    (op("infeed", [TOKEN], f"{M}, {TOKEN}", "layout = [[1.0]]"), "list of integers"),
    (composite("my_2.op$.x"), None),
    *((composite(name), "namespace") for name in ("my..op", "2.op", "my.o-p")),
    (op("chlo.broadcast_shift_left", [V, "T<f32>"], V), None),
]

UP_TO_4 = "T<?xf32, B<4>>"
BOUNDS = [
    (op("abs", ["T<f32, B<>>"], "T<f32>"), None),
    (op("abs", ["T<?xf32, B<4, 4>>"], V), "for each axis"),
    (op("abs", ["T<4xf32, B<4>>"], V), "each static size"),
    (op("add", [UP_TO_4, "T<?xf32, B<9>>"], V), None),
    (op("add", [UP_TO_4, "T<?xf32, B<9>>"], "T<5xf32>"), "exceeds its bound of 4"),
    (op("abs", [V], "T<?xf32, B<3>>"), "exceeds its bound of 3"),
    (op("concatenate", [UP_TO_4, V], "T<8xf32>", "dimension = 0"), None),
    (op("concatenate", [UP_TO_4, V], "T<9xf32>", "dimension = 0"), "exceeds its bound of 8"),
    (op("reshape", [UP_TO_4], "T<?x1xf32, B<4, ?>>"), None),
    (op("reshape", [UP_TO_4], "T<?x?xf32, B<4, 1>>"), "must be static"),
    (op("reshape", [UP_TO_4], "T<?x1xf32>"), "must be static"),
    (op("broadcast_in_dim", [UP_TO_4], "T<2x?xf32, B<?, 4>>", ROW), None),
    (op("broadcast_in_dim", [UP_TO_4], "T<?x?xf32, B<2, 4>>", ROW), "must be static"),
    (op("broadcast_in_dim", [V], "T<2x?xf32, B<?, 4>>", ROW), "cannot be broadcast"),
]


def q(shape, axis=None, scale="0.5", storage="i8", expressed="f32"):
    scales = scale if axis is None else f"{{{', '.join([scale] * shape[axis])}}}"
    along = "" if axis is None else f":{axis}"
    return f"T<{''.join(f'{size}x' for size in shape)}Q<{storage}:{expressed}{along}, {scales}>>"


def dot(lhs, rhs, result, more=""):
    axes = "lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]"
    return op(
        "dot_general", [lhs, rhs], result, f"dot_dimension_numbers = #stablehlo.dot<{axes}>{more}"
    )


def convolution(lhs, rhs, result):
    layout = "dimension_numbers = #stablehlo.conv<[b, f]x[i, o]->[b, f]>"
    return op(
        "convolution",
        [lhs, rhs],
        result,
        f"{layout}, batch_group_count = 1, feature_group_count = 1",
    )


S, F = (2, 2), "T<2x2xf32>"
SWAP = ints("permutation", 1, 0)
QUANTIZED = [
    (op("abs", [q(S)], q(S, scale="0.25")), None),
    *(
        (op(name, [q(S, 0)], q(S, 0)), "per axis")
        for name in ("abs", "tanh", "optimization_barrier")
    ),
    (op("concatenate", [q(S, 0)], q(S, 0), "dimension = 0"), "per axis"),
    (op("real", [q(S)], q(S)), "no quantized tensor"),
    (op("not", [q(S)], q(S)), "must be boolean or"),
    (op("reverse", [q(S)], q(S, scale="0.25"), ints("dimensions", 0)), "elements must be"),
    (op("concatenate", [q(S), q(S, scale="0.25")], q((4, 2)), "dimension = 0"), "same scales"),
    (op("abs", [q(S, scale="1.0e5", expressed="f16")], F), "out of the range of f16"),
    (op("abs", [q(S, scale="1.0e-9", expressed="f16")], F), "out of the range of f16"),
    (op("abs", [q(S, storage="si8")], q(S, storage="si8")), "not si8"),
    (op("abs", [q(S, storage="i3")], q(S, storage="i3")), "3 bits"),
    (op("abs", [q(S, None, "0.5:9", "i8<-4:4>")], q(S)), r"in \[-4, 4\]"),
    (op("constant", [], q(S, 0, storage="ui8"), "value = dense<200> : T<2x2xui8>"), None),
    (op("constant", [], q(S), "value = dense<1> : T<2x2xui8>"), "integers of type i8"),
    (op("bitcast_convert", [q((2, 4))], "T<2xf32>"), None),
    (op("bitcast_convert", [q(S)], "T<2xf32>"), "last size must be 4"),
    (op("add", [q(S, 1), q(S)], q(S, 1)), None),
    (op("add", [q(S, 1), q(S)], q(S)), "same axis"),
    (op("add", [q(S), q(S)], q(S, 1)), "same axis"),
    (op("add", [q(S, 1), q(S, 0)], q(S, 1)), "same axis"),
    (op("broadcast_in_dim", [q((1,), 0)], q(S, 1), ROW), None),
    (op("broadcast_in_dim", [q((2,), 0)], q(S, 0), ROW), "elements must be"),
    (op("broadcast_in_dim", [q((1,), 0)], q(S, 1, "0.25"), ROW), "elements must be"),
    (op("broadcast_in_dim", [q((2,))], q(S, scale="0.25"), ROW), "elements must be"),
    (op("dynamic_broadcast_in_dim", [q((2,), 0), "T<2xi64>"], q(S, 1), ROW), None),
    (op("dynamic_broadcast_in_dim", [q((2,), 0), "T<2xi64>"], q(S, 0), ROW), "elements must be"),
    (op("transpose", [q(S, 0)], q(S, 1), SWAP), None),
    (op("transpose", [q((2, 2, 2), 0)], q((2, 2, 2), 2), ints("permutation", 1, 2, 0)), None),
    (op("transpose", [q(S, 0)], q(S, 0), SWAP), "elements must be"),
    (op("transpose", [q(S, 0)], q(S, 1, "0.25"), SWAP), "elements must be"),
    (op("reshape", [q(S, 1)], q((1, 2, 2), 2)), None),
    (op("reshape", [q(S, 1)], q((1, 2, 2), 1)), "elements must be"),
    (op("reshape", [q(S, 1)], q((4,), 0)), "split nor merge"),
    (op("dynamic_reshape", [q(S, 1), "T<3xi64>"], q((1, 2, 2), 1)), "elements must be"),
    *(
        row
        for product in (dot, convolution)
        for row in [
            (product(q(S), q(S, 1), q(S, 1, storage="i32")), None),
            (product(F, q(S, 1), F), None),
            (product(q(S), F, q(S)), "rhs must be quantized|one element type"),
            (product(q(S), q(S), F), "both be quantized"),
            (product(q(S, 0), q(S), q(S)), "lhs must not be"),
            (product(q(S), q(S, storage="i16"), q(S)), "one storage type"),
            (product(q(S), q(S), q(S, expressed="f16")), "express one type"),
            (product(q(S), q(S), q(S, 1)), "only if rhs is"),
            (product(F, q(S, expressed="f16"), F), "which rhs expresses"),
            (product(q(S), q(S, 0), q(S)), "contracting axis|along axis 1"),
        ]
    ),
    (convolution(q(S), q(S, 1), q(S, 0)), "result must be quantized along axis 1"),
    (dot(q(S), q(S, scale="0.5:1"), q(S)), "zero points of rhs"),
]


def scan(inputs, init, arguments, results, attributes="dimension = 0"):
    """Its body returns its last argument, as a slice and as the carry."""
    block = ", ".join(f"%a{index}: {type}" for index, type in enumerate(arguments))
    last, type = f"%a{len(arguments) - 1}", arguments[-1]
    region = f"({{ ^bb0({block}): stablehlo.return {last}, {last} : {type}, {type} }})"
    sizes = f"operandSegmentSizes = array<i32: {len(inputs)}, 1>"
    attributes += f", {sizes}, resultSegmentSizes = array<i32: 1, 1>"
    return op("chlo.scan", [*inputs, init], results, attributes, region)


R = "T<3xf32>"
SCANS = [
    (scan([M, "T<?x3xf32>"], R, [R, "T<?xf32>", R], f"{M}, {R}"), None),
    (scan([], R, [R], f"{M}, {R}", "dimension = 0, scan_dim_size = 2"), None),
    (scan([M], R, [R, R], f"{M}, {R}", "dimension = 0, scan_dim_size = 5"), "lengths"),
    (scan([M, "T<4x3xf32>"], R, [R, R, R], f"{M}, {R}"), "lengths"),
    (scan([M], R, [R, R], f"{M}, {R}", "dimension = 2"), "the dimension"),
    (scan([M], V, [R, R], f"{M}, {R}"), "region's arguments"),
    (scan([M], R, [R], f"{M}, {R}"), "region's arguments"),
    (scan([M], R, [R, R], f"T<4x3xf32>, {R}"), "the result must be"),
]

CASES = [*SCANS, *COLLECTIVES, *SIZES, *CALLS, *BOUNDS, *QUANTIZED]


@pytest.mark.parametrize(("text", "cause"), CASES, ids=range(len(CASES)))
def test_the_verdict_is_stablehlos(text, cause):
    if cause is None:
        assert mlir.refusal(text) is None
        assert mlir.reprinted(str(irkit.parse(text))) == mlir.reprinted(text)
    else:
        assert mlir.refusal(text)
        with pytest.raises(irkit.Error) as caught:
            irkit.parse(text)
        assert re.search(cause, caught.value.message)


def test_the_mesh_of_a_collective_may_be_shardys():
    text = 'sdy.mesh @grid = <["x"=2]>\n' + op("all_reduce", [V], V, MESH.format("grid"), FIRST)
    assert "mesh = @grid" in str(irkit.parse(text))


def test_the_algorithms_of_a_dot_are_those_that_stablehlo_supports():
    factors = [(name, name) for name in ("f8E4M3FN", "bf16", "f16", "tf32", "f32", "f64")]
    factors += [("f8E4M3FN", "f8E5M2"), ("bf16", "f32")]
    options = [(1, count, "false") for count in (1, 3, 4, 9)] + [(2, 1, "false"), (1, 1, "true")]
    verdicts = set()
    for (lhs, rhs), (parts, count, is_fast) in itertools.product(factors, options):
        for total in {"f32", lhs}:
            algorithm = f""", algorithm = #stablehlo.dot_algorithm<lhs_precision_type = {lhs},
                rhs_precision_type = {rhs}, accumulation_type = {total},
                lhs_component_count = {parts}, rhs_component_count = {parts},
                num_primitive_operations = {count}, allow_imprecise_accumulation = {is_fast}>"""
            verdicts.add(is_valid := mlir.refusal(text := dot(F, F, F, algorithm)) is None)
            if is_valid:
                irkit.parse(text)
            else:
                with pytest.raises(irkit.Error, match="none that StableHLO supports"):
                    irkit.parse(text)
    assert verdicts == {True, False}


@pytest.mark.parametrize("is_reverse", [False, True])
def test_a_scan_of_open_length_gives_the_running_sums(is_reverse, run):
    text = f"""func.func @main(%x: T<2x?xf32>) -> (T<2x?xf32>, T<2xf32>) {{
      %zero = stablehlo.constant dense<0.0> : T<2xf32>
      %y:2 = chlo.scan(%x) inits (%zero) dimension=1
          attributes {{is_reverse = {str(is_reverse).lower()}}} {{
      ^bb0(%a: T<2xf32>, %b: T<2xf32>):
        %c = stablehlo.add %a, %b : T<2xf32>
        stablehlo.return %c, %c : T<2xf32>, T<2xf32>
      }} : (T<2x?xf32>, T<2xf32>) -> (T<2x?xf32>, T<2xf32>)
      return %y#0, %y#1 : T<2x?xf32>, T<2xf32>
    }}"""
    x, order = np.float32([[1, 2, 4], [8, 16, 32]]), slice(None, None, -1 if is_reverse else 1)
    sums, total = run(irkit.parse(expanded(text)), x)
    assert sums.tolist() == x[:, order].cumsum(1)[:, order].tolist()
    assert total.tolist() == [7, 56]


def test_a_shift_of_floats_is_valid_but_cannot_be_run(run):
    program = irkit.parse("""func.func @main(%x: tensor<f32>) -> tensor<f32> {
        %0 = chlo.broadcast_shift_left %x, %x : (tensor<f32>, tensor<f32>) -> tensor<f32>
        return %0 : tensor<f32> }""")
    with pytest.raises(irkit.Error, match=r"must be .*integer, not f32"):
        run(program, np.float32(1))


BOUNDED = expanded("""
!some = T<?xf32, B<4>>
!row = T<1x?xf32, B<?, 4>>
!rows = T<2x?xf32, B<?, 4>>
!columns = T<?x2xf32, B<4, ?>>
func.func @main(%x: T<4xf32>, %n: T<i32>) -> (!columns, !some, !rows, !some) {
  %one = stablehlo.constant dense<1.0> : T<f32>
  %ones = stablehlo.constant dense<1.0> : T<1x2xf32>
  %some = stablehlo.set_dimension_size %x, %n, dim = 0 : (T<4xf32>, T<i32>) -> !some
  %row = stablehlo.reshape %some : (!some) -> !row
  %rows = stablehlo.broadcast_in_dim %row, dims = [0, 1] : (!row) -> !rows
  %columns = stablehlo.transpose %rows, dims = [1, 0] : (!rows) -> !columns
  %again = stablehlo.reshape %row : (!row) -> !some
  %full = stablehlo.broadcast_in_dim %one, dims = [] : (T<f32>) -> !some
  %wide = stablehlo.broadcast_in_dim %full, dims = [1] : (!some) -> !rows
  %twice = stablehlo.add %wide, %wide : !rows
  %two = stablehlo.reshape %ones : (T<1x2xf32>) -> !row
  %flat = stablehlo.reshape %two : (!row) -> !some
  return %columns, %again, %twice, %flat : !columns, !some, !rows, !some
}""")


def assert_bounded_results(results):
    expected = [[[1, 1], [2, 2], [3, 3]], [1, 2, 3], [[2] * 4] * 2, [1, 1]]
    assert [result.tolist() for result in results] == expected


def test_a_bounded_axis_is_the_operands_or_else_at_its_bound(run):
    assert_bounded_results(run(irkit.parse(BOUNDED), np.float32([1, 2, 3, 4]), np.int32(3)))


@pytest.mark.parametrize("name", sorted(set(PASSES) - {"randomize-constants", "convert-precision"}))
def test_no_pass_takes_a_bounded_result_for_a_static_one(name):
    program = irkit.parse(str(irkit.parse(BOUNDED).apply(name)))
    assert_bounded_results(program.run(np.float32([1, 2, 3, 4]), np.int32(3)))


@pytest.mark.parametrize("size", [1, 3])
def test_a_size_that_is_known_still_decides_a_bounded_axis(size):
    known = f"%n = stablehlo.constant dense<{size}> : tensor<i32>\n%one ="
    text = BOUNDED.replace(", %n: tensor<i32>", "").replace("%one =", known)
    text = text.replace("reshape %some", "broadcast_in_dim %some, dims = [1]")
    columns, *_ = irkit.parse(text).apply("refine-shapes").run(np.float32([1, 2, 3, 4]))
    assert columns.tolist() == [[1, 1], [2, 2], [3, 3]][:size]


def test_each_of_several_ops_that_are_alike_is_verified_in_its_own_place():
    """Their types and attributes are checked once, but the second view's arena is too small."""
    text = """
        func.func @main() {
          %large = dispatch.arena 64
          %small = dispatch.arena 8
          %a = dispatch.view %large[0] : memref<4xf32>
          %b = dispatch.view %large[0] : memref<4xf32>
          return
        }"""
    module = irkit.parse(text).module
    large, small, a, b, _ = module.ops.first.body.ops
    small.result._type = large.result.type
    b.properties = dict(a.properties)
    b.operands = [small.result]
    with pytest.raises(irkit.Error, match="bytes 0 to 16 leave an arena of 8"):
        verify(module)
