"""Picks a kernel for each convolution and matrix product, and gives it operands in the form that it reads best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pixelops.gpu.kernels.conv import ConvKernel, ConvProblem
from pixelops.gpu.kernels.library import Library
from pixelops.gpu.layout import Block
from pixelops.gpu.node import COPY, TRANSFER, Constant, Conv, MatMul, Node, constant_node, copy_node, view_node
from pixelops.ops.primitives import Formula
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


def lower(order: Sequence[Node], library: Library, runs: float) -> dict[Node, Node]:
    """A new graph, as a map from the old nodes. Those stay as they are: a later plan may need them again."""
    lowered: dict[Node, Node] = {}
    blocks: dict[Node, Block] = {}  # the block that a node will probably be stored in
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
            kernel = library.choose(problem, blocks.get(x), runs)
            table = kernel.arrange(problem, w)
            table = _narrow(table if isinstance(table.op, Constant) else copy_node(table, 2))
            op, inputs = Convolve(op.windows, op.group, kernel, problem), [packed(x, 1), table]
        elif isinstance(op, MatMul):
            inputs = [matrix(x) for x in inputs]
        new = lowered[node] = Node(op, inputs, node.shape, node.dtype) if inputs else node
        new.wide = node.wide
        if op is COPY or op is TRANSFER:
            new.axis = node.axis
        if isinstance(op, Convolve):
            blocks[new] = op.kernel.block
        elif isinstance(op, Formula | Pad) and (known := [blocks[x] for x in inputs if x in blocks]):
            blocks[new] = known[0]
    return lowered


def _narrow(weights: Node) -> Node:
    """Unlike other constants, weights are stored at the working precision."""
    weights.wide = False
    return weights
