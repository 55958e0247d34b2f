import numpy as np
import pytest

import irkit


def checking(check, actual, expected, element="f32"):
    t = f"tensor<{element}>"
    if check.startswith("@"):
        line = f"stablehlo.custom_call {check}(%a, %b) : ({t}, {t}) -> ()"
    else:
        line = check.replace("TYPE", t).replace("EXPECTED", f"dense<{expected}> : {t}")
    return irkit.parse(f"""func.func @main() {{
      %a = stablehlo.constant dense<{actual}> : {t}
      %b = stablehlo.constant dense<{expected}> : {t}
      {line}
      return
    }}""")


def above_one(ulps):
    return hex(int(np.float32(1).view(np.uint32)) + ulps)


@pytest.mark.parametrize(
    ("check", "near", "far"),
    [
        ("@check.expect_eq", "1.0", above_one(1)),
        ("@check.expect_close", above_one(3), above_one(4)),
        ("@check.expect_close", above_one(-3), above_one(-4)),
        ("@check.expect_almost_eq", "1.0009", "1.0011"),
        ("check.expect_eq %a, %b : TYPE", "1.0", above_one(1)),
        ("check.expect_eq_const %a, EXPECTED", "1.0", above_one(1)),
        ("check.expect_almost_eq %a, %b : TYPE", "1.00009", "1.00011"),
        ("check.expect_almost_eq %a, %b, tolerance = 0.5 : TYPE", "1.4", "1.6"),
        ("check.expect_almost_eq_const %a, EXPECTED", "1.00009", "1.00011"),
        ("check.expect_close %a, %b : TYPE, TYPE", above_one(1), above_one(2)),
        ("check.expect_close %a, %b, max_ulp_difference = 9 : TYPE, TYPE", above_one(9), "1.1"),
        ("check.expect_close %a, %b, min_ulp_difference = 1 : TYPE, TYPE", above_one(1), "1.0"),
    ],
)
def test_a_check_passes_within_its_bound_and_fails_beyond_it(run, check, near, far):
    run(checking(check, near, "1.0"))
    for wrong in (far, "0x7FC00000"):
        with pytest.raises(irkit.CheckError, match="1 of 1 elements differ"):
            run(checking(check, wrong, "1.0"))


@pytest.mark.parametrize(
    ("name", "good", "bad"), [("true", 1, 0), ("all_true", 1, 0), ("false", 0, 1)]
)
def test_a_check_of_truth_fails_on_the_opposite(run, name, good, bad):
    run(checking(f"check.expect_{name} %a : TYPE", good, good, "i32"))
    with pytest.raises(irkit.CheckError, match=f"expect_{name} failed"):
        run(checking(f"check.expect_{name} %a : TYPE", bad, bad, "i32"))


@pytest.mark.parametrize(
    ("element", "near", "far", "expected"),
    [
        ("f32", "0x80000001", "0x80000002", "0x00000002"),  # across zero
        ("f32", "0x7F800000", "0x7F7FFFFF", "0x7F800000"),  # infinity has no neighbours
        ("f32", "0xFFC00001", "0.0", "0x7FC00000"),  # any NaN is as good as another
        ("f64", "0x3FF0000000000003", "-1.0", "1.0"),
        ("bf16", "0x3F83", "0x3F84", "1.0"),
        ("f8E4M3FNUZ", "0x43", "0x44", "0x40"),
        ("complex<f32>", "(1.0, 1.0000002)", "(1.0, 1.000001)", "(1.0, 1.0)"),
        ("i32", "7", "8", "7"),
    ],
)
def test_ulps_are_counted_in_the_tensors_own_type(element, near, far, expected):
    checking("@check.expect_close", near, expected, element).run()
    with pytest.raises(irkit.CheckError):
        checking("@check.expect_close", far, expected, element).run()


def test_a_check_by_call_needs_two_tensors():
    program = checking("stablehlo.custom_call @check.expect_eq(%a) : (TYPE) -> ()", "1.0", "1.0")
    with pytest.raises(irkit.Error, match="takes two tensors of one type"):
        program.run()
