"""Pictures in memory, apart from any file format."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from pixelops.support.errors import PictureError

MOST_PIXELS = 250_000_000
MOST_PIXELS_IN_ALL_FRAMES = 1_000_000_000
STRIP_PIXELS = 1 << 17
LARGE_PIXELS = 16_000_000  # from which a second copy of a picture is worth avoiding

Progress = Callable[[float], object]  # is told the fraction that is done


@dataclass
class Frame:
    pixels: np.ndarray  # (height, width, channels), upright; uint8 or uint16 at full scale, or float32, white at 1
    info: dict[str, Any] = field(default_factory=dict)  # under Pillow's names; see `metadata`
    quantization: dict[int, list[int]] | None = None  # the tables of the JPEG that it was read from, as stored


@dataclass
class Picture:
    """A still picture, the pages of a document, or an animation."""

    frames: list[Frame]
    bits: int = 8  # how many of a sample's bits count; 32 means floats
    plays: int | None = None  # how often an animation is shown, 0 for ever; None if it is no animation
    lossless: bool = False  # its format could have been lossy
    notes: list[str] = field(default_factory=list)  # what could not be kept as it was

    def filter(self, apply: Callable[..., np.ndarray], progress: Progress | None) -> None:
        """Replace each frame's pixels by their result."""

        def advance(index: int, part: float) -> None:
            if progress:
                progress((index + part) / len(self.frames))

        for index, frame in enumerate(self.frames):
            told = {"quantization": frame.quantization} if frame.quantization else {}
            frame.pixels = apply(frame.pixels, progress=partial(advance, index), **told)


@dataclass(frozen=True)
class Extent:
    """A file's size in pixels, as its header gives it."""

    width: int
    height: int
    frames: int = 1

    @property
    def pixels(self) -> int:
        return self.width * self.height * self.frames

    def check(self) -> None:
        """Refuse what would not fit in memory, before it is decoded."""
        if self.width * self.height > MOST_PIXELS:
            raise PictureError(
                f"it has {self.width}x{self.height} pixels, over the limit of {MOST_PIXELS // 10**6} megapixels. "
                "Cut it into parts first."
            )
        if self.pixels > MOST_PIXELS_IN_ALL_FRAMES:
            raise PictureError(
                f"its {self.frames} frames are over the limit of {MOST_PIXELS_IN_ALL_FRAMES // 10**6} megapixels "
                "in all. Split it, or make it a video."
            )


@dataclass(frozen=True)
class Span:
    """A part of a video, in seconds."""

    start: Fraction = Fraction(0)
    duration: Fraction | float = math.inf


def has_alpha(channels: int) -> bool:
    return channels % 2 == 0


def strips(height: int, width: int, multiple: int = 1) -> Iterator[slice]:
    """Runs of rows. Work done strip by strip needs no second copy of a large picture."""
    step = max(STRIP_PIXELS // width // multiple, 1) * multiple
    return (slice(top, min(top + step, height)) for top in range(0, height, step))


def rescale(pixels: np.ndarray, bits: int, from_bits: int | None = None) -> np.ndarray:
    """Integers that run to 2**bits - 1, from floats in 0..1 or integers that fill `from_bits` (or their type)."""
    full = 1 if pixels.dtype.kind == "f" else 2 ** (from_bits or 8 * pixels.itemsize) - 1
    if full == 2**bits - 1:
        return pixels
    result = np.empty(pixels.shape, np.uint8 if bits == 8 else np.uint16)
    for rows in strips(*pixels.shape[:2]):
        result[rows] = np.rint(pixels[rows].clip(0, full) * ((2**bits - 1) / full))
    return result


def converted(pixels: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Integers at the full scale of another type, or floats at another precision."""
    return pixels.astype(dtype, copy=False) if dtype.kind == "f" else rescale(pixels, 8 * dtype.itemsize)


def unpremultiply(pixels: np.ndarray) -> np.ndarray:
    """A colour whose alpha is 0 stays as it is."""
    full = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    result = pixels.copy()
    for rows in strips(*pixels.shape[:2]):
        alpha = pixels[rows, :, -1:] / full
        colours = pixels[rows, :, :-1] / np.where(alpha > 0, alpha, 1)
        result[rows, :, :-1] = colours if full == 1 else np.rint(np.minimum(colours, full))
    return result


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """A view of stored pixels as they are meant to be seen. The orientations are EXIF's, 1 to 8."""
    turned = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    return turned[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
