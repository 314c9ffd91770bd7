"""GGUF's block formats. A decoder takes one block to a row, and gives its values in float32."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from pixelops.ops.core.arguments import dtype_of, expect_shape, require
from pixelops.ops.core.primitives import Primitives
from pixelops.ops.core.registry import host_operator
from pixelops.ops.host.arrays import Array
from pixelops.ops.host.packing import fields, joined

Format = Literal[
    "gguf:q4_0", "gguf:q4_1", "gguf:q5_0", "gguf:q5_1", "gguf:q8_0", "gguf:q8_1", "gguf:q1_0", "gguf:q2_0",
    "gguf:q2_k", "gguf:q3_k", "gguf:q4_k", "gguf:q5_k", "gguf:q6_k", "gguf:q8_k",
    "gguf:iq4_nl", "gguf:iq4_xs", "gguf:tq1_0", "gguf:tq2_0", "gguf:mxfp4", "gguf:nvfp4",
]  # fmt: skip

BLOCKS_AT_ONCE = 4096
NONLINEAR = np.array([-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113], np.float32)
TWICE_FP4 = np.array([0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12], np.float32)


def half(blocks: Array, at: int) -> Array:
    return blocks[:, at : at + 2].view("<f2").astype(np.float32)


def codes(packed: Array, bits: int, run: int) -> Array:
    return fields(packed, bits, run).view(np.int8)


def scaled(scales: Array, values: Array, minima: Array | None = None) -> Array:
    """Apply each scale, and subtract each minimum, over an equal share of the values."""
    shares = values.reshape(*scales.shape, -1) * scales[..., None]
    return joined(shares if minima is None else shares - minima[..., None])


def five_bits(packed: Array) -> Array:
    return codes(packed[:, :4], 1, 1) << 4 | codes(packed[:, 4:], 4, 16)


def q2_k(b: Array) -> Array:
    return scaled(half(b, 80) * (b[:, :16] & 15), codes(b[:, 16:80], 2, 32), half(b, 82) * (b[:, :16] >> 4))


def q3_k(b: Array) -> Array:
    scales = (codes(b[:, 104:108], 2, 4) << 4 | codes(b[:, 96:104], 4, 8)) - 32
    return scaled(half(b, 108) * scales, (codes(b[:, :32], 1, 32) << 2 | codes(b[:, 32:96], 2, 32)) - 4)


def with_six_bit_scales(b: Array, values: Array) -> Array:
    """Q4_K and Q5_K hold eight scales and eight minima: four of each whole, and four in the bits left over."""
    first = b[:, 4:12].reshape(-1, 2, 4)
    last = first >> 6 << 4 | fields(b[:, 12:16], 4, 4).reshape(-1, 2, 4)
    scales, minima = np.concatenate([first & 63, last], 2).swapaxes(0, 1)
    return scaled(half(b, 0) * scales, values, half(b, 2) * minima)


def q6_k(b: Array) -> Array:
    values = (codes(b[:, 128:192], 2, 32) << 4 | codes(b[:, :128], 4, 64)) - 32
    return scaled(half(b, 208) * b[:, 192:208].view(np.int8), values)


def iq4_xs(b: Array) -> Array:
    scales = (codes(b[:, 2:4], 2, 1) << 4 | codes(b[:, 4:8], 4, 1)) - 32
    return scaled(half(b, 0) * scales, NONLINEAR[codes(b[:, 8:], 4, 16)])


def tq1_0(b: Array) -> Array:
    """A byte is a fraction of 256 whose first base-3 digits are the codes."""
    powers = np.array([1, 3, 9, 27, 81], np.uint8)[:, None]
    runs = b[:, None, :32] * powers, b[:, None, 32:48] * powers, b[:, None, 48:52] * powers[:4]
    return half(b, 52) * ((np.hstack([joined(run) for run in runs]).astype(np.int16) * 3 >> 8) - 1)


def mxfp4(b: Array) -> Array:
    return np.ldexp(TWICE_FP4[codes(b[:, 1:], 4, 16)], b[:, :1].astype(np.int32) - 128)


def nvfp4(b: Array) -> Array:
    """The scales are unsigned E4M3 floats, and NaN stands for zero."""
    exponents, fractions = (b[:, :4] >> 3 & 15).astype(np.int32), (b[:, :4] & 7).astype(np.float32)
    scales = np.ldexp(np.where(exponents, fractions + 8, fractions), np.maximum(exponents, 1) - 11)
    return scaled(np.where(b[:, :4] == 127, 0, scales), TWICE_FP4[codes(b[:, 4:], 4, 8)])


# The values in a block, its bytes, and its decoder.
FORMATS: dict[str, tuple[int, int, Callable[[Array], Array]]] = {
    "gguf:q1_0": (128, 18, lambda b: half(b, 0) * (2 * codes(b[:, 2:], 1, 1) - 1)),
    "gguf:q2_0": (64, 18, lambda b: half(b, 0) * (codes(b[:, 2:], 2, 1) - 1)),
    "gguf:q4_0": (32, 18, lambda b: half(b, 0) * (codes(b[:, 2:], 4, 16) - 8)),
    "gguf:q4_1": (32, 20, lambda b: half(b, 0) * codes(b[:, 4:], 4, 16) + half(b, 2)),
    "gguf:q5_0": (32, 22, lambda b: half(b, 0) * (five_bits(b[:, 2:]) - 16)),
    "gguf:q5_1": (32, 24, lambda b: half(b, 0) * five_bits(b[:, 4:]) + half(b, 2)),
    "gguf:q8_0": (32, 34, lambda b: half(b, 0) * b[:, 2:].view(np.int8)),
    "gguf:q8_1": (32, 36, lambda b: half(b, 0) * b[:, 4:].view(np.int8)),
    "gguf:q2_k": (256, 84, q2_k),
    "gguf:q3_k": (256, 110, q3_k),
    "gguf:q4_k": (256, 144, lambda b: with_six_bit_scales(b, codes(b[:, 16:], 4, 32))),
    "gguf:q5_k": (256, 176, lambda b: with_six_bit_scales(b, codes(b[:, 16:48], 1, 32) << 4 | codes(b[:, 48:], 4, 32))),
    "gguf:q6_k": (256, 210, q6_k),
    "gguf:q8_k": (256, 292, lambda b: b[:, :4].view("<f4") * b[:, 4:260].view(np.int8)),
    "gguf:iq4_nl": (32, 18, lambda b: half(b, 0) * NONLINEAR[codes(b[:, 2:], 4, 16)]),
    "gguf:iq4_xs": (256, 136, iq4_xs),
    "gguf:tq1_0": (256, 54, tq1_0),
    "gguf:tq2_0": (256, 66, lambda b: half(b, 64) * (codes(b[:, :64], 2, 32) - 1)),
    "gguf:mxfp4": (32, 17, mxfp4),
    "gguf:nvfp4": (64, 36, nvfp4),
}


class Gguf(Primitives):
    @host_operator("DequantizePacked", limits="not the codebook formats IQ1, IQ2 and IQ3")
    def dequantize_packed(self, x: Array, *, format: Format, shape: list[int], output_dtype: Any = 1) -> Array:
        """Decode the bytes of a GGUF tensor."""
        require(format in FORMATS, f"Expected a format among {list(FORMATS)}, not {format!r}.")
        values, size, decode = FORMATS[format]
        require(shape and min(shape) >= 0 and shape[-1] % values == 0, f"Rows of {shape} are not blocks of {values}.")
        require(x.dtype == np.uint8, f"Expected bytes as uint8, not {x.dtype}.")
        expect_shape("x", x, math.prod(shape) // values * size)
        blocks = np.ascontiguousarray(x).reshape(-1, size)
        y = np.empty((len(blocks), values), dtype_of(output_dtype))
        for start in range(0, len(blocks), BLOCKS_AT_ONCE):
            y[start : start + BLOCKS_AT_ONCE] = decode(blocks[start : start + BLOCKS_AT_ONCE])
        return y.reshape(shape)
