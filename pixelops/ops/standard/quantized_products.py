"""Convolutions and matrix products from 8-bit codes to 8-bit codes.

They run in float32, whose sums of whole numbers are exact up to 2 ** 24, and are scaled and rounded as onnxruntime
does it.
"""

from __future__ import annotations

import numpy as np

from pixelops.ops.core.arguments import FLOAT32, along, check_fits, check_rank
from pixelops.ops.core.primitives import Formula
from pixelops.ops.core.registry import MICROSOFT, operator
from pixelops.ops.standard.convolution import Convolution
from pixelops.ops.standard.geometry import AutoPad, Sizes
from pixelops.ops.standard.linear import Linear
from pixelops.ops.standard.quantization import Quantization
from pixelops.support.errors import InputError
from pixelops.support.tensor import Tensor, constant

ZERO = constant(0, np.int8)


def centred(codes: np.ndarray, zero_point: np.ndarray) -> np.ndarray:
    y = codes.astype(np.float32)
    if np.count_nonzero(zero_point):
        y -= zero_point.astype(np.float32)
    return y


def rescaled(total: np.ndarray, bias: np.ndarray, multiplier: np.ndarray) -> np.ndarray:
    y = total + bias.astype(np.float32)
    y *= multiplier
    return y


CENTRED = Formula("QLinear", centred, None, "{0} - {1}")
MULTIPLIER = Formula("QLinear", lambda a, b, y: a * b / y, "{0} * {1} / {2}")
RESCALED = Formula("QLinear", rescaled, "({0} + vec4({1})) * {2}")


def check_codes(dtype: np.dtype) -> None:
    if dtype.kind not in "iu" or dtype.itemsize != 1:
        raise InputError(f"Expected 8-bit integer codes, not {dtype}.")


class Codes(Convolution, Linear, Quantization):
    @operator("QLinearConv")
    def qlinear_conv(
        self,
        x: Tensor,
        x_scale: Tensor,
        x_zero_point: Tensor,
        w: Tensor,
        w_scale: Tensor,
        w_zero_point: Tensor,
        y_scale: Tensor,
        y_zero_point: Tensor,
        b: Tensor | None = None,
        *,
        auto_pad: AutoPad = "NOTSET",
        dilations: Sizes = None,
        group: int = 1,
        kernel_shape: Sizes = None,
        pads: Sizes = None,
        strides: Sizes = None,
    ) -> Tensor:
        """Convolution from codes to codes. The int32 bias is in steps of `x_scale * w_scale`."""
        check_rank("QLinearConv", x, 3)
        window = dict(auto_pad=auto_pad, dilations=dilations, kernel_shape=kernel_shape, pads=pads, strides=strides)
        operands = self._centred(x, x_zero_point, 1), self._centred(w, w_zero_point, 0)
        total = self._keep_digits(self.conv(*operands, group=group, **window))
        bias = ZERO if b is None else self._per_channel("The bias", b, total)
        scales = [self._lying("scale", scale, total, 1) for scale in (x_scale, w_scale, y_scale)]
        return self._requantize(total, bias, self._map(MULTIPLIER, scales, FLOAT32), y_zero_point)

    @operator("QLinearMatMul", limits="integer codes only")
    def qlinear_matmul(
        self,
        a: Tensor,
        a_scale: Tensor,
        a_zero_point: Tensor,
        b: Tensor,
        b_scale: Tensor,
        b_zero_point: Tensor,
        y_scale: Tensor,
        y_zero_point: Tensor,
    ) -> Tensor:
        """Matrix product from codes to codes."""
        total = self._product(a, a_zero_point, b, b_zero_point)
        scales = (a_scale, a, -2), (b_scale, b, -1), (y_scale, total, -1)
        multiplier = self._map(MULTIPLIER, [self._lying("scale", *scale) for scale in scales], FLOAT32)
        return self._requantize(total, ZERO, multiplier, y_zero_point)

    @operator("QGemm", domain=MICROSOFT)
    def qgemm(
        self,
        a: Tensor,
        a_scale: Tensor,
        a_zero_point: Tensor,
        b: Tensor,
        b_scale: Tensor,
        b_zero_point: Tensor,
        c: Tensor | None = None,
        y_scale: Tensor | None = None,
        y_zero_point: Tensor | None = None,
        *,
        alpha: float = 1.0,
        trans_a: int = 0,
        trans_b: int = 0,
    ) -> Tensor:
        """`gemm` of codes, with an int32 bias. Gives codes if it has their scale and zero point, else floats."""
        for matrix in a, b:
            check_rank("QGemm", matrix, 2, 2)
        a, b = self._turn(a) if trans_a else a, self._turn(b) if trans_b else b
        total = self._product(a, a_zero_point, b, b_zero_point)
        bias = ZERO if c is None else self._lying("bias", c, total, -1)
        scales = self.mul(self._lying("scale", a_scale, a, -2), alpha), self._lying("scale", b_scale, total, -1)
        if y_scale is None or y_zero_point is None:
            return self._map(RESCALED, [total, bias, self.mul(*scales)], FLOAT32)
        multiplier = self._map(MULTIPLIER, [*scales, self._lying("scale", y_scale, total, -1)], FLOAT32)
        return self._requantize(total, bias, multiplier, y_zero_point)

    def _product(self, a: Tensor, a_zero_point: Tensor, b: Tensor, b_zero_point: Tensor) -> Tensor:
        return self._keep_digits(self.matmul(self._centred(a, a_zero_point, -2), self._centred(b, b_zero_point)))

    def _lying(self, name: str, values: Tensor, x: Tensor, axis: int) -> Tensor:
        """Scales or zero points, shaped to broadcast to `x`. A vector of them lies along `axis`."""
        if values.size == 1:
            return self._reshape(values, ())
        if values.ndim == 1 and x.ndim:
            values = self._reshape(values, along(axis % x.ndim, x.ndim, values.size))
        check_fits(f"The {name}", values.shape, x.shape)
        return values

    def _centred(self, x: Tensor, zero_point: Tensor | None, axis: int = -1) -> Tensor:
        """Codes less their zero point, as float32."""
        check_codes(x.dtype)
        return self._map(CENTRED, [x, self._lying("zero point", zero_point or ZERO, x, axis)], FLOAT32)

    def _requantize(self, total: Tensor, bias: Tensor, multiplier: Tensor, zero_point: Tensor) -> Tensor:
        check_codes(zero_point.dtype)
        steps = self._map(RESCALED, [total, bias, multiplier], FLOAT32)
        return self._round_to(zero_point.dtype, steps, self._lying("zero point", zero_point, total, -1))
