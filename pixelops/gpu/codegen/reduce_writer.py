"""Writes one pass of a reduction into the shader that reads it, after glsl/kernels/reduce.glsl or pool.glsl."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from pixelops.gpu.codegen.node_reader import NodeReader
from pixelops.gpu.codegen.skeletons import Holes, follow
from pixelops.gpu.graph.node import Node, Reduce
from pixelops.gpu.graph.reductions import reads_along
from pixelops.gpu.texels.index import Index, Lanes, replaced
from pixelops.gpu.texels.layout import lanes_in
from pixelops.gpu.texels.shader import vector_type
from pixelops.ops.core.primitives import identity_of
from pixelops.support.sizes import most

READS_AT_ONCE = 4


def reduce(reader: NodeReader, node: Node, lanes: Lanes) -> str:
    op: Reduce = node.op
    shared = all(position[axis] == lanes[0][axis] for position in lanes for axis in op.axes)
    if shared and op.vector_axis is None:
        return _Writer(reader, node, lanes, alone=True).write()
    results = {}
    for position in dict.fromkeys(lanes):
        total = _Writer(reader, node, (position,), alone=len(set(lanes)) == 1).write()
        for swizzle in ("zwxy", "yxwz") if op.vector_axis is not None else ():
            total = reader.let(vector_type(node.dtype), f"px_{op.kind}({total}, {total}.{swizzle})")
        results[position] = f"{total}.x"
    return reader.join(node.dtype, [results[position] for position in lanes])


class _Writer:
    """With a vector axis, `lanes` is one element, and the result's four lanes have yet to be combined."""

    def __init__(self, reader: NodeReader, node: Node, lanes: Lanes, *, alone: bool) -> None:
        self.reader, self.node, self.lanes, self.op, (self.x,) = reader, node, lanes, node.op, node.inputs
        self.neutral = reader.scalar(identity_of(self.op.kind, node.dtype), node.dtype, node)
        self.brief = reader.limits.software or (reader.general and not alone)

    def write(self) -> str:
        total, kind = self.reader.new_name("total"), vector_type(self.node.dtype)
        holes = {"vector": kind, "total": total, "neutral": self.neutral, "combine": f"px_{self.op.kind}"}
        follow("pool" if self.op.unrolled else "reduce", self.reader, self, **holes)
        return total

    def for_each_tap(self, _: Holes) -> Iterator[Holes]:
        for taps in itertools.product(*(range(self.x.shape[axis]) for axis in self.op.axes)):
            yield {"value": self._read([Index(tap) for tap in taps])}

    def for_each_step(self, _: Holes) -> Iterator[Holes]:
        reader, node, indices = self.reader, self.node, []
        with ExitStack() as loops:
            for axis in self.op.axes:
                count = reads_along(self.x, axis, self.op.vector_axis)
                reads = READS_AT_ONCE if axis == self.op.axes[-1] and most(count) > 1 and not self.brief else 1
                end, step = reader.size(count, (node, axis)), reader.size(node.shape[axis], (node, axis, "step"))
                # A padded reader may ask for an element that does not exist; it must not make the loop long.
                start = f"max({reader.index(self.lanes[0][axis])}, 0)"
                indices.append(loops.enter_context(reader.loop(count, end, start, f"{step} * {reads}")))
            yield {"indices": indices, "reads": reads, "count": count, "end": end, "step": step}

    def for_each_read(self, holes: Holes) -> Iterator[Holes]:
        reader, (*outer, last), end = self.reader, holes["indices"], holes["end"]
        yield {"value": self._read([*outer, last])}
        for number in range(1, holes["reads"]):
            at = reader.let("int", f"{reader.index(last)} + {holes['step']} * {number}")
            value = self._read([*outer, reader.opaque(f"min({at}, {end} - 1)", holes["count"])])
            yield {"value": f"{at} < {end} ? {value} : {self.neutral}"}

    def _read(self, indices: Sequence[Index]) -> str:
        reader, at, vector_axis = self.reader, self.lanes, self.op.vector_axis
        for axis, index in zip(self.op.axes, indices, strict=True):
            at = tuple(replaced(position, axis, index) for position in at)
        if vector_axis is None:
            return reader.read(self.x, at)
        first, size = at[0][vector_axis] * 4, self.x.shape[vector_axis]
        value = reader.read(self.x, tuple(replaced(at[0], vector_axis, first + n) for n in range(lanes_in(size))))
        left = f"{reader.size(size, (self.node, 'lanes'))} - {reader.index(first)}"
        return f"px_select(ivec4(lessThan(ivec4(0, 1, 2, 3), ivec4({left}))), {value}, {self.neutral})"
