"""Operators that are a few other operators, and so run wherever those do."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from pixelops import limits
from pixelops.ops.core.arguments import (
    Flag,
    along,
    axes_of,
    check_fits,
    check_float,
    check_rank,
    expect_shape,
    integers,
    replaced,
    require,
)
from pixelops.ops.core.registry import operator
from pixelops.ops.standard.convolution import Convolution
from pixelops.ops.standard.normalization import Normalization
from pixelops.support.sizes import counted
from pixelops.support.tensor import Tensor, constant


def unit_coordinates(size: int, align_corners: int) -> np.ndarray:
    """Pixel centres from -1 to 1."""
    limits.check_length(size, "elements along a grid")
    return np.linspace(-1, 1, size) if align_corners else (2 * np.arange(size) + 1) / size - 1


class Composite(Convolution, Normalization):
    @operator("MeanVarianceNormalization")
    def mean_variance_normalization(self, x: Tensor, *, axes: list[int] | None = None, epsilon: float = 1e-9) -> Tensor:
        """Zero mean and unit deviation over `axes`: by default 0, 2 and 3, and all of them if the list is empty."""
        check_float("MeanVarianceNormalization", x)
        mean, variance = self._moments(x, axes_of((0, 2, 3) if axes is None else axes or range(x.ndim), x.ndim))
        return self._cast(self.div(self.sub(self._widen(x), mean), self.add(self.sqrt(variance), epsilon)), x.dtype)

    @operator("CenterCropPad")
    def center_crop_pad(self, input_data: Tensor, shape: Tensor, *, axes: list[int] | None = None) -> Tensor:
        """Crop, or pad with zeros, evenly at both ends of `axes` to the sizes in `shape`."""
        chosen, sizes = axes_of(axes or range(input_data.ndim), input_data.ndim), integers(shape, "shape")
        require(len(sizes) == len(chosen) and min(sizes, default=0) >= 0, f"Expected {len(chosen)} sizes, not {sizes}.")
        growth = [size - input_data.shape[axis] for axis, size in zip(chosen, sizes, strict=True)]
        before = [math.trunc(amount / 2) for amount in growth]
        return self.pad(input_data, [*before, *np.subtract(growth, before)], None, chosen)

    @operator("AffineGrid")
    def affine_grid(self, theta: Tensor, size: Tensor, *, align_corners: Flag = 0) -> Tensor:
        """The grid with which `grid_sample` applies the affine maps `theta` to give a tensor of shape `size`."""
        sizes = integers(size, "size")
        require(len(sizes) in (4, 5) and min(sizes) >= 0, f"Expected (N, C, H, W) or (N, C, D, H, W), not {sizes}.")
        rank = len(sizes) - 2
        expect_shape("theta", theta, sizes[0], rank, rank + 1)
        maps, spread = self._widen(theta), (sizes[0], *[1] * rank, rank)
        *columns, grid = (self._reshape(self._slice(maps, {2: range(i, i + 1)}), spread) for i in range(rank + 1))
        for axis, column in enumerate(reversed(columns), 1):  # x comes first in theta and last in the sizes
            at = unit_coordinates(sizes[axis + 1], align_corners)
            grid = self.add(grid, self.mul(column, constant(at.reshape(along(axis, rank + 2, len(at))), maps.dtype)))
        return self._cast(grid, theta.dtype)

    @operator("SwiGLU")
    def swiglu(self, a: Tensor, b: Tensor, *, alpha: float = 1.0) -> Tensor:
        """`swish(a) * b`."""
        return self._gated(self.swish(self._widen(a), alpha=alpha), b)

    @operator("GeGLU")
    def geglu(self, a: Tensor, b: Tensor, *, approximate: Literal["none", "tanh"] = "none") -> Tensor:
        """`gelu(a) * b`."""
        return self._gated(self.gelu(self._widen(a), approximate=approximate), b)

    def _gated(self, gate: Tensor, b: Tensor) -> Tensor:
        expect_shape("b", b, *gate.shape)
        return self._cast(self.mul(gate, self._widen(b)), b.dtype)

    @operator("RotaryEmbedding")
    def rotary_embedding(
        self,
        x: Tensor,
        cos_cache: Tensor,
        sin_cache: Tensor,
        position_ids: Tensor | None = None,
        *,
        interleaved: Flag = 0,
        num_heads: int = 0,
        rotary_embedding_dim: int = 0,
    ) -> Tensor:
        """Turn pairs of features in each head through the angles of the token's position."""
        check_rank("RotaryEmbedding", x, 3, 4)
        heads, head_axis = self._widen(x), 1
        if x.ndim == 3:
            require(num_heads > 0 and x.shape[2] % num_heads == 0, f"Cannot cut {x.shape} into {num_heads} heads.")
            heads, head_axis = self._reshape(heads, replaced(x.shape, 2, num_heads, x.shape[2] // num_heads)), 2
        size = heads.shape[3]
        turned = rotary_embedding_dim or size
        require(0 < turned <= size and turned % 2 == 0, f"Cannot make pairs of {turned} features in heads of {size}.")

        def per_token(cache: Tensor) -> Tensor:
            rows = cache if position_ids is None else self.gather(cache, position_ids)
            expect_shape("the tokens' cosines and sines", rows, "batch", "time", turned // 2)
            rows = self.unsqueeze(self._widen(rows), [head_axis])
            check_fits("RotaryEmbedding", rows.shape[:3], heads.shape[:3])
            return rows

        cos, sin = per_token(cos_cache), per_token(sin_cache)
        pairs = (
            (range(0, turned, 2), range(1, turned, 2))
            if interleaved
            else (range(turned // 2), range(turned // 2, turned))
        )
        a, b = (self._slice(heads, {3: half}) for half in pairs)
        halves = self.sub(self.mul(cos, a), self.mul(sin, b)), self.add(self.mul(sin, a), self.mul(cos, b))
        y = self.concat(
            *(self.unsqueeze(half, [4 if interleaved else 3]) for half in halves), axis=4 if interleaved else 3
        )
        y = self.concat(
            self._reshape(y, replaced(a.shape, 3, turned)), self._slice(heads, {3: range(turned, size)}), axis=3
        )
        return self._cast(self._reshape(y, x.shape), x.dtype)

    @operator("CausalConvWithState")
    def causal_conv_with_state(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        past_state: Tensor | None = None,
        *,
        activation: Literal["none", "silu", "swish"] = "none",
        dilation: int = 1,
    ) -> tuple[Tensor, Tensor]:
        """Depthwise convolution over the past alone, and the samples that the next call needs of this one."""
        expect_shape("input", input, "batch", "channels", "length")
        batch, channels, length = input.shape
        expect_shape("weight", weight, channels, 1, "taps")
        require(min(dilation, weight.shape[2]) > 0, "Expected at least one tap, and a positive dilation.")
        memory = (weight.shape[2] - 1) * dilation
        expect_shape("past_state", past_state, batch, channels, memory)
        x = self._pad(input, ((memory, 0),)) if past_state is None else self.concat(past_state, input, axis=2)
        state = self._slice(x, {2: counted(length, memory)})
        if not input.size:
            return input, state
        operands = (None if operand is None else self._widen(operand) for operand in (x, weight, bias))
        y = self.conv(*operands, dilations=[dilation], group=channels)
        return self._cast(y if activation == "none" else self.swish(y), input.dtype), state
