"""Measures whether neighbouring tiles agree where they overlap, so that a cross-fade would not show."""

from __future__ import annotations

import numpy as np

from pixelops.support.tensor import Tensor

# In levels of 255. A shift is the difference of a channel's mean, which shows as a band. Small ones add up.
WORST_SHIFT, USUAL_SHIFT = 2.0, 0.4
USUAL_DIFFERENCE = 2.0  # of single pixels
FOR_UPSCALERS = 2  # times as much: they invent texture, each tile its own, and a fade hides that


class Disagreement(Exception):
    pass


class Seams:
    def __init__(self, enlarging: bool) -> None:
        self._unit = 255 / (FOR_UPSCALERS if enlarging else 1)
        self._shifts: list[float] = []
        self._differences: list[float] = []

    def compare(self, old: Tensor, new: Tensor) -> None:
        """Two tiles' pixels for one overlap."""
        if old.size:
            white = 1 if old.dtype.kind == "f" else np.iinfo(old.dtype).max
            difference = (new.array.astype(np.float32) - old.array) * (self._unit / white)
            self._shifts.append(np.abs(difference.mean((0, 1))).max())
            self._differences.append(np.abs(difference).mean())
            if self._shifts[-1] > WORST_SHIFT:
                raise Disagreement

    def check(self) -> None:
        """Once all have been compared."""
        for values, most in (self._shifts, USUAL_SHIFT), (self._differences, USUAL_DIFFERENCE):
            if values and np.mean(np.square(values)) > most**2:
                raise Disagreement
