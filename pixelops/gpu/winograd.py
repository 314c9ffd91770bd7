"""Winograd's F(2x2, 3x3) in three draws: into its sixteen planes, a 1x1 convolution of each, and back.

Inside one kernel, each group of outputs would transform the inputs again. Deep layers have too many groups for that.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from pixelops.gpu.index import Index, Lanes
from pixelops.gpu.kernels.taps import PLANES, WinogradWeights
from pixelops.gpu.node import Node, ToPlanes, rearranged, view_node
from pixelops.ops.core.views import Permute, Reshape

if TYPE_CHECKING:
    from pixelops.gpu.reader import Reader

SHRINK = 0.25  # what px_to_plane leaves of the inputs, along both axes


def to_planes(x: Node) -> Node:
    """`x` is padded, and then up to an even height and width."""
    batch, channels, height, width = x.shape
    return Node(ToPlanes(), [x], (batch, PLANES * channels, height // 2 - 1, width // 2 - 1), x.dtype)


def plane_weights(w: Node) -> Node:
    planes = rearranged(w, WinogradWeights(2, shrink=SHRINK))
    return view_node(planes, Permute((2, 3, 0, 1)), Reshape((PLANES * w.shape[0], w.shape[1], 1, 1)))


def read_planes(reader: Reader, node: Node, lanes: Lanes) -> str:
    (x,) = node.inputs
    item, channel, top, left = lanes[0]
    down, across = map(reader.index, divmod(channel // 4 // (x.shape[1] // 4), 4))
    channels = [(at[1] // 4 % (x.shape[1] // 4)) * 4 + at[1] % 4 for at in lanes]

    def combine(plane: str, tile: Index, value: Callable[[Index], str]) -> str:
        first, second = (value(tile * 2 + reader.opaque(f"px_plane_inputs({plane}).{one}", 4)) for one in "xy")
        return reader.let("vec4", f"px_to_plane({plane}, {first}, {second})")

    def row(y: Index) -> str:
        return combine(across, left, lambda column: reader.read(x, tuple((item, at, y, column) for at in channels)))

    return combine(down, top, row)


def read_outputs(reader: Reader, node: Node, lanes: Lanes) -> str:
    (planes,) = node.inputs
    item, _, y, x = lanes[0]
    (top, down), (left, across) = divmod(y, 2), divmod(x, 2)

    def combine(odd: Index, value: Callable[[Index], str]) -> str:
        return reader.let("vec4", f"px_from_planes({reader.index(odd)}, {', '.join(value(odd + n) for n in range(3))})")

    def plane(number: Index) -> str:
        return reader.read(planes, tuple((item, number * node.shape[1] + at[1], top, left) for at in lanes))

    return combine(down, lambda row: combine(across, lambda column: plane(row * 4 + column)))
