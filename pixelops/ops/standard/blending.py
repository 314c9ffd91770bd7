"""Resampling from tables made on the host: gathers or views of the source, and a weighted sum of them."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pixelops import limits
from pixelops.ops.core.arguments import FLOAT32, INT32
from pixelops.ops.core.primitives import Formula
from pixelops.ops.core.tables import Table, table_maker
from pixelops.ops.core.views import Pad, Repeat, Slice, View
from pixelops.ops.standard.interpolation import Stretch, Transform
from pixelops.ops.standard.reductions import Reductions
from pixelops.support.sizes import Positions, counted, is_open, pinned, span
from pixelops.support.tensor import Shape, Tensor, constant

Kernel = tuple[Transform, float | None, bool, bool]  # the arguments of `Stretch.taps`

FEW_TAPS = 4  # up to here each tap is a gather of its own; more share one gather and a reduction
LONGEST_KEPT = 1 << 14  # the tables of a longer axis are not cached


def weighted_sum(*operands: np.ndarray) -> np.ndarray:
    """Of values and weights in turn."""
    return functools.reduce(operator.iadd, map(np.multiply, operands[::2], operands[1::2]))


def bilinear(a: Any, b: Any, c: Any, d: Any, s: np.ndarray, t: np.ndarray) -> np.ndarray:
    return weighted_sum(weighted_sum(a, 1 - t, b, t), 1 - s, weighted_sum(c, 1 - t, d, t), s)


WEIGHTED_SUMS = {
    taps: Formula("Resize", weighted_sum, " + ".join(f"{{{2 * tap}}} * {{{2 * tap + 1}}}" for tap in range(taps)))
    for taps in range(1, FEW_TAPS + 1)
}
BILINEAR = Formula(
    "Resize", bilinear, "({0} * (1.0 - {5}) + {1} * {5}) * (1.0 - {4}) + ({2} * (1.0 - {5}) + {3} * {5}) * {4}"
)


class Lattice(NamedTuple):
    """Two taps as slices of a source whose edges are padded by one element, and whose elements are then repeated."""

    repeats: int
    taps: tuple[Positions, ...]


class Taps(NamedTuple):
    """For each of a few taps, or else for all of them together, indices and the weights that broadcast with them."""

    indices: list[Tensor]
    weights: list[Tensor]
    lattice: Lattice | None = None

    @classmethod
    def of(cls, indices: np.ndarray, weights: np.ndarray, later_axes: int, dtype: np.dtype) -> Taps:
        """From tables of shape `(taps, size)`."""
        if len(indices) > FEW_TAPS:
            indices, weights = indices[None], weights[None]
        return cls(list(map(constant, indices)), [constant(w[(..., *[None] * later_axes)], dtype) for w in weights])


def kept_if_short(function: Callable[..., Any]) -> Callable[..., Any]:
    """Equal calls share their tables, which lets a device find what it has made of them."""
    cached = functools.lru_cache(64)(function)
    return lambda stretch, *rest: (cached if stretch.source + stretch.size <= LONGEST_KEPT else function)(
        stretch, *rest
    )


@kept_if_short
def taps_of(stretch: Stretch, kernel: Kernel, later: int, dtype: np.dtype) -> Taps:
    indices, weights = stretch.taps(*kernel)
    return Taps.of(indices, weights, later, dtype)._replace(lattice=lattice_of(stretch, kernel[0], indices))


@kept_if_short
def picks_of(stretch: Stretch, transform: Transform, rounding: Any) -> Tensor | int:
    """The nearest elements, or just how often each is repeated."""
    table, repeats = stretch.nearest(transform, rounding), stretch.size // stretch.source
    return repeats if np.array_equal(table, np.arange(stretch.source).repeat(repeats)) else constant(table)


@table_maker
def nearest_elements(stretch: tuple[Any, ...], transform: Transform, rounding: Any) -> np.ndarray:
    return Stretch(*stretch).nearest(transform, rounding)


@table_maker
def tap_table(stretch: tuple[Any, ...], kernel: Kernel, weights: bool, tap: int) -> np.ndarray:
    taps = taps_of(Stretch(*stretch), kernel, 0, FLOAT32)
    return (taps.weights if weights else taps.indices)[tap].array


def lattice_of(stretch: Stretch, transform: Transform, indices: np.ndarray) -> Lattice | None:
    """Only for whole factors: with both repeats and a step, the grid could outgrow a texture that holds the result."""
    repeats, step = (max(round(factor), 1) for factor in (stretch.scale, 1 / stretch.scale))
    if len(indices) != 2 or stretch.region != (0, 1):
        return None
    start = int(np.floor(stretch.coordinates(transform)[0] * repeats + 1e-6)) + repeats
    taps = tuple(range(first, first + stretch.size * step, step) for first in (start, start + repeats))
    if start < 0 or taps[1][-1] >= (stretch.source + 2) * repeats:
        return None
    reached = np.array([np.arange(tap.start, tap.stop, step) for tap in taps]) // repeats - 1
    return Lattice(repeats, taps) if np.array_equal(reached.clip(0, stretch.source - 1), indices) else None


@functools.lru_cache(64)
def corner_views(shape: Shape, *by_axis: tuple[int, Lattice]) -> tuple[list[View], list[View]]:
    """The views that make the grid of these lattices, and the slice of it for each choice of their taps."""
    lattices, axes = dict(by_axis), range(len(shape))
    pad = Pad(tuple((1, 1) if axis in lattices else (0, 0) for axis in axes), "edge")
    repeat = Repeat(tuple(lattices[axis].repeats if axis in lattices else 1 for axis in axes))
    choices = itertools.product(*(lattice.taps for lattice in lattices.values()))
    kept = (dict(zip(lattices, taps, strict=True)) for taps in choices)
    return [pad, repeat], [Slice(tuple(taps.get(axis, span(0, shape[axis])) for axis in axes)) for taps in kept]


class Blending(Reductions):
    def _picks(self, stretch: Stretch, transform: Transform, rounding: Any) -> Tensor | int:
        if not is_open(stretch.numbers):
            return picks_of(Stretch(*pinned(stretch.numbers)), transform, rounding)
        if (sample := stretch.sample(transform)) and isinstance(repeats := picks_of(sample, transform, rounding), int):
            return repeats
        limits.check_length(stretch.size, "elements on a resized axis")
        arguments = stretch.numbers, transform, rounding
        return self._table(Table(nearest_elements.__name__, arguments, (stretch.size,), INT32, stretch.source))

    def _stretch_taps(self, stretch: Stretch, kernel: Kernel, later: int, dtype: np.dtype) -> Taps:
        if not is_open(stretch.numbers) or dtype != FLOAT32:
            return taps_of(Stretch(*pinned(stretch.numbers)), kernel, later, dtype)
        count = 2 * stretch.reach(*kernel[1:3])
        limits.check_length(count * stretch.size, "filter taps on a resized axis")
        shape, taps = ((count, stretch.size), [0]) if count > FEW_TAPS else ((stretch.size,), range(count))

        def tables(weights: bool, *rest: Any) -> list[Tensor]:
            return [self._table(Table(tap_table.__name__, (stretch.numbers, kernel, weights, n), *rest)) for n in taps]

        sample = stretch.sample(kernel[0])
        lattice = taps_of(sample, kernel, later, dtype).lattice if sample else None
        if lattice:
            lattice = lattice._replace(taps=tuple(counted(tap.start, stretch.size) for tap in lattice.taps))
        return Taps(tables(False, shape, INT32, stretch.source), tables(True, shape + (1,) * later, dtype), lattice)

    def _pick(self, x: Tensor, picks: Mapping[int, Tensor | int]) -> Tensor:
        factors = [1] * x.ndim
        for axis, pick in picks.items():
            if isinstance(pick, Tensor):
                x = self._gather(x, pick, axis, trusted=True)
            else:
                factors[axis] = pick
        return self._repeat(x, tuple(factors))

    def _blend(self, x: Tensor, axis: int, indices: np.ndarray, weights: np.ndarray) -> Tensor:
        """From tables of shape `(taps, size)`."""
        return self._interpolate(x, {axis: Taps.of(indices, weights, x.ndim - axis - 1, x.dtype)})

    def _interpolate(self, x: Tensor, taps: Mapping[int, Taps]) -> Tensor:
        """One axis at a time takes the least arithmetic. In a shader, four taps at once beat a stored intermediate."""
        lattices = {axis: each.lattice for axis, each in taps.items() if each.lattice}
        if self._fuses and len(taps) == len(lattices) == 2:
            fractions = (each.weights[1] for each in taps.values())
            return self._map(BILINEAR, [*self._corners(x, lattices), *fractions], x.dtype)
        for axis, (indices, weights, _) in taps.items():
            pairs = zip((self._gather(x, at, axis, trusted=True) for at in indices), weights, strict=True)
            x = self._map(WEIGHTED_SUMS[len(indices)], [operand for pair in pairs for operand in pair], x.dtype)
            if indices[0].ndim > 1:
                x = self._drop_axes(self._over("sum", x, [axis]), [axis])
        return x

    def _corners(self, x: Tensor, lattices: Mapping[int, Lattice]) -> Sequence[Tensor]:
        to_grid, corners = corner_views(x.shape, *lattices.items())
        grid = functools.reduce(self._view, to_grid, x)
        return [self._view(grid, corner) for corner in corners]
