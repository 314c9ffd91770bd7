"""What a run on shapes alone says about a graph of planes: sizes, strides, reach, statistics and memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from pixelops.filters.geometry.placements import Placement
from pixelops.filters.geometry.reductions import STARTS, HandledOps, Statistic, reduce
from pixelops.filters.geometry.shape_ops import ShapeOps, ShapeTensor, Tally, placements_of
from pixelops.model.graph import Graph, Node
from pixelops.support.errors import PixelOpsError
from pixelops.support.tensor import Tensor, is_float

Size = tuple[int, int]  # height and width

LIKELY_MULTIPLES = (1, 2, 4, 8, 16, 32, 64, 128)


@dataclass(frozen=True)
class ShapeTrace:
    size: Size
    outputs: list[Any]
    statistics: list[Statistic]
    tally: Tally

    @property
    def placements(self) -> tuple[Placement, Placement] | None:
        """Those of the first output, if tiles can give exactly what the whole picture does."""
        placements = placements_of(self.outputs[0])
        in_place = {side: placement.axis for side, placement in placements.items()} == {0: 2, 1: 3}
        return (placements[0], placements[1]) if self.tally.local and in_place else None

    def overlap(self, side: int) -> int:
        """The pixels that neighbouring tiles must share, so that every element comes out right in one of them."""
        every = [
            placements[side] for placements in (self.placements, *(s.placements for s in self.statistics)) if placements
        ]
        return max([0, *(math.ceil(self.size[side] - (t.count - t.before - t.after) * t.step) for t in every)])

    def agrees(self, other: ShapeTrace) -> bool:
        """Whether the graph does the same at both sizes."""

        def facts(trace: ShapeTrace) -> object:
            steps = [
                t.step
                for placements in (trace.placements or (), *(s.placements for s in trace.statistics))
                for t in placements
            ]
            return steps, trace.overlap(0), trace.overlap(1), trace.tally.multiple, len(trace.tally.numbers)

        alike = bool(self.placements and other.placements) and facts(self) == facts(other)
        return alike and np.allclose(self.tally.numbers, other.tally.numbers, rtol=1e-4, atol=0, equal_nan=True)


def trace_shapes(graph: Graph, channels: int, size: Size) -> ShapeTrace:
    """Run `graph`, whose first input takes planes."""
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
    nchw = ops.new((1, channels, *size), np.dtype(np.float32), {0: Placement(2, size[0]), 1: Placement(3, size[1])})
    return ShapeTrace(size, replace(graph, nodes=nodes).run(ops, {graph.inputs[0]: nchw}), statistics, ops.tally)


@dataclass(frozen=True)
class Geometry:
    """A model turns `n` pixels into `scale * n - lost`, for any `n` that differs from `size` by a `multiple`."""

    size: Size
    scale: Fraction
    lost: Size
    multiple: int
    baked: bool  # it takes `size` alone
    local: bool  # apart from statistics, a pixel of the result depends only on those around it

    @classmethod
    def of(cls, graph: Graph, channels: int, size: Size) -> Geometry:
        """`graph` turns planes into planes, and takes this size. Another size shows what is baked in."""
        first = trace_shapes(graph, channels, size)
        result = first.outputs[0].shape[2:]

        def found(scale: Fraction, multiple: int, baked: bool, local: bool) -> Geometry:
            height, width = (math.floor(scale * n - m) for n, m in zip(size, result, strict=True))
            return cls(size, scale, (height, width), math.lcm(multiple, scale.denominator), baked, local)

        def grown(by: int) -> tuple[Fraction, ShapeTrace] | None:
            with suppress(PixelOpsError):
                other = trace_shapes(graph, channels, (size[0] + by, size[1] + 3 * by))
                taller, wider = (new - old for new, old in zip(other.outputs[0].shape[2:], result, strict=True))
                if wider == 3 * taller > 0:
                    return Fraction(taller, by), other
            return None

        multiple = first.tally.multiple
        lifted = grown(multiple * math.ceil(16 / multiple))
        if lifted and first.agrees(lifted[1]):
            return found(lifted[0], multiple, baked=False, local=True)
        for likely in sorted({*LIKELY_MULTIPLES, multiple}):
            if (other := grown(likely)) and (not lifted or other[0] == lifted[0]):
                return found(other[0], likely, baked=False, local=False)
        if first.placements and first.placements[0].step == first.placements[1].step:
            return found(1 / first.placements[0].step, multiple, baked=True, local=True)
        ratio = Fraction(result[1], size[1])
        scale = ratio if ratio.denominator <= 4 else Fraction(math.ceil(ratio)) if ratio > 0.5 else ratio
        return found(scale, 1, baked=True, local=False)

    def scaled(self, pixels: int) -> int:
        return max(round(pixels * self.scale), 1)

    def lead(self, side: int) -> int:
        """The padding before the picture, which makes up for the border that the model eats."""
        return math.ceil(Fraction(max(self.lost[side], 0), 2 * self.scale.numerator)) * self.scale.denominator

    def kept(self, side: int, pixels: int) -> range:
        """The part of the padded picture's result that belongs to the picture."""
        start = int(self.lead(side) * self.scale) - self.lost[side] // 2
        return range(start, start + self.scaled(pixels))

    def allowed(self, side: int, least: int) -> int:
        """The next size from `least` on that the strides divide."""
        return least + (self.size[side] - least) % self.multiple

    def padded(self, side: int, pixels: int) -> int:
        needed = math.ceil((self.kept(side, pixels).stop + self.lost[side]) / self.scale)
        return self.allowed(side, max(needed, self.lead(side) + pixels, self.size[side] * self.baked))
