"""Which context is current on this thread, in whichever window-system API made it."""

from __future__ import annotations

import ctypes
import functools
import sys
from contextlib import suppress
from typing import Any, NamedTuple

from pixelops.support.errors import DeviceError

EGL_LIBRARY = "libEGL.so.1"
NOT_FOUND = (None, 1, 2, 3, ctypes.c_void_p(-1).value)  # some Windows drivers say so with a small number


def function(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    """A typed function of our own, so that other users of the library keep their prototypes."""
    found = library[name]
    found.restype, found.argtypes = result, arguments
    return found


class Api:
    """`getters` give the arguments of `setter`, the context last. With `has_display`, the first one is a display."""

    def __init__(
        self, path: str, setter: str, getters: list[tuple[Any, ...]], finder: str = "", *, has_display: bool = False
    ) -> None:
        library = self._library = getattr(ctypes, "WinDLL", ctypes.CDLL)(path)
        self._find: Any = function(library, finder, ctypes.c_void_p, ctypes.c_char_p) if finder else lambda _: None
        self.set = function(library, setter, ctypes.c_int, *[ctypes.c_void_p] * len(getters))
        self.getters = [
            functools.partial(function(library, name, ctypes.c_void_p, *[ctypes.c_int] * len(rest)), *rest)
            for name, *rest in getters
        ]
        self.has_display = has_display

    def address(self, name: str) -> int:
        """Of an OpenGL function. Windows and macOS export some or all of them from the library itself."""
        found = self._find(name.encode())
        if found not in NOT_FOUND:
            return found
        return ctypes.cast(getattr(self._library, name, 0), ctypes.c_void_p).value or 0


class Binding(NamedTuple):
    api: Api
    handles: tuple[int | None, ...]


@functools.cache
def _apis() -> list[Api]:
    if sys.platform == "win32":
        wgl = [("wglGetCurrentDC",), ("wglGetCurrentContext",)]
        return [Api("opengl32.dll", "wglMakeCurrent", wgl, "wglGetProcAddress")]
    if sys.platform == "darwin":
        framework = "/System/Library/Frameworks/OpenGL.framework/OpenGL"
        return [Api(framework, "CGLSetCurrentContext", [("CGLGetCurrentContext",)])]
    draw, read = ("eglGetCurrentSurface", 0x3059), ("eglGetCurrentSurface", 0x305A)
    egl = [("eglGetCurrentDisplay",), draw, read, ("eglGetCurrentContext",)]
    glx = [(f"glXGetCurrent{part}",) for part in ("Display", "Drawable", "ReadDrawable", "Context")]
    found = []
    with suppress(OSError):
        found.append(Api(EGL_LIBRARY, "eglMakeCurrent", egl, "eglGetProcAddress", has_display=True))
    with suppress(OSError):
        found.append(Api("libGL.so.1", "glXMakeContextCurrent", list(glx), "glXGetProcAddressARB", has_display=True))
    return found


def current() -> Binding | None:
    for api in _apis():
        if api.getters[-1]():
            return Binding(api, tuple(get() for get in api.getters))
    return None


def switch(old: Binding | None, new: Binding | None) -> None:
    """Make `new` current in place of `old`. EGL and GLX each refuse while the other holds the thread."""
    if old and (new is None or new.api is not old.api):
        kept = old.handles[: old.api.has_display]
        old.api.set(*kept, *[None] * (len(old.handles) - len(kept)))
    if new:
        new.api.set(*new.handles)
        if new.api.getters[-1]() != new.handles[-1]:
            raise DeviceError("The OpenGL context could not be made current; it may be lost. Make a new GPUPixelOps.")
