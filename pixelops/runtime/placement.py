"""Finds out where each node of a model runs, and why, by tracing it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pixelops.gpu.ops import GPUPixelOps
from pixelops.model.graph import Graph, Node
from pixelops.ops.core import fallbacks
from pixelops.ops.core.registry import OPERATORS
from pixelops.ops.standard.sequences import Value, is_constant
from pixelops.runtime.replay import Replayer
from pixelops.support.tensor import Tensor

IN_NUMPY = {f"{domain}.{op_type}".lstrip(".") for (domain, op_type), entry in OPERATORS.items() if entry.on_host}


class Place(NamedTuple):
    where: str  # "gpu", "cpu" or "folded"
    why: str = ""


@dataclass(frozen=True)
class Placement:
    places: Mapping[Node, Place]  # of the nodes that ran
    draws: int
    memory: int  # bytes


def find_placement(ops: GPUPixelOps, graph: Graph, feeds: dict[str, Value]) -> Placement:
    places: dict[Node, Place] = {}
    plans = Replayer(ops, _watched(graph, places), graph.outputs, True).plans(feeds)
    return Placement(places, sum(plan.draws for plan in plans), sum(plan.memory for plan in plans))


def _watched(graph: Graph, places: dict[Node, Place]) -> Graph:
    """The same graph, with nodes that note their place as they run."""

    def watch(node: Node) -> Node:
        def on_cpu(what: str, tensors: Sequence[Tensor]) -> None:
            dtypes = " and ".join(sorted({str(tensor.dtype) for tensor in tensors}))
            why = "it is written in NumPy" if node.op_type in IN_NUMPY else f"no shader does {what} on {dtypes}"
            places[node] = Place("cpu", why)

        def compute(*args: Any, **bodies: Any) -> Any:
            with fallbacks.watching(on_cpu):
                result = node.compute(*args, **bodies)
            if is_constant(list(result) if isinstance(result, tuple) else result):
                places.setdefault(node, Place("folded", "it depends only on shapes"))
            elif node.subgraphs:
                places.setdefault(node, Place("cpu", "control flow; the nodes inside have places of their own"))
            elif node.op_type in IN_NUMPY:
                places.setdefault(node, Place("cpu", "it is written in NumPy"))
            places.setdefault(node, Place("gpu"))
            return result

        return replace(node, compute=compute, subgraphs={k: _watched(g, places) for k, g in node.subgraphs.items()})

    return replace(graph, nodes=tuple(map(watch, graph.nodes)))
