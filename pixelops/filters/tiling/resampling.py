"""Brings pictures to another size."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.tracing import Size
from pixelops.filters.recipes.colours import join_alpha, split_alpha
from pixelops.filters.tiling.lazy_pixels import LazyPixels
from pixelops.filters.tiling.rasters import Raster, shape_of, texture_bytes
from pixelops.filters.tiling.runner import PictureRunner, Run
from pixelops.ops.standard.interpolation import Stretch
from pixelops.support.lru import Lru
from pixelops.support.stages import Stages, run_through
from pixelops.support.tensor import Shape, Tensor, constant

Taps = tuple[np.ndarray, np.ndarray]


def bicubic(source: int, size: int) -> Taps:
    """The indices and weights that resample an axis, with Pillow's kernel and borders."""
    if source == size:
        return np.arange(size, dtype=np.int32)[None], np.ones((1, size))
    return Stretch(source, size, size / source).taps("half_pixel", -0.5, antialias=True, exclude_outside=True)


def nearest(source: int, size: int) -> Taps:
    return Stretch(source, size, size / source).nearest("half_pixel", "round_prefer_ceil")[None], np.ones((1, size))


def resample(ops: CPUOps, nchw: Tensor, rows: Taps, columns: Taps) -> Tensor:
    """Shrinking comes first and growing last, which keeps the step between them small."""
    for axis, (indices, weights) in sorted(
        {2: rows, 3: columns}.items(), key=lambda x: x[1][0].shape[1] / nchw.shape[x[0]]
    ):
        if len(indices) > 1:
            nchw = ops._blend(nchw, axis, indices, weights)
        elif indices.shape[1] != nchw.shape[axis]:
            nchw = ops.gather(nchw, constant(indices[0]), axis=axis)
    return nchw


class Resampler:
    """Brings pictures to any size, in bands of rows if they are large. Nearest neighbours make no new colour."""

    def __init__(self, ops: CPUOps, *, nearest_neighbour: bool = False) -> None:
        self._ops, self._taps = ops, nearest if nearest_neighbour else bicubic
        self._converter = PictureRunner(ops, before=lambda ops, nchw: ops.clip(nchw, 0.0, 1.0))
        self._runners: Lru[PictureRunner] = Lru(32)

    @staticmethod
    def bands(shape: Shape, size: Size, run: Run) -> int:
        return min(max(math.ceil(4 * texture_bytes(shape, size) / run.budget), 1), size[0])

    def stages(self, picture: Raster, size: Size, dtype: np.dtype | None, run: Run) -> Stages[Raster]:
        shape = shape_of(picture)
        if shape[:2] == size and (isinstance(picture, Tensor) if dtype is None else _holds(picture, dtype)):
            return picture
        if dtype is None or isinstance(picture, Tensor) or (bands := self.bands(shape, size, run)) == 1:
            if shape[:2] == size:
                return (yield from self._converter.stages(picture, dtype, run))
            runner = self._runners.get((shape[:2], size), lambda: self._runner(*map(self._taps, shape, size)))
            return (yield from runner.stages(picture, dtype, run))
        (indices, weights), columns = map(self._taps, shape, size)
        height = math.ceil(size[0] / bands)

        def pieces() -> Iterator[Any]:
            for top in range(0, size[0], height):
                band = np.s_[:, top : top + height]
                first, last = indices[band].min(), indices[band].max()
                runner = self._runner((indices[band] - first, weights[band]), columns)
                yield run_through(runner.stages(picture[first : last + 1], dtype, run))

        return LazyPixels((*size, shape[2]), dtype, pieces)

    def _runner(self, rows: Taps, columns: Taps) -> PictureRunner:
        return PictureRunner(self._ops, before=partial(_resample_visible, rows=rows, columns=columns))


def _holds(picture: Raster, dtype: np.dtype) -> bool:
    return not isinstance(picture, Tensor) and picture.dtype == dtype


def _resample_visible(ops: CPUOps, nchw: Tensor, rows: Taps, columns: Taps) -> Tensor:
    """Colours count by their alpha, so that invisible ones leave no fringe."""
    colours, alpha = split_alpha(ops, nchw)
    if alpha is None or len(rows[0]) == len(columns[0]) == 1:
        return ops.clip(resample(ops, nchw, rows, columns), 0.0, 1.0)
    colours, alpha = split_alpha(ops, resample(ops, join_alpha(ops, ops.mul(colours, alpha), alpha), rows, columns))
    return ops.clip(join_alpha(ops, ops.div(colours, ops.max(alpha, 1e-6)), alpha), 0.0, 1.0)
