"""JPEG."""

from __future__ import annotations

import io
import os
import struct
from typing import Any, BinaryIO

from PIL import Image, ImageFile, JpegImagePlugin

from pixelops.media.codecs.base import Codec, by_strips
from pixelops.media.frames import LARGE_PIXELS, Picture, strips
from pixelops.media.pictures import to_image

FRAME, FIRST_RESTART, END, SCAN = 0xFFC0, 0xFFD0, 0xFFD9, 0xFFDA  # markers
FULL_CHROMA = 90  # the least quality that has it


class Jpeg(Codec):
    plugin = JpegImagePlugin.JpegImageFile  # reads a camera's MPO as its first photo

    def open(self, file: BinaryIO) -> ImageFile.ImageFile:
        image = super().open(file)
        if image.info.get("jfif_unit") not in (1, 2):
            image.info.pop("dpi", None)  # Pillow's guess; EXIF may state the true one
        return image

    def check(self, picture: Picture, shape: tuple[int, ...]) -> str | None:
        longest = max(len(picture.frames[0].info.get(key, b"")) for key in ("exif", "xmp"))
        return "over 64 kB of EXIF or XMP" if longest > 65400 else None

    def write(self, picture: Picture, file: BinaryIO, quality: int) -> None:
        """A large picture is encoded in strips. JPEG starts afresh at a restart marker, so those can join them."""
        frame = picture.frames[0]
        height, width, channels = frame.pixels.shape
        if height * width < LARGE_PIXELS:
            file.write(_encode(self.image(frame), self.tags(frame) | self.options(picture, quality)))
            return
        block = 16 if channels == 3 and quality < FULL_CHROMA else 8
        step = next(strips(height, width, block)).stop
        options = self.options(picture, quality) | {"restart_marker_rows": step // block}

        def encode(rows: slice) -> bytes:
            tags = {} if rows.start else self.tags(frame)
            data = bytearray(_encode(to_image(frame.pixels[rows]), options | tags)[:-2])  # without its END
            segments, coded = _segments(data)
            if rows.start:
                return struct.pack(">H", FIRST_RESTART + (rows.start // step - 1) % 8) + data[coded:]
            struct.pack_into(">H", data, segments[FRAME] + 5, height)
            return bytes(data)

        file.writelines(by_strips(encode, frame.pixels, block))
        file.write(struct.pack(">H", END))

    def options(self, picture: Picture, quality: int) -> dict[str, Any]:
        return {"quality": quality, "subsampling": "4:4:4" if quality >= FULL_CHROMA else "4:2:0"}


def _encode(image: Image.Image, options: dict[str, Any]) -> bytes:
    """Pillow lets other threads run only while it writes to a descriptor. One in memory has no disk that could fill."""
    with open(os.memfd_create("jpeg"), "w+b") if hasattr(os, "memfd_create") else io.BytesIO() as file:
        image.save(file, "JPEG", **options)
        file.seek(0)
        data = file.read()
    if not data.endswith(struct.pack(">H", END)):  # a limit on the size of files holds there too
        raise OSError("File too large")
    return data


def _segments(jpeg: bytearray) -> tuple[dict[int, int], int]:
    """Where the segment with each marker starts, and where the coded pixels do."""
    starts: dict[int, int] = {}
    place = 2
    while SCAN not in starts:
        marker, length = struct.unpack_from(">2H", jpeg, place)
        starts[marker], place = place, place + 2 + length
    return starts, place
