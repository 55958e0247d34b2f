import numpy as np
import pytest

import irkit

NAN = "0x7FC00000"


def computing(body, result):
    return irkit.parse(f"func.func @main() -> {result} {{\n{body}\nreturn %y : {result}\n}}")


def hidden(name, value, type):
    return f"%{name} = iree.unfoldable_constant {value} : {type}\n"


@pytest.mark.parametrize(
    ("op", "type", "a", "b", "expected"),
    [
        ("addi", "i8", 127, 1, -128),
        ("addi", "i1", 1, 1, 0),
        ("subi", "index", 2, 5, -3),
        ("muli", "i32", -3, 4, -12),
        ("divsi", "i32", -7, 2, -3),
        ("floordivsi", "i32", -7, 2, -4),
        ("ceildivsi", "i32", 7, 2, 4),
        ("remsi", "i32", -7, 2, -1),
        ("divui", "i8", -2, 2, 127),
        ("maxui", "i64", -1, 5, -1),
        ("shrui", "i8", -128, 7, 1),
        ("shrsi", "i8", -128, 7, -1),
        ("addf", "f32", 1.5, 2.0, 3.5),
        ("mulf", "bf16", 1.5, 2.0, 3.0),
        ("maxnumf", "f32", NAN, 2.0, 2.0),
        ("maximumf", "f32", 1.0, 2.0, 2.0),
        ("cmpi slt,", "i32", -1, 1, True),
        ("cmpi ult,", "i32", -1, 1, False),
        ("cmpi ne,", "i32", 1, 1, False),
        ("cmpf olt,", "f32", 1.0, 2.0, True),
        ("cmpf one,", "f32", NAN, 2.0, False),
        ("cmpf ult,", "f32", NAN, 2.0, True),
        ("cmpf uno,", "f32", 1.0, 2.0, False),
        ("cmpf ord,", "f32", 1.0, 2.0, True),
    ],
)
def test_a_binary_op_reads_the_bits_as_its_name_says(run, op, type, a, b, expected):
    body = hidden("a", a, type) + hidden("b", b, type) + f"%y = arith.{op} %a, %b : {type}"
    assert run(computing(body, "i1" if op.startswith("cmp") else type)) == expected


@pytest.mark.parametrize(
    ("op", "source", "value", "target", "expected"),
    [
        ("index_cast", "i32", -2, "index", -2),
        ("extsi", "i1", 1, "i32", -1),
        ("extui", "i8", -1, "i32", 255),
        ("trunci", "i32", 2, "i1", False),
        ("sitofp", "i32", -2, "f32", -2.0),
        ("fptosi", "f32", -2.75, "i32", -2),
    ],
)
def test_a_cast_reads_the_bits_as_its_name_says(op, source, value, target, expected):
    body = hidden("a", value, source) + f"%y = arith.{op} %a : {source} to {target}"
    assert computing(body, target).run() == expected


def test_a_division_by_zero_is_an_error():
    with pytest.raises(irkit.Error, match="divided by zero"):
        computing(hidden("a", 0, "i32") + "%y = arith.divsi %a, %a : i32", "i32").run()


def test_scalars_leave_a_tensor_and_enter_another(run):
    program = irkit.parse("""func.func @main(%at: index, %first: i1) -> tensor<2xindex> {
      %t = iree.dynamic_shape_constant dense<[7, 8, 9]> : tensor<3xindex> -> tensor<?xindex>
      %zero = arith.constant 0 : index
      %size = tensor.dim %t, %zero : tensor<?xindex>
      %index = arith.select %first, %zero, %at : index
      %element = tensor.extract %t[%index] : tensor<?xindex>
      %y = tensor.from_elements %size, %element : tensor<2xindex>
      return %y : tensor<2xindex>
    }""")
    assert run(program, np.int64(2), False).tolist() == [3, 9]
    assert run(program, np.int64(2), True).tolist() == [3, 7]
    with pytest.raises(irkit.Error, match=r"the index \[-1\] is outside the shape \[3\]"):
        run(program, np.int64(-1), False)
