"""Checks that what is uploaded can be read back, before any result depends on it."""

from __future__ import annotations

import numpy as np

from pixelops.gl.context import Context
from pixelops.gl.texture import BYTES, FLOAT16, FLOAT32, INT32, Format, Spec, Texture
from pixelops.support.errors import DeviceError

WIDTH, HEIGHT = 7, 9


def check_transfers(context: Context) -> None:
    """A driver that loses uploads gets a second chance, in which each waits for the GPU to finish."""
    formats = [FLOAT32, INT32, BYTES, *[FLOAT16] * (context.limits.float_bits >= 16)]
    for waits in dict.fromkeys([context.waits_to_upload, True]):
        context.waits_to_upload = waits
        if not context.checks_results or all(_survives(context, format_) for format_ in formats):
            return
    raise DeviceError(f"{context.renderer} does not give back what is uploaded to it. Update the driver.")


def _survives(context: Context, format_: Format) -> bool:
    """Into a new texture, and then over what it holds. All values differ, and the wide ones need all their bits."""
    texture = Texture(context, Spec(WIDTH, HEIGHT, 1, format_))
    values = np.arange(1, 4 * WIDTH * HEIGHT + 1) + {FLOAT32: -(2**24), INT32: -(2**30)}.get(format_, 0)
    for sent in values, values[::-1]:
        texture.write(sent, WIDTH)
        if not np.array_equal(texture.read(WIDTH, HEIGHT), sent):
            return False
    return True
