"""PNG and animated PNG. imagecodecs reads the 16-bit colour that Pillow cannot hold."""

from __future__ import annotations

import io
import re
import struct
import zlib
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, PngImagePlugin

from pixelops.media import metadata
from pixelops.media.codecs.base import Codec, by_strips, chunks, head, unread_chunks
from pixelops.media.frames import Frame, Picture, upright
from pixelops.media.pictures import is_cut_to_8_bits, read_frames
from pixelops.support.errors import PictureError
from pixelops.support.extras import require

SIGNATURE_BYTES, HEADER_BYTES = 8, 33  # the header ends with the IHDR chunk
COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by channels
PAETH = 4
LEVEL = 4  # of zlib. Its usual 6 takes well over twice as long, and makes photos no smaller.
# The chunks that are read, and those that tell only of the old file's storage.
READ = b"IHDR PLTE IDAT IEND tRNS acTL fcTL fdAT iCCP cICP gAMA cHRM sRGB eXIf pHYs tEXt zTXt iTXt sBIT hIST iDOT tIME"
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
        lost = [key[17:].upper() for key in image.text if re.match("Raw profile type (?!exif)", key)]
        metadata.leave_out(lost + unread_chunks(chunks(file, SIGNATURE_BYTES, ">I4s", 4), READ), picture.notes)
        return picture

    def check(self, picture: Picture, shape: tuple[int, ...]) -> str | None:
        return "an animation of more than 8 bits" if picture.bits > 8 and len(picture.frames) > 1 else None

    def write(self, picture: Picture, file: BinaryIO, quality: int) -> None:
        if len(picture.frames) > 1:
            return super().write(picture, file, quality)
        frame = picture.frames[0]
        height, width, channels = frame.pixels.shape
        # Pillow writes the metadata, for a picture of one pixel.
        dot = io.BytesIO()
        Image.new("L", (1, 1)).save(dot, "PNG", **self.tags(frame), **self.options(picture, quality))
        data, put = dot.getvalue(), partial(PngImagePlugin.putchunk, file)
        file.write(data[:SIGNATURE_BYTES])
        put(b"IHDR", struct.pack(">2I2B3x", width, height, 8 * frame.pixels.itemsize, COLOUR_TYPES[channels]))
        file.write(data[HEADER_BYTES : data.rindex(b"IDAT") - 4])
        empty, checksum = zlib.compress(b""), zlib.adler32(b"")
        put(b"IDAT", empty[:2])
        for lines, compressed in by_strips(partial(_compress, frame.pixels), frame.pixels):
            checksum = zlib.adler32(lines, checksum)
            put(b"IDAT", compressed)
        put(b"IDAT", empty[2:-4], struct.pack(">I", checksum))
        put(b"IEND")

    def options(self, picture: Picture, quality: int) -> dict[str, Any]:
        """The chunks that Pillow does not write by itself."""
        added, info = PngImagePlugin.PngInfo(), picture.frames[0].info
        if "gamma" in info:
            added.add(b"gAMA", struct.pack(">I", round(info["gamma"] * 1e5)))
        if "chromaticity" in info:
            added.add(b"cHRM", b"".join(struct.pack(">I", round(value * 1e5)) for value in info["chromaticity"]))
        if "srgb" in info:
            added.add(b"sRGB", bytes([info["srgb"]]))
        if "cicp" in info:
            added.add(b"cICP", bytes([*info["cicp"], 0, 1]))  # RGB, at full range
        if "xmp" in info:
            added.add_itxt(XMP_KEY, info["xmp"].decode(errors="replace"))
        text = info.get("text", {})
        if "comment" in info and "comment" not in text:
            added.add_text("Comment", info["comment"])
        for key, value in text.items():
            added.add_text(key, value)
        return {"pnginfo": added, "compress_level": LEVEL}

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


def _compress(pixels: np.ndarray, rows: slice) -> tuple[bytes, bytes]:
    """These rows less what Paeth's rule predicts, and those as deflate blocks that others may follow."""
    around = np.ascontiguousarray(pixels[max(rows.start - 1, 0) : rows.stop], pixels.dtype.newbyteorder(">"))
    around = np.pad(around.view(np.uint8), [(int(rows.start == 0), 0), (1, 0), (0, 0)])
    here, left, above, corner = around[1:, 1:], around[1:, :-1], around[:-1, 1:], around[:-1, :-1]
    across, down = above - corner.astype(np.int16), left - corner.astype(np.int16)
    off_left, off_above, off_corner = np.abs(across), np.abs(down), np.abs(across + down)
    other = np.where(off_above <= off_corner, above, corner)
    errors = here - np.where(off_left <= np.minimum(off_above, off_corner), left, other)
    lines = np.pad(errors.reshape(len(errors), -1), [(0, 0), (1, 0)], constant_values=PAETH).tobytes()
    deflate = zlib.compressobj(LEVEL, wbits=-zlib.MAX_WBITS, strategy=zlib.Z_FILTERED)
    return lines, deflate.compress(lines) + deflate.flush(zlib.Z_SYNC_FLUSH)
