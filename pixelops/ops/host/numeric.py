"""Ranges, identity matrices, determinants and running totals other than sums."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pixelops import limits
from pixelops.ops.core import arguments
from pixelops.ops.core.arguments import Flag, axis_of, check_kind, dtype_of, expect_shape, require, wide
from pixelops.ops.core.primitives import Primitives
from pixelops.ops.core.registry import host_operator, operator
from pixelops.ops.core.tables import Table, counting
from pixelops.ops.host.arrays import Array, floats, scalar
from pixelops.support.sizes import larger
from pixelops.support.tensor import HostTensor, Tensor, constant, is_float


class Numeric(Primitives):
    @operator("Range", on_host=True)
    def range(self, start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
        """`start`, `start + delta`... up to but without `limit`."""
        named = {"start": start, "limit": limit, "delta": delta}
        first, end, step = (arguments.scalar(x, name).numbers()[0] for name, x in named.items())
        require(step and -math.inf < first + end + step < math.inf, f"Cannot count from {first} to {end} by {step}.")
        whole = not is_float(start.dtype)
        length = max(-((first - end) // int(step)) if whole else math.ceil((end - first) / step), 0)
        limits.check_length(length, "elements in a range")
        largest = None if is_float(start.dtype) else larger(larger(first, -first), larger(end, -end))
        y = self._table(Table(counting.__name__, (first, step, length), (length,), start.dtype, largest))
        return y if all(x.constant for x in named.values()) else HostTensor(y.array)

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
