"""PNG and animated PNG. imagecodecs does the 16-bit colour that Pillow cannot hold."""

from __future__ import annotations

import io
import re
import struct
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, PngImagePlugin

from pixelops.errors import PictureError
from pixelops.extras import require
from pixelops.imaging import metadata
from pixelops.imaging.codecs.base import Codec, head
from pixelops.imaging.frames import Frame, Picture, upright
from pixelops.imaging.pictures import is_cut_to_8_bits, read_frames

HEADER_BYTES = 33  # the signature and the IHDR chunk
XMP_KEY = "XML:com.adobe.xmp"


class Png(Codec):
    plugin = PngImagePlugin.PngImageFile

    def read(self, file: BinaryIO) -> Picture:
        code = re.search(rb"\0\0\0\x04cICP(..)", head(file).partition(b"IDAT")[0], re.DOTALL)
        image: Any = self.open(file)
        picture = self._read_deep(image, file) if is_cut_to_8_bits(image) else read_frames(image, [])
        # ImageMagick stores EXIF and profiles as text, where they would contradict the result's own.
        text = {key: value for key, value in image.text.items() if not key.startswith((XMP_KEY, "Raw profile"))}
        found = {"text": text, "cicp": code and metadata.colour_code(*code[1])}
        picture.frames[0].info |= {key: value for key, value in found.items() if value}
        return picture

    def check(self, picture: Picture, shape: tuple[int, ...]) -> str | None:
        if picture.bits > 8 and shape[2] > 1:
            require("imagecodecs", "photo", "16-bit colour")
        return "an animation of more than 8 bits" if picture.bits > 8 and len(picture.frames) > 1 else None

    def write(self, picture: Picture, file: BinaryIO, quality: int) -> None:
        frame = picture.frames[0]
        if picture.bits == 8 or frame.pixels.shape[2] == 1:
            return super().write(picture, file, quality)
        encode = require("imagecodecs", "photo", "16-bit colour").png_encode
        data = memoryview(encode(np.ascontiguousarray(frame.pixels)))
        # Pillow writes the metadata for a picture of one pixel, and its chunks are moved over.
        dot = io.BytesIO()
        Image.new("L", (1, 1)).save(dot, "PNG", **self.tags(frame), **self.options(picture, quality))
        chunks = dot.getvalue()[HEADER_BYTES : dot.getvalue().rindex(b"IDAT") - 4]
        file.writelines([data[:HEADER_BYTES], chunks, data[HEADER_BYTES:]])

    def options(self, picture: Picture, quality: int) -> dict[str, Any]:
        """The chunks that Pillow does not write by itself."""
        chunks, info = PngImagePlugin.PngInfo(), picture.frames[0].info
        if "gamma" in info:
            chunks.add(b"gAMA", struct.pack(">I", round(info["gamma"] * 1e5)))
        if "chromaticity" in info:
            chunks.add(b"cHRM", b"".join(struct.pack(">I", round(value * 1e5)) for value in info["chromaticity"]))
        if "srgb" in info:
            chunks.add(b"sRGB", bytes([info["srgb"]]))
        if "cicp" in info:
            chunks.add(b"cICP", bytes([*info["cicp"], 0, 1]))  # RGB, at full range
        if "xmp" in info:
            chunks.add_itxt(XMP_KEY, info["xmp"].decode(errors="replace"))
        for key, value in info.get("text", {}).items():
            chunks.add_text(key, value)
        return {"pnginfo": chunks}

    def _read_deep(self, image: PngImagePlugin.PngImageFile, file: BinaryIO) -> Picture:
        if image.is_animated:
            raise PictureError("it is an animation in 16-bit colour, which cannot be read. Save its frames apart.")
        decode = require("imagecodecs", "photo", "16-bit colour").png_decode
        image.load()  # metadata may follow the pixels
        picture = Picture([], 16)
        info, orientation = metadata.gather(image.info, image.getexif, picture.notes)
        file.seek(0)
        picture.frames.append(Frame(upright(decode(file.read()), orientation), info))
        return picture
