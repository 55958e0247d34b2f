from pathlib import Path

import pytest

HUGE = """func.func @main() -> tensor<300000x300000xf32> {
  %0 = stablehlo.constant dense<1.0> : tensor<300000x300000xf32>
  %1 = stablehlo.add %0, %0 : tensor<300000x300000xf32>
  return %1 : tensor<300000x300000xf32>
}"""
ENDLESS = "func.func @main() { cf.br ^loop\n ^loop: cf.br ^loop }"


def test_a_refusal_names_a_flag_that_lets_the_input_through(command):
    Path("deep.mlir").write_text("module {" * 70 + "}" * 70)
    Path("out.mlir").write_text("kept")
    refused = command("irkit-opt deep.mlir -o out.mlir")
    assert refused.status == 1
    assert refused.err.startswith("deep.mlir:1:520: error: this is nested more than 64 deep")
    assert "--max-nesting" in refused.err
    assert Path("out.mlir").read_text() == "kept"
    assert command("irkit-opt deep.mlir --max-nesting 70").out.count("module") == 70


@pytest.mark.parametrize("engine", ["fast", "reference"])
def test_a_run_is_bounded_in_memory_and_in_time(command, engine):
    greedy = command(f"irkit-run - --engine {engine} --max-memory 2G", HUGE)
    assert greedy.status == 1
    assert "335 GiB of memory is needed here; the limit is 2 GiB, and --max-memory" in greedy.err
    endless = command(f"irkit-run - --engine {engine} --timeout 0.01", ENDLESS)
    assert endless.status == 1
    assert endless.err.startswith("<stdin>:2:9: error: the run timed out after 0.01 s")


def test_what_is_too_large_to_run_still_folds(command):
    assert "dense<2.000000e+00>" in command("irkit-opt - -p fold-constants", HUGE).out


def test_a_wrong_limit_is_wrong_usage(command):
    outcome = command("irkit-opt add.mlir --max-memory lots")
    assert outcome.status == 2
    assert "--max-memory: must be a size such as 512M or 8G, not 'lots'" in outcome.err
