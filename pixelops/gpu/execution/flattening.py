"""Copies a tensor of any layout to the flat one. The layout is all uniforms, so none needs a program of its own."""

from __future__ import annotations

import math
from string import Template

import numpy as np

from pixelops.gl.programs import Program, read_glsl
from pixelops.gl.texture import FLOAT32, INT32, MARGIN, Format, held_as
from pixelops.gpu.codegen.reader import Reader
from pixelops.gpu.execution.resources import Resources
from pixelops.gpu.graph.node import Node


class Flattener:
    """The context must be current."""

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._programs: dict[tuple[Format, Format], Program] = {}

    def program(self, source: Format, target: Format) -> Program:
        limits = self._resources.context.limits
        held = INT32 if held_as(source, limits) is INT32 else FLOAT32
        if (held, target) not in self._programs:
            reader = Reader({}, limits)
            text = Template(read_glsl("any_layout.glsl")).substitute(prefix="i" * (held is INT32))
            reader.declarations.append(text)
            value = "intBitsToFloat(elements())" if held is INT32 and target is FLOAT32 else "elements()"
            self._programs[held, target] = self._resources.programs.get(reader.source_for(target, [value]), "Transfer")
        return self._programs[held, target]

    def draw(self, source: Node, target: Node) -> None:
        layout, flat = source.op.layout, target.op.layout
        program = self.program(source.op.format, target.op.format)
        after = math.prod(layout.shape[layout.axis + 1 :])
        numbers = [MARGIN, flat.row, source.size - 1, after, *layout.numbers()]
        source.source.texture.use(0)
        target.source.texture.target(1)
        self._resources.context.raw.viewport(MARGIN, MARGIN, *flat.extent[:2])
        program.write("ILAYOUT", np.array(numbers, np.int32).tobytes())
        program.draw()
