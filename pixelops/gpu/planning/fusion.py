"""Decides which nodes get a texture and a draw. The rest are computed inside the draw that reads them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from pixelops.gpu.graph.node import (
    TRANSFER,
    Concat,
    Constant,
    FromPlanes,
    Node,
    Parts,
    Product,
    Reduce,
    Stored,
    ToPlanes,
)
from pixelops.gpu.texels.shader import library_length
from pixelops.ops.core.primitives import Formula
from pixelops.ops.core.views import Pad, Reshape, View
from pixelops.support.sizes import hint, same

MOST_NODES = 72  # in one draw: more would save little, and take long to compile
LOOP_NODES = 24  # what a loop counts as: compilers are slow on shaders with many
NODE_CHARACTERS = 400  # of a library function, such as the sine, count as one more
RESHAPE_NODES = 7  # each may double the index arithmetic


class Use(NamedTuple):
    draw: Node | None
    path: Hashable  # how the draw reaches the node; None if only through maps, element for element
    repeated: bool = False  # elements are read more than once, so computing them on the spot would repeat work
    looped: bool = False


SHARED = Use(None, None, repeated=True)


def fuse(order: Sequence[Node], outputs: Collection[Node], samplers: int) -> dict[Node, Node | None]:
    """The nodes to draw, in order, each with the product that its kernel computes, if it has one."""
    forced = set(outputs)
    while True:
        draws = group(order, forced)
        extra = _overflow(order, draws, samplers)
        if not extra:
            return {node: draws[node] for node in order if node in draws}
        forced |= extra


def group(order: Sequence[Node], forced: Collection[Node]) -> dict[Node, Node | None]:
    """The draws as `fuse` gives them, but however large."""
    draws: dict[Node, Node | None] = {}
    uses: defaultdict[Node, set[Use]] = defaultdict(set)
    for node in reversed(order):
        if not node.inputs:
            continue
        use = next(iter(uses[node])) if len(uses[node]) == 1 else SHARED
        if node in forced or not _fits_inside(node, use, draws):
            use, draws[node] = Use(node, None), None
        if isinstance(node.op, Product) and use.draw:
            draws[use.draw] = node
        for slot, source in enumerate(node.inputs):
            uses[source].add(_through(node, slot, use))
    return draws


def _fits_inside(node: Node, use: Use, draws: dict[Node, Node | None]) -> bool:
    if isinstance(node.op, Reshape) and isinstance(node.inputs[0].op, Reduce):
        return not use.repeated  # one of the two must be stored, and this one has the shape that its readers want
    if isinstance(node.op, View | Parts):
        return True
    if use.repeated or use.draw is None:
        return False
    if isinstance(node.op, Product):  # it computes whole blocks, so it sets the draw's layout
        root = use.draw
        return use.path is None and draws[root] is None and root.axis == node.axis and root.op is not TRANSFER
    if isinstance(node.op, FromPlanes):  # it gives the lanes of one texel
        return use.path is None and use.draw.axis == node.axis and use.draw.op is not TRANSFER
    return not (isinstance(node.op, Reduce) and use.looped)


def _through(node: Node, slot: int, use: Use) -> Use:
    source = node.inputs[slot]
    if isinstance(node.op, Product | ToPlanes | FromPlanes):
        return SHARED
    if isinstance(node.op, Formula) and same(source.shape, node.shape):
        return use
    spread = hint(node.size) >= 2 * hint(source.size) and not isinstance(node.op, Concat | Pad)
    return Use(use.draw, (node, slot), use.repeated or spread, use.looped or isinstance(node.op, Reduce))


def loops(node: Node) -> int:
    """A kernel counts twice, since what follows it is written out for each texel of its block."""
    return 2 if isinstance(node.op, Product) else isinstance(node.op, Reduce) and not node.op.unrolled


def _bulk(node: Node) -> int:
    if isinstance(node.op, Formula):
        return 1 + library_length(node.op.glsl or "") // NODE_CHARACTERS
    return RESHAPE_NODES if isinstance(node.op, Reshape) else LOOP_NODES * loops(node) or 1


def _overflow(order: Sequence[Node], draws: Collection[Node], samplers: int) -> set[Node]:
    """Further nodes to draw, so that no draw has too many nodes or textures."""
    extra: set[Node] = set()
    members: dict[Node, set[Node]] = {}  # of each node that is computed on the spot, with the textures that it reads

    def is_texture(node: Node) -> bool:
        if isinstance(node.op, Constant):
            return math.prod(node.op.compact.shape) > 1
        return isinstance(node.op, Stored) or node in draws or node in extra

    for node in order:
        while True:
            inside = [x for x in node.inputs if x.inputs and not is_texture(x)]
            members[node] = set(node.inputs).union(*(members[x] for x in inside))
            textures = set(filter(is_texture, members[node]))
            size = len(textures) + sum(map(_bulk, members[node] - textures | {node}))
            if not inside or (size <= MOST_NODES and len(textures) <= samplers):
                break
            extra.add(max(inside, key=lambda x: len(members[x])))
    return extra
