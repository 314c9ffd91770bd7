"""JPEG."""

from __future__ import annotations

import io
import os
import re
import struct
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from PIL import Image, ImageFile, JpegImagePlugin

from pixelops.media import metadata
from pixelops.media.codecs.base import Codec, by_strips, head
from pixelops.media.codecs.others import ByFFmpeg
from pixelops.media.frames import LARGE_PIXELS, Extent, Frame, Picture, strips
from pixelops.media.pictures import to_image

FRAME, FIRST_RESTART, END, SCAN = 0xFFC0, 0xFFD0, 0xFFD9, 0xFFDA  # markers
MARKER = re.compile(rb"\xff[^\0\x01\xd0-\xd8\xff]")
PHOTOSHOP = b"Photoshop 3.0\0"
# The applications' segments that are read, or tell only of the old file's storage; and better names for some others.
READ = (b"JFIF", b"JFXX", b"Exif", b"http://ns.adobe.com/xap/", b"ICC_PROFILE", b"Adobe", b"AVI1", PHOTOSHOP)
NAMES = {b"MPF": "", b"http://ns.adobe.com/xmp/extension/": "extended XMP", b"JP": "content credentials"}
NAMES |= {b"urn:iso:std:iso:ts:21496": "gain map"}
FULL_CHROMA = 90  # the least quality that has it


class Jpeg(Codec):
    plugin = JpegImagePlugin.JpegImageFile  # reads a camera's MPO as its first photo

    def open(self, file: BinaryIO) -> ImageFile.ImageFile:
        image = super().open(file)
        if image.info.get("jfif_unit") not in (1, 2):
            image.info.pop("dpi", None)  # Pillow's guess; EXIF may state the true one
        return image

    def measure(self, file: BinaryIO) -> Extent:
        return ByFFmpeg().measure(file) if _is_unusual(file) else super().measure(file)

    def read(self, file: BinaryIO) -> Picture:
        if _is_unusual(file):
            return ByFFmpeg().read(file)
        picture, lost, end = super().read(file), [], 0
        found = metadata.from_photoshop(self.open(file).info.get("photoshop", {}), picture.notes)
        picture.frames[0].info |= {key: found[key] for key in found.keys() & {"iptc"}}
        file.seek(0)
        data = file.read()
        for marker, start, end in segments(data):
            if 0xFFE0 <= marker <= 0xFFEF and not (body := data[start + 4 : end]).startswith(READ):
                label = f"APP{marker - 0xFFE0} {re.split(rb'[^ -~]', body[:20])[0].decode()}".strip()
                lost.append(next((name for key, name in NAMES.items() if body.startswith(key)), f"{label} segment"))
        if rest := data[end:].strip(b"\0\xff\r\n"):
            signs = {
                "further pictures (previews, depth or gain maps)": b"\xd8\xff" in rest[:64],
                "motion video": b"ftyp" in rest,
            }
            lost += [name for name, seen in signs.items() if seen] or ["trailing data"]
        metadata.leave_out(filter(None, lost), picture.notes)
        return picture

    def tags(self, frame: Frame) -> dict[str, Any]:
        if not (iptc := frame.info.get("iptc")):
            return super().tags(frame)
        body = PHOTOSHOP + struct.pack(">4sHHI", b"8BIM", 0x404, 0, len(iptc)) + iptc + bytes(len(iptc) % 2)
        return super().tags(frame) | {"extra": struct.pack(">2H", 0xFFED, len(body) + 2) + body}

    def check(self, picture: Picture, shape: tuple[int, ...]) -> str | None:
        longest = max(len(picture.frames[0].info.get(key, b"")) for key in ("exif", "xmp", "iptc"))
        return "over 64 kB of EXIF, XMP or IPTC" if longest > 65400 else None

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
            places = {marker: (start, end) for marker, start, end in _until_scan(data)}
            if rows.start:
                return struct.pack(">H", FIRST_RESTART + (rows.start // step - 1) % 8) + data[places[SCAN][1] :]
            struct.pack_into(">H", data, places[FRAME][0] + 5, height)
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


def segments(data: bytes | bytearray, fill: Callable[[int], bool] = lambda _: False) -> Iterator[tuple[int, int, int]]:
    """Each segment's marker, start and end, up to the picture's end. `fill` lengthens `data`, if there is more."""
    place = 2
    while True:
        if not (found := MARKER.search(data, place)):
            place = max(place, len(data) - 1)
            if not fill(len(data) + 1):
                return
            continue
        start, marker = found.start(), int.from_bytes(found[0], "big")
        if marker == END:
            yield marker, start, start + 2
            return
        fill(start + 4)
        place = start + 2 + int.from_bytes(data[start + 2 : start + 4], "big")
        fill(place)
        yield marker, start, place


def _until_scan(data: bytes | bytearray) -> Iterator[tuple[int, int, int]]:
    for segment in segments(data):
        yield segment
        if segment[0] == SCAN:
            return


def _is_unusual(file: BinaryIO) -> bool:
    """Whether it is JPEG-LS or has more than 8 bits, which Pillow does not read."""
    data = head(file)
    frames = [(marker, data[start + 4 : start + 5]) for marker, start, _ in _until_scan(data)]
    return any(marker == 0xFFF7 or (FRAME <= marker <= 0xFFC3 and bits > b"\x08") for marker, bits in frames)
