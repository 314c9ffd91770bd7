"""Gives each convolution and matrix product its operands in the form that its kernel reads best."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pixelops.gpu.fusion import MOST_NODES
from pixelops.gpu.kernels.choice import Layer
from pixelops.gpu.kernels.conv import THREE, ConvKernel, ConvProblem
from pixelops.gpu.node import (
    TRANSFER,
    Concat,
    Constant,
    Conv,
    MatMul,
    Node,
    Parts,
    copy_node,
    view_node,
    with_inputs,
)
from pixelops.gpu.packing import axis_after
from pixelops.ops.core.primitives import Formula
from pixelops.ops.core.views import Pad, Repeat, Slice
from pixelops.support.sizes import counted, hint, is_open, same, typical

MOST_PARTS = 4  # each needs a copy of the kernel's loop
HEAVY = 256  # weights for each input channel, beside which a copy of the input is cheap
AROUND = ((0, 0), (0, 0), (1, 1), (1, 1))
TWICE = Repeat((1, 1, 2, 2))


@dataclass(frozen=True)
class Convolve(Conv):
    """A convolution with its kernel chosen. Its second input holds the weights in that kernel's order."""

    kernel: ConvKernel
    problem: ConvProblem
    weights: Node = field(compare=False)  # as the model has them, to check the kernel with


def conv_problem(conv: Conv, x: Node, w: Node) -> ConvProblem:
    fixed = isinstance(w.op, Constant) and w.op.finite
    *batch, height, width = (1, 1, *x.shape[: conv.axis], *x.shape[conv.axis + 1 :])
    height, width = conv.windows.positions((height, width))
    enlarged = conv.windows == THREE and _enlarged_source(x) is not None
    guarded = isinstance(x.op, Pad) and x.op.mode == "constant"
    # Any kernel is right for any size, so the sizes at hand will do to choose by.
    sizes = (
        hint(math.prod(batch)),
        int(w.shape[1]),
        int(w.shape[0]),
        hint(height),
        typical(width) if same(height, 1) else hint(width),
    )
    return ConvProblem(*sizes, conv.windows, conv.group, fixed, enlarged, guarded)


def layer_of(conv: Node) -> Layer:
    x, w = conv.inputs
    sample = w.op.array.flat[:16].tobytes() if isinstance(w.op, Constant) else None
    return Layer(conv_problem(conv.op, x, w), sample, conv, _heart(x.inputs[0] if isinstance(x.op, Pad) else x))


def _heart(x: Node) -> Node | None:
    """The nearest convolution that `x` is the tail of, and whose blocks it will therefore be stored in."""
    queue = [x]
    for node in itertools.islice(queue, MOST_NODES):
        if isinstance(node.op, Conv):
            return node
        if isinstance(node.op, Formula):
            queue += [y for y in node.inputs if same(y.shape, x.shape)]
    return None


def _enlarged_source(x: Node) -> Node | None:
    """If `x` is a picture enlarged twice and then padded by one, the same with the padding done first."""
    if not (isinstance(x.op, Pad) and same(x.op.widths, AROUND) and x.inputs[0].op == TWICE):
        return None
    padding = Pad(AROUND, "edge" if x.op.mode == "reflect" else x.op.mode, x.op.value)
    inner = Slice(tuple(counted(int(axis > 1), size) for axis, size in enumerate(x.shape)))
    return view_node(x.inputs[0].inputs[0], padding, TWICE, inner)


def lower(order: Sequence[Node], kernels: Mapping[Node, ConvKernel]) -> dict[Node, Node]:
    """A new graph, as a map from the old nodes. Those stay as they are: a later plan may need them again."""
    lowered: dict[Node, Node] = {}
    copies: dict[tuple[Node, int], Node] = {}

    def packed(x: Node, axis: int, *, in_parts: bool = False, heavy: bool = False) -> Node:
        """A kernel reads each element many times, so one copy is cheaper than gathering four lanes each time."""
        if isinstance(x.op, Pad) and x.op.mode != "constant" and (heavy or not _settle(x.inputs[0], axis)):
            return copy_node(x, axis)  # a mirrored tap may lie in any layer, which costs the kernel a register each
        if isinstance(x.op, Pad | Repeat | Slice) and _leaves_whole(x, axis):
            return view_node(packed(x.inputs[0], axis, in_parts=in_parts, heavy=heavy), x.op)
        if in_parts and (parts := _parts(x, axis)):
            return Node(Parts(axis), [packed(part, axis) for part in parts], x.shape, x.dtype)
        return x if _settle(x, axis) else copies.setdefault((x, axis), copy_node(x, axis))

    def matrix(x: Node) -> Node:
        if isinstance(x.op, Constant):
            return Node(x.op, (), x.shape, x.dtype)
        last = len(x.shape) - 1
        return x if x.axis == last - 1 else packed(x, last)

    for node in order:
        op, inputs = node.op, [lowered[x] for x in node.inputs]
        if isinstance(op, Conv):
            x, w = inputs
            problem, kernel = conv_problem(op, x, w), kernels[node]
            x = packed(
                (problem.enlarged and _enlarged_source(x)) or x,
                op.axis,
                in_parts=op.group == kernel.quad.texels == 1,
                heavy=w.size >= HEAVY * x.shape[op.axis],
            )
            table = kernel.arrange(problem, w)
            table = table if isinstance(table.op, Constant) else copy_node(table, 2)
            op, inputs = Convolve(op.windows, op.group, op.axis, kernel, problem, w, partial=op.partial), [x, table]
        elif isinstance(op, MatMul):
            inputs = [matrix(x) for x in inputs]
        lowered[node] = with_inputs(node, inputs, op) if inputs else node
    return lowered


def _settle(x: Node, axis: int) -> bool:
    """Whether `x` is packed along `axis`. A map that had no reason to prefer another axis is from now on."""
    if x.axis is None and isinstance(x.op, Formula) and x.op is not TRANSFER:
        x.axis = axis
    return x.axis == axis


def _leaves_whole(x: Node, axis: int) -> bool:
    return same(x.shape[axis], x.inputs[0].shape[axis]) and axis_after(x.op, x.inputs[0].shape, axis) == axis


def _parts(x: Node, axis: int) -> Sequence[Node]:
    """The parts of a concatenation, if they are few and each starts on a new slice."""
    whole = (
        x.op == Concat(axis) and len(x.inputs) <= MOST_PARTS and all(same(y.shape[axis] % 4, 0) for y in x.inputs[:-1])
    )
    return x.inputs if whole and not is_open([y.shape[axis] for y in x.inputs]) else ()
