"""Carries pictures between tensors and a host's textures or window, in one draw each way."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pixelops.gl.areas import Access, Area
from pixelops.gl.programs import Program, read_glsl
from pixelops.gl.texture import FLOAT16, FLOAT32, MARGIN
from pixelops.gpu.codegen.reader import Reader
from pixelops.gpu.engine import Engine
from pixelops.gpu.execution.plan import spec_of
from pixelops.gpu.graph.node import Node, Stored
from pixelops.gpu.tensor import DeviceTensor
from pixelops.gpu.texels.index import ZERO
from pixelops.gpu.texels.layout import Block, Packed
from pixelops.support.lru import Lru
from pixelops.support.tensor import Tensor

FLOAT = np.dtype(np.float32)
AS_RGBA = {1: "vec4({}.xxx, 1.0)", 2: "{}.xxxy", 3: "vec4({}.xyz, 1.0)", 4: "{}"}  # by channels


class Conversion(NamedTuple):
    program: Program
    uniforms: list[Callable[[], object]]


class Canvas:
    """Pictures are nodes of shape (1, channels, height, width), top row first. The context must be current."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.access = Access(engine.context)
        self._conversions: Lru[Conversion] = Lru(64)

    def read(self, area: Area, channels: int) -> Tensor:
        """The first `channels` of an area, as they are now."""
        engine = self.engine
        shape = (1, channels, area.size[1], area.size[0])
        layout = Packed.of(shape, 1, Block(), engine.context.limits.texture_side)
        stored = Stored(layout, FLOAT16 if engine.resources.half else FLOAT32)
        # Colours are taken as they are shown. Grey and alpha are the stored channels, wherever those are shown.
        key = stored, area.srgb, area.lanes if area.channels < 3 else "xyzw"
        conversion = self._conversions.get(("read", *key), lambda: self._from_texture(*key))
        node = Node(stored, (), shape, FLOAT)
        node.source = engine.pool.lease(spec_of(stored))
        with self.access.reading(area):
            node.source.texture.target(1)
            engine.context.raw.viewport(MARGIN, MARGIN, *layout.extent[:2])
            self._draw(conversion, area, (1, 1))
        return DeviceTensor(engine, node)

    def draw(self, node: Node, area: Area) -> None:
        """Fill an area with a picture in any layout, stretched if need be."""
        self.engine.realise([node])
        self.engine.catch_up()
        *_, height, width = node.shape
        key = node.op, (width, height) != area.size, area.channels < 3, area.lanes
        conversion = self._conversions.get(("draw", *key), lambda: self._to_texture(*key))
        self.access.draw_to(area)
        node.source.texture.use(0)
        self._draw(conversion, area, (width / area.size[0], height / area.size[1]))
        self.access.let_go(area)

    def rehearse(self, node: Node) -> None:
        """Draw such a picture once in each way: drivers compile for the target's format at the first draw."""
        *_, height, width = node.shape
        for channels in (3, 4):
            texture = self.engine.context.gl.texture((1, 1), channels)
            for size in (width, height), (width + 1, height):  # the area reaches past the texture, which is harmless
                self.draw(node, Area(texture.glo, True, channels, size, (0, height)))

    def _draw(self, conversion: Conversion, area: Area, scale: tuple[float, float]) -> None:
        program, uniforms = conversion
        for call in uniforms:
            call()
        program.write("AREA", struct.pack("8f", *area.corner, *scale, *area.right, *area.down))
        program.draw()
        self.engine.draws += 1

    def _reader(self, nodes: Sequence[Node], functions: str) -> Reader:
        reader = Reader({node: node.op for node in nodes}, self.engine.context.limits)
        reader.declarations.append(read_glsl(functions))
        return reader

    def _compile(self, reader: Reader, source: str) -> Conversion:
        program = self.engine.resources.programs.get(source, "Picture")
        integers, floats = reader.uniforms()
        uniforms = {"I": np.array(integers, np.int32).tobytes(), "F": np.array(floats, np.float32).tobytes()}
        return Conversion(program, program.setters(uniforms))

    def _from_texture(self, stored: Stored, srgb: bool, order: str) -> Conversion:
        reader = self._reader([], "from_texture.glsl")
        (lanes,) = stored.layout.outputs(reader)
        *_, y, x = lanes[0]
        pixel = f"pixel({reader.index(x)}, {reader.index(y)}).{order}"
        return self._compile(reader, reader.source_for(stored.format, [f"encoded({pixel})" if srgb else pixel]))

    def _to_texture(self, stored: Stored, stretched: bool, grey: bool, order: str) -> Conversion:
        node = Node(stored, (), stored.layout.shape, FLOAT)
        reader = self._reader([node], "to_texture.glsl")
        _, channels, height, width = node.shape

        def pixel(x: str, y: str) -> str:
            at = reader.opaque(y, height), reader.opaque(x, width)
            return AS_RGBA[channels].format(reader.read(node, tuple((ZERO, ZERO + c, *at) for c in range(channels))))

        if stretched:
            near = reader.let("ivec4", f"neighbours({reader.size(width, 'width')}, {reader.size(height, 'height')})")
            value = f"blend({', '.join(pixel(f'{near}.{x}', f'{near}.{y}') for y in 'yw' for x in 'xz')})"
        else:
            value = pixel("int(position().x)", "int(position().y)")
        return self._compile(reader, reader.source("vec4", [f"grey({value})" if grey else f"({value}).{order}"]))
