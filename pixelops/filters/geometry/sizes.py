"""Which sizes a model takes, and what it makes of them."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

from pixelops.filters.geometry.tracing import ShapeTrace, Size
from pixelops.support.errors import PixelOpsError
from pixelops.support.sizes import Positions, ceil_div, counted, larger

LIKELY_MULTIPLES = (1, 2, 4, 8, 16, 32, 64, 128)


@dataclass(frozen=True)
class Geometry:
    """A model turns `n` pixels into `scale * n - lost`, for any `n` that differs from `size` by a `multiple`."""

    size: Size
    scale: Fraction
    lost: Size
    multiple: int
    baked: bool  # it takes `size` alone
    local: bool  # apart from statistics, a pixel of the result depends only on those around it
    wraps: tuple[bool, bool] = (False, False)  # along each side, it reads the picture's other end as its padding

    @classmethod
    def of(cls, trace_at: Callable[[Size], ShapeTrace], size: Size) -> Geometry:
        """Of a graph from picture to picture that takes this size. Another size shows what is baked in."""
        first = trace_at(size)
        result = first.outputs[0].shape[2:]

        def found(scale: Fraction, multiple: int, baked: bool, local: bool) -> Geometry:
            height, width = (math.floor(scale * n - m) for n, m in zip(size, result, strict=True))
            wraps = first.tally.wraps
            # Tiles are cut from a picture that is wrapped round, where other padding and statistics would differ.
            local = local and not (wraps and (wraps & first.tally.stops or first.statistics))
            multiple = math.lcm(multiple, scale.denominator)
            return cls(size, scale, (height, width), multiple, baked, local, (0 in wraps, 1 in wraps))

        def grown(by: int) -> tuple[Fraction, ShapeTrace] | None:
            with suppress(PixelOpsError):
                other = trace_at((size[0] + by, size[1] + 3 * by))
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
        whole = self.scale.denominator == 1  # then a size that is open in a plan stays open
        return pixels * self.scale.numerator if whole else max(round(pixels * self.scale), 1)

    def lead(self, side: int) -> int:
        """The padding before the picture, which makes up for the border that the model eats."""
        return math.ceil(Fraction(max(self.lost[side], 0), 2 * self.scale.numerator)) * self.scale.denominator

    def skipped(self, side: int) -> int:
        """How much of the padded picture's result comes before the picture's own."""
        return int(self.lead(side) * self.scale) - self.lost[side] // 2

    def kept(self, side: int, pixels: int) -> Positions:
        return counted(self.skipped(side), self.scaled(pixels))

    def allowed(self, side: int, least: int) -> int:
        """The next size from `least` on that the strides divide."""
        return least + (self.size[side] - least) % self.multiple

    def padded(self, side: int, pixels: int) -> int:
        given = self.skipped(side) + self.scaled(pixels) + self.lost[side]
        needed = larger(ceil_div(given * self.scale.denominator, self.scale.numerator), self.lead(side) + pixels)
        return self.allowed(side, larger(needed, self.size[side] * self.baked))
