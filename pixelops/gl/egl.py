"""A headless context through EGL. glcontext's own cannot skip software devices or make OpenGL ES."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_void_p
from typing import Any

from pixelops.gl.current import EGL_LIBRARY, function

NONE, EXTENSIONS, PLATFORM_DEVICE = 0x3038, 0x3055, 0x313F
SURFACE_TYPE, RENDERABLE_TYPE = 0x3033, 0x3040
MAJOR, MINOR, PROFILE = 0x3098, 0x30FB, 0x30FD
OPENGL, OPENGL_ES = 0x30A2, 0x30A0

# The API, its bit in a config, and the context's attributes.
DESKTOP = [(OPENGL, 0x8, [MAJOR, 3, MINOR, 3, PROFILE, 1]), (OPENGL, 0x8, [MAJOR, 3, MINOR, 1])]
EMBEDDED = [(OPENGL_ES, 0x40, [MAJOR, 3])]


def _attributes(*values: int) -> Any:
    return (c_int * (len(values) + 1))(*values, NONE)


class EglContext:
    """Has the methods that moderngl wants of a loader. It is current once made; raises OSError if it cannot be."""

    def __init__(self, *, es: bool) -> None:
        self._library = ctypes.CDLL(EGL_LIBRARY)
        self._address = function(self._library, "eglGetProcAddress", c_void_p, c_char_p)
        api = self._call("eglQueryAPI", c_int)
        try:
            self._display, self._context = self._create(EMBEDDED if es else DESKTOP + EMBEDDED)
        finally:
            self._call("eglBindAPI", c_int, api)

    def load_opengl_function(self, name: str) -> int:
        return self._address(name.encode()) or 0

    def release(self) -> None:
        # The display stays initialised: the whole process shares it.
        self._call("eglDestroyContext", c_int, self._display, self._context)

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        call = self._library[name]
        call.restype = result
        return call(*arguments)

    def _displays(self) -> Iterator[c_void_p]:
        """Hardware first, and the window system's default last."""
        names = "eglQueryDevicesEXT", "eglQueryDeviceStringEXT", "eglGetPlatformDisplayEXT"
        addresses = [self.load_opengl_function(name) for name in names]
        if all(addresses):
            query = ctypes.CFUNCTYPE(c_int, c_int, c_void_p, c_void_p)(addresses[0])
            describe = ctypes.CFUNCTYPE(c_char_p, c_void_p, c_int)(addresses[1])
            display_of = ctypes.CFUNCTYPE(c_void_p, c_int, c_void_p, c_void_p)(addresses[2])
            devices, count = (c_void_p * 32)(), c_int()
            query(len(devices), devices, byref(count))
            for device in sorted(devices[: count.value], key=lambda d: b"software" in (describe(d, EXTENSIONS) or b"")):
                yield c_void_p(display_of(PLATFORM_DEVICE, device, None))
        yield c_void_p(self._call("eglGetDisplay", c_void_p, None))

    def _create(self, choices: list[tuple[int, int, list[int]]]) -> tuple[c_void_p, c_void_p]:
        for display in self._displays():
            if not self._call("eglInitialize", c_int, display, None, None):
                continue
            for api, bit, attributes in choices:
                config, count = c_void_p(), c_int()
                wanted = _attributes(SURFACE_TYPE, 0, RENDERABLE_TYPE, bit)
                self._call("eglChooseConfig", c_int, display, wanted, byref(config), 1, byref(count))
                if not count.value or not self._call("eglBindAPI", c_int, api):
                    continue
                made = self._call("eglCreateContext", c_void_p, display, config, None, _attributes(*attributes))
                if made and self._call("eglMakeCurrent", c_int, display, None, None, c_void_p(made)):
                    return display, c_void_p(made)
        raise OSError("no EGL device offers OpenGL 3.1 or OpenGL ES 3.0")
