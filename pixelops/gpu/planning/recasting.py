"""Rewrites a small, deep layer as several steps, where the library expects those to be faster."""

from __future__ import annotations

from collections.abc import Sequence

from pixelops.gpu.graph.node import Conv, FromPlanes, Node, padded, view_node, with_inputs
from pixelops.gpu.graph.reductions import reduction
from pixelops.gpu.kernels.conv_form import POINT, ConvProblem
from pixelops.gpu.kernels.library import Library
from pixelops.gpu.kernels.taps import PLANES
from pixelops.gpu.planning import winograd
from pixelops.gpu.texels.layout import fits
from pixelops.ops.core.views import Permute, Reshape
from pixelops.support.effort import Effort
from pixelops.support.sizes import is_open

FEW_RESULTS = 2**13


def recast(order: Sequence[Node], library: Library, effort: Effort) -> dict[Node, Node]:
    """A new graph, as a map from the old nodes. A layer of open size may grow large, and so stays as it is."""
    new: dict[Node, Node] = {}
    for node in order:
        inputs = [new[x] for x in node.inputs]
        y = node if all(a is b for a, b in zip(inputs, node.inputs, strict=True)) else with_inputs(node, inputs)
        if isinstance(y.op, Conv) and not is_open(y.shape):
            y = _in_planes(y, library, effort) or _in_pieces(y, library, effort)
        new[node] = y
    return new


def _in_planes(conv: Node, library: Library, effort: Effort) -> Node | None:
    (x, w), shape = conv.inputs, conv.shape
    if effort.general or not library.prefers_planes(ConvProblem.of(conv), effort.seconds):
        return None
    planes = winograd.to_planes(padded(x, tuple((0, size % 2) for size in shape[2:])))
    size = (shape[0], PLANES * shape[1], *planes.shape[2:])
    products = Node(Conv(POINT, PLANES, 1, partial=True), [planes, winograd.plane_weights(w)], size, x.dtype)
    room = all(fits(y.shape, 1, library.limits.texture_side) for y in (planes, products))
    if not room or not library.offers(ConvProblem.of(products)):
        return None
    return Node(FromPlanes(), [products], shape, x.dtype)


def _in_pieces(conv: Node, library: Library, effort: Effort) -> Node:
    """Each run of input channels becomes a group that gives its share of every output."""
    op, (x, w), shape = conv.op, conv.inputs, conv.shape
    problem = ConvProblem.of(conv)
    if effort.general and conv.size > FEW_RESULTS and library.offers(problem):  # not worth its further programs
        return conv
    pieces, channels = library.pieces(problem), shape[op.axis]
    before, after = shape[: op.axis], shape[op.axis + 1 :]
    size = (*before, pieces * channels, *after)
    if pieces == 1 or not fits(size, op.axis, library.limits.texture_side):
        return conv
    rest = (w.shape[1] // pieces, *w.shape[2:])
    w = view_node(w, Reshape((channels, pieces, *rest)), Permute((1, 0, 2, 3, 4)), Reshape((pieces * channels, *rest)))
    shares = Node(Conv(op.windows, pieces, op.axis, partial=True), [x, w], size, x.dtype)
    total = reduction("sum", view_node(shares, Reshape((*before, pieces, channels, *after))), [op.axis], window=True)
    return view_node(total, Reshape(shape))
