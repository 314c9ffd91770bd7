"""Views: ways to read a tensor in another order. NumPy moves strides; a shader moves indices.

Arguments are already settled: axes are not negative and everything is in range.
"""

from __future__ import annotations

import functools
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pixelops.support.sizes import Positions, is_open, length_of, same
from pixelops.support.tensor import Shape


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
    ranges: tuple[Positions, ...]  # the positions kept, for every axis

    def result_shape(self, source: Shape) -> Shape:
        return tuple(map(length_of, self.ranges))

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


def is_padded(width: tuple[int, int]) -> bool:
    """An open width counts, though it may be zero for some sizes."""
    return not same(width, (0, 0))


@dataclass(frozen=True)
class Pad:
    widths: tuple[tuple[int, int], ...]  # before and after, for every axis; never negative
    mode: str = "constant"  # or "edge", "reflect", "wrap"
    value: Any = 0  # a Python scalar

    def result_shape(self, source: Shape) -> Shape:
        return tuple(size + sum(width) for size, width in zip(source, self.widths, strict=True))

    def numpy(self, x: np.ndarray) -> np.ndarray:
        if self.mode != "constant":
            return np.pad(x, self.widths, self.mode)  # type: ignore[call-overload]
        # Unlike `np.pad`, this keeps the order of the axes in memory, and is quick on small arrays.
        y = np.empty_like(x, shape=self.result_shape(x.shape))
        inside = y
        for axis, (before, after) in enumerate(self.widths):
            if before or after:
                line, end = inside.swapaxes(0, axis), before + x.shape[axis]
                line[:before] = line[end:] = self.value
                inside = line[before:end].swapaxes(0, axis)
        inside[...] = x
        return y


@dataclass(frozen=True)
class Windows:
    """Sliding windows over the last axes: `(..., *sizes)` becomes `(..., *positions, *window)`."""

    size: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]

    @functools.cached_property
    def spans(self) -> tuple[int, ...]:
        """How far a window reaches along each axis."""
        return tuple((size - 1) * dilation + 1 for size, dilation in zip(self.size, self.dilations, strict=True))

    def positions(self, source: Shape) -> Shape:
        axes = zip(source[-len(self.size) :], self.spans, self.strides, strict=True)
        return tuple((size - span) // stride + 1 for size, span, stride in axes)

    def result_shape(self, source: Shape) -> Shape:
        return (*source[: -len(self.size)], *self.positions(source), *self.size)

    def numpy(self, x: np.ndarray) -> np.ndarray:
        kept, spatial = x.strides[: -len(self.size)], x.strides[-len(self.size) :]
        steps = map(operator.mul, spatial * 2, self.strides + self.dilations)
        return np.lib.stride_tricks.as_strided(x, self.result_shape(x.shape), (*kept, *steps), writeable=False)


View = Reshape | Permute | Slice | Expand | Repeat | Pad | Windows


def is_fixed(view: View) -> bool:
    """Whether it holds no open size."""
    return not is_open(list(vars(view).values()))
