"""The two samples were written by the first release, and must never be written again."""

import dataclasses
import json
import re
from pathlib import Path

import pytest

from irkit.report import schema

HERE = Path(__file__).parent
MANUAL = HERE.parents[1] / "docs/reports.md"
COUNTERS = re.compile(r".*_by_\w+|pass_seconds|op_changes")
"""Their keys are data, not fields."""


def fields_of(value, path="", found=None):
    """The JSON types that occur at each path."""
    found = {} if found is None else found
    if value is not None:
        found.setdefault(path, set()).add(type(value))
    if isinstance(value, dict):
        is_counter = COUNTERS.fullmatch(path.rpartition(".")[2])
        for key, inner in value.items():
            found.setdefault(inner_path := f"{path}.{'*' if is_counter else key}", set())
            fields_of(inner, inner_path, found)
    for inner in value if isinstance(value, list) else ():
        fields_of(inner, f"{path}[]", found)
    return found


@pytest.mark.parametrize(
    ("sample", "arguments"),
    [
        ("version_1.json", "model.mlir --shapes 2x8xf32 --shapes 4x8xf32 --profile --threads 1"),
        ("version_1_hal.json", "hal.mlir"),
    ],
)
def test_every_field_of_version_1_is_kept_with_its_type(report, sample, arguments):
    old, new = json.loads((HERE / sample).read_text()), report(*arguments.split())
    kept = fields_of(new)
    assert {path: kept.get(path) for path in fields_of(old)} == fields_of(old)
    for key in ("format", "version", "macs", "flops", "parameter_bytes", "inputs"):
        assert new[key] == old[key]


def test_the_manual_has_every_field():
    records = filter(dataclasses.is_dataclass, vars(schema).values())
    names = {field.name for record in records for field in dataclasses.fields(record)}
    assert names - set(re.findall(r"`(\w+)`", MANUAL.read_text())) == set()


def test_the_manual_has_every_field_of_the_vendors_reports(shared):
    folder = shared / "reports"
    neuron = json.loads((folder / "neuron-compile-metrics.json").read_text())
    names = {
        name.rpartition("::")[2] if "ConvOp" not in name else "TransformConvOp"
        for scope, groups in neuron.items()
        for group, metrics in groups.items()
        for name in (scope, group, *(() if group == "compiletime" else metrics))
    }
    tensorrt = (folder / "tensorrt-layer-summary.txt").read_text()
    names.update(re.findall(r"^[A-Z_]+(?==)|(?<=^==== ).*(?= ====)|^Total Layers", tensorrt, re.M))
    migraphx = (folder / "migraphx-perf-report.txt").read_text()
    names.update(re.findall(r"^[A-Z][a-z ]+(?=: *(?:\d|$))", migraphx, re.M))
    assert len(names) > 50
    assert [name for name in names if f"`{name}`" not in MANUAL.read_text()] == []
