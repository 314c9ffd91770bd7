"""Pictures of any kind to tensors and back, on the ops' device."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from PIL import Image

from pixelops.cpu.ops import CPUOps
from pixelops.filters.recipes.colours import join_alpha, luma, rescaled, split_alpha, swap_red_and_blue
from pixelops.filters.recipes.conventions import Range
from pixelops.filters.recipes.inputs import SidePicture
from pixelops.filters.recipes.options import checked_size
from pixelops.filters.recipes.side_pictures import check_array
from pixelops.filters.tiling.rasters import to_nchw, to_pixels
from pixelops.gl.areas import Area, Pair
from pixelops.gl.guest import Guest
from pixelops.hosts import handles, surfaces, textures
from pixelops.media.pictures import normalise
from pixelops.support.errors import InputError
from pixelops.support.tensor import Tensor, constant

if TYPE_CHECKING:
    from pixelops.gpu.ops import GPUPixelOps

ORDERS = ("rgb", "bgr", "rgba", "bgra", "grey")
LAYOUTS = ("nchw", "nhwc")


class Captured(NamedTuple):
    """A picture as it was at the call."""

    tensor: Tensor  # NCHW from the GPU, or else (height, width, channels) pixels
    area: Area | None = None


def in_host(ops: CPUOps) -> Guest | None:
    context = cast("GPUPixelOps", ops).engine.context if ops.device_type == "gpu" else None
    return context if isinstance(context, Guest) else None


def host_of(ops: CPUOps) -> Guest:
    if context := in_host(ops):
        return context
    raise InputError(
        "Textures and the screen are in the window's context. Give ops=GPUPixelOps.attach(). "
        "For a pygame.Window without OpenGL, give window.get_surface()."
    )


def resolved(picture: Any) -> Any:
    """Without OpenGL, pygame's screen is a surface."""
    return (handles.is_screen(picture) and surfaces.display(opengl=False)) or picture


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is one of {', '.join(map(repr, choices))}, not {value!r}.")


def capture(ops: CPUOps, picture: Any, origin: str, opaque: bool) -> Captured:
    """With `opaque`, alpha is left out."""
    check_choice("origin", origin, ("bottom", "top"))
    if handles.is_on_gpu(picture):
        with host_of(ops) as context:
            area = textures.area_of(cast(Guest, context), picture, origin)
            return Captured(cast("GPUPixelOps", ops).canvas.read(area, _kept(area.channels, opaque)), area)
    if surfaces.is_surface(picture):
        pixels = surfaces.read(picture)
    elif isinstance(picture, Image.Image | np.ndarray):
        pixels = np.asarray(normalise(picture) if isinstance(picture, Image.Image) else picture)
        check_array(pixels)
        pixels = np.atleast_3d(pixels)
    else:
        advice = " For a file, use filter_files or PIL.Image.open." * isinstance(picture, str | os.PathLike)
        raise InputError(
            "A picture is a PIL image, a NumPy array, a pygame surface, a GLTexture or GLFramebuffer, a pyglet or "
            'moderngl texture, a moderngl framebuffer or "screen", '
            f"not {picture if isinstance(picture, str) else type(picture).__name__!r}.{advice}"
        )
    pixels = pixels[..., : _kept(pixels.shape[2], opaque)]
    return Captured(ops.tensor(pixels.astype(np.float32, copy=False) if pixels.dtype.kind == "f" else pixels))


def _kept(channels: int, opaque: bool) -> int:
    return channels - (opaque and channels % 2 == 0)


def letterbox_area(picture_size: Pair, size: Pair) -> tuple[int, int, int, int]:
    """Where `to_tensor` puts a letterboxed picture: left, top, width and height."""
    (width, height), (wide, high) = checked_size(picture_size), checked_size(size)
    scale = min(wide / width, high / height)
    width, height = max(round(width * scale), 1), max(round(height * scale), 1)
    return (wide - width) // 2, (high - height) // 2, width, height


def to_tensor(
    ops: CPUOps,
    picture: Any,
    size: Pair | None = None,
    *,
    letterbox: float | None = None,
    range: str = "0..1",
    channel_order: str = "rgb",
    layout: str = "nchw",
    origin: str = "bottom",
) -> Tensor:
    """A float32 batch of one picture, stretched to `size` (width, height).

    With `letterbox`, a grey level in 0..1, the picture keeps its proportions and has bars of that grey.
    """
    check_choice("channel_order", channel_order, ORDERS)
    check_choice("layout", layout, LAYOUTS)
    if letterbox is not None and (not isinstance(letterbox, int | float) or isinstance(letterbox, bool)):
        raise InputError(f"letterbox is the grey level of the bars, from 0 to 1, not {letterbox!r}.")
    with_alpha = channel_order.endswith("a")
    colours, alpha = split_alpha(ops, to_nchw(ops, capture(ops, resolved(picture), origin, not with_alpha).tensor))
    *_, height, width = colours.shape
    if channel_order == "grey":
        colours = luma(ops, colours)
    else:
        colours = swap_red_and_blue(ops, colours) if channel_order.startswith("bgr") else colours
        colours = ops.expand(colours, [1, 3, height, width])
    if with_alpha and alpha is None:
        alpha = constant(np.broadcast_to(np.float32(1), (1, 1, height, width)))
    nchw = join_alpha(ops, colours, alpha)
    if size is not None:
        nchw = _fitted(ops, nchw, checked_size(size), letterbox)
    nchw = rescaled(ops, nchw, *Range.parse(range, "range", nchw.shape[1]).factors())
    return ops.transpose(nchw, perm=[0, 2, 3, 1]) if layout == "nhwc" else nchw


def side_tensor(ops: CPUOps, side: SidePicture, origin: str) -> Tensor:
    """What the texture of a further input holds now, as grey or RGB."""
    return to_tensor(ops, side.pixels, channel_order="grey" if side.channels == 1 else "rgb", origin=origin)


def texture_pixels(ops: CPUOps, texture: Any, origin: str) -> np.ndarray:
    """As bytes in main memory, which means waiting for the GPU."""
    return _bytes(ops, capture(ops, texture, origin, opaque=False).tensor)


def _bytes(ops: CPUOps, nchw: Tensor) -> np.ndarray:
    return to_pixels(ops, ops.clip(nchw, 0.0, 1.0), np.dtype(np.uint8)).numpy()


def _fitted(ops: CPUOps, nchw: Tensor, size: Pair, letterbox: float | None) -> Tensor:
    _, channels, height, width = nchw.shape
    left, top, wide, high = (0, 0, *size) if letterbox is None else letterbox_area((width, height), size)
    if (wide, high) != (width, height):
        nchw = ops.resize(nchw, None, None, [1, channels, high, wide], mode="linear", antialias=1, exclude_outside=1)
    if letterbox is None:
        return nchw
    return ops.pad(nchw, [0, 0, top, left, 0, 0, size[1] - high - top, size[0] - wide - left], float(letterbox))


def to_texture(
    ops: CPUOps,
    tensor: Any,
    out: Any,
    *,
    range: str = "0..1",
    channel_order: str = "rgb",
    layout: str = "nchw",
    origin: str = "bottom",
) -> Any:
    """Fill `out`, a texture, framebuffer, surface or "screen", with a picture of 1 to 4 channels. Gives `out`."""
    check_choice("channel_order", channel_order, ORDERS)
    check_choice("layout", layout, LAYOUTS)
    check_choice("origin", origin, ("bottom", "top"))
    target = check_target(resolved(out))
    nchw = ops.cast(ops.tensor(tensor), to=np.float32)
    shape = nchw.shape
    if len(shape) != 4 or shape[0] != 1 or not nchw.size or shape[1 if layout == "nchw" else 3] > 4:
        raise InputError(f"Expected one picture of 1 to 4 channels in the layout {layout!r}, not shape {shape}.")
    nchw = ops.transpose(nchw, perm=[0, 3, 1, 2]) if layout == "nhwc" else nchw
    if range != "0..1":
        nchw = rescaled(ops, nchw, *Range.parse(range, "range", nchw.shape[1]).factors(inverse=True))
    if channel_order.startswith("bgr"):
        colours, alpha = split_alpha(ops, nchw)
        nchw = join_alpha(ops, swap_red_and_blue(ops, colours), alpha)
    if surfaces.is_surface(target):
        surfaces.write(_bytes(ops, nchw), target)
    else:
        draw(ops, nchw, target, origin)
    return out


def check_target(out: Any) -> Any:
    if not (handles.is_on_gpu(out) or surfaces.is_surface(out)):
        raise InputError(
            "out is a GLTexture or GLFramebuffer, a pyglet or moderngl texture, a moderngl framebuffer, a pygame "
            'surface or "screen", '
            f"not {out if isinstance(out, str) else type(out).__name__!r}."
        )
    return out


def draw(ops: CPUOps, nchw: Tensor, out: Any, origin: str, *, in_place: bool = False) -> None:
    """Fill something on the GPU."""
    context, gpu = host_of(ops), cast("GPUPixelOps", ops)
    with context:
        area = textures.target_of(context, out, origin, (nchw.shape[3], nchw.shape[2]), in_place=in_place)
        gpu.canvas.draw(gpu.node_of(gpu.tensor(nchw)), area)
