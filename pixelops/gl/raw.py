"""The few OpenGL calls that moderngl lacks."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import c_int, c_uint, c_void_p
from typing import Any

from pixelops.support.errors import DeviceError

FRAMEBUFFER, FRAMEBUFFER_COMPLETE, COLOR_ATTACHMENT0, COLOR = 0x8D40, 0x8CD5, 0x8CE0, 0x1800
READ_FRAMEBUFFER, DRAW_FRAMEBUFFER, COLOR_BUFFER_BIT, NEAREST = 0x8CA8, 0x8CA9, 0x4000, 0x2600
ARRAY_BUFFER, PIXEL_PACK_BUFFER, PIXEL_UNPACK_BUFFER, DITHER = 0x8892, 0x88EB, 0x88EC, 0x0BD0
TEXTURE0, TEXTURE_2D, TEXTURE_2D_ARRAY, TEXTURE_BUFFER = 0x84C0, 0x0DE1, 0x8C1A, 0x8C2A
RGBA, RGBA_INTEGER, UNSIGNED_BYTE, INT, FLOAT = 0x1908, 0x8D99, 0x1401, 0x1404, 0x1406
RENDERBUFFER = 0x8D41
VENDOR, RENDERER, VERSION, TIMESTAMP, QUERY_COUNTER_BITS = 0x1F00, 0x1F01, 0x1F02, 0x8E28, 0x8864

PROTOTYPE = getattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE)


class Raw:
    def __init__(self, load: Callable[[str], int]) -> None:
        self._load, function = load, self.function
        self.bind_framebuffer = function("glBindFramebuffer", c_uint, c_uint)
        self.bind_buffer = function("glBindBuffer", c_uint, c_uint)
        self.bind_texture = function("glBindTexture", c_uint, c_uint)
        self.bind_vertex_array = function("glBindVertexArray", c_uint)
        self.active_texture = function("glActiveTexture", c_uint)
        self.use_program = function("glUseProgram", c_uint)
        self.set_integer = function("glUniform1i", c_int, c_int)
        self.viewport = function("glViewport", *[c_int] * 4)
        self.read_buffer = function("glReadBuffer", c_uint)
        self.read_pixels = function("glReadPixels", *[c_int] * 4, c_uint, c_uint, c_void_p)
        self.blit = function("glBlitFramebuffer", *[c_int] * 8, c_uint, c_uint)
        self.clear_floats = function("glClearBufferfv", c_uint, c_int, c_void_p)
        self.clear_integers = function("glClearBufferiv", c_uint, c_int, c_void_p)
        self.disable = function("glDisable", c_uint)
        self.flush = function("glFlush")
        self.texture_barrier = function("glTextureBarrier")
        self.error = function("glGetError", result=c_uint)
        self.string = function("glGetString", c_uint, result=ctypes.c_char_p)
        self.get_integers = function("glGetIntegerv", c_uint, c_void_p)
        self.is_texture = function("glIsTexture", c_uint, result=ctypes.c_ubyte)
        self.new_textures = function("glGenTextures", c_int, c_void_p)
        self.delete_textures = function("glDeleteTextures", c_int, c_void_p)
        self.texture_buffer = function("glTexBuffer", c_uint, c_uint, c_uint)
        self.new_framebuffers = function("glGenFramebuffers", c_int, c_void_p)
        self.delete_framebuffers = function("glDeleteFramebuffers", c_int, c_void_p)
        self.framebuffer_status = function("glCheckFramebufferStatus", c_uint, result=c_uint)
        self.fence = function("glFenceSync", c_uint, c_uint, result=c_void_p)
        self.wait_for_fence = function("glClientWaitSync", c_void_p, c_uint, ctypes.c_uint64, result=c_uint)
        self.delete_fence = function("glDeleteSync", c_void_p)
        self.new_queries = function("glGenQueries", c_int, c_void_p)
        self.delete_queries = function("glDeleteQueries", c_int, c_void_p)
        self.query_time = function("glQueryCounter", c_uint, c_uint)
        self.query_result = function("glGetQueryObjectui64v", c_uint, c_uint, c_void_p)
        self._texture_property = function("glGetTexLevelParameteriv", c_uint, c_int, c_uint, c_void_p)
        self._texture_setting = function("glGetTexParameteriv", c_uint, c_uint, c_void_p)
        self.set_texture = function("glTexParameteri", c_uint, c_uint, c_int)
        self.is_framebuffer = function("glIsFramebuffer", c_uint, result=ctypes.c_ubyte)
        self.bind_renderbuffer = function("glBindRenderbuffer", c_uint, c_uint)
        self._renderbuffer_property = function("glGetRenderbufferParameteriv", c_uint, c_uint, c_void_p)
        self._attachment_property = function("glGetFramebufferAttachmentParameteriv", *[c_uint] * 3, c_void_p)
        self._attach = function("glFramebufferTexture2D", c_uint, c_uint, c_uint, c_uint, c_int)
        self._attach_layer = function("glFramebufferTextureLayer", c_uint, c_uint, c_uint, c_int, c_int)
        self._draw_buffers = function("glDrawBuffers", c_int, c_void_p)
        self._value = c_int()
        self._address = ctypes.addressof(self._value)

    def function(self, name: str, *arguments: Any, result: Any = None) -> Any:
        def missing(*_: object) -> None:
            raise DeviceError(f"This OpenGL context lacks {name}. It must offer OpenGL 3.1 or OpenGL ES 3.0.")

        address = self._load(name)
        return PROTOTYPE(result, *arguments)(address) if address else missing

    def integer(self, name: int) -> int:
        """Zero if the driver refuses to say."""
        self._value.value = 0
        self.get_integers(name, self._address)
        return self._value.value

    def text(self, name: int) -> str:
        return (self.string(name) or b"").decode(errors="replace")

    def integers(self, name: int, count: int) -> list[int]:
        values = (c_int * count)()
        self.get_integers(name, values)
        return values[:]

    def timestamp_bits(self) -> int:
        """A driver may have timer queries and yet no timestamps."""
        self._value.value = 0
        self.function("glGetQueryiv", c_uint, c_uint, c_void_p)(TIMESTAMP, QUERY_COUNTER_BITS, self._address)
        return self._value.value

    def use_texture(self, name: int) -> None:
        """Bind a plain texture to unit 0."""
        self.active_texture(TEXTURE0)
        self.bind_texture(TEXTURE_2D, name)

    def texture_property(self, name: int, level: int = 0) -> int:
        """Of the plain texture that is bound. OpenGL ES 3.0 cannot say."""
        return self._answer(self._texture_property, TEXTURE_2D, level, name)

    def texture_setting(self, name: int) -> int:
        """What `set_texture` has set, for the plain texture that is bound."""
        return self._answer(self._texture_setting, TEXTURE_2D, name)

    def attachment_property(self, name: int) -> int:
        """Of the first colour attachment of the framebuffer that is bound for drawing."""
        return self._answer(self._attachment_property, DRAW_FRAMEBUFFER, COLOR_ATTACHMENT0, name)

    def renderbuffer_property(self, name: int) -> int:
        return self._answer(self._renderbuffer_property, RENDERBUFFER, name)

    def _answer(self, query: Callable[..., object], *arguments: int) -> int:
        self._value.value = 0
        query(*arguments, self._address)
        return self._value.value

    def attach(self, texture: int) -> None:
        """Make the bound framebuffer draw to a plain texture, or with 0 to none."""
        self._attach(DRAW_FRAMEBUFFER, COLOR_ATTACHMENT0, TEXTURE_2D, texture, 0)

    def attach_layers(self, texture: int, layers: int) -> None:
        """Give the bound framebuffer one draw buffer for each layer of an array texture."""
        for layer in range(layers):
            self._attach_layer(FRAMEBUFFER, COLOR_ATTACHMENT0 + layer, texture, 0, layer)
        self._draw_buffers(layers, (c_uint * layers)(*range(COLOR_ATTACHMENT0, COLOR_ATTACHMENT0 + layers)))
