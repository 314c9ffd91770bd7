"""Decides which tensors stay float32 when the others are stored as float16. They are called *wide*."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pixelops.gpu.graph.node import KEEP_DIGITS, RUNNING_SUM, FromPlanes, Node, Product, Reduce, Stored
from pixelops.gpu.kernels.interface import Launch
from pixelops.ops.core.primitives import Formula
from pixelops.ops.core.views import Pad, Reshape, View, Windows
from pixelops.support.sizes import hint

FEW_WEIGHTS = 4096  # are not worth narrowing


def wide_nodes(graph: Sequence[Node]) -> set[Node]:
    """Statistics and constants are wide, and so is what is made of them alone. So are the pieces of a longer sum."""
    exact = {x for node in graph for x in _needing_digits(node)}
    weights = {x for node in graph for x in _weights(node)}
    pieces: set[Node] = set()  # their sum is an activation like any other
    for node in graph:
        op = node.op
        if node in weights:
            keeps = hint(node.size) <= FEW_WEIGHTS
        elif isinstance(op, Stored):
            keeps = op.wide
        else:
            keeps = not isinstance(op, Product | FromPlanes) and exact.issuperset(node.inputs)
        if keeps:
            exact.add(node)
        if (isinstance(op, Product) and op.partial) or (isinstance(op, View) and node.inputs[0] in pieces):
            pieces.add(node)
    return exact | pieces


def _needing_digits(node: Node) -> Iterator[Node]:
    op = node.op
    if op is RUNNING_SUM or (isinstance(op, Reduce) and not op.unrolled):
        yield node
    if op is KEEP_DIGITS:
        (x,) = node.inputs
        while isinstance(x.op, Reshape):
            (x,) = x.inputs
        yield x
    if isinstance(op, Reduce) and op.kind == "sum" and isinstance(node.inputs[0].op, Windows):
        (x,) = node.inputs[0].inputs
        x = x.inputs[0] if isinstance(x.op, Pad) else x
        if isinstance(x.op, Formula):  # these may be squares, which would overflow float16
            yield x


def _weights(node: Node) -> Sequence[Node]:
    """Unlike other constants, weights are stored at the working precision."""
    return [node.inputs[slot] for slot in node.op.weights] if isinstance(node.op, Launch) else ()
