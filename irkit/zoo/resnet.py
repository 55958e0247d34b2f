"""ResNet50 without its classifier: channels last, with a bias before each batch norm."""

import math
import zlib

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import FloatAttr, ModuleOp, UnitAttr, f32
from xdsl.ir import Block, Operation, Region, SSAValue

from irkit.dialects import flow, hlo
from irkit.dialects.elements import Array
from irkit.dialects.hlo.attributes import int_array, int_attr, pairs_attr
from irkit.dialects.hlo.convolution_layout import ConvolutionLayout
from irkit.dialects.hlo.regions import reducer
from irkit.dialects.provenance import Origin, set_origin
from irkit.dialects.tensors import Shape, from_numpy, shape_of, tensor_type
from irkit.program import Program

EPSILON = 1e-5

_STAGES = ((64, 3), (128, 4), (256, 6), (512, 3))
"""The width of each stage's bottleneck, and its number of blocks."""

_CHANNELS_LAST = hlo.ConvolutionLayoutAttr(ConvolutionLayout.from_orders(*[(0, 1, 2, 3)] * 3))


def resnet50(*, size: int = 224, batch: int = 1, seed: int = 0) -> Program:
    """`@main` takes `batch x size x size x 3`, and gives 2048 features for each 32 x 32 pixels."""
    net = _Builder((batch, size, size, 3), seed)
    x = net.max_pool(net.relu(net.layer("stem", net.image, 64, window=7, stride=2)))
    for stage, (width, blocks) in enumerate(_STAGES, 1):
        for block in range(1, blocks + 1):
            name, stride = f"stage{stage}.block{block}", 2 if block == 1 and stage > 1 else 1
            skip = x if block > 1 else net.layer(f"{name}.shortcut", x, 4 * width, stride=stride)
            x = net.relu(net.layer(f"{name}.reduce", x, width, stride=stride))
            x = net.relu(net.layer(f"{name}.spatial", x, width, window=3))
            # A small gain on the branch keeps sixteen sums from growing.
            x = net.layer(f"{name}.expand", x, 4 * width, gain=0.3)
            x = net.relu(net.emit(hlo.AddOp.of(x, skip)))
    return net.finish(x)


class _Builder:
    def __init__(self, shape: Shape, seed: int) -> None:
        self._block = Block(arg_types=[tensor_type(shape, f32)])
        self._variables: list[Operation] = []
        self._seed = seed
        self.image = self._block.args[0]
        set_origin(self.image, Origin(names=("image",)))
        self._zero = self._scalar(0)

    def emit(self, op: Operation) -> SSAValue:
        self._block.add_op(op)
        return op.results[0]

    def _scalar(self, value: float) -> SSAValue:
        return self.emit(hlo.ConstantOp(from_numpy(np.array(value, np.float32))))

    def _uniform(self, name: str, shape: Shape, low: float, high: float) -> Array:
        # RandomState's stream is the same in every version of numpy.
        generator = np.random.RandomState([self._seed % 2**32, zlib.crc32(name.encode())])
        return generator.uniform(low, high, shape).astype(np.float32)

    def _parameter(self, name: str, shape: Shape, low: float, high: float) -> SSAValue:
        variable = flow.VariableOp(name, from_numpy(self._uniform(name, shape, low, high)))
        self._variables.append(variable)
        return self.emit(flow.VariableLoadOp(variable))

    def layer(
        self,
        name: str,
        x: SSAValue,
        features: int,
        *,
        window: int = 1,
        stride: int = 1,
        gain: float = 1,
    ) -> SSAValue:
        """A convolution, its bias and its batch norm."""
        shape = (window, window, shape_of(x)[-1], features)
        bound = math.sqrt(5 / math.prod(shape[:-1]))
        convolution = hlo.ConvolutionOp.of(
            x,
            self._parameter(f"{name}.kernel", shape, -bound, bound),
            dimension_numbers=_CHANNELS_LAST,
            window_strides=int_array([stride] * 2),
            padding=pairs_attr([[window // 2] * 2] * 2),
            feature_group_count=int_attr(1),
            batch_group_count=int_attr(1),
        )
        x = self.emit(convolution)
        bias = self._parameter(f"{name}.bias", (features,), -0.2, 0.2)
        x = self.emit(hlo.AddOp.of(x, self.emit(hlo.BroadcastInDimOp.to(shape_of(x), bias, [3]))))
        norm = hlo.BatchNormInferenceOp.of(
            x,
            self._parameter(f"{name}.scale", (features,), 0.6 * gain, 1.3 * gain),
            self._parameter(f"{name}.offset", (features,), -0.2, 0.2),
            self._parameter(f"{name}.mean", (features,), -0.2, 0.2),
            self._parameter(f"{name}.variance", (features,), 0.5, 1.5),
            epsilon=FloatAttr(EPSILON, f32),
            feature_index=int_attr(3),
        )
        return self.emit(norm)

    def relu(self, x: SSAValue) -> SSAValue:
        zeros = self.emit(hlo.BroadcastInDimOp.to(shape_of(x), self._zero))
        return self.emit(hlo.MaximumOp.of(x, zeros))

    def max_pool(self, x: SSAValue) -> SSAValue:
        pool = hlo.ReduceWindowOp.of(
            x,
            self._scalar(-np.inf),
            regions=[reducer(hlo.MaximumOp, f32)],
            window_dimensions=int_array([1, 3, 3, 1]),
            window_strides=int_array([1, 2, 2, 1]),
            padding=pairs_attr([[0, 0], [1, 1], [1, 1], [0, 0]]),
        )
        return self.emit(pool)

    def finish(self, result: SSAValue) -> Program:
        self._block.add_op(func.ReturnOp(result))
        main = func.FuncOp("main", ([self.image.type], [result.type]), Region(self._block))
        main.attributes["iree.module.export"] = UnitAttr()
        return Program(ModuleOp([*self._variables, main]), syntax="xla_hlo")
