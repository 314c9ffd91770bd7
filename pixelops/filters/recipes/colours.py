"""The colours and alpha of NCHW float32 pictures in 0..1. All of this runs on the ops' device."""

from __future__ import annotations

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.support.tensor import Tensor, constant

LUMA_WEIGHTS = constant(np.reshape([0.299, 0.587, 0.114], (1, 3, 1, 1)), np.float32)  # BT.601, as in JPEG
SPREAD = 6  # pixels
# The nearest pixels count most. Products of two of these, and their sums, stay within float16.
NEARNESS = 30 * 0.35 ** np.abs(np.arange(-SPREAD, SPREAD + 1))


def split_alpha(ops: CPUOps, nchw: Tensor) -> tuple[Tensor, Tensor | None]:
    if nchw.shape[1] % 2:
        return nchw, None
    return ops.slice(nchw, [0], [-1], [1]), ops.slice(nchw, [-1], [4], [1])


def join_alpha(ops: CPUOps, colours: Tensor, alpha: Tensor | None) -> Tensor:
    return colours if alpha is None else ops.concat(colours, alpha, axis=1)


def swap_red_and_blue(ops: CPUOps, colours: Tensor) -> Tensor:
    """RGB to BGR, and back. Grey and alpha stay as they are."""
    colours, alpha = split_alpha(ops, colours)
    return join_alpha(ops, ops.slice(colours, [-1], [-4], [1], [-1]) if colours.shape[1] == 3 else colours, alpha)


def rescaled(ops: CPUOps, nchw: Tensor, gain: np.ndarray, offset: np.ndarray) -> Tensor:
    nchw = ops.mul(nchw, constant(gain)) if (gain != 1).any() else nchw
    return ops.add(nchw, constant(offset)) if offset.any() else nchw


def luma(ops: CPUOps, nchw: Tensor) -> Tensor:
    return nchw if nchw.shape[1] == 1 else ops.reduce_sum(ops.mul(nchw, LUMA_WEIGHTS), [1])


def spread_colours(ops: CPUOps, colours: Tensor, alpha: Tensor) -> Tensor:
    """Give invisible pixels the colours of visible ones nearby. They are often black, which would leave a fringe."""
    channels = colours.shape[1] + 1
    near = ops.mul(ops.pad(colours, [0, 1], 1.0, [1]), ops.sign(alpha))
    for shape, pads in (((1, -1), [0, SPREAD] * 2), ((-1, 1), [SPREAD, 0] * 2)):
        weights = constant(np.tile(NEARNESS.reshape(shape), (channels, 1, 1, 1)), np.float32)
        near = ops.conv(near, weights, group=channels, pads=pads)
    total, weight = ops.slice(near, [0], [-1], [1]), ops.slice(near, [-1], [4], [1])
    return ops.where(ops.or_(ops.greater(alpha, 0.0), ops.equal(weight, 0.0)), colours, ops.div(total, weight))
