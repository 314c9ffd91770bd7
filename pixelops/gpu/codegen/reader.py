"""Turns a node into GLSL: the value of four of its elements, with all the work that was fused into it."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Mapping, Sequence

import numpy as np

from pixelops.gl.limits import Limits
from pixelops.gl.texture import BYTES, CORNER, INT32, Format, held_as
from pixelops.gpu.codegen import plane_writer
from pixelops.gpu.codegen.algebra import disguised
from pixelops.gpu.codegen.node_reader import Guards, NodeReader
from pixelops.gpu.codegen.reduce_writer import reduce
from pixelops.gpu.codegen.tables import ConstantTable
from pixelops.gpu.codegen.views import pad_guards, source_position
from pixelops.gpu.graph.node import Concat, Constant, FromPlanes, Gather, Node, Reduce, Scalar, Stored, ToPlanes
from pixelops.gpu.texels.index import ZERO, Index, Lanes, Position, broadcast, replaced
from pixelops.gpu.texels.layout import Layout, Line
from pixelops.gpu.texels.shader import vector_type
from pixelops.ops.core.primitives import Formula
from pixelops.ops.core.views import Pad, View
from pixelops.support.sizes import least, most, same
from pixelops.support.tensor import is_float


def _one_texel(layout: Layout | Line, lanes: Lanes) -> bool:
    """Whether `lanes` are a texel's own, in order. It is the usual case, and quicker to see than to work out."""
    if layout.axis is None or not layout.shape or len(lanes) == 1:
        return False
    first = lanes[0][layout.axis]
    return first % 4 == ZERO and all(at == replaced(lanes[0], layout.axis, first + n) for n, at in enumerate(lanes))


class Reader(NodeReader):
    """A shader that can read nodes. `stored` says which ones are in textures by now; the others are computed.

    The constants among `halves` may be stored as float16.
    """

    def __init__(
        self,
        stored: Mapping[Node, Stored],
        limits: Limits,
        halves: Container[Node] = (),
        origin: tuple[int, int] = CORNER,
        *,
        general: bool = False,
    ) -> None:
        super().__init__(origin, general=general)
        self.samplers: list[Node | ConstantTable] = []  # by texture unit
        self._stored, self.limits, self._halves = stored, limits, halves
        self.tables: dict[Node, ConstantTable] = {}
        self._values: dict[tuple[Node, Lanes, Guards], str] = {}

    def provide(self, node: Node, lanes: Lanes, value: str) -> None:
        """Hand over what a kernel has computed, for the maps that follow it."""
        self._values[node, lanes, ()] = value

    def read(self, node: Node, lanes: Lanes, guards: Guards = ()) -> str:
        key = node, lanes, guards
        if key not in self._values or not self.visible(self._values[key]):
            self._values[key] = self.let(vector_type(node.dtype), self._expression(node, lanes, guards))
        return self._values[key]

    def row_of(self, table: Node, row: Index, first: Index) -> Callable[[int], str]:
        """Names the texels from `first` on in a row of a kernel's weights. There are hundreds, so it must be quick."""
        if isinstance(table.op, Constant) and table.op.compact.shape == table.shape:
            texels = self._table(table, 2)
            if isinstance(texels.layout, Line):
                start, *_ = texels.layout.locate(self, texels.position((row, first, ZERO)), (), self.origin)
                sampler = self._sampler(texels, "samplerBuffer")
                return lambda at: self.variable("vec4", f"texelFetch({sampler}, {start} + {at})", "weight")

        def read(at: int) -> str:
            with self.literal_numbers():
                return self.read(table, tuple((row, first + at, Index(lane)) for lane in range(4)))

        return read

    def source_for(self, format_: Format, values: Sequence[str]) -> str:
        """The shader that writes these vectors to the layers of a tensor's texture."""
        held = held_as(format_, self.limits)
        form = "vec4({}) / 255.0" if format_ is BYTES else "{}" if held is format_ else "floatBitsToInt({})"
        return self.source("ivec4" if held is INT32 else "vec4", [form.format(value) for value in values])

    def _expression(self, node: Node, lanes: Lanes, guards: Guards) -> str:
        op = node.op
        if stored := self._stored.get(node):
            return self._fetch(node, *stored[:3], node.dtype, lanes, guards)
        if isinstance(op, View):
            return self._view(node, lanes, guards)
        if isinstance(op, Concat):
            return self._concat(node, lanes, guards)
        if guards:
            inside = " && ".join(guard.condition for guard in guards)
            return f"{inside} ? {self.read(node, lanes)} : {vector_type(node.dtype)}(0)"
        match op:
            case Constant():
                return self._constant(node, lanes)
            case Scalar(value):
                return self.scalar(value, node.dtype, node)
            case Formula():
                return self._map(node, lanes)
            case Gather():
                return self._gather(node, lanes)
            case Reduce():
                return reduce(self, node, lanes)
            case ToPlanes():
                return plane_writer.read_planes(self, node, lanes)
            case FromPlanes():
                return plane_writer.read_outputs(self, node, lanes)
        raise AssertionError(f"{op} should have been drawn first")

    def _fetch(
        self,
        source: Node | ConstantTable,
        layout: Layout | Line,
        format_: Format,
        origin: tuple[int, int],
        dtype: np.dtype,
        lanes: Lanes,
        guards: Guards,
    ) -> str:
        held, line = held_as(format_, self.limits), isinstance(layout, Line)
        sampler = self._sampler(source, "i" * (held is INT32) + ("samplerBuffer" if line else "sampler2DArray"))
        parts = []
        corner = self.corner(origin, source) if isinstance(source, Node) else (str(origin[0]), str(origin[1]))
        for position in lanes[:1] if _one_texel(layout, lanes) else lanes:
            x, y, layer, lane = layout.locate(self, position, guards, corner)
            fetch = f"texelFetch({sampler}, {x})" if line else self._texel(sampler, x, y, layer)
            fetch = fetch if held is format_ else f"intBitsToFloat({fetch})"
            texel = self.let(
                vector_type(dtype), f"ivec4({fetch} * 255.0 + 0.5)" if format_ is BYTES else fetch, "texel"
            )
            parts.append(f"lane({texel}, {self.index(lane)})" if lane.terms else f"{texel}.{'xyzw'[lane.offset]}")
        whole = all(part == f"{texel}.{letter}" for part, letter in zip(parts, "xyzw", strict=False))
        return texel if whole else self.join(dtype, parts)

    def _sampler(self, source: Node | ConstantTable, kind: str) -> str:
        if source not in self.samplers:
            self.declarations.append(f"uniform {kind} T{len(self.samplers)};")
            self.samplers.append(source)
        return f"T{self.samplers.index(source)}"

    def _table(self, node: Node, axis: int | None) -> ConstantTable:
        if node not in self.tables:
            self.tables[node] = ConstantTable(node.op.compact, node.dtype, axis, self.limits, node in self._halves)
        return self.tables[node]

    def _texel(self, sampler: str, x: str, y: str, layer: str) -> str:
        if not self.limits.software:
            return f"texelFetch({sampler}, ivec3({x}, {y}, {layer}), 0)"
        scale = self.let("vec2", f"1.0 / vec2(textureSize({sampler}, 0).xy)", "scale")
        return f"textureLod({sampler}, px_centre({x}, {y}, {layer}, {scale}), 0.0)"

    def _constant(self, node: Node, lanes: Lanes) -> str:
        values = node.op.compact
        if math.prod(values.shape) == 1:
            return self.scalar(values.array.item(), node.dtype, node)
        lanes = tuple(broadcast(position, values.shape) for position in lanes)
        varying = [axis for axis, (a, b) in enumerate(zip(lanes[0], lanes[-1], strict=True)) if a != b]
        table = self._table(node, max(varying, default=None))
        return self._fetch(table, table.layout, table.format, CORNER, node.dtype, tuple(map(table.position, lanes)), ())

    def _map(self, node: Node, lanes: Lanes) -> str:
        operands = [
            self.read(x, lanes if same(x.shape, node.shape) else tuple(broadcast(at, x.shape) for at in lanes))
            for x in node.inputs
        ]
        operands = disguised(node, operands, [x not in self._stored for x in node.inputs])
        self.definitions[node.op.functions] = None
        form = node.op.glsl if any(is_float(x.dtype) for x in node.inputs) else node.op.integer
        value = f"{vector_type(node.dtype)}({form.format(*operands)})"
        if node.dtype.kind in "iu" and node.dtype.itemsize < 4:
            low, mask = -int(np.iinfo(node.dtype).min), 256**node.dtype.itemsize - 1
            return f"(({value} + {low}) & {mask}) - {low}"
        return value

    def _view(self, node: Node, lanes: Lanes, guards: Guards) -> str:
        view, (x,) = node.op, node.inputs
        sources = tuple(source_position(self, view, x.shape, position) for position in lanes)
        if not isinstance(view, Pad) or view.mode != "constant":
            return self.read(x, sources, guards)
        own = [pad_guards(self, view, x.shape, position) for position in sources]
        if len(set(own)) == 1 and view.value == 0 and math.copysign(1, view.value) > 0:
            return self.read(x, sources, guards + own[0])
        value, fill = self.read(x, sources, guards), self.scalar(view.value, node.dtype, node)
        if guards:
            fill = f"({' && '.join(guard.condition for guard in guards)} ? {fill} : {vector_type(node.dtype)}(0))"
        inside = [" && ".join(guard.condition for guard in lane) or "true" for lane in own]
        return self.join(node.dtype, [f"{ok} ? {value}.{c} : {fill}.x" for ok, c in zip(inside, "xyzw", strict=False)])

    def _concat(self, node: Node, lanes: Lanes, guards: Guards) -> str:
        axis = node.op.axis
        first = lanes[0][axis]
        aligned = all(same(x.shape[axis] % 4, 0) for x in node.inputs[:-1])
        if all(at[axis] == first or (aligned and at[axis] // 4 == first // 4) for at in lanes):
            return self._one_part(node, lanes, guards)
        return self.join(node.dtype, [f"{self._one_part(node, (position,), guards)}.x" for position in lanes])

    def _one_part(self, node: Node, lanes: Lanes, guards: Guards) -> str:
        """Lanes that are known to lie in the same part of a concatenation."""
        axis = node.op.axis
        at, end = lanes[0][axis], 0
        reachable: list[tuple[Node, int, Lanes]] = []
        for number, part in enumerate(node.inputs, 1):
            start, end = end, end + part.shape[axis]
            if (at.low < most(end) or number == len(node.inputs)) and (at.high >= least(start) or not reachable):
                reachable.append((part, end, tuple(replaced(p, axis, p[axis] - start) for p in lanes)))
        if len(reachable) == 1 or at.high < least(reachable[0][1]):
            return self.read(reachable[0][0], reachable[0][2], guards)
        where, kind = self.index(at), vector_type(node.dtype)
        result = self.variable(kind, f"{kind}(0)", "part")
        for number, (part, end, within) in enumerate(reachable):
            with self.branch(f"{'else ' * bool(number)}if ({where} < {self.size(end, (node, number))})"):
                self.line(f"{result} = {self.read(part, within, guards)};")
        return result

    def _gather(self, node: Node, lanes: Lanes) -> str:
        op, (x, indices) = node.op, node.inputs
        size = x.shape[op.axis]
        after = op.axis + (1 if op.along else len(indices.shape))
        where = tuple(broadcast(at, indices.shape) if op.along else at[op.axis : after] for at in lanes)
        found, length = self.read(indices, where), self.size(size, node)

        def source(position: Position, at: Position) -> Position:
            index = f"{found}.{'xyzw'[where.index(at)]}"
            if op.wraps:
                index = f"clamp({index} < 0 ? {index} + {length} : {index}, 0, {length} - 1)"
            return broadcast((*position[: op.axis], self.opaque(index, size), *position[after:]), x.shape)

        return self.read(x, tuple(map(source, lanes, where)))
