"""The matrix product kernel: a fragment computes a few rows by a few slices of columns."""

from __future__ import annotations

import itertools

from pixelops.gpu.index import Index, broadcast
from pixelops.gpu.layout import Block, Packed
from pixelops.gpu.node import Node
from pixelops.gpu.reader import Reader
from pixelops.support.sizes import is_open, most, settled, typical

LONGEST_PRODUCT = 4096  # a longer inner axis is cut up, and the pieces are added


def matmul_block(shape: tuple[int, ...], texels: int) -> Block:
    """Each fetch of the right operand is shared by the rows, and each of the left by the slices."""
    rows = 1 if typical(shape[-2]) < 3 else min(4, texels)
    return Block(2 if rows == 4 and typical(shape[-1]) >= 32 and texels >= 8 else 1, 1, rows)


def emit_matmul(reader: Reader, a: Node, b: Node, layout: Packed) -> list[str]:
    """Name the results layer by layer. Either operand may be packed along either of its last two axes."""
    cell = layout.cell(reader)
    places = list(itertools.product(range(layout.block.slices), range(layout.block.width)))
    totals = [reader.variable("vec4", "vec4(0)", "sum") for _ in places]

    def add(inner: list[Index]) -> None:
        for total, (slice_, row) in zip(totals, places, strict=True):
            lanes = layout.lanes(cell, slice_, 0, row)
            left = reader.read(a, tuple(broadcast((*lanes[0][:-1], k), a.shape) for k in inner))
            for k, letter in zip(inner, "xyzw", strict=False):
                right = reader.read(b, tuple(broadcast((*at[:-2], k, at[-1]), b.shape) for at in lanes))
                reader.line(f"{total} += {right} * {left}.{letter};")

    whole, spare = map(settled, divmod(a.shape[-1], 4))
    if most(whole):
        with reader.loop(whole, reader.size(whole, "inner")) as index:
            add([index * 4 + lane for lane in range(4)])
    if is_open(spare):
        with reader.loop(a.shape[-1], reader.size(a.shape[-1], "inner"), reader.size(4 * whole, "spare")) as index:
            add([index])
    elif spare:
        last = reader.opaque(reader.size(whole, "inner"), whole + 1)
        add([last * 4 + lane for lane in range(spare)])
    return totals
