"""Gives each convolution and matrix product its operands in the form that its kernel reads best."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pixelops.gpu.kernels.conv import ConvKernel, ConvProblem
from pixelops.gpu.kernels.library import Layer
from pixelops.gpu.node import COPY, TRANSFER, Constant, Conv, MatMul, Node, constant_node, copy_node, view_node
from pixelops.ops.views import Pad, Repeat, Windows
from pixelops.tensor import Shape


@dataclass(frozen=True)
class Convolve(Conv):
    """A convolution with its kernel chosen. Its second input holds the weights in that kernel's order."""

    kernel: ConvKernel
    problem: ConvProblem


def conv_problem(x: Shape, w: Node, windows: Windows, group: int) -> ConvProblem:
    fixed = isinstance(w.op, Constant) and bool(np.isfinite(w.op.array).all())
    height, width = windows.positions(x)
    return ConvProblem(x[0], w.shape[1], w.shape[0], height, width, windows, group, fixed)


def layer_of(conv: Node) -> Layer:
    x, w = conv.inputs
    sample = w.op.array.flat[:16].tobytes() if isinstance(w.op, Constant) else None
    return Layer(conv_problem(x.shape, w, conv.op.windows, conv.op.group), sample)


def lower(order: Sequence[Node], kernels: Mapping[Node, ConvKernel]) -> dict[Node, Node]:
    """A new graph, as a map from the old nodes. Those stay as they are: a later plan may need them again."""
    lowered: dict[Node, Node] = {}
    copies: dict[tuple[Node, int], Node] = {}

    def packed(x: Node, axis: int) -> Node:
        """A kernel reads each element many times, so one copy is cheaper than gathering four lanes each time."""
        if x.axis == axis:
            return x
        if isinstance(x.op, Pad | Repeat) and x.op.result_shape(x.inputs[0].shape)[axis] == x.inputs[0].shape[axis]:
            return view_node(packed(x.inputs[0], axis), x.op)
        return copies.setdefault((x, axis), copy_node(x, axis))

    def matrix(x: Node) -> Node:
        if isinstance(x.op, Constant):
            return _narrow(constant_node(x.op.array))
        last = len(x.shape) - 1
        return x if x.axis == last - 1 else packed(x, last)

    for node in order:
        op, inputs = node.op, [lowered[x] for x in node.inputs]
        if isinstance(op, Conv):
            x, w = inputs
            problem = conv_problem(x.shape, w, op.windows, op.group)
            kernel = kernels[node]
            table = kernel.arrange(problem, w)
            table = _narrow(table if isinstance(table.op, Constant) else copy_node(table, 2))
            op, inputs = Convolve(op.windows, op.group, kernel, problem), [packed(x, 1), table]
        elif isinstance(op, MatMul):
            inputs = [matrix(x) for x in inputs]
        new = lowered[node] = Node(op, inputs, node.shape, node.dtype) if inputs else node
        new.wide = node.wide
        if op is COPY or op is TRANSFER:
            new.axis = node.axis
    return lowered


def _narrow(weights: Node) -> Node:
    """Unlike other constants, weights are stored at the working precision."""
    weights.wide = False
    return weights
