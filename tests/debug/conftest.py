import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
command = runpy.run_path(str(HERE.parent / "commands/conftest.py"))["command"]

_BIG, _SMALL, _VECTOR = "tensor<1x8x8x8xf32>", "tensor<1x4x4x8xf32>", "tensor<8xf32>"
_ROWS, _SUMS = "tensor<4x4x4xf32>", "tensor<4x4xf32>"


def _net():
    """Two convolutions that share a kernel, a strided one, a loop with a call, and a softmax."""
    rng = np.random.default_rng(0)

    def constant(name, shape, low=-0.2, high=0.2):
        data = rng.uniform(low, high, shape).astype(np.float32).tobytes().hex()
        type = f"tensor<{'x'.join(map(str, shape))}xf32>"
        return f'%{name} = stablehlo.constant dense<"0x{data}"> : {type}'

    def convolution(name, image, kernel, stride=1):
        return (
            f"%{name} = stablehlo.convolution(%{image}, %{kernel})"
            " dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],"
            f" window = {{stride = [{stride}, {stride}], pad = [[1, 1], [1, 1]]}}"
            " {feature_group_count = 1 : i64, batch_group_count = 1 : i64}"
            f" : ({_BIG}, tensor<3x3x8x8xf32>) -> {_BIG if stride == 1 else _SMALL}"
        )

    def layer(n, image, kernel, epsilon):
        return [
            convolution(f"conv{n}", image, kernel),
            constant(f"bias{n}", [8]),
            f"%spread{n} = stablehlo.broadcast_in_dim %bias{n}, dims = [3] : ({_VECTOR}) -> {_BIG}",
            f"%biased{n} = stablehlo.add %conv{n}, %spread{n} : {_BIG}",
            *(constant(f"{role}{n}", [8], 0.5, 1.5) for role in ("scale", "variance")),
            *(constant(f"{role}{n}", [8]) for role in ("offset", "mean")),
            f'%norm{n} = "stablehlo.batch_norm_inference"(%biased{n}, %scale{n}, %offset{n},'
            f" %mean{n}, %variance{n}) {{epsilon = {epsilon} : f32, feature_index = 3}}"
            f" : ({_BIG}, {', '.join([_VECTOR] * 4)}) -> {_BIG}",
            f"%relu{n} = stablehlo.maximum %norm{n}, %zeros : {_BIG}",
        ]

    lines = [
        f"func.func @main(%x: {_BIG}) -> {_ROWS} {{",
        f"%zeros = stablehlo.constant dense<0.0> : {_BIG}",
        "%zero = stablehlo.constant dense<0.0> : tensor<f32>",
        "%lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>",
        *(constant(name, [3, 3, 8, 8]) for name in ("shared", "own", "last")),
        *layer(1, "x", "shared", "1.0e-3"),
        *layer(2, "relu1", "own", "1.0e-5"),
        convolution("again", "relu2", "shared"),
        f"%less = stablehlo.subtract %again, %relu1 : {_BIG}",
        convolution("strided", "less", "last", stride=2),
        f"%pairs = stablehlo.reshape %strided : ({_SMALL}) -> tensor<4x4x4x2xf32>",
        "%pooled = stablehlo.reduce(%pairs init: %lowest) applies stablehlo.maximum"
        f" across dimensions = [3] : (tensor<4x4x4x2xf32>, tensor<f32>) -> {_ROWS}",
        *(f"%c{n} = stablehlo.constant dense<{n}> : tensor<i32>" for n in (0, 1, 3)),
        f"%loop:2 = stablehlo.while(%i = %c0, %h = %pooled) : tensor<i32>, {_ROWS} cond {{",
        "%more = stablehlo.compare LT, %i, %c3 : (tensor<i32>, tensor<i32>) -> tensor<i1>",
        "stablehlo.return %more : tensor<i1>",
        "} do {",
        "%next = stablehlo.add %i, %c1 : tensor<i32>",
        f"%stepped = func.call @step(%h, %pooled) : ({_ROWS}, {_ROWS}) -> {_ROWS}",
        f"stablehlo.return %next, %stepped : tensor<i32>, {_ROWS}",
        "}",
        f"%turned = stablehlo.transpose %loop#1, dims = [0, 2, 1] : ({_ROWS}) -> {_ROWS}",
        f"%exp = stablehlo.exponential %turned : {_ROWS}",
        "%sums = stablehlo.reduce(%exp init: %zero) applies stablehlo.add"
        f" across dimensions = [2] : ({_ROWS}, tensor<f32>) -> {_SUMS}",
        f"%wide = stablehlo.broadcast_in_dim %sums, dims = [0, 1] : ({_SUMS}) -> {_ROWS}",
        f"%shares = stablehlo.divide %exp, %wide : {_ROWS}",
        f"return %shares : {_ROWS}",
        "}",
        f"func.func private @step(%state: {_ROWS}, %drive: {_ROWS}) -> {_ROWS} {{",
        f"%squashed = stablehlo.tanh %state : {_ROWS}",
        f"%driven = stablehlo.subtract %drive, %squashed : {_ROWS}",
        f"return %driven : {_ROWS}",
        "}",
    ]
    return "\n".join(lines) + "\n"


@pytest.fixture
def net(command):
    """Writes net.mlir and faults.py, and gives `line(name, file)`: where that value is defined."""
    Path("net.mlir").write_text(_net())
    shutil.copy(HERE / "inputs/faults.py", ".")

    def line(name, file="net.mlir"):
        lines = enumerate(Path(file).read_text().splitlines(), 1)
        return next(number for number, text in lines if text.lstrip().startswith(f"%{name} ="))

    return line
