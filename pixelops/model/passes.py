"""Passes over a graph. Each takes time in proportion to its size, and none recurses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pixelops import limits
from pixelops.cpu.ops import CPUOps
from pixelops.model.graph import Graph, Node
from pixelops.model.patterns import join_log_softmax
from pixelops.support.errors import ModelError, PixelOpsError
from pixelops.support.tensor import Tensor


def sort_nodes(graph: Graph) -> Graph:
    """Put each node after those that it reads. A graph that is in order stays as it is."""
    made = [name for node in graph.nodes for name in node.outputs if name]
    for name, count in Counter([*made, *{*graph.inputs, *graph.constants}]).items():
        if count > 1:
            raise ModelError(f"The name {name!r} is defined {count} times. Export the model again.")
    maker = {name: node for node in graph.nodes for name in node.outputs}
    done: dict[Node, None] = {}
    entered: set[Node] = set()
    stack = list(reversed(graph.nodes))
    while stack:
        node = stack[-1]
        if node in entered:
            done[stack.pop()] = None
            continue
        entered.add(node)
        awaited = [maker[name] for name in node.reads if name in maker and maker[name] not in done]
        if entered.intersection(awaited):
            raise ModelError(f"{node.label} depends on its own output: the graph has a cycle. Export it again.")
        stack.extend(awaited)
    return replace(graph, nodes=tuple(done))


def drop_unused(graph: Graph) -> Graph:
    """Keep what the outputs depend on. Nodes are in execution order, so one sweep is enough."""
    needed, kept = set(graph.outputs), []
    for node in reversed(graph.nodes):
        outputs = tuple(name if name in needed else "" for name in node.outputs)
        if any(outputs):
            needed.update(node.reads)
            kept.append(node if outputs == node.outputs else replace(node, outputs=outputs))
    constants = {name: value for name, value in graph.constants.items() if name in needed}
    return replace(graph, nodes=tuple(reversed(kept)), constants=constants)


class _FoldingOps(CPUOps):
    def _on_host(self, what: str, tensors: Sequence[Tensor], *, random: bool = False) -> None:
        if random:
            raise ModelError(f"{what} gives another result on each run.")


def fold_constants(graph: Graph, allowance: limits.Allowance) -> Graph:
    """Run now what depends on no input and draws no random numbers, as far as `allowance` goes."""
    ops, constants, kept = _FoldingOps(), dict(graph.constants), []
    for node in graph.nodes:
        # A loop may never end, and a node that fails may be in a branch that is never taken: both wait for a run.
        if not node.subgraphs and all(name in constants for name in node.reads):
            with suppress(PixelOpsError), limits.folding(allowance):
                limits.charge(sum(x.size for x in map(constants.get, node.reads) if isinstance(x, Tensor)))
                constants.update(zip(node.outputs, node.run(ops, constants), strict=True))
                continue
        kept.append(node)
    return replace(graph, nodes=tuple(kept), constants=constants)


def simplify(graph: Graph, allowance: limits.Allowance) -> Graph:
    return drop_unused(join_log_softmax(fold_constants(graph, allowance)))
