"""OpenGL's own names as pictures, and how to tell a picture that lies on the GPU. This does not load OpenGL."""

from __future__ import annotations

import operator
import sys
from dataclasses import dataclass
from typing import Any

from pixelops.support.errors import InputError


@dataclass(frozen=True)
class GLTexture:
    """A GL_TEXTURE_2D of any toolkit: OpenGL's `name` for it, and its (width, height)."""

    name: int
    size: tuple[int, int]

    def __post_init__(self) -> None:
        _settle(self, "size", "width, height")


@dataclass(frozen=True)
class GLFramebuffer:
    """The `area` (x, y, width, height) of a framebuffer, from its bottom left corner. The `name` 0 is the window."""

    name: int
    area: tuple[int, int, int, int]

    def __post_init__(self) -> None:
        _settle(self, "area", "x, y, width, height")


def _settle(handle: Any, field: str, parts: str) -> None:
    """Make its numbers plain ints. Toolkits also give NumPy's integers, and those of ctypes."""
    given = handle.name, getattr(handle, field)
    try:
        numbers = [operator.index(getattr(number, "value", number)) for number in (given[0], *given[1])]
    except TypeError:
        numbers = []
    if len(numbers) != 1 + len(parts.split()) or not all(0 <= number < 2**31 for number in numbers):
        raise InputError(
            f"{type(handle).__name__} takes OpenGL's name and ({parts}), as integers from 0 up, not {given!r}."
        )
    vars(handle).update({"name": numbers[0], field: tuple(numbers[1:])})


def is_screen(picture: object) -> bool:
    return isinstance(picture, str) and picture == "screen"


def is_pyglet_texture(picture: object) -> bool:
    images = sys.modules.get("pyglet.image")
    return images is not None and isinstance(picture, images.Texture)


def is_gl_object(picture: object) -> bool:
    """Whether it is a texture or a framebuffer."""
    moderngl = sys.modules.get("moderngl")
    kinds = (moderngl.Texture, moderngl.Framebuffer) if moderngl else ()
    return isinstance(picture, (GLTexture, GLFramebuffer, *kinds)) or is_pyglet_texture(picture)


def is_on_gpu(picture: object) -> bool:
    return is_screen(picture) or is_gl_object(picture)
