"""GridSample: gathers at positions that are themselves data."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Literal

import numpy as np

from pixelops.ops.core.arguments import INT32, Flag, check_float, check_rank
from pixelops.ops.core.primitives import Formula
from pixelops.ops.core.registry import operator
from pixelops.ops.standard.interpolation import cubic_weights
from pixelops.ops.standard.movement import Movement, blank
from pixelops.support.errors import InputError
from pixelops.support.tensor import Tensor

Tap = tuple[Tensor, Tensor | None]  # a position in int32, and its weight

CUBIC = Formula("GridSample", lambda offset: cubic_weights(np.abs(offset), -0.75), "px_cubic(abs({0}), -0.75)")
FARTHEST = 2**30  # positions stop here, within int32


class Sampling(Movement):
    @operator("GridSample")
    def grid_sample(
        self,
        x: Tensor,
        grid: Tensor,
        *,
        align_corners: Flag = 0,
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
        mirrored = padding_mode == "reflection"

        axes = []  # for each axis and tap: its share of the flat index, its weight, and whether it lies inside
        for axis, size in enumerate(spatial):
            unit, taps = self._slice(planes, {1: range(rank - 1 - axis, rank - axis)}), []
            for position, weight in self._taps(unit, size, mode, align_corners, mirrored):
                index = self.clip(self._mirror(position, size, align_corners) if mirrored else position, 0, size - 1)
                inside = self.equal(index, position) if padding_mode == "zeros" else None
                taps.append((self.mul(index, math.prod(spatial[axis + 1 :])), weight, inside))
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

    def _taps(self, unit: Tensor, size: int, mode: str, align_corners: int, mirrored: bool) -> list[Tap]:
        def position() -> Tensor:
            """Built for each reader: a shared one might be stored in float16, which has too few digits."""
            at = self.mul(self.add(unit, 1), (size - 1 if align_corners else size) / 2)
            return self.clip(at if align_corners else self.sub(at, 0.5), -FARTHEST, FARTHEST)

        if mode == "nearest":  # mirrored before it is rounded, which decides ties
            at = self._mirror(position(), size, align_corners) if mirrored else position()
            return [(self._cast(self.round(at), INT32), None)]
        below = self._cast(self.floor(position()), INT32)
        fraction = self.sub(position(), self._cast(below, unit.dtype))
        if mode.endswith("linear"):
            return [(below, self.sub(1, fraction)), (self.add(below, 1), fraction)]
        return [(self.add(below, step), self._apply(CUBIC, self.sub(fraction, step))) for step in range(-1, 3)]

    def _mirror(self, at: Tensor, size: int, align_corners: int) -> Tensor:
        """Reflect about the centres of the outermost elements if corners align, else about their outer edges."""
        period, gap = (max(2 * size - 2, 1), 0) if align_corners else (2 * size, 1)
        at = self.mod(at, period)
        return self.min(at, self.sub(period - gap, at))
