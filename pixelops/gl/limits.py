"""What the driver allows."""

from __future__ import annotations

from dataclasses import dataclass

from pixelops.gl import raw


@dataclass(frozen=True)
class Limits:
    texture_side: int
    draw_buffers: int
    samplers: int
    block_bytes: int  # of one uniform block
    block_alignment: int
    loop_steps: int = 60_000  # llvmpipe silently ends a fragment's loops after 65,535 steps in all

    @staticmethod
    def read(gl: raw.Raw) -> Limits:
        return Limits(
            texture_side=gl.integer(raw.MAX_TEXTURE_SIZE),
            draw_buffers=gl.integer(raw.MAX_DRAW_BUFFERS),
            samplers=gl.integer(raw.MAX_TEXTURE_IMAGE_UNITS),
            block_bytes=gl.integer(raw.MAX_UNIFORM_BLOCK_SIZE),
            block_alignment=gl.integer(raw.UNIFORM_BUFFER_OFFSET_ALIGNMENT),
        )
