"""What the lit tests round-trip in their own spelling also survives a trip through the other."""

from pathlib import Path

import pytest

import irkit

LIT = Path(__file__).parents[2] / "test/lit/dialects"
SAMPLES = [
    "check/ops",
    "dispatch/schedule",
    "flow/dispatches",
    "flow/tensor_ops",
    "flow/variables",
    "iree/ops",
    "stablehlo/basic_constant",
    "stablehlo/basic_elementwise",
    "stablehlo/basic_pool_and_norm",
    "stablehlo/convolution_syntax",
    "stablehlo/layout",
    "xla_hlo/attributes",
    "xla_hlo/standard_ops",
]


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_other_spelling_loses_nothing(sample):
    program = irkit.load(LIT / f"{sample}.mlir")
    (other,) = {"stablehlo", "xla_hlo"} - {program.syntax}
    translated = irkit.parse(program.text(other))
    assert translated.text(other) == program.text(other)
    for original, copy in zip(program.module.walk(), translated.module.walk(), strict=True):
        assert (copy.name, copy.result_types) == (original.name, original.result_types)
        assert (copy.properties, copy.attributes) == (original.properties, original.attributes)
