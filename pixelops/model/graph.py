"""Graphs of operator calls, and the plain way to run one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from pixelops.ops.operators import Operators
from pixelops.ops.standard.sequences import Value
from pixelops.support.errors import InputError, ModelError, PixelOpsError
from pixelops.support.stages import Stages, run_through
from pixelops.support.text import printable

# Takes the ops, the inputs and, by keyword, the subgraphs as callables. Gives a value, or a tuple of them.
Compute = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    op_type: str
    inputs: tuple[str, ...]  # "" for an absent one
    outputs: tuple[str, ...]  # "" for an unused one
    compute: Compute
    subgraphs: Mapping[str, Graph] = field(default_factory=dict)
    refusals: tuple[str, ...] = ()  # why it cannot run
    ignored: tuple[str, ...] = ()  # attributes that do not affect its result
    attributes: Mapping[str, Any] | None = None  # as given, for passes to read, if it is pixelops's own operator

    @property
    def label(self) -> str:
        return f"Node {self.name!r} ({printable(self.op_type)})"

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """Its inputs, and the outer names that its subgraphs use."""
        outer = (name for graph in self.subgraphs.values() for name in graph.outer_names)
        return tuple(filter(None, dict.fromkeys((*self.inputs, *outer))))

    def run(self, ops: Operators, values: Mapping[str, Value]) -> Sequence[Value]:
        """One value for each of `outputs`."""
        inputs = [values[name] if name else None for name in self.inputs]
        bodies = {name: partial(graph.call, ops, values) for name, graph in self.subgraphs.items()}
        try:
            result = self.compute(ops, *inputs, **bodies)
        except PixelOpsError as error:
            raise type(error)(f"{self.label}: {error}") from error
        except Exception as error:
            # NumPy's own complaints, or a custom operator's: values that do not suit this node.
            cause = printable(f"{type(error).__name__}: {error}")
            raise InputError(f"{self.label} cannot run on {_describe(inputs)}. {cause}") from error
        results = result if isinstance(result, tuple) else (result,)
        if len(results) == len(self.outputs):
            return results
        if any(self.outputs[len(results) :]):
            raise ModelError(f"{self.label} gives {len(results)} outputs here, but the model names more.")
        return (*results, *[None] * len(self.outputs))[: len(self.outputs)]


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[str, ...]
    nodes: tuple[Node, ...]  # in execution order
    outputs: tuple[str, ...]
    constants: Mapping[str, Value]

    @cached_property
    def outer_names(self) -> tuple[str, ...]:
        """What it reads but does not define."""
        defined = {*self.inputs, *self.constants, *(name for node in self.nodes for name in node.outputs)}
        read = (*(name for node in self.nodes for name in node.reads), *self.outputs)
        return tuple(name for name in dict.fromkeys(read) if name not in defined)

    @cached_property
    def _last_uses(self) -> list[list[str]]:
        """For each node, the names that nothing after it needs."""
        last = {name: index for index, node in enumerate(self.nodes) for name in (*node.reads, *node.outputs)}
        finished: list[list[str]] = [[] for _ in self.nodes]
        for name in last.keys() - self.outputs:
            finished[last[name]].append(name)
        return finished

    def run(self, ops: Operators, feeds: Mapping[str, Value]) -> list[Value]:
        return run_through(self.stages(ops, feeds))

    def stages(self, ops: Operators, feeds: Mapping[str, Value]) -> Stages[list[Value]]:
        """Run the nodes one by one, letting go of each value after its last use."""
        values = {**self.constants, **feeds}
        for node, finished in zip(self.nodes, self._last_uses, strict=True):
            values.update(zip(node.outputs, node.run(ops, values), strict=True))
            for name in finished:
                del values[name]
            yield
        return [values[name] for name in self.outputs]

    def call(self, ops: Operators, outer: Mapping[str, Value], *inputs: Value) -> list[Value]:
        """Run as the body of a node, which sees the values around that node."""
        if len(inputs) != len(self.inputs):
            raise ModelError(f"Its subgraph declares {len(self.inputs)} inputs, but is given {len(inputs)}.")
        feeds = {name: outer[name] for name in self.outer_names}
        return self.run(ops, feeds | dict(zip(self.inputs, inputs, strict=True)))

    def all_nodes(self) -> list[Node]:
        """Its nodes and those of its subgraphs."""
        nodes = list(self.nodes)
        for node in nodes:
            nodes.extend(inner for graph in node.subgraphs.values() for inner in graph.nodes)
        return nodes


def _describe(value: Value) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(_describe, value))})"
    return "nothing" if value is None else f"{value.dtype}{list(value.shape)}"
