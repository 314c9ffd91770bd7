"""What a run on shapes alone says about a graph of pictures: sizes, strides, reach, statistics and memory."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pixelops.filters.geometry.placements import Placement
from pixelops.filters.geometry.reductions import STARTS, HandledOps, Statistic, reduce
from pixelops.filters.geometry.shape_ops import ShapeOps, ShapeTensor, Tally, placements_of
from pixelops.model.graph import Graph, Node
from pixelops.support.tensor import Tensor, is_float

Size = tuple[int, int]  # height and width
# A graph's inputs after the first: the channels of a picture that lies over the first, or else the value.
Further = Mapping[str, int | Tensor | None]


@dataclass(frozen=True)
class ShapeTrace:
    size: Size
    outputs: list[Any]
    statistics: list[Statistic]
    tally: Tally
    placements: tuple[Placement, Placement] | None  # of the first output, if tiles can give it exactly

    def _along(self, side: int) -> list[Placement]:
        """All that tiles must get right: the first output, and what each statistic is taken of."""
        return [both[side] for both in (self.placements, *(each.placements for each in self.statistics)) if both]

    def overlap(self, side: int) -> int:
        """The pixels that neighbouring tiles must share, so that every element comes out right in one of them."""
        right = [(place.count - place.before - place.after) * place.step for place in self._along(side)]
        return max([0, *(math.ceil(self.size[side] - pixels) for pixels in right)])

    def within(self, reach: int) -> ShapeTrace:
        """As if a tile's edge spoilt no more than `reach` pixels."""

        def limited(both: tuple[Placement, Placement]) -> tuple[Placement, Placement]:
            return both[0].within(reach), both[1].within(reach)

        statistics = [replace(each, placements=limited(each.placements)) for each in self.statistics]
        return replace(self, placements=self.placements and limited(self.placements), statistics=statistics)

    def agrees(self, other: ShapeTrace) -> bool:
        """Whether the graph does the same at both sizes."""

        def facts(trace: ShapeTrace) -> object:
            steps = [place.step for side in (0, 1) for place in trace._along(side)]
            return steps, trace.overlap(0), trace.overlap(1), trace.tally.multiple, len(trace.tally.numbers)

        alike = bool(self.placements and other.placements) and facts(self) == facts(other)
        return alike and np.allclose(self.tally.numbers, other.tally.numbers, rtol=1e-4, atol=0, equal_nan=True)


def trace_shapes(graph: Graph, channels: int, size: Size, further: Further | None = None) -> ShapeTrace:
    """Run `graph`, whose first input takes an NCHW picture."""
    ops = ShapeOps()
    statistics: list[Statistic] = []

    def watched(place: int, node: Node) -> Node:
        def handle(number: int, kind: str, x: Tensor, axes: Sequence[int]) -> Any:
            placements = placements_of(x)
            if kind not in STARTS or not is_float(x.dtype) or sum(t.axis in axes for t in placements.values()) < 2:
                return None
            assert isinstance(x, ShapeTensor)
            count = len(ops.tally.numbers)
            result = reduce(ops, kind, ops.new(x.shape, x.dtype, {}, x.storage), axes)
            del ops.tally.numbers[count:]
            first = result[0] if kind == "moments" else result
            statistics.append(Statistic(place, number, kind, (placements[0], placements[1]), first.shape, first.dtype))
            return result

        return replace(node, compute=lambda _, *args, **bodies: node.compute(HandledOps(ops, handle), *args, **bodies))

    nodes = tuple(watched(place, node) for place, node in enumerate(graph.nodes))

    def picture(count: int) -> Tensor:
        return ops.new((1, count, *size), np.dtype(np.float32), {0: Placement(2, size[0]), 1: Placement(3, size[1])})

    described = {graph.inputs[0]: channels, **(further or {})}
    feeds = {name: picture(value) if isinstance(value, int) else value for name, value in described.items()}
    outputs = replace(graph, nodes=nodes).run(ops, feeds)
    found = placements_of(outputs[0]) if isinstance(outputs[0], Tensor) else {}
    exact = ops.tally.local and {side: place.axis for side, place in found.items()} == {0: 2, 1: 3}
    return ShapeTrace(size, outputs, statistics, ops.tally, (found[0], found[1]) if exact else None)
