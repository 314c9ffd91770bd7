"""Normalisations. Statistics take two passes in float32 or wider, since E[x * x] - E[x] ** 2 cancels."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pixelops import limits
from pixelops.ops.core.arguments import Flag, axis_of, check_fits, check_float, check_rank, dtype_of, working_dtype
from pixelops.ops.core.primitives import Formula
from pixelops.ops.core.registry import OWN, operator
from pixelops.ops.core.views import Windows
from pixelops.ops.standard.pooling import spatial_axes
from pixelops.ops.standard.reductions import Reductions
from pixelops.support.errors import InputError
from pixelops.support.tensor import Tensor, constant


def squared_deviation(x: np.ndarray, mean: np.ndarray) -> np.ndarray:
    y = x - mean
    y *= y
    return y


def normalized(x: np.ndarray, mean: np.ndarray, *factors_and_bias: np.ndarray) -> np.ndarray:
    y = x - mean
    for factor in factors_and_bias[:-1]:
        y *= factor
    y += factors_and_bias[-1]
    return y


SQUARED_DEVIATION = Formula("Normalization", squared_deviation, "({0} - {1}) * ({0} - {1})")
NORMALIZED = Formula("Normalization", normalized, "({0} - {1}) * {2} + {3}")
STANDARDIZED = Formula("Normalization", normalized, "({0} - {1}) * {2} * {3} + {4}")
INVERSE_DEVIATION = Formula("Normalization", lambda variance, e: 1 / np.sqrt(variance + e), "1.0 / px_sqrt({0} + {1})")


class Normalization(Reductions):
    @operator("ScaleBias", domain=OWN)
    def scale_bias(self, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
        return self.add(self.mul(x, self._per_channel("ScaleBias", scale, x)), self._per_channel("ScaleBias", bias, x))

    @operator("GlobalAverageVariancePool", domain=OWN)
    def global_average_variance_pool(self, x: Tensor) -> tuple[Tensor, Tensor]:
        check_float("GlobalAverageVariancePool", x)
        mean, variance = self._moments(x, spatial_axes("GlobalAverageVariancePool", x))
        return self._cast(mean, x.dtype), self._cast(variance, x.dtype)

    @operator("BatchNormalization")
    def batch_normalization(
        self,
        x: Tensor,
        scale: Tensor,
        b: Tensor,
        input_mean: Tensor,
        input_var: Tensor,
        *,
        epsilon: float = 1e-5,
        momentum: float = 0.9,
        training_mode: Flag = 0,
    ) -> Tensor | tuple[Tensor, ...]:
        """In training mode, gives the running mean and variance as well."""
        scale, b, *running = self._channel_values("BatchNormalization", x, scale, b, input_mean, input_var)
        mean, variance = self._moments(x, [a for a in range(x.ndim) if a != 1]) if training_mode else running
        y = self._normalize(x, mean, self.mul(self._inverse_deviation(variance, epsilon), scale), b)
        if not training_mode:
            return y
        updated = []
        for old, new, given in zip(running, (mean, variance), (input_mean, input_var), strict=True):
            blend = self.add(self.mul(old, momentum), self.mul(new, 1 - momentum))
            updated.append(self._cast(self._reshape(blend, given.shape), given.dtype))
        return y, *updated

    @operator("InstanceNormalization")
    def instance_normalization(self, input: Tensor, scale: Tensor, b: Tensor, *, epsilon: float = 1e-5) -> Tensor:
        scale, b = self._channel_values("InstanceNormalization", input, scale, b)
        mean, variance = self._moments(input, spatial_axes("InstanceNormalization", input))
        return self._normalize(input, mean, self.mul(self._inverse_deviation(variance, epsilon), scale), b)

    @operator("GroupNormalization")
    def group_normalization(
        self, x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
    ) -> Tensor:
        """Groups combine the statistics of their channels, so that the picture itself is never reshaped."""
        axes = spatial_axes("GroupNormalization", x)
        scale, bias = self._channel_values("GroupNormalization", x, scale, bias)
        if num_groups < 1 or x.shape[1] % num_groups:
            raise InputError(f"GroupNormalization cannot divide {x.shape[1]} channels into {num_groups} groups.")
        grouped = (x.shape[0], num_groups, x.shape[1] // num_groups)

        def group_mean(values: Tensor) -> Tensor:
            channels = self._mean(values, axes)
            return self._reshape(
                self._expand(self._mean(self._reshape(channels, grouped), [2]), grouped), channels.shape
            )

        mean = group_mean(self._widen(x))
        variance = group_mean(self._map(SQUARED_DEVIATION, [x, mean], mean.dtype))
        return self._normalize(x, mean, self.mul(self._inverse_deviation(variance, epsilon), scale), bias)

    @operator("LayerNormalization")
    def layer_normalization(
        self,
        x: Tensor,
        scale: Tensor,
        b: Tensor | None = None,
        *,
        axis: int = -1,
        epsilon: float = 1e-5,
        stash_type: int = 1,
        outputs: int = 1,
    ) -> Tensor | tuple[Tensor, ...]:
        """Further outputs are the mean and the inverse of the standard deviation."""
        check_float("LayerNormalization", x)
        mean, variance = self._moments(x, range(axis_of(axis, x.ndim), x.ndim))
        inverse = self._inverse_deviation(variance, epsilon)
        scale, b = (self._fitted("LayerNormalization", given, x) for given in (scale, b or constant(0.0)))
        y = self._cast(self._map(STANDARDIZED, [x, mean, inverse, scale, b], mean.dtype), x.dtype)
        if outputs == 1:
            return y
        return y, *(self._cast(statistic, dtype_of(stash_type)) for statistic in (mean, inverse)[: outputs - 1])

    @operator("RMSNormalization")
    def rms_normalization(
        self, x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
    ) -> Tensor:
        check_float("RMSNormalization", x)
        power = self._mean(self.square(self._widen(x)), range(axis_of(axis, x.ndim), x.ndim))
        y = self.mul(self._widen(x), self._inverse_deviation(power, epsilon))
        return self._cast(self.mul(y, self._fitted("RMSNormalization", scale, x)), scale.dtype)

    @operator("LpNormalization")
    def lp_normalization(self, input: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
        check_float("LpNormalization", input)
        x, axes = self._widen(input), [axis_of(axis, input.ndim)]
        norm = self._norm(x, p, lambda powers: self._over("sum", powers, axes))
        return self._cast(self.div(x, self.where(self.equal(norm, 0), 1, norm)), input.dtype)

    @operator("LRN")
    def lrn(self, x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Tensor:
        check_float("LRN", x)
        check_rank("LRN", x, 2)
        if size < 1:
            raise InputError(f"LRN expects a size of at least 1, not {size}.")
        limits.check("WINDOW", size, "channels in a window")
        squares = self._reshape(self.square(self._widen(x)), (x.shape[0], 1, x.shape[1], math.prod(x.shape[2:])))
        sums = self._pool("sum", squares, Windows((size, 1), (1, 1), (1, 1)), (((size - 1) // 2, size // 2), (0, 0)))
        damping = self.pow(self.scalar_mad(self._reshape(sums, x.shape), scale=alpha / size, bias=bias), -beta)
        return self._cast(self.mul(self._widen(x), damping), x.dtype)

    def _moments(self, x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor]:
        mean = self._mean(self._widen(x), axes)
        return mean, self._mean(self._map(SQUARED_DEVIATION, [x, mean], mean.dtype), axes)

    def _inverse_deviation(self, variance: Tensor, epsilon: float) -> Tensor:
        return self._apply(INVERSE_DEVIATION, variance, epsilon)

    def _normalize(self, x: Tensor, mean: Tensor, factor: Tensor, bias: Tensor) -> Tensor:
        return self._map(NORMALIZED, [x, mean, factor, bias], x.dtype)

    def _channel_values(self, what: str, x: Tensor, *vectors: Tensor) -> list[Tensor]:
        check_float(what, x)
        return [self._fitted(what, self._per_channel(what, vector, x), x) for vector in vectors]

    def _fitted(self, what: str, values: Tensor, x: Tensor) -> Tensor:
        """A scale or a bias, in the dtype in which `x` is worked on."""
        check_fits(what, values.shape, x.shape)
        return self._cast(values, working_dtype(x.dtype))
