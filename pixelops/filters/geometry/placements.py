"""Where an axis of the picture lies in a tensor, and what each kind of step does to it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from pixelops.support.tensor import Shape

LONGEST_PERIOD = 64


@dataclass(frozen=True)
class Placement:
    """Element `i` of a tile that starts at pixel `p` equals element `i + p / step` of the whole picture.

    That holds but for the first `before` and last `after` elements, which have felt the tile's edges.
    A method gives None where it no longer holds.
    """

    axis: int
    count: int
    step: Fraction = Fraction(1)
    before: int = 0
    after: int = 0
    inner: int = 1  # the distance between elements along `axis`, which may hold other things too

    def fills(self, shape: Shape) -> bool:
        return self.count == shape[self.axis]

    def padded(self, before: int, after: int) -> Placement:
        return replace(self, count=before + self.count + after, before=self.before + before, after=self.after + after)

    def sampled(self, count: int, ratio: Fraction | int, low: Fraction | int, high: Fraction | int) -> Placement:
        """`count` new elements, of which number `i` reads those from `i * ratio + low` to `i * ratio + high`."""
        first, last = -((low - self.before) // ratio), (self.count - 1 - self.after - high) // ratio
        return Placement(self.axis, count, self.step * ratio, max(first, 0), max(count - 1 - last, 0))

    def repeated(self, times: int) -> Placement:
        return Placement(self.axis, self.count * times, self.step / times, self.before * times, self.after * times)

    def gathered(self, table: np.ndarray) -> Placement | None:
        """The new elements read the positions in `table`, whose first axis runs along them."""
        if not (found := find_pattern(table, drifts=True)):
            return None
        period, before, after = found
        start = len(table) // 2
        middle = table[start : start + period].reshape(period, -1).astype(int)
        advance = int(table[start + period].flat[0]) - int(middle[0, 0])
        if advance <= 0:
            return None
        offsets = middle * period - np.arange(start, start + period)[:, None] * advance
        ratio, low, high = (Fraction(int(n), period) for n in (advance, offsets.min(), offsets.max()))
        return self.sampled(len(table), ratio, low, high).spoilt(before, after)

    def spoilt(self, before: int, after: int) -> Placement:
        return replace(self, before=max(self.before, before), after=max(self.after, after))

    def within(self, pixels: int) -> Placement:
        most = math.ceil(pixels / self.step)
        return replace(self, before=min(self.before, most), after=min(self.after, most))

    def reshaped(self, old: Shape, new: Shape) -> Placement | None:
        """A reshape may cut elements into blocks, as SpaceToDepth does. The blocks are then the elements."""
        low = self.inner * math.prod(old[self.axis + 1 :])
        high = low * self.count
        for axis, size in enumerate(new):
            stride = math.prod(new[axis + 1 :])
            if stride < high <= stride * size and self.count > 1:
                if stride * size % high or high % stride or max(low, stride) % min(low, stride):
                    return None
                block = max(stride // low, 1)
                blocks = self.sampled(self.count // block, block, 0, block - 1)
                return replace(blocks, axis=axis, inner=max(low // stride, 1))
        return None


def find_pattern(values: np.ndarray, drifts: bool = False) -> tuple[int, int, int] | None:
    """The period with which `values` repeat along their first axis, and how many at either end break it.

    If they `drift`, each period may add a constant.
    """
    count, rows = len(values), values.reshape(len(values), -1).astype(np.float32)
    for period in range(1, min(count // 4, LONGEST_PERIOD) + 1):
        change = rows[period:] - rows[:-period]
        middle = len(change) // 2
        broken = np.flatnonzero(~(np.abs(change - (change[middle, 0] if drifts else 0)) <= 1e-6).all(axis=1))
        before = int(broken[broken <= middle].max(initial=-1)) + 1
        after = len(change) - int(broken[broken > middle].min(initial=len(change)))
        if max(before, after) <= count // 4:
            return period, before, after
    return None
