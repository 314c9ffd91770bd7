"""pygame surfaces to pixel arrays and back."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from pixelops.errors import InputError


def is_surface(picture: object) -> bool:
    pygame = sys.modules.get("pygame")
    return pygame is not None and isinstance(picture, pygame.Surface)


def display(*, opengl: bool) -> Any:
    """pygame's display surface, if there is one of this kind."""
    pygame = sys.modules.get("pygame")
    surface = pygame and pygame.display.get_surface()
    return surface if pygame and surface and bool(surface.get_flags() & pygame.OPENGL) == opengl else None


def read(surface: Any) -> np.ndarray:
    """RGB bytes, or RGBA if the surface has per-pixel alpha or a colour key."""
    import pygame

    width, height = _checked_size(surface)
    mode = "RGBA" if surface.get_masks()[3] and surface.get_flags() & pygame.SRCALPHA else "RGB"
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


def write(pixels: np.ndarray, surface: Any) -> None:
    """Replace a surface's pixels with (height, width, channels) bytes, stretched if need be."""
    import pygame

    size = _checked_size(surface)
    keeps_alpha = pixels.shape[2] % 2 == 0 and surface.get_masks()[3] != 0
    channels = [0, 1, 2] if pixels.shape[2] > 2 else [0, 0, 0]
    if pixels.shape[2] != 3 + keeps_alpha:
        pixels = pixels[..., channels + [-1] * keeps_alpha]
    picture = pygame.image.frombuffer(np.ascontiguousarray(pixels), pixels.shape[1::-1], "RGBA"[: pixels.shape[2]])
    if picture.get_size() != size:
        picture = pygame.transform.smoothscale(picture, size)
    picture.set_alpha(None)  # so that it replaces the pixels, and is not blended with them
    surface.blit(picture, (0, 0))


def _checked_size(surface: Any) -> tuple[int, int]:
    import pygame

    try:
        size, flags = surface.get_size(), surface.get_flags()
    except pygame.error as error:
        raise InputError(f"This surface cannot be used: {error}.") from error
    if flags & pygame.OPENGL:
        raise InputError('The surface of an OpenGL window holds no pixels. Give "screen" in its place.')
    if not all(size):
        raise InputError(f"A surface needs at least one pixel, not {size[0]}x{size[1]}.")
    return size
