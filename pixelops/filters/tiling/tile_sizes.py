"""Chooses the size of tiles: the largest that fit."""

from __future__ import annotations

import math
from typing import NamedTuple

from pixelops.filters.geometry.tracing import ShapeTrace
from pixelops.filters.recipes.network import Network
from pixelops.filters.tiling.cuts import Cuts
from pixelops.filters.tiling.rasters import texture_bytes
from pixelops.filters.tiling.runner import band_pixels
from pixelops.support.tensor import Shape

SLACK = 1.6  # the textures of a plan, over the tensors that are alive at once
TILE_SHARE = 0.7  # of the memory limit; the rest is for idle textures, left by other steps and pictures
LEAST_ADVANCE = 32
USUAL_OVERLAP = 256  # tiles grow to hold this much even beyond the memory limit, to stay exact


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


def fitting_tiles(network: Network, found: ShapeTrace, shape: Shape, budget: float, tile: int | None) -> Tiles:
    """As few as `budget` allows, or those whose side is `tile` without the overlap."""
    geometry, area, tallest = network.geometry, _area(network, found, budget), math.inf
    if area < geometry.padded(0, shape[0]) * geometry.padded(1, shape[1]):
        area *= TILE_SHARE
        # A row of tiles may have to wait in main memory, so a wide picture gets low ones.
        rows = band_pixels(budget) / shape[1] / max(float(geometry.scale) ** 2, 1)
        tallest = max(rows, 8 * found.overlap(0) if geometry.local else USUAL_OVERLAP)
    cuts: list[Cuts] = []
    fades = []
    for side in (0, 1):
        room = area / cuts[0].size if side else max(min(area**0.5, tallest), area / geometry.padded(1, shape[1]))
        room = geometry.size[side] if geometry.baked else min(room, 2**31)
        overlap, blended = found.overlap(side), 0
        roomy = overlap <= 0.75 * room or (not geometry.baked and (overlap <= USUAL_OVERLAP or tile))
        if not (geometry.local and found.placements and roomy):
            blended = max(int(min(room, tile or room) if not geometry.baked else room) // 4, 8)
            overlap = max(math.ceil(geometry.lost[side] / geometry.scale), 0) + blended
        longest = overlap + tile if tile else max(room, overlap + max(LEAST_ADVANCE, overlap // 3))
        cuts.append(Cuts.of(geometry, side, shape[side], longest, overlap))
        fades.append(int(blended * geometry.scale / 2) * (len(cuts[-1].starts) > 1))
    return Tiles((cuts[0], cuts[1]), (fades[0], fades[1]), found.tally.work / math.prod(found.size))


def _area(network: Network, found: ShapeTrace, budget: float) -> float:
    """How many pixels have room. A result that is watched for NaN takes a texture of its own."""
    watched = 0 if network.built_in else texture_bytes(found.outputs[0].shape[2:])
    spare = max(budget - network.weight_bytes, budget / 4)
    return spare * math.prod(found.size) / (SLACK * (found.tally.peak + watched))
