"""Runs the enlarging end of an upscaler strip by strip.

ESRGAN does nearly all its work at the picture's size, and then holds 64 channels at 16 times the area. In strips, those
no longer decide the size of a tile, so tiles can be large enough for their overlaps to cost little.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from functools import partial

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.shape_ops import placements_of
from pixelops.filters.geometry.sizes import Geometry
from pixelops.filters.geometry.tracing import trace_shapes
from pixelops.filters.recipes.network import GIVEN, Network
from pixelops.filters.recipes.nodes import copied, function_node
from pixelops.model.graph import Graph
from pixelops.support.tensor import Tensor

STRIPS = 8
TRACED_SIZE = 64, 64


def _narrows(graph: Graph) -> dict[str, int]:
    """The values through which alone all that follows depends on the picture, each with how many nodes precede it."""
    found, needed = {}, {*graph.outputs}
    for count in range(len(graph.nodes) - 1, 0, -1):
        node = graph.nodes[count]
        needed = (needed - {*node.outputs}) | {name for name in node.reads if name not in graph.constants}
        if len(needed) == 1:
            found[next(iter(needed))] = count
    return found


def with_end_in_strips(network: Network) -> Graph | None:
    """A graph that gives the same as the network's, if its end can be run so."""
    graph, geometry = network.graph, network.geometry
    if geometry.scale <= 1 or geometry.baked or not geometry.local or any(geometry.wraps) or network.inputs.further:
        return None
    narrows = _narrows(graph)
    traced = network.trace(replace(graph, outputs=(GIVEN, *narrows)), network.channels, geometry.size)
    shapes = {
        name: x.shape
        for name, x in zip(narrows, traced.outputs[1:], strict=True)
        if isinstance(x, Tensor) and x.ndim == 4 and {place.axis for place in placements_of(x).values()} == {2, 3}
    }
    name = min(shapes, key=lambda name: shapes[name][2], default="")  # the latest of the smallest
    if traced.statistics or name in ("", graph.inputs[0]) or shapes[name][0] != 1:
        return None
    end = replace(graph, inputs=(name,), nodes=graph.nodes[narrows[name] :])
    trace_end = partial(trace_shapes, end, shapes[name][1])
    shape, trace = Geometry.of(trace_end, TRACED_SIZE), trace_end(TRACED_SIZE)
    plain = shape.local and shape.lost == (0, 0) and shape.multiple == 1 and not shape.baked
    times = shapes[name][2] * shapes[name][3] / math.prod(TRACED_SIZE)
    # It must be the end that takes the memory, and the rest that takes the time.
    full = network.trace_at(geometry.size).tally
    pays = trace.tally.peak * times > 0.8 * full.peak and trace.tally.work * times < 0.5 * full.work
    return _in_strips(graph, end, int(shape.scale), trace.overlap(0)) if plain and pays else None


def _in_strips(graph: Graph, end: Graph, scale: int, margin: int) -> Graph:
    def rows_of(x: Tensor) -> list[tuple[range, range]]:
        """For each strip, the rows that it reads, and those of its result that count."""
        height = int(x.shape[2])
        bounds = itertools.pairwise(height * number // STRIPS for number in range(STRIPS + 1))
        found = [(range(max(top - margin, 0), min(stop + margin, height)), top, stop) for top, stop in bounds]
        return [(read, range((top - read.start) * scale, (stop - read.start) * scale)) for read, top, stop in found]

    def cut(number: int, ops: CPUOps, x: Tensor) -> Tensor:
        return ops._slice(x, {2: rows_of(x)[number][0]})

    def joined(ops: CPUOps, x: Tensor, *results: Tensor) -> Tensor:
        return ops.concat(*(ops._slice(y, {2: kept}) for y, (_, kept) in zip(results, rows_of(x), strict=True)), axis=2)

    (name,), nodes = end.inputs, list(graph.nodes[: -len(end.nodes)])
    suffixes = [f"\0strip {number}" for number in range(STRIPS)]
    for number, suffix in enumerate(suffixes):
        nodes += [function_node(partial(cut, number), [name], name + suffix), *copied(end.nodes, suffix, [name])]
    nodes.append(function_node(joined, [name, *(GIVEN + suffix for suffix in suffixes)], GIVEN))
    return replace(graph, nodes=tuple(nodes))
