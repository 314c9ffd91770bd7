"""Checks that what is uploaded can be read back, before any result depends on it."""

from __future__ import annotations

import numpy as np

from pixelops.gl.context import Context
from pixelops.gl.texture import BYTES, FLOAT16, FLOAT32, INT32, Format, Spec, Texture
from pixelops.support.errors import DeviceError

WIDTH, HEIGHT = 7, 9
OFFSETS = {FLOAT32: -(2**24), INT32: -(2**30)}
ROUNDS = 3  # a loss may be a matter of timing; but for drivers that have been run, start-up counts for more


def check_transfers(context: Context) -> None:
    """A driver that loses uploads gets a second chance, in which each waits for the GPU to finish."""
    formats = [FLOAT32, INT32, BYTES, *[FLOAT16] * (context.limits.float_bits >= 16)]
    rounds = 1 if context.limits.family.timed else ROUNDS
    for waits in dict.fromkeys([context.waits_to_upload, True]):
        context.waits_to_upload = waits
        if not context.checks_results or all(_survive(context, formats) for _ in range(rounds)):
            return
    raise DeviceError(f"{context.renderer} does not give back what is uploaded to it. Update the driver.")


def _survive(context: Context, formats: list[Format]) -> bool:
    """Zink loses uploads when, as for a plan, several textures are made after a flush and only then filled."""
    context.raw.flush()
    textures = [Texture(context, Spec(WIDTH, HEIGHT, 1, format_)) for format_ in formats]
    # All values differ, and the wide ones need all their bits.
    sent = [np.arange(1, 4 * WIDTH * HEIGHT + 1) + OFFSETS.get(format_, 0) for format_ in formats]
    for texture, values in zip(textures, sent, strict=True):
        texture.write(values, WIDTH)
    return np.array_equal([texture.read(WIDTH, HEIGHT) for texture in textures], sent)
