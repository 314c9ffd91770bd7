"""The steps of a filter, other than the models themselves: resampling and masks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any, cast

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.tracing import Size
from pixelops.filters.recipes.colours import join_alpha, split_alpha
from pixelops.filters.tiling.lazy_pixels import LazyPixels
from pixelops.filters.tiling.rasters import Raster, shape_of
from pixelops.filters.tiling.resampling import Resampler
from pixelops.filters.tiling.runner import Run
from pixelops.media.frames import converted, has_alpha, strips
from pixelops.support.tensor import Shape, Tensor


class Transform(ABC):
    """Turns a picture into another. Shapes are (height, width, channels)."""

    @abstractmethod
    def __call__(self, picture: Raster, dtype: np.dtype | None, run: Run) -> Raster:
        """Pixels of `dtype`, or planes on the device if that is None."""

    @abstractmethod
    def result_shape(self, shape: Shape) -> Shape: ...

    @abstractmethod
    def fits(self, shape: Shape, run: Run) -> bool:
        """Whether the picture and the result can be on the device as a whole."""

    @abstractmethod
    def work(self, shape: Shape, run: Run) -> float:
        """The total that a call reports, about one for a multiplication."""

    def reach(self, shape: Shape) -> tuple[int, int] | None:
        """If a part of the picture can be filtered alone: the margin that it needs, and where it may start."""
        return None


class Masking(Transform):
    """A mask as large as the picture, or the picture cut out by it. `size` is the one that its model must have."""

    def __init__(self, ops: CPUOps, model: Transform, size: Size | None, cutout: bool) -> None:
        self._ops, self._model, self._size, self._cutout, self._resample = ops, model, size, cutout, Resampler(ops)

    def result_shape(self, shape: Shape) -> Shape:
        return (*shape[:2], shape[2] + shape[2] % 2 if self._cutout else 1)

    def _given(self, shape: Shape) -> Shape:
        return (*(self._size or shape[:2]), shape[2])

    def fits(self, shape: Shape, run: Run) -> bool:
        given = self._given(shape)
        return self._resample.bands(shape, (given[0], given[1]), run) == 1 and self._model.fits(given, run)

    def work(self, shape: Shape, run: Run) -> float:
        return self._model.work(self._given(shape), run)

    def __call__(self, picture: Raster, dtype: np.dtype | None, run: Run) -> Raster:
        height, width, _ = shape_of(picture)
        given = self._resample(picture, self._size, run.between, run) if self._size else picture
        mask = self._model(given, run.between, run)
        if not self._cutout:
            return self._resample(mask, (height, width), dtype, run)
        if dtype is not None and not isinstance(picture, Tensor):
            mask = self._resample(mask, (height, width), dtype, run)
            return LazyPixels(self.result_shape(shape_of(picture)), dtype, partial(_cut_out, picture, mask, dtype))
        nchw, mask = (cast(Tensor, self._resample(x, (height, width), None, run)) for x in (picture, mask))
        colours, alpha = split_alpha(self._ops, nchw)
        cut = join_alpha(self._ops, colours, mask if alpha is None else self._ops.min(alpha, mask))
        return self._resample(cut, (height, width), dtype, run)


def _cut_out(picture: Any, mask: Any, dtype: np.dtype) -> Iterator[np.ndarray]:
    picture = picture.twin() if isinstance(picture, LazyPixels) else picture  # the mask may be reading it too
    for rows in strips(*picture.shape[:2]):
        pixels = converted(picture[rows], dtype)
        if has_alpha(pixels.shape[2]):
            yield np.dstack([pixels[..., :-1], np.minimum(pixels[..., -1:], mask[rows])])
        else:
            yield np.dstack([pixels, mask[rows]])
