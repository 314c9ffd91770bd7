"""Convolution in NumPy, with a form for each kind of layer.

A depthwise layer leaves the channels innermost in memory. Maps, pads and 1x1 layers keep that order, so a network of
such layers never transposes.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from pixelops.cpu.windows import padded
from pixelops.ops.core import result_shapes
from pixelops.ops.core.primitives import Widths
from pixelops.ops.core.views import Windows
from pixelops.support.tensor import Shape

# Patches are unfolded a block at a time. These count the elements of a block.
CACHED = 1 << 17  # what stays in a processor's second-level cache
LARGEST = 1 << 23
FEWEST_POSITIONS = 512  # with fewer columns, BLAS spends its time rearranging the weights
FEWEST_FILTERS = 32  # and with fewer rows, rearranging the patches
MANY_FILTERS = 64  # with more, unfolding is little of the work
FEWEST_DEPTHWISE = 8  # channels, for them to make a good inner loop
LONG_VECTOR = 128
LONG_LINE = 96  # pixels, for one line of a result to repay a matrix product of its own


def conv(x: np.ndarray, w: np.ndarray, windows: Windows, pads: Widths, group: int) -> np.ndarray:
    if not x.size or not w.size:
        return np.zeros(result_shapes.conv(x.shape, len(w), windows, pads), x.dtype)
    if group == len(w) == x.shape[1] >= FEWEST_DEPTHWISE and len(pads) == 2:
        return depthwise(x, w, windows, pads)
    if group == math.prod(windows.size) == 1:
        x = padded(x, pads)
        return pointwise(x if max(windows.strides) == 1 else windows.numpy(x).squeeze(tuple(range(-len(pads), 0))), w)
    x = padded(np.ascontiguousarray(x), pads)
    narrow = len(w) < FEWEST_FILTERS and 2 * len(w) <= x.shape[1]
    if narrow and group == windows.strides[0] == 1 and 1 < windows.size[0] <= windows.spans[0] <= x.shape[2] // 4:
        return by_rows(x, w, windows)
    overlapping = len(pads) == 2 and windows.dilations[0] == 1 and windows.size[0] > windows.strides[0]
    columns = windows.positions(x.shape)[-1]
    if overlapping and len(w) <= MANY_FILTERS * group and LONG_LINE <= columns <= LARGEST // (8 * w[0].size):
        return by_lines(x, w, windows, group)
    return unfolded(x, w, windows, group)


def pointwise(x: np.ndarray, w: np.ndarray) -> np.ndarray:
    """One matrix product, which leaves the channels where they were in memory."""
    columns, rows = x.reshape(*x.shape[:2], -1), np.ascontiguousarray(w).reshape(w.shape[:2])
    if columns.strides[1] == x.itemsize:
        y = (np.ascontiguousarray(columns.mT) @ rows.T).mT
    else:
        y = rows @ np.ascontiguousarray(columns)
    return y.reshape(len(x), len(w), *x.shape[2:])


def channels_last(x: np.ndarray) -> np.ndarray:
    """The same array, with its channels innermost in memory."""
    return np.ascontiguousarray(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)


def depthwise(x: np.ndarray, w: np.ndarray, windows: Windows, pads: Widths) -> np.ndarray:
    """Unless a pixel alone is a long vector, a stride is dealt out into phases that have none."""
    x = padded(channels_last(x), pads)
    (down, across), dilation = windows.strides, windows.dilations[1]
    if across == 1 or len(w) >= LONG_VECTOR:
        return vector_sums(x, w, windows)
    columns = windows.positions(x.shape)[1]

    def phase(first: int) -> np.ndarray:
        taps = w[..., first::across]
        unstrided = Windows(taps.shape[2:], (down, 1), windows.dilations)
        reached = x[..., first * dilation :: across][..., : columns + unstrided.spans[1] - 1]
        return vector_sums(channels_last(reached), taps, unstrided)

    return functools.reduce(operator.iadd, map(phase, range(min(across, windows.size[1]))))


def vector_sums(x: np.ndarray, w: np.ndarray, windows: Windows) -> np.ndarray:
    """With the channels innermost, `einsum` multiplies and adds whole vectors, and nothing is unfolded."""
    patches = windows.numpy(x).transpose(0, 2, 4, 5, 3, 1)
    batch, rows, height, width, columns, channels = patches.shape
    together = columns if windows.strides[1] == 1 else 1  # neighbouring pixels make one longer vector
    weights = np.repeat(w.transpose(2, 3, 1, 0), together, 2).reshape(height, width, -1)
    y = np.einsum("nyijxc,ijc->nyxc", patches.reshape(batch, rows, height, width, -1, together * channels), weights)
    return y.reshape(batch, rows, columns, channels).transpose(0, 3, 1, 2)


def by_rows(x: np.ndarray, w: np.ndarray, windows: Windows) -> np.ndarray:
    """With few filters, each row of each is a filter of its own. There is less to unfold, and then rows to add up."""
    height, dilation = windows.size[0], windows.dilations[0]
    rows = np.moveaxis(w, 2, 0).reshape(height * len(w), w.shape[1], 1, *w.shape[3:])
    flat = Windows((1, *windows.size[1:]), windows.strides, windows.dilations)
    y = np.empty((len(x), len(w), *windows.positions(x.shape)), x.dtype)
    overlap = windows.spans[0] - 1
    band = max(8 * CACHED // (height * y[:, :, 0].size), 16 * overlap)
    for top in range(0, y.shape[2], band):
        parts = unfolded(x[:, :, top : top + band + overlap], rows, flat, 1)
        target = y[:, :, top : top + band]
        taps = enumerate(np.split(parts, height, 1))
        shares = (part[:, :, tap * dilation :][:, :, : target.shape[2]] for tap, part in taps)
        np.add(next(shares), next(shares), out=target)
        for share in shares:
            target += share
    return y


def by_lines(x: np.ndarray, w: np.ndarray, windows: Windows, group: int) -> np.ndarray:
    """Each line of a picture is unfolded once. Laid one after another, any few of them are the patches of a line."""
    (height, width), down, (lines, columns) = windows.size, windows.strides[0], windows.positions(x.shape)
    across = Windows((width,), windows.strides[1:], windows.dilations[1:])
    sources = across.numpy(x.reshape(len(x), group, -1, *x.shape[2:])).transpose(0, 1, 3, 2, 5, 4)
    rows, depth = w.swapaxes(1, 2).reshape(group, 1, len(w) // group, -1), w.shape[1] * width
    neighbours = Windows((height * depth, columns), (down * depth, 1), (1, 1))
    y = np.empty((len(x), group, len(w) // group, lines, columns), x.dtype)
    limit = max(4 * CACHED // (down * depth * columns), 4 * height)
    for items, groups, band in blocks((len(x), group, lines), limit):
        spread = np.ascontiguousarray(sources[items, groups, band.start * down : (band.stop - 1) * down + height])
        patches = neighbours.numpy(spread.reshape(*spread.shape[:2], -1, columns)).squeeze(3)
        np.matmul(rows[groups], patches, out=y[items, groups, :, band].swapaxes(2, 3))
    return y.reshape(len(x), len(w), lines, columns)


def unfolded(x: np.ndarray, w: np.ndarray, windows: Windows, group: int) -> np.ndarray:
    """Any layer, as matrix products with copies of its patches."""
    rank = x.ndim - 2
    batch, depth, spatial = len(x), math.prod(w.shape[1:]), windows.positions(x.shape)
    rows = np.ascontiguousarray(w).reshape(group, -1, depth)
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


def blocks(shape: Shape, limit: int) -> Iterator[tuple[slice, ...]]:
    """Cover `shape` with even boxes of `limit` elements or a little more, each of them one run in row-major order."""
    cuts = []
    for axis, size in enumerate(shape):
        count = max(1, min(size, math.prod(shape[axis:]) // max(limit, 1)))
        cuts.append([slice(size * at // count, size * (at + 1) // count) for at in range(count)])
    return itertools.product(*cuts)
