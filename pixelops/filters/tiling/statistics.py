"""Statistics of the whole picture, such as InstanceNormalization's, gathered from its tiles and fed back to each."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.placements import Placement
from pixelops.filters.geometry.reductions import STARTS, HandledOps, Statistic, reduce
from pixelops.filters.geometry.tracing import Size
from pixelops.filters.tiling.cuts import Cuts
from pixelops.model.graph import Graph, Node
from pixelops.ops.core.arguments import along
from pixelops.support.tensor import HostTensor, Shape, Tensor


class Gathered(Statistic):
    """A statistic as tiles gather it. Its value is a list of tensors: a mean and a variance, or one."""

    @property
    def name(self) -> str:
        """Of the feed that holds its value: that of the tiles so far, and in the end of them all."""
        return f"\0statistic {self.node}.{self.number}"

    @property
    def part(self) -> str:
        """Of the feed that says what a tile adds: its own rows, its own columns, and their weight among all so far."""
        return f"{self.name} part"

    @property
    def updated(self) -> str:
        return f"{self.name} updated"

    def start(self) -> list[Tensor]:
        return [HostTensor(np.full(self.shape, value, self.dtype)) for value in STARTS[self.kind]]

    def parts(self, both: Sequence[Cuts], traced: Size) -> Iterator[list[Tensor]]:
        """The value of `part` for each tile. The statistic was found in a trace of this size."""
        owned = []
        for cuts, placement, pixels in zip(both, self.placements, traced, strict=True):
            shares = cuts.shares(placement, pixels)
            places = np.arange(shares[-1].stop)
            owned.append([np.float32((places >= share.start) & (places < share.stop)) for share in shares])
        total = 0.0
        for rows, columns in itertools.product(*owned):
            count = float(rows.sum()) * float(columns.sum())
            total += count
            yield [HostTensor(rows), HostTensor(columns), HostTensor(np.float32(count / total))]

    def update(
        self, ops: CPUOps, x: Tensor, axes: Sequence[int], value: list[Tensor], part: list[Tensor], baked: bool
    ) -> list[Tensor]:
        """`value`, with this tile's part of `x` taken in. In a model of `baked` size, a sum stays that of one tile."""
        *owned, weight = part
        rows, columns = _spread(ops, owned, self.placements, x.shape)

        def over_part(kind: str, values: Tensor) -> Tensor:
            return reduce(ops, kind, ops.where(ops.greater(ops.mul(rows, columns), 0), values, STARTS[kind][0]), axes)

        if self.kind in ("max", "min") or (self.kind == "sum" and not baked):
            return [getattr(ops, self.kind)(value[0], over_part(self.kind, x))]
        share = ops.cast(ops.mul(*(ops.reduce_mean(side) for side in owned)), to=self.dtype)
        x, weight = ops.cast(x, to=self.dtype), ops.cast(weight, to=self.dtype)
        mean = ops.div(over_part("sum" if self.kind == "sum" else "mean", x), share)
        shift = ops.sub(mean, value[0])
        news = [mean]
        if self.kind == "moments":  # Chan's formula for the variance of two sets together
            variance = ops.div(over_part("mean", ops.square(ops.sub(x, mean))), share)
            news.append(ops.add(variance, ops.mul(ops.square(shift), ops.sub(1, weight))))
        return [ops.add(old, ops.mul(ops.sub(new, old), weight)) for old, new in zip(value, news, strict=True)]


def _spread(ops: CPUOps, values: Sequence[Tensor], placements: Sequence[Placement], shape: Shape) -> Iterator[Tensor]:
    """One value for each element of each placement, laid along its axis of a tensor of `shape`."""
    for side, (placement, other) in enumerate([placements, placements[::-1]]):
        size, count, inner = shape[placement.axis], values[side].size, placement.inner
        if other.axis == placement.axis and other.inner < inner:  # the other lies within this one, at the tile's size
            inner = inner // other.count * values[1 - side].size
        grid = ops._expand(ops._reshape(values[side], (1, count, 1)), (size // count // inner, count, inner))
        yield ops._reshape(grid, along(placement.axis, len(shape), size))


def fed(graph: Graph, statistics: Sequence[Gathered], baked: bool) -> Graph:
    """`graph`, reading its statistics from feeds. It gains a node for each, which updates that from a tile."""
    nodes = []
    for place, node in enumerate(graph.nodes):
        own = [statistic for statistic in statistics if statistic.node == place]
        nodes += [_reading(node, own[:count], statistic, baked) for count, statistic in enumerate(own)]
        nodes.append(_reading(node, own, None, baked) if own else node)
    return replace(graph, nodes=tuple(nodes))


def _reading(node: Node, known: Sequence[Gathered], wanted: Gathered | None, baked: bool) -> Node:
    """`node` with the `known` statistics as further inputs. It gives the `wanted` one updated, or else its outputs."""
    extra = [statistic.name for statistic in known] + ([wanted.name, wanted.part] if wanted else [])

    def compute(ops: CPUOps, *inputs: Any, **bodies: Any) -> Any:
        feeds = inputs[len(node.inputs) :]
        values = {statistic.number: value for statistic, value in zip(known, feeds, strict=False)}

        updated: list[list[Tensor]] = []

        def handle(number: int, kind: str, x: Tensor, axes: Sequence[int]) -> Any:
            if wanted and number == wanted.number:
                values[number] = wanted.update(ops, x, axes, feeds[-2], feeds[-1], baked)
                updated.append(values[number])
            return values.get(number) and (tuple(values[number]) if kind == "moments" else values[number][0])

        outputs = node.compute(HandledOps(ops, handle), *inputs[: len(node.inputs)], **bodies)
        return updated[0] if wanted else outputs

    outputs = (wanted.updated,) if wanted else node.outputs
    return replace(node, inputs=(*node.inputs, *extra), outputs=outputs, compute=compute)


def in_rounds(graph: Graph, statistics: Sequence[Gathered]) -> list[list[Gathered]]:
    """Groups of statistics that depend only on earlier groups. Each takes one pass over the tiles."""
    rounds: dict[int, list[Gathered]] = {}
    depths: dict[str, int] = {}
    for place, node in enumerate(graph.nodes):
        depth = max((depths.get(name, 0) for name in node.reads), default=0)
        for statistic in statistics:
            if statistic.node == place:
                rounds.setdefault(depth, []).append(statistic)
                depth += 1
        depths.update(dict.fromkeys(node.outputs, depth))
    return [rounds[depth] for depth in sorted(rounds)]
