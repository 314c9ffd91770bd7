"""Brings a mask or a map of classes to the picture's size, and cuts the picture out by a mask."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, cast

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.recipes.colours import join_alpha, split_alpha
from pixelops.filters.recipes.network import Network
from pixelops.filters.tiling.lazy_pixels import LazyPixels
from pixelops.filters.tiling.rasters import Raster, shape_of
from pixelops.filters.tiling.resampling import Resampler
from pixelops.filters.tiling.runner import Run
from pixelops.filters.tiling.transform import Transform
from pixelops.media.frames import converted, has_alpha, strips
from pixelops.support.stages import Stages
from pixelops.support.tensor import Shape, Tensor


class Masking(Transform):
    def __init__(self, ops: CPUOps, model: Transform, network: Network) -> None:
        self._ops, self._model, self._network, self._cutout = ops, model, network, network.cutout
        self._resample, self._bring_back = Resampler(ops), Resampler(ops, nearest_neighbour=network.classes)

    def result_shape(self, shape: Shape) -> Shape:
        return (*shape[:2], shape[2] + shape[2] % 2 if self._cutout else self._network.result.channels)

    def _given(self, shape: Shape) -> Shape:
        return (*self._network.work_size(shape), shape[2])

    def fits(self, shape: Shape, run: Run) -> bool:
        given = self._given(shape)
        return self._resample.bands(shape, (given[0], given[1]), run) == 1 and self._model.fits(given, run)

    def work(self, shape: Shape, run: Run) -> float:
        return self._model.work(self._given(shape), run)

    def stages(self, picture: Raster, dtype: np.dtype | None, run: Run) -> Stages[Raster]:
        size = shape_of(picture)[0], shape_of(picture)[1]
        given, resample = picture, self._resample.stages
        if (work_size := self._network.work_size(size)) != size:
            given = yield from resample(picture, work_size, run.between, run)
        mask = yield from self._model.stages(given, run.between, run)
        if not self._cutout:
            return (yield from self._bring_back.stages(mask, size, dtype, run))
        if dtype is not None and not isinstance(picture, Tensor):
            mask = yield from resample(mask, size, dtype, run)
            return LazyPixels(self.result_shape(shape_of(picture)), dtype, partial(_cut_out, picture, mask, dtype))
        colours, alpha = split_alpha(self._ops, cast(Tensor, (yield from resample(picture, size, None, run))))
        mask = cast(Tensor, (yield from resample(mask, size, None, run)))
        cut = join_alpha(self._ops, colours, mask if alpha is None else self._ops.min(alpha, mask))
        return (yield from resample(cut, size, dtype, run))


def _cut_out(picture: Any, mask: Any, dtype: np.dtype) -> Iterator[np.ndarray]:
    picture = picture.twin() if isinstance(picture, LazyPixels) else picture  # the mask may be reading it too
    for rows in strips(*picture.shape[:2]):
        pixels = converted(picture[rows], dtype)
        if has_alpha(pixels.shape[2]):
            yield np.dstack([pixels[..., :-1], np.minimum(pixels[..., -1:], mask[rows])])
        else:
            yield np.dstack([pixels, mask[rows]])
