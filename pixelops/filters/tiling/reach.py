"""Measures how far into a tile its edge is felt. In a deep model that is a small part of the receptive field."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from pixelops.filters.geometry.sizes import Geometry

ROWS, CUT, FIRST_LENGTH = 48, 64, 96  # of the test picture: its height, what is cut off, and what is left
FAINT = 0.25 / 255  # a difference that counts as none
SAFETY = 1.4  # the worst place in a large photo is worse than any in the test picture


def _test_picture(height: int, width: int) -> np.ndarray:
    """Clouds with a little grain, from black to white. Models look farthest where there is little to see."""
    dice = np.random.default_rng(0)
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)) + 1 / 64
    clouds = np.fft.irfft2(np.fft.rfft2(dice.standard_normal((4, height, width))) / frequency**1.7, (height, width))
    colours = clouds[0] + 0.4 * clouds[1:]
    colours = 0.5 + 0.22 * (colours - colours.mean()) / colours.std() + dice.normal(0, 0.005, (height, width))
    return colours.clip(0, 1).transpose(1, 2, 0).astype(np.float32)


def measured_reach(run_whole: Callable[[np.ndarray], np.ndarray], geometry: Geometry, side: int, most: int) -> int:
    """Compares the result of a picture with that of the picture less its start. `most` is what the graph allows."""
    cut, length = (geometry.multiple * math.ceil(n / geometry.multiple) for n in (CUT, FIRST_LENGTH))
    while length < most:
        picture = _test_picture(ROWS, cut + length)
        whole, part = (run_whole(x.swapaxes(0, 1 - side)).swapaxes(0, 1 - side) for x in (picture, picture[:, cut:]))
        felt = np.flatnonzero(np.abs(whole[:, -part.shape[1] :] - part).max(axis=(0, 2)) > FAINT)
        reach = (felt.max(initial=0) + 1) / geometry.scale
        if reach < 0.75 * length:
            return min(math.ceil(SAFETY * reach), most)
        length *= 2
    return most
