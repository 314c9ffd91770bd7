"""Puts an operator back where an exporter spelled it out in steps that lose digits."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from pixelops.model.graph import Graph, Node
from pixelops.support.tensor import Tensor


def join_log_softmax(graph: Graph) -> Graph:
    """`s - log(sum(exp(s)))`, for `s = x - max(x)`, is LogSoftmax of `s`. In steps, the sum rounds to 1."""
    makers = {name: node for node in graph.nodes for name in node.outputs if name}
    return replace(graph, nodes=tuple(_log_softmax(node, makers, graph) or node for node in graph.nodes))


def _log_softmax(node: Node, makers: Mapping[str, Node], graph: Graph) -> Node | None:
    if not _is(node, "Sub") or not (steps := _chain(node.inputs[1], makers, "Log", "ReduceSum", "Exp", "Sub")):
        return None
    _, total, exp, shift = steps
    if exp.inputs[0] != node.inputs[0] or not _chain(shift.inputs[1], makers, "ReduceMax") or node.attributes:
        return None
    given, attributes = graph.constants.get(total.inputs[-1]), total.attributes or {}
    axes = given.array.ravel().tolist() if isinstance(given, Tensor) else attributes.get("axes", [])
    if len(axes) != 1 or not attributes.get("keepdims", 1):
        return None
    return replace(
        node, op_type="LogSoftmax", inputs=exp.inputs, compute=lambda ops, s: ops.log_softmax(s, axis=axes[0])
    )


def _is(node: Node, op_type: str) -> bool:
    return node.op_type == op_type and node.attributes is not None


def _chain(name: str, makers: Mapping[str, Node], *op_types: str) -> list[Node]:
    """The nodes that lead to `name` through their first inputs, last first, if they are of these types."""
    nodes = []
    for op_type in op_types:
        node = makers.get(name)
        if node is None or not _is(node, op_type):
            return []
        nodes.append(node)
        name = node.inputs[0]
    return nodes
