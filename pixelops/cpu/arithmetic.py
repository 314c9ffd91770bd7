"""Ways to call NumPy's arithmetic that keep it quiet and on its fast paths."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

BUFFERED = 512  # elements
FEW_ELEMENTS = 1 << 17  # below this, arranging a broadcast takes longer than it saves
LONGEST_PAIRWISE = 1 << 16  # NumPy 2.0 adds up the sums of its buffers one by one


@np.errstate(all="ignore")
def quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    """Overflow and NaN are results like any other. NumPy's buffer size is put back afterwards too."""
    return function(*arguments)


def broadcasting(function: Callable[..., Any], first: np.ndarray, *others: np.ndarray) -> Any:
    """NumPy broadcasts without copying only along runs of memory longer than its buffer. Call this `quietly`."""
    if first.size < FEW_ELEMENTS:
        return function(first, *others)
    np.setbufsize(BUFFERED)
    if first.ndim == 4 and first.strides[1] == first.itemsize and first.shape[1] < BUFFERED:
        others = tuple(for_a_row(x, *first.shape[1::2]) for x in others)
    return function(first, *others)


def for_a_row(x: np.ndarray, channels: int, width: int) -> np.ndarray:
    """If `x` has a value for each channel, those of a whole row of pixels with their channels innermost."""
    if x.shape not in ((channels, 1, 1), (1, channels, 1, 1)):
        return x
    return x.reshape(1, 1, channels).repeat(width, 1).transpose(2, 0, 1)


def sums_pairwise(x: np.ndarray, axes: Sequence[int]) -> bool:
    """NumPy does so only along a run of memory. Any other float32 total would drift."""
    first = x.ndim - len(axes)
    return x.flags.c_contiguous and min(axes, default=0) == first and math.prod(x.shape[first:]) <= LONGEST_PAIRWISE


def matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """NumPy would multiply each matrix of a batch alone, and have BLAS rearrange shared weights for each."""
    if a.ndim == 2 or math.prod(b.shape[:-2]) != 1:
        return a @ b
    rows = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
    return (rows @ b.reshape(b.shape[-2:])).reshape(*a.shape[:-1], b.shape[-1])
