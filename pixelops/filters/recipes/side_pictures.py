"""Reads the pictures that go into a model beside the one that is filtered, such as a mask."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from pixelops.media.failures import reporting
from pixelops.media.frames import has_alpha, rescale
from pixelops.media.pictures import normalise
from pixelops.support.errors import InputError
from pixelops.support.lru import Lru
from pixelops.support.tensor import Shape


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


def read_pixels(picture: Any, what: str) -> np.ndarray:
    """Upright (height, width, channels) pixels, from a path, a PIL image or an array."""
    if isinstance(picture, str | os.PathLike):
        with reporting(f"read {what} {os.fspath(picture)!r}"), Image.open(picture) as image:
            picture = normalise(image)
    if not isinstance(picture, Image.Image | np.ndarray):
        raise InputError(f"Give {what} as a PIL image, an array or a file's path, not {type(picture).__name__}.")
    pixels = np.asarray(normalise(picture) if isinstance(picture, Image.Image) else picture)
    pixels = pixels * np.uint8(255) if pixels.dtype == bool else pixels
    check_array(pixels)
    return np.atleast_3d(pixels)


def read_mask(picture: Any) -> np.ndarray:
    """(height, width, 1) bytes. Strokes of any bright colour count, and so do dark ones on a transparent layer."""
    pixels = rescale(read_pixels(picture, "the mask"), 8)
    colours, alpha = np.split(pixels, [pixels.shape[2] - has_alpha(pixels.shape[2])], axis=2)
    mask = colours.max(axis=2, keepdims=True)
    if alpha.size and alpha.min() < 255:
        shown = np.minimum(mask, alpha)
        return shown if shown.max() > 127 else alpha
    return mask * np.uint8(255) if mask.max() == 1 else mask  # of labels, 0 and 1


class Masks:
    """Finds the mask for each picture: that of the call, or else the filter's `own`."""

    def __init__(self, own: Any, takers: Mapping[str, str]) -> None:
        """`takers` are the models that need one, each with the name of its input."""
        self._takers, self._read = takers, Lru[np.ndarray](1)
        is_folder = isinstance(own, str | os.PathLike) and os.path.isdir(own)  # a batch pairs its files with the inputs
        if own is not None:
            self._check_wanted()
        self._own = None if own is None or is_folder else read_mask(own)
        self.sample = np.pad(np.full((1, 1, 1), 255, np.uint8), [(3, 3), (3, 3), (0, 0)]) if takers else None

    def _check_wanted(self) -> None:
        if not self._takers:
            raise InputError("--mask needs a model that takes a mask, such as inpaint.")

    def for_picture(self, given: Any, shape: Shape) -> np.ndarray | None:
        if given is not None:
            self._check_wanted()
        if not self._takers:
            return None
        mask: np.ndarray | None
        if isinstance(given, str | os.PathLike) and os.path.isfile(given):  # a video gives it for each frame
            mask = self._read.get((os.fspath(given), os.stat(given).st_mtime_ns), lambda: read_mask(given))
        elif (mask := self._own if given is None else read_mask(given)) is None:
            model, name = next(iter(self._takers.items()))
            raise InputError(
                f"{model} needs a mask that is white where it is to fill in: give --mask, or mask=."
                + f" If its input {name!r} is no mask, give --input {name}=VALUE." * ("mask" not in name.lower())
            )
        if mask.shape[:2] != tuple(shape[:2]):
            raise InputError(f"The mask is {mask.shape[1]}x{mask.shape[0]}, but the picture is {shape[1]}x{shape[0]}.")
        return mask
