"""Compiles fragment shaders, each one once."""

from __future__ import annotations

import functools
import hashlib
import struct
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from importlib import resources
from typing import Any
from weakref import WeakValueDictionary

import moderngl

from pixelops.gl.compilations import Compilation
from pixelops.gl.context import Context
from pixelops.gl.state import WEIGHTS_BINDING
from pixelops.support.errors import DeviceError
from pixelops.support.lru import Lru

MOST_SPECIAL = 16
CORNERS = struct.pack("6f", -1, -1, 3, -1, -1, 3)
DESKTOP_HEADER = "#version 140\n"
# Left to choose, some drivers take one derivative for both rows of a square of fragments.
FINE_DERIVATIVES = "#extension GL_ARB_derivative_control : enable\n#define dFdx dFdxFine\n#define dFdy dFdyFine\n"
ES_HEADER = "#version 300 es\n" + "".join(
    f"precision highp {kind};\n" for kind in ("float", "int", "sampler2D", "sampler2DArray", "isampler2DArray")
)


@functools.cache
def read_glsl(name: str) -> str:
    return resources.files("pixelops.glsl").joinpath(name).read_text("utf-8")


class Program:
    """A fragment shader that covers the viewport. The sampler named `T3` reads texture unit 3."""

    def __init__(self, context: Context, source: str, label: str = "") -> None:
        log, entry = context.compilations, Compilation(label)
        if log is not None:
            log.append(entry)
        with nullcontext() if log is None else log.working_on(entry):
            self._link(context, source)
        draw = functools.partial(self._triangle.render, moderngl.TRIANGLES, 3)
        self.draw: Callable[[], object] = draw if log is None else log.watching(entry, draw)

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.source.encode()).hexdigest()

    def _link(self, context: Context, source: str) -> None:
        header = ES_HEADER if context.es else DESKTOP_HEADER
        fine = "dFdx" in source and "GL_ARB_derivative_control" in context.gl.extensions
        try:
            program = context.gl.program(
                vertex_shader=header + read_glsl("cover.vert"),
                fragment_shader=header + FINE_DERIVATIVES * fine + source,
                fragment_outputs={} if context.es else {"O": 0},  # GLSL 140 leaves the location to the linker
            )
        except moderngl.Error as error:
            context.check("compiling a shader")
            log = " ".join(str(error).split())[:400]
            raise DeviceError(f"{context.renderer} could not compile a shader: {log}") from error
        self.source, self._program = source, program
        self._triangle = context.gl.vertex_array(program, [(context.gl.buffer(CORNERS), "2f", "corner")])
        for name in program:
            if name[0] == "T" and name[1:].isdigit():
                context.raw.use_program(program.glo)  # moderngl does not know a samplerBuffer, and would skip it
                context.raw.set_integer(program[name].location, int(name[1:]))  # type: ignore[union-attr]
                context.claim_units(int(name[1:]) + 1)
            elif isinstance(block := program[name], moderngl.UniformBlock):
                block.binding = WEIGHTS_BINDING

    def write(self, name: str, data: bytes) -> None:
        """Fill a uniform array now."""
        if call := self.setter(name, data):
            call()

    def setters(self, uniforms: Mapping[str, bytes]) -> list[Callable[[], object]]:
        return [call for name, data in uniforms.items() if (call := self.setter(name, data))]

    def setter(self, name: str, data: bytes) -> Callable[[], None] | None:
        """A call that fills a uniform array, or None where the compiler has dropped it."""
        uniform: Any = self._program.get(name, None)
        if uniform is None:
            return None
        return functools.partial(uniform.write, data[: uniform.array_length * uniform.element_size])


class Programs:
    """The program cache. It also finds those that have left it, as long as a plan holds them."""

    def __init__(self, context: Context, capacity: int = 1024) -> None:
        self.context = context
        self.compiled = 0
        self._general: Lru[Program] = Lru(capacity)
        self._special: Lru[Program] = Lru(MOST_SPECIAL)
        self._alive: WeakValueDictionary[str, Program] = WeakValueDictionary()

    def get(self, source: str, label: str = "", *, special: bool = False) -> Program:
        """A `special` program has one model's weights in it. It is large, and of no use once that model is gone."""

        def find() -> Program:
            if (program := self._alive.get(source)) is None:
                program = self._alive[source] = Program(self.context, source, label)
                self.compiled += 1
            return program

        return (self._special if special else self._general).get(source, find)
