"""Conv and ConvTranspose."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from pixelops import limits
from pixelops.ops.core.arguments import check_kind, check_rank, common_dtype
from pixelops.ops.core.registry import operator
from pixelops.ops.core.views import Windows
from pixelops.ops.standard import geometry
from pixelops.ops.standard.elementwise import ADD
from pixelops.ops.standard.geometry import AutoPad, Sizes
from pixelops.ops.standard.movement import Movement, blank
from pixelops.support.errors import InputError
from pixelops.support.sizes import Positions, counted, length_of, span
from pixelops.support.tensor import Tensor


def check_weights(what: str, x: Tensor, w: Tensor, kernel_shape: Sizes) -> None:
    check_rank(what, x, 3)
    check_rank(f"{what}'s weight", w, x.ndim, x.ndim)
    check_kind(what, common_dtype(what, (x, w)), "fiu")
    if kernel_shape and tuple(kernel_shape) != w.shape[2:]:
        raise InputError(f"{what}'s kernel_shape {list(kernel_shape)} does not match weights of shape {w.shape}.")


def check_channels(what: str, x: Tensor, w: Tensor, group: int, expected: int) -> None:
    if group < 1 or w.shape[0] % group:
        raise InputError(f"{what} cannot divide weights of shape {w.shape} into {group} groups.")
    if x.shape[1] != expected:
        raise InputError(f"{what} with weights of shape {w.shape} expects {expected} channels, not shape {x.shape}.")


class Convolution(Movement):
    @operator("Conv")
    def conv(
        self,
        x: Tensor,
        w: Tensor,
        b: Tensor | None = None,
        *,
        auto_pad: AutoPad = "NOTSET",
        dilations: Sizes = None,
        group: int = 1,
        kernel_shape: Sizes = None,
        pads: Sizes = None,
        strides: Sizes = None,
    ) -> Tensor:
        check_weights("Conv", x, w, kernel_shape)
        check_channels("Conv", x, w, group, w.shape[1] * group)
        where = geometry.sliding("Conv", x.shape[2:], w.shape[2:], strides, dilations, pads, auto_pad=auto_pad)
        return self._add_bias(self._conv(x, w, where.windows, where.pads, group), b)

    @operator("ConvTranspose")
    def conv_transpose(
        self,
        x: Tensor,
        w: Tensor,
        b: Tensor | None = None,
        *,
        auto_pad: AutoPad = "NOTSET",
        dilations: Sizes = None,
        group: int = 1,
        kernel_shape: Sizes = None,
        output_padding: Sizes = None,
        output_shape: Sizes = None,
        pads: Sizes = None,
        strides: Sizes = None,
    ) -> Tensor:
        """Input `i` reaches position `i * stride + tap * dilation` of the uncropped result.

        The positions that leave one remainder by the stride, a phase, are a convolution with some of the taps.
        """
        check_weights("ConvTranspose", x, w, kernel_shape)
        windows = geometry.windows_of(x.shape[2:], w.shape[2:], strides, dilations)
        check_channels("ConvTranspose", x, w, group, w.shape[0])
        kept = kept_positions(x.shape[2:], windows, auto_pad, pads, output_padding, output_shape)
        limits.check("PIECES", math.prod(windows.strides), "phases")
        limits.check_size((x.shape[0], w.shape[1] * group, *(at.stop - at.start for at in kept)))
        cells = [
            span(at.start // step, (at.stop - 1) // step + 1) for at, step in zip(kept, windows.strides, strict=True)
        ]
        axes = zip(windows.size, windows.strides, windows.dilations, strict=True)
        if all(size % stride == 0 and 1 in (stride, dilation) for size, stride, dilation in axes):
            y = self._interleave(self._all_phases(x, w, windows, group, cells), windows.strides, "CRD")
        else:
            phases = itertools.product(*map(range, windows.strides))
            parts = [self._one_phase(x, w, windows, group, cells, phase) for phase in phases]
            y = self._interleave(self.concat(*parts, axis=1), windows.strides, "DCR")
        starts = [at.start % step for at, step in zip(kept, windows.strides, strict=True)]
        crop = {axis + 2: counted(start, length_of(kept[axis])) for axis, start in enumerate(starts)}
        return self._add_bias(self._slice(y, crop), b)

    def _add_bias(self, y: Tensor, bias: Tensor | None) -> Tensor:
        if bias is None:
            return y
        dtype = common_dtype("A convolution with a bias", (y, bias))
        return self._map(ADD, [y, self._per_channel("The bias", bias, y)], dtype)

    def _all_phases(self, x: Tensor, w: Tensor, windows: Windows, group: int, cells: Sequence[Positions]) -> Tensor:
        """When every phase has the same taps, the phases are further output channels of one convolution."""
        rank = len(cells)
        taps = [size // stride for size, stride in zip(windows.size, windows.strides, strict=True)]
        split = self._reshape(w, (*w.shape[:2], *itertools.chain(*zip(taps, windows.strides, strict=True))))
        split = self._permute(split, (0, 1, *range(3, 2 + 2 * rank, 2), *range(2, 2 + 2 * rank, 2)))
        stacked = self._reshape(split, (w.shape[0], w.shape[1] * math.prod(windows.strides), *taps))
        lags = [range(0, count * step, step) for count, step in zip(taps, windows.dilations, strict=True)]
        return self._spread(x, stacked, group, cells, lags)

    def _one_phase(
        self, x: Tensor, w: Tensor, windows: Windows, group: int, cells: Sequence[Positions], phase: Sequence[int]
    ) -> Tensor:
        taps, lags = {}, []
        for axis, (size, stride, dilation) in enumerate(
            zip(windows.size, windows.strides, windows.dilations, strict=True)
        ):
            reaching = [tap for tap in range(size) if tap * dilation % stride == phase[axis]]
            if not reaching:
                return self._expand(blank(x.dtype), (x.shape[0], w.shape[1] * group, *map(length_of, cells)))
            first, last, common = reaching[0], reaching[-1], math.gcd(stride, dilation)
            taps[axis + 2] = range(first, last + 1, stride // common)
            lags.append(range(first * dilation // stride, last * dilation // stride + 1, dilation // common))
        return self._spread(x, self._slice(w, taps), group, cells, lags)

    def _spread(self, x: Tensor, w: Tensor, group: int, cells: Sequence[Positions], lags: Sequence[range]) -> Tensor:
        """`y[cell] = sum(x[cell - lag] * w[tap])` along each axis, with `w` in ConvTranspose's layout."""
        inputs, outputs, *size = w.shape
        flipped = self._slice(w, {axis: range(count)[::-1] for axis, count in enumerate(size, 2)})
        grouped = self._reshape(flipped, (group, inputs // group, outputs, *size))
        swapped = self._permute(grouped, (0, 2, 1, *range(3, grouped.ndim)))
        weights = self._reshape(swapped, (group * outputs, inputs // group, *size))
        axes = zip(x.shape[2:], cells, lags, strict=True)
        x, pads = self._crop(x, tuple((lag[-1] - at.start, at.stop - lag[0] - length) for length, at, lag in axes))
        return self._conv(
            x, weights, Windows(tuple(size), (1,) * len(size), tuple(lag.step for lag in lags)), pads, group
        )


def kept_positions(
    spatial: Sequence[int], windows: Windows, auto_pad: str, pads: Sizes, output_padding: Sizes, output_shape: Sizes
) -> list[Positions]:
    """The part of ConvTranspose's uncropped result that is its output, for each axis."""
    rank = len(spatial)
    extras = geometry.per_axis("output_padding", output_padding, rank, 0)
    axes = zip(spatial, windows.strides, windows.spans, extras, strict=True)
    full = [(size - 1) * stride + reach + extra for size, stride, reach, extra in axes]
    if output_shape:
        sizes = geometry.per_axis("output_shape", output_shape[-rank:], rank, 1)
        starts = [geometry.halves(max(whole - size, 0), auto_pad)[0] for whole, size in zip(full, sizes, strict=True)]
        kept = [counted(start, size) for start, size in zip(starts, sizes, strict=True)]
    else:
        widths = geometry.paired(pads if auto_pad == "NOTSET" else None, rank)
        if auto_pad.startswith("SAME"):
            totals = [whole - size * stride for whole, size, stride in zip(full, spatial, windows.strides, strict=True)]
            widths = tuple(geometry.halves(max(total, 0), auto_pad) for total in totals)
        kept = [span(before, whole - after) for whole, (before, after) in zip(full, widths, strict=True)]
    if any(length_of(at) < 1 for at in kept):
        raise InputError(f"ConvTranspose's pads leave nothing of an output of size {full}.")
    return kept
