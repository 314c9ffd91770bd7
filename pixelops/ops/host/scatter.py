"""Operators that write to computed positions, which a fragment shader cannot do."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from pixelops.ops.core.arguments import axis_of, expect_shape, require
from pixelops.ops.core.registry import host_operator, in_numpy, operator
from pixelops.ops.host.arrays import Array, positions
from pixelops.ops.host.selection import addresses
from pixelops.ops.standard.movement import Movement
from pixelops.support.sizes import span
from pixelops.support.tensor import Shape, Tensor, is_float

Combination = Literal["none", "add", "mul", "max", "min", "mean"]

UFUNCS: dict[str, np.ufunc] = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def scattered(rows: Array, at: Array, updates: Array, reduction: str) -> Array:
    """A copy of `rows` in which `updates[i]` is combined into row `at[i]`."""
    require(updates.dtype == rows.dtype, f"Expected updates of {rows.dtype}, like the data, not {updates.dtype}.")
    if reduction == "mean":
        return averaged(rows, at, updates)
    result = rows.copy()
    if reduction == "none":
        result[at] = updates
    else:
        UFUNCS[reduction].at(result, at, updates)
    return result


def averaged(rows: Array, at: Array, updates: Array) -> Array:
    require(is_float(rows.dtype) or rows.dtype.kind in "iu", f"Cannot take the mean of {rows.dtype} values.")
    counts = 1 + np.bincount(at, minlength=len(rows)).reshape(-1, *[1] * (rows.ndim - 1))
    if is_float(rows.dtype):
        return (scattered(rows.astype(np.float64), at, updates.astype(np.float64), "add") / counts).astype(rows.dtype)
    # Quotients and remainders are summed apart, so that no total overflows.
    counts = counts.astype(f"{rows.dtype.kind}8")
    quotients = scattered(rows // counts, at, updates // counts[at], "add")
    remainders = scattered(rows % counts, at, updates % counts[at], "add")
    return (quotients + remainders // counts).astype(rows.dtype)


def scattered_along(data: Array, indices: Array, updates: Array, axis: int, reduction: str) -> Array:
    axis = axis_of(axis, data.ndim)
    expect_shape("updates", updates, *indices.shape)
    require(
        indices.ndim == data.ndim and all(indices.shape[i] <= data.shape[i] for i in range(data.ndim) if i != axis),
        f"Indices of shape {indices.shape} do not fit data of shape {data.shape}.",
    )
    coordinates: list[Array] = list(np.indices(indices.shape, sparse=True))
    coordinates[axis] = positions(indices, data.shape[axis])
    at = np.ravel_multi_index(coordinates, data.shape).ravel()
    return scattered(data.ravel(), at, updates.ravel(), reduction).reshape(data.shape)


def box_of(indices: Array, shape: Shape) -> list[tuple[int, int]] | None:
    """The start and end on each leading axis, if `indices` list a box's positions in order."""
    if not indices.size or not indices.ndim or indices.shape[-1] > len(shape) or indices.dtype.kind != "i":
        return None
    rows = indices.reshape(-1, indices.shape[-1])
    box = list(zip(rows[0].tolist(), (rows[-1] + 1).tolist(), strict=True))
    sides = [end - start for start, end in box]
    inside = all(0 <= start < end <= size for (start, end), size in zip(box, shape, strict=False))
    whole = inside and math.prod(sides) == len(rows)
    return box if whole and np.array_equal(rows - rows[0], np.indices(sides).reshape(len(sides), -1).T) else None


class Scatter(Movement):
    @host_operator("ScatterElements")
    def scatter_elements(
        self, data: Array, indices: Array, updates: Array, *, axis: int = 0, reduction: Combination = "none"
    ) -> Array:
        """Combine each update into `data`, at its own position but for `indices` along `axis`."""
        return scattered_along(data, indices, updates, axis, reduction)

    @host_operator("Scatter")
    def scatter(self, data: Array, indices: Array, updates: Array, *, axis: int = 0) -> Array:
        """The older name of `scatter_elements`."""
        return scattered_along(data, indices, updates, axis, "none")

    @operator("ScatterND", limits="in NumPy, unless constant indices assign to a slice")
    def scatter_nd(self, data: Tensor, indices: Tensor, updates: Tensor, *, reduction: Combination = "none") -> Tensor:
        """Combine the updates into the slices of `data` that the tuples in `indices` address."""
        if self._fuses and indices.constant and reduction == "none" and updates.dtype == data.dtype:
            box = box_of(indices.array, data.shape)
            if box and updates.shape == (*indices.shape[:-1], *data.shape[len(box) :]):
                return self._assigned(data, box, updates)
        return self._scatter_rows(data, indices, updates, reduction)

    @in_numpy("ScatterND")
    def _scatter_rows(self, data: Array, indices: Array, updates: Array, reduction: Combination) -> Array:
        at, depth = addresses(indices, data.shape), indices.shape[-1]
        inner = data.shape[depth:]
        expect_shape("updates", updates, *at.shape, *inner)
        rows = data.reshape(math.prod(data.shape[:depth]), *inner)
        return scattered(rows, at.ravel(), updates.reshape(at.size, *inner), reduction).reshape(data.shape)

    def _assigned(self, x: Tensor, box: Sequence[tuple[int, int]], updates: Tensor, axis: int = 0) -> Tensor:
        """`x[box] = updates`, as a concatenation of what lies before, inside and after it."""
        if axis == len(box):
            return self._reshape(updates, x.shape)
        edges = itertools.pairwise((0, *box[axis], x.shape[axis]))
        before, inside, after = (self._slice(x, {axis: span(*ends)}) for ends in edges)
        return self._concat([before, self._assigned(inside, box, updates, axis + 1), after], axis)

    @host_operator("TensorScatter")
    def tensor_scatter(
        self,
        past_cache: Array,
        update: Array,
        write_indices: Array | None = None,
        *,
        axis: int = -2,
        mode: Literal["linear", "circular"] = "linear",
    ) -> Array:
        """Write `update` into a copy of the cache, from each batch item's own position along `axis`."""
        shape, axis = past_cache.shape, axis_of(axis, past_cache.ndim)
        require(axis > 0, "The sequence axis cannot be the batch axis.")
        expect_shape("update", update, *shape[:axis], "length", *shape[axis + 1 :])
        expect_shape("write_indices", write_indices, shape[0])
        require(update.shape[axis] <= shape[axis], f"An update of shape {update.shape} overfills a cache of {shape}.")
        require(update.dtype == past_cache.dtype, f"Expected an update of {past_cache.dtype}, not {update.dtype}.")
        steps = np.arange(update.shape[axis]) + (0 if write_indices is None else write_indices[:, None])
        steps = positions(steps % shape[axis] if mode == "circular" else steps, shape[axis], from_end=False)
        cache = past_cache.copy()
        cache.swapaxes(1, axis)[np.arange(shape[0])[:, None], steps] = update.swapaxes(1, axis)
        return cache
