"""Writes the shaders that fill one tensor."""

from __future__ import annotations

import functools
import math
from collections.abc import Container, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pixelops.gl.programs import Source
from pixelops.gl.texture import FLOAT16
from pixelops.gpu.codegen.reader import Reader
from pixelops.gpu.codegen.tables import ConstantTable
from pixelops.gpu.execution.resources import Resources, Rounding
from pixelops.gpu.graph.node import Constant, Node, Reduce, Scalar, Stored
from pixelops.gpu.kernels.interface import Kernel, Launch
from pixelops.gpu.texels.index import Lanes
from pixelops.gpu.texels.layout import Packed, Viewport
from pixelops.gpu.texels.shader import vector_type
from pixelops.ops.core.arguments import INT32
from pixelops.ops.core.views import Pad
from pixelops.support.errors import DeviceError

# Truncation to float16 shrinks every tensor a little, and over fifty layers that adds up. This factor cancels the
# mean loss, and is too small to change a number that float16 holds exactly.
LIFT = 1.00035
LONG = 60  # named values, from which a general shader may be worth a loop over its lanes
LANES_GAIN = 2
FEW_REGISTERS = 24  # with no more, so may any shader: four lanes at once would spill


class KernelError(DeviceError):
    """A kernel does not work on this driver. Another may."""

    def __init__(self, kernel: Kernel, message: str) -> None:
        super().__init__(message)
        self.kernel = kernel


class Text(NamedTuple):
    """A shader, and the values of its uniforms."""

    source: Source
    integers: list[int]
    floats: list[float]


@dataclass
class Draw:
    """A step whose textures and sizes have no numbers yet."""

    node: Node
    product: Node | None
    name: str
    samplers: list[Node | ConstantTable]
    texts: list[Text]  # one for all viewports, or one for each
    viewports: list[Viewport]
    looped: bool

    @property
    def kernel(self) -> Kernel | None:
        return self.product.op.kernel if self.product else None

    @property
    def multiplies(self) -> int:
        return (
            self.product.size * self.product.op.kernel.terms(self.product.op.problem, self.product.inputs)
            if self.product
            else 0
        )


class Writer:
    """Writes the draws of one plan. Its layers often repeat, so a draw like an earlier one takes that one's text."""

    def __init__(
        self, resources: Resources, stored: Mapping[Node, Stored], halves: Container[Node], general: bool
    ) -> None:
        self._resources, self._stored, self._halves, self._general = resources, stored, halves, general
        self._written: dict[Hashable, tuple[list[Node], Reader, Text]] = {}

    def draw(self, node: Node, product: Node | None, target: Stored) -> Draw:
        layout = target.layout
        draw = Draw(node, product, _name(node, product), [], [], [(*target.origin, *layout.extent[:2])], False)
        weights = draw.kernel.weights if draw.kernel else "texture"
        if weights != "texture":  # each group of output slices has weights of its own, and so a draw of its own
            assert isinstance(layout, Packed)
            draw.viewports = [layout.viewport(group, target.origin) for group in range(layout.groups)]
        members, form = self._form(node, target)
        if form in self._written and self._copy(draw, target, members, *self._written[form]):
            return draw
        rounding = self._resources.rounding if target.format is FLOAT16 else Rounding(False, False)
        limits = self._resources.context.limits
        thrifty = self._general or limits.family.registers <= FEW_REGISTERS
        new_reader = functools.partial(Reader, self._stored, limits, self._halves, target.origin, general=self._general)
        for group in range(len(draw.viewports) if weights == "literal" else 1):
            reader = new_reader()
            text = _source(reader, node, product, target, group, rounding)
            if thrifty and product is None and reader.length > LONG:
                shorter = _source(other := new_reader(), node, product, target, group, rounding, by_lanes=True)
                reader, text = (other, shorter) if LANES_GAIN * other.length < reader.length else (reader, text)
            draw.texts.append(Text(Source(text, f"{draw.name} {node.shape}", weights == "literal"), *reader.uniforms()))
        draw.samplers, draw.looped = reader.samplers, reader.looped and product is None
        if weights != "literal":
            self._written[form] = members, reader, draw.texts[0]
        return draw

    def _form(self, root: Node, target: Stored) -> tuple[list[Node], Hashable]:
        """The nodes that a draw computes or reads, and all about them that its text or its uniforms depend on."""
        members, places, parts = [root], {root: 0}, []
        for node in members:
            op, inputs = node.op, () if node in self._stored else node.inputs
            for x in inputs:
                if x not in places:
                    places[x] = len(members)
                    members.append(x)
            if node in self._stored:
                op = self._stored[node][:2]
            elif isinstance(op, Constant):
                op = op.compact.shape, repr(op.compact.array.item()) if math.prod(op.compact.shape) == 1 else None
            elif isinstance(op, Pad | Scalar):
                op = op, repr(op.value)  # the two zeros are equal
            parts.append((op, node.shape, node.dtype, *[places[x] for x in inputs]))
        return members, (target[:2], *parts)

    def _copy(
        self, draw: Draw, target: Stored, members: list[Node], first: list[Node], reader: Reader, text: Text
    ) -> bool:
        """False if one of its tables has another format."""
        twins: dict[Any, Any] = dict(zip(first, members, strict=True))
        twins |= {table: table.like(twins[x], twins[x] in self._halves) for x, table in reader.tables.items()}
        if any(twins[table].format is not table.format for table in reader.tables.values()):
            return False
        integers = text.integers.copy()
        for role, start in reader.corners.items():
            integers[start : start + 2] = self._stored[twins[role]].origin if role in twins else target.origin
        draw.texts, draw.samplers = [text._replace(integers=integers)], [twins[x] for x in reader.samplers]
        draw.looped = reader.looped and draw.product is None
        return True


def _source(
    reader: Reader,
    node: Node,
    product: Node | None,
    target: Stored,
    group: int,
    rounding: Rounding,
    *,
    by_lanes: bool = False,
) -> str:
    """`by_lanes` loops over a texel's elements. Where they share no work, that is as fast and a quarter as long."""
    layout = target.layout
    outputs = layout.outputs(reader)
    if product is not None:
        assert isinstance(layout, Packed)
        values = product.op.kernel.emit(reader, product.op.problem, product.inputs, layout, group)
        for lanes, value in zip(outputs, values, strict=True):
            reader.provide(product, lanes, value)
    kind = vector_type(node.dtype)

    def texel(lanes: Lanes) -> str:
        value = _lane_by_lane(reader, node, lanes) if by_lanes else reader.read(node, lanes)
        if rounding.saturates:
            value = f"px_overflow({value})"
        if rounding.truncates:
            value = f"({value} * {LIFT})"
        if len(lanes) < 4:  # so that the compiler drops the work for the unused lanes
            value = f"{kind}({value}.{'xyz'[: len(lanes)]}{', 0' * (4 - len(lanes))})"
        return value

    return reader.source_for(target.format, [texel(lanes) for lanes in outputs])


def _lane_by_lane(reader: Reader, node: Node, lanes: Lanes) -> str:
    kind = vector_type(node.dtype)
    result = reader.variable(kind, f"{kind}(0)", "lanes")
    with reader.loop(len(lanes), reader.size(len(lanes), "lanes")) as lane:
        position = [
            along[0]
            if len(set(along)) == 1
            else reader.opaque(f"lane({reader.join(INT32, [*map(reader.index, along)])}, {reader.index(lane)})", size)
            for along, size in zip(zip(*lanes, strict=True), node.shape, strict=True)
        ]
        value = reader.read(node, (tuple(position),))
        chosen = f"ivec4(equal(ivec4(0, 1, 2, 3), ivec4({reader.index(lane)})))"
        reader.line(f"{result} = px_select({chosen}, {value}.xxxx, {result});")
    return result


def _name(node: Node, product: Node | None) -> str:
    op = (product or node).op
    if isinstance(op, Launch):
        return f"{op.problem.name} [{op.kernel}]"
    return f"Reduce {op.kind}" if isinstance(op, Reduce) else getattr(op, "name", type(op).__name__)
