"""Pools, over windows and over whole pictures."""

from __future__ import annotations

import math

import numpy as np

from pixelops import limits
from pixelops.ops.core import result_shapes
from pixelops.ops.core.arguments import INT32, INT64, Flag, along, check_float, check_kind, check_rank
from pixelops.ops.core.primitives import Widths
from pixelops.ops.core.registry import operator
from pixelops.ops.core.tables import Table, table_maker
from pixelops.ops.core.views import Windows, is_padded
from pixelops.ops.standard import geometry
from pixelops.ops.standard.geometry import AutoPad, Sizes
from pixelops.ops.standard.reductions import Reductions
from pixelops.support.errors import InputError
from pixelops.support.sizes import same
from pixelops.support.tensor import Tensor, constant


def layout(
    what: str, x: Tensor, kernel: Sizes, strides: Sizes, dilations: Sizes, pads: Sizes, auto_pad: str, ceil_mode: int
) -> tuple[Windows, Widths, Widths]:
    """The windows, the pads asked for, and the pads that hold every window."""
    check_rank(what, x, 3)
    check_kind(what, x.dtype, "fiub")
    lists = kernel, strides, dilations, pads
    windows, asked, needed, sizes = geometry.sliding(what, x.shape[2:], *lists, auto_pad=auto_pad, ceil_mode=ceil_mode)
    limits.check_size(result_shapes.padded(x.shape, needed))
    limits.check_work((*x.shape[:2], *sizes), math.prod(windows.size))
    return windows, asked, needed


@table_maker
def window_shares(count: int, low: int, high: int, size: int, stride: int, dilation: int) -> np.ndarray:
    """For each window along an axis, one over the number of its taps that lie in `low..high`."""
    first, end = ((-((np.arange(count) * stride - edge) // dilation)).clip(0, size) for edge in (low, high))
    return 1 / np.maximum(end - first, 1)


def spatial_axes(what: str, x: Tensor) -> range:
    check_rank(what, x, 2)
    check_kind(what, x.dtype, "fiub")
    return range(2, x.ndim)


class Pooling(Reductions):
    @operator("MaxPool")
    def max_pool(
        self,
        x: Tensor,
        *,
        kernel_shape: Sizes,
        auto_pad: AutoPad = "NOTSET",
        ceil_mode: Flag = 0,
        dilations: Sizes = None,
        pads: Sizes = None,
        storage_order: Flag = 0,
        strides: Sizes = None,
        outputs: int = 1,
    ) -> Tensor | tuple[Tensor, Tensor]:
        windows, _, widths = layout("MaxPool", x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
        y = self._pool("max", x, windows, widths)
        return y if outputs == 1 else (y, self._pool_indices(x, y, windows, widths, storage_order))

    @operator("AveragePool", limits="with count_include_pad, no dilated window may overhang the pads")
    def average_pool(
        self,
        x: Tensor,
        *,
        kernel_shape: Sizes,
        auto_pad: AutoPad = "NOTSET",
        ceil_mode: Flag = 0,
        count_include_pad: Flag = 0,
        dilations: Sizes = None,
        pads: Sizes = None,
        strides: Sizes = None,
    ) -> Tensor:
        check_float("AveragePool", x)
        windows, asked, widths = layout("AveragePool", x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
        overhangs = (
            step > 1 and held[1] > given[1] for step, held, given in zip(windows.dilations, widths, asked, strict=True)
        )
        if ceil_mode and count_include_pad and any(overhangs):
            raise InputError(
                "ONNX's tests and onnxruntime disagree on whether count_include_pad counts the part of a dilated "
                "window that ceil_mode adds. Give that part as pads to count it, or set count_include_pad=0."
            )
        y = self._pool("sum", self._widen(x), windows, widths)
        if not ceil_mode and same(widths, asked) and (count_include_pad or not any(map(is_padded, asked))):
            return self._cast(self.mul(y, 1 / math.prod(windows.size)), x.dtype)
        for at, (before, after) in enumerate(asked):
            size, count = x.shape[at + 2], y.shape[at + 2]
            low, high = (0, before + size + after) if count_include_pad else (before, before + size)
            window = windows.size[at], windows.strides[at], windows.dilations[at]
            shares = Table(window_shares.__name__, (count, low, high, *window), along(at + 2, x.ndim, count), y.dtype)
            y = self.mul(y, self._table(shares))
        return self._cast(y, x.dtype)

    @operator("LpPool")
    def lp_pool(
        self,
        x: Tensor,
        *,
        kernel_shape: Sizes,
        auto_pad: AutoPad = "NOTSET",
        ceil_mode: Flag = 0,
        dilations: Sizes = None,
        p: int = 2,
        pads: Sizes = None,
        strides: Sizes = None,
    ) -> Tensor:
        check_float("LpPool", x)
        windows, _, widths = layout("LpPool", x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
        return self._cast(self._norm(self._widen(x), p, lambda y: self._pool("sum", y, windows, widths)), x.dtype)

    @operator("GlobalAveragePool")
    def global_average_pool(self, x: Tensor) -> Tensor:
        check_float("GlobalAveragePool", x)
        return self._cast(self._mean(self._widen(x), spatial_axes("GlobalAveragePool", x)), x.dtype)

    @operator("GlobalMaxPool")
    def global_max_pool(self, x: Tensor) -> Tensor:
        return self._over("max", x, spatial_axes("GlobalMaxPool", x))

    @operator("GlobalLpPool")
    def global_lp_pool(self, x: Tensor, *, p: int = 2) -> Tensor:
        check_float("GlobalLpPool", x)
        axes = spatial_axes("GlobalLpPool", x)
        return self._cast(self._norm(self._widen(x), p, lambda powers: self._over("sum", powers, axes)), x.dtype)

    def _pool_indices(self, x: Tensor, y: Tensor, windows: Windows, pads: Widths, column_major: int) -> Tensor:
        """Where in the flattened `x` each window first reaches its maximum `y`."""
        spatial, plane = x.shape[2:], math.prod(x.shape[2:])
        dtype = INT32 if x.size < 2**31 else INT64
        places = np.arange(plane, dtype=dtype)
        taps = self._view(self._pad(constant(places.reshape(spatial)), pads, value=plane - 1), windows)
        found = self._is_extreme(
            self._view(self._pad(x, pads), windows), self._reshape(y, y.shape + (1,) * len(spatial))
        )
        first = self._reshape(self._over("min", self.where(found, taps, plane - 1), range(x.ndim, found.ndim)), y.shape)
        if column_major:
            first = self._gather(constant(places.reshape(spatial, order="F").ravel()), first, 0, trusted=True)
        planes = np.arange(0, x.size, plane, dtype=dtype).reshape(x.shape[:2] + (1,) * len(spatial))
        return self._cast(self.add(first, constant(planes)), INT64)
