"""Codes narrower than a byte, packed with the lowest bits first."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from pixelops.ops.core.arguments import axis_of, dtype_of, require
from pixelops.ops.core.primitives import Primitives
from pixelops.ops.core.registry import host_operator
from pixelops.ops.host.arrays import Array, whole

WORDS = (np.dtype(np.uint8), np.dtype(np.uint32))


def fields(packed: Array, bits: int, run: int = 1) -> Array:
    """Split the bytes along the last axis into fields of 1, 2, 4 or 8 bits.

    Each `run` of bytes gives all its lowest fields, then all its next ones, and so on.
    """
    *outer, size = packed.shape
    shifts = np.arange(0, 8, bits, dtype=np.uint8)[:, None]
    split = (packed.reshape(*outer, size // run, 1, run) >> shifts) & ((1 << bits) - 1)
    return split.reshape(*outer, size * 8 // bits)


def bits_in(dtype: np.dtype) -> int:
    """ONNX's types of under 8 bits each take a byte here, so their names tell more than their sizes."""
    require(dtype.kind != "O", "Strings have no fixed bits.")
    named = re.search(r"\d+", dtype.name)
    return int(named[0]) if named else 8 * dtype.itemsize


def grouping(bits: int | None, radix: int | None, group_size: int | None) -> tuple[int, Array, int]:
    """The radix, the worth of each digit in a group, and the bits that a group takes."""
    require((bits is not None) == (radix is None) == (group_size is None), "Give bits, or radix and group_size.")
    radix, digits = (radix or 0, group_size or 0) if bits is None else (2 ** min(bits, 9), 1)
    require(
        2 <= radix <= 256 and 0 < digits < 63 and radix**digits < 2**63,
        "Expected 1 to 8 bits, or a radix of 2 to 256 in groups that fit in int64.",
    )
    return radix, radix ** np.arange(digits), (radix**digits - 1).bit_length()


def in_rows(x: Array, width: int) -> Array:
    """Cut the last axis into rows of `width`, filling the last row with zeros."""
    padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % width)])
    return padded.reshape(*x.shape[:-1], padded.shape[-1] // width, width)


def joined(x: Array) -> Array:
    return x.reshape(*x.shape[:-2], x.shape[-2] * x.shape[-1])


class Packing(Primitives):
    @host_operator("BitCast")
    def bit_cast(self, input: Array, *, to: Any) -> Array:
        """The same bits, read as another type of the same width."""
        dtype = dtype_of(to)
        require(bits_in(dtype) == bits_in(input.dtype), f"Cannot read the bits of {input.dtype} as {dtype}.")
        return input.view(dtype)

    @host_operator("Pack")
    def pack(
        self,
        x: Array,
        *,
        axis: int = -1,
        bits: int | None = None,
        group_size: int | None = None,
        output_type: Any = 2,
        radix: int | None = None,
    ) -> Array:
        """Pack codes of `bits` bits, or groups of digits in a `radix`, into words along `axis`."""
        axis, word = axis_of(axis, x.ndim), dtype_of(output_type)
        radix, worth, width = grouping(bits, radix, group_size)
        require(word in WORDS, f"Expected uint8 or uint32 words, not {word}.")
        require(x.dtype == np.uint8 and x.max(initial=0) < radix, f"Expected uint8 codes below {radix}.")
        groups = (in_rows(x.swapaxes(axis, -1), len(worth)) @ worth).astype("<i8", order="C")
        stream = joined(np.unpackbits(groups[..., None].view(np.uint8), -1, width, "little"))
        words = np.ascontiguousarray(np.packbits(in_rows(stream, 8 * word.itemsize), -1, "little"))
        return words.view(word.newbyteorder("<"))[..., 0].swapaxes(axis, -1).astype(word)

    @host_operator("Unpack")
    def unpack(
        self,
        x: Array,
        count: Array,
        *,
        axis: int = -1,
        bits: int | None = None,
        group_size: int | None = None,
        radix: int | None = None,
    ) -> Array:
        """The first `count` codes along `axis`: the inverse of `pack`."""
        axis, length = axis_of(axis, x.ndim), whole("count", count)
        radix, worth, width = grouping(bits, radix, group_size)
        require(x.dtype in WORDS, f"Expected uint8 or uint32 words, not {x.dtype}.")
        used = -(-length // len(worth)) * width
        words = -(-used // (8 * x.itemsize))
        require(x.shape[axis] == words, f"Expected {words} words for {length} codes, not {x.shape[axis]}.")
        raw = joined(np.ascontiguousarray(x.swapaxes(axis, -1), x.dtype.newbyteorder("<"))[..., None].view(np.uint8))
        stream = in_rows(np.unpackbits(raw, -1, bitorder="little")[..., :used], width)
        groups = np.einsum("...b,b", stream, 1 << np.arange(width))
        digits = np.stack([(groups // value % radix).astype(np.uint8) for value in worth], -1)
        return joined(digits)[..., :length].swapaxes(axis, -1)
