"""A picture in either of its two forms: pixels in main memory, or an NCHW tensor on the device."""

from __future__ import annotations

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.tiling.lazy_pixels import LazyPixels
from pixelops.support.tensor import HostTensor, Shape, Tensor

Pixels = np.ndarray | LazyPixels  # (height, width, channels), in main memory
Raster = Tensor | Pixels  # or float32 of shape (1, channels, height, width) in 0..1, on the device

HOST = CPUOps()


def texture_bytes(*shapes: Shape) -> int:
    """Of these pictures as textures, at four floats a pixel."""
    return sum(16 * shape[0] * shape[1] for shape in shapes)


def shape_of(picture: Raster) -> Shape:
    """Height, width and channels."""
    return picture.shape if picture.ndim == 3 else (*picture.shape[2:], picture.shape[1])


def as_tensor(picture: Raster) -> Tensor:
    """A tensor as it is, or pixels ready for upload."""
    if isinstance(picture, Tensor):
        return picture
    return HostTensor(np.ascontiguousarray(picture, np.float32 if picture.dtype.kind == "f" else None))


def to_nchw(ops: CPUOps, x: Tensor) -> Tensor:
    """NCHW from pixels. What is NCHW already stays as it is."""
    if x.ndim == 4:
        return x
    nchw = ops.cast(ops.unsqueeze(ops.transpose(x, perm=[2, 0, 1]), [0]), to=np.float32)
    return nchw if x.dtype.kind == "f" else ops.mul(nchw, 1 / np.iinfo(x.dtype).max)


def to_pixels(ops: CPUOps, nchw: Tensor, dtype: np.dtype) -> Tensor:
    """Pixels of an integer `dtype`, or else of float32."""
    if dtype.kind != "f":
        nchw = ops.cast(ops.round(ops.mul(nchw, float(np.iinfo(dtype).max))), to=dtype)
    return ops.transpose(ops.squeeze(nchw, [0]), perm=[1, 2, 0])


def on_host(pixels: np.ndarray | None, size: Shape) -> Tensor:
    """A side picture as NCHW in main memory, at this height and width."""
    assert pixels is not None
    nchw = to_nchw(HOST, as_tensor(pixels))
    if pixels.shape[:2] == tuple(size):
        return nchw
    return HOST.resize(nchw, None, None, [*nchw.shape[:2], *size], mode="linear", antialias=1, exclude_outside=1)
