"""QuantizeLinear and DequantizeLinear."""

from __future__ import annotations

import functools
from typing import Any

import ml_dtypes
import numpy as np

from pixelops.ops.core.arguments import FLOAT32, along, axis_of, dtype_of, replaced
from pixelops.ops.core.primitives import Formula
from pixelops.ops.core.registry import operator
from pixelops.ops.standard.movement import Movement
from pixelops.support.errors import InputError
from pixelops.support.tensor import Tensor, constant, is_float

LIMITS = "float8, 4-bit and 2-bit data on the CPU"


def quantized(steps: np.ndarray, zero: np.ndarray, low: Any, high: Any) -> np.ndarray:
    """Clamping comes before the conversion, so the result fits. NaN becomes the lowest value, as in onnxruntime."""
    y = np.asarray(np.rint(steps))
    y += zero
    y.clip(low, high, out=y)
    if np.isnan(y.max(initial=0)):
        y = np.fmax(y, low)
    return y.astype(np.int32)


QUANTIZE = Formula("QuantizeLinear", quantized, "mix(clamp(roundEven({0}) + vec4({1}), {2}, {3}), {2}, isnan({0}))")


@functools.cache
def bounds_of(dtype: np.dtype, held_as: np.dtype) -> tuple[Tensor, Tensor]:
    bounds = ml_dtypes.iinfo(dtype)
    return constant(bounds.min, held_as), constant(bounds.max, held_as)


class Quantization(Movement):
    @operator("QuantizeLinear", limits=LIMITS)
    def quantize_linear(
        self,
        x: Tensor,
        y_scale: Tensor,
        y_zero_point: Tensor | None = None,
        *,
        axis: int = 1,
        block_size: int = 0,
        output_dtype: int = 0,
        precision: int = 0,
        saturate: int = 1,
    ) -> Tensor:
        dtype = y_zero_point.dtype if y_zero_point is not None else dtype_of(output_dtype or np.uint8)
        if output_dtype and dtype_of(output_dtype) != dtype:
            raise InputError(
                f"QuantizeLinear's output_dtype {dtype_of(output_dtype)} is not its zero point's, {dtype}."
            )
        division = dtype_of(precision) if precision else y_scale.dtype
        division = division if is_float(division) and division.itemsize > 1 else FLOAT32
        scale = self._spread_over(x, self._cast(y_scale, division), axis, block_size)
        steps = self._widen(self._cast(self.div(self._widen(self._cast(x, division)), self._widen(scale)), division))
        zero: Tensor = constant(0, steps.dtype)
        if y_zero_point is not None:
            zero = self._spread_over(x, self._cast(y_zero_point, steps.dtype), axis, block_size)
        if is_float(dtype):
            return self._cast(steps if y_zero_point is None else self.add(steps, zero), dtype, bool(saturate))
        return self._round_to(dtype, steps, zero)

    @operator("DequantizeLinear", limits=LIMITS)
    def dequantize_linear(
        self,
        x: Tensor,
        x_scale: Tensor,
        x_zero_point: Tensor | None = None,
        *,
        axis: int = 1,
        block_size: int = 0,
        output_dtype: int = 0,
    ) -> Tensor:
        scale = self._spread_over(x, self._widen(x_scale), axis, block_size)
        steps = self._cast(x, scale.dtype)
        if x_zero_point is not None:
            steps = self.sub(steps, self._spread_over(x, self._cast(x_zero_point, scale.dtype), axis, block_size))
        return self._cast(self.mul(steps, scale), dtype_of(output_dtype) if output_dtype else x_scale.dtype)

    def _round_to(self, dtype: np.dtype, steps: Tensor, zero_point: Tensor) -> Tensor:
        return self._map(QUANTIZE, [steps, zero_point, *bounds_of(dtype, steps.dtype)], dtype)

    def _spread_over(self, x: Tensor, values: Tensor, axis: int, block_size: int) -> Tensor:
        """Make scales or zero points, given for the tensor, an axis or blocks, broadcast against `x`."""
        if values.size == 1:
            return self._reshape(values, ())
        axis = axis_of(axis, x.ndim)
        size = x.shape[axis]
        expected = replaced(x.shape, axis, -(-size // block_size)) if block_size > 0 else (size,)
        if values.shape != expected:
            raise InputError(f"Expected scales and zero points of shape {expected} for {x.shape}, not {values.shape}.")
        if block_size <= 0:
            return self._reshape(values, along(axis, x.ndim, size))
        return self._slice(self._repeat(values, along(axis, x.ndim, min(block_size, size))), {axis: range(size)})
