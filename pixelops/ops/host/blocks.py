"""Weights that onnxruntime has quantised to a few bits, with a scale for each block of them."""

from __future__ import annotations

import numpy as np

from pixelops.ops.core.arguments import axis_of, expect_shape, require, wide
from pixelops.ops.core.registry import MICROSOFT, host_operator, operator
from pixelops.ops.families import ShaderOperators
from pixelops.ops.host.arrays import Array
from pixelops.ops.host.packing import fields
from pixelops.support.tensor import HostTensor, Tensor

# What the 16 codes of bitsandbytes stand for, by quant_type: its 4-bit floats, then its quantiles of a normal.
BNB_LEVELS = (
    np.outer([1, -1], [0, 1 / 16, 8, 12, 4, 6, 2, 3]).ravel() / 12,
    np.array([
        -1.0, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.09105004, 0.0,
        0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1.0,
    ]),
)  # fmt: skip


def restored(codes: Array, scales: Array, zero_points: Array | None, bits: int, block_size: int, axis: int) -> Array:
    """Dequantise along `axis`. Bytes hold several codes, or zero points, along their last axis."""
    require(bits in (2, 4, 8) and block_size > 0, "Expected 2, 4 or 8 bits, and a positive block_size.")
    packed = codes.dtype == np.uint8
    values = (fields(codes, bits) if packed else codes).astype(np.float32)
    blocks = np.arange(values.shape[axis]) // block_size
    expect_shape("scales", scales, *values.shape[:axis], -(-len(blocks) // block_size), *values.shape[axis + 1 :])
    if zero_points is None:
        values -= 2 ** (bits - 1) * packed
    else:
        if zero_points.dtype == np.uint8:
            zero_points = fields(zero_points, bits)[..., : scales.shape[-1]]
        expect_shape("the unpacked zero_points", zero_points, *scales.shape)
        values -= zero_points.astype(np.float32).take(blocks, axis)
    values *= wide(scales).take(blocks, axis)
    return values.astype(scales.dtype, copy=False)


class Blocks(ShaderOperators):
    @operator("MatMulNBits", domain=MICROSOFT, limits="weights are held as floats; no g_idx")
    def matmul_nbits(
        self,
        a: Tensor,
        b: Tensor,
        scales: Tensor,
        zero_points: Tensor | None = None,
        g_idx: Tensor | None = None,
        bias: Tensor | None = None,
        *,
        block_size: int,
        k: int,
        n: int,
        accuracy_level: int = 0,
        bits: int = 4,
    ) -> Tensor:
        """`a` times `n` packed columns of `k` weights. `accuracy_level` is a floor, which floats always meet."""
        require(g_idx is None, "MatMulNBits's g_idx is not supported. Quantise without reordering the activations.")
        stored = [part for part in (b, scales, zero_points) if part is not None]
        require(n > 0 and not any(part.size % n for part in stored), f"Expected weights and scales for {n} columns.")
        self._on_host("MatMulNBits", stored)
        codes, factors, *zeros = (part.array.reshape(n, -1) for part in stored)
        weights = restored(codes, factors, zeros[0] if zeros else None, bits, block_size, 1)[:, :k].T
        return self.dense(a, HostTensor(weights, constant=all(part.constant for part in stored)), bias)

    @operator("MatMulBnb4", domain=MICROSOFT, limits="weights are held as floats")
    def matmul_bnb4(
        self,
        a: Tensor,
        b: Tensor,
        absmax: Tensor,
        *,
        block_size: int,
        k: int,
        n: int,
        quant_type: int,
        trans_b: int = 1,
    ) -> Tensor:
        """`a` times an (n, k) matrix of bitsandbytes' 4-bit codes, which is transposed unless `trans_b` is 0."""
        require(quant_type in (0, 1) and min(block_size, k, n) > 0, "Expected quant_type 0 or 1, and positive sizes.")
        expect_shape("b", b, -(-n * k // 2))
        expect_shape("absmax", absmax, -(-n * k // block_size))
        self._on_host("MatMulBnb4", [b, absmax])
        codes = fields(b.array[:, None], 4)[:, ::-1].ravel()  # the high half of a byte comes first
        levels, scales = BNB_LEVELS[quant_type].astype(np.float32), wide(absmax.array).repeat(block_size)
        weights = (levels[codes[: n * k]] * scales[: n * k]).astype(absmax.dtype).reshape(n, k)
        return self.matmul(a, HostTensor(weights.T if trans_b else weights, constant=b.constant and absmax.constant))

    @host_operator(
        "GatherBlockQuantized", domain=MICROSOFT, limits="integer codes, gathered and blocked on different axes"
    )
    def gather_block_quantized(
        self,
        data: Array,
        indices: Array,
        scales: Array,
        zero_points: Array | None = None,
        *,
        bits: int = 4,
        block_size: int = 128,
        gather_axis: int = 0,
        quantize_axis: int = 1,
    ) -> Array:
        """`gather` from a quantised table. An index out of range gives zeros."""
        axis, blocked = axis_of(gather_axis, data.ndim), axis_of(quantize_axis, data.ndim)
        require(axis != blocked, "Expected gather_axis and quantize_axis to differ.")
        size, before, after = data.shape[axis], data.shape[:axis], [1] * (data.ndim - axis - 1)
        for name, part in (("scales", scales), ("zero_points", zero_points)):
            expect_shape(name, part, *["any"] * len(before), size, *["any"] * len(after))
        valid = ((-size <= indices) & (indices < size)).ravel()
        at = np.where(valid, indices.ravel(), 0)
        zeros = None if zero_points is None else zero_points.take(at, axis)
        y = restored(data.take(at, axis), scales.take(at, axis), zeros, bits, block_size, blocked)
        y *= valid.reshape(-1, *after)
        return y.reshape(*y.shape[:axis], *indices.shape, *y.shape[axis + 1 :])
