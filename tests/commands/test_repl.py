from pathlib import Path

import numpy as np
import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from irkit.dialects.text import Source, new_context
from irkit.repl.commands import Shell
from irkit.repl.prompt import ShellCompleter, typed_statements

INPUT = "input '2xf32=1 2' 2xf32=0.5"
CONSTANT = "%a = stablehlo.constant dense<[1.0, 4.0]> : tensor<2xf32>"


@pytest.fixture
def repl(command):
    return lambda flags, *lines: command(f"irkit-repl {flags}", "\n".join(lines))


def test_typed_ops_show_their_values(repl):
    outcome = repl(
        "",
        CONSTANT,
        "// a comment",
        '%b = "xla_hlo.sqrt"(',
        "%a) : (tensor<2xf32>) -> tensor<2xf32>",
    )
    assert outcome == (0, "%a = 2xf32=1 4\n%b = 2xf32=1 2\n", "")


def test_a_name_can_be_given_a_new_value(repl):
    out = repl("", CONSTANT, *["%a = stablehlo.add %a, %a : tensor<2xf32>"] * 2, "undo", "%a").out
    assert [line.rpartition("=")[2] for line in out.splitlines()] == ["1 4", "2 8", "4 16", "2 8"]


def test_a_typed_function_can_be_called(repl):
    call = "%b = call @main(%a, %a) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>"
    assert repl("", Path("add.mlir").read_text(), CONSTANT, call).out.endswith("%b = 2xf32=4 16\n")


def test_an_error_leaves_the_state_as_it_was(repl):
    failing = ["%b = stablehlo.sqrt %a : tensor<3xf32>", "check.expect_false %a : tensor<2xf32>"]
    status, out, err = repl(
        "", CONSTANT, *failing, "load absent.mlir", "apply nothing", "aply cse", "show"
    )
    assert (status, err.count("error:")) == (1, 5)
    assert "did you mean 'apply'" in err
    assert out == repl("", CONSTANT, "show").out


def test_a_pass_can_be_undone(repl):
    assert "%unused" not in repl("", "load add.mlir", "apply dce", "show").out
    assert "%unused" in repl("", "load add.mlir", "apply dce", "undo", "show").out


def test_a_pipeline_is_typed_as_on_the_command_line(repl):
    Path("greet.py").write_text("""
from dataclasses import dataclass
from xdsl.passes import ModulePass

@dataclass(frozen=True)
class Greet(ModulePass):
    name = "greet"
    whom: str
    times: int

    def apply(self, ctx, op):
        print(self.whom * self.times)
""")
    pipeline = 'dce, greet{whom="8x8 " times=2}'
    out = repl("add.mlir --load greet.py", f"apply {pipeline}", f"apply '{pipeline}'").out
    assert out.count("8x8 8x8 ") == 2


def test_a_step_runs_one_op(repl):
    out = repl("add.mlir", INPUT, "step").out
    assert out.endswith("add.mlir:2:3: add\n%sum = 2xf32=1.5 2.5\n")
    assert repl("add.mlir", INPUT, "step 2", "step").out.endswith("%twice = 2xf32=3 5\n")


@pytest.mark.parametrize("where", ["%unused", "3", "constant", "xla_hlo.constant"])
def test_a_run_pauses_at_a_breakpoint(repl, where):
    lines = [INPUT, f"break {where}", "run"]
    assert repl("add.mlir", *lines).out.endswith("%unused = 2xf32=1 2\n")
    assert repl("add.mlir", *lines, "continue").out.endswith("result 0: 2xf32=3 5\n")


def test_a_value_can_be_saved_and_computed_with(repl):
    lines = [INPUT, "run", "%sum = stablehlo.negate %sum : tensor<2xf32>", "save %sum n.npy"]
    assert repl("add.mlir", *lines).status == 0
    np.testing.assert_array_equal(np.load("n.npy"), np.float32([-1.5, -2.5]), strict=True)


def test_a_large_value_is_summarized(repl):
    out = repl("", "%z = stablehlo.constant dense<2.0> : tensor<100x100xf32>").out
    assert out == "%z = 100x100xf32=2 2 2 2 ... (min 2, max 2, mean 2)\n"


def test_quit_ends_a_script(repl):
    assert repl("", "quit", "nonsense") == (0, "", "")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("und", "undo"),
        ("apply cse,fold-b", "fold-bn"),
        ("%b = stablehlo.rsq", "stablehlo.rsqrt"),
        ("print %", "%a"),
        ("load add.", "mlir"),
    ],
)
def test_completion_offers_what_fits_there(command, typed, offered):
    shell = Shell(new_context(), {})
    shell.execute(Source(CONSTANT))
    completions = ShellCompleter(shell).get_completions(Document(typed), CompleteEvent())
    assert [completion.text for completion in completions] == [offered]


def test_typed_lines_are_joined_and_remembered(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with create_pipe_input() as keys, create_app_session(keys, DummyOutput()):
        keys.send_text("module {\r}\r\x04")
        statements = [source.text for source in typed_statements(Shell(new_context(), {}))]
    assert statements == ["module {\n}"]
    assert "module {" in (tmp_path / "irkit/history").read_text()


def test_an_error_in_a_script_names_its_line(repl):
    assert repl("", CONSTANT, "print %b").err.startswith("<stdin>:2:1: error: no value is named")


def test_a_path_may_start_at_the_home_folder(repl, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert repl("", "load ~/add.mlir", INPUT, "run", "save %sum @~/sum.npy").status == 0
    assert np.load("sum.npy").tolist() == [1.5, 2.5]


def test_a_dump_of_a_log_can_be_chosen(repl):
    add = Path("add.mlir").read_text()
    dumps = [("cse", add), ("dce", add.replace("stablehlo.add %a", "stablehlo.subtract %a"))]
    Path("log").write_text(
        "".join(f"// -----// IR Dump After {p} //----- //\n{t}" for p, t in dumps)
    )
    assert repl("log --dump 2", INPUT, "run").out.endswith("2xf32=1 3\n")
    assert repl("", "load log --dump cse", INPUT, "run").out.endswith("2xf32=3 5\n")
    assert "usage: load FILE [WEIGHTS] [--dump N]" in repl("", "load log --dumb 1").err
