"""The com.microsoft operators that onnxruntime's quantiser writes.

Those with an integer kernel there repeat its order of float32 operations, which decides the values that fall
near a half step. The others dequantise, apply the plain operator, and quantise.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from pixelops.ops.arguments import axis_of
from pixelops.ops.geometry import AutoPad
from pixelops.ops.host.arrays import Array, in_numpy, require, scalar
from pixelops.ops.host.quantized import Quantized, centred, fitted, quantized_dynamically, requantized, saturated
from pixelops.ops.registry import host_operator, operator
from pixelops.tensor import Tensor

DOMAIN = "com.microsoft"

microsoft = partial(host_operator, domain=DOMAIN)


def single(parameter: Array | None) -> Array:
    """A scale or zero point for a whole tensor, as float32."""
    return np.array(0 if parameter is None else scalar("a scale or zero point", parameter), np.float32)


def decoded(x: Array, scale: Array, zero_point: Array | None) -> Array:
    return centred(x, zero_point) * single(scale)


def encoded(y: Array, scale: Array, zero_point: Array | None, like: Array) -> Array:
    return saturated(np.rint(y / single(scale)) + single(zero_point), like.dtype)


class QLinear(Quantized):
    @operator("QuantizeLinear", domain=DOMAIN)
    def microsoft_quantize_linear(
        self, x: Tensor, y_scale: Tensor, y_zero_point: Tensor | None = None, *, axis: int = 1
    ) -> Tensor:
        """`quantize_linear`, under the name that gave older opsets 4-bit and 16-bit codes."""
        return self.quantize_linear(x, y_scale, y_zero_point, axis=axis)

    @operator("DequantizeLinear", domain=DOMAIN)
    def microsoft_dequantize_linear(
        self, x: Tensor, x_scale: Tensor, x_zero_point: Tensor | None = None, *, axis: int = 1
    ) -> Tensor:
        """`dequantize_linear`, under the name that gave older opsets 4-bit and 16-bit codes."""
        return self.dequantize_linear(x, x_scale, x_zero_point, axis=axis)

    @microsoft("QLinearAdd")
    def qlinear_add(
        self,
        a: Array,
        a_scale: Array,
        a_zero_point: Array | None,
        b: Array,
        b_scale: Array,
        b_zero_point: Array | None,
        c_scale: Array,
        c_zero_point: Array | None = None,
    ) -> Array:
        """Sum from codes to codes."""
        a_ratio, b_ratio = single(a_scale) / single(c_scale), single(b_scale) / single(c_scale)
        offset = single(c_zero_point) - (a_ratio * single(a_zero_point) + b_ratio * single(b_zero_point))
        # Each product and sum is rounded once, as by a fused multiply-add.
        rest = (b * np.float64(b_ratio) + offset).astype(np.float32)
        total = in_numpy(self.add, a * np.float64(a_ratio), rest.astype(np.float64))
        return saturated(total.astype(np.float32), a.dtype)

    @microsoft("QLinearMul")
    def qlinear_mul(
        self,
        a: Array,
        a_scale: Array,
        a_zero_point: Array | None,
        b: Array,
        b_scale: Array,
        b_zero_point: Array | None,
        c_scale: Array,
        c_zero_point: Array | None = None,
    ) -> Array:
        """Product from codes to codes."""
        product = in_numpy(self.mul, centred(a, a_zero_point), centred(b, b_zero_point))
        ratio = single(a_scale) * single(b_scale) / single(c_scale)
        return saturated(product * ratio + single(c_zero_point), a.dtype)

    @microsoft("QLinearSigmoid")
    def qlinear_sigmoid(
        self, x: Array, x_scale: Array, x_zero_point: Array | None, y_scale: Array, y_zero_point: Array | None = None
    ) -> Array:
        """`sigmoid` from codes to codes."""
        return encoded(in_numpy(self.sigmoid, decoded(x, x_scale, x_zero_point)), y_scale, y_zero_point, x)

    @microsoft("QLinearLeakyRelu")
    def qlinear_leaky_relu(
        self,
        x: Array,
        x_scale: Array,
        x_zero_point: Array | None,
        y_scale: Array,
        y_zero_point: Array | None = None,
        *,
        alpha: float = 0.01,
    ) -> Array:
        """`leaky_relu` from codes to codes."""
        y = in_numpy(self.leaky_relu, decoded(x, x_scale, x_zero_point), alpha=alpha)
        return encoded(y, y_scale, y_zero_point, x)

    @microsoft("QLinearSoftmax")
    def qlinear_softmax(
        self,
        x: Array,
        x_scale: Array,
        x_zero_point: Array | None,
        y_scale: Array,
        y_zero_point: Array,
        *,
        opset: int,
        axis: int = -1,
    ) -> Array:
        """`softmax` from codes to codes. Before opset 13 it spans every axis from `axis` on."""
        axis = axis_of(axis, x.ndim)
        rows = x.reshape(*x.shape[:axis], math.prod(x.shape[axis:])) if opset < 13 else x
        y = in_numpy(self.softmax, decoded(rows, x_scale, x_zero_point), axis=axis).reshape(x.shape)
        return requantized(y, np.floor(1 / single(y_scale)), y_zero_point)

    @microsoft("QLinearConcat")
    def qlinear_concat(self, y_scale: Array, y_zero_point: Array, *inputs: Array, axis: int) -> Array:
        """Join tensors that are each followed by their scale and zero point."""
        require(inputs and len(inputs) % 3 == 0, "Expected a scale and a zero point after each tensor.")
        parts = map(decoded, inputs[::3], inputs[1::3], inputs[2::3])
        return encoded(in_numpy(self.concat, *parts, axis=axis), y_scale, y_zero_point, y_zero_point)

    @microsoft("QLinearWhere")
    def qlinear_where(
        self,
        condition: Array,
        x: Array,
        x_scale: Array,
        x_zero_point: Array,
        y: Array,
        y_scale: Array,
        y_zero_point: Array,
        z_scale: Array,
        z_zero_point: Array,
    ) -> Array:
        """`where` from codes to codes."""
        z = in_numpy(self.where, condition, decoded(x, x_scale, x_zero_point), decoded(y, y_scale, y_zero_point))
        return encoded(z, z_scale, z_zero_point, x)

    @microsoft("QLinearGlobalAveragePool")
    def qlinear_global_average_pool(
        self,
        x: Array,
        x_scale: Array,
        x_zero_point: Array,
        y_scale: Array,
        y_zero_point: Array,
        *,
        channels_last: int = 0,
    ) -> Array:
        """`global_average_pool` from codes to codes."""
        require(x.ndim > 2, f"Expected a batch, channels and at least one more axis, not shape {x.shape}.")
        axes = tuple(range(2 - channels_last, x.ndim - channels_last))
        total = centred(x, x_zero_point).sum(axes, np.float64, keepdims=True)
        area = math.prod(x.shape[axis] for axis in axes)
        return requantized(total, single(x_scale) / (single(y_scale) * area), y_zero_point)

    @microsoft("QLinearAveragePool")
    def qlinear_average_pool(
        self,
        x: Array,
        x_scale: Array,
        x_zero_point: Array | None,
        y_scale: Array,
        y_zero_point: Array | None = None,
        *,
        kernel_shape: list[int],
        auto_pad: AutoPad = "NOTSET",
        ceil_mode: int = 0,
        channels_last: int = 0,
        count_include_pad: int = 0,
        pads: list[int] | None = None,
        strides: list[int] | None = None,
    ) -> Array:
        """`average_pool` from codes to codes."""
        require(x.ndim > 2, f"Expected a batch, channels and at least one more axis, not shape {x.shape}.")
        channels = -1 if channels_last else 1
        y = in_numpy(
            self.average_pool,
            np.moveaxis(decoded(x, x_scale, x_zero_point), channels, 1),
            kernel_shape=kernel_shape,
            auto_pad=auto_pad,
            ceil_mode=ceil_mode,
            count_include_pad=count_include_pad,
            pads=pads,
            strides=strides,
        )
        return saturated(np.moveaxis(y, 1, channels) / single(y_scale) + single(y_zero_point), x.dtype)

    @microsoft("MatMulIntegerToFloat")
    def matmul_integer_to_float(
        self,
        a: Array,
        b: Array,
        a_scale: Array,
        b_scale: Array,
        a_zero_point: Array | None = None,
        b_zero_point: Array | None = None,
        bias: Array | None = None,
    ) -> Array:
        """Matrix product from codes to floats."""
        total = self._integer_matmul(a, a_zero_point, b, b_zero_point)
        y = total.astype(np.float32) * (fitted("scale", a_scale, a, -2) * fitted("scale", b_scale, b))
        return (y if bias is None else y + fitted("bias", bias, y)).astype(a_scale.dtype, copy=False)

    @microsoft("DynamicQuantizeMatMul")
    def dynamic_quantize_matmul(
        self, a: Array, b: Array, b_scale: Array, b_zero_point: Array | None = None, bias: Array | None = None
    ) -> Array:
        """`matmul_integer_to_float`, of an `a` that is quantised for the purpose."""
        codes, a_scale, a_zero_point = quantized_dynamically(a)
        return in_numpy(self.matmul_integer_to_float, codes, b, a_scale, b_scale, a_zero_point, b_zero_point, bias)

    @microsoft("QGemm")
    def qgemm(
        self,
        a: Array,
        a_scale: Array,
        a_zero_point: Array,
        b: Array,
        b_scale: Array,
        b_zero_point: Array,
        c: Array | None = None,
        y_scale: Array | None = None,
        y_zero_point: Array | None = None,
        *,
        alpha: float = 1.0,
        trans_a: int = 0,
        trans_b: int = 0,
    ) -> Array:
        """`gemm` of codes, with an int32 bias. Gives codes if it has their scale and zero point, else floats."""
        require(a.ndim == b.ndim == 2, f"Expected two matrices, not shapes {a.shape} and {b.shape}.")
        total = self._integer_matmul(a.T if trans_a else a, a_zero_point, b.T if trans_b else b, b_zero_point)
        total = total if c is None else total + fitted("bias", c, total)
        multiplier = alpha * single(a_scale) * fitted("scale", b_scale, total)
        if y_scale is None or y_zero_point is None:
            return total.astype(np.float32) * multiplier
        return requantized(total, multiplier / single(y_scale), y_zero_point)
