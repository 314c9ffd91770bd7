"""Converts an ncnn picture model to ONNX. Each blob becomes NCHW, and a vector (1, C, 1, 1)."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from pixelops import limits
from pixelops.model.ncnn_files import Layer, Weights, layers_of
from pixelops.support.errors import ModelError

OPSET = 20
UNSET = -233  # ncnn's word for "to the end", "the second input" and "SAME_UPPER"
SHAPE_HINTS, PRECISION_MASK = 30, 31  # parameters of any layer, which leave its result alone
BINARY = ("Add", "Sub", "Mul", "Div", "Max", "Min", "Pow")
SWAPPED = {7: "Sub", 8: "Div", 9: "Pow"}
UNARY = ("Abs", "Neg", "Floor", "Ceil", "", "Sqrt", "", "Exp", "Log", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan")
UNARY_TYPES = {**dict(enumerate(UNARY)), 15: "Reciprocal", 16: "Tanh"}
PLAIN = {"Sigmoid": "Sigmoid", "TanH": "Tanh", "AbsVal": "Abs", "Mish": "Mish"}

Convert = Callable[["Builder", Layer], "str | list[str]"]
C = TypeVar("C", bound=Convert)
LAYERS: dict[str, Convert] = {}


class Builder:
    """The ONNX graph so far."""

    def __init__(self, weights: Weights) -> None:
        self.weights, self.graph = weights, helper.make_graph([], "ncnn", [], [])
        self.vectors: set[str] = set()  # the values that have one axis in ncnn
        self._names = (f"#{number}" for number in itertools.count())

    def constant(self, values: Any, dtype: Any = np.float32) -> str:
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name := next(self._names)))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def per_channel(self, count: int) -> str:
        return self.constant(self.weights.plain(count).reshape(-1, 1, 1))

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        self.graph.node.append(helper.make_node(op_type, inputs, [name := next(self._names)], **attributes))
        return name

    def vector(self, name: str) -> str:
        self.vectors.add(name)
        return name

    def scaled(self, x: str, factor: float) -> str:
        return x if factor == 1 else self.op("Mul", x, self.constant(factor))

    def gated(self, x: str, alpha: float, beta: float) -> str:
        return self.op("Mul", x, self.op("HardSigmoid", x, alpha=float(alpha), beta=float(beta)))

    def activated(self, x: str, layer: Layer) -> str:
        """The activation that is fused into a convolution or an inner product."""
        kind, values = layer.take(9), np.ravel(layer.take(10, [])).tolist()
        if kind == 2:
            return self.op("LeakyRelu", x, alpha=float(values[0]))
        if kind == 3:
            return self.op("Clip", x, *map(self.constant, values))
        if kind == 6:
            return self.gated(x, *values)
        return self.op({1: "Relu", 4: "Sigmoid", 5: "Mish"}[kind], x) if kind else x

    def axis(self, x: str, axis: int) -> int:
        return 1 if x in self.vectors else range(1, 4)[axis]


def converts(*kinds: str) -> Callable[[C], C]:
    def register(convert: C) -> C:
        LAYERS.update(dict.fromkeys(kinds, convert))
        return convert

    return register


def _needs(condition: object, what: str) -> None:
    if not condition:
        raise NotImplementedError(what)


def _pads(layer: Layer, left: int, right: int, top: int, bottom: int) -> dict[str, Any]:
    """Each side that is not given follows the left or the top."""
    before = layer.take(left)
    above = layer.take(top, before)
    pads = [above, before, layer.take(bottom, above), layer.take(right, before)]
    return {"pads": pads} if before >= 0 else {"auto_pad": "SAME_UPPER" if before == UNSET else "SAME_LOWER"}


@converts("Convolution", "ConvolutionDepthWise", "Deconvolution", "DeconvolutionDepthWise")
def _convolution(b: Builder, layer: Layer) -> str:
    (x,), channels, group = layer.inputs, layer.take(0), layer.take(7, 1)
    window = {"dilations": layer.pair(2), "strides": layer.pair(3), "group": group, **_pads(layer, 4, 15, 14, 16)}
    size = layer.pair(1, 0)
    weights = b.weights.tagged(layer.take(6)).reshape(group, channels // group, -1, *size)
    bias = [b.constant(b.weights.plain(channels))] if layer.take(5) else []
    if transposed := layer.kind.startswith("De"):
        _needs("pads" in window, "automatic padding")
        right = layer.take(18)
        weights, window["output_padding"] = weights.swapaxes(1, 2), [layer.take(19, right), right]
    kernels = b.constant(weights.reshape(-1, *weights.shape[2:]))
    return b.activated(b.op("ConvTranspose" if transposed else "Conv", x, kernels, *bias, **window), layer)


@converts("InnerProduct")
def _inner_product(b: Builder, layer: Layer) -> str:
    channels = layer.take(0)
    weights = b.constant(b.weights.tagged(layer.take(2)).reshape(channels, -1, 1, 1))
    bias = [b.constant(b.weights.plain(channels))] if layer.take(1) else []
    return b.vector(b.activated(b.op("Conv", _flatten(b, layer), weights, *bias), layer))


@converts("Flatten")
def _flatten(b: Builder, layer: Layer) -> str:
    (x,) = layer.inputs
    return x if x in b.vectors else b.vector(b.op("Reshape", x, b.integers(1, -1, 1, 1)))


@converts("Reshape")
def _reshape(b: Builder, layer: Layer) -> str:
    """Only between a vector and one pixel, as around a channel gate."""
    width, height, channels = (layer.take(key, UNSET) for key in range(3))
    if height == UNSET:
        return _flatten(b, layer)
    _needs(width == height == 1 and channels != UNSET, "a shape other than one pixel")
    return b.op("Reshape", *layer.inputs, b.integers(1, channels or -1, 1, 1))


@converts("Pooling")
def _pooling(b: Builder, layer: Layer) -> str:
    kind = ("MaxPool", "AveragePool")[layer.take(0)]
    window = {"kernel_shape": layer.pair(1, 0), "strides": layer.pair(2), **_pads(layer, 3, 14, 13, 15)}
    rounding, counts_pads = layer.take(5), layer.take(6)
    if layer.take(4):
        return b.vector(b.op(f"Global{kind}", *layer.inputs))
    _needs(rounding == 1 or (rounding == 0 and not counts_pads), "this padding mode")
    counting = {"count_include_pad": counts_pads} if kind == "AveragePool" else {}
    return b.op(kind, *layer.inputs, ceil_mode=int(rounding == 0), **window, **counting)


@converts("Interp")
def _interp(b: Builder, layer: Layer) -> str:
    mode = {1: "nearest", 2: "linear", 3: "cubic"}[layer.take(0)]
    scales, size, aligned = [layer.take(1, 1), layer.take(2, 1)], [layer.take(3), layer.take(4)], layer.take(6)
    transform = "asymmetric" if mode == "nearest" else "align_corners" if aligned else "half_pixel"
    manner = {"mode": mode, "coordinate_transformation_mode": transform, "nearest_mode": "floor"}
    x, *like = layer.inputs
    if layer.take(5) or like:
        return b.op("Resize", x, "", "", b.op("Shape", *like, start=2), axes=[2, 3], **manner)
    if all(size):
        return b.op("Resize", x, "", "", b.integers(*size), axes=[2, 3], **manner)
    return b.op("Resize", x, "", b.constant([1, 1, *scales]), **manner)


@converts("PixelShuffle", "Reorg")
def _shuffle(b: Builder, layer: Layer) -> str:
    (x,), factor, by_block = layer.inputs, layer.take(0, 1), layer.take(1)
    if layer.kind == "PixelShuffle":
        return b.op("DepthToSpace", x, blocksize=factor, mode="DCR" if by_block else "CRD")
    x = b.op("SpaceToDepth", x, blocksize=factor)
    if by_block:
        return x
    size = b.op("Shape", x, start=2)
    blocks = b.op("Reshape", x, b.op("Concat", b.integers(factor**2, -1), size, axis=0))
    return b.op("Reshape", b.op("Transpose", blocks, perm=[1, 0, 2, 3]), b.op("Shape", x))


@converts("Crop")
def _crop(b: Builder, layer: Layer) -> str:
    (x, *like), starts, ends = layer.inputs, layer.take(9, []), layer.take(10, [])
    axes = [b.axis(x, axis) for axis in layer.take(11, range(len(starts)))]
    offsets, sizes, backs = ([layer.take(key) for key in keys] for keys in ((2, 1, 0), (5, 4, 3), (8, 7, 6)))
    if like:
        end = b.op("Add", b.op("Shape", *like, start=1), b.integers(*offsets))
        return b.op("Slice", x, b.integers(*offsets), end, b.integers(1, 2, 3))
    if not starts:
        _needs(x not in b.vectors, "offsets into a vector")
        starts, axes = offsets, [1, 2, 3]
        ends = [at + size if size > 0 else -back or UNSET for at, size, back in zip(starts, sizes, backs, strict=True)]
    starts, ends = [0 if at == UNSET else at for at in starts], [2**31 if at in (UNSET, 0) else at for at in ends]
    return b.op("Slice", x, b.integers(*starts), b.integers(*ends), b.integers(*axes))


@converts("Slice")
def _slice(b: Builder, layer: Layer) -> list[str]:
    (x,), sizes = layer.inputs, layer.take(0, [])
    axis, parts = b.axis(x, layer.take(1)), []
    start, total = b.integers(0), b.op("Shape", x, start=axis, end=axis + 1)
    for number, size in enumerate(sizes):
        even = b.op("Div", b.op("Sub", total, start), b.integers(len(sizes) - number))
        end = b.op("Add", start, even if size == UNSET else b.integers(size))
        parts.append(b.op("Slice", x, start, end, b.integers(axis)))
        start = end
    return parts


@converts("Padding")
def _padding(b: Builder, layer: Layer) -> str:
    top, bottom, left, right, mode, value, front, behind = map(layer.take, (0, 1, 2, 3, 4, 5, 7, 8))
    pads = b.integers(0, front, top, left, 0, behind, bottom, right)
    return b.op("Pad", *layer.inputs, pads, b.constant(value), mode=("constant", "edge", "reflect")[mode])


@converts("Concat")
def _concat(b: Builder, layer: Layer) -> str:
    return b.op("Concat", *layer.inputs, axis=b.axis(layer.inputs[0], layer.take(0)))


@converts("Split", "Noop")
def _split(b: Builder, layer: Layer) -> list[str]:
    return layer.inputs * len(layer.outputs) if layer.kind == "Split" else layer.inputs


@converts("BinaryOp")
def _binary(b: Builder, layer: Layer) -> str:
    kind, alone, number = layer.take(0), layer.take(1), layer.take(2)
    first, second = [*layer.inputs, b.constant(number)] if alone else layer.inputs
    return b.op(SWAPPED[kind], second, first) if kind in SWAPPED else b.op(BINARY[kind], first, second)


@converts("Eltwise")
def _eltwise(b: Builder, layer: Layer) -> str:
    kind, factors = ("Mul", "Add", "Max")[layer.take(0)], layer.take(1, [])
    result, *others = map(b.scaled, layer.inputs, factors) if factors and kind == "Add" else layer.inputs
    for other in others:
        result = b.op(kind, result, other)
    return result


@converts("UnaryOp")
def _unary(b: Builder, layer: Layer) -> str:
    (x,), kind = layer.inputs, layer.take(0)
    if kind == 6:
        return b.op("Reciprocal", b.op("Sqrt", x))
    return b.op("Mul", x, x) if kind == 4 else b.op(UNARY_TYPES[kind], x)


@converts("Scale")
def _scale(b: Builder, layer: Layer) -> str:
    count = layer.take(0)
    x = b.op("Mul", *layer.inputs) if count == UNSET else b.op("Mul", *layer.inputs, b.per_channel(count))
    return b.op("Add", x, b.per_channel(count)) if layer.take(1) else x


@converts("BatchNorm")
def _batch_norm(b: Builder, layer: Layer) -> str:
    count = layer.take(0)
    slope, mean, variance, bias = (b.constant(b.weights.plain(count)) for _ in range(4))
    return b.op("BatchNormalization", *layer.inputs, slope, bias, mean, variance, epsilon=float(layer.take(1)))


@converts("InstanceNorm")
def _instance_norm(b: Builder, layer: Layer) -> str:
    count, affine = layer.take(0), layer.take(2, 1)
    limits.check_length(count, "channels")
    slope, bias = (b.constant(b.weights.plain(count) if affine else np.full(count, value)) for value in (1, 0))
    return b.op("InstanceNormalization", *layer.inputs, slope, bias, epsilon=float(layer.take(1, 0.001)))


@converts("MemoryData")
def _memory_data(b: Builder, layer: Layer) -> str:
    width, height, channels = map(layer.take, range(3))
    _needs(channels or not height, "a matrix")
    shape = (1, channels, height, width) if channels else (1, width or 1, 1, 1)
    values = b.constant((b.weights.plain if layer.take(21, 1) else b.weights.tagged)(math.prod(shape)).reshape(shape))
    return values if channels else b.vector(values)


LAYERS |= {
    **dict.fromkeys(PLAIN, lambda b, layer: b.op(PLAIN[layer.kind], *layer.inputs)),
    "ReLU": lambda b, x: b.op("LeakyRelu", *x.inputs, alpha=float(a)) if (a := x.take(0)) else b.op("Relu", *x.inputs),
    "PReLU": lambda b, layer: b.op("PRelu", *layer.inputs, b.per_channel(layer.take(0))),
    "Clip": lambda b, x: b.op("Clip", *x.inputs, b.constant(x.take(0, -np.inf)), b.constant(x.take(1, np.inf))),
    "Swish": lambda b, layer: b.op("Mul", *layer.inputs, b.op("Sigmoid", *layer.inputs)),
    "GELU": lambda b, layer: b.op("Gelu", *layer.inputs, approximate="tanh" if layer.take(0) else "none"),
    "HardSwish": lambda b, layer: b.gated(layer.inputs[0], layer.take(0, 0.2), layer.take(1, 0.5)),
    "HardSigmoid": lambda b, x: b.op("HardSigmoid", *x.inputs, alpha=float(x.take(0, 0.2)), beta=float(x.take(1, 0.5))),
    "Dropout": lambda b, layer: b.scaled(layer.inputs[0], layer.take(0, 1)),
}


def from_ncnn(text: str, weights: Weights) -> ModelProto:
    """The blobs that no layer reads are the outputs."""
    layers, b = list(layers_of(text)), Builder(weights)
    if unknown := sorted({layer.kind for layer in layers} - {"Input", *LAYERS}):
        raise ModelError(f"It has ncnn layers that pixelops does not read: {', '.join(unknown)}. Use its ONNX version.")
    read = {name for layer in layers for name in layer.inputs}
    values: dict[str, str] = {}
    for layer in layers:
        if layer.kind == "Input":  # a size here is only a hint
            dims = [1, layer.take(2) or "channels", "height", "width"]
            b.graph.input.append(helper.make_tensor_value_info(layer.outputs[0], TensorProto.FLOAT, dims))
            values[layer.outputs[0]] = layer.outputs[0]
            continue
        first = len(b.graph.node)
        values.update(zip(layer.outputs, _converted(b, layer, values), strict=True))
        for number, node in enumerate(b.graph.node[first:]):
            node.name = layer.name + f" {number}" * bool(number)
        for name in (name for name in layer.outputs if name not in read):
            b.graph.node.append(helper.make_node("Identity", [values[name]], [name]))
            b.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None, None, None]))
    weights.check_used_up()
    return helper.make_model(b.graph, ir_version=9, opset_imports=[helper.make_opsetid("", OPSET)])


def _converted(b: Builder, layer: Layer, values: dict[str, str]) -> Sequence[str]:
    try:
        layer.inputs = [values[name] for name in layer.inputs]
        made = LAYERS[layer.kind](b, layer)
        unread = [key for key, value in layer.unread.items() if value and key not in (SHAPE_HINTS, PRECISION_MASK)]
        _needs(not unread, f"parameter {min(unread, default=0)}")
    except NotImplementedError as error:
        raise ModelError(f"Layer {layer.name!r} ({layer.kind}) has {error}, which pixelops does not read.") from error
    except (LookupError, ValueError, TypeError, ArithmeticError) as error:
        raise ModelError(f"Layer {layer.name!r} ({layer.kind}) is damaged, or of a kind not read ({error}).") from error
    results = [made] if isinstance(made, str) else made
    if layer.inputs and b.vectors.issuperset(layer.inputs) and layer.kind != "Reshape":
        b.vectors.update(results)
    return results
