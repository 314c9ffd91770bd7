"""pygame surfaces to pixel arrays and back."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from pixelops.support.errors import InputError


def is_surface(picture: object) -> bool:
    pygame = sys.modules.get("pygame")
    return pygame is not None and isinstance(picture, pygame.Surface)


def display(*, opengl: bool) -> Any:
    """pygame's display surface, if there is one of this kind."""
    pygame = sys.modules.get("pygame")
    surface = pygame and pygame.display.get_surface()
    return surface if surface and _stands_for_opengl(surface) == opengl else None


def _stands_for_opengl(surface: Any) -> bool:
    """SDL also sets the flag where it shows a plain window through OpenGL. Then it owns the pixels, or a renderer."""
    import pygame

    flags = surface.get_flags() & (pygame.OPENGL | pygame.PREALLOC)
    return flags == pygame.OPENGL and not pygame.display._get_renderer_info()  # type: ignore[attr-defined]


def read(surface: Any) -> np.ndarray:
    """RGB bytes, or RGBA if the surface has per-pixel alpha or a colour key."""
    import pygame

    width, height = _checked_size(surface)
    mode: Any = "RGBA" if surface.get_masks()[3] and surface.get_flags() & pygame.SRCALPHA else "RGB"
    if surface.get_bytesize() == 2:  # `tobytes` is faster, but leaves the low bits of these at zero
        planes = [pygame.surfarray.array3d(surface), pygame.surfarray.array_alpha(surface)]
        pixels = np.dstack(planes)[..., : len(mode)].swapaxes(0, 1)
    else:
        pixels = np.frombuffer(pygame.image.tobytes(surface, mode), np.uint8).reshape(height, width, -1)
    if surface.get_colorkey() is None:
        return pixels
    alpha = pixels[..., 3] if mode == "RGBA" else 255
    return np.dstack([pixels[..., :3], np.where(pygame.surfarray.array_colorkey(surface).T, alpha, 0).astype(np.uint8)])


def like(source: Any, pixels: np.ndarray) -> Any:
    """A new 32-bit surface, with the overall alpha of `source`."""
    import pygame

    result = pygame.Surface(pixels.shape[1::-1], pygame.SRCALPHA * (pixels.shape[2] % 2 == 0), 32)
    write(pixels, result)
    if source.get_alpha() not in (None, 255):
        result.set_alpha(source.get_alpha())
    return result


def write(pixels: np.ndarray, surface: Any) -> Any:
    """Replace a surface's pixels with (height, width, channels) bytes, stretched if need be. Gives the surface."""
    import pygame

    size = _checked_size(surface)
    keeps_alpha = pixels.shape[2] % 2 == 0 and surface.get_masks()[3] != 0
    channels = [0, 1, 2] if pixels.shape[2] > 2 else [0, 0, 0]
    if pixels.shape[2] != 3 + keeps_alpha:
        pixels = pixels[..., channels + [-1] * keeps_alpha]
    data = np.ascontiguousarray(pixels).data
    picture = pygame.image.frombuffer(data, pixels.shape[1::-1], "RGBA" if keeps_alpha else "RGB")
    if picture.get_size() != size:
        picture = pygame.transform.smoothscale(picture, size)
    picture.set_alpha(None)  # so that it replaces the pixels, and is not blended with them
    if surface.get_locked() or surface.get_abs_parent().get_locked():
        _write_locked(picture, surface)
    else:
        surface.blit(picture, (0, 0))
    return surface


def _write_locked(picture: Any, surface: Any) -> None:
    """SDL cannot blit to it, as while the game holds an array of its pixels. They are copied from a twin."""
    twin = surface.copy()
    twin.blit(picture, (0, 0))
    kind = "3" if surface.get_bytesize() == 3 else "2"
    np.asarray(surface.get_view(kind))[...] = np.asarray(twin.get_view(kind))


def _checked_size(surface: Any) -> tuple[int, int]:
    import pygame

    try:
        size = surface.get_size()
    except pygame.error as error:
        raise InputError(f"This surface cannot be used: {error}.") from error
    if _stands_for_opengl(surface):
        raise InputError('The surface of an OpenGL window holds no pixels. Give "screen" in its place.')
    if not all(size):
        raise InputError(f"A surface needs at least one pixel, not {size[0]}x{size[1]}.")
    return size
