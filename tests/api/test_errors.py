import pytest

import irkit


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("stablehlo.mul", "stablehlo.multiply"),
        ("stablehlo.ad", "stablehlo.add"),
        ("xla_hlo.mul", "xla_hlo.multiply"),
        ("stablehlo.mutliply", "stablehlo.multiply"),
    ],
)
def test_a_name_that_is_cut_short_is_completed_and_a_misspelt_one_corrected(typed, meant):
    with pytest.raises(irkit.Error, match=f"did you mean '{meant}'"):
        irkit.parse(f'%0 = "{typed}"() : () -> f32')


def test_each_public_name_can_be_had_and_no_other():
    assert [getattr(irkit, name).__name__ for name in irkit.__all__] == irkit.__all__
    assert set(irkit.__all__) <= set(dir(irkit))
    assert not hasattr(irkit, "from_source")
