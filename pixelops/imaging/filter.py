"""`Filter`: a picture in, the same kind of picture out."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import overload

import numpy as np
from PIL import Image

from pixelops.cpu.ops import CPUOps
from pixelops.device import choose_ops
from pixelops.errors import InputError
from pixelops.imaging.pictures import like, normalise
from pixelops.imaging.planes import enlarge, spread_colours, to_pixels, to_planes
from pixelops.imaging.stage import Stage, probe_picture
from pixelops.tensor import Tensor

Model = str | os.PathLike[str]


class Filter:
    """Applies a model, or a list of them in turn, to pictures. A model is a built-in name or an .onnx path.

    The work runs on `ops`, or else on the `device` ("gpu" or "cpu") and at the `precision` ("fp32" or "fp16")
    given, chosen as for a session. The result is `scale` times as wide and high as the picture.
    """

    def __init__(
        self,
        model: Model | Sequence[Model],
        *,
        ops: CPUOps | None = None,
        precision: str | None = None,
        device: str | None = None,
    ) -> None:
        models = list(model) if isinstance(model, Sequence) and not isinstance(model, str) else [model]
        if not models or not all(isinstance(name, str | os.PathLike) for name in models):
            raise InputError("Filter takes a built-in name, the path of an .onnx file, or a list of those.")
        if ops is not None and (precision or device):
            raise InputError("`ops` already has a device and a precision. Give either it, or `device` and `precision`.")
        self.ops = ops or choose_ops(device, precision or "fp32")
        self._stages = [Stage(os.fspath(name), self.ops) for name in models]
        self.scale = math.prod(stage.scale for stage in self._stages)

    @overload
    def __call__(self, picture: Image.Image) -> Image.Image: ...

    @overload
    def __call__(self, picture: np.ndarray) -> np.ndarray: ...

    def __call__(self, picture: Image.Image | np.ndarray) -> Image.Image | np.ndarray:
        """Filter a PIL image, or an HW or HWC array of uint8 or of floats in 0..1."""
        if isinstance(picture, Image.Image):
            source = normalise(picture)
            return like(source, self(np.asarray(source)))
        _check_array(picture)
        result = self._filter_pixels(np.atleast_3d(picture))
        return result[..., 0] if picture.ndim == 2 else result

    def prepare(self, size: tuple[int, int]) -> None:
        """Compile and allocate now for many pictures of `(width, height)`."""
        if np.shape(size) != (2,) or not all(isinstance(side, int | np.integer) and side > 0 for side in size):
            raise InputError(f"A size is (width, height) in whole pixels, not {size!r}.")
        width, height = size
        for stage in self._stages:
            stage.prepare(width, height)
            width, height = width * stage.scale, height * stage.scale
        self(probe_picture(*size, channels=3))  # compiles the conversions at either end

    def _filter_pixels(self, pixels: np.ndarray) -> np.ndarray:
        ops = self.ops
        if pixels.shape[2] in (1, 3):
            return to_pixels(ops, self._filter_planes(to_planes(ops, pixels)), pixels.dtype)
        colours, alpha = to_planes(ops, pixels[..., :-1]), to_planes(ops, pixels[..., -1:])
        new_alpha = enlarge(ops, alpha, self.scale)
        if pixels[..., -1].all():
            result = self._filter_planes(colours)
        else:
            filtered = self._filter_planes(spread_colours(ops, colours, alpha))
            result = ops.where(ops.greater(new_alpha, 0.0), filtered, enlarge(ops, colours, self.scale))
        return to_pixels(ops, ops.concat(result, new_alpha, axis=1), pixels.dtype)

    def _filter_planes(self, planes: Tensor) -> Tensor:
        for stage in self._stages:
            planes = stage(planes)
        return planes


def _check_array(picture: object) -> None:
    if not isinstance(picture, np.ndarray):
        raise InputError(f"A filter takes a PIL image or a NumPy array, not {type(picture).__name__}.")
    if picture.ndim not in (2, 3) or picture.size == 0 or np.atleast_3d(picture).shape[2] > 4:
        raise InputError(f"A picture has shape (height, width) or (height, width, 1 to 4), not {picture.shape}.")
    if picture.dtype == np.uint8:
        return
    if picture.dtype.kind != "f":
        raise InputError(f"A picture holds uint8, or floats in 0..1, not {picture.dtype}.")
    if not 0 <= picture.min() <= picture.max() <= 1:
        raise InputError(
            f"A picture's floats lie in 0..1, not {picture.min():g}..{picture.max():g}. Scale or clip them."
        )
