"""Measures how large and how deep a graph will be once its functions are expanded, without expanding them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from onnx import AttributeProto, FunctionProto, NodeProto

from pixelops import limits
from pixelops.support.errors import ModelError

BYTES_PER_NODE = 4096  # each call copies a function's names and tensors, so a large node counts as several


class Extent(NamedTuple):
    nodes: float
    depth: int


class Measure:
    """Each function is measured once. `find` gives the function that a node calls, if it calls one."""

    def __init__(self, find: Callable[[NodeProto], FunctionProto | None]) -> None:
        self._find = find
        self._functions: dict[int, Extent | None] = {}  # by identity; None while it is being measured

    def check(self, nodes: Iterable[NodeProto], level: int = 0, copied: bool = False) -> Extent:
        limits.check("NESTING", level, "levels of subgraphs and functions")
        total, depth = 0.0, 0
        for node in nodes:
            function = self._find(node)
            size, deepest = self._attributes(node.attribute, level, copied)
            size += node.ByteSize() / BYTES_PER_NODE if copied or function else 0
            if function:
                # At worst, every node of the function takes the attributes of this call.
                body = self._function(function, level)
                size, deepest = size * (1 + body.nodes), deepest + body.depth
            total, depth = total + size, max(depth, deepest)
        limits.check("NESTING", level + depth, "levels of subgraphs and functions")
        limits.check("NODES", int(total), "nodes")
        return Extent(total, depth)

    def _attributes(self, attributes: Iterable[AttributeProto], level: int, copied: bool) -> Extent:
        graphs = [self.check(a.g.node, level + 1, copied) for a in attributes if a.type == a.GRAPH]
        return Extent(1 + sum(g.nodes for g in graphs), max((1 + g.depth for g in graphs), default=0))

    def _function(self, function: FunctionProto, level: int) -> Extent:
        if id(function) not in self._functions:
            self._functions[id(function)] = None
            body = self.check(function.node, level + 1, True)
            size, deepest = self._attributes(function.attribute_proto, level + 1, True)
            size += sum(default.ByteSize() for default in function.attribute_proto) / BYTES_PER_NODE
            self._functions[id(function)] = Extent(size * body.nodes, 1 + deepest + body.depth)
        if (extent := self._functions[id(function)]) is None:
            raise ModelError(f"Function {function.name!r} calls itself. Export the model again.")
        return extent
