"""Floats beyond 0..1, which no model takes: a scene's highlights, or a map's heights."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image


def has_excess(pixels: np.ndarray) -> bool:
    return pixels.dtype.kind == "f" and not 0 <= pixels.min() <= pixels.max() <= 1


def bypassing(apply: Callable[..., np.ndarray], *, is_mask: bool) -> Callable[..., np.ndarray]:
    """`apply`, on the part within 0..1. The rest is resampled to the result's size, and added to it."""

    def call(pixels: np.ndarray, **keywords: Any) -> np.ndarray:
        if not has_excess(pixels):
            return apply(pixels, **keywords)
        within = np.nan_to_num(pixels).clip(0, 1)
        result = apply(within, **keywords)
        for channel in range(0 if is_mask else 1 if result.shape[2] < 3 else 3):
            own = channel if pixels.shape[2] > 2 else 0
            result[..., channel] += _resized(pixels[..., own] - within[..., own], result.shape[1], result.shape[0])
        return result

    return call


def _resized(plane: np.ndarray, width: int, height: int) -> np.ndarray:
    """Bilinear, since ringing beside a highlight would be blacker than black. NaN and infinity do not spread."""
    finite = np.where(np.isfinite(plane), plane, np.float32(0))
    parts = {Image.Resampling.BILINEAR: finite, Image.Resampling.NEAREST: plane - finite}
    smooth, rest = (np.asarray(Image.fromarray(part).resize((width, height), way)) for way, part in parts.items())
    return smooth + rest
