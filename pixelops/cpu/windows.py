"""Convolution and pooling in NumPy."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pixelops.ops.primitives import Widths
from pixelops.ops.views import Windows
from pixelops.tensor import Shape

# Patches are unfolded a block at a time. These count the elements of a block.
CACHED = 1 << 17  # what stays in a processor's second-level cache
LARGEST = 1 << 23
FEWEST_POSITIONS = 512  # with fewer columns, BLAS spends its time rearranging the weights


def padded(x: np.ndarray, pads: Widths, value: Any) -> np.ndarray:
    if not any(map(any, pads)):
        return x
    spatial = list(zip(x.shape[2:], pads, strict=True))
    y = np.full((*x.shape[:2], *(size + sum(width) for size, width in spatial)), value, x.dtype)
    inside: Any = (..., *(slice(before, before + size) for size, (before, _) in spatial))
    y[inside] = x
    return y


def blocks(shape: Shape, limit: int) -> Iterator[tuple[slice, ...]]:
    """Cover `shape` with boxes of at most `limit` elements, each of them one run in row-major order."""
    sides = [max(1, min(size, limit // math.prod(shape[axis + 1 :]))) for axis, size in enumerate(shape)]
    axes = zip(shape, sides, strict=True)
    return itertools.product(*([slice(at, at + side) for at in range(0, size, side)] for size, side in axes))


def conv(x: np.ndarray, w: np.ndarray, windows: Windows, pads: Widths, group: int) -> np.ndarray:
    if w.shape[1] > 1 or len(pads) != 2 or windows.strides != (1, 1):
        return unfolded_conv(padded(x, pads, 0), w, windows, group)
    # With one input channel to a group, unfolding is most of the work. Letting each row run on into the next
    # makes it one long copy for each tap, and the columns that this adds are dropped.
    (top, bottom), sides = pads
    x, overlap = padded(x, ((top, bottom + 1), sides), 0), windows.spans[1] - 1
    shape = (*x.shape[:2], x.shape[2] - 1, x.shape[3] + overlap)
    y = unfolded_conv(np.lib.stride_tricks.as_strided(x, shape, x.strides), w, windows, group)
    return y[..., : x.shape[3] - overlap]


def unfolded_conv(x: np.ndarray, w: np.ndarray, windows: Windows, group: int) -> np.ndarray:
    rank = x.ndim - 2
    batch, depth, spatial = len(x), math.prod(w.shape[1:]), windows.positions(x.shape)
    if not x.size or not w.size:
        return np.zeros((batch, len(w), *spatial), x.dtype)
    rows = np.ascontiguousarray(w).reshape(group, -1, depth)
    if spatial == x.shape[2:] and depth == w.shape[1]:  # the patches are the input itself
        columns = np.ascontiguousarray(x).reshape(batch, group, depth, -1)
        return (rows @ columns).reshape(batch, len(w), *spatial)
    patches = windows.numpy(x.reshape(batch, group, -1, *x.shape[2:]))
    patches = np.moveaxis(patches, range(3, 3 + rank), range(-rank, 0))  # (batch, group, channel, *taps, *spatial)
    y = np.empty((batch, group, rows.shape[1], *spatial), x.dtype)
    limit = min(max(CACHED // depth, FEWEST_POSITIONS), LARGEST // depth)
    for items, groups, *place in blocks((batch, group, *spatial), limit):
        block: Any = (items, groups, ..., *place)
        target = y[block]
        columns = patches[block].reshape(*target.shape[:2], depth, -1)
        np.matmul(rows[groups], np.ascontiguousarray(columns), out=target.reshape(*target.shape[:3], -1))
    return y.reshape(batch, len(w), *spatial)


def pool(combine: np.ufunc, start: Any, x: np.ndarray, windows: Windows, pads: Widths) -> np.ndarray:
    """One axis at a time, which takes the sum of the window's sides in passes, not their product."""
    x = padded(x, pads, start)
    for axis, count in enumerate(windows.positions(x.shape)):
        stride, dilation = windows.strides[axis], windows.dilations[axis]
        line = np.moveaxis(x, axis + 2, 0)
        first, *others = (line[tap * dilation :: stride][:count] for tap in range(windows.size[axis]))
        total = combine(first, others.pop()) if others else first
        for other in others:
            combine(total, other, out=total)
        x = np.moveaxis(total, 0, axis + 2)
    return x
