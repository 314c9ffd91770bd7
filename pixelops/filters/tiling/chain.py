"""A filter's models in turn, within the device's memory."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.recipes.network import Network
from pixelops.filters.recipes.options import Options
from pixelops.filters.tiling.any_size import AnySize
from pixelops.filters.tiling.averaging import Averaging
from pixelops.filters.tiling.carrying import AtWorkSize
from pixelops.filters.tiling.lazy_pixels import LazyPixels
from pixelops.filters.tiling.masking import Masking
from pixelops.filters.tiling.rasters import Raster, shape_of
from pixelops.filters.tiling.resampling import Resampler
from pixelops.filters.tiling.runner import Run, band_pixels
from pixelops.filters.tiling.transform import Transform
from pixelops.media.frames import Progress, has_alpha, strips
from pixelops.support.errors import DeviceMemoryError, InputError
from pixelops.support.stages import Stages, run_through
from pixelops.support.tensor import Shape, Tensor

USUAL_BUDGET, LEAST_BUDGET = 512e6, 2**20
MOST_SHARE, MOST_IN_NUMPY = 0.75, 2e9  # what a model that needs it may have: of a GPU's limit, and without a GPU
FAST_RATE = 1e12  # multiplications a second on a fast GPU, so that a heavy picture is known to take a while
TELLING_SECONDS = 0.05  # a shorter run is mostly overhead


def transform_for(ops: CPUOps, network: Network, options: Options) -> Transform:
    transform: Transform = AnySize(ops, network, float(options.strength))
    if network.is_map:
        transform = Masking(ops, transform, network)
    elif network.work_shape or network.fits_proportions:
        transform = AtWorkSize(ops, transform, network)
    return Averaging(ops, transform) if options.average else transform


class Chain:
    """`given`, in its methods, are fields of `Run`."""

    def __init__(self, ops: CPUOps, transforms: Sequence[Transform], options: Options, keeps_palette: bool) -> None:
        self.ops, self.transforms, self._options = ops, transforms, options
        self._resample = Resampler(ops, nearest_neighbour=keeps_palette)
        self._budget, self._most = (options.memory * 1e6,) * 2 if options.memory else (USUAL_BUDGET, MOST_IN_NUMPY)
        if pool := getattr(ops, "pool", None):
            limit = pool.context.memory.limit
            room = min(8 * pool.context.limits.texture_side**2, limit)  # so that any one tensor has room in a texture
            self._budget = min(self._budget, room)
            self._most = self._budget if options.memory else min(4 * room, MOST_SHARE * limit)

    def result_shape(self, shape: Shape) -> Shape:
        *_, (last, given) = self._shapes(shape)
        height, width, channels = last.result_shape(given)
        return (*(self._asked_size(shape) or (height, width)), channels)

    def apply(self, nchw: Tensor, **given: Any) -> Stages[Tensor]:
        """Whole, and without reading back or waiting."""
        return self._run(nchw, None, Run(math.inf, **given))  # type: ignore[return-value]

    def filter(
        self, pixels: np.ndarray, progress: Progress | None = None, resized: bool = True, **given: Any
    ) -> np.ndarray:
        height, width, channels = self.result_shape(pixels.shape)
        if is_opaque(pixels):  # its alpha need not be sent
            pixels = pixels[..., :-1]
        run = self._new_run(**given)
        while True:
            try:
                filtered = run_through(self._run(pixels, pixels.dtype, self._fitted(run, pixels, progress), resized))
                result = np.asarray(filtered) if filtered.shape[2] == channels else _with_alpha(filtered)
                break
            except MemoryError as error:
                raise InputError(f"Main memory has no room for a result of {width}x{height}. Ask for less.") from error
            except DeviceMemoryError:
                if run.budget < LEAST_BUDGET:
                    raise
            self.ops.reset_allocator()
            run = replace(run, budget=run.budget / 2, most=run.most / 4, tile=run.tile and (run.tile + 1) // 2)
        self._budget, self._most = run.budget, run.most
        if progress:
            progress(1.0)
        return result

    def estimate_seconds(self, width: int, height: int, **given: Any) -> float:
        side, run = 64, self._new_run(**given)
        while True:
            pixels = sample(min(width, side), min(height, side))
            self.filter(pixels, resized=False, **given)  # compiles
            began = time.perf_counter()
            self.filter(pixels, resized=False, **given)
            seconds = time.perf_counter() - began
            if seconds > TELLING_SECONDS or side >= max(width, height):
                return seconds * self._work((height, width, 3), run) / self._work(pixels.shape, run)
            side *= 4 if seconds < TELLING_SECONDS / 4 else 2

    def _shapes(self, shape: Shape) -> Iterator[tuple[Transform, Shape]]:
        """Each transform, and the shape that it is given."""
        for transform in self.transforms:
            yield transform, shape
            shape = transform.result_shape(shape)

    def _work(self, shape: Shape, run: Run) -> float:
        return sum(transform.work(given, run) for transform, given in self._shapes(shape))

    def _asked_size(self, shape: Shape) -> tuple[int, int] | None:
        size = self._options.result_size(shape[1], shape[0])
        return size and (size[1], size[0])

    def _new_run(self, **given: Any) -> Run:
        return Run(self._budget, self._most, self._options.tile, checking=True, **given)

    def _run(self, picture: Raster, dtype: np.dtype | None, run: Run, resized: bool = True) -> Stages[Raster]:
        size = self._asked_size(shape_of(picture)) if resized else None
        for transform in self.transforms:
            form = run.between if size or transform is not self.transforms[-1] else dtype
            picture = yield from transform.stages(picture, form, run)
            if isinstance(picture, LazyPixels) and self._may_wait(picture.shape):
                picture = np.asarray(picture)
            run = replace(run, quantization=None)  # they describe the file, and no model's result
        return (yield from self._resample.stages(picture, size, dtype, run)) if size else picture

    def _may_wait(self, shape: Shape) -> bool:
        """Whether main memory holds all of such a picture between transforms. A larger one is made as it is read."""
        return shape[0] * shape[1] <= band_pixels(self._budget)

    def _fitted(self, run: Run, pixels: np.ndarray, progress: Progress | None) -> Run:
        """`run`, with the pictures between its transforms in main memory unless each has room on the device."""
        shapes = list(self._shapes(pixels.shape))
        last, size = shapes[-1][0].result_shape(shapes[-1][1]), self._asked_size(pixels.shape)
        run = replace(run)
        if not all(each.fits(shape, run) for each, shape in shapes) or (size and Resampler.bands(last, size, run) > 1):
            run.between = np.dtype("f4" if pixels.dtype.kind == "f" else "u2")
            between = [shape for _, shape in shapes[1:]] + [last] * bool(size)
            # Transforms that take turns share the device.
            sharing = 1 + sum(not self._may_wait(shape) for shape in between)
            run.budget, run.most = run.budget / sharing, run.most / sharing
        total, done = self._work(pixels.shape, run), 0.0
        run.expected = max(run.expected, total / FAST_RATE)
        if progress:

            def report(work: float) -> None:
                nonlocal done
                done += work
                progress(min(done / total, 1.0))

            run.report = report
        return run


def _white(dtype: np.dtype) -> int:
    return 1 if dtype.kind == "f" else np.iinfo(dtype).max


def is_opaque(pixels: np.ndarray) -> bool:
    """Whether it has an alpha that hides nothing."""
    return has_alpha(pixels.shape[2]) and pixels[..., -1].min() == _white(pixels.dtype)


def _with_alpha(colours: Any) -> np.ndarray:
    height, width, channels = colours.shape
    result = np.full((height, width, channels + 1), _white(colours.dtype), colours.dtype)
    for rows in strips(height, width):
        result[rows, :, :-1] = colours[rows]
    return result


def sample(width: int, height: int) -> np.ndarray:
    return np.random.default_rng(0).integers(64, 192, (height, width, 3), np.uint8)
