"""Asks OpenGL what a host's texture or framebuffer holds. The context must be current."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from pixelops.gl import raw
from pixelops.gl.areas import SRGB_FORMATS, Area, Pair, Rectangle
from pixelops.gl.context import Context
from pixelops.gl.objects import Framebuffer
from pixelops.gl.state import TEXTURE_BINDING_2D
from pixelops.support.errors import InputError

TEXTURE_WIDTH, TEXTURE_HEIGHT, TEXTURE_INTERNAL_FORMAT, TEXTURE_SWIZZLE_R = 0x1000, 0x1001, 0x1003, 0x8E42
OBJECT_TYPE, OBJECT_NAME, OBJECT_LEVEL = 0x8CD0, 0x8CD1, 0x8CD2
RENDERBUFFER_BINDING, RENDERBUFFER_WIDTH, RENDERBUFFER_HEIGHT = 0x8CA7, 0x8D42, 0x8D43
RED, UNSIGNED_INT = 0x1903, 0x1405
# The bits of red, green, blue, alpha and depth, and then the type of the numbers.
OF_TEXTURE = 0x805C, 0x805D, 0x805E, 0x805F, 0x884A, 0x8C10
OF_ATTACHMENT = 0x8212, 0x8213, 0x8214, 0x8215, 0x8216, 0x8211


def inspect_texture(context: Context, name: int | None, size: Pair) -> Area:
    """All of a texture, at its true size. OpenGL ES cannot say, so there `size` is believed."""
    gl = context.raw
    if not name or not gl.is_texture(name):
        raise InputError("This texture has been deleted, or belongs to another context. Make it in this one.")
    if not _bind(context, name):
        raise InputError("Only a GL_TEXTURE_2D is a picture. For a multisampled texture, give its framebuffer.")
    area = Area(name, True, 4, size, (0, size[1]), lanes=_lanes(context))
    if context.es:
        framebuffer = Framebuffer(context)
        gl.attach(name)
        try:
            return _with_format(context, area, gl.attachment_property, OF_ATTACHMENT)
        finally:
            gl.attach(0)
            framebuffer.release()
    size = gl.texture_property(TEXTURE_WIDTH), gl.texture_property(TEXTURE_HEIGHT)
    srgb = gl.texture_property(TEXTURE_INTERNAL_FORMAT) in SRGB_FORMATS.values()
    area = area._replace(size=size, corner=(0, size[1]), srgb=srgb)
    return _with_format(context, area, gl.texture_property, OF_TEXTURE)


def inspect_framebuffer(context: Context, name: int, viewport: Rectangle) -> tuple[Area, Pair | None]:
    """That part of a framebuffer, and its whole size if OpenGL can say."""
    gl, area = context.raw, Area.of_framebuffer(name, viewport)
    if not name:
        return area, None
    if not gl.is_framebuffer(name):
        raise InputError("This framebuffer has been deleted, or belongs to another context. Make it in this one.")
    gl.bind_framebuffer(raw.FRAMEBUFFER, name)
    kind = gl.attachment_property(OBJECT_TYPE)
    if not kind or gl.framebuffer_status(raw.FRAMEBUFFER) != raw.FRAMEBUFFER_COMPLETE:
        raise InputError("This framebuffer is incomplete, or has no colours. For its depth, give the depth texture.")
    area = _with_format(context, area, gl.attachment_property, OF_ATTACHMENT)._replace(channels=3)
    attached = gl.attachment_property(OBJECT_NAME)
    if kind == raw.RENDERBUFFER:
        bound = gl.integer(RENDERBUFFER_BINDING)
        try:
            gl.bind_renderbuffer(raw.RENDERBUFFER, attached)
            return area, (gl.renderbuffer_property(RENDERBUFFER_WIDTH), gl.renderbuffer_property(RENDERBUFFER_HEIGHT))
        finally:
            gl.bind_renderbuffer(raw.RENDERBUFFER, bound)
    if context.es or not _bind(context, attached):
        return area, None
    ask = partial(gl.texture_property, level=gl.attachment_property(OBJECT_LEVEL))
    return area, (ask(TEXTURE_WIDTH), ask(TEXTURE_HEIGHT))


def _bind(context: Context, texture: int) -> bool:
    """False if it is no plain texture."""
    context.raw.use_texture(texture)
    if context.raw.integer(TEXTURE_BINDING_2D) == texture:
        return True
    context.raw.error()
    return False


def _with_format(context: Context, area: Area, ask: Callable[[int], int], questions: tuple[int, ...]) -> Area:
    red, green, blue, alpha, depth, kind = map(ask, questions)
    if depth:
        return area._replace(channels=1, dtype="f4", depth=True)
    if kind in (raw.INT, UNSIGNED_INT):
        raise InputError("A picture holds floats or normalised numbers, not integers.")
    dtype = ("f4" if red > 16 else "f2") if kind == raw.FLOAT else "nu2" if red > 8 and not context.es else "f1"
    channels = 4 if alpha else 3 if blue or not red else 2 if green else 1  # a luminance texture has no red
    return area._replace(channels=channels, dtype=dtype)


def _lanes(context: Context) -> str:
    """Of the bound texture."""
    if not (context.es or context.gl.version_code >= 330 or "GL_ARB_texture_swizzle" in context.gl.extensions):
        return "xyzw"
    shown = [context.raw.texture_setting(TEXTURE_SWIZZLE_R + lane) - RED for lane in range(4)]
    return "".join("xyzw"[shown.index(stored) if stored in shown else stored] for stored in range(4))
