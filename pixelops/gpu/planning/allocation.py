"""Finds room in a few textures for the tensors of a plan."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pixelops.gl.limits import Limits
from pixelops.gl.texture import CORNER, MARGIN, Spec
from pixelops.gpu.graph.node import Node
from pixelops.support.sizes import at_hand, ceil_div, larger

SMALL = 2**18  # texels, up to which a change of framebuffer takes a noticeable share of a draw's time
SLACK = 0.125  # of the largest tensor: the memory that it is worth to put a small one beside the others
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
class Sheet:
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
    lives = {node: range(first[node], last[node] + 1) for node in specs if node not in results}
    usual = {node: at_hand(specs[node]) for node in lives}
    rooms, homes = _arrange(usual, lives, limits)
    if any(usual[node] is not specs[node] for node in lives):
        rooms, homes = _stretched(specs, usual, lives, homes, rooms)
        if not all(side + MARGIN <= limits.texture_side for room in rooms for side in room[:2]):
            raise AssertionError("stretching moved a tensor further out at the sizes that it was arranged for")
    own = [node for node in specs if node in results]
    homes.update({node: Home(number, CORNER) for number, node in enumerate(own, len(rooms))})
    return rooms + [specs[node] for node in own], homes


def _stretched(
    specs: Mapping[Node, Spec],
    usual: Mapping[Node, Spec],
    lives: Mapping[Node, range],
    homes: Mapping[Node, Home],
    rooms: Sequence[Spec],
) -> tuple[list[Spec], dict[Node, Home]]:
    """An arrangement for the `usual` sizes as one for any: each tensor stays past the neighbours that it was past."""
    corners = {node: [0, 0] for node in lives}
    sides = [[0, 0] for _ in rooms]
    neighbours: dict[Node, set[Node]] = {node: set() for node in lives}
    alive: defaultdict[tuple[int, int], list[Node]] = defaultdict(list)
    for node, life in lives.items():
        for step in life:
            alive[homes[node].texture, step].append(node)
    for together in alive.values():
        for node in together:
            neighbours[node].update(together)

    def before(a: Node, b: Node, axis: int) -> bool:
        return homes[a].origin[axis] + usual[a][axis] <= homes[b].origin[axis]  # type: ignore[operator]

    for axis in 0, 1:
        for node in sorted(lives, key=lambda node: homes[node].origin[axis]):
            for other in sorted(neighbours[node], key=lambda other: lives[other].start):
                if before(other, node, axis) and not (axis and (before(other, node, 0) or before(node, other, 0))):
                    end = corners[other][axis] + ceil_div(specs[other][axis], MARGIN) * MARGIN  # type: ignore[arg-type]
                    corners[node][axis] = larger(corners[node][axis], end)
            room = sides[homes[node].texture]
            room[axis] = larger(room[axis], corners[node][axis] + specs[node][axis])  # type: ignore[operator]
    moved = {node: Home(homes[node].texture, (MARGIN + x, MARGIN + y)) for node, (x, y) in corners.items()}
    return [room._replace(width=x, height=y) for room, (x, y) in zip(rooms, sides, strict=True)], moved


def _arrange(
    specs: Mapping[Node, Spec], lives: Mapping[Node, range], limits: Limits
) -> tuple[list[Spec], dict[Node, Home]]:
    rooms: list[Sheet] = []
    homes: dict[Node, Home] = {}
    inner = sorted(specs, key=lambda node: -specs[node].bytes)
    slack = SLACK * specs[inner[0]].bytes if inner and limits.barriers else 0
    for node in inner:
        life = lives[node]
        gap = _best_gap(rooms, specs[node], life, slack, limits)
        if gap.room == len(rooms):
            rooms.append(Sheet(gap.spec))
        rooms[gap.room].spec = gap.spec
        for step in life:
            rooms[gap.room].taken[step].append(gap.area)
        homes[node] = Home(gap.room, (MARGIN + gap.area.left, MARGIN + gap.area.top))
    return [room.spec for room in rooms], homes


def _best_gap(rooms: Sequence[Sheet], spec: Spec, life: range, slack: float, limits: Limits) -> Gap:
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
