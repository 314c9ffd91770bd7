"""`Filter`: a picture in, the same kind of picture out."""

from __future__ import annotations

import dataclasses
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from pixelops.cpu.ops import CPUOps
from pixelops.filters.recipes.catalogue import BUILT_IN, HUB
from pixelops.filters.recipes.colours import join_alpha, split_alpha
from pixelops.filters.recipes.network import Network
from pixelops.filters.recipes.options import Options
from pixelops.filters.tiling.averaging import Averaging
from pixelops.filters.tiling.lazy_pixels import LazyPixels
from pixelops.filters.tiling.rasters import Raster, shape_of
from pixelops.filters.tiling.resampling import Resampler
from pixelops.filters.tiling.runner import Run, band_pixels
from pixelops.filters.tiling.tiled_model import TiledModel
from pixelops.filters.tiling.transforms import Masking, Transform
from pixelops.media.frames import Progress, has_alpha, strips
from pixelops.media.pictures import filter_image
from pixelops.runtime.device import choose_ops
from pixelops.support.errors import DeviceMemoryError, InputError
from pixelops.support.tensor import Shape, Tensor

Model = str | os.PathLike[str]

LEAST_BUDGET = 2**20
TELLING_SECONDS = 0.05  # a shorter run is mostly overhead


class Filter:
    """Applies a model, or a list of them in turn, to pictures.

    A model is a built-in name, an .onnx path or "hf:owner/repo/file.onnx". The work runs on `ops`, or else on the
    `device` ("gpu" or "cpu") and at the `precision` ("fp32" or "fp16") given, chosen as for a session.
    The other keywords are the fields of `Options`.
    """

    def __init__(
        self,
        model: Model | Sequence[Model],
        *,
        ops: CPUOps | None = None,
        precision: str | None = None,
        device: str | None = None,
        **options: Any,
    ) -> None:
        models = list(model) if isinstance(model, Sequence) and not isinstance(model, str) else [model]
        if not models or not all(isinstance(name, str | os.PathLike) for name in models):
            raise InputError("Filter takes a built-in name, the path of an .onnx file, or a list of those.")
        if ops is not None and (precision or device):
            raise InputError("`ops` already has a device and a precision. Give either it, or `device` and `precision`.")
        known = [field.name for field in dataclasses.fields(Options)]
        if unknown := options.keys() - known:
            raise InputError(f"Filter has no option {min(unknown)!r}. Its options are {', '.join(known)}.")
        self.options = Options(**options)
        self.ops = ops or choose_ops(device, precision or "fp32")
        names = [os.fspath(name) for name in models]
        anywhere = [name if name in BUILT_IN or name.startswith(HUB) else os.path.abspath(name) for name in names]
        self._reopen = partial(
            Filter, anywhere, device=device, precision=getattr(ops, "precision", precision), **options
        )
        self._networks = [Network(name, self.options, self.ops) for name in names]
        self._check_options()
        self._steps = [self._step(network) for network in self._networks]
        self._resample = Resampler(self.ops)
        self._budget = self.options.memory * 1e6
        if pool := getattr(self.ops, "pool", None):  # so that any one tensor has room in a texture
            self._budget = min(self._budget, 8 * pool.context.limits.texture_side**2, pool.context.memory.limit)

    def __reduce__(self) -> tuple[Callable[[], Filter], tuple[()]]:
        return self._reopen, ()

    @property
    def scale(self) -> int | Fraction:
        """How much the models enlarge a picture, before the options `scale` and `size`."""
        scale = math.prod((network.geometry.scale for network in self._networks if not network.mask), start=Fraction(1))
        return scale.numerator if scale.denominator == 1 else scale

    @property
    def summary(self) -> str:
        """One line on what was found about each model, and what was assumed."""
        return "; ".join(network.summary for network in self._networks)

    def __call__(self, picture: Any, *, progress: Progress | None = None, **keywords: Any) -> Any:
        """Filter a PIL image, a pygame Surface, a texture, or an HW or HWC array of uint8, uint16 or floats in 0..1.

        `progress` is called with the fraction that is done. The other keywords are for surfaces and textures.
        """
        if not isinstance(picture, Image.Image | np.ndarray):
            return _live().call(self, picture, **keywords)
        if keywords:
            raise InputError(f"{min(keywords)!r} does not apply to a PIL image or an array.")
        if isinstance(picture, Image.Image):
            return filter_image(self, picture, progress)
        check_array(picture)
        result = self._filter_pixels(np.atleast_3d(picture), progress)
        return result[..., 0] if picture.ndim == 2 and result.shape[2] == 1 else result

    def start(self, picture: Any, **keywords: Any) -> Any:
        """A job that filters `picture` a step at a time."""
        return _live().start(self, picture, **keywords)

    def apply(self, colours: Tensor, alpha: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        """Filter whole NCHW float32 planes in 0..1, without reading back or waiting."""
        return split_alpha(self.ops, self.apply_nchw(join_alpha(self.ops, colours, alpha)))

    def apply_nchw(self, nchw: Tensor) -> Tensor:
        """Like `apply`, with any alpha as the last plane."""
        return self._run(nchw, None, Run(math.inf))  # type: ignore[return-value]

    def prepare(self, size: tuple[int, int]) -> None:
        """Compile and allocate now for many pictures of `(width, height)`."""
        sample = _sample(*checked_size(size))
        self._filter_pixels(sample, preparing=True)
        if self.ops.device_type == "gpu":
            _live().prepare(self, size)

    def result_shape(self, shape: Shape) -> Shape:
        """The (height, width, channels) of the result for a picture of this shape."""
        *_, (last, given) = self._shapes(shape)
        height, width, channels = last.result_shape(given)
        return (*(self._asked_size(shape) or (height, width)), channels)

    def estimate_seconds(self, size: tuple[int, int]) -> float:
        """About how long a picture of `(width, height)` takes, from timing smaller ones."""
        (width, height), run = checked_size(size), self._new_run()
        side = 64
        while True:
            sample = _sample(min(width, side), min(height, side))
            self._filter_pixels(sample, resized=False)  # compiles
            began = time.perf_counter()
            self._filter_pixels(sample, resized=False)
            seconds = time.perf_counter() - began
            if seconds > TELLING_SECONDS or side >= max(width, height):
                return seconds * self._work((height, width, 3), run) / self._work(sample.shape, run)
            side *= 4 if seconds < TELLING_SECONDS / 4 else 2

    def _check_options(self) -> None:
        if self.options.cutout and not any(network.mask for network in self._networks):
            raise InputError("--cutout needs a model that gives a mask: one channel from a colour picture.")
        pictures = [name for network in self._networks for name in network.pictures]
        if self.options.model_output not in (None, *pictures):
            raise InputError(f"--model-output takes one of {pictures}, not {self.options.model_output!r}.")

    def _step(self, network: Network) -> Transform:
        step: Transform = TiledModel(self.ops, network, float(self.options.strength))
        if network.mask:
            size = network.geometry.size if network.geometry.baked else None
            step = Masking(self.ops, step, size, self.options.cutout)
        return Averaging(self.ops, step) if self.options.average else step

    def _shapes(self, shape: Shape) -> Iterator[tuple[Transform, Shape]]:
        """Each step, and the shape that it is given."""
        for step in self._steps:
            yield step, shape
            shape = step.result_shape(shape)

    def _work(self, shape: Shape, run: Run) -> float:
        return sum(step.work(given, run) for step, given in self._shapes(shape))

    def _asked_size(self, shape: Shape) -> tuple[int, int] | None:
        size = self.options.result_size(shape[1], shape[0])
        return size and (size[1], size[0])

    def _new_run(self) -> Run:
        return Run(self._budget, self.options.tile, checking=True)

    def _run(self, picture: Raster, dtype: np.dtype | None, run: Run, resized: bool = True) -> Raster:
        size = self._asked_size(shape_of(picture)) if resized else None
        for step in self._steps:
            picture = step(picture, run.between if size or step is not self._steps[-1] else dtype, run)
            if isinstance(picture, LazyPixels) and self._may_wait(picture.shape):
                picture = np.asarray(picture)
        return self._resample(picture, size, dtype, run) if size else picture

    def _may_wait(self, shape: Shape) -> bool:
        """Whether main memory holds all of such a picture between steps. A larger one is made as it is read."""
        return shape[0] * shape[1] <= band_pixels(self._budget)

    def _filter_pixels(
        self, pixels: np.ndarray, progress: Progress | None = None, resized: bool = True, **manner: Any
    ) -> np.ndarray:
        height, width, channels = self.result_shape(pixels.shape)
        white = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
        if has_alpha(pixels.shape[2]) and pixels[..., -1].min() == white:  # an opaque alpha need not be sent
            pixels = pixels[..., :-1]
        run = dataclasses.replace(self._new_run(), **manner)
        while True:
            try:
                filtered = self._run(pixels, pixels.dtype, self._fitted(run, pixels, progress), resized)
                result = np.asarray(filtered) if filtered.shape[2] == channels else _with_alpha(filtered, white)
                break
            except MemoryError as error:
                raise InputError(f"Main memory has no room for a result of {width}x{height}. Ask for less.") from error
            except DeviceMemoryError:
                if run.budget < LEAST_BUDGET:
                    raise
            self.ops.reset_allocator()
            run = dataclasses.replace(run, budget=run.budget / 2, tile=run.tile and (run.tile + 1) // 2)
        self._budget = run.budget
        if progress:
            progress(1.0)
        return result

    def _fitted(self, run: Run, pixels: np.ndarray, progress: Progress | None) -> Run:
        """`run`, with the pictures between its steps in main memory unless every step has room on the device."""
        shapes = list(self._shapes(pixels.shape))
        last, size = shapes[-1][0].result_shape(shapes[-1][1]), self._asked_size(pixels.shape)
        run = dataclasses.replace(run)
        if not all(step.fits(shape, run) for step, shape in shapes) or (size and Resampler.bands(last, size, run) > 1):
            run.between = np.dtype("f4" if pixels.dtype.kind == "f" else "u2")
            between = [shape for _, shape in shapes[1:]] + [last] * bool(size)
            # Steps that take turns share the device.
            run.budget /= 1 + sum(not self._may_wait(shape) for shape in between)
        if progress:
            total, done = self._work(pixels.shape, run), 0.0

            def report(work: float) -> None:
                nonlocal done
                done += work
                progress(min(done / total, 1.0))

            run.report = report
        return run


def _with_alpha(colours: Any, white: int) -> np.ndarray:
    height, width, channels = colours.shape
    result = np.full((height, width, channels + 1), white, colours.dtype)
    for rows in strips(height, width):
        result[rows, :, :-1] = colours[rows]
    return result


def _live() -> Any:
    from pixelops.filters import live  # loads OpenGL, which the CPU does without

    return live


def _sample(width: int, height: int) -> np.ndarray:
    return np.random.default_rng(0).integers(64, 192, (height, width, 3), np.uint8)


def checked_size(size: tuple[int, int]) -> tuple[int, int]:
    if np.shape(size) != (2,) or not all(isinstance(side, int | np.integer) and side > 0 for side in size):
        raise InputError(f"A size is (width, height) in whole pixels, not {size!r}.")
    return int(size[0]), int(size[1])


def check_array(picture: np.ndarray) -> None:
    if picture.ndim not in (2, 3) or picture.size == 0 or np.atleast_3d(picture).shape[2] > 4:
        raise InputError(f"A picture has shape (height, width) or (height, width, 1 to 4), not {picture.shape}.")
    if picture.dtype in (np.uint8, np.uint16):
        return
    if picture.dtype.kind != "f":
        raise InputError(f"A picture holds uint8, uint16, or floats in 0..1, not {picture.dtype}.")
    if not 0 <= picture.min() <= picture.max() <= 1:
        raise InputError(
            f"A picture's floats lie in 0..1, not {picture.min():g}..{picture.max():g}. Scale or clip them."
        )
