"""Finds the pictures that a host keeps on the GPU, and makes textures of the host's own kind."""

from __future__ import annotations

import sys
import weakref
from typing import Any

import moderngl

from pixelops.gl import raw
from pixelops.gl.areas import SRGB_FORMATS, Area, Pair
from pixelops.gl.guest import Guest
from pixelops.gl.inspection import inspect_framebuffer, inspect_texture
from pixelops.hosts import screen
from pixelops.hosts.handles import GLFramebuffer, GLTexture, is_pyglet_texture, is_screen
from pixelops.support.errors import InputError

PYGLET_FORMATS = {"f2": 0x881A, "f4": 0x8814, "nu2": 0x805B}  # RGBA, by dtype
RGBA8 = 0x8058


def area_of(context: Guest, picture: Any, origin: str) -> Area:
    """`origin` is where a texture's first row belongs. The screen is its viewport."""
    if is_screen(picture):
        area = screen.to_read(context)
    elif isinstance(getattr(picture, "mglo", None), moderngl.InvalidObject):
        raise InputError(f"This moderngl {type(picture).__name__} has been released.")
    elif isinstance(picture, moderngl.Framebuffer):
        area, _ = inspect_framebuffer(context, picture.glo, picture.viewport)
    elif isinstance(picture, GLFramebuffer):
        area, size = inspect_framebuffer(context, picture.name, picture.area)
        x, y, width, height = picture.area
        room = size or (context.limits.texture_side,) * 2
        if x + width > room[0] or y + height > room[1]:
            raise InputError(f"{picture} reaches past the {room[0]}x{room[1]} pixels that there can be.")
    elif isinstance(picture, GLTexture):
        area = inspect_texture(context, picture.name, picture.size)
        if area.size != picture.size:
            raise InputError(f"{picture} has the wrong size: that texture is {area.size[0]}x{area.size[1]}.")
    else:
        area = (_moderngl_area if isinstance(picture, moderngl.Texture) else _pyglet_area)(context, picture)
    if min(area.size) < 1:
        raise InputError(f"A picture needs at least one pixel, not {area.size[0]}x{area.size[1]}.")
    return area.upside_down() if area.is_texture and origin == "top" else area


def target_of(context: Guest, out: Any, origin: str, result: Pair, *, in_place: bool = False) -> Area:
    """Where a picture of the size `result` is to be drawn."""
    area = screen.to_draw(context, result, in_place=in_place) if is_screen(out) else area_of(context, out, origin)
    if min(area.size) < 1:
        raise InputError("The viewport is empty, so there is nowhere to draw.")
    if area.depth:
        raise InputError("A depth texture can be read, but `out` is a colour texture.")
    return area


def like(context: Guest, source: Any, area: Area, size: Pair, channels: int) -> Any:
    """A new texture, for the result from `source` and its `area`. It is deleted once nothing refers to it."""
    if max(size) > context.limits.texture_side:
        raise InputError(f"This GPU has no textures of {size[0]}x{size[1]}. Give `out`, or a smaller picture.")
    context.raw.active_texture(raw.TEXTURE0)
    if is_pyglet_texture(source):
        smooth = getattr(source, "owner", source).mag_filter
        form = PYGLET_FORMATS.get(area.dtype, RGBA8)
        texture = sys.modules["pyglet.image"].Texture.create(
            *size, internalformat=form, min_filter=smooth, mag_filter=smooth, blank_data=False
        )
        texture.anchor_x = source.anchor_x * size[0] / area.size[0]
        texture.anchor_y = source.anchor_y * size[1] / area.size[1]
        return texture
    if context.es and area.unbounded and channels == 3:  # it cannot draw to three floats
        channels = 4
    srgb = SRGB_FORMATS.get(channels) if area.srgb else None
    if isinstance(source, GLTexture | GLFramebuffer):
        own = context.gl.texture(size, channels, dtype=area.dtype, internal_format=srgb)
        handle = GLTexture(own.glo, size)
        vars(handle)["_owner"] = own
        return handle
    host, unit = source.ctx, source.ctx.default_texture_unit
    host.default_texture_unit = 0  # where the binding is put back
    try:
        texture = host.texture(size, channels, dtype=getattr(source, "dtype", area.dtype), internal_format=srgb)
    finally:
        host.default_texture_unit = unit
    weakref.finalize(texture, context.gl.objects.append, texture.mglo)  # by default moderngl would leak it
    return texture


def _moderngl_area(context: Guest, texture: moderngl.Texture) -> Area:
    if texture.samples:
        raise InputError("A multisampled texture cannot be used directly. Give its framebuffer.")
    area = inspect_texture(context, texture.glo, texture.size)
    if area.size != texture.size:
        raise InputError("This texture belongs to another context. Make it in this one.")
    return area._replace(channels=texture.components)


def _pyglet_area(context: Guest, texture: Any) -> Area:
    """Its texture coordinates say where a region lies, and how it is flipped or turned."""
    if texture.target != raw.TEXTURE_2D:
        raise InputError("Only two-dimensional pyglet textures and their regions are pictures, not arrays of them.")
    whole = texture
    while hasattr(whole, "owner"):
        whole = whole.owner
    area = inspect_texture(context, whole.id, (whole.width, whole.height))
    (width, height), points = area.size, texture.tex_coords
    bottom_left, _, top_right, top_left = (
        (round(u * width), round(v * height)) for u, v in zip(points[::3], points[1::3], strict=True)
    )
    (columns, right), (rows, down) = _edge(top_left, top_right), _edge(top_left, bottom_left)
    return area._replace(channels=1 if area.depth else 4, size=(columns, rows), corner=top_left, right=right, down=down)


def _edge(start: Pair, end: Pair) -> tuple[int, Pair]:
    """Its length and its direction."""
    x, y = end[0] - start[0], end[1] - start[1]
    length = abs(x) + abs(y)
    return length, (x // max(length, 1), y // max(length, 1))
