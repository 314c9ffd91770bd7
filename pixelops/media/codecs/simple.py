"""BMP, WebP and GIF: Pillow does all but a few details."""

from __future__ import annotations

import re
import struct
from typing import Any, BinaryIO

import numpy as np
from PIL import BmpImagePlugin, GifImagePlugin, Image, WebPImagePlugin

from pixelops.media import metadata
from pixelops.media.codecs.base import Codec, chunks, head, unread_chunks
from pixelops.media.frames import Frame, Picture, has_alpha, strips
from pixelops.media.pictures import to_image


class Bmp(Codec):
    plugin = BmpImagePlugin.BmpImageFile

    def read(self, file: BinaryIO) -> Picture:
        picture = super().read(file)
        metadata.leave_out(["colour profile"] * head(file).startswith((b"DEBM", b"KNIL"), 70), picture.notes)
        return picture

    def write(self, picture: Picture, file: BinaryIO, quality: int) -> None:
        frame = picture.frames[0]
        height, width, channels = frame.pixels.shape
        if channels == 1:
            return super().write(picture, file, quality)
        # Readers ignore the alpha under Pillow's header. That of version 4 says where it lies.
        order = {2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[channels]
        padding, per_metre = -width * len(order) % 4, (round(dpi / 0.0254) for dpi in frame.info.get("dpi", (96, 96)))
        size, masks = (width * len(order) + padding) * height, (0xFF0000, 0xFF00, 0xFF, 0xFF000000)
        storage = (32, 3, size, *per_metre, *masks) if has_alpha(channels) else (24, 0, size, *per_metre, 0, 0, 0, 0)
        header = struct.pack("<3I2H4I8x4I4s48x", 108, width, height, 1, *storage, b"BGRs")
        start = 14 + len(header)
        file.write(struct.pack("<2sI4xI", b"BM", start + size, start) + header)
        for rows in strips(height, width):
            lines = frame.pixels[::-1][rows][..., order].reshape(-1, width * len(order))
            file.write(np.pad(lines, [(0, 0), (0, padding)]).tobytes())

    def check(self, picture: Picture, shape: tuple[int, ...]) -> str | None:
        return "more than 4 GB" if shape[0] * shape[1] * (4 if has_alpha(shape[2]) else shape[2]) > 4 * 10**9 else None


class Webp(Codec):
    plugin = WebPImagePlugin.WebPImageFile

    def read(self, file: BinaryIO) -> Picture:
        picture = super().read(file)
        picture.lossless = re.findall(rb"VP8[ L]", head(file))[:1] == [b"VP8L"]
        read = b"VP8 VP8L VP8X ALPH ANIM ANMF ICCP EXIF XMP "
        metadata.leave_out(unread_chunks(chunks(file, 12, "<4sI"), read), picture.notes)
        return picture

    def check(self, picture: Picture, shape: tuple[int, ...]) -> str | None:
        return "a grey colour profile" if shape[2] < 3 and "icc_profile" in picture.frames[0].info else None

    def options(self, picture: Picture, quality: int) -> dict[str, Any]:
        return {"lossless": True, "exact": True} if picture.lossless else {"quality": quality}


class Gif(Codec):
    plugin = GifImagePlugin.GifImageFile
    CLEAR = 255  # the palette entry of invisible pixels

    def read(self, file: BinaryIO) -> Picture:
        repeats = self.open(file).info.get("loop")  # a GIF counts the plays after the first
        picture = super().read(file)
        blocks = re.findall(rb"!\xff\x0b(?!NETSCAPE|ANIMEXTS|ImageMag)([ -~]{8})[ -~]{3}", head(file))
        metadata.leave_out((f"{name.decode().strip()} block" for name in blocks), picture.notes)
        if len(picture.frames) > 1:
            picture.plays = 1 if repeats is None else repeats and repeats + 1
        return picture

    def image(self, frame: Frame) -> Image.Image:
        if not has_alpha(frame.pixels.shape[2]):
            return _with_palette(frame.pixels, 256)
        colours, hidden = frame.pixels[..., :-1].copy(), frame.pixels[..., -1] < 128
        colours[hidden] = colours[np.unravel_index(hidden.argmin(), hidden.shape)]  # so that they use no entries
        image = _with_palette(colours, self.CLEAR)
        palette = image.getpalette() or []
        image.putpalette(palette + [0] * (3 * 256 - len(palette)))
        image.paste(self.CLEAR, mask=Image.fromarray(hidden))
        image.info["transparency"] = self.CLEAR
        return image

    def options(self, picture: Picture, quality: int) -> dict[str, Any]:
        options: dict[str, Any] = {}
        if has_alpha(picture.frames[0].pixels.shape[2]):
            options |= {"disposal": 2, "optimize": False}  # or each frame would show through the next
        if picture.plays is not None:
            # Rounding the times, not the durations, to GIF's hundredths keeps the length.
            ends = np.cumsum([frame.info.get("duration", 0) for frame in picture.frames]).round(-1)
            options["duration"] = np.diff(ends, prepend=0).tolist()
            options["loop"] = None if picture.plays == 1 else max(picture.plays - 1, 0)
        return options


def _with_palette(pixels: np.ndarray, entries: int) -> Image.Image:
    """Median cut keeps every colour if they all fit. Pillow 13's default method merges close ones regardless."""
    return to_image(pixels).convert("RGB").quantize(entries, Image.Quantize.MEDIANCUT)
