"""Writes Winograd's transforms, where they have draws of their own."""

from __future__ import annotations

from collections.abc import Callable

from pixelops.gpu.codegen.node_reader import NodeReader
from pixelops.gpu.graph.node import Node
from pixelops.gpu.texels.index import Index, Lanes


def read_planes(reader: NodeReader, node: Node, lanes: Lanes) -> str:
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


def read_outputs(reader: NodeReader, node: Node, lanes: Lanes) -> str:
    (planes,) = node.inputs
    item, _, y, x = lanes[0]
    (top, down), (left, across) = divmod(y, 2), divmod(x, 2)

    def combine(odd: Index, value: Callable[[Index], str]) -> str:
        return reader.let("vec4", f"px_from_planes({reader.index(odd)}, {', '.join(value(odd + n) for n in range(3))})")

    def plane(number: Index) -> str:
        return reader.read(planes, tuple((item, number * node.shape[1] + at[1], top, left) for at in lanes))

    return combine(down, lambda row: combine(across, lambda column: plane(row * 4 + column)))
