"""Compiles fragment shaders, each one once."""

from __future__ import annotations

import functools
import hashlib
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from ctypes import byref, c_int, c_ubyte, c_uint, c_void_p
from importlib import resources
from typing import NamedTuple
from weakref import WeakValueDictionary

from pixelops.gl import raw
from pixelops.gl.compilations import Compilation
from pixelops.gl.context import Context
from pixelops.gl.families import UNKNOWN
from pixelops.gl.linking import FRAGMENT_SHADER, TRIANGLES, VERTEX_SHADER
from pixelops.gl.objects import Owned
from pixelops.gl.state import WEIGHTS_BINDING
from pixelops.support.disk_cache import DiskCache
from pixelops.support.errors import DeviceError
from pixelops.support.lru import Lru

MOST_SPECIAL = 16
SAMPLER = re.compile(r"uniform \w+ T(\d+);")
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


class Source(NamedTuple):
    """A fragment shader."""

    text: str
    label: str = ""
    special: bool = False  # it has one model's weights in it: it is large, and of no use once that model is gone


class CompileError(DeviceError):
    source = ""  # the text that the driver refused


class Triangle(Owned):
    """The vertex shader and the vertex array that all programs draw with."""

    def __init__(self, context: Context) -> None:
        gl, linker, name = context.raw, context.linker, c_uint()
        self.shader = shader = linker.compile(VERTEX_SHADER, _header(context) + read_glsl("cover.vert"))
        self._corners = context.gl.buffer(CORNERS)
        gl.function("glGenVertexArrays", c_int, c_void_p)(1, byref(name))
        delete = gl.function("glDeleteVertexArrays", c_int, c_void_p)
        super().__init__(context, lambda: (linker.delete_shader(shader), delete(1, byref(name))))
        self.bind = functools.partial(gl.bind_vertex_array, name.value)
        self.bind()
        gl.bind_buffer(raw.ARRAY_BUFFER, self._corners.glo)
        gl.function("glVertexAttribPointer", c_uint, c_int, c_uint, c_ubyte, c_int, c_void_p)(0, 2, raw.FLOAT, 0, 0, 0)
        gl.function("glEnableVertexAttribArray", c_uint)(0)

    @staticmethod
    def of(context: Context) -> Triangle:
        if (triangle := context.shared.get(Triangle)) is None:
            triangle = context.shared[Triangle] = Triangle(context)
        return triangle


def _header(context: Context) -> str:
    return ES_HEADER if context.es else DESKTOP_HEADER


def _patches(context: Context, source: str) -> str:
    unproven = context.limits.family is UNKNOWN
    return read_glsl("exp_keeps_nan.glsl") if unproven and ("exp(" in source or "exp2(" in source) else ""


class Program(Owned):
    """A fragment shader that covers the viewport. The sampler named `T3` reads texture unit 3.

    Without `wait`, the driver may go on compiling until `finish` is called. A `binary` saves it the work.
    """

    def __init__(
        self, context: Context, source: str, label: str = "", *, wait: bool = True, binary: bytes | None = None
    ) -> None:
        linker, self._triangle = context.linker, Triangle.of(context)
        self.source, self._name, self._shaders = source, linker.new_program(), list[int]()
        super().__init__(context, functools.partial(linker.delete_program, self._name))
        self._use = functools.partial(context.raw.use_program, self._name)
        self._locations: dict[str, int] = {}
        self.render: Callable[[], object] = functools.partial(linker.draw_arrays, TRIANGLES, 0, 3)  # after `setters`
        self.ready = False
        log, entry = context.compilations, Compilation(label)
        with nullcontext() if log is None else log.working_on(entry):
            self.from_binary = binary is not None and linker.load(self._name, binary)
            if not self.from_binary:
                fine = "dFdx" in source and "GL_ARB_derivative_control" in context.gl.extensions
                shader = linker.compile(
                    FRAGMENT_SHADER, _header(context) + FINE_DERIVATIVES * fine + _patches(context, source) + source
                )
                self._shaders = [self._triangle.shader, shader]
                linker.link(self._name, self._shaders)
                linker.delete_shader(shader)  # it lasts for as long as it is attached
            if log is not None:
                log.append(entry)
                self.render = log.watching(entry, self.render)
            if wait or log is not None:
                self.finish()

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.source.encode()).hexdigest()

    def finish(self) -> None:
        context, linker = self.context, self.context.linker
        if self.ready:
            return
        if not linker.linked(self._name):
            context.check("compiling a shader")
            log = " ".join(linker.log(self._name, self._shaders[-1]).split())[:400]
            error = CompileError(f"{context.renderer} could not compile a shader: {log}")
            error.source = self.source
            raise error
        self._use()
        for unit in map(int, SAMPLER.findall(self.source)):
            context.raw.set_integer(linker.location(self._name, b"T%d" % unit), unit)
            context.claim_units(unit + 1)
        linker.place_block(self._name, b"Weights", WEIGHTS_BINDING)
        self.ready = True
        linker.detach(self._name, self._shaders)

    def binary(self) -> bytes | None:
        return self.context.linker.binary(self._name)

    def setters(self, uniforms: Mapping[str, bytes]) -> list[Callable[[], object]]:
        """The calls that make it current and fill arrays of vectors. A name with `I` first is of integers."""
        linker, calls = self.context.linker, [self._triangle.bind, self._use]
        for name, data in uniforms.items():
            if (location := self._locations.get(name)) is None:
                location = self._locations[name] = linker.location(self._name, name.encode())
            if location >= 0:  # or else the compiler has dropped it
                fill = linker.set_integers if name[0] == "I" else linker.set_floats
                calls.append(functools.partial(fill, location, len(data) // 16, data))
        return calls  # type: ignore[return-value]

    def write(self, name: str, data: bytes) -> None:
        """Fill a uniform array now."""
        for call in self.setters({name: data}):
            call()

    def draw(self) -> None:
        self._triangle.bind()
        self._use()
        self.render()


class Programs:
    """The program cache. It also finds those that have left it, as long as a plan holds them."""

    def __init__(self, context: Context, capacity: int = 1024, disk: DiskCache | None = None) -> None:
        self.context = context
        self.compiled = 0
        self._disk = disk if context.linker.formats else None
        self._general: Lru[Program] = Lru(capacity)
        self._special: Lru[Program] = Lru(MOST_SPECIAL)
        self._alive: WeakValueDictionary[str, Program] = WeakValueDictionary()

    def get(self, source: str, label: str = "") -> Program:
        return self.start_all([Source(source, label)])()[0]

    def start_all(self, sources: Sequence[Source]) -> Callable[[], list[Program]]:
        """Hand the driver all that are new, to compile side by side if it can. The call given back waits for them."""
        started = list(map(self.start, sources))

        def finish() -> list[Program]:
            return list(map(self._finish, sources, started))

        return finish

    def start(self, source: Source) -> Program:
        """Let the driver begin. It is not done again for as long as the caller holds the program."""
        if program := self._alive.get(source.text):
            return program
        binary = self._disk.read(source.text) if self._disk else None
        program = self._alive[source.text] = Program(self.context, source.text, source.label, wait=False, binary=binary)
        self.compiled += not program.from_binary
        return program

    def _finish(self, source: Source, program: Program) -> Program:
        if not program.ready:
            program.finish()
            if self._disk and self._disk.on and not program.from_binary and (binary := program.binary()):
                self._disk.write(source.text, binary)
        return (self._special if source.special else self._general).get(source.text, lambda: program)
