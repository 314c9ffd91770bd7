"""Cuts a picture into tiles of one size, and joins their results."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.placements import Placement
from pixelops.filters.geometry.sizes import Geometry
from pixelops.ops.core.arguments import along
from pixelops.support.sizes import Positions
from pixelops.support.tensor import Tensor, constant

Compare = Callable[[Tensor, Tensor], object]


@dataclass(frozen=True)
class Cuts:
    """The tiles along one side of the padded picture."""

    size: int
    starts: tuple[int, ...]

    @classmethod
    def of(cls, geometry: Geometry, side: int, pixels: int, longest: float, overlap: int) -> Cuts:
        """As few tiles as `longest` allows, each no larger than it has to be."""
        total, multiple = geometry.padded(side, pixels), geometry.multiple
        size = geometry.size[side] if geometry.baked else min(int(longest), total)
        if size < total and not geometry.baked:
            # A tile ends where the picture does, so it is a multiple shorter, and so is each advance.
            spare = geometry.allowed(side, overlap)
            count = math.ceil((total - spare) / max((size - spare) // multiple * multiple, multiple))
            size = min(geometry.allowed(side, spare + math.ceil((total - spare) / max(count, 1))), total)
        # The last tile is shifted inwards, so that the picture's border stays a tile's border.
        advance = max((size - overlap) // multiple * multiple, multiple)
        return cls(size, (*range(0, total - size, advance), total - size))

    def shares(self, place: Placement, traced: int) -> list[range]:
        """The elements that each tile answers for. `place` was found for a tile of the `traced` size.

        Neighbours meet in the middle of what both have right.
        """
        count = place.count + int((self.size - traced) / place.step)
        firsts = [int(start / place.step) for start in self.starts]
        meets = [
            min(max((right + place.before + left + count - place.after) // 2, right), left + count)
            for left, right in itertools.pairwise(firsts)
        ]
        bounds = itertools.pairwise([0, *meets, firsts[-1] + count])
        return [range(start - first, stop - first) for first, (start, stop) in zip(firsts, bounds, strict=True)]


def pieces(shares: list[range], kept: Positions, fade: int) -> list[range]:
    """The `shares` of the result within `kept`, each reaching `fade` into those of its neighbours."""
    found, place = [], 0
    for number, share in enumerate(shares):
        start = share.start + max(kept.start - place, 0) - fade * (number > 0)
        place += len(share)
        found.append(
            range(start, max(share.stop - max(place - kept.stop, 0) + fade * (number < len(shares) - 1), start))
        )
    return found


def stitched(ops: CPUOps, parts: Iterable[Tensor], axis: int, fade: int, compare: Compare) -> Iterator[Tensor]:
    """Strips to lay end to end, from parts that overlap by twice `fade`. `compare` sees each overlap."""
    tail = None
    for part in parts:
        end = part.shape[axis] - 2 * fade
        if tail is not None:
            head = ops._slice(part, {axis: range(2 * fade)})
            compare(tail, head)
            yield _cross_fade(ops, tail, head, axis)
        yield ops._slice(part, {axis: range(0 if tail is None else 2 * fade, end)})
        tail = ops._slice(part, {axis: range(end, part.shape[axis])}) if fade else None
    if tail is not None:
        yield tail


def _cross_fade(ops: CPUOps, old: Tensor, new: Tensor, axis: int) -> Tensor:
    count, start = old.shape[axis], ops.cast(old, to=np.float32)
    ramp = constant(((np.arange(count) + 0.5) / count).reshape(along(axis, old.ndim, count)), np.float32)
    mixed = ops.add(start, ops.mul(ops.sub(ops.cast(new, to=np.float32), start), ramp))
    return ops.cast(mixed if old.dtype.kind == "f" else ops.round(mixed), to=old.dtype)
