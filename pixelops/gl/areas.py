"""Where a picture lies in a host's texture or framebuffer, and how to get at it. The context must be current."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import moderngl

from pixelops.gl import raw
from pixelops.gl.context import Context
from pixelops.gl.objects import Framebuffer
from pixelops.support.errors import InputError

Pair = tuple[int, int]
Rectangle = tuple[int, int, int, int]

SRGB_FORMATS = {3: 0x8C41, 4: 0x8C43}  # by channels
MIN_FILTER, MAG_FILTER, COMPARE_MODE, LINEAR = 0x2801, 0x2800, 0x884C, 0x2601


class Area(NamedTuple):
    name: int  # OpenGL's
    is_texture: bool  # or else a framebuffer
    channels: int  # with 2 or 4, the last is alpha
    size: Pair
    corner: Pair  # the picture's top left
    right: Pair = (1, 0)
    down: Pair = (0, -1)
    srgb: bool = False
    dtype: str = "f1"  # moderngl's name for numbers that hold its own
    depth: bool = False
    lanes: str = "xyzw"  # where a shader that fetches from it finds each stored channel, after its swizzle

    @staticmethod
    def of_framebuffer(name: int, viewport: Rectangle) -> Area:
        x, y, width, height = viewport
        return Area(name, False, 3, (width, height), (x, y + height))

    @property
    def unbounded(self) -> bool:
        """Whether it may hold values beyond 0..1."""
        return self.dtype in ("f2", "f4") and not self.depth

    @property
    def far_corner(self) -> Pair:
        (x, y), (width, height) = self.corner, self.size
        return x + width * self.right[0] + height * self.down[0], y + width * self.right[1] + height * self.down[1]

    @property
    def viewport(self) -> Rectangle:
        (left, bottom), (right, top) = self.corner, self.far_corner
        return min(left, right), min(bottom, top), abs(right - left), abs(top - bottom)

    def upside_down(self) -> Area:
        (x, y), (across, along), height = self.corner, self.down, self.size[1]
        return self._replace(corner=(x + height * across, y + height * along), down=(-across, -along))


class Access:
    """Binds areas for reading and for drawing."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._framebuffer = Framebuffer(context)
        self._copy: moderngl.Texture | None = None

    @contextmanager
    def reading(self, area: Area) -> Iterator[None]:
        """Put the area's texels on unit 0. Those of a framebuffer are copied, which also resolves its samples."""
        gl, name = self.context.raw, area.name
        if not area.is_texture:
            x, y, width, height = area.viewport
            name = self.scratch((x + width, y + height), area.dtype).glo
            self._attach(name)
            gl.bind_framebuffer(raw.READ_FRAMEBUFFER, area.name)
            gl.blit(*(x, y, x + width, y + height) * 2, raw.COLOR_BUFFER_BIT, raw.NEAREST)
            gl.attach(0)
        gl.use_texture(name)
        # A fetch gives black if a filter lacks its mipmaps, or on ES is linear for floats; and a depth may be compared.
        filters = (raw.NEAREST,) if self.context.es and area.dtype == "f4" else (raw.NEAREST, LINEAR)
        harmless = {MIN_FILTER: filters, MAG_FILTER: filters, COMPARE_MODE: (0,)}
        own = {key: value for key in harmless if (value := gl.texture_setting(key)) not in harmless[key]}
        try:
            for key in own:
                gl.set_texture(raw.TEXTURE_2D, key, harmless[key][0])
            yield
        finally:
            gl.use_texture(name)
            for key, value in own.items():
                gl.set_texture(raw.TEXTURE_2D, key, value)

    def draw_to(self, area: Area) -> None:
        if area.is_texture:
            self._attach(area.name)
        else:
            self.context.raw.bind_framebuffer(raw.FRAMEBUFFER, area.name)
        self.context.raw.viewport(*area.viewport)

    def let_go(self, area: Area) -> None:
        """After drawing: a texture that stayed attached would outlive its deletion."""
        if area.is_texture:
            self.context.raw.attach(0)

    def scratch(self, size: Pair, dtype: str = "f1") -> moderngl.Texture:
        """An RGBA texture of our own, which the next call may overwrite."""
        if self._copy is None or (self._copy.size, self._copy.dtype) != (size, dtype):
            self._copy = self.context.gl.texture(size, 4, dtype=dtype)
        return self._copy

    def _attach(self, texture: int) -> None:
        self._framebuffer.bind()
        self.context.raw.attach(texture)
        if not self._framebuffer.complete:
            self.context.raw.attach(0)
            raise InputError(f"{self.context.renderer} cannot draw to a texture of this format. Give an RGBA one.")
