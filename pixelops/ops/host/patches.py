"""Sliding windows that read from, or write to, positions that the data decides or that overlap."""

from __future__ import annotations

import itertools
import math

import numpy as np

from pixelops.ops.core import result_shapes
from pixelops.ops.core.arguments import check_kind, expect_shape, require, wide
from pixelops.ops.core.primitives import Primitives
from pixelops.ops.core.registry import host_operator
from pixelops.ops.host.arrays import Array, floats, positions, zeros
from pixelops.ops.host.scatter import scattered
from pixelops.ops.standard import geometry
from pixelops.ops.standard.geometry import Sizes
from pixelops.support.tensor import Shape


def sampled(pixels: Array, at: Array) -> Array:
    """Interpolate `(items, *spatial, C)`, which has a border of zeros, at the points `(items, axes, points)`."""
    last = np.array(pixels.shape[1:-1], at.dtype)[:, None] - 1
    fraction, whole = np.modf(np.fmin(np.fmax(at, 0), last))
    weights, indices = np.stack([1 - fraction, fraction]), np.stack([whole, np.minimum(whole + 1, last)]).astype(int)
    items, total = np.arange(len(pixels))[:, None], np.zeros((len(at), at.shape[2], pixels.shape[-1]), pixels.dtype)
    for sides in itertools.product((0, 1), repeat=len(last)):
        corner = sides, slice(None), range(len(last))
        total += pixels[(items, *indices[corner])] * weights[corner].prod(0)[..., None]
    return total


def sizes_in(name: str, sizes: Array, count: int) -> Shape:
    expect_shape(name, sizes, count)
    require(sizes.dtype.kind in "iu", f"Expected integers for {name}, not {sizes.dtype}.")
    return geometry.per_axis(name, sizes.tolist(), count, 0)


class Patches(Primitives):
    @host_operator("Col2Im")
    def col2im(
        self,
        input: Array,
        image_shape: Array,
        block_shape: Array,
        *,
        dilations: Sizes = None,
        pads: Sizes = None,
        strides: Sizes = None,
    ) -> Array:
        """Add each column, a window of every channel, back into a picture."""
        expect_shape("input", input, "N", "C * window", "windows")
        check_kind("Col2Im", input.dtype, "fiu")
        rank = max(image_shape.size, 1)
        spatial, block = sizes_in("image_shape", image_shape, rank), sizes_in("block_shape", block_shape, rank)
        windows, _, widths, places = geometry.sliding("Col2Im", spatial, block, strides, dilations, pads)
        channels = input.shape[1] // math.prod(windows.size)
        expect_shape("input", input, len(input), channels * math.prod(windows.size), math.prod(places))
        columns = wide(input).reshape(len(input), channels, *windows.size, *places)
        y = zeros((len(input), channels, *result_shapes.padded(spatial, widths)), columns.dtype)
        planes = slice(None), slice(None)
        for tap in np.ndindex(windows.size):
            axes = zip(np.multiply(tap, windows.dilations), places, windows.strides, strict=True)
            y[(*planes, *(slice(at, at + n * step, step) for at, n, step in axes))] += columns[planes + tap]
        inside = (slice(before, before + size) for (before, _), size in zip(widths, spatial, strict=True))
        return y[(*planes, *inside)].astype(input.dtype)

    @host_operator("MaxUnpool")
    def max_unpool(
        self,
        x: Array,
        i: Array,
        output_shape: Array | None = None,
        *,
        kernel_shape: list[int],
        pads: Sizes = None,
        strides: Sizes = None,
    ) -> Array:
        """Zeros, but for `x` at the flat indices that `max_pool` gave."""
        require(x.ndim > 2, f"Expected a batch, channels and at least one more axis, not shape {x.shape}.")
        expect_shape("the indices", i, *x.shape)
        if output_shape is None:
            windows = geometry.windows_of(x.shape[2:], kernel_shape, strides, None)
            axes = zip(x.shape[2:], windows.strides, windows.size, geometry.paired(pads, x.ndim - 2), strict=True)
            output_shape = np.array([*x.shape[:2], *((n - 1) * step + size - sum(pad) for n, step, size, pad in axes)])
        y = zeros(sizes_in("the output shape", output_shape, x.ndim), x.dtype)
        return scattered(y.ravel(), positions(i, y.size, from_end=False).ravel(), x.ravel(), "none").reshape(y.shape)

    @host_operator("DeformConv")
    def deform_conv(
        self,
        x: Array,
        w: Array,
        offset: Array,
        b: Array | None = None,
        mask: Array | None = None,
        *,
        dilations: Sizes = None,
        group: int = 1,
        kernel_shape: Sizes = None,
        offset_group: int = 1,
        pads: Sizes = None,
        strides: Sizes = None,
    ) -> Array:
        """A convolution whose taps are moved by `offset`, interpolated, and weighted by `mask`."""
        require(x.ndim == w.ndim > 2, f"Expected x and w of one rank, 3 or more, not {x.shape} and {w.shape}.")
        (batch, channels), spatial, rank = x.shape[:2], x.shape[2:], x.ndim - 2
        require(
            min(group, offset_group) > 0 and not any((channels % group, len(w) % group, channels % offset_group)),
            f"{channels} inputs and {len(w)} outputs do not fill {group} groups and {offset_group} offset groups.",
        )
        expect_shape("w", w, len(w), channels // group, *(kernel_shape or w.shape[2:]))
        windows, _, widths, places = geometry.sliding("DeformConv", spatial, w.shape[2:], strides, dilations, pads)
        taps, points, items = math.prod(windows.size), math.prod(places), batch * offset_group
        expect_shape("offset", offset, batch, offset_group * taps * rank, *places)
        expect_shape("mask", mask, batch, offset_group * taps, *places)
        expect_shape("b", b, len(w))

        grouped = np.moveaxis(floats(x).reshape(items, channels // offset_group, *spatial), 1, -1)
        pixels = np.pad(grouped, [(0, 0), *[(1, 1)] * rank, (0, 0)])
        starts = np.indices(places).reshape(rank, points).T * windows.strides + [1 - before for before, _ in widths]
        offsets = wide(offset).reshape(items, taps, rank, points)
        filters = wide(w).reshape(group, len(w) // group, channels // group, taps)
        y = zeros((batch, group, len(w) // group, points), pixels.dtype)
        for index, tap in enumerate(np.ndindex(windows.size)):  # a tap at a time, to keep the columns small
            at = (starts + np.multiply(tap, windows.dilations)).T.astype(pixels.dtype)
            values = sampled(pixels, at + offsets[:, index])
            if mask is not None:
                values *= mask.reshape(items, taps, points, 1)[:, index]
            y += filters[..., index].copy() @ values.swapaxes(1, 2).reshape(batch, group, channels // group, points)
        biased = y if b is None else y + wide(b).reshape(group, -1, 1)
        return biased.reshape(batch, len(w), *places).astype(x.dtype)
