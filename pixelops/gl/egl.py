"""A headless context through EGL. glcontext's own cannot skip software devices or make OpenGL ES."""

from __future__ import annotations

import ctypes
import functools
import itertools
from contextlib import suppress
from ctypes import byref, c_char_p, c_int, c_void_p
from typing import Any

from pixelops.gl.current import EGL_LIBRARY, function

NONE, EXTENSIONS, PLATFORM_DEVICE = 0x3038, 0x3055, 0x313F
SURFACE_TYPE, RENDERABLE_TYPE = 0x3033, 0x3040
MAJOR, MINOR, PROFILE = 0x3098, 0x30FB, 0x30FD
OPENGL, OPENGL_ES = 0x30A2, 0x30A0
ON_RESET, ON_RESET_ES, LOSE_CONTEXT, ON_RELEASE = 0x31BD, 0x3138, 0x31BF, 0x2097

Choice = tuple[int, int, list[int]]  # the API, its bit in a config, and the context's attributes


def _choices(api: int, bit: int, on_reset: int, *versions: list[int]) -> list[Choice]:
    """Only a context that asks is told of a GPU reset, or may be let go of before the GPU has finished its work."""
    wishes = itertools.product(versions, ([on_reset, LOSE_CONTEXT], []), ([ON_RELEASE, 0], []))
    return [(api, bit, version + reset + release) for version, reset, release in wishes]


DESKTOP = _choices(OPENGL, 0x8, ON_RESET, [MAJOR, 3, MINOR, 3, PROFILE, 1], [MAJOR, 3, MINOR, 1])
EMBEDDED = _choices(OPENGL_ES, 0x40, ON_RESET_ES, [MAJOR, 3])


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(EGL_LIBRARY)


@functools.cache
def _api_libraries() -> list[ctypes.CDLL]:
    found = []
    for name in "libGLESv2.so.2", "libGL.so.1":
        with suppress(OSError):
            found.append(ctypes.CDLL(name))
    return found


def _attributes(*values: int) -> Any:
    return (c_int * (len(values) + 1))(*values, NONE)


class EglContext:
    """Has the methods that moderngl wants of a loader. It is current once made; raises OSError if it cannot be.

    `gpu` counts the devices that work, hardware first.
    """

    def __init__(self, *, es: bool, gpu: int = 0) -> None:
        self._library = _library()
        self._address = function(self._library, "eglGetProcAddress", c_void_p, c_char_p)
        api = self._call("eglQueryAPI", c_int)
        try:
            self._display, self._context = self._find(EMBEDDED if es else DESKTOP + EMBEDDED, gpu)
        finally:
            self._call("eglBindAPI", c_int, api)

    def load_opengl_function(self, name: str) -> int:
        """Before version 1.5, EGL need only find extensions. The rest are then exported by the API's own library."""
        if address := self._address(name.encode()):
            return address
        exported = (getattr(library, name, None) for library in _api_libraries())
        return ctypes.cast(next(filter(None, exported), 0), c_void_p).value or 0

    def release(self) -> None:
        # The display stays initialised: the whole process shares it.
        self._call("eglDestroyContext", c_int, self._display, self._context)

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        call = self._library[name]
        call.restype = result
        return call(*arguments)

    def _devices(self) -> list[c_void_p]:
        """The display of each, hardware first."""
        names = "eglQueryDevicesEXT", "eglQueryDeviceStringEXT", "eglGetPlatformDisplayEXT"
        addresses = [self.load_opengl_function(name) for name in names]
        # EGL may give an address for a function that it does not have.
        if not all(addresses) or b"EGL_EXT_device" not in (
            self._call("eglQueryString", c_char_p, None, EXTENSIONS) or b""
        ):
            return []
        query = ctypes.CFUNCTYPE(c_int, c_int, c_void_p, c_void_p)(addresses[0])
        describe = ctypes.CFUNCTYPE(c_char_p, c_void_p, c_int)(addresses[1])
        display_of = ctypes.CFUNCTYPE(c_void_p, c_int, c_void_p, c_void_p)(addresses[2])
        devices, count = (c_void_p * 32)(), c_int()
        query(len(devices), devices, byref(count))
        ordered = sorted(devices[: count.value], key=lambda d: b"software" in (describe(d, EXTENSIONS) or b""))
        return [c_void_p(display_of(PLATFORM_DEVICE, device, None)) for device in ordered]

    def _find(self, choices: list[Choice], gpu: int) -> tuple[c_void_p, c_void_p]:
        passed = 0
        for display in self._devices():
            if context := self._create(display, choices):
                if passed == gpu:
                    return display, context
                self._call("eglMakeCurrent", c_int, display, None, None, None)
                self._call("eglDestroyContext", c_int, display, context)
                passed += 1
        if not gpu:
            display = c_void_p(self._call("eglGetDisplay", c_void_p, None))  # the window system's own
            if context := self._create(display, choices):
                return display, context
        raise OSError("no EGL device offers OpenGL 3.1 or OpenGL ES 3.0")

    def _create(self, display: c_void_p, choices: list[Choice]) -> c_void_p | None:
        if not self._call("eglInitialize", c_int, display, None, None):
            return None
        for api, bit, attributes in choices:
            config, count = c_void_p(), c_int()
            wanted = _attributes(SURFACE_TYPE, 0, RENDERABLE_TYPE, bit)
            self._call("eglChooseConfig", c_int, display, wanted, byref(config), 1, byref(count))
            if not count.value or not self._call("eglBindAPI", c_int, api):
                continue
            if made := c_void_p(
                self._call("eglCreateContext", c_void_p, display, config, None, _attributes(*attributes))
            ):
                if self._call("eglMakeCurrent", c_int, display, None, None, made):
                    return made
                self._call("eglDestroyContext", c_int, display, made)
        return None
