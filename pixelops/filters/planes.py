"""Work on planes: float32 tensors of shape (1, channels, height, width) in 0..1. All of it runs on the ops' device."""

from __future__ import annotations

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.stream import Stream
from pixelops.ops.standard.interpolation import Stretch
from pixelops.support.tensor import HostTensor, Shape, Tensor, constant

Pixels = np.ndarray | Stream  # (height, width, channels), in main memory
Picture = Tensor | Pixels  # or planes, on the device
Taps = tuple[np.ndarray, np.ndarray]

LUMA_WEIGHTS = constant(np.reshape([0.299, 0.587, 0.114], (1, 3, 1, 1)), np.float32)  # BT.601, as in JPEG
SPREAD = 6  # pixels
# The nearest pixels count most. Products of two of these, and their sums, stay within float16.
NEARNESS = 30 * 0.35 ** np.abs(np.arange(-SPREAD, SPREAD + 1))


def shape_of(picture: Picture) -> Shape:
    """Height, width and channels."""
    return picture.shape if picture.ndim == 3 else (*picture.shape[2:], picture.shape[1])


def as_tensor(picture: Picture) -> Tensor:
    """Planes as they are, or pixels ready for upload."""
    if isinstance(picture, Tensor):
        return picture
    return HostTensor(np.ascontiguousarray(picture, np.float32 if picture.dtype.kind == "f" else None))


def to_planes(ops: CPUOps, x: Tensor) -> Tensor:
    """Planes from pixels. Planes stay as they are."""
    if x.ndim == 4:
        return x
    planes = ops.cast(ops.unsqueeze(ops.transpose(x, perm=[2, 0, 1]), [0]), to=np.float32)
    return planes if x.dtype.kind == "f" else ops.mul(planes, 1 / np.iinfo(x.dtype).max)


def to_pixels(ops: CPUOps, planes: Tensor, dtype: np.dtype) -> Tensor:
    """Pixels of an integer `dtype`, or else of float32."""
    if dtype.kind != "f":
        planes = ops.cast(ops.round(ops.mul(planes, float(np.iinfo(dtype).max))), to=dtype)
    return ops.transpose(ops.squeeze(planes, [0]), perm=[1, 2, 0])


def split_alpha(ops: CPUOps, planes: Tensor) -> tuple[Tensor, Tensor | None]:
    if planes.shape[1] % 2:
        return planes, None
    return ops.slice(planes, [0], [-1], [1]), ops.slice(planes, [-1], [4], [1])


def join_alpha(ops: CPUOps, colours: Tensor, alpha: Tensor | None) -> Tensor:
    return colours if alpha is None else ops.concat(colours, alpha, axis=1)


def swap_red_and_blue(ops: CPUOps, colours: Tensor) -> Tensor:
    """RGB to BGR, and back. Grey stays as it is."""
    return ops.slice(colours, [-1], [-4], [1], [-1]) if colours.shape[1] == 3 else colours


def rescaled(ops: CPUOps, planes: Tensor, gain: np.ndarray, offset: np.ndarray) -> Tensor:
    planes = ops.mul(planes, constant(gain)) if (gain != 1).any() else planes
    return ops.add(planes, constant(offset)) if offset.any() else planes


def luma(ops: CPUOps, planes: Tensor) -> Tensor:
    return planes if planes.shape[1] == 1 else ops.reduce_sum(ops.mul(planes, LUMA_WEIGHTS), [1])


def bicubic(source: int, size: int, scale: float | None = None) -> Taps:
    """The indices and weights that resample an axis, with Pillow's kernel and borders."""
    if source == size:
        return np.arange(size, dtype=np.int32)[None], np.ones((1, size))
    return Stretch(source, size, scale or size / source).taps("half_pixel", -0.5, antialias=True, exclude_outside=True)


def resample(ops: CPUOps, planes: Tensor, rows: Taps, columns: Taps) -> Tensor:
    """Shrinking comes first and growing last, which keeps the step between them small."""
    for axis, (indices, weights) in sorted(
        {2: rows, 3: columns}.items(), key=lambda x: x[1][0].shape[1] / planes.shape[x[0]]
    ):
        if len(indices) > 1:
            planes = ops._blend(planes, axis, indices, weights)
    return planes


def spread_colours(ops: CPUOps, colours: Tensor, alpha: Tensor) -> Tensor:
    """Give invisible pixels the colours of visible ones nearby. They are often black, which would leave a fringe."""
    channels = colours.shape[1] + 1
    near = ops.mul(ops.pad(colours, [0, 1], 1.0, [1]), ops.sign(alpha))
    for shape, pads in (((1, -1), [0, SPREAD] * 2), ((-1, 1), [SPREAD, 0] * 2)):
        weights = constant(np.tile(NEARNESS.reshape(shape), (channels, 1, 1, 1)), np.float32)
        near = ops.conv(near, weights, group=channels, pads=pads)
    total, weight = ops.slice(near, [0], [-1], [1]), ops.slice(near, [-1], [4], [1])
    return ops.where(ops.or_(ops.greater(alpha, 0.0), ops.equal(weight, 0.0)), colours, ops.div(total, weight))
