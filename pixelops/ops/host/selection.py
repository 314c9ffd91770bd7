"""Operators that pick or reorder elements according to their values."""

from __future__ import annotations

import numpy as np

from pixelops import limits
from pixelops.ops.core.arguments import Flag, axis_of, check_kind, expect_shape, require, wide
from pixelops.ops.core.primitives import Primitives
from pixelops.ops.core.registry import host_operator
from pixelops.ops.host.arrays import Array, positions, whole


def smallest_first(keys: Array, k: int) -> Array:
    """Indices of the `k` smallest keys along the last axis, in order; of equal keys the earlier wins."""
    if k == 0:
        return np.empty((*keys.shape[:-1], 0), np.int64)
    cut = np.partition(keys, k - 1)[..., k - 1 : k]
    below, level = keys < cut, keys == cut
    kept = below | (level & (level.cumsum(-1) <= k - below.sum(-1, keepdims=True)))
    indices = np.flatnonzero(kept).reshape(*keys.shape[:-1], k) % keys.shape[-1]
    return np.take_along_axis(indices, np.take_along_axis(keys, indices, -1).argsort(kind="stable"), -1)


def addresses(indices: Array, shape: tuple[int, ...]) -> Array:
    """Turn the tuples along the last axis of `indices` into flat positions in the leading axes of `shape`."""
    require(
        indices.ndim and indices.shape[-1] <= len(shape),
        f"Expected index tuples of at most {len(shape)} numbers, but the indices have shape {indices.shape}.",
    )
    flat = np.zeros(indices.shape[:-1], np.int64)
    for axis, size in enumerate(shape[: indices.shape[-1]]):
        flat = flat * size + positions(indices[..., axis], size)
    return flat


class Selection(Primitives):
    @host_operator("Compress")
    def compress(self, input: Array, condition: Array, *, axis: int | None = None) -> Array:
        """The slices along `axis`, or the elements, for which `condition` holds."""
        expect_shape("condition", condition, "length")
        x, axis = (input.ravel(), 0) if axis is None else (input, axis_of(axis, input.ndim))
        return np.compress(condition[: x.shape[axis]], x, axis)

    @host_operator("NonZero")
    def non_zero(self, x: Array) -> Array:
        """Coordinates of the elements that are not zero, one row per axis."""
        return np.argwhere(x).T.astype(np.int64)

    @host_operator("TopK")
    def top_k(self, x: Array, k: Array, *, axis: int = -1, largest: Flag = 1, sorted: Flag = 1) -> tuple[Array, Array]:
        """Values and indices of the `k` largest or smallest elements, always sorted. NaN counts as infinity."""
        check_kind("TopK", x.dtype, "fiub")
        axis, wanted = axis_of(axis, x.ndim), whole("k", k)
        require(wanted <= x.shape[axis], f"Cannot take the top {wanted} of an axis of size {x.shape[axis]}.")
        keys = np.moveaxis(wide(x), axis, -1)
        if keys.dtype.kind == "f":
            keys = np.fmin(keys, np.inf)
        if largest:
            keys = -keys if keys.dtype.kind == "f" else ~keys
        indices = np.moveaxis(smallest_first(keys, wanted), -1, axis)
        return np.take_along_axis(x, indices, axis), indices

    @host_operator("Unique")
    def unique(self, x: Array, *, axis: int | None = None, sorted: Flag = 1) -> tuple[Array, Array, Array, Array]:
        """Distinct elements or slices, where each first occurs, which one each original is, and their counts."""
        x, axis = (x.ravel(), 0) if axis is None else (x, axis_of(axis, x.ndim))
        # NumPy compares slices only of numbers, so strings and all else are first replaced by their ranks.
        keys = wide(x) if x.ndim == 1 else np.unique(wide(x), return_inverse=True)[1].reshape(x.shape)
        _, first, inverse, counts = np.unique(keys, True, True, True, axis=None if x.ndim == 1 else axis)
        order = np.arange(len(first)) if sorted else first.argsort()
        return x.take(first[order], axis), first[order], order.argsort()[inverse.ravel()], counts[order]

    @host_operator("GatherND")
    def gather_nd(self, data: Array, indices: Array, *, batch_dims: int = 0) -> Array:
        """The slices of `data` that the tuples in `indices` address."""
        batch = data.shape[:batch_dims]
        require(
            0 <= batch_dims < min(data.ndim, indices.ndim) and indices.shape[:batch_dims] == batch,
            f"Shapes {data.shape} and {indices.shape} do not start with the same {batch_dims} batch axes.",
        )
        flat = addresses(indices, data.shape[batch_dims:])
        end = batch_dims + indices.shape[-1]
        limits.check_size(flat.shape + data.shape[end:])
        rows = data.reshape(*batch, np.prod(data.shape[batch_dims:end], dtype=int), *data.shape[end:])
        return np.asarray(rows[(*np.indices(flat.shape, sparse=True)[:batch_dims], flat)], data.dtype)

    @host_operator("OneHot")
    def one_hot(self, indices: Array, depth: Array, values: Array, *, axis: int = -1) -> Array:
        """`values[1]` at each index along a new axis, `values[0]` elsewhere."""
        expect_shape("values", values, 2)
        size, axis = whole("depth", depth, 1), axis_of(axis, indices.ndim + 1)
        limits.check_length(size, "classes")
        limits.check_size((*indices.shape, size))
        at = np.expand_dims(indices.astype(np.int64), axis)
        classes = np.arange(size).reshape(-1, *[1] * (indices.ndim - axis))
        return np.where(np.where(at < 0, at + size, at) == classes, values[1:], values[:1])

    @host_operator("ReverseSequence")
    def reverse_sequence(self, input: Array, sequence_lens: Array, *, batch_axis: int = 1, time_axis: int = 0) -> Array:
        """Reverse the first `sequence_lens[i]` steps of each batch item."""
        require(
            {batch_axis, time_axis} == {0, 1} and input.ndim >= 2,
            f"Expected batch and time on the first two axes, not on {batch_axis} and {time_axis} of {input.shape}.",
        )
        x = input.swapaxes(0, time_axis)
        expect_shape("sequence_lens", sequence_lens, x.shape[1])
        lengths, steps = positions(sequence_lens, len(x) + 1, from_end=False), np.arange(len(x))[:, None]
        return x[np.where(steps < lengths, lengths - 1 - steps, steps), np.arange(x.shape[1])].swapaxes(0, time_axis)
