"""The steps of a filter, other than the models themselves: resampling, masks and averaging."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.imaging.planes import Picture, Taps, bicubic, join_alpha, resample, shape_of, split_alpha
from pixelops.imaging.program import Program, Run
from pixelops.imaging.survey import Size
from pixelops.lru import Lru
from pixelops.tensor import Shape, Tensor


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
        if shape[:2] == size and (
            isinstance(picture, Tensor) if dtype is None else picture.ndim == 3 and picture.dtype == dtype
        ):
            return picture
        if dtype is None or isinstance(picture, Tensor) or (bands := self.bands(shape, size, run)) == 1:
            program = self._programs.get((shape[:2], size), lambda: self._program(*map(bicubic, shape, size)))
            return program(picture, dtype, run)
        (indices, weights), columns = map(bicubic, shape, size)
        result, height = np.empty((*size, shape[2]), dtype), math.ceil(size[0] / bands)
        for top in range(0, size[0], height):
            band = np.s_[:, top : top + height]
            first, last = indices[band].min(), indices[band].max()
            program = self._program((indices[band] - first, weights[band]), columns)
            result[top : top + height] = program(picture[first : last + 1], dtype, run)
        return result

    def _program(self, rows: Taps, columns: Taps) -> Program:
        return Program(self._ops, before=partial(_resample_visible, rows=rows, columns=columns))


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
        picture, mask = (self._resample(x, (height, width), dtype, run) for x in (picture, mask))
        if isinstance(picture, Tensor):
            colours, alpha = split_alpha(self._ops, picture)
            return join_alpha(self._ops, colours, mask if alpha is None else self._ops.min(alpha, mask))  # type: ignore[arg-type]
        if picture.shape[2] % 2:
            return np.dstack([picture, mask])
        return np.dstack([picture[..., :-1], np.minimum(picture[..., -1:], mask)])


class Averaging(Step):
    """The mean of a step's results for the eight flips and rotations of a picture."""

    def __init__(self, ops: CPUOps, step: Step) -> None:
        self._ops, self._step, self._resample = ops, step, Resampler(ops)

    def result_shape(self, shape: Shape) -> Shape:
        return self._step.result_shape(shape)

    def fits(self, shape: Shape, run: Run) -> bool:
        turned = (shape[1], shape[0], shape[2])
        room = 4 * planes_bytes(shape, self.result_shape(shape)) <= run.budget
        return room and self._step.fits(shape, run) and self._step.fits(turned, run)

    def work(self, shape: Shape, run: Run) -> float:
        return 4 * (self._step.work(shape, run) + self._step.work((shape[1], shape[0], shape[2]), run))

    def __call__(self, picture: Picture, dtype: np.dtype | None, run: Run) -> Picture:
        shape = shape_of(picture)
        height, width, channels = self.result_shape(shape)
        turns = itertools.product((1, -1), (1, -1), (False, True))
        if run.between is None:
            ops, planes = self._ops, self._resample(picture, (shape[0], shape[1]), None, run)
            results = [_turn(ops, self._step(_turn(ops, planes, *turn), None, run), *turn, back=True) for turn in turns]
            return self._resample(ops.mean(*results), (height, width), dtype, run)
        total = np.zeros((height, width, channels), np.float32)
        for down, across, swap in turns:
            result = self._step(picture[::down, ::across].swapaxes(0, int(swap)), run.between, run)  # type: ignore[index]
            total[::down, ::across] += result.swapaxes(0, int(swap))  # type: ignore[union-attr]
        total /= 8 * (1 if run.between.kind == "f" else np.iinfo(run.between).max)
        return self._resample(total, (height, width), dtype, run)


def _turn(ops: CPUOps, planes: Any, down: int, across: int, swap: bool, back: bool = False) -> Tensor:
    planes = ops.transpose(planes, perm=(0, 1, 3, 2)) if swap and back else planes
    planes = ops._slice(planes, {2: range(planes.shape[2])[::down], 3: range(planes.shape[3])[::across]})
    return ops.transpose(planes, perm=(0, 1, 3, 2)) if swap and not back else planes
