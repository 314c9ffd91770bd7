"""Padding and pooling in NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np

from pixelops.ops.core.primitives import Widths
from pixelops.ops.core.views import Pad, Windows


def padded(x: np.ndarray, pads: Widths, value: Any = 0) -> np.ndarray:
    """`pads` are for the axes after the batch and the channels."""
    return Pad(((0, 0), (0, 0), *pads), value=value).numpy(x) if any(map(any, pads)) else x


def pool(combine: np.ufunc, start: Any, x: np.ndarray, windows: Windows, pads: Widths) -> np.ndarray:
    """One axis at a time, which takes the sum of the window's sides in passes, not their product."""
    x = padded(x, pads, start)
    for axis, count in enumerate(windows.positions(x.shape)):
        stride, dilation = windows.strides[axis], windows.dilations[axis]
        line = x.swapaxes(0, axis + 2)
        first, *others = (line[tap * dilation :: stride][:count] for tap in range(windows.size[axis]))
        total = combine(first, others.pop()) if others else first
        for other in others:
            combine(total, other, out=total)
        x = total.swapaxes(0, axis + 2)
    return x
