"""irkit's own making and copying of ops, against xDSL's."""

from typing import Protocol

import pytest
from xdsl.irdl import IRDLOperation

import irkit
from irkit.dialects import dispatch, flow, hlo
from irkit.dialects.core.operation import clone, erase_op
from irkit.dialects.core.walk import walk

BRANCHES = """
func.func @main(%x: tensor<2xf32>) -> tensor<f32> {
  cf.br ^late
^early(%z: tensor<f32>):
  %sum = stablehlo.reduce(%y init: %z) applies stablehlo.add across dimensions = [0]
      : (tensor<2xf32>, tensor<f32>) -> tensor<f32>
  return %sum : tensor<f32>
^late:
  %y = stablehlo.multiply %x, %x : tensor<2xf32> loc("square")
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  cf.br ^early(%zero : tensor<f32>)
}
"""


def test_a_copy_is_xdsl_s_also_where_a_value_is_defined_further_down():
    module = irkit.parse(BRANCHES).module
    ours, theirs = clone(module), module.clone()
    ours.verify()
    assert str(irkit.Program(ours)) == str(irkit.Program(theirs))
    own = {*walk(ours), *(b for op in walk(ours) for region in op.regions for b in region.blocks)}
    for op, other in zip(walk(ours), walk(theirs), strict=True):
        assert op.location is other.location
        assert {*op.successors, *(value.owner for value in op.operands)} <= own
    for op, other in zip(walk(ours), walk(module), strict=True):
        counts = ([value.uses.get_length() for value in o.results] for o in (op, other))
        assert next(counts) == next(counts)


@pytest.mark.parametrize(
    ("passes", "kind"),
    [
        ("dce", hlo.ConstantOp),
        ("form-dispatch-regions,outline-dispatch-regions", flow.DispatchOp),
        ("compile", dispatch.ViewOp),
        ("compile", dispatch.ReadOp),
        ("compile", dispatch.LaunchOp),
    ],
)
def test_an_op_made_without_its_definition_has_what_that_asks_for(passes, kind):
    op, *_ = walk(irkit.parse(BRANCHES).apply(passes).module, kind)
    definition = kind.get_irdl_definition()
    rebuilt = kind.__new__(kind)
    IRDLOperation.__init__(
        rebuilt,
        operands=[getattr(op, name) for name, _ in definition.operands],
        result_types=[op.result_types for _ in definition.results],
        properties={k: v for k, v in op.properties.items() if k != "operandSegmentSizes"},
    )
    assert rebuilt.properties == op.properties
    assert list(rebuilt.operands) == list(op.operands)


def test_an_op_that_is_still_used_cannot_be_erased():
    (square,) = walk(irkit.parse(BRANCHES).module, hlo.MultiplyOp)
    with pytest.raises(ValueError, match="still has uses"):
        erase_op(square)


def test_an_op_of_ours_may_also_be_a_protocol():
    class Named(Protocol):
        name: str

    class Own(hlo.AddOp, Named):
        pass

    assert issubclass(Own, hlo.HloOp)
    assert not issubclass(Own, hlo.MultiplyOp)
