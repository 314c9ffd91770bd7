"""The shapes that primitives give, on any device. Views know their own."""

from __future__ import annotations

from collections.abc import Sequence

from pixelops.ops.core.arguments import broadcast
from pixelops.ops.core.primitives import Widths
from pixelops.ops.core.views import Windows
from pixelops.support.tensor import Shape


def padded(shape: Shape, pads: Widths) -> Shape:
    """`pads` are for the last axes."""
    kept = len(shape) - len(pads)
    return (*shape[:kept], *[size + sum(width) for size, width in zip(shape[kept:], pads, strict=True)])


def conv(x: Shape, channels: int, windows: Windows, pads: Widths) -> Shape:
    """Also of a pool."""
    return (x[0], channels, *windows.positions(padded(x, pads)))


def matmul(a: Shape, b: Shape) -> Shape:
    return (*broadcast("MatMul", a[:-2], b[:-2]), a[-2], b[-1])


def concat(parts: Sequence[Shape], axis: int) -> Shape:
    return (*parts[0][:axis], sum(part[axis] for part in parts), *parts[0][axis + 1 :])


def gather(x: Shape, indices: Shape, axis: int, along: bool) -> Shape:
    before, after = x[:axis], x[axis + 1 :]
    return broadcast("Gather", (*before, 1, *after), indices) if along else (*before, *indices, *after)
