"""The five seeded benchmark graphs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Builder:
    """Collects nodes and seeded weights, tracking each tensor's channel count."""

    def __init__(self, shape: list[int]) -> None:
        self.shape = shape
        self.rng = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.channels = {"input": shape[1]}

    def const(self, value: Any, dtype: type = np.float32) -> str:
        name = f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def normal(self, std: float, *shape: int, mean: float = 0.0) -> str:
        return self.const(self.rng.normal(mean, std, shape))

    def op(self, kind: str, x: str, *rest: str, **attrs: Any) -> str:
        y = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, [x, *rest], [y], name=y, **attrs))
        self.channels[y] = self.channels[x]
        return y

    def conv(
        self, x: str, out: int, k: int, stride: int = 1, group: int = 1, gain: float = 2.0, pad: bool = True
    ) -> str:
        """gain is the weight variance times fan-in: 2 (He) before a ReLU."""
        depth = self.channels[x] // group
        w = self.normal((gain / (depth * k * k)) ** 0.5, out, depth, k, k)
        y = self.op(
            "Conv",
            x,
            w,
            self.normal(0.05, out),
            kernel_shape=[k, k],
            group=group,
            strides=[stride] * 2,
            pads=[k // 2 * pad] * 4,
            dilations=[1, 1],
        )
        self.channels[y] = out
        return y

    def relu(self, x: str) -> str:
        return self.op("Relu", x)

    def upsample(self, x: str) -> str:
        return self.op(
            "Resize",
            x,
            "",
            self.const([1, 1, 2, 2]),
            mode="nearest",
            coordinate_transformation_mode="asymmetric",
            nearest_mode="floor",
        )

    def classifier(self, x: str) -> str:
        depth = self.channels[x]
        x = self.op("Flatten", self.op("GlobalAveragePool", x))
        return self.op("Gemm", x, self.normal(depth**-0.5, 1000, depth), self.normal(0.05, 1000), transB=1)


def espcn(b: Builder) -> str:
    x = "input"
    for out, k in (64, 5), (64, 3), (32, 3):
        x = b.relu(b.conv(x, out, k))
    return b.op("DepthToSpace", b.conv(x, 9, 3, gain=1), blocksize=3, mode="CRD")


def compact(b: Builder) -> str:
    x = "input"
    for _ in range(1 + 8):  # the head, then the body
        x = b.op("PRelu", b.conv(x, 24, 3), b.normal(0.05, 24, 1, 1, mean=0.25))
    x = b.op("DepthToSpace", b.conv(x, 12, 3, gain=1), blocksize=2, mode="CRD")
    return b.op("Add", x, b.upsample("input"))


def style(b: Builder) -> str:
    def conv(x: str, out: int, k: int, stride: int = 1) -> str:
        pads = b.const([0, 0, k // 2, k // 2] * 2, np.int64)
        return b.conv(b.op("Pad", x, pads, mode="reflect"), out, k, stride, pad=False)

    def layer(x: str, out: int, k: int, stride: int = 1) -> str:
        return b.op(
            "InstanceNormalization",
            conv(x, out, k, stride),
            b.normal(0.1, out, mean=1),
            b.normal(0.1, out),
            epsilon=1e-5,
        )

    x = "input"
    for out, k, stride in (32, 9, 1), (64, 3, 2), (128, 3, 2):
        x = b.relu(layer(x, out, k, stride))
    for _ in range(5):
        x = b.op("Add", layer(b.relu(layer(x, 128, 3)), 128, 3), x)
    for out in 64, 32:
        x = b.relu(layer(b.upsample(x), out, 3))
    return conv(x, 3, 9)


def mobilenetv2(b: Builder) -> str:
    low, high = b.const(0), b.const(6)

    def relu6(x: str) -> str:
        return b.op("Clip", x, low, high)

    x = relu6(b.conv("input", 32, 3, 2))
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    for expand, out, blocks, stride in stages:
        for i in range(blocks):
            hidden = b.channels[x] * expand
            y = relu6(b.conv(x, hidden, 1)) if expand > 1 else x
            y = relu6(b.conv(y, hidden, 3, 1 if i else stride, group=hidden))
            y = b.conv(y, out, 1, gain=0.25 if i else 1)
            x = b.op("Add", y, x) if i else y
    return b.classifier(relu6(b.conv(x, 1280, 1)))


def resnet18(b: Builder) -> str:
    x = b.relu(b.conv("input", 64, 7, 2))
    x = b.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for out in 64, 64, 128, 128, 256, 256, 512, 512:
        stride = out // b.channels[x]
        y = b.conv(b.relu(b.conv(x, out, 3, stride)), out, 3, gain=0.25)
        x = b.relu(b.op("Add", y, x if stride == 1 else b.conv(x, out, 1, stride)))
    return b.classifier(x)


GRAPHS: dict[str, tuple[Callable[[Builder], str], list[int]]] = {
    "espcn": (espcn, [1, 1, 224, 224]),
    "compact": (compact, [1, 3, 256, 256]),
    "style": (style, [1, 3, 224, 224]),
    "resnet18": (resnet18, [1, 3, 224, 224]),
    "mobilenetv2": (mobilenetv2, [1, 3, 224, 224]),
}


def build(name: str, shape: list[int] | None = None) -> onnx.ModelProto:
    define, usual = GRAPHS[name]
    return model_of(define, shape or usual)


def model_of(define: Callable[[Builder], str], shape: list[int]) -> onnx.ModelProto:
    b = Builder(shape)
    define(b)
    b.nodes[-1].output[0] = "output"
    source = helper.make_tensor_value_info("input", TensorProto.FLOAT, shape)
    result = helper.make_tensor_value_info("output", TensorProto.FLOAT, None)
    graph = helper.make_graph(b.nodes, "benchmark", [source], [result], b.weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    model = onnx.shape_inference.infer_shapes(model, strict_mode=True)
    onnx.checker.check_model(model)
    return model
