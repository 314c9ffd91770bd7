"""RGBA textures: arrays that can be drawn to, filled and read, and buffers of constants."""

from __future__ import annotations

import functools
from ctypes import byref, c_uint
from typing import NamedTuple

import moderngl
import numpy as np

from pixelops.gl import raw
from pixelops.gl.context import Context
from pixelops.gl.limits import Limits
from pixelops.gl.objects import Framebuffer, Owned
from pixelops.support.errors import DeviceMemoryError

# Data starts this far from the corner. Row 0 and column 0 stay zero for good, so a shader gets padding by reading
# there. Four, not one, keeps the data aligned with the blocks of pixels that rasterisers work on.
MARGIN = 4
CORNER = MARGIN, MARGIN
HEAD = 64  # values. If a read starts with this many zeros, the context may be lost.


class Format(NamedTuple):
    name: str  # moderngl's
    dtype: np.dtype
    pixel_format: int
    pixel_type: int


FLOAT32 = Format("f4", np.dtype(np.float32), raw.RGBA, raw.FLOAT)
FLOAT16 = Format("f2", np.dtype(np.float16), raw.RGBA, raw.FLOAT)
INT32 = Format("i4", np.dtype(np.int32), raw.RGBA_INTEGER, raw.INT)
BYTES = Format("f1", np.dtype(np.uint8), raw.RGBA, raw.UNSIGNED_BYTE)  # 0..255 seen as 0..1
SIZED_FORMATS = {FLOAT32: 0x8814, FLOAT16: 0x881A, INT32: 0x8D82}


def held_as(format_: Format, limits: Limits) -> Format:
    """Where float32 cannot be drawn to, integers hold its bits. That is only on ES, whose GLSL can convert them."""
    return INT32 if format_ is FLOAT32 and limits.float_bits < 32 else format_


class Spec(NamedTuple):
    """The room in a texture, margin apart."""

    width: int
    height: int
    layers: int
    format: Format

    @property
    def bytes(self) -> int:
        return (self.width + MARGIN) * (self.height + MARGIN) * self.layers * 4 * self.format.dtype.itemsize

    def holds(self, other: Spec) -> bool:
        return self.format == other.format and all(
            mine >= theirs for mine, theirs in zip(self[:3], other[:3], strict=True)
        )


class Texture:
    """Every method needs the context to be current."""

    def __init__(self, context: Context, spec: Spec) -> None:
        self.context, self.spec, self.bytes = context, spec, spec.bytes
        self._framebuffers: dict[int, Framebuffer] = {}
        size = (spec.width + MARGIN, spec.height + MARGIN, spec.layers)
        self._held = held_as(spec.format, context.limits)
        context.memory.claim(self, spec.bytes)
        self.array = context.gl.texture_array(size, 4, dtype=self._held.name)
        context.check(f"allocating a texture of {size[0]}x{size[1]}x{size[2]} ({spec.bytes / 2**20:,.0f} MiB)")
        self.array.filter = moderngl.NEAREST, moderngl.NEAREST
        self.use = self.array.use
        self.target(spec.layers)
        clear = context.raw.clear_integers if self._held is INT32 else context.raw.clear_floats
        for layer in range(spec.layers):
            clear(raw.COLOR, layer, bytes(16))
        context.check(f"clearing a texture of {spec.bytes / 2**20:,.0f} MiB")

    def target(self, layers: int) -> None:
        """Send draws to the first `layers` layers."""
        if framebuffer := self._framebuffers.get(layers):
            framebuffer.bind()
            return
        framebuffer = Framebuffer(self.context)
        self.context.raw.attach_layers(self.array.glo, layers)
        if not framebuffer.complete:
            raise DeviceMemoryError(
                f"{self.context.renderer} cannot draw to a {self.spec.format.dtype} texture of "
                f"{self.spec.width}x{self.spec.height}x{self.spec.layers}. Use a smaller input, or CPUOps."
            )
        self._framebuffers[layers] = framebuffer

    def write(self, values: np.ndarray, width: int) -> None:
        """Fill layer 0 with `values`, four to a texel, in rows of `width` texels."""
        flat = np.ascontiguousarray(values, self.spec.format.dtype).reshape(-1)
        rows, rest = divmod(flat.size, 4 * width)
        if rows:
            self.write_area(flat[: flat.size - rest], (MARGIN, MARGIN, 0, width, rows, 1))
        if rest:
            last = np.zeros(-(-rest // 4) * 4, flat.dtype)
            last[:rest] = flat[-rest:]
            self.write_area(last, (MARGIN, MARGIN + rows, 0, last.size // 4, 1, 1))

    def write_area(self, values: np.ndarray, area: tuple[int, int, int, int, int, int]) -> None:
        """`area` is the first column, row and layer, and how many there are of each."""
        if self.context.waits_to_upload:
            self.context.gl.finish()
        self.array.write(values, area)

    def read(self, width: int, height: int, layer: int = 0, origin: tuple[int, int] = CORNER) -> np.ndarray:
        """One layer, as a flat array."""
        values = self.room_for(width, height)
        values[:HEAD] = 0  # a lost context may write nothing
        self._read_to(values.ctypes.data, layer, *origin, width, height)
        return values

    def room_for(self, width: int, height: int) -> np.ndarray:
        return np.empty(width * height * 4, np.float32 if self.spec.format is FLOAT16 else self.spec.format.dtype)

    def copy_to(self, buffer: moderngl.Buffer, width: int, height: int, origin: tuple[int, int] = CORNER) -> None:
        """Layer 0 into a buffer, without leaving the GPU."""
        try:
            self.context.raw.bind_buffer(raw.PIXEL_PACK_BUFFER, buffer.glo)
            self._read_to(0, 0, *origin, width, height)
        finally:
            self.context.raw.bind_buffer(raw.PIXEL_PACK_BUFFER, 0)

    def _read_to(self, address: int, layer: int, *area: int) -> None:
        self.target(self.spec.layers if layer else 1)
        self.context.raw.read_buffer(raw.COLOR_ATTACHMENT0 + layer)
        _, _, pixel_format, pixel_type = self._held
        self.context.raw.read_pixels(*area, pixel_format, pixel_type, address)


class BufferTexture(Owned):
    """Constants in one row. It needs no margin, and one coordinate is cheaper to fetch by than three."""

    def __init__(self, context: Context, values: np.ndarray, format_: Format) -> None:
        name = c_uint()
        context.raw.new_textures(1, byref(name))
        super().__init__(context, functools.partial(context.raw.delete_textures, 1, byref(name)))
        context.memory.claim(self, values.nbytes)
        self.bytes, self._name, self._buffer = values.nbytes, name.value, context.gl.buffer(values)
        self.use(0)
        context.raw.texture_buffer(raw.TEXTURE_BUFFER, SIZED_FORMATS[format_], self._buffer.glo)

    def use(self, unit: int) -> None:
        self.context.raw.active_texture(raw.TEXTURE0 + unit)
        self.context.raw.bind_texture(raw.TEXTURE_BUFFER, self._name)


class Witness:
    """A texel that is never zero. Not every driver tells of a reset, but then it has lost this too."""

    def __init__(self, context: Context) -> None:
        self._texture = Texture(context, Spec(1, 1, 1, BYTES))
        self._texture.write(np.full(4, 255), 1)

    def vouch_for(self, values: np.ndarray) -> None:
        """Raise if values that have just been read come from a lost context."""
        context = self._texture.context
        if not context.checks_results:
            return
        if context.was_reset() or not (np.count_nonzero(values[:HEAD]) or self._texture.read(1, 1).all()):
            context.lose()
