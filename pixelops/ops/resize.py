"""Resize and Upsample, one axis at a time, as gathers from tables made on the host."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Literal

import numpy as np

from pixelops import limits
from pixelops.errors import InputError
from pixelops.ops.arguments import along, axes_of
from pixelops.ops.interpolation import Mode, Rounding, Stretch, Transform
from pixelops.ops.reductions import Reductions
from pixelops.ops.registry import operator
from pixelops.ops.shapes import sizes_of
from pixelops.tensor import Tensor, constant

Policy = Literal["stretch", "not_larger", "not_smaller"]

FEW_TAPS = 4  # up to here each tap is a gather of its own; more share one gather and a reduction


def numbers(parameter: Tensor, name: str, count: int) -> list[float]:
    if parameter.size != count:
        raise InputError(f"Resize expects {count} values in {name}, not {parameter.size}.")
    return parameter.array.astype(np.float64).ravel().tolist()


def by_scales(sources: Sequence[int], scales: Tensor) -> list[Stretch]:
    factors = numbers(scales, "scales", len(sources))
    if not all(0 < factor < np.inf for factor in factors):
        raise InputError(f"Resize expects positive scales, not {factors}.")
    # The product is float32, like the scale, so that 10 * 0.7 is 7.
    return [Stretch(size, int(np.float32(min(size * f, 2.0**62))), f) for size, f in zip(sources, factors, strict=True)]


def by_sizes(sources: Sequence[int], sizes: Tensor, policy: Policy) -> list[Stretch]:
    numbers(sizes, "sizes", len(sources))
    pairs = list(zip(sources, sizes_of(sizes, "Resize's sizes"), strict=True))
    if any(size and not source for source, size in pairs):
        raise InputError(f"Resize cannot fill sizes {[size for _, size in pairs]} from the empty {list(sources)}.")
    stretches = [Stretch(source, size, size / source if source else 1) for source, size in pairs]
    if policy == "stretch":
        return stretches
    scale = (min if policy == "not_larger" else max)(stretch.scale for stretch in stretches)
    return [Stretch(source, int(source * scale + 0.5), scale) for source in sources]


class Resizing(Reductions):
    @operator("Resize")
    def resize(
        self,
        x: Tensor,
        roi: Tensor | None = None,
        scales: Tensor | None = None,
        sizes: Tensor | None = None,
        *,
        antialias: int = 0,
        axes: Sequence[int] | None = None,
        coordinate_transformation_mode: Transform = "half_pixel",
        cubic_coeff_a: float = -0.75,
        exclude_outside: int = 0,
        extrapolation_value: float = 0.0,
        keep_aspect_ratio_policy: Policy = "stretch",
        mode: Mode = "nearest",
        nearest_mode: Rounding = "round_prefer_floor",
    ) -> Tensor:
        transform, crops = coordinate_transformation_mode, coordinate_transformation_mode == "tf_crop_and_resize"
        changed = stretches_of(x, axes, roi if crops else None, scales, sizes, keep_aspect_ratio_policy)
        shape = [changed[axis].size if axis in changed else size for axis, size in enumerate(x.shape)]
        limits.check_size(shape)
        if not all(shape) or not x.size:
            return constant(np.empty(shape, x.dtype))
        if mode == "nearest":
            y = self._pick(x, {axis: stretch.nearest(transform, nearest_mode) for axis, stretch in changed.items()})
        else:
            y, cubic = self._as_float(x), cubic_coeff_a if mode == "cubic" else None
            for axis, stretch in changed.items():
                y = self._blend(y, axis, *stretch.taps(transform, cubic, bool(antialias), bool(exclude_outside)))
            if x.dtype.kind in "iu":
                # As in onnxruntime, the plain linear filter truncates. The nudge keeps whole results whole.
                y = self.round(y) if antialias or mode == "cubic" else self.mul(y, 1 + 4 * np.finfo(y.dtype).eps)
                y = self.clip(y, np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
            y = self._cast(y, x.dtype)
        for axis, stretch in changed.items() if crops else ():
            at = stretch.coordinates(transform, np.float32).reshape(along(axis, x.ndim, stretch.size))
            outside = constant((at < 0) | (at > stretch.source - 1))
            y = self.where(outside, self._cast(constant(extrapolation_value), x.dtype), y)
        return y

    @operator("Upsample")
    def upsample(
        self, x: Tensor, scales: Tensor, *, mode: Literal["nearest", "linear", "bilinear"] = "nearest"
    ) -> Tensor:
        kind = "nearest" if mode == "nearest" else "linear"
        return self.resize(
            x, None, scales, mode=kind, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        )

    def _pick(self, x: Tensor, tables: dict[int, np.ndarray]) -> Tensor:
        factors = [1] * x.ndim
        for axis, table in tables.items():
            factor = len(table) // x.shape[axis]
            if np.array_equal(table, np.arange(x.shape[axis]).repeat(factor)):
                factors[axis] = factor
            else:
                x = self._gather(x, constant(table), axis, trusted=True)
        return self._repeat(x, tuple(factors))

    def _blend(self, x: Tensor, axis: int, indices: np.ndarray, weights: np.ndarray) -> Tensor:
        def weighted(at: np.ndarray, weight: np.ndarray) -> Tensor:
            weight = weight.reshape((1,) * axis + weight.shape + (1,) * (x.ndim - axis - 1))
            return self.mul(self._gather(x, constant(at), axis, trusted=True), constant(weight, x.dtype))

        if len(indices) <= FEW_TAPS:
            return self.sum(*map(weighted, indices, weights))
        return self._drop_axes(self._over("sum", weighted(indices, weights), [axis]), [axis])


def stretches_of(
    x: Tensor,
    axes: Sequence[int] | None,
    roi: Tensor | None,
    scales: Tensor | None,
    sizes: Tensor | None,
    policy: Policy,
) -> dict[int, Stretch]:
    """The axes that change, in the order that keeps the intermediate results smallest."""
    chosen = axes_of(axes or range(x.ndim), x.ndim)
    sources = [x.shape[axis] for axis in chosen]
    scales, sizes, roi = (given if given is not None and given.size else None for given in (scales, sizes, roi))
    if scales is not None and sizes is None:
        stretches = by_scales(sources, scales)
    elif sizes is not None and scales is None:
        stretches = by_sizes(sources, sizes, policy)
    else:
        raise InputError("Resize expects either scales or sizes.")
    if roi is not None:
        ends = numbers(roi, "roi", 2 * len(chosen))
        stretches = [
            dataclasses.replace(s, region=(ends[at], ends[at + len(chosen)])) for at, s in enumerate(stretches)
        ]
    ordered = sorted(zip(chosen, stretches, strict=True), key=lambda item: (item[1].scale >= 1, -item[0]))
    return {axis: stretch for axis, stretch in ordered if stretch.changes}
