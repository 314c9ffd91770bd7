"""Ranges, identity matrices, determinants and running totals other than sums."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pixelops import limits
from pixelops.ops.core.arguments import Flag, axis_of, check_kind, dtype_of, expect_shape, require, wide
from pixelops.ops.core.primitives import Primitives
from pixelops.ops.core.registry import host_operator, operator
from pixelops.ops.host.arrays import Array, floats, scalar
from pixelops.support.tensor import Tensor, constant, is_float


class Numeric(Primitives):
    @host_operator("Range")
    def range(self, start: Array, limit: Array, delta: Array, *, stash_type: int = 1) -> Array:
        """`start`, `start + delta`... up to but without `limit`."""
        first, end, step = scalar("start", start), scalar("limit", limit), scalar("delta", delta)
        require(step and math.isfinite(first + end + step), f"Cannot count from {first} to {end} by {step}.")
        length = math.ceil((end - first) / step) if is_float(start.dtype) else -int((first - end) // step)
        limits.check_length(max(length, 0), "elements in a range")
        return (first + np.arange(max(length, 0)) * step).astype(start.dtype)

    @operator("EyeLike")
    def eye_like(self, input: Tensor, *, dtype: Any = None, k: int = 0) -> Tensor:
        """Ones on diagonal `k` of a matrix with the shape of `input`."""
        expect_shape("input", input, "rows", "columns")
        return constant(np.eye(input.shape[0], input.shape[1], k, dtype_of(dtype or input.dtype)))

    @host_operator("Det")
    def det(self, x: Array) -> Array:
        """The determinant of each matrix in the last two axes."""
        require(x.ndim >= 2 and x.shape[-1] == x.shape[-2], f"Expected square matrices, not shape {x.shape}.")
        return np.linalg.det(floats(x)).astype(x.dtype)

    @host_operator("CumProd")
    def cum_prod(self, x: Array, axis: Array, *, exclusive: Flag = 0, reverse: Flag = 0) -> Array:
        """Running product."""
        check_kind("CumProd", x.dtype, "fiu")
        along, step = axis_of(scalar("axis", axis), x.ndim), -1 if reverse else 1
        factors = wide(x).swapaxes(0, along)[::step]
        if exclusive:
            factors = np.concatenate([np.ones_like(factors[:1]), factors[:-1]])
        return factors.cumprod(0)[::step].swapaxes(0, along).astype(x.dtype)

    @host_operator("LogCumSumExp")
    def log_cum_sum_exp(self, x: Array, *, axis: int = 0) -> Array:
        """The logarithm of the running sum of exponentials."""
        return np.logaddexp.accumulate(floats(x).astype(np.float64), axis_of(axis, x.ndim)).astype(x.dtype)
