"""Turns ONNX graphs into graphs of operator calls, expanding functions on the way."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, OperatorSetIdProto

from pixelops.model import passes
from pixelops.model.binding import bind, bind_custom
from pixelops.model.bodies import SchemaFunction
from pixelops.model.expansion import Measure
from pixelops.model.graph import Compute, Graph, Node
from pixelops.model.reading import TensorReader
from pixelops.model.wrapper import NEWEST_OPSET, NodeWrapper, attribute_value, default_attributes
from pixelops.ops.core.registry import OPERATORS
from pixelops.ops.custom import CUSTOM_OPERATORS
from pixelops.ops.operators import Operators
from pixelops.support.errors import ModelError
from pixelops.support.tensor import constant


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def versions_of(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    return {domain_of(entry.domain): entry.version for entry in imports}


@dataclass(frozen=True)
class Scope:
    """Where a node stands: in the model, or in one call of a function."""

    opsets: Mapping[str, int]
    prefix: str = ""  # keeps the names of this call apart from all others
    arguments: Mapping[str, str] = field(default_factory=dict)
    attributes: Mapping[str, AttributeProto] = field(default_factory=dict)

    def name(self, local: str) -> str:
        return self.arguments.get(local, self.prefix + local) if local else ""

    def names(self, local: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self.name, local))


class Importer:
    def __init__(self, functions: Iterable[FunctionProto] = (), reader: TensorReader | None = None) -> None:
        self._functions = {(domain_of(f.domain), f.name, f.overload): f for f in functions}
        self.reader = reader or TensorReader()
        self.arrays: list[np.ndarray] = []  # all that were read
        self.uses_custom_operators = False
        self._calls = itertools.count(1)

    def read(self, tensor: Any) -> np.ndarray:
        self.arrays.append(self.reader(tensor))
        return self.arrays[-1]

    def main_graph(self, proto: GraphProto, opsets: Mapping[str, int]) -> Graph:
        Measure(self._function_of).check(proto.node)
        return self.graph(proto, Scope(opsets))

    def _function_of(self, proto: NodeProto) -> FunctionProto | None:
        key = domain_of(proto.domain), proto.op_type
        return None if key in CUSTOM_OPERATORS else self._functions.get((*key, proto.overload))

    def graph(self, proto: GraphProto, scope: Scope) -> Graph:
        """The nodes that the outputs need, in execution order. Those that cannot run carry their refusals."""
        stored = [*((t.name, t) for t in proto.initializer), *((t.values.name, t) for t in proto.sparse_initializer)]
        graph = Graph(
            inputs=scope.names(info.name for info in proto.input),
            nodes=tuple(node for source in proto.node for node in self._nodes(source, scope)),
            outputs=scope.names(info.name for info in proto.output),
            constants={scope.name(name): constant(self.read(tensor)) for name, tensor in stored},
        )
        return passes.drop_unused(passes.sort_nodes(graph))

    def _subgraph(self, proto: GraphProto, scope: Scope) -> Graph:
        graph = self.graph(proto, scope)
        inputs = tuple(name for name in graph.inputs if name not in graph.constants)
        return passes.simplify(replace(graph, inputs=inputs), self.reader.folding)

    def _wrap(self, proto: NodeProto, scope: Scope) -> NodeWrapper:
        found = {a.name: scope.attributes.get(a.ref_attr_name) if a.ref_attr_name else a for a in proto.attribute}
        given = {name: attribute for name, attribute in found.items() if attribute is not None}
        values = {name: attribute_value(a, self.read) for name, a in given.items() if a.type != a.GRAPH}
        inputs, domain = list(scope.names(proto.input)), domain_of(proto.domain)
        while inputs and not inputs[-1]:
            inputs.pop()
        name = scope.prefix + (proto.name or next(filter(None, proto.output), ""))
        if not domain and domain not in scope.opsets:
            raise ModelError("It does not say which opset its standard operators follow. Download or export it again.")
        opset = scope.opsets.get(domain, 1)
        return NodeWrapper(name, domain, proto.op_type, opset, tuple(inputs), scope.names(proto.output), given, values)

    def _nodes(self, proto: NodeProto, scope: Scope) -> Iterator[Node]:
        """One node, or those of the function that it calls."""
        node = self._wrap(proto, scope)
        key, schema = (node.domain, node.op_type), node.schema
        compute: Compute = _refused
        attributes = None if key in CUSTOM_OPERATORS else dict(node.attributes)
        if key in CUSTOM_OPERATORS:
            compute, self.uses_custom_operators = bind_custom(node, CUSTOM_OPERATORS[key]), True
        elif function := self._function_of(proto):
            yield from self.expand(node, function, scope)
            return
        elif key in OPERATORS or (schema and (schema.has_function or schema.has_context_dependent_function)):
            node.check()
            if not node.refusals:
                compute = bind(node, OPERATORS[key]) if key in OPERATORS else SchemaFunction(node, _function_graph)
        else:
            node.refuse("pixelops has no such operator; add it with pixelops.register_operator")
        bodies = {} if isinstance(compute, SchemaFunction) else node.given
        subgraphs = {name: self._subgraph(a.g, scope) for name, a in bodies.items() if a.type == a.GRAPH}
        op_type = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
        notes = (*node.refusals,), (*node.ignored,)
        yield Node(node.name, op_type, node.inputs, node.outputs, compute, subgraphs, *notes, attributes)

    def expand(self, call: NodeWrapper, function: FunctionProto, scope: Scope) -> Iterator[Node]:
        """The function's nodes, reading the inputs of `call` and making its outputs."""
        if len(call.inputs) > len(function.input) or any(call.outputs[len(function.output) :]):
            raise ModelError(f"Node {call.name!r} has more inputs or outputs than its function {function.name!r}.")
        arguments = dict(itertools.zip_longest(function.input, call.inputs, fillvalue=""))
        for formal, actual in zip(function.output, call.outputs, strict=False):
            if actual and formal in arguments:
                yield Node(call.name, "Identity", (arguments[formal],), (actual,), lambda ops, value: value)
            elif actual:
                arguments[formal] = actual
        defaults = default_attributes(call.domain, call.op_type, call.opset)
        inner = Scope(
            opsets={**scope.opsets, **versions_of(function.opset_import)},
            prefix=f"{call.name}#{next(self._calls)}/",
            arguments=arguments,
            attributes={**defaults, **{a.name: a for a in function.attribute_proto}, **call.given},
        )
        for proto in function.node:
            yield from self._nodes(proto, inner)


def _refused(ops: Operators, *inputs: Any, **bodies: Any) -> Any:
    raise ModelError("It cannot run.")


def check_runnable(graph: Graph) -> None:
    """Raise one error for all the nodes that cannot run, grouped by their reason."""
    refused: dict[tuple[str, str], list[Node]] = {}
    for node in graph.all_nodes():
        for reason in node.refusals:
            refused.setdefault((node.op_type, reason), []).append(node)
    if refused:
        parts = [
            ", ".join([first.label, *(repr(node.name) for node in others)]) + f": {reason}."
            for (_, reason), (first, *others) in refused.items()
        ]
        raise ModelError(" ".join(parts))
    for name in graph.outer_names:
        reader = next((node.label for node in graph.nodes if name in node.reads), "An output")
        raise ModelError(f"{reader} reads {name!r}, which nothing defines. Export the model again.")


def _function_graph(node: NodeWrapper, function: FunctionProto) -> Graph:
    """The graph of one call of a function from ONNX's schemas."""
    importer = Importer()
    nodes = importer.expand(node, function, Scope({"": NEWEST_OPSET, node.domain: node.opset}))
    graph = passes.drop_unused(Graph(node.inputs, tuple(nodes), tuple(filter(None, node.outputs)), {}))
    check_runnable(graph)
    return passes.simplify(graph, importer.reader.folding)
