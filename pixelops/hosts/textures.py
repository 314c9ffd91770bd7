"""Finds the pictures that a host keeps on the GPU, and makes textures of the host's own kind."""

from __future__ import annotations

import sys
import weakref
from typing import Any

import moderngl

from pixelops.gl import raw
from pixelops.gl.areas import SRGB_FORMATS, Area, Pair, inspect_texture
from pixelops.gl.guest import Guest
from pixelops.gl.state import DRAW_FRAMEBUFFER_BINDING, VIEWPORT
from pixelops.hosts import surfaces
from pixelops.support.errors import InputError


def is_screen(picture: object) -> bool:
    return isinstance(picture, str) and picture == "screen"


def is_pyglet_texture(picture: object) -> bool:
    images = sys.modules.get("pyglet.image")
    return images is not None and isinstance(picture, images.Texture)


def is_on_gpu(picture: object) -> bool:
    return (
        isinstance(picture, moderngl.Texture | moderngl.Framebuffer) or is_screen(picture) or is_pyglet_texture(picture)
    )


def area_of(context: Guest, picture: Any, origin: str, *, to_draw: bool = False) -> Area:
    """`origin` is where a texture's first row belongs. The screen is its viewport to read, and all of it to draw."""
    if is_screen(picture):
        area = _screen(context, to_draw)
    elif isinstance(getattr(picture, "mglo", None), moderngl.InvalidObject):
        raise InputError(f"This moderngl {type(picture).__name__} has been released.")
    elif isinstance(picture, moderngl.Framebuffer):
        area = Area.of_framebuffer(picture.glo, picture.viewport)
    else:
        area = (_moderngl_area if isinstance(picture, moderngl.Texture) else _pyglet_area)(context, picture)
    if min(area.size) < 1:
        raise InputError(f"A picture needs at least one pixel, not {area.size[0]}x{area.size[1]}.")
    return area.upside_down() if area.is_texture and origin == "top" else area


def like(context: Guest, source: Any, area: Area, size: Pair, channels: int) -> Any:
    """A new texture, for the result from `source` and its `area`. It is deleted once nothing refers to it."""
    if max(size) > context.limits.texture_side:
        raise InputError(f"This GPU has no textures of {size[0]}x{size[1]}. Give `out`, or a smaller picture.")
    context.raw.active_texture(raw.TEXTURE0)
    if is_pyglet_texture(source):
        model = getattr(source, "owner", source)
        texture = sys.modules["pyglet.image"].Texture.create(
            *size, min_filter=model.mag_filter, mag_filter=model.mag_filter, blank_data=False
        )
        texture.anchor_x = source.anchor_x * size[0] / area.size[0]
        texture.anchor_y = source.anchor_y * size[1] / area.size[1]
        return texture
    host, unit = source.ctx, source.ctx.default_texture_unit
    srgb = SRGB_FORMATS.get(channels) if area.srgb else None
    host.default_texture_unit = 0  # where the binding is put back
    try:
        texture = host.texture(size, channels, dtype=getattr(source, "dtype", "f1"), internal_format=srgb)
    finally:
        host.default_texture_unit = unit
    weakref.finalize(texture, context.gl.objects.append, texture.mglo)  # by default moderngl would leak it
    return texture


def _moderngl_area(context: Guest, texture: moderngl.Texture) -> Area:
    if texture.depth or texture.dtype not in ("f1", "f2", "f4", "nu1", "nu2"):
        raise InputError("A picture is a colour texture of dtype f1, f2, f4, nu1 or nu2, not integers or depths.")
    if texture.samples:
        raise InputError("A multisampled texture cannot be used directly. Give its framebuffer.")
    size, srgb = inspect_texture(context, texture.glo, texture.size)
    if size != texture.size:
        raise InputError("This texture belongs to another context. Make it in this one.")
    return Area(texture.glo, True, texture.components, size, (0, size[1]), srgb=srgb)


def _pyglet_area(context: Guest, texture: Any) -> Area:
    """Its texture coordinates say where a region lies, and how it is flipped or turned."""
    if texture.target != raw.TEXTURE_2D:
        raise InputError("Only two-dimensional pyglet textures and their regions are pictures, not arrays of them.")
    whole = texture
    while hasattr(whole, "owner"):
        whole = whole.owner
    (width, height), srgb = inspect_texture(context, whole.id, (whole.width, whole.height))
    points = texture.tex_coords
    bottom_left, _, top_right, top_left = (
        (round(u * width), round(v * height)) for u, v in zip(points[::3], points[1::3], strict=True)
    )
    (columns, right), (rows, down) = _edge(top_left, top_right), _edge(top_left, bottom_left)
    return Area(whole.id, True, 4, (columns, rows), top_left, right, down, srgb)


def _edge(start: Pair, end: Pair) -> tuple[int, Pair]:
    """Its length and its direction."""
    x, y = end[0] - start[0], end[1] - start[1]
    length = abs(x) + abs(y)
    return length, (x // max(length, 1), y // max(length, 1))


def _screen(context: Guest, to_draw: bool) -> Area:
    size = _window_size() if to_draw else None
    if size:
        return Area.of_framebuffer(0, (0, 0, *size))
    if context.state.saved(DRAW_FRAMEBUFFER_BINDING) != [0]:
        raise InputError('"screen" needs the window to be bound, not another framebuffer. Bind it, or give a texture.')
    x, y, width, height = context.state.saved(VIEWPORT)
    return Area.of_framebuffer(0, (x, y, width, height))


def _window_size() -> Pair | None:
    """OpenGL does not know it."""
    if "pyglet.window" in sys.modules:
        pyglet = sys.modules["pyglet"]
        for window in pyglet.app.windows:
            if window.context is pyglet.gl.current_context:
                return window.get_framebuffer_size()
    return sys.modules["pygame"].display.get_window_size() if surfaces.display(opengl=True) else None
