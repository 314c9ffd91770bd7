"""Builds graphs out of functions and of other graphs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pixelops.model.graph import Graph, Node


def function_node(compute: Callable[..., Any], inputs: Sequence[str], *outputs: str) -> Node:
    """A node for a function of the ops and some values."""
    return Node("filter", "Conversion", tuple(inputs), outputs, compute)


def copied(nodes: Sequence[Node], suffix: str, given: Collection[str]) -> tuple[Node, ...]:
    """`nodes`, for a second run in the same graph: the names that they make, and the `given` ones, get `suffix`."""
    made = (name for node in nodes for name in node.outputs if name)
    names = {name: name + suffix for name in (*given, *made)}
    return tuple(_renamed(node, names) for node in nodes)


def _renamed(node: Node, names: Mapping[str, str]) -> Node:
    def each(old: Sequence[str]) -> tuple[str, ...]:
        return tuple(names.get(name, name) for name in old)

    def body(graph: Graph) -> Graph:
        constants = {names.get(name, name): value for name, value in graph.constants.items()}
        nodes = tuple(_renamed(inner, names) for inner in graph.nodes)
        return Graph(each(graph.inputs), nodes, each(graph.outputs), constants)

    subgraphs = {name: body(graph) for name, graph in node.subgraphs.items()}
    return replace(node, inputs=each(node.inputs), outputs=each(node.outputs), subgraphs=subgraphs)
