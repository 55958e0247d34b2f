"""A line that repeats an earlier one is copied and not parsed, and printed from a form."""

import re
from pathlib import Path

import numpy as np
import pytest
from xdsl.ir import Block, Dialect
from xdsl.irdl import irdl_op_definition

import irkit
from irkit.dialects.core.constraints import require
from irkit.dialects.core.provenance import origin_of, user_location
from irkit.dialects.hlo.elementwise import UnaryOp
from irkit.dialects.text import new_context, parser, printer

LIT = Path(__file__).parents[2] / "test" / "lit"
X, Y = np.float32([8, 6]), np.float32([1, 2])


def function(*lines, aliases=""):
    """An op follows the lines, since the last one of a block is never copied."""
    body = "\n".join(f"  {line}" for line in lines).replace("T", "tensor<2xf32>")
    return (
        "func.func @main(%x: tensor<2xf32>, %y: tensor<2xf32>, %i: tensor<2xi32>) -> tensor<2xf32>"
        f" {{\n{body}\n  %end = stablehlo.abs %r : tensor<2xf32>\n"
        f"  return %r : tensor<2xf32>\n}}\n{aliases}"
    )


def facts(text):
    """All that is known of each op, or the error."""
    try:
        program = irkit.parse(text)
    except irkit.Error as error:
        return str(error)
    ops = program.module.walk()
    return str(program), [
        (origin_of(op), user_location(op), [r.name_hint for r in op.results]) for op in ops
    ]


def facts_line_by_line(text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parser, "line_at", lambda *arguments: None)
        patch.setattr(printer, "form_key", lambda *arguments: None)
        return facts(text)


def test_a_repeat_is_not_parsed_again(monkeypatch):
    names, look_up = [], parser._Parser._look_up
    monkeypatch.setattr(
        parser._Parser,
        "_look_up",
        lambda self, name, *rest: names.append(name) or look_up(self, name, *rest),
    )
    text = function("%a = stablehlo.subtract %x, %y : T", "%r = stablehlo.subtract %y, %a : T")
    np.testing.assert_array_equal(irkit.parse(text).run(X, Y, np.int32([0, 0])), Y - (X - Y))
    assert names.count("stablehlo.subtract") == 1


def test_an_op_on_one_value_twice_is_no_model_for_one_on_two():
    text = function("%a = stablehlo.subtract %x, %x : T", "%r = stablehlo.subtract %y, %x : T")
    program = irkit.parse(text)
    np.testing.assert_array_equal(program.run(X, Y, np.int32([0, 0])), Y - X)
    assert "subtract %x, %x" in str(program)
    assert "subtract %y, %x" in str(program)


ADD = "%a = stablehlo.add %x, %y : T"
LOCATIONS = '#l1 = loc("one")\n#l2 = loc("two")'


@pytest.mark.parametrize(
    "lines",
    [
        (f"{ADD} loc(#l1)", "%r = stablehlo.add %a, %y : T loc(#l2)"),
        (f"{ADD} loc(#l1)", "%r = stablehlo.add %a, %y : T"),
        (ADD, "%r = stablehlo.add %a, %y : T loc(#l2)"),
        (ADD, "%r = stablehlo.add %a, %y : T", "loc(#l2)"),
        (ADD, "loc(#l2)", "%r = stablehlo.add %a, %y : T"),
        (f'{ADD} loc("here")', '%r = stablehlo.add %a, %y : T loc("here")'),
        (f"{ADD} // loc(#l1)", "%r = stablehlo.add %a, %y : T // loc(#l2)"),
        (f"{ADD} loc(#l1)", "%r = stablehlo.add %a, %y : T loc(#missing)"),
        (f"{ADD}\r", "%r_12 = stablehlo.add %a, %y : T\r", "%r = stablehlo.add %a, %r_12 : T\r"),
        ('%a = stablehlo.abs %x {s = "%y"} : T', '%r = stablehlo.abs %y {s = "%a"} : T'),
        ('%a = stablehlo.abs %x {s = "{0}"} : T', '%r = stablehlo.abs %y {s = "{0}"} : T'),
        (ADD, "%r = stablehlo.add %a, %i : T"),
        (ADD, "%r = stablehlo.add %a, %nothing : T"),
        (ADD, "%r = stablehlo.add %a, %r : T"),
        (ADD, "%r = stablehlo.add %a, %b : T", "%b = stablehlo.add %x, %y : T"),
        (ADD, "%a = stablehlo.add %y, %x : T", "%r = stablehlo.abs %a : T"),
        (ADD, "%r = stablehlo.add %a#1, %y : T"),
        ("%a = stablehlo.and %x, %y : T", "%r = stablehlo.and %a, %y : T"),
    ],
)
def test_a_repeat_means_what_it_would_by_itself(lines):
    text = function(*lines, aliases=LOCATIONS)
    assert facts(text) == facts_line_by_line(text)


def test_so_does_each_line_of_the_lit_tests_when_it_stands_twice():
    one_op = re.compile(r"^( *%)(\w+ = [^\n{]*)$", re.MULTILINE)
    compared = 0
    for path in sorted(LIT.glob("dialects/**/*.mlir")):
        text = path.read_text(errors="replace").partition("// -----")[0]
        text = one_op.sub(r"\1first_\2\n\1\2", text)
        found = facts(text)
        assert found == facts_line_by_line(text), path
        compared += not isinstance(found, str)
    assert compared >= 10


@irdl_op_definition
class Scale(UnaryOp):
    """Its verifier and its syntax look at where its operand comes from."""

    name = "toy.scale"

    def verify_(self):
        require(not isinstance(self.operand.owner, Block), "it takes no argument")

    def print(self, printer):
        printer.print_string(f" of {self.operand.owner.name}")


def test_an_op_of_a_plugin_is_verified_and_printed_each_time():
    def parse(second):
        lines = [f'%{r} = "toy.scale"(%{x}) : (T) -> T' for r, x in (("b", "a"), ("r", second))]
        context = new_context([Dialect("toy", [Scale])])
        return irkit.parse(function(ADD, *lines), context=context)

    assert "%r = toy.scale of toy.scale" in str(parse("b"))
    with pytest.raises(irkit.Error, match="it takes no argument"):
        parse("x")
