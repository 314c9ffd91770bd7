"""Views: ways to read a tensor in another order. NumPy moves strides; a shader moves indices.

Arguments are already settled: axes are not negative and everything is in range.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from pixelops.tensor import Shape


@dataclass(frozen=True)
class Reshape:
    shape: Shape

    def result_shape(self, source: Shape) -> Shape:
        return self.shape

    def numpy(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(self.shape)


@dataclass(frozen=True)
class Permute:
    order: tuple[int, ...]

    def result_shape(self, source: Shape) -> Shape:
        return tuple(source[axis] for axis in self.order)

    def numpy(self, x: np.ndarray) -> np.ndarray:
        return x.transpose(self.order)


@dataclass(frozen=True)
class Slice:
    ranges: tuple[range, ...]  # the positions kept, for every axis

    def result_shape(self, source: Shape) -> Shape:
        return tuple(map(len, self.ranges))

    def numpy(self, x: np.ndarray) -> np.ndarray:
        keep = (slice(r.start, r.stop if r.stop >= 0 else None, r.step) if r else slice(0) for r in self.ranges)
        return x[(*keep, ...)]


@dataclass(frozen=True)
class Expand:
    shape: Shape  # the whole result, to which the source broadcasts

    def result_shape(self, source: Shape) -> Shape:
        return self.shape

    def numpy(self, x: np.ndarray) -> np.ndarray:
        return np.broadcast_to(x, self.shape)


@dataclass(frozen=True)
class Repeat:
    """Each element several times in a row: nearest-neighbour enlargement by whole factors."""

    factors: tuple[int, ...]

    def result_shape(self, source: Shape) -> Shape:
        return tuple(size * factor for size, factor in zip(source, self.factors, strict=True))

    def numpy(self, x: np.ndarray) -> np.ndarray:
        for axis, factor in reversed(list(enumerate(self.factors))):
            x = x if factor == 1 else np.repeat(x, factor, axis)
        return x


@dataclass(frozen=True)
class Pad:
    widths: tuple[tuple[int, int], ...]  # before and after, for every axis; never negative
    mode: str = "constant"  # or "edge", "reflect", "wrap"
    value: Any = 0  # a Python scalar

    def result_shape(self, source: Shape) -> Shape:
        return tuple(size + sum(width) for size, width in zip(source, self.widths, strict=True))

    def numpy(self, x: np.ndarray) -> np.ndarray:
        fill = {"constant_values": np.array(self.value, x.dtype)} if self.mode == "constant" else {}
        return np.pad(x, self.widths, self.mode, **fill)  # type: ignore[call-overload]


@dataclass(frozen=True)
class Windows:
    """Sliding windows over the last axes: `(..., *sizes)` becomes `(..., *positions, *window)`."""

    size: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]

    @property
    def spans(self) -> tuple[int, ...]:
        """How far a window reaches along each axis."""
        return tuple((size - 1) * dilation + 1 for size, dilation in zip(self.size, self.dilations, strict=True))

    def positions(self, source: Shape) -> Shape:
        axes = zip(source[-len(self.size) :], self.spans, self.strides, strict=True)
        return tuple((size - span) // stride + 1 for size, span, stride in axes)

    def result_shape(self, source: Shape) -> Shape:
        return (*source[: -len(self.size)], *self.positions(source), *self.size)

    def numpy(self, x: np.ndarray) -> np.ndarray:
        every = np.lib.stride_tricks.sliding_window_view(x, self.spans, tuple(range(-len(self.size), 0)))
        steps = (1,) * (x.ndim - len(self.size)) + self.strides + self.dilations
        return every[tuple(slice(None, None, step) for step in steps)]


View = Reshape | Permute | Slice | Expand | Repeat | Pad | Windows
