"""GridSample: gathers at positions that are themselves data."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Literal

import numpy as np

from pixelops.errors import InputError
from pixelops.ops.arguments import INT32, check_float, check_rank
from pixelops.ops.interpolation import cubic_weights
from pixelops.ops.movement import Movement, blank
from pixelops.ops.primitives import Formula
from pixelops.ops.registry import operator
from pixelops.tensor import Tensor

Tap = tuple[Tensor, Tensor | None]  # a whole position, as a float, and its weight

CUBIC = Formula("GridSample", lambda offset: cubic_weights(np.abs(offset), -0.75), "px_cubic(abs({0}), -0.75)")
# A NaN position still has to give an index that is in range.
INDEX = Formula(
    "GridSample",
    lambda at, last: np.fmin(np.fmax(at, 0), last),
    "mix(clamp({0}, vec4(0.0), {1}), vec4(0.0), isnan({0}))",
)


class Sampling(Movement):
    @operator("GridSample")
    def grid_sample(
        self,
        x: Tensor,
        grid: Tensor,
        *,
        align_corners: int = 0,
        mode: Literal["linear", "nearest", "cubic", "bilinear", "bicubic"] = "linear",
        padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    ) -> Tensor:
        check_rank("GridSample", x, 3)
        check_float("GridSample's grid", grid)
        (batch, channels, *spatial), rank = x.shape, x.ndim - 2
        if grid.ndim != x.ndim or (grid.shape[0], grid.shape[-1]) != (batch, rank) or not all(spatial):
            raise InputError(f"GridSample cannot sample shape {x.shape} with a grid of shape {grid.shape}.")
        source = x if mode == "nearest" else self._as_float(x)
        flat = self._reshape(source, (batch, channels, *(1,) * (rank - 1), math.prod(spatial)))
        planes = self._permute(self._widen(grid), (0, rank + 1, *range(1, rank + 1)))

        axes = []  # for each axis and tap: its share of the flat index, its weight, and whether it lies inside
        for axis, size in enumerate(spatial):
            unit = self._slice(planes, {1: range(rank - 1 - axis, rank - axis)})
            at = self.mul(self.add(unit, 1), (size - 1 if align_corners else size) / 2)
            at = at if align_corners else self.sub(at, 0.5)
            if not mode.endswith("cubic"):  # which folds each tap instead
                at = self._fold(at, size, padding_mode, align_corners)
            taps = []
            for position, weight in self._taps(at, mode):
                folded = self._fold(position, size, padding_mode, align_corners) if mode.endswith("cubic") else position
                nearest = self._apply(INDEX, folded, size - 1)
                index = self.mul(self._cast(nearest, INT32), math.prod(spatial[axis + 1 :]))
                taps.append((index, weight, self.equal(nearest, position) if padding_mode == "zeros" else None))
            axes.append(taps)

        terms = []
        for corner in itertools.product(*axes):
            indices, weights, insides = zip(*corner, strict=True)
            term = self._gather(flat, self.sum(*indices), x.ndim - 1, along=True, trusted=True)
            if mode != "nearest":
                term = self.mul(term, self._cast(functools.reduce(self.mul, weights), term.dtype))
            if padding_mode == "zeros":
                term = self.where(functools.reduce(self.and_, insides), term, blank(term.dtype))
            terms.append(term)
        return self._cast(functools.reduce(self.add, terms), x.dtype)

    def _taps(self, at: Tensor, mode: str) -> list[Tap]:
        if mode == "nearest":
            return [(self.round(at), None)]
        below = self.floor(at)
        fraction = self.sub(at, below)
        if mode.endswith("linear"):
            return [(below, self.sub(1, fraction)), (self.add(below, 1), fraction)]
        return [(self.add(below, step), self._apply(CUBIC, self.sub(fraction, step))) for step in range(-1, 3)]

    def _fold(self, at: Tensor, size: int, padding_mode: str, align_corners: int) -> Tensor:
        """Bring positions outside the picture back inside, unless the padding is zeros."""
        if padding_mode == "reflection" and size > 1:
            edge, span = (0, size - 1) if align_corners else (-0.5, size)
            shifted = self.sub(at, edge)
            periods = self.round(self.mul(shifted, 0.5 / span))
            at = self.add(self.abs(self.sub(shifted, self.mul(periods, 2 * span))), edge)
        return at if padding_mode == "zeros" else self.clip(at, 0, size - 1)
