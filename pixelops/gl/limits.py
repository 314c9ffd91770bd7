"""What the driver allows."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from pixelops.gl import raw
from pixelops.gl.families import UNKNOWN, Family

MAX_TEXTURE_SIZE, MAX_VIEWPORT_DIMS, MAX_ARRAY_TEXTURE_LAYERS = 0x0D33, 0x0D3A, 0x88FF
MAX_DRAW_BUFFERS, MAX_COLOR_ATTACHMENTS, MAX_TEXTURE_IMAGE_UNITS = 0x8824, 0x8CDF, 0x8872
MAX_UNIFORM_BLOCK_SIZE, UNIFORM_BUFFER_OFFSET_ALIGNMENT = 0x8A30, 0x8A34
MAX_TEXTURE_BUFFER_SIZE = 0x8C2B


@dataclass(frozen=True)
class Limits:
    texture_side: int
    draw_buffers: int
    samplers: int
    block_bytes: int  # of one uniform block
    block_alignment: int
    layers: int = 256  # of an array texture
    float_bits: int = 32  # of the widest floats that can be drawn to: 32, 16, or 0 for none
    loop_steps: int = 60_000  # llvmpipe silently ends a fragment's loops after 65,535 steps in all
    buffer_texels: int = 0  # of a buffer texture
    barriers: bool = False  # a draw may read the texture that it writes, in another part
    software: bool = False
    family: Family = UNKNOWN

    @property
    def outputs(self) -> int:
        """The texels that one fragment may write, each to a layer of its own."""
        return min(self.draw_buffers, self.layers)

    @property
    def block_texels(self) -> int:
        """The same for a draw that is no convolution, where the family's registers count too."""
        return min(self.outputs, self.family.texels)

    @staticmethod
    def read(
        gl: raw.Raw, version: int, extensions: Collection[str], family: Family, *, es: bool, software: bool
    ) -> Limits:
        """Before version 3.2, OpenGL ES draws to floats only through extensions."""
        single = not es or version >= 320 or "GL_EXT_color_buffer_float" in extensions
        sides = gl.integer(MAX_TEXTURE_SIZE), *gl.integers(MAX_VIEWPORT_DIMS, 2)
        buffers = gl.integer(MAX_DRAW_BUFFERS), gl.integer(MAX_COLOR_ATTACHMENTS)
        return Limits(
            texture_side=min(_sane(side, 64, 2**20, 1024) for side in sides),
            draw_buffers=min(_sane(count, 1, 64, 4) for count in buffers),
            samplers=_sane(gl.integer(MAX_TEXTURE_IMAGE_UNITS), 8, 2**20, 16),
            block_bytes=_sane(gl.integer(MAX_UNIFORM_BLOCK_SIZE), 1024, 2**31, 16384),
            block_alignment=_sane(gl.integer(UNIFORM_BUFFER_OFFSET_ALIGNMENT), 1, 2**16, 256),
            layers=_sane(gl.integer(MAX_ARRAY_TEXTURE_LAYERS), 1, 2**20, 256),
            float_bits=32 if single else 16 if "GL_EXT_color_buffer_half_float" in extensions else 0,
            buffer_texels=0 if es else _sane(gl.integer(MAX_TEXTURE_BUFFER_SIZE), 1024, 2**31, 0),
            # On a tiler, a barrier writes out every tile, just as a change of framebuffer does.
            barriers="GL_ARB_texture_barrier" in extensions and not software and not family.tiler,
            software=software,
            family=family,
        )


def _sane(reported: int, least: int, most: int, guaranteed: int) -> int:
    """A figure that no real GPU has gives way to the one that every driver guarantees."""
    return reported if least <= reported <= most else guaranteed
