"""Winograd's F(2x2, 3x3) in three draws: into its sixteen planes, a 1x1 convolution of each, and back.

Inside one kernel, each group of outputs would transform the inputs again. Deep layers have too many groups for that.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pixelops.gpu.index import Index, Lanes
from pixelops.gpu.kernels.taps import PLANES, winograd_weights
from pixelops.gpu.node import Node, ToPlanes, constant_node

if TYPE_CHECKING:
    from pixelops.gpu.reader import Reader

SHRINK = 0.25  # a plane is a sum of four inputs, which must not overflow float16 where they do not


def to_planes(x: Node) -> Node:
    """`x` is padded, and then up to an even height and width."""
    batch, channels, height, width = x.shape
    return Node(ToPlanes(), [x], (batch, PLANES * channels, height // 2 - 1, width // 2 - 1), x.dtype)


def plane_weights(w: np.ndarray) -> Node:
    planes = winograd_weights(winograd_weights(w, 2, False), 3, False) / SHRINK
    return constant_node(planes.transpose(2, 3, 0, 1).astype(np.float32, "C").reshape(-1, w.shape[1], 1, 1))


def read_planes(reader: Reader, node: Node, lanes: Lanes) -> str:
    """Along each axis, planes 0 to 3 are inputs 0 - 2, 1 + 2, 2 - 1 and 1 - 3."""
    (x,) = node.inputs
    item, channel, *tile = lanes[0]
    plane = channel // 4 // (x.shape[1] // 4)
    channels = [(at[1] // 4 % (x.shape[1] // 4)) * 4 + at[1] % 4 for at in lanes]

    def terms(number: Index, start: Index) -> tuple[Index, Index, str]:
        at = reader.index(number)
        first = reader.opaque(f"{at} == 3 ? 1 : {at}", 3)
        second = reader.opaque(f"{at} == 2 ? 1 : max({at}, 2)", 4)
        return start * 2 + first, start * 2 + second, reader.let("float", f"{at} == 1 ? 1.0 : -1.0")

    (*rows, down), (*columns, across) = map(terms, divmod(plane, 4), tile)
    a, b, c, d = (reader.read(x, tuple((item, at, y, x_) for at in channels)) for y in rows for x_ in columns)
    return f"({a} + {across} * {b} + {down} * ({c} + {across} * {d})) * {SHRINK}"


def read_outputs(reader: Reader, node: Node, lanes: Lanes) -> str:
    """Along each axis, outputs 0 and 1 are planes 0 + (1 + 2) and 1 - (2 + 3)."""
    (planes,) = node.inputs
    item, _, y, x = lanes[0]
    (top, down), (left, across) = divmod(y, 2), divmod(x, 2)

    def total(odd: Index, first: str, second: str, third: str) -> str:
        sign = reader.let("float", f"{reader.index(odd)} == 0 ? 1.0 : -1.0")
        return reader.let("vec4", f"{first} + {sign} * ({second} + {third})")

    def row(number: Index) -> str:
        starts = ((number * 4 + across + step) * node.shape[1] for step in range(3))
        return total(
            across, *(reader.read(planes, tuple((item, at[1] + s, top, left) for at in lanes)) for s in starts)
        )

    return total(down, *(row(down + step) for step in range(3)))
