"""The programs that a careless fold gets wrong, and IREE's samples of the flow dialect."""

import re

import pytest

import irkit
from builder import count
from irkit.commands import check
from irkit.dialects.text import new_context

FLAGS = [[], ["--pass", "fold-bn"], ["--engine", "fast"]]


@pytest.fixture
def hazards(shared):
    paths = sorted((shared / "hazards").glob("*.mlir"))
    assert paths
    return paths


@pytest.mark.parametrize("flags", FLAGS, ids=" ".join)
def test_the_hazards_pass(hazards, flags):
    assert check.main([*map(str, hazards), *flags]) == 0


@pytest.mark.parametrize("flags", FLAGS, ids=" ".join)
def test_each_hazard_fails_once_an_expected_value_is_changed(hazards, flags, tmp_path, capsys):
    for path in hazards:
        changed = re.sub(
            r"(check\.\w+\(%\w+, dense<\[*)[^,\]>]+", r"\g<1>77.0", path.read_text(), count=1
        )
        (tmp_path / path.name).write_text(changed)
    assert check.main([*map(str, tmp_path.iterdir()), *flags]) == 1
    assert capsys.readouterr().out.count("expected 77.0") == len(hazards)


def test_each_hazard_keeps_as_many_batch_norms_as_it_states(hazards):
    for path in hazards:
        stated = re.search(r"left after fold-bn: (.*)\.", path.read_text())[1].split(" or ")
        left = count(irkit.load(path).apply("fold-bn"), "batch_norm_inference")
        assert str(left) in stated, path.name


@pytest.mark.parametrize("syntax", ["xla_hlo", "generic"])
def test_the_flow_samples_print_again_unchanged(shared, syntax):
    paths = sorted((shared / "conformance/iree-2020/flow").glob("*.mlir"))
    assert paths
    context = new_context(allow_unregistered=True)
    for part in (part for path in paths for part in path.read_text().split("// -----")):
        text = irkit.parse(part, context=context).text(syntax)
        assert irkit.parse(text, context=context).text(syntax) == text
