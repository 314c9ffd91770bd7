"""JPEG XL. imagecodecs gives the pixels alone, so the size, the colour code and the boxes are read here."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from pixelops.media import metadata
from pixelops.media.codecs.base import Codec
from pixelops.media.codecs.jpeg import Jpeg
from pixelops.media.frames import Extent, Frame, Picture, rescale, unpremultiply
from pixelops.support.errors import PictureError
from pixelops.support.extras import require

RATIOS = [None, (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)]
LINEAR, SRGB = (1, 8), 13  # a colour code, and a transfer curve
STRUCTURE = {b"JXL ", b"ftyp", b"jxll", b"jxli", b"jxlc", b"jxlp", b"Exif", b"xml "}


class Jxl(Codec):
    def measure(self, file: BinaryIO) -> Extent:
        _library()
        return _Header(_boxes(file)).extent

    def read(self, file: BinaryIO) -> Picture:
        boxes = _boxes(file)
        header = _Header(boxes)
        file.seek(0)
        if b"jbrd" in boxes:  # a JPEG, packed without loss
            return Jpeg().read(io.BytesIO(_library().jpegxl_decode_jpeg(file.read(), numthreads=1)))
        pixels = np.atleast_3d(_library().jpegxl_decode(file.read()))  # upright
        if pixels.ndim > 3 or sorted(pixels.shape[:2]) != sorted([header.extent.height, header.extent.width]):
            raise PictureError("it has layers or spare channels, which cannot be read.")
        floats = pixels.dtype.kind == "f"
        pixels = pixels.astype(np.float32) if floats else rescale(pixels, 8 * pixels.itemsize, header.bits)
        picture, exif = Picture([], 32 if floats else max(header.bits, 8)), boxes.get(b"Exif", b"")
        stated = {"xmp": boxes.get(b"xml "), "cicp": None if floats else header.code}
        exif = exif[4 + int.from_bytes(exif[:4], "big") :]
        info, _ = metadata.gather(stated | {"exif": exif}, partial(metadata.load_exif, exif), picture.notes)
        picture.frames.append(Frame(unpremultiply(pixels) if header.premultiplied else pixels, info))
        picture.lossless = header.lossless
        lost = [f"{kind.decode(errors='replace').strip()} box" for kind in boxes.keys() - STRUCTURE]
        metadata.leave_out(sorted(lost) + ["colour profile"] * header.has_profile, picture.notes)
        return picture

    def check(self, picture: Picture, shape: tuple[int, ...]) -> str | None:
        _library()
        code = picture.frames[0].info.get("cicp")
        return "its colour profile" if code and (code != LINEAR or picture.bits == 8) else None

    def write(self, picture: Picture, file: BinaryIO, quality: int) -> None:
        """imagecodecs calls all deep samples linear. That can be corrected only where they are stored as they are."""
        (frame,) = picture.frames
        mislabelled = frame.pixels.dtype == np.uint16 and "cicp" not in frame.info
        options = {"lossless": True} if picture.lossless or mislabelled else {"level": quality, "lossless": False}
        pixels = np.ascontiguousarray(frame.pixels if frame.pixels.shape[2] > 1 else frame.pixels[..., 0])
        stream = _library().jpegxl_encode(pixels, effort=4, usecontainer=True, **options)
        file.write(_Header(_boxes(io.BytesIO(stream))).as_srgb(stream) if mislabelled else stream)
        tags = self.tags(frame)
        exif = tags.get("exif") and bytes(4) + tags["exif"].removeprefix(b"Exif\0\0")
        for kind, data in {b"Exif": exif, b"xml ": tags.get("xmp")}.items():
            file.write(struct.pack(">I4s", len(data) + 8, kind) + data if data else b"")


class _Header:
    """The fields of ISO/IEC 18181-1's image header, as far as the colour encoding."""

    def __init__(self, boxes: dict[bytes, bytes]) -> None:
        self._data, self._place = (boxes.get(b"jxlc") or boxes[b"jxlp"][4:])[:1024], 16  # in bits
        self.extent, self.bits, self.code = self._size(), 8, None
        self.lossless = self.premultiplied = self.has_profile = False
        if self._take(1):  # all else is the default
            return
        if self._take(1):
            self._take(3)  # the orientation
            if self._take(1):
                self._size()
            if self._take(2):
                raise PictureError("it is an animation, or has a preview, which cannot be read. Make it a video.")
        self.bits = self._depth()
        self._take(1)
        for _ in range(self._number((0, 0), (0, 1), (4, 2), (12, 1))):
            if not self._take(1):
                if self._choice():
                    raise PictureError("it has spare channels, which cannot be read.")
                self._depth(), self._number((0, 0), (0, 3), (0, 4), (3, 1))
                self._take(8 * self._number((0, 0), (4, 0), (5, 16), (10, 48)))  # its name
                self.premultiplied = bool(self._take(1))
        self.lossless = not self._take(1)
        if not self._take(1):
            self.has_profile, grey = bool(self._take(1)), self._choice() == 1
            if not self.has_profile:
                white, primaries = self._choice(), 1 if grey else self._choice()
                self.has_profile = white != 1 or primaries == 2 or bool(self._take(1))  # figures of its own
            if not self.has_profile:
                self.code = metadata.colour_code(12 if primaries == 11 else primaries, self._choice())

    def as_srgb(self, stream: bytes) -> bytes:
        """The file of this header, whose last field is the linear curve, with sRGB's in its place."""
        number = int.from_bytes(self._data, "little") + (SRGB - LINEAR[1] << self._place - 4)
        return stream.replace(self._data, number.to_bytes(len(self._data), "little"), 1)

    def _take(self, bits: int) -> int:
        self._place += bits
        return int.from_bytes(self._data, "little") >> self._place - bits & (1 << bits) - 1

    def _number(self, *forms: tuple[int, int]) -> int:
        bits, least = forms[self._take(2)]
        return least + self._take(bits)

    def _choice(self) -> int:
        return self._number((0, 0), (0, 1), (4, 2), (6, 18))

    def _size(self) -> Extent:
        small, forms = self._take(1), [(9, 1), (13, 1), (18, 1), (30, 1)]
        height = 8 * (self._take(5) + 1) if small else self._number(*forms)
        if ratio := RATIOS[self._take(3)]:
            return Extent(height * ratio[0] // ratio[1], height)
        return Extent(8 * (self._take(5) + 1) if small else self._number(*forms), height)

    def _depth(self) -> int:
        if not self._take(1):
            return self._number((0, 8), (0, 10), (0, 12), (6, 1))
        self._number((0, 32), (0, 16), (0, 24), (6, 1)), self._take(4)
        return 32


def _library() -> Any:
    return require("imagecodecs", "photo", "JPEG XL")


def _boxes(file: BinaryIO) -> dict[bytes, bytes]:
    """The first of each kind."""
    file.seek(0)
    data = file.read()
    return {b"jxlc": data} if data.startswith(b"\xff\x0a") else dict(reversed(list(_walk(data))))


def _walk(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    place = 0
    while place + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, place)
        start, size = (place + 16, struct.unpack_from(">Q", data, place + 8)[0]) if size == 1 else (place + 8, size)
        place = max(place + size, start) if size else len(data)
        packed = kind == b"brob"
        yield (
            (data[start : start + 4], _library().brotli_decode(data[start + 4 : place]))
            if packed
            else (kind, data[start:place])
        )
