"""The com.microsoft operators from codes to codes that onnxruntime's quantiser writes.

Those with an integer kernel there repeat its order of float32 operations, which decides the values that fall
near a half step. The others dequantise, apply the plain operator, and quantise.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from pixelops.ops.core.arguments import FLOAT32, Flag, axis_of, broadcast, check_rank, scalar
from pixelops.ops.core.primitives import Formula
from pixelops.ops.core.registry import MICROSOFT, operator
from pixelops.ops.standard.geometry import AutoPad
from pixelops.ops.standard.pooling import Pooling
from pixelops.ops.standard.quantized_products import ZERO, Codes, check_codes
from pixelops.support.errors import InputError
from pixelops.support.tensor import Tensor

microsoft = partial(operator, domain=MICROSOFT)


def fused_sum(a: np.ndarray, a_ratio: np.ndarray, b: np.ndarray, b_ratio: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Each product and sum is rounded once, as by a fused multiply-add."""
    rest = (b * b_ratio.astype(np.float64) + offset).astype(np.float32)
    return a * a_ratio.astype(np.float64) + rest


FUSED_SUM = Formula("QLinearAdd", fused_sum, "vec4({0}) * {1} + (vec4({2}) * {3} + {4})")


class QLinear(Codes, Pooling):
    @microsoft("QuantizeLinear")
    def microsoft_quantize_linear(
        self, x: Tensor, y_scale: Tensor, y_zero_point: Tensor | None = None, *, axis: int = 1
    ) -> Tensor:
        """`quantize_linear`, under the name that gave older opsets 4-bit and 16-bit codes."""
        return self.quantize_linear(x, y_scale, y_zero_point, axis=axis)

    @microsoft("DequantizeLinear")
    def microsoft_dequantize_linear(
        self, x: Tensor, x_scale: Tensor, x_zero_point: Tensor | None = None, *, axis: int = 1
    ) -> Tensor:
        """`dequantize_linear`, under the name that gave older opsets 4-bit and 16-bit codes."""
        return self.dequantize_linear(x, x_scale, x_zero_point, axis=axis)

    @microsoft("QLinearAdd")
    def qlinear_add(
        self,
        a: Tensor,
        a_scale: Tensor,
        a_zero_point: Tensor | None,
        b: Tensor,
        b_scale: Tensor,
        b_zero_point: Tensor | None,
        c_scale: Tensor,
        c_zero_point: Tensor | None = None,
    ) -> Tensor:
        """Sum from codes to codes."""
        check_codes(b.dtype)
        broadcast("QLinearAdd", a.shape, b.shape)
        a_ratio, b_ratio = (self.div(self._single(scale), self._single(c_scale)) for scale in (a_scale, b_scale))
        zeros = self.add(self.mul(a_ratio, self._single(a_zero_point)), self.mul(b_ratio, self._single(b_zero_point)))
        offset = self.sub(self._single(c_zero_point), zeros)
        return self._codes_like(a, self._map(FUSED_SUM, [a, a_ratio, b, b_ratio, offset], FLOAT32))

    @microsoft("QLinearMul")
    def qlinear_mul(
        self,
        a: Tensor,
        a_scale: Tensor,
        a_zero_point: Tensor | None,
        b: Tensor,
        b_scale: Tensor,
        b_zero_point: Tensor | None,
        c_scale: Tensor,
        c_zero_point: Tensor | None = None,
    ) -> Tensor:
        """Product from codes to codes."""
        product = self.mul(self._centred(a, a_zero_point), self._centred(b, b_zero_point))
        ratio = self.div(self.mul(self._single(a_scale), self._single(b_scale)), self._single(c_scale))
        return self._codes_like(a, self.add(self.mul(product, ratio), self._single(c_zero_point)))

    @microsoft("QLinearSigmoid")
    def qlinear_sigmoid(
        self,
        x: Tensor,
        x_scale: Tensor,
        x_zero_point: Tensor | None,
        y_scale: Tensor,
        y_zero_point: Tensor | None = None,
    ) -> Tensor:
        """`sigmoid` from codes to codes."""
        return self._encode(self.sigmoid(self._decode(x, x_scale, x_zero_point)), y_scale, y_zero_point, x)

    @microsoft("QLinearLeakyRelu")
    def qlinear_leaky_relu(
        self,
        x: Tensor,
        x_scale: Tensor,
        x_zero_point: Tensor | None,
        y_scale: Tensor,
        y_zero_point: Tensor | None = None,
        *,
        alpha: float = 0.01,
    ) -> Tensor:
        """`leaky_relu` from codes to codes."""
        y = self.leaky_relu(self._decode(x, x_scale, x_zero_point), alpha=alpha)
        return self._encode(y, y_scale, y_zero_point, x)

    @microsoft("QLinearSoftmax")
    def qlinear_softmax(
        self,
        x: Tensor,
        x_scale: Tensor,
        x_zero_point: Tensor | None,
        y_scale: Tensor,
        y_zero_point: Tensor,
        *,
        opset: int,
        axis: int = -1,
    ) -> Tensor:
        """`softmax` from codes to codes. Before opset 13 it spans every axis from `axis` on."""
        axis = axis_of(axis, x.ndim)
        rows = self._reshape(x, (*x.shape[:axis], math.prod(x.shape[axis:]))) if opset < 13 else x
        y = self._reshape(self.softmax(self._decode(rows, x_scale, x_zero_point), axis=axis), x.shape)
        steps = self.mul(y, self.floor(self.reciprocal(self._single(y_scale))))
        return self._codes_like(y_zero_point, steps, y_zero_point)

    @microsoft("QLinearConcat")
    def qlinear_concat(self, y_scale: Tensor, y_zero_point: Tensor, *inputs: Tensor, axis: int) -> Tensor:
        """Join tensors that are each followed by their scale and zero point."""
        if not inputs or len(inputs) % 3:
            raise InputError("QLinearConcat expects a scale and a zero point after each tensor.")
        parts = map(self._decode, inputs[::3], inputs[1::3], inputs[2::3])
        return self._encode(self.concat(*parts, axis=axis), y_scale, y_zero_point, y_zero_point)

    @microsoft("QLinearWhere")
    def qlinear_where(
        self,
        condition: Tensor,
        x: Tensor,
        x_scale: Tensor,
        x_zero_point: Tensor,
        y: Tensor,
        y_scale: Tensor,
        y_zero_point: Tensor,
        z_scale: Tensor,
        z_zero_point: Tensor,
    ) -> Tensor:
        """`where` from codes to codes."""
        z = self.where(condition, self._decode(x, x_scale, x_zero_point), self._decode(y, y_scale, y_zero_point))
        return self._encode(z, z_scale, z_zero_point, x)

    @microsoft("QLinearGlobalAveragePool")
    def qlinear_global_average_pool(
        self,
        x: Tensor,
        x_scale: Tensor,
        x_zero_point: Tensor,
        y_scale: Tensor,
        y_zero_point: Tensor,
        *,
        channels_last: Flag = 0,
    ) -> Tensor:
        """`global_average_pool` from codes to codes."""
        check_rank("QLinearGlobalAveragePool", x, 3)
        axes = range(1, x.ndim - 1) if channels_last else range(2, x.ndim)
        area = math.prod(x.shape[axis] for axis in axes)
        multiplier = self.div(self._single(x_scale), self.mul(self._single(y_scale), area))
        total = self._over("sum", self._centred(x, x_zero_point), axes)
        return self._codes_like(y_zero_point, self.mul(total, multiplier), y_zero_point)

    @microsoft("QLinearAveragePool")
    def qlinear_average_pool(
        self,
        x: Tensor,
        x_scale: Tensor,
        x_zero_point: Tensor | None,
        y_scale: Tensor,
        y_zero_point: Tensor | None = None,
        *,
        kernel_shape: list[int],
        auto_pad: AutoPad = "NOTSET",
        ceil_mode: Flag = 0,
        channels_last: Flag = 0,
        count_include_pad: Flag = 0,
        pads: list[int] | None = None,
        strides: list[int] | None = None,
    ) -> Tensor:
        """`average_pool` from codes to codes."""
        check_rank("QLinearAveragePool", x, 3)
        order = [0, x.ndim - 1, *range(1, x.ndim - 1)] if channels_last else list(range(x.ndim))
        y = self.average_pool(
            self._permute(self._decode(x, x_scale, x_zero_point), order),
            kernel_shape=kernel_shape,
            auto_pad=auto_pad,
            ceil_mode=ceil_mode,
            count_include_pad=count_include_pad,
            pads=pads,
            strides=strides,
        )
        steps = self.add(self.div(y, self._single(y_scale)), self._single(y_zero_point))
        return self._permute(self._codes_like(x, steps), [*map(order.index, range(x.ndim))])

    def _single(self, parameter: Tensor | None) -> Tensor:
        """A scale or zero point for a whole tensor, as float32."""
        return self._cast(self._reshape(scalar(parameter or ZERO, "a scale or zero point"), ()), FLOAT32)

    def _decode(self, x: Tensor, scale: Tensor, zero_point: Tensor | None) -> Tensor:
        return self.mul(self._centred(x, zero_point), self._single(scale))

    def _encode(self, y: Tensor, scale: Tensor, zero_point: Tensor | None, like: Tensor) -> Tensor:
        return self._codes_like(like, self.div(y, self._single(scale)), zero_point)

    def _codes_like(self, like: Tensor, steps: Tensor, zero_point: Tensor | None = None) -> Tensor:
        check_codes(like.dtype)
        return self._round_to(like.dtype, steps, self._single(zero_point))
