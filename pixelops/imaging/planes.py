"""Work on planes: float32 tensors of shape (1, channels, height, width) in 0..1. All of it runs on the ops' device."""

from __future__ import annotations

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.tensor import Tensor, constant

LUMA_WEIGHTS = constant(np.reshape([0.299, 0.587, 0.114], (1, 3, 1, 1)), np.float32)  # BT.601, as in JPEG


def to_planes(ops: CPUOps, pixels: np.ndarray) -> Tensor:
    """Upload (height, width, channels) bytes or floats."""
    if pixels.dtype != np.uint8:
        return ops.transpose(ops.tensor(pixels[None].astype(np.float32)), perm=[0, 3, 1, 2])
    return ops.mul(ops.cast(ops.transpose(ops.tensor(pixels[None]), perm=[0, 3, 1, 2]), to=np.float32), 1 / 255)


def to_pixels(ops: CPUOps, planes: Tensor, dtype: np.dtype) -> np.ndarray:
    """Read back (height, width, channels) bytes or floats."""
    planes = ops.clip(planes, 0.0, 1.0)
    if dtype == np.uint8:
        planes = ops.cast(ops.round(ops.mul(planes, 255.0)), to=np.uint8)
    return ops.transpose(planes, perm=[0, 2, 3, 1]).numpy()[0].astype(dtype, copy=False)


def luma(ops: CPUOps, rgb: Tensor) -> Tensor:
    return ops.reduce_sum(ops.mul(rgb, LUMA_WEIGHTS), [1])


def enlarge(ops: CPUOps, planes: Tensor, scale: int) -> Tensor:
    """Bicubic resampling, with Pillow's kernel and borders."""
    if scale == 1:
        return planes
    scales = [1.0, 1.0, float(scale), float(scale)]
    return ops.resize(planes, None, scales, mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1)


def spread_colours(ops: CPUOps, colours: Tensor, alpha: Tensor) -> Tensor:
    """Give invisible pixels the colours of visible ones nearby. They are often black, which would leave a fringe."""
    known = ops.sign(alpha)
    for side in (3, 5, 7):  # six pixels in all, the nearest from their own neighbours
        near, total = (
            ops.average_pool(planes, kernel_shape=[side, side], pads=[side // 2] * 4)
            for planes in (known, ops.mul(colours, known))
        )
        reached = ops.sign(near)
        colours = ops.where(ops.greater(reached, known), ops.div(total, near), colours)
        known = reached
    return colours
