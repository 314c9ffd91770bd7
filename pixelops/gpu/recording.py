"""Records each primitive as nodes, in a general form where no kernel serves."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pixelops.gpu.graph.node import (
    RUNNING_SUM,
    Concat,
    Constant,
    Conv,
    Gather,
    IndexCheck,
    MatMul,
    Node,
    Product,
    Reduce,
    padded,
    view_node,
)
from pixelops.gpu.graph.reductions import reduction
from pixelops.gpu.kernels.conv_form import POINT, ConvProblem
from pixelops.gpu.kernels.library import Library
from pixelops.gpu.kernels.matmul import LONGEST_PRODUCT
from pixelops.gpu.texels.layout import fits
from pixelops.ops.core import result_shapes
from pixelops.ops.core.arguments import broadcast
from pixelops.ops.core.primitives import Formula, Reduction, Widths, identity_of
from pixelops.ops.core.views import Pad, Permute, Reshape, Slice, Windows
from pixelops.ops.standard.reductions import SHARE
from pixelops.support.sizes import ceil_div, hint, is_open, same, settled, span
from pixelops.support.tensor import Shape, is_float

MOST_PARTS = 8  # in one concatenation, to leave samplers for what is fused with it
FEWEST_DENSE_ROWS = 64
SHORTEST_OPEN_SCAN = 512  # an open axis gets the rounds for this length at least

MULTIPLY = Formula("Mul", np.multiply, "{0} * {1}", "{0} * {1}")
LOG_SHARE = Formula("Log", lambda x, peak, total: x - peak - np.log(total), "({0} - {1}) * ONE - px_log({2})")
LOG_SIGMOID = Formula("Log", lambda x: -np.logaddexp(0, -x), "-px_softplus(-{0})")
# Below an axis's size for any index that is in range, a negative one too.
DISTANCE = Formula("Index", lambda i: np.maximum(i, ~i), integer="max({0}, -1 - {0})", exact=True)


def _map(formula: Formula, *operands: Node) -> Node:
    return mapped(formula, operands, operands[0].dtype)


def mapped(formula: Formula, operands: Sequence[Node], dtype: np.dtype) -> Node:
    """Shaders take what is below 1e-38 for zero. So the logarithm of a probability is found without it."""
    shape = broadcast(formula.name, *(x.shape for x in operands))
    if formula.name == "Log" and isinstance(source := operands[0].op, Formula):
        if source is SHARE:
            return Node(LOG_SHARE, operands[0].inputs, shape, dtype)
        if source.name == "Sigmoid":
            return Node(LOG_SIGMOID, operands[0].inputs, shape, dtype)
    return Node(formula, operands, shape, dtype)


def storable(node: Node, depth: int, side: int) -> bool:
    """Whether textures hold the partial results and the repacked operands of the nodes above `depth`."""
    if node.depth <= depth:
        return True
    needed = [(node.shape, node.axis)] if isinstance(node.op, Reduce | Product) else []
    if isinstance(node.op, Conv):
        needed.append((node.inputs[0].shape, node.op.axis))
    elif isinstance(node.op, MatMul):
        needed += [(x.shape, len(x.shape) - 1) for x in node.inputs]
    return all(fits(*tensor, side) for tensor in needed) and all(storable(x, depth, side) for x in node.inputs)


def gather(op: Gather, x: Node, indices: Node, checked: bool) -> Node:
    node = Node(op, [x, indices], result_shapes.gather(x.shape, indices.shape, op.axis, op.along), x.dtype)
    if not checked:
        largest = reduction("max", _map(DISTANCE, indices), range(len(indices.shape)))
        node.checks += (IndexCheck(largest, x.shape[op.axis]),)
    return node


def concat(parts: Sequence[Node], axis: int) -> Node:
    while len(parts) > MOST_PARTS:
        parts = [concat(parts[start : start + MOST_PARTS], axis) for start in range(0, len(parts), MOST_PARTS)]
    shape = result_shapes.concat([part.shape for part in parts], axis)
    return Node(Concat(axis), parts, shape, parts[0].dtype) if len(parts) > 1 else parts[0]


def pool(kind: Reduction, x: Node, windows: Windows, pads: Widths) -> Node:
    rank = len(x.shape)
    patches = view_node(padded(x, pads, identity_of(kind, x.dtype)), windows)
    reduced = reduction(kind, patches, range(rank, len(patches.shape)), window=True)
    return view_node(reduced, Reshape(patches.shape[:rank]))


def conv(library: Library, x: Node, w: Node, windows: Windows, pads: Widths, group: int) -> Node:
    if len(pads) == 1:
        flat = Windows((1, *windows.size), (1, *windows.strides), (1, *windows.dilations))
        x, w = (view_node(node, Reshape((*node.shape[:2], 1, node.shape[2]))) for node in (x, w))
        y = conv(library, x, w, flat, ((0, 0), *pads), group)
        return view_node(y, Reshape((*y.shape[:2], y.shape[3])))
    x, shape = padded(x, pads), result_shapes.conv(x.shape, w.shape[0], windows, pads)
    if len(pads) == 2 and (tuned := _by_kernel(library, Conv(windows, group, 1), x, w, shape)):
        return tuned
    # Any convolution is a sum of products over windows. The products are fused into the sum, and never stored.
    rank, depth = len(pads), w.shape[1]
    patches = view_node(x, windows, Reshape((shape[0], group, 1, depth, *shape[2:], *windows.size)))
    filters = view_node(w, Reshape((group, shape[1] // group, depth, *[1] * rank, *windows.size)))
    total = reduction("sum", _map(MULTIPLY, patches, filters), [3, *range(4 + rank, 4 + 2 * rank)])
    return view_node(total, Reshape(shape))


def _by_kernel(library: Library, op: Conv, x: Node, w: Node, shape: Shape) -> Node | None:
    problem = ConvProblem.of(y := Node(op, [x, w], shape, x.dtype))
    served = library.offers(problem) or (not is_open(shape) and library.pieces(problem) > 1)
    return y if served else None


def matmul(library: Library, a: Node, b: Node) -> Node:
    rank, inner, shape = len(a.shape), settled(b.shape[-2]), result_shapes.matmul(a.shape, b.shape)
    if not is_float(a.dtype):
        left, right = view_node(a, Reshape((*a.shape, 1))), view_node(b, Reshape((*b.shape[:-2], 1, *b.shape[-2:])))
        return view_node(reduction("sum", _map(MULTIPLY, left, right), [rank - 1]), Reshape(shape))
    # Weights that are not constant must first be drawn into the kernel's order, which a few rows do not repay.
    one_matrix = same(math.prod(b.shape[:-2]), 1) and not is_open(b.shape)
    if one_matrix and (isinstance(b.op, Constant) or hint(math.prod(shape[:-1])) >= FEWEST_DENSE_ROWS):
        w = view_node(b, Reshape((inner, shape[-1], 1, 1)), Permute((1, 0, 2, 3)))
        if inner <= LONGEST_PRODUCT and (y := _by_kernel(library, Conv(POINT, 1, rank - 1), a, w, shape)):
            return y
    pieces = _pieces(inner, math.prod(shape))
    if pieces == 1:
        return Node(MatMul(rank - 1), [a, b], shape, a.dtype)
    length = ceil_div(inner, 4 * pieces) * 4
    spare = pieces * length - inner
    left = view_node(
        padded(a, ((0, spare),)),
        Reshape((*a.shape[:-1], pieces, length)),
        Permute((*range(rank - 2), rank - 1, rank - 2, rank)),
    )
    right = view_node(padded(b, ((0, spare), (0, 0))), Reshape((*b.shape[:-2], pieces, length, b.shape[-1])))
    partial = Node(MatMul(rank, partial=True), [left, right], (*shape[:-2], pieces, *shape[-2:]), a.dtype)
    return view_node(reduction("sum", partial, [rank - 2]), Reshape(shape))


def _pieces(inner: int, results: int) -> int:
    """A long product is cut up to keep loops short, and one with few results to give the GPU enough fragments."""
    pieces = ceil_div(hint(inner), 128 if hint(results) <= 4096 and hint(inner) >= 512 else LONGEST_PRODUCT)
    while inner > pieces * LONGEST_PRODUCT:
        pieces *= 2
    return pieces


def scan(x: Node, axis: int) -> Node:
    """Each round adds the element twice as far back as in the last."""
    size, reach, kept = x.shape[axis], 1, Slice(tuple(span(0, length) for length in x.shape))
    while reach < is_open(size) * max(4 * hint(size), SHORTEST_OPEN_SCAN) or reach < size:
        widths = tuple((reach * (number == axis), 0) for number in range(len(x.shape)))
        x = _map(RUNNING_SUM, x, view_node(x, Pad(widths), kept))
        reach *= 2
    return x
