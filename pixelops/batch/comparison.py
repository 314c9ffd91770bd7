"""The before-and-after picture."""

from __future__ import annotations

import numpy as np
from PIL import Image

from pixelops.media import metadata
from pixelops.media.frames import Frame, has_alpha, rescale
from pixelops.media.pictures import to_image

LONGEST_SIDE = 2048  # of each half. A larger result is cropped to its middle, since shrinking would hide the effect
GAP = 8


def before_and_after(before: np.ndarray, after: Frame) -> Frame:
    """The input on the left, resampled bicubically to the size of the result on the right."""
    whole = np.array(after.pixels.shape[:2])
    size = np.minimum(whole, LONGEST_SIDE)
    start = (whole - size) // 2
    mode = "RGBA" if has_alpha(before.shape[2]) or has_alpha(after.pixels.shape[2]) else "RGB"
    halves = []
    for pixels in (before, after.pixels):
        low, high = (corner * pixels.shape[:2] / whole for corner in (start, start + size))
        (top, left), (bottom, right) = np.floor(low).astype(int), np.ceil(high).astype(int)
        part = to_image(rescale(pixels[top:bottom, left:right], 8)).convert(mode)
        box = low[1] - left, low[0] - top, high[1] - left, high[0] - top
        halves.append(np.asarray(part.resize((size[1], size[0]), Image.Resampling.BICUBIC, box)))
    gap = np.full((size[0], GAP, len(mode)), 255, np.uint8)
    colour = {key: value for key, value in after.info.items() if key in metadata.COLOUR}
    return Frame(np.hstack([halves[0], gap, halves[1]]), metadata.for_channels(colour, 3, []))
