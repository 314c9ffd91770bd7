"""JPEG, BMP, WebP and GIF: Pillow does all but a few details."""

from __future__ import annotations

import re
from typing import Any, BinaryIO

import numpy as np
from PIL import BmpImagePlugin, GifImagePlugin, Image, ImageFile, JpegImagePlugin, WebPImagePlugin

from pixelops.imaging.codecs.base import Codec, head
from pixelops.imaging.frames import Frame, Picture, has_alpha
from pixelops.imaging.pictures import to_image


class Jpeg(Codec):
    plugin = JpegImagePlugin.JpegImageFile  # reads a camera's MPO as its first photo

    def open(self, file: BinaryIO) -> ImageFile.ImageFile:
        image = super().open(file)
        if image.info.get("jfif_unit") not in (1, 2):
            image.info.pop("dpi", None)  # Pillow's guess; EXIF may state the true one
        return image

    def options(self, picture: Picture, quality: int) -> dict[str, Any]:
        return {"quality": quality, "subsampling": "4:4:4" if quality >= 90 else "4:2:0"}

    def check(self, picture: Picture, shape: tuple[int, ...]) -> str | None:
        longest = max(len(picture.frames[0].info.get(key, b"")) for key in ("exif", "xmp"))
        return "over 64 kB of EXIF or XMP" if longest > 65400 else None


class Bmp(Codec):
    plugin = BmpImagePlugin.BmpImageFile


class Webp(Codec):
    plugin = WebPImagePlugin.WebPImageFile

    def read(self, file: BinaryIO) -> Picture:
        picture = super().read(file)
        picture.lossless = re.findall(rb"VP8[ L]", head(file))[:1] == [b"VP8L"]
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
        if len(picture.frames) > 1:
            picture.plays = 1 if repeats is None else repeats and repeats + 1
        return picture

    def image(self, frame: Frame) -> Image.Image:
        if not has_alpha(frame.pixels.shape[2]):
            return to_image(frame.pixels).convert("RGB").quantize(256)
        colours, hidden = frame.pixels[..., :-1].copy(), frame.pixels[..., -1] < 128
        colours[hidden] = colours[np.unravel_index(hidden.argmin(), hidden.shape)]  # so that they use no entries
        image = to_image(colours).convert("RGB").quantize(self.CLEAR)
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
