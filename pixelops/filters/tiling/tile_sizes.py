"""Chooses the size of tiles, and how much they overlap."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from pixelops.filters.geometry.sizes import Geometry
from pixelops.filters.geometry.tracing import Size
from pixelops.filters.tiling.cuts import Cuts
from pixelops.filters.tiling.runner import band_pixels
from pixelops.support.tensor import Shape

SLACK = 1.6  # the textures of a plan, over the tensors that are alive at once
TILE_SHARE = 0.7  # of the memory limit; the rest is for idle textures, left by other transforms and pictures
LEAST_ADVANCE = 32
USUAL_OVERLAP = 256  # tiles grow to hold this much even beyond the memory limit, to stay exact
DEEP_OVERLAP = 96  # beyond this a model's real reach is measured, and it may get larger tiles than were asked for
# A tile's side over its overlap, if the overlaps are to add a quarter to the work, or at most to double it.
THRIFTY, TOLERABLE = 9, 2 + math.sqrt(2)
MOST_GROWN_BYTES = 3e9


@dataclass(frozen=True)
class Demands:
    """What a model needs, as found for a picture of so many `pixels`."""

    overlap: Size | None  # None if no overlap makes tiles exact
    pixels: int
    work: float
    peak: float  # bytes of tensors
    weights: float  # bytes
    growth: float = 1  # the power of the pixels by which the peak grows: 2 for attention
    deep: bool = False  # its receptive field is above `DEEP_OVERLAP`, whatever its real reach

    def bytes_for(self, pixels: float) -> float:
        return self.weights + SLACK * self.peak * (pixels / self.pixels) ** (self.growth if pixels > self.pixels else 1)

    def pixels_in(self, budget: float) -> float:
        share = max(budget - self.weights, budget / 4) / (SLACK * self.peak)
        return self.pixels * share ** (1 / self.growth if share > 1 else 1)


class Limits(NamedTuple):
    """As in `Run`."""

    budget: float
    most: float
    tile: int | None


class Tiles(NamedTuple):
    cuts: tuple[Cuts, Cuts]
    fades: tuple[int, int]  # in pixels of the result; none where tiles agree exactly
    pixel_work: float

    @property
    def total(self) -> int:
        return math.prod(len(cuts.starts) for cuts in self.cuts)

    @property
    def work(self) -> float:
        """For one tile."""
        return self.pixel_work * math.prod(cuts.size for cuts in self.cuts)


def choose_tiles(geometry: Geometry, demands: Demands, shape: Shape, limits: Limits) -> Tiles:
    """As few as the budget allows, or those whose side is `limits.tile` without the overlap."""
    area, tallest = _area(geometry, demands, shape, limits)
    width = geometry.padded(1, shape[1])
    rows, fade_down = _cut(geometry, demands, 0, shape[0], max(min(area**0.5, tallest), area / width), limits)
    columns, fade_across = _cut(geometry, demands, 1, shape[1], area / rows.size, limits)
    return Tiles((rows, columns), (fade_down, fade_across), demands.work / demands.pixels)


def _grown_side(demands: Demands, limits: Limits, overlaps: float) -> float:
    """So many times the overlap, as far as memory may grow."""
    affordable = demands.pixels_in(min(limits.most, MOST_GROWN_BYTES)) * TILE_SHARE
    return min(overlaps * max(demands.overlap or (0,)), affordable**0.5)


def _area(geometry: Geometry, demands: Demands, shape: Shape, limits: Limits) -> tuple[float, float]:
    """The most pixels in a tile, and the most rows."""
    area, grown = demands.pixels_in(limits.budget), _grown_side(demands, limits, THRIFTY) ** 2
    if max(area, grown) >= geometry.padded(0, shape[0]) * geometry.padded(1, shape[1]):
        return max(area, grown), math.inf
    # A row of tiles may have to wait in main memory, so a wide picture gets low ones.
    rows = band_pixels(limits.budget) / shape[1] / max(float(geometry.scale) ** 2, 1)
    return max(area * TILE_SHARE, grown), max(rows, 8 * demands.overlap[0] if demands.overlap else USUAL_OVERLAP)


def _cut(geometry: Geometry, demands: Demands, side: int, pixels: int, room: float, limits: Limits) -> tuple[Cuts, int]:
    """The tiles along one side, where one has `room` for so many pixels, and how far they fade into each other."""
    room, tile = (geometry.size[side], None) if geometry.baked else (min(room, 2**31), limits.tile)
    overlap, faded = demands.overlap[side] if demands.overlap else math.inf, 0
    may_grow = not geometry.baked and (overlap <= USUAL_OVERLAP or (tile and demands.overlap))
    if overlap > 0.75 * room and not may_grow:
        faded = max(int(min(room, tile or room)) // 4, 8)
        overlap = max(math.ceil(geometry.lost[side] / geometry.scale), 0) + faded
    if tile:
        longest = max(overlap + tile, _grown_side(demands, limits, TOLERABLE) * demands.deep)
    else:
        longest = max(room, overlap + max(LEAST_ADVANCE, overlap // 3))
    cuts = Cuts.of(geometry, side, pixels, math.ceil(longest) if tile else longest, int(overlap))
    return cuts, max(int(faded * geometry.scale / 2), bool(faded)) * (len(cuts.starts) > 1)
