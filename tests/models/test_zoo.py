import sys
from types import SimpleNamespace

import numpy as np
import pytest

import irkit
from irkit.commands import run as run_command
from irkit.commands import zoo as zoo_command
from irkit.zoo import MODELS
from xla import assert_close, run_on_xla

# The sizes of a model, then the shape of each input and of the output. An odd side tests padding.
SMALL = {
    "mobilenet": ({"size": 38}, [(2, 38, 38, 3)], (2, 1000)),
    "unet": ({"size": 16}, [(2, 3, 16, 16)], (2, 2, 16, 16)),
    "transformer": ({"size": 5}, [(2, 5)], (2, 5, 384)),
    "recommender": ({}, [(2, 13), (2, 26)], (2, 1)),
}


@pytest.mark.parametrize("name", SMALL)
def test_a_model_matches_xla_on_its_printed_text(name, normal):
    sizes, shapes, output = SMALL[name]
    inputs = [normal(*shape) for shape in shapes]
    if name in ("transformer", "recommender"):
        inputs[-1] = (1000 * inputs[-1]).astype(np.int32)
    program = MODELS[name](batch=2, **sizes)
    [expected] = run_on_xla(str(program), *inputs)
    assert expected.shape == output
    assert 0.1 < np.abs(expected).max() < 10
    # Weights of the wrong scale would let the biases drown the input.
    assert np.abs(expected[0] - expected[1]).max() > 0.01 * np.abs(expected).max()
    assert_close(program.run(*inputs), expected, 2e-5)
    assert_close(program.compile()(*inputs), expected, 2e-5)


def test_resnet50_gives_its_reference_output(example):
    demo = example("demo")
    assert_close(MODELS["resnet50"]().run(demo.IMAGE), demo.EXPECTED, demo.TOLERANCE)


def test_the_seed_alone_decides_the_weights(normal):
    image = normal(1, 8, 8, 3)
    first, again, other = (MODELS["mobilenet"](size=8, seed=seed).run(image) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other, atol=0.01)


def test_a_model_is_saved_with_named_weights_and_runs_on_random_inputs(tmp_path):
    model, weights, output = (str(tmp_path / name) for name in ("m.mlir", "w.npz", "y.npy"))
    assert zoo_command.main(["recommender", "--save-weights", weights, "-o", model]) == 0
    with np.load(weights) as arrays:
        assert arrays["main.tower26.table"].shape == (4096, 32)
    assert irkit.load(model).syntax == "stablehlo"
    assert run_command.main([model, "--weights", weights, "--output", f"@{output}"]) == 0
    chances = np.load(output)
    assert chances.shape == (256, 1)
    assert 0 < chances.min() < chances.max() < 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("recommender --size 8", "recommender has no --size"),
        ("unet --pretrained", "unet has no --pretrained, which is for resnet50"),
        ("resnet50 --pretrained --seed 0", "a pretrained resnet50 has no --seed"),
        ("unet --size 24", "must be a multiple of 16, unlike 24"),
        ("transformers", "did you mean 'transformer'?"),
    ],
)
def test_a_request_that_a_model_cannot_meet_is_a_usage_error(words, message, capsys):
    assert zoo_command.main(words.split()) == 2
    assert message in capsys.readouterr().err


def test_a_pretrained_model_names_the_extra_that_it_needs(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert zoo_command.main(["resnet50", "--pretrained"]) == 1
    assert "pip install 'irkit-mlir[pretrained]'" in capsys.readouterr().err


def test_a_failed_download_names_the_file_and_the_cause(monkeypatch, capsys):
    def refuse(repository, name):
        raise ConnectionError("no route")

    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(hf_hub_download=refuse))
    assert zoo_command.main(["resnet50", "--pretrained"]) == 1
    message = "cannot get model.safetensors of microsoft/resnet-50 from Hugging Face: no route"
    assert message in capsys.readouterr().err


def test_the_recommender_example_matches_xla(example, capsys):
    assert example("recommender").main() == 0
    assert "With 130 weights bound" in capsys.readouterr().out
