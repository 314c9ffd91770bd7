"""Statistics of the whole picture, such as InstanceNormalization's, gathered from its tiles and fed back to each."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.tracks import Track
from pixelops.model.graph import Graph, Node
from pixelops.ops.core.arguments import along
from pixelops.support.tensor import HostTensor, Shape, Tensor

# Takes the reduction's number within its node, its kind, its operand and its axes. None leaves it to the ops.
Handler = Callable[[int, str, Tensor, Sequence[int]], Any]

STARTS: dict[str, list[float]] = {"sum": [0], "mean": [0], "moments": [0, 0], "max": [-np.inf], "min": [np.inf]}


def reduce(ops: CPUOps, kind: str, x: Tensor, axes: Sequence[int]) -> Any:
    """Means and moments are kinds of their own, since they divide by the size, which a tile does not know."""
    methods = {"mean": ops._mean, "moments": ops._moments}
    return methods[kind](x, axes) if kind in methods else ops._reduce(kind, x, axes)  # type: ignore[arg-type]


def intercepted(ops: CPUOps, handle: Handler) -> CPUOps:
    """`ops` for one node, with its reductions offered to `handle`."""
    numbers = itertools.count()

    def offer(kind: str, x: Tensor, axes: Sequence[int]) -> Any:
        return handle(next(numbers), kind, x, axes) or reduce(ops, kind, x, axes)

    twin = copy.copy(ops)
    vars(twin).update(_reduce=offer, _mean=partial(offer, "mean"), _moments=partial(offer, "moments"))
    return twin


@dataclass(frozen=True)
class Statistic:
    """A reduction over both of the picture's axes. Its value is a list of tensors: a mean and a variance, or one."""

    node: int
    number: int  # among that node's reductions
    kind: str
    tracks: tuple[Track, Track]  # of what is reduced
    shape: Shape  # of the result
    dtype: np.dtype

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

    def update(
        self, ops: CPUOps, x: Tensor, axes: Sequence[int], value: list[Tensor], part: list[Tensor], baked: bool
    ) -> list[Tensor]:
        """`value`, with this tile's part of `x` taken in. In a model of `baked` size, a sum stays that of one tile."""
        *owned, weight = part
        rows, columns = _spread(ops, owned, self.tracks, x.shape)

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


def _spread(ops: CPUOps, values: Sequence[Tensor], tracks: Sequence[Track], shape: Shape) -> Iterator[Tensor]:
    """One value for each element of each track, laid along its axis of a tensor of `shape`."""
    for side, (track, other) in enumerate([tracks, tracks[::-1]]):
        size, count, inner = shape[track.axis], values[side].size, track.inner
        if other.axis == track.axis and other.inner < inner:  # the other lies within this one, at the tile's size
            inner = inner // other.count * values[1 - side].size
        grid = ops._expand(ops._reshape(values[side], (1, count, 1)), (size // count // inner, count, inner))
        yield ops._reshape(grid, along(track.axis, len(shape), size))


class _Reached(BaseException):
    """Ends a node's work at the statistic that it was run for."""


def fed(graph: Graph, statistics: Sequence[Statistic], baked: bool) -> Graph:
    """`graph`, reading its statistics from feeds. It gains a node for each, which updates that from a tile."""
    nodes = []
    for place, node in enumerate(graph.nodes):
        own = [statistic for statistic in statistics if statistic.node == place]
        nodes += [_reading(node, own[:count], statistic, baked) for count, statistic in enumerate(own)]
        nodes.append(_reading(node, own, None, baked) if own else node)
    return replace(graph, nodes=tuple(nodes))


def _reading(node: Node, known: Sequence[Statistic], wanted: Statistic | None, baked: bool) -> Node:
    """`node` with the `known` statistics as further inputs. It gives the `wanted` one updated, or else its outputs."""
    extra = [statistic.name for statistic in known] + ([wanted.name, wanted.part] if wanted else [])

    def compute(ops: CPUOps, *inputs: Any, **bodies: Any) -> Any:
        feeds = inputs[len(node.inputs) :]
        values = {statistic.number: value for statistic, value in zip(known, feeds, strict=False)}

        def handle(number: int, kind: str, x: Tensor, axes: Sequence[int]) -> Any:
            if wanted and number == wanted.number:
                raise _Reached(wanted.update(ops, x, axes, feeds[-2], feeds[-1], baked))
            return values.get(number) and (tuple(values[number]) if kind == "moments" else values[number][0])

        try:
            return node.compute(intercepted(ops, handle), *inputs[: len(node.inputs)], **bodies)
        except _Reached as reached:
            return reached.args[0]

    outputs = (wanted.updated,) if wanted else node.outputs
    return replace(node, inputs=(*node.inputs, *extra), outputs=outputs, compute=compute)


def in_rounds(graph: Graph, statistics: Sequence[Statistic]) -> list[list[Statistic]]:
    """Groups of statistics that depend only on earlier groups. Each takes one pass over the tiles."""
    rounds: dict[int, list[Statistic]] = {}
    depths: dict[str, int] = {}
    for place, node in enumerate(graph.nodes):
        depth = max((depths.get(name, 0) for name in node.reads), default=0)
        for statistic in statistics:
            if statistic.node == place:
                rounds.setdefault(depth, []).append(statistic)
                depth += 1
        depths.update(dict.fromkeys(node.outputs, depth))
    return [rounds[depth] for depth in sorted(rounds)]
