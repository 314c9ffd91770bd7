"""Resize and Upsample: from their many arguments to what becomes of each axis."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from pixelops import limits
from pixelops.ops.core.arguments import Flag, along, axes_of
from pixelops.ops.core.registry import operator
from pixelops.ops.standard.blending import Blending
from pixelops.ops.standard.interpolation import Mode, Rounding, Stretch, Transform
from pixelops.ops.standard.shapes import sizes_of
from pixelops.support.errors import InputError
from pixelops.support.sizes import as_float32, hint, is_open, same
from pixelops.support.tensor import Shape, Tensor, constant

Policy = Literal["stretch", "not_larger", "not_smaller"]
Numbers = tuple[Any, ...]


def numbers(parameter: Tensor | None) -> Numbers:
    return () if parameter is None else tuple(n if is_open(n) else float(n) for n in parameter.numbers())


def by_scales(sources: Sequence[int], scales: Numbers) -> list[Stretch]:
    if not all(0 < scale < np.inf for scale in scales):
        raise InputError(f"Resize expects positive scales, not {list(scales)}.")
    return [Stretch(size, scaled(size, scale), scale) for size, scale in zip(sources, scales, strict=True)]


def scaled(size: int, scale: float) -> int:
    """The product is float32, like the scale, so that 10 * 0.7 is 7."""
    whole = not is_open(scale) and scale % 1 == 0
    return math.floor(as_float32(min(size * (int(scale) if whole else scale), 2**62)))


def ratio(size: int, source: int) -> float:
    """A plain number where it is whole for all sizes."""
    return float(size // source) if same(size % source, 0) and not is_open(size // source) else size / source


def by_sizes(sources: Sequence[int], sizes: Numbers, policy: Policy) -> list[Stretch]:
    pairs = list(zip(sources, sizes, strict=True))
    if any(size and not source for source, size in pairs):
        raise InputError(f"Resize cannot fill sizes {[size for _, size in pairs]} from the empty {list(sources)}.")
    stretches = [Stretch(source, size, ratio(size, source) if source else 1) for source, size in pairs]
    if policy == "stretch":
        return stretches
    scale = (min if policy == "not_larger" else max)(stretch.scale for stretch in stretches)
    return [Stretch(source, int(source * scale + 0.5), scale) for source in sources]


class Resizing(Blending):
    @operator("Resize")
    def resize(
        self,
        x: Tensor,
        roi: Tensor | None = None,
        scales: Tensor | None = None,
        sizes: Tensor | None = None,
        *,
        antialias: Flag = 0,
        axes: Sequence[int] | None = None,
        coordinate_transformation_mode: Transform = "half_pixel",
        cubic_coeff_a: float = -0.75,
        exclude_outside: Flag = 0,
        extrapolation_value: float = 0.0,
        keep_aspect_ratio_policy: Policy = "stretch",
        mode: Mode = "nearest",
        nearest_mode: Rounding = "round_prefer_floor",
    ) -> Tensor:
        transform, crops = coordinate_transformation_mode, coordinate_transformation_mode == "tf_crop_and_resize"
        wanted = numbers(roi if crops else None), numbers(scales), sizes_of(sizes, "Resize's sizes") if sizes else ()
        changed = stretches_of(x.shape, () if axes is None else tuple(axes), *wanted, keep_aspect_ratio_policy)
        shape = [changed[axis].size if axis in changed else size for axis, size in enumerate(x.shape)]
        limits.check_size(shape)
        if not all(shape) or not x.size:
            return constant(np.empty(shape, x.dtype))
        if mode == "nearest":
            y = self._pick(x, {axis: self._picks(each, transform, nearest_mode) for axis, each in changed.items()})
        else:
            y = self._as_float(x)
            kernel = transform, cubic_coeff_a if mode == "cubic" else None, bool(antialias), bool(exclude_outside)
            taps = {
                axis: self._stretch_taps(each, kernel, x.ndim - axis - 1, y.dtype) for axis, each in changed.items()
            }
            y = self._interpolate(y, taps)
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


@functools.lru_cache(256)
def stretches_of(
    shape: Shape, axes: tuple[int, ...], roi: Numbers, scales: Numbers, sizes: Numbers, policy: Policy
) -> Mapping[int, Stretch]:
    """The axes that change, in the order that keeps the intermediate results smallest."""
    chosen = axes_of(axes or range(len(shape)), len(shape))
    sources = [shape[axis] for axis in chosen]
    for name, given, each in (("scales", scales, 1), ("sizes", sizes, 1), ("roi", roi, 2)):
        if given and len(given) != each * len(chosen):
            raise InputError(f"Resize expects {each * len(chosen)} values in {name}, not {len(given)}.")
    if bool(scales) == bool(sizes):
        raise InputError("Resize expects either scales or sizes.")
    stretches = by_scales(sources, scales) if scales else by_sizes(sources, sizes, policy)
    if roi:
        stretches = [dataclasses.replace(s, region=(roi[at], roi[at + len(chosen)])) for at, s in enumerate(stretches)]
    ordered = sorted(zip(chosen, stretches, strict=True), key=lambda item: (hint(item[1].scale) >= 1, -item[0]))
    return {axis: stretch for axis, stretch in ordered if stretch.changes}
