"""The few OpenGL calls that moderngl lacks."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from ctypes import byref, c_int, c_uint, c_void_p
from typing import Any

FRAMEBUFFER, FRAMEBUFFER_COMPLETE, COLOR_ATTACHMENT0, COLOR = 0x8D40, 0x8CD5, 0x8CE0, 0x1800
PIXEL_PACK_BUFFER, DITHER = 0x88EB, 0x0BD0
RGBA, RGBA_INTEGER, UNSIGNED_BYTE, INT, FLOAT = 0x1908, 0x8D99, 0x1401, 0x1404, 0x1406
RENDERER, VERSION = 0x1F01, 0x1F02
MAX_TEXTURE_SIZE, MAX_DRAW_BUFFERS, MAX_TEXTURE_IMAGE_UNITS = 0x0D33, 0x8824, 0x8872
MAX_UNIFORM_BLOCK_SIZE, UNIFORM_BUFFER_OFFSET_ALIGNMENT = 0x8A30, 0x8A34

PROTOTYPE = ctypes.WINFUNCTYPE if sys.platform == "win32" else ctypes.CFUNCTYPE


class Raw:
    def __init__(self, load: Callable[[str], int]) -> None:
        def function(name: str, *arguments: Any, result: Any = None) -> Any:
            return PROTOTYPE(result, *arguments)(load(name))

        self.bind_framebuffer = function("glBindFramebuffer", c_uint, c_uint)
        self.bind_buffer = function("glBindBuffer", c_uint, c_uint)
        self.viewport = function("glViewport", *[c_int] * 4)
        self.read_pixels = function("glReadPixels", *[c_int] * 4, c_uint, c_uint, c_void_p)
        self.clear_floats = function("glClearBufferfv", c_uint, c_int, c_void_p)
        self.clear_integers = function("glClearBufferiv", c_uint, c_int, c_void_p)
        self.disable = function("glDisable", c_uint)
        self.string = function("glGetString", c_uint, result=ctypes.c_char_p)
        self._get_integer = function("glGetIntegerv", c_uint, c_void_p)
        self._new_framebuffers = function("glGenFramebuffers", c_int, c_void_p)
        self._delete_framebuffers = function("glDeleteFramebuffers", c_int, c_void_p)
        self._attach_layer = function("glFramebufferTextureLayer", c_uint, c_uint, c_uint, c_int, c_int)
        self._draw_buffers = function("glDrawBuffers", c_int, c_void_p)
        self._status = function("glCheckFramebufferStatus", c_uint, result=c_uint)

    def integer(self, name: int) -> int:
        value = c_int()
        self._get_integer(name, byref(value))
        return value.value

    def layered_framebuffer(self, texture: int, layers: int) -> int | None:
        """Make and bind a framebuffer with one draw buffer for each layer. None if the driver refuses it."""
        name = c_uint()
        self._new_framebuffers(1, byref(name))
        self.bind_framebuffer(FRAMEBUFFER, name)
        for layer in range(layers):
            self._attach_layer(FRAMEBUFFER, COLOR_ATTACHMENT0 + layer, texture, 0, layer)
        self._draw_buffers(layers, (c_uint * layers)(*range(COLOR_ATTACHMENT0, COLOR_ATTACHMENT0 + layers)))
        if self._status(FRAMEBUFFER) == FRAMEBUFFER_COMPLETE:
            return name.value
        self.delete_framebuffer(name.value)
        return None

    def delete_framebuffer(self, name: int) -> None:
        self._delete_framebuffers(1, byref(c_uint(name)))
