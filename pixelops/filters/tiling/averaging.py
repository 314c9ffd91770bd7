"""The mean of a transform's results for the eight flips and rotations of a picture."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.tiling.lazy_pixels import LazyPixels
from pixelops.filters.tiling.rasters import Pixels, Raster, shape_of, texture_bytes
from pixelops.filters.tiling.resampling import Resampler
from pixelops.filters.tiling.runner import Run, band_pixels
from pixelops.filters.tiling.transform import Transform
from pixelops.media.frames import converted, strips
from pixelops.support.stages import Stages, run_through
from pixelops.support.tensor import Shape, Tensor

TURNS = tuple(itertools.product((1, -1), (1, -1), (False, True)))  # the steps down and across, and whether they swap


class Averaging(Transform):
    def __init__(self, ops: CPUOps, inner: Transform) -> None:
        self._ops, self._inner, self._resample = ops, inner, Resampler(ops)

    def result_shape(self, shape: Shape) -> Shape:
        return self._inner.result_shape(shape)

    def fits(self, shape: Shape, run: Run) -> bool:
        room = 4 * texture_bytes(shape, self.result_shape(shape)) <= run.budget
        return room and self._inner.fits(shape, run) and self._inner.fits(_swapped(shape), run)

    def work(self, shape: Shape, run: Run) -> float:
        return 4 * (self._inner.work(shape, run) + self._inner.work(_swapped(shape), run))

    def stages(self, picture: Raster, dtype: np.dtype | None, run: Run) -> Stages[Raster]:
        shape = shape_of(picture)
        height, width, _ = self.result_shape(shape)
        if run.between is not None and dtype is not None and not isinstance(picture, Tensor):
            halved = replace(run, budget=run.budget / 2)  # upright and swapped tiles have textures of their own
            return LazyPixels(self.result_shape(shape), dtype, partial(self._pieces, picture, dtype, halved))
        ops, results = self._ops, []
        nchw = yield from self._resample.stages(picture, (shape[0], shape[1]), None, run)
        for turn in TURNS:
            result = yield from self._inner.stages(_turn(ops, nchw, *turn), None, run)
            results.append(_turn(ops, result, *turn, back=True))
        return (yield from self._resample.stages(ops.mean(*results), (height, width), dtype, run))

    def _pieces(self, picture: Pixels, dtype: np.dtype, run: Run) -> Iterator[np.ndarray]:
        for rows, kept in self._bands(picture.shape, run):
            mean = self._mean(picture[rows], run)[kept]
            yield from (converted(mean[strip], dtype).copy() for strip in strips(*mean.shape[:2]))
            del mean

    def _bands(self, shape: Shape, run: Run) -> Iterator[tuple[slice, slice]]:
        """The rows of each part that is averaged alone, and the rows of its result that count."""
        height, result = shape[0], self.result_shape(shape)
        margin, multiple = self._inner.reach(shape) or (height, 1)
        multiple *= 2  # so that a fractional scale rounds the same way in every part
        wanted = max(band_pixels(run.budget) * height / max(math.prod(shape[:2]), math.prod(result[:2])), 8 * margin)
        margin, advance = (multiple * math.ceil(rows / multiple) for rows in (margin, wanted))

        def scaled(rows: int) -> int:
            return rows and self.result_shape((rows, *shape[1:]))[0]

        for top in range(0, height, advance):
            # A part ends as the picture does, since strides start from there once it is flipped.
            first, stop = max(top - margin, 0), top + advance + margin + height % multiple
            yield slice(first, stop), slice(scaled(top - first), scaled(top - first + advance))

    def _mean(self, pixels: np.ndarray, run: Run) -> np.ndarray:
        """A running mean, which needs no wider numbers than its terms."""
        mean = np.zeros(self.result_shape(pixels.shape), run.between)
        for count, (down, across, swap) in enumerate(TURNS, 1):
            given, so_far = (x[::down, ::across].swapaxes(0, int(swap)) for x in (pixels, mean))
            result: Any = run_through(self._inner.stages(given, run.between, run))
            for rows in strips(*so_far.shape[:2]):
                mixed = (so_far[rows] * np.float32(count - 1) + result[rows]) / count
                so_far[rows] = mixed if mean.dtype.kind == "f" else np.rint(mixed)
        return mean


def _swapped(shape: Shape) -> Shape:
    return shape[1], shape[0], shape[2]


def _turn(ops: CPUOps, nchw: Any, down: int, across: int, swap: bool, back: bool = False) -> Tensor:
    nchw = ops.transpose(nchw, perm=(0, 1, 3, 2)) if swap and back else nchw
    nchw = ops._slice(nchw, {2: range(nchw.shape[2])[::down], 3: range(nchw.shape[3])[::across]})
    return ops.transpose(nchw, perm=(0, 1, 3, 2)) if swap and not back else nchw
