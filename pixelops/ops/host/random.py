"""Random tensors.

A numeric `seed` always gives the same values. A session passes `generator(seed)`, made once at load, so that its
runs differ from each other but repeat those of another session.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from pixelops import limits
from pixelops.ops.core.arguments import dtype_of, expect_shape, require, wide
from pixelops.ops.core.primitives import Primitives
from pixelops.ops.core.registry import host_operator
from pixelops.ops.host.arrays import Array

Seed: TypeAlias = "float | np.random.Generator | None"  # as text, so that few programs import numpy.random

SEEDED = "a seed repeats, but does not give onnxruntime's values"


def generator(seed: Seed) -> np.random.Generator:
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(int(np.float64(seed).view(np.uint64)))


def check_shape(shape: Any) -> None:
    require(min(shape, default=0) >= 0, f"Expected sizes that are not negative, not {shape}.")
    limits.check_size(shape)


def normal(shape: Any, dtype: np.dtype, mean: float, scale: float, seed: Seed) -> Array:
    check_shape(shape)
    return np.asarray(mean + scale * generator(seed).standard_normal(shape)).astype(dtype)


def uniform(shape: Any, dtype: np.dtype, low: float, high: float, seed: Seed) -> Array:
    check_shape(shape)
    values = np.asarray(low + (high - low) * generator(seed).random(shape)).astype(dtype)
    return np.where(values == dtype.type(high), dtype.type(low), values)  # rounding must not reach the open end


class Random(Primitives):
    @host_operator("RandomNormal", random=True, limits=SEEDED)
    def random_normal(
        self, *, shape: list[int], dtype: Any = 1, mean: float = 0.0, scale: float = 1.0, seed: Seed = None
    ) -> Array:
        """Normally distributed values."""
        return normal(shape, dtype_of(dtype), mean, scale, seed)

    @host_operator("RandomNormalLike", random=True, limits=SEEDED)
    def random_normal_like(
        self, input: Array, *, dtype: Any = None, mean: float = 0.0, scale: float = 1.0, seed: Seed = None
    ) -> Array:
        """Normally distributed values, in the shape of `input`."""
        return normal(input.shape, dtype_of(dtype or input.dtype), mean, scale, seed)

    @host_operator("RandomUniform", random=True, limits=SEEDED)
    def random_uniform(
        self, *, shape: list[int], dtype: Any = 1, low: float = 0.0, high: float = 1.0, seed: Seed = None
    ) -> Array:
        """Values spread evenly from `low` up to `high`."""
        return uniform(shape, dtype_of(dtype), low, high, seed)

    @host_operator("RandomUniformLike", random=True, limits=SEEDED)
    def random_uniform_like(
        self, input: Array, *, dtype: Any = None, low: float = 0.0, high: float = 1.0, seed: Seed = None
    ) -> Array:
        """Values spread evenly from `low` up to `high`, in the shape of `input`."""
        return uniform(input.shape, dtype_of(dtype or input.dtype), low, high, seed)

    @host_operator("Bernoulli", random=True, limits=SEEDED)
    def bernoulli(self, input: Array, *, dtype: Any = None, seed: Seed = None) -> Array:
        """One with the probability in `input`, otherwise zero."""
        return np.asarray(generator(seed).random(input.shape) < wide(input)).astype(dtype_of(dtype or input.dtype))

    @host_operator("Multinomial", random=True, limits=SEEDED)
    def multinomial(self, input: Array, *, dtype: Any = 6, sample_size: int = 1, seed: Seed = None) -> Array:
        """Draw classes from each row of unnormalised log-probabilities."""
        expect_shape("input", input, "batch", "classes")
        require(sample_size > 0 and input.shape[1], "Expected at least one class and one sample.")
        limits.check_length(max(len(input), 1) * sample_size, "samples")
        logits = input.astype(np.float64)
        totals = np.exp(logits - logits.max(1, keepdims=True)).cumsum(1)
        require(np.isfinite(totals).all(), "Expected each row of log-probabilities to have a finite maximum.")
        draws = generator(seed).random((len(input), sample_size)) * totals[:, -1:]
        classes = [row.searchsorted(draw, "right") for row, draw in zip(totals, draws, strict=True)]
        return np.array(classes, dtype_of(dtype)).reshape(draws.shape)
