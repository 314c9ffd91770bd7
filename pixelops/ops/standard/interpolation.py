"""Which source elements, with which weights, make each element of a resized axis."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pixelops import limits
from pixelops.support.sizes import is_open, same

Mode = Literal["nearest", "linear", "cubic"]
Rounding = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
Transform = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]

PERIODIC = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn")
LONGEST_PERIODIC = 2**18  # beyond it, float32's rounding could move a coordinate to the next element

ROUNDINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


@dataclass(frozen=True)
class Stretch:
    """One axis of a Resize. The scale need not be the ratio of the two sizes."""

    source: int
    size: int
    scale: float
    region: tuple[float, float] = (0.0, 1.0)

    @property
    def changes(self) -> bool:
        return not same((self.size, self.scale, self.region), (self.source, 1, (0, 1)))

    @property
    def numbers(self) -> tuple[Any, ...]:
        return self.source, self.size, self.scale, self.region

    def sample(self, transform: Transform) -> Stretch | None:
        """A short axis whose taps this one repeats, if it is enlarged by a whole factor."""
        if is_open(self.scale) or self.scale % 1 or self.region != (0, 1) or transform not in PERIODIC:
            return None
        whole = same(self.size, self.source * int(self.scale)) and self.size <= LONGEST_PERIODIC
        return Stretch(4, 4 * int(self.scale), self.scale) if whole else None

    def reach(self, cubic: float | None, antialias: bool) -> int:
        """Half the number of taps."""
        return int(math.ceil((1 if cubic is None else 2) / (min(self.scale, 1) if antialias else 1)))  # noqa: RUF046

    def coordinates(self, transform: Transform, dtype: Any = np.float64) -> np.ndarray:
        """Where in the source each output element lies."""
        limits.check_length(self.size, "elements on a resized axis")
        at, last, scale = np.arange(self.size).astype(dtype), self.source - 1, dtype(self.scale)
        if transform == "tf_crop_and_resize":
            start, end = map(dtype, self.region)
            if self.size == 1:
                return at + (start + end) * last / 2
            return start * last + at * (end - start) * last / (self.size - 1)
        if self.size == 1 and transform in ("align_corners", "pytorch_half_pixel"):
            return at
        if transform == "align_corners":
            return at * last / (self.size - 1)
        if transform == "asymmetric":
            return at / scale
        if transform == "tf_half_pixel_for_nn":
            return (at + 0.5) / scale
        if transform == "half_pixel_symmetric":
            offset = self.source / 2 * (1 - self.size / (scale * self.source))
            return (offset + (at.astype(np.float64) + 0.5) / scale - 0.5).astype(dtype)
        return (at + 0.5) / scale - 0.5

    def nearest(self, transform: Transform, rounding: Rounding) -> np.ndarray:
        """Which neighbour a near tie goes to depends on the arithmetic, so this is onnxruntime's."""
        at = self.coordinates(transform, np.float32).astype(np.float64)
        halfway = np.floor(at) + 0.5
        at = np.where(np.abs(at - halfway) <= 1e-6, halfway, at)
        return np.clip(ROUNDINGS[rounding](at), 0, self.source - 1).astype(np.int32)

    def taps(
        self, transform: Transform, cubic: float | None, antialias: bool, exclude_outside: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Indices and weights of shape `(taps, size)`, for a linear filter or the cubic one with that coefficient."""
        at = self.coordinates(transform)
        narrowing, reach = min(self.scale, 1) if antialias else 1, self.reach(cubic, antialias)
        limits.check_length(2 * reach * self.size, "filter taps on a resized axis")
        indices = np.floor(at) + np.arange(1 - reach, reach + 1)[:, None]
        distance = np.abs(indices - at) * narrowing
        weights = np.maximum(1 - distance, 0) if cubic is None else cubic_weights(distance, cubic)
        if exclude_outside:
            weights *= (indices >= 0) & (indices < self.source)
        total = weights.sum(0)
        return np.clip(indices, 0, self.source - 1).astype(np.int32), weights / np.where(total == 0, 1, total)


def cubic_weights(distance: np.ndarray, a: float) -> np.ndarray:
    """Keys' cubic convolution kernel."""
    near = (distance - 1) * ((a + 2) * distance**2 - distance - 1)
    far = a * (distance - 1) * (distance - 2) ** 2
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))
