"""AVIF. imagecodecs does 10 and 12 bits. Pillow gives neither depth, colour code nor loop count: the header does."""

from __future__ import annotations

import io
import math
import re
import struct
from typing import Any, BinaryIO

import numpy as np
from PIL import AvifImagePlugin

from pixelops.media import metadata
from pixelops.media.codecs.base import Codec, head, unread_items
from pixelops.media.frames import Frame, Picture, rescale, upright
from pixelops.support.errors import PictureError
from pixelops.support.extras import require

SPEED = 8  # the usual 6 takes twice as long or more, for a file 5 to 10% smaller
COLOUR_CODE = re.compile(rb"colrnclx(....)", re.DOTALL)
# In the 64-bit boxes that libavif writes: a track's length with all its plays, and the length of one play.
TRACK_LENGTH = re.compile(rb"tkhd\x01.{27}(.{8})", re.DOTALL)
PLAY_LENGTH = re.compile(rb"elst\x01..(.).{4}(.{8})", re.DOTALL)


class Avif(Codec):
    plugin = AvifImagePlugin.AvifImageFile

    def read(self, file: BinaryIO) -> Picture:
        header = head(file).partition(b"mdat")[0]
        flags = re.search(rb"av1C\x81.(.)", header, re.DOTALL)
        bits = {0x40: 10, 0x60: 12}.get(flags[1][0] & 0x60, 8) if flags else 8
        picture = super().read(file) if bits == 8 else self._read_deep(file, bits)
        metadata.leave_out(unread_items(header), picture.notes)
        if (found := COLOUR_CODE.search(header)) and (code := metadata.colour_code(*struct.unpack(">HH", found[1]))):
            picture.frames[0].info["cicp"] = code
        if picture.plays is not None and (play := PLAY_LENGTH.search(header)):
            track = TRACK_LENGTH.search(header)
            plays = math.ceil(_number(track[1]) / max(_number(play[2]), 1)) if track else 0
            picture.plays = 1 if play[1] == b"\0" else plays if plays < 65536 else 0
        return picture

    def check(self, picture: Picture, shape: tuple[int, ...]) -> str | None:
        if picture.bits == 8:
            return None
        require("imagecodecs", "photo", "A deep AVIF")
        plain = "icc_profile" not in picture.frames[0].info and len(picture.frames) == 1
        return None if plain else "a colour profile or an animation at more than 8 bits"

    def write(self, picture: Picture, file: BinaryIO, quality: int) -> None:
        frame, draft = picture.frames[0], io.BytesIO()
        if picture.bits == 8:
            super().write(picture, draft, quality)
        else:
            encode = require("imagecodecs", "photo", "A deep AVIF").avif_encode
            pixels = np.ascontiguousarray(rescale(frame.pixels, picture.bits))
            draft.write(encode(pixels, quality, bitspersample=picture.bits, pixelformat="yuv444", speed=SPEED))
            if frame.info.keys() & {"exif", "xmp", "dpi"}:
                picture.notes.append("an AVIF of more than 8 bits is written without EXIF, XMP or DPI.")
        data, header = draft.getbuffer(), head(draft).partition(b"mdat")[0]
        for found in COLOUR_CODE.finditer(header) if "cicp" in frame.info else ():
            struct.pack_into(">HH", data, found.start(1), *frame.info["cicp"])
        if picture.plays and (play := PLAY_LENGTH.search(header)):
            for track in TRACK_LENGTH.finditer(header):
                struct.pack_into(">Q", data, track.start(1), picture.plays * _number(play[2]))
        file.write(data)

    def options(self, picture: Picture, quality: int) -> dict[str, Any]:
        grey = picture.frames[0].pixels.shape[2] < 3
        durations = [round(frame.info.get("duration", 0)) for frame in picture.frames]
        return {"quality": quality, "subsampling": "4:0:0" if grey else "4:4:4", "duration": durations, "speed": SPEED}

    def _read_deep(self, file: BinaryIO, bits: int) -> Picture:
        image, picture = self.open(file), Picture([], bits)
        if getattr(image, "is_animated", False):
            raise PictureError("it is an animation of more than 8 bits, which cannot be read. Make it a video.")
        file.seek(0)
        pixels = np.atleast_3d(require("imagecodecs", "photo", "A deep AVIF").avif_decode(file.read()))
        info, orientation = metadata.gather(image.info, image.getexif, picture.notes)
        picture.frames.append(Frame(upright(rescale(pixels, 16, bits), orientation), info))
        return picture


def _number(data: bytes) -> int:
    return int.from_bytes(data, "big")
