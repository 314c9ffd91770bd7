"""Finds room in a few textures for the tensors of a plan."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pixelops.gl.limits import Limits
from pixelops.gl.texture import CORNER, MARGIN, Spec
from pixelops.gpu.index import ceil_div
from pixelops.gpu.node import Node
from pixelops.gpu.plan import Step

SMALL = 2**18  # texels, up to which a change of framebuffer takes a noticeable share of a draw's time
SLACK = 0.125  # of the largest tensor: the memory that it is worth to put a small one beside the others
IDLE_WRITES = (
    2**15
)  # texels. Drivers may fill the layers that a shader leaves alone; more would cost more than they save.
MOST_NEIGHBOURS = 12  # in one texture at one time; finding a gap among more would be slow


class Home(NamedTuple):
    texture: int
    origin: tuple[int, int]


class Area(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    def overlaps(self, other: Area) -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


class Gap(NamedTuple):
    growth: int  # bytes
    room: int
    spec: Spec  # that the room grows to
    area: Area


@dataclass
class Room:
    """A texture, and the areas of it that are taken at each step."""

    spec: Spec
    taken: defaultdict[int, list[Area]] = field(default_factory=lambda: defaultdict(list))

    def places(self, spec: Spec, life: range, limits: Limits) -> Iterator[tuple[Spec, Area]]:
        """Where a tensor could go, each with the size that the texture would grow to."""
        if spec.format is not self.spec.format:
            return
        others: dict[Area, None] = {}
        for step in life:
            others.update(dict.fromkeys(self.taken.get(step, ())))
            if len(others) > MOST_NEIGHBOURS * limits.barriers:
                return
        beside = [(other.right, top) for other in others for top in (0, other.top)]
        below = [(left, other.bottom) for other in others for left in (0, other.left)]
        for corner in dict.fromkeys([(0, 0), *beside, *below]):
            left, top = (ceil_div(at, MARGIN) * MARGIN for at in corner)
            area = Area(left, top, left + spec.width, top + spec.height)
            width, height, layers = map(max, self.spec[:3], (area.right, area.bottom, spec.layers))
            if max(width, height) + MARGIN <= limits.texture_side and not any(map(area.overlaps, others)):
                yield Spec(width, height, layers, spec.format), area


def assign(
    specs: Mapping[Node, Spec], reads: Mapping[Node, Collection[Node]], results: Collection[Node], limits: Limits
) -> tuple[list[Spec], dict[Node, Home]]:
    """Tensors that are never alive together share a texture. With barriers, others lie side by side in it.

    The largest choose first, so that the small ones fit in what is there. A result has a texture to itself.
    """
    first = {node: number for number, node in enumerate(specs)}
    last = first | {source: first[node] for node in specs for source in reads[node]}
    rooms: list[Room] = []
    homes: dict[Node, Home] = {}
    inner = sorted((node for node in specs if node not in results), key=lambda node: -specs[node].bytes)
    slack = SLACK * specs[inner[0]].bytes if inner and limits.barriers else 0
    for node in inner:
        life = range(first[node], last[node] + 1)
        gap = _best_gap(rooms, specs[node], life, slack, limits)
        if gap.room == len(rooms):
            rooms.append(Room(gap.spec))
        rooms[gap.room].spec = gap.spec
        for step in life:
            rooms[gap.room].taken[step].append(gap.area)
        homes[node] = Home(gap.room, (MARGIN + gap.area.left, MARGIN + gap.area.top))
    own = [node for node in specs if node in results]
    homes.update({node: Home(number, CORNER) for number, node in enumerate(own, len(rooms))})
    return [room.spec for room in rooms] + [specs[node] for node in own], homes


def _best_gap(rooms: Sequence[Room], spec: Spec, life: range, slack: float, limits: Limits) -> Gap:
    """The one that takes least memory. But small tensors gather in the room with most layers, where any can join."""
    gaps = [
        Gap(grown.bytes - room.spec.bytes, number, grown, area)
        for number, room in enumerate(rooms)
        for grown, area in room.places(spec, life, limits)
    ]
    allowed = min([spec.bytes, *(gap.growth for gap in gaps)]) + slack * (math.prod(spec[:3]) <= SMALL)
    return min(
        (gap for gap in gaps if gap.growth <= allowed),
        key=lambda gap: (-gap.spec.layers, gap.room, gap.growth),
        default=Gap(spec.bytes, len(rooms), spec, Area(0, 0, spec.width, spec.height)),
    )


def keep_framebuffers(steps: Sequence[Step]) -> None:
    """Let steps that follow one another into a texture use one framebuffer. A barrier is quicker than a change."""
    for _, run in itertools.groupby(steps, lambda step: step.target):
        neighbours = list(run)
        layers = max(step.layers for step in neighbours)
        for step in neighbours:
            step.attached = layers if step.fragments * (layers - step.layers) <= IDLE_WRITES else step.layers
            step.waits = step is not neighbours[0] or any(source == step.target for _, source in step.sources)
