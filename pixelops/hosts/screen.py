"""Where "screen" lies. OpenGL does not know a window's size, so the toolkit is asked where it can be."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable
from ctypes import byref, c_int, c_void_p

from pixelops.gl.areas import Area, Pair, Rectangle
from pixelops.gl.current import current, function
from pixelops.gl.guest import Guest
from pixelops.gl.inspection import inspect_framebuffer
from pixelops.gl.state import DRAW_FRAMEBUFFER_BINDING, VIEWPORT
from pixelops.support.errors import InputError


def to_read(context: Guest) -> Area:
    """The viewport."""
    name, viewport = _bound(context)
    if name and _window_size():
        raise InputError(
            '"screen" needs the window to be bound. Bind it, or give the framebuffer that is, or a texture.'
        )
    return inspect_framebuffer(context, name, viewport)[0]


def to_draw(context: Guest, result: Pair, *, in_place: bool) -> Area:
    """Where a picture of the size `result` goes. It is `in_place` if it was made from the screen, with no `out`."""
    name, viewport = _bound(context)
    if size := _window_size():
        # With another framebuffer bound, the viewport is that one's.
        return Area.of_framebuffer(0, (0, 0, *size) if name else _placed(viewport, size, result))
    area, size = inspect_framebuffer(context, name, viewport)  # some toolkits, such as Qt, show one as the window
    if size:
        return Area.of_framebuffer(name, _placed(viewport, size, result))
    if in_place and (result[0] > area.size[0] or result[1] > area.size[1]):
        raise InputError(
            "The result is larger than the viewport, and OpenGL cannot tell how large this window is. "
            f"Give out=pixelops.GLFramebuffer({name}, (0, 0, width, height)), with the window's size in pixels."
        )
    return area


def _bound(context: Guest) -> tuple[int, Rectangle]:
    (name,), (x, y, width, height) = map(context.state.saved, (DRAW_FRAMEBUFFER_BINDING, VIEWPORT))
    return name, (x, y, width, height)


def _placed(viewport: Rectangle, window: Pair, result: Pair) -> Rectangle:
    """A viewport at the origin fills the window. One in the middle grows with the result, and any other stays."""
    x, y, width, height = viewport
    if x == y == 0:
        return 0, 0, *window
    if min(width, height) < 1 or abs(2 * x + width - window[0]) > 1 or abs(2 * y + height - window[1]) > 1:
        return viewport
    growth = max(min(result[0] / width, result[1] / height), 1) - 1
    growth = max(min(growth, 2 * x / width, 2 * y / height), 0)
    across, up = round(growth * width / 2), round(growth * height / 2)
    return x - across, y - up, width + 2 * across, height + 2 * up


def _window_size() -> Pair | None:
    if "pyglet.window" in sys.modules:
        pyglet = sys.modules["pyglet"]
        for window in pyglet.app.windows:
            if window.context is pyglet.gl.current_context:
                return window.get_framebuffer_size()
    return _sdl()() if "pygame.display" in sys.modules else None


@functools.cache
def _sdl() -> Callable[[], Pair | None]:
    """Asks pygame's own copy of SDL, since pygame has no list of its `Window` objects."""
    # Only on Windows does a module not also answer for the libraries that it has loaded.
    library = ctypes.CDLL("SDL2.dll" if sys.platform == "win32" else sys.modules["pygame.display"].__file__)
    window, context = (function(library, f"SDL_GL_GetCurrent{part}", c_void_p) for part in ("Window", "Context"))
    measure = function(library, "SDL_GL_GetDrawableSize", None, c_void_p, c_void_p, c_void_p)

    def size() -> Pair | None:
        # SDL does not notice when another toolkit takes the thread. On macOS its handle is of another kind.
        binding, width, height = current(), c_int(), c_int()
        if not (window() and binding and (sys.platform == "darwin" or context() == binding.handles[-1])):
            return None
        measure(window(), byref(width), byref(height))
        return width.value, height.value

    return size
