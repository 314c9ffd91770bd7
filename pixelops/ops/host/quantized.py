"""Dynamic quantisation, and products of 8-bit tensors whose int32 sums must be exact."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from pixelops.ops.core.arguments import require, wide
from pixelops.ops.core.registry import MICROSOFT, host_operator
from pixelops.ops.families import ShaderOperators
from pixelops.ops.host.arrays import Array, floats, in_numpy
from pixelops.ops.standard import quantized_products as codes
from pixelops.ops.standard.geometry import AutoPad
from pixelops.ops.standard.quantization import quantized

EXACT_TERMS = 256  # this many products of 8-bit codes add up to less than 2 ** 24


def fitted(name: str, parameter: Array, x: Array, axis: int = -1) -> Array:
    """A scale or zero point, shaped to broadcast to `x`. A vector lies along `axis`, which is negative."""
    if parameter.size == 1:
        return wide(parameter).reshape(())
    shape = (len(parameter), *[1] * (-1 - axis)) if parameter.ndim == 1 else parameter.shape
    fits = len(shape) <= x.ndim and all(size in (1, x.shape[i]) for i, size in enumerate(shape, -len(shape)))
    require(fits, f"A {name} of shape {parameter.shape} does not fit a tensor of shape {x.shape}.")
    return wide(parameter).reshape(shape)


def centred(x: Array, zero_point: Array | None, axis: int = -1) -> Array:
    """Codes less their zero point, as float32 so that BLAS can multiply them."""
    codes.check_codes(x.dtype)
    return codes.centred(x, codes.ZERO.array if zero_point is None else fitted("zero point", zero_point, x, axis))


def exact_product(multiply: Callable[[Array, Array], Array], x: Array, w: Array, terms: int) -> Array:
    """`multiply` whole numbers, in float32 unless a sum of `terms` products might outgrow its 24 bits."""
    largest = terms * math.prod(float(max(v.max(initial=0), -v.min(initial=0))) for v in (x, w))
    return multiply(x, w) if largest <= 2**24 else multiply(x.astype(np.float64), w.astype(np.float64))


def saturated(steps: Array, zero_point: Array) -> Array:
    return quantized(np.asarray(steps), zero_point, 0, 255).astype(np.uint8)


def quantized_dynamically(x: Array) -> tuple[Array, Array, Array]:
    """uint8 codes, a scale and a zero point that together cover `x` and zero."""
    x = floats(x)
    low, high = x.min(initial=0), x.max(initial=0)
    scale = np.float32(1) if low == high else (high - low) / np.float32(255)
    zero_point = saturated(-low / scale, np.array(0))
    return saturated(x / scale, zero_point), np.asarray(scale), zero_point


class Quantized(ShaderOperators):
    def _integer_matmul(self, a: Array, a_zero_point: Array | None, b: Array, b_zero_point: Array | None) -> Array:
        """A few rows of `b` at a time, so that float32 is exact and large weights are never all converted."""
        inner = max(b.ndim - 2, 0)
        require(
            a.ndim and b.ndim and a.shape[-1] == b.shape[inner],
            f"Cannot multiply shapes {a.shape} and {b.shape}: the inner sizes must agree.",
        )
        cuts = range(EXACT_TERMS, a.shape[-1], EXACT_TERMS)
        parts = (
            in_numpy(self.matmul, centred(left, a_zero_point, -2), centred(right, b_zero_point)).astype(np.int32)
            for left, right in zip(np.split(a, cuts, -1), np.split(b, cuts, inner), strict=True)
        )
        return np.asarray(reduce(np.add, parts))

    @host_operator("DynamicQuantizeLinear")
    def dynamic_quantize_linear(self, x: Array) -> tuple[Array, Array, Array]:
        """uint8 codes, with a scale and a zero point chosen from the range of `x`."""
        return quantized_dynamically(x)

    @host_operator("MatMulInteger")
    def matmul_integer(
        self, a: Array, b: Array, a_zero_point: Array | None = None, b_zero_point: Array | None = None
    ) -> Array:
        """The int32 matrix product of codes less their zero points."""
        return self._integer_matmul(a, a_zero_point, b, b_zero_point)

    @host_operator("ConvInteger")
    def conv_integer(
        self,
        x: Array,
        w: Array,
        x_zero_point: Array | None = None,
        w_zero_point: Array | None = None,
        *,
        auto_pad: AutoPad = "NOTSET",
        dilations: list[int] | None = None,
        group: int = 1,
        kernel_shape: list[int] | None = None,
        pads: list[int] | None = None,
        strides: list[int] | None = None,
    ) -> Array:
        """The int32 convolution of codes less their zero points."""
        window = dict(auto_pad=auto_pad, dilations=dilations, kernel_shape=kernel_shape, pads=pads, strides=strides)
        x, w = centred(x, x_zero_point, 1 - x.ndim), centred(w, w_zero_point, -w.ndim)
        multiply = partial(in_numpy, self.conv, group=group, **window)
        return exact_product(multiply, x, w, math.prod(w.shape[1:])).astype(np.int32)

    @host_operator("MatMulIntegerToFloat", domain=MICROSOFT)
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

    @host_operator("DynamicQuantizeMatMul", domain=MICROSOFT)
    def dynamic_quantize_matmul(
        self, a: Array, b: Array, b_scale: Array, b_zero_point: Array | None = None, bias: Array | None = None
    ) -> Array:
        """`matmul_integer_to_float`, of an `a` that is quantised for the purpose."""
        a, a_scale, a_zero_point = quantized_dynamically(a)
        return in_numpy(self.matmul_integer_to_float, a, b, a_scale, b_scale, a_zero_point, b_zero_point, bias)
