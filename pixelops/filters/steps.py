"""The steps of a filter, other than the models themselves: resampling and masks."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any, cast

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.survey import Size
from pixelops.filters.planes import Picture, Taps, bicubic, join_alpha, resample, shape_of, split_alpha
from pixelops.filters.program import Program, Run
from pixelops.filters.stream import Stream
from pixelops.media.frames import converted, has_alpha, strips
from pixelops.support.lru import Lru
from pixelops.support.tensor import Shape, Tensor


def planes_bytes(*shapes: Shape) -> int:
    """Of these pictures as textures, at four floats a pixel."""
    return sum(16 * shape[0] * shape[1] for shape in shapes)


class Step(ABC):
    """Turns a picture into another. Shapes are (height, width, channels)."""

    @abstractmethod
    def __call__(self, picture: Picture, dtype: np.dtype | None, run: Run) -> Picture:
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


class Resampler:
    """Brings pictures to any size, in bands of rows if they are large."""

    def __init__(self, ops: CPUOps) -> None:
        self._ops = ops
        self._programs: Lru[Program] = Lru(32)

    @staticmethod
    def bands(shape: Shape, size: Size, run: Run) -> int:
        return min(max(math.ceil(4 * planes_bytes(shape, size) / run.budget), 1), size[0])

    def __call__(self, picture: Picture, size: Size, dtype: np.dtype | None, run: Run) -> Picture:
        shape = shape_of(picture)
        if shape[:2] == size and (isinstance(picture, Tensor) if dtype is None else _holds(picture, dtype)):
            return picture
        if dtype is None or isinstance(picture, Tensor) or (bands := self.bands(shape, size, run)) == 1:
            program = self._programs.get((shape[:2], size), lambda: self._program(*map(bicubic, shape, size)))
            return program(picture, dtype, run)
        (indices, weights), columns = map(bicubic, shape, size)
        height = math.ceil(size[0] / bands)

        def pieces() -> Iterator[Any]:
            for top in range(0, size[0], height):
                band = np.s_[:, top : top + height]
                first, last = indices[band].min(), indices[band].max()
                program = self._program((indices[band] - first, weights[band]), columns)
                yield program(picture[first : last + 1], dtype, run)

        return Stream((*size, shape[2]), dtype, pieces)

    def _program(self, rows: Taps, columns: Taps) -> Program:
        return Program(self._ops, before=partial(_resample_visible, rows=rows, columns=columns))


def _holds(picture: Picture, dtype: np.dtype) -> bool:
    return not isinstance(picture, Tensor) and picture.dtype == dtype


def _resample_visible(ops: CPUOps, planes: Tensor, rows: Taps, columns: Taps) -> Tensor:
    """Colours count by their alpha, so that invisible ones leave no fringe."""
    colours, alpha = split_alpha(ops, planes)
    if alpha is None or len(rows[0]) == len(columns[0]) == 1:
        return ops.clip(resample(ops, planes, rows, columns), 0.0, 1.0)
    colours, alpha = split_alpha(ops, resample(ops, join_alpha(ops, ops.mul(colours, alpha), alpha), rows, columns))
    return ops.clip(join_alpha(ops, ops.div(colours, ops.max(alpha, 1e-6)), alpha), 0.0, 1.0)


class Masking(Step):
    """A mask as large as the picture, or the picture cut out by it. `size` is the one that its model must have."""

    def __init__(self, ops: CPUOps, model: Step, size: Size | None, cutout: bool) -> None:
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

    def __call__(self, picture: Picture, dtype: np.dtype | None, run: Run) -> Picture:
        height, width, _ = shape_of(picture)
        given = self._resample(picture, self._size, run.between, run) if self._size else picture
        mask = self._model(given, run.between, run)
        if not self._cutout:
            return self._resample(mask, (height, width), dtype, run)
        if dtype is not None and not isinstance(picture, Tensor):
            mask = self._resample(mask, (height, width), dtype, run)
            return Stream(self.result_shape(shape_of(picture)), dtype, partial(_cut_out, picture, mask, dtype))
        planes, mask = (cast(Tensor, self._resample(x, (height, width), None, run)) for x in (picture, mask))
        colours, alpha = split_alpha(self._ops, planes)
        cut = join_alpha(self._ops, colours, mask if alpha is None else self._ops.min(alpha, mask))
        return self._resample(cut, (height, width), dtype, run)


def _cut_out(picture: Any, mask: Any, dtype: np.dtype) -> Iterator[np.ndarray]:
    picture = picture.twin() if isinstance(picture, Stream) else picture  # the mask may be reading it too
    for rows in strips(*picture.shape[:2]):
        pixels = converted(picture[rows], dtype)
        if has_alpha(pixels.shape[2]):
            yield np.dstack([pixels[..., :-1], np.minimum(pixels[..., -1:], mask[rows])])
        else:
            yield np.dstack([pixels, mask[rows]])
