"""Replays the draws of one TF.js inference, as tfjs/record.js wrote them down, on seeded random values."""

import gzip
import json
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import moderngl
import numpy as np

from pixelops.gl.context import Context

Json = dict[str, Any]
Call = Callable[[], object]


def time_variants(folder: Path, graph: str, precision: str, timer: Callable[[Call, Call], float]) -> dict[str, float]:
    """The time of each set of flags whose result in the browser matched onnxruntime's."""
    times, seen = {}, []
    for path in sorted(folder.glob(f"{graph}.*.json.gz"), key=lambda path: len(path.name)):
        variant = path.name.split(".")[1]
        if variant.endswith("-f16") != (precision == "fp16"):
            continue
        trace = json.loads(gzip.decompress(path.read_bytes()))
        work = trace["programs"], trace["draws"]
        if trace["matchesOrt"] and work not in seen:  # a flag may change nothing in this graph
            seen.append(work)
            times[variant] = _time(trace, timer)
    return times


def _time(trace: Json, timer: Callable[[Call, Call], float]) -> float:
    with _context() as context:
        textures = [_texture(context.gl, spec) for spec in trace["textures"]]
        quads = [_quad(context.gl, spec) for spec in trace["programs"]]
        calls = _schedule(context.gl, trace["draws"], quads, textures)
        return timer(lambda: [call() for call in calls], context.gl.finish)


@cache
def _context() -> Context:
    """Apart from pixelops's, so that neither sees the other's state."""
    return Context()


@cache
def _program(vertex: str, fragment: str) -> moderngl.Program:
    return _context().gl.program(vertex_shader=vertex.lstrip(), fragment_shader=fragment.lstrip())


def _texture(gl: moderngl.Context, spec: Json) -> moderngl.Texture:
    contents = None
    if spec["constant"]:  # a weight or the input
        values = np.random.default_rng(0).random((*spec["size"], spec["channels"]), np.float32)
        contents = (0.1 * values - 0.05).astype(spec["dtype"])
    texture = gl.texture(spec["size"], spec["channels"], contents, dtype=spec["dtype"])
    texture.filter = moderngl.NEAREST, moderngl.NEAREST
    texture.repeat_x = texture.repeat_y = False
    return texture


def _quad(gl: moderngl.Context, spec: Json) -> moderngl.VertexArray:
    program = _program(spec["vertex"], spec["fragment"])
    buffers = [
        (gl.buffer(np.array(rows, np.float32)), f"{len(rows[0])}f", name)
        for name, rows in spec["attributes"].items()
        if program.get(name, None) is not None
    ]
    return gl.vertex_array(program, buffers, gl.buffer(np.array(spec["indices"], np.uint32)), mode=spec["mode"])


def _schedule(
    gl: moderngl.Context, draws: list[Json], quads: list[moderngl.VertexArray], textures: list[moderngl.Texture]
) -> list[Call]:
    """Flatten the draws to bound calls. Uniforms that never change are written here, once."""
    values: defaultdict[tuple[int, str], set[str]] = defaultdict(set)
    for draw in draws:
        for name, value in draw["uniforms"].items():
            values[draw["program"], name].add(value)
    calls: list[Call] = []
    for draw in draws:
        quad = quads[draw["program"]]
        framebuffer = gl.framebuffer([textures[draw["target"]]])
        framebuffer.viewport = tuple(draw["viewport"])
        if draw["scissor"]:
            framebuffer.scissor = tuple(draw["scissor"])
        calls.append(framebuffer.use)
        for name, value in draw["uniforms"].items():
            uniform: Any = quad.program.get(name, None)
            if uniform is None:  # this driver has dropped it
                continue
            write = partial(uniform.write, bytes.fromhex(value)[: uniform.array_length * uniform.element_size])
            write()
            if len(values[draw["program"], name]) > 1:
                calls.append(write)
        calls += [partial(textures[index].use, unit) for unit, index in draw["samplers"]]
        calls.append(quad.render)
    return calls
