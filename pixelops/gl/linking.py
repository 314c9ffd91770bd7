"""OpenGL's calls for making programs. moderngl's own wait for each program, and know nothing of binaries."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Collection
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p

from pixelops.gl import raw

FRAGMENT_SHADER, VERTEX_SHADER, LINK_STATUS, TRIANGLES = 0x8B30, 0x8B31, 0x8B82, 4
BINARY_HINT, BINARY_LENGTH, BINARY_FORMAT_COUNT, BINARY_FORMATS = 0x8257, 0x8741, 0x87FE, 0x87FF
NO_BLOCK = 0xFFFFFFFF
LONGEST_LOG = 1000
FORMAT = struct.Struct("=i")  # what a stored binary starts with


class Linker:
    def __init__(self, gl: raw.Raw, extensions: Collection[str], *, es: bool) -> None:
        self._es, function = es, gl.function
        self.new_program = function("glCreateProgram", result=c_uint)
        self.delete_program = function("glDeleteProgram", c_uint)
        self.delete_shader = function("glDeleteShader", c_uint)
        self.location = function("glGetUniformLocation", c_uint, c_char_p, result=c_int)
        self.set_integers = function("glUniform4iv", c_int, c_int, c_char_p)
        self.set_floats = function("glUniform4fv", c_int, c_int, c_char_p)
        self.draw_arrays = function("glDrawArrays", c_uint, c_int, c_int)
        self._new_shader = function("glCreateShader", c_uint, result=c_uint)
        self._set_source = function("glShaderSource", c_uint, c_int, c_void_p, c_void_p)
        self._compile = function("glCompileShader", c_uint)
        self._attach = function("glAttachShader", c_uint, c_uint)
        self._detach = function("glDetachShader", c_uint, c_uint)
        self._place_input = function("glBindAttribLocation", c_uint, c_uint, c_char_p)
        self._place_output = function("glBindFragDataLocation", c_uint, c_uint, c_char_p)
        self._link = function("glLinkProgram", c_uint)
        self._get = function("glGetProgramiv", c_uint, c_uint, c_void_p)
        self._set = function("glProgramParameteri", c_uint, c_uint, c_int)
        self._logs = [function(f"glGet{of}InfoLog", c_uint, c_int, c_void_p, c_void_p) for of in ("Shader", "Program")]
        self._find_block = function("glGetUniformBlockIndex", c_uint, c_char_p, result=c_uint)
        self._place_block = function("glUniformBlockBinding", c_uint, c_uint, c_uint)
        self._get_binary = function("glGetProgramBinary", c_uint, c_int, c_void_p, c_void_p, c_void_p)
        self._set_binary = function("glProgramBinary", c_uint, c_uint, c_char_p, c_int)
        count = gl.integer(BINARY_FORMAT_COUNT) if es or "GL_ARB_get_program_binary" in extensions else 0
        self.formats = gl.integers(BINARY_FORMATS, count) if 0 < count <= 64 else []
        self._threads = None
        if "GL_KHR_parallel_shader_compile" in extensions:
            self._threads = function("glMaxShaderCompilerThreadsKHR", c_uint)

    def use_threads(self) -> None:
        """Let the driver compile on as many as it likes."""
        if self._threads:
            self._threads(0xFFFFFFFF)

    def compile(self, stage: int, text: str) -> int:
        """Start on a shader. Linking tells whether it was right."""
        shader = self._new_shader(stage)
        self._set_source(shader, 1, byref(c_char_p(text.encode())), None)
        self._compile(shader)
        return shader

    def link(self, program: int, shaders: Collection[int]) -> None:
        """Start on it, without waiting."""
        for shader in shaders:
            self._attach(program, shader)
        self._place_input(program, 0, b"corner")
        if not self._es:  # GLSL 140 leaves the location to the linker
            self._place_output(program, 0, b"O")
        if self.formats:
            self._set(program, BINARY_HINT, 1)
        self._link(program)

    def detach(self, program: int, shaders: Collection[int]) -> None:
        for shader in shaders:
            self._detach(program, shader)

    def linked(self, program: int) -> bool:
        """It waits for the driver."""
        return bool(self._property(program, LINK_STATUS))

    def log(self, program: int, shader: int) -> str:
        texts = [ctypes.create_string_buffer(LONGEST_LOG) for _ in self._logs]
        for read, name, text in zip(self._logs, (shader, program), texts, strict=True):
            read(name, LONGEST_LOG, None, text)
        return " ".join(text.value.decode(errors="replace") for text in texts)

    def place_block(self, program: int, name: bytes, binding: int) -> None:
        if (block := self._find_block(program, name)) != NO_BLOCK:
            self._place_block(program, block, binding)

    def binary(self, program: int) -> bytes | None:
        if not self.formats or (size := self._property(program, BINARY_LENGTH)) <= 0:
            return None
        data, length, format_ = ctypes.create_string_buffer(size), c_int(), c_int()
        self._get_binary(program, size, byref(length), byref(format_), data)
        return FORMAT.pack(format_.value) + data.raw[: length.value] if length.value else None

    def load(self, program: int, binary: bytes) -> bool:
        """False if the driver no longer takes it."""
        (format_,) = FORMAT.unpack_from(binary)
        if format_ not in self.formats:
            return False
        self._set_binary(program, format_, binary[FORMAT.size :], len(binary) - FORMAT.size)
        return self.linked(program)

    def _property(self, program: int, name: int) -> int:
        value = c_int()
        self._get(program, name, byref(value))
        return value.value
