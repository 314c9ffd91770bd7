"""Writes and compiles the shaders that fill one tensor."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import moderngl

from pixelops.gl.programs import WEIGHTS_BINDING, Program, Source
from pixelops.gl.texture import FLOAT16
from pixelops.gpu.index import Lanes
from pixelops.gpu.kernels.conv import ConvKernel
from pixelops.gpu.kernels.matmul import emit_matmul
from pixelops.gpu.kernels.writer import emit_conv
from pixelops.gpu.layout import Packed, Viewport
from pixelops.gpu.lowering import Convolve
from pixelops.gpu.node import Constant, Node, Reduce, Stored
from pixelops.gpu.plan import Pass, Step
from pixelops.gpu.reader import Reader
from pixelops.gpu.reductions import PASS_LENGTH
from pixelops.gpu.resources import Resources, Rounding
from pixelops.gpu.shader import vector_type
from pixelops.gpu.tables import Table
from pixelops.support.errors import DeviceError, DeviceMemoryError

# Truncation to float16 shrinks every tensor a little, and over fifty layers that adds up. This factor cancels the
# mean loss, and is too small to change a number that float16 holds exactly.
LIFT = 1.00035


class KernelError(DeviceError):
    """A kernel does not work on this driver. Another may."""

    def __init__(self, kernel: ConvKernel, message: str) -> None:
        super().__init__(message)
        self.kernel = kernel


@dataclass
class Draw:
    """A step whose textures have no numbers yet."""

    node: Node
    heart: Node | None
    layers: int
    label: str
    multiplies: int
    samplers: list[Node | Table] = field(default_factory=list)
    uniforms: list[Callable[[], object]] = field(default_factory=list)
    passes: list[Pass] = field(default_factory=list)
    weights: tuple[Node, moderngl.Buffer, int, int, tuple[int, int]] | None = None
    looped: bool = False
    programs: list[Program] = field(default_factory=list)

    def step(self, numbers: Mapping[Node | Table, int]) -> Step:
        sources = [(unit, numbers[source]) for unit, source in enumerate(self.samplers)]
        weights = (numbers[self.weights[0]], *self.weights[1:]) if self.weights else None
        target = numbers[self.node], self.layers, self.layers
        step = Step(self.label, self.multiplies, *target, sources, self.uniforms, self.passes, weights)
        step.reads, step.programs = PASS_LENGTH if self.looped else 1, self.programs
        return step


def write_draw(
    resources: Resources, node: Node, heart: Node | None, target: Stored, stored: Mapping[Node, Stored]
) -> Draw:
    layout = target.layout
    width, height, layers = layout.extent
    draw = Draw(node, heart, layers, _label(node, heart), _multiplies(heart))
    rounding = resources.rounding if target.format is FLOAT16 else Rounding(False, False)
    kernel = heart.op.kernel if heart and isinstance(heart.op, Convolve) else None
    literal = kernel is not None and kernel.weights == "literal"

    def compiled(group: int, viewport: Viewport) -> Pass:
        reader = Reader(stored, resources.context.limits, resources.half, target.origin)
        try:
            source = _source(reader, node, heart, target, group, rounding)
            (program,) = resources.programs.start_all([Source(source, draw.label, literal)])()
        except DeviceError as error:
            if kernel and not isinstance(error, DeviceMemoryError) and not resources.context.lost:
                raise KernelError(kernel, str(error)) from error
            raise
        draw.programs.append(program)
        draw.samplers, draw.looped = reader.samplers, reader.looped and heart is None
        return Pass(program.setters(reader.uniforms()), viewport, program.draw)

    if heart is None or kernel is None or kernel.weights == "texture":
        draw.passes = [compiled(0, (*target.origin, width, height))]
        return draw

    # Each group of output slices has weights of its own, and so a draw of its own.
    assert isinstance(layout, Packed)
    viewports = list(enumerate(layout.viewport(group, target.origin) for group in range(layout.groups)))
    if literal:
        draw.passes = list(itertools.starmap(compiled, viewports))
        return draw
    table = heart.inputs[1]
    buffer, size = _weight_buffer(resources, draw, table, stored), table.shape[1] * 16
    draw.uniforms, _, render = compiled(*viewports[0])
    for group, viewport in viewports:
        bind = functools.partial(buffer.bind_to_uniform_block, WEIGHTS_BINDING, offset=group * size, size=size)
        draw.passes.append(Pass([bind], viewport, render))
    return draw


def _weight_buffer(resources: Resources, draw: Draw, table: Node, stored: Mapping[Node, Stored]) -> moderngl.Buffer:
    if isinstance(table.op, Constant):
        return resources.buffer(table.op.array)
    width, height, _ = stored[table].layout.extent
    buffer = resources.context.gl.buffer(reserve=width * height * 16, dynamic=True)
    resources.context.memory.claim(buffer, buffer.size)
    draw.weights = table, buffer, width, height, stored[table].origin
    return buffer


def _source(reader: Reader, node: Node, heart: Node | None, target: Stored, group: int, rounding: Rounding) -> str:
    layout = target.layout
    outputs = layout.outputs(reader)
    if heart is not None:
        assert isinstance(layout, Packed)
        first, second = heart.inputs
        if isinstance(heart.op, Convolve):
            values = emit_conv(heart.op.kernel, reader, heart.op.problem, first, second, layout, group)
        else:
            values = emit_matmul(reader, first, second, layout)
        for lanes, value in zip(outputs, values, strict=True):
            reader.provide(heart, lanes, value)
    kind = vector_type(node.dtype)

    def texel(lanes: Lanes) -> str:
        value = reader.read(node, lanes)
        if rounding.saturates:
            value = f"px_overflow({value})"
        if rounding.truncates:
            value = f"({value} * {LIFT})"
        if len(lanes) < 4:  # so that the compiler drops the work for the unused lanes
            value = f"{kind}({value}.{'xyz'[: len(lanes)]}{', 0' * (4 - len(lanes))})"
        return value

    return reader.source_for(target.format, [texel(lanes) for lanes in outputs])


def _label(node: Node, heart: Node | None) -> str:
    op = (heart or node).op
    if isinstance(op, Convolve):
        p = op.problem
        return f"Conv {p.depth}->{p.channels} {'x'.join(map(str, p.windows.size))} [{op.kernel}] {node.shape}"
    name = f"Reduce {op.kind}" if isinstance(op, Reduce) else getattr(op, "name", type(op).__name__)
    return f"{name} {node.shape}"


def _multiplies(heart: Node | None) -> int:
    if heart is None:
        return 0
    if isinstance(heart.op, Convolve):
        return heart.size * heart.op.problem.depth * math.prod(heart.op.windows.size)
    return heart.size * heart.inputs[0].shape[-1]
