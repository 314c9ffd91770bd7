"""Pictures that follow one another in a pipe, as `ffmpeg -f image2pipe` writes them."""

from __future__ import annotations

import contextlib
import io
import re
from collections.abc import Callable, Iterator
from typing import BinaryIO

from pixelops.media import formats
from pixelops.media.codecs import jpeg
from pixelops.media.content import by_signature, identify
from pixelops.support.errors import PixelOpsError

NETPBM = re.compile(rb"P([56])" + rb"(?:\s|#.*\n)+(\d+)" * 3 + rb"\s")


def split(pipe: BinaryIO) -> Iterator[bytes]:
    """Each picture, as soon as it is whole. What follows the last one may be no picture."""
    data = bytearray()

    def fill(length: int) -> bool:
        while len(data) < length and (more := pipe.read(1 << 20)):
            data.extend(more)
        return len(data) >= length

    while fill(32) or data:
        if length := _length(data, fill):
            fill(length)
            yield bytes(data[:length])
            del data[:length]
        else:
            fill(2**62)
            yield from _at_headers(bytes(data))
            return


def _length(data: bytearray, fill: Callable[[int], bool]) -> int | None:
    """That of the first picture, in the formats that tell it."""
    format = by_signature(bytes(data[:32]))
    if format == formats.PNG:
        place = 8
        while fill(place + 8):
            kind, place = data[place + 4 : place + 8], place + 12 + int.from_bytes(data[place : place + 4], "big")
            if kind == b"IEND":
                return place
    if format == formats.JPEG:
        for marker, start, end in jpeg.segments(data, fill):
            if data[start + 4 : start + 8] == b"MPF\0" or b"MotionPhoto" in data[start:end]:
                return None  # what follows belongs to it
            if marker == jpeg.END:
                return end
    if format == formats.PPM and (found := NETPBM.match(bytes(data[:1024]))):
        variant, width, height, white = map(int, found.groups())
        return found.end() + width * height * (3 if variant == 6 else 1) * (1 + (white > 255))
    if format == formats.BMP:
        return int.from_bytes(data[2:6], "little")
    return 8 + int.from_bytes(data[4:8], "little") if format == formats.WEBP else None


def _at_headers(data: bytes) -> Iterator[bytes]:
    """In any other format, a picture starts wherever the first one's signature and size come again."""

    def size(start: int) -> object:
        with contextlib.suppress(PixelOpsError):
            content = identify(file := io.BytesIO(data[start:]))
            return content.codec and content.measure(file)
        return None

    first, last = None if data.startswith(b"\xff\xd8") else size(0), 0
    signature = data[: 12 if data.startswith(b"\0") else 4]
    for found in re.finditer(re.escape(signature), data) if first else ():
        if found.start() and size(found.start()) == first:
            yield data[last : found.start()]
            last = found.start()
    yield data[last:]
