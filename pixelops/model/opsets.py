"""Adapts nodes to the operator methods, which follow the newest opset and know nothing of a graph's declarations.

Two kinds of change need no entry here: an attribute that became an input of the same name, and a changed default.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from onnx import GraphProto

from pixelops import limits
from pixelops.model.declarations import NodeArg
from pixelops.model.wrapper import NEWEST_OPSET, NodeWrapper, default_attributes
from pixelops.ops.core.arguments import axis_of
from pixelops.ops.host.random import generator
from pixelops.ops.host.recurrence import ACTIVATIONS
from pixelops.ops.operators import Operators
from pixelops.ops.standard.dropout import mask_generator
from pixelops.ops.standard.elementwise_methods import number_like
from pixelops.support.tensor import Tensor, constant

Method = partial[Any]  # an operator's method, with the node's attributes filled in
Around = Callable[..., Any]  # runs in its place: (ops, method, *inputs)
Adapter = Callable[[NodeWrapper], Around | None]

ADAPTERS: dict[str, list[tuple[float, Adapter]]] = {}


def adapts(*op_types: str, before: float = math.inf) -> Callable[[Adapter], Adapter]:
    """Register an adapter for the opsets below `before`. The first that applies to a node is used."""

    def register(adapter: Adapter) -> Adapter:
        for op_type in op_types:
            ADAPTERS.setdefault(op_type, []).append((before, adapter))
        return adapter

    return register


def adapt(node: NodeWrapper) -> Around | None:
    """Edit the node's attributes to suit its method, and give what must run around the method, if anything."""
    for name in default_attributes(node.domain, node.op_type, node.opset).keys() - node.attributes.keys():
        if node.default(name) != node.default(name, NEWEST_OPSET):
            node.attributes[name] = node.default(name)
    for before, adapter in [] if node.domain else ADAPTERS.get(node.op_type, []):
        if node.opset < before:
            return adapter(node)
    return None


@adapts("Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "Equal", "Greater", "Less", before=7)
def broadcast_from_axis(node: NodeWrapper) -> Around | None:
    broadcast, axis = node.take("broadcast"), node.take("axis")

    def around(ops: Operators, method: Method, a: Tensor, b: Tensor) -> Tensor:
        after = a.ndim - b.ndim - (axis + a.ndim if axis < 0 else axis)
        return method(a, ops._reshape(b, b.shape + (1,) * after))

    return around if broadcast and axis is not None else None


@adapts("PRelu", before=7)
def slope_per_channel(node: NodeWrapper) -> Around:
    def around(ops: Operators, method: Method, x: Tensor, slope: Tensor) -> Tensor:
        per_channel = slope.shape == x.shape[1:2]
        return method(x, ops._reshape(slope, slope.shape + (1,) * (x.ndim - 2)) if per_channel else slope)

    return around


@adapts("Gemm", before=7)
def always_broadcasts(node: NodeWrapper) -> None:
    node.ignore("broadcast")


@adapts("LSTM", "GRU", "RNN")
def known_activations(node: NodeWrapper) -> None:
    node.ignore("output_sequence")
    if unknown := [name for name in node.attributes.get("activations", []) if name.lower() not in ACTIVATIONS]:
        node.refuse(f"activations {unknown} are not supported, only {', '.join(ACTIVATIONS)}")


@adapts("Softmax", "LogSoftmax", "Hardmax", before=13)
def over_all_later_axes(node: NodeWrapper) -> Around:
    axis = node.take("axis")

    def around(ops: Operators, method: Method, x: Tensor) -> Tensor:
        span = math.prod(x.shape[axis_of(axis, x.ndim) :])
        if span == x.shape[axis]:
            return method(x, axis=axis)
        return ops._reshape(method(ops._reshape(x, (*x.shape[:axis], span)), axis=-1), x.shape)

    return around


@adapts("Clip", before=11)
def bounds_as_attributes(node: NodeWrapper) -> Around:
    bounds = node.take("min"), node.take("max")
    return lambda ops, method, x: method(
        x, *(None if bound is None else number_like(bound, x.dtype) for bound in bounds)
    )


@adapts("Pad", before=11)
def value_as_attribute(node: NodeWrapper) -> Around:
    value = node.take("value")
    return lambda ops, method, x: method(x, constant_value=number_like(value, x.dtype))


@adapts("TopK", before=10)
def k_as_attribute(node: NodeWrapper) -> None:
    node.attributes["k"] = [node.take("k")]


@adapts("Upsample", before=7)
def height_and_width_scales(node: NodeWrapper) -> None:
    node.attributes["scales"] = [1.0, 1.0, node.take("height_scale"), node.take("width_scale")]


@adapts("GridSample", before=20)
def linear_and_cubic(node: NodeWrapper) -> None:
    mode = node.take("mode")
    node.attributes["mode"] = {"bilinear": "linear", "bicubic": "cubic"}.get(mode, mode)


@adapts("Resize", before=11)
def asymmetric_resize(node: NodeWrapper) -> Around:
    node.attributes["coordinate_transformation_mode"] = "asymmetric"
    nearest = node.attributes.get("mode", "nearest") == "nearest"

    def around(ops: Operators, method: Method, x: Tensor, scales: Tensor) -> Tensor:
        if nearest and (scales.array < 1).any():
            # ONNX leaves the rounding open. onnxruntime rounds up along the axes that shrink.
            x = method(x, None, constant(np.minimum(scales.array, 1)), nearest_mode="ceil")
            scales = constant(np.maximum(scales.array, 1))
        return method(x, None, scales, nearest_mode="floor")

    return around


@adapts("RoiAlign", before=16)
def no_pixel_shift(node: NodeWrapper) -> None:
    node.attributes["coordinate_transformation_mode"] = "output_half_pixel"


@adapts("HammingWindow", before=29)
def exact_hamming(node: NodeWrapper) -> None:
    node.attributes.update(alpha=25 / 46, beta=21 / 46)


@adapts("BatchNormalization", before=14)
def training_by_output_count(node: NodeWrapper) -> Around | None:
    node.ignore("is_test")
    if node.output_count > 3:
        node.refuse("the outputs saved_mean and saved_var are for training; export the model for inference")
    node.attributes["training_mode"] = int(node.output_count > 1)
    momentum_only_in_training(node)
    if node.take("spatial") != 0:
        return None
    if node.output_count > 1:
        node.refuse("training with spatial=0 is not supported; export the model for inference")

    def around(ops: Operators, method: Method, x: Tensor, *statistics: Tensor) -> Tensor:
        features = statistics[0].size
        rows = ops._reshape(x, (x.shape[0], features, math.prod(x.shape[1:]) // features))
        return ops._reshape(method(rows, *(ops._reshape(each, (features,)) for each in statistics)), x.shape)

    return around


@adapts("BatchNormalization")
def momentum_only_in_training(node: NodeWrapper) -> None:
    if not node.attributes.get("training_mode"):
        node.ignore("momentum")


@adapts("GroupNormalization", before=21)
def scale_per_group(node: NodeWrapper) -> Around:
    def around(ops: Operators, method: Method, x: Tensor, *per_group: Tensor) -> Tensor:
        return method(x, *(ops._repeat(each, (x.shape[1] // each.size,)) for each in per_group))

    return around


@adapts("Dropout", before=12)
def never_training(node: NodeWrapper) -> Around | None:
    node.ignore("is_test", "ratio")

    def with_float_mask(ops: Operators, method: Method, x: Tensor) -> tuple[Tensor, Tensor]:
        return x, ops._expand(constant(1, x.dtype), x.shape)

    return with_float_mask if node.opset < 10 else None


@adapts("Dropout")
def advancing_mask(node: NodeWrapper) -> None:
    if (seed := node.take("seed")) is not None:
        node.attributes["seed"] = mask_generator(seed)


@adapts("Scan", before=9)
def scan_of_batches(node: NodeWrapper) -> Around:
    """The first axis of everything is a batch, and each item has a length of its own."""
    node.attributes["scan_input_directions"] = node.take("directions")
    states = len(node.inputs) - 1 - node.attributes["num_scan_inputs"]
    declared_scan_outputs(node, states)

    def around(ops: Operators, method: Method, lengths: Tensor | None, *inputs: Tensor) -> tuple[Tensor, ...]:
        batch, longest = inputs[states].shape[:2]
        limits.check("ITERATIONS", batch * max(longest, 1), "iterations")
        items = []
        for index, length in enumerate([longest] * batch if lengths is None else lengths.array.tolist()):
            values = [ops._item(each, index) for each in inputs]
            results = method(*values[:states], *(ops._slice(each, {0: range(length)}) for each in values[states:]))
            scans = (ops._pad(y, ((0, longest - length),) + ((0, 0),) * (y.ndim - 1)) for y in results[states:])
            items.append([*results[:states], *scans])
        return tuple(ops._stack(column) for column in zip(*items, strict=True))

    return around


@adapts("Scan")
def scan_outputs(node: NodeWrapper) -> None:
    declared_scan_outputs(node, len(node.inputs) - node.attributes["num_scan_inputs"])


@adapts("Loop")
def loop_declarations(node: NodeWrapper) -> Around | None:
    """A body that declares its counter or its condition as a vector gets one, as in onnxruntime."""
    declared_scan_outputs(node, 1 + len(node.inputs[2:]))
    node.attributes["counted"] = keeps_its_condition(node.given["body"].g)
    shapes = [(1,) if NodeArg.from_proto(info).dims else () for info in node.given["body"].g.input[:2]]

    def around(ops: Operators, method: Method, *inputs: Any) -> tuple[Any, ...]:
        def body(*values: Any) -> Any:
            return method.keywords["body"](*map(ops._reshape, values, shapes), *values[len(shapes) :])

        return method(*inputs, body=body)

    return around if any(shapes) else None


def keeps_its_condition(body: GraphProto) -> bool:
    """Whether a Loop's body gives back the condition that it took, or one that is the same in every iteration."""
    name = body.output[0].name
    for inner in reversed(body.node):
        if name in inner.output and inner.op_type == "Identity" and not inner.domain:
            name = inner.input[0]
    made = {output for inner in body.node if inner.op_type != "Constant" for output in inner.output}
    return name not in made and all(name != info.name for info in body.input[:1] + body.input[2:])


def declared_scan_outputs(node: NodeWrapper, first: int) -> None:
    """If a body never runs, only its declarations tell the types of the outputs that would have been stacked."""
    declared = map(NodeArg.from_proto, node.given["body"].g.output[first:])
    node.attributes["item_types"] = [
        (tuple(size if isinstance(size, int) else 0 for size in arg.dims), arg.dtype or np.dtype(np.float32))
        for arg in declared
    ]


@adapts("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial")
def advancing_seed(node: NodeWrapper) -> None:
    """A seed starts a sequence that goes on from run to run, as in onnxruntime."""
    node.attributes["seed"] = generator(node.take("seed"))


@adapts("Optional")
def untyped_when_empty(node: NodeWrapper) -> None:
    node.take("type")
