"""Which axis of a tensor to pack four to a texel."""

from __future__ import annotations

import math

from pixelops.ops.core.views import Expand, Pad, Permute, Repeat, Reshape, Slice, View, is_padded
from pixelops.support.sizes import most, same, typical
from pixelops.support.tensor import Shape


def default_axis(shape: Shape) -> int:
    """The channels of a picture, or else the last axis that nearly fills a texel."""
    if len(shape) >= 4 and typical(shape[1]) >= 3:
        return 1
    return max(range(len(shape)), key=lambda axis: (min(typical(shape[axis]), 3), axis), default=0)


def axis_after(view: View, source: Shape, axis: int) -> int | None:
    """Where a packed axis ends up, provided that the view keeps the four lanes of each texel together."""
    match view:
        case Permute(order):
            return order.index(axis)
        case Expand(shape):
            moved = axis + len(shape) - len(source)
            return moved if same(shape[moved], source[axis]) else None
        case Slice(ranges):
            return axis if ranges[axis].step == 1 and same(ranges[axis].start % 4, 0) else None
        case Repeat(factors):
            return axis if same(factors[axis], 1) else None
        case Pad(widths):
            return None if is_padded(widths[axis]) else axis
        case Reshape(shape):
            return _axis_after_reshape(source, shape, axis)
    return axis if axis < len(source) - len(view.size) else None


def _axis_after_reshape(source: Shape, shape: Shape, axis: int) -> int | None:
    stride = math.prod(source[axis + 1 :])
    for moved, size in enumerate(shape):
        whole_texels = same((size % 4, source[axis] % 4), (0, 0))
        if (
            same(math.prod(shape[moved + 1 :]), stride)
            and most(size) > 1
            and (same(size, source[axis]) or whole_texels)
        ):
            return moved
    return None
