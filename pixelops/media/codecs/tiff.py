"""TIFF. tifffile reads the deep samples that Pillow cannot hold."""

from __future__ import annotations

import itertools
import math
import re
import struct
import zlib
from functools import cache, partial
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, TiffImagePlugin

from pixelops.media import exif, metadata
from pixelops.media.codecs.base import Codec, by_strips, head
from pixelops.media.exif import Tag
from pixelops.media.frames import Extent, Frame, Picture, has_alpha, rescale, strips, unpremultiply, upright
from pixelops.media.pictures import to_frame
from pixelops.support.errors import PictureError
from pixelops.support.extras import require

WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, CMYK = 0, 1, 2, 5  # photometric interpretations
PREMULTIPLIED, STRAIGHT = 1, 2  # kinds of alpha


class Tiff(Codec):
    plugin = TiffImagePlugin.TiffImageFile

    def measure(self, file: BinaryIO) -> Extent:
        sizes = [(tags[Tag.ImageWidth], tags[Tag.ImageLength]) for _, tags in _pages(file)]
        return Extent(*max(sizes, key=math.prod), frames=len(sizes))

    def read(self, file: BinaryIO) -> Picture:
        picture = Picture([])
        # Each library opens the file only if a page needs it: Pillow refuses one that starts with a deep page.
        shallow, deep = cache(partial(self.open, file)), cache(partial(_open_deep, file))
        for index, tags in _pages(file):
            read, source = (_read_deep, deep) if _is_deep(tags) else (_read_shallow, shallow)
            picture.frames.append(frame := read(source(), index, tags, picture.notes))
            _settle(frame, tags, picture.notes)
        picture.bits = 8 * max(frame.pixels.itemsize for frame in picture.frames)
        return picture

    def check(self, picture: Picture, shape: tuple[int, ...]) -> str | None:
        if any(Tag.MakerNote in exif.details(metadata.exif_of(frame)) for frame in picture.frames):
            picture.notes.append("TIFF has no place for its maker note.")
        size = math.prod(shape) * len(picture.frames) * math.ceil(picture.bits / 8)
        return "more than 4 GB" if size > 4 * 10**9 else None

    def write(self, picture: Picture, file: BinaryIO, quality: int) -> None:
        """Pillow writes neither deep colour nor compressed pages with EXIF, so it lays out the tags alone."""
        file.write(b"II*\0" + struct.pack("<I", 8))
        for frame in picture.frames:
            # The tags come first, and take the same room whatever the strips' lengths turn out to be.
            start, lengths = file.tell(), [0 for _ in strips(*frame.pixels.shape[:2])]
            file.write(_directory(frame, lengths).tobytes(start))
            lengths = list(map(file.write, by_strips(partial(_compress, frame.pixels), frame.pixels)))
            tags, end = _directory(frame, lengths), file.tell()
            block = bytearray(tags.tobytes(start))
            if frame is not picture.frames[-1]:
                struct.pack_into("<I", block, 2 + 12 * len(tags), end)
            file.seek(start)
            file.write(block)
            file.seek(end)


def _pages(file: BinaryIO) -> list[tuple[int, Image.Exif]]:
    """The index and tags of each page. Thumbnails, and the smaller levels of a pyramid, are no pages."""
    start = head(file)
    if start.startswith(b"MM\0+"):
        raise ValueError("it is a big-endian BigTIFF. Save it as a plain TIFF first")
    directory = TiffImagePlugin.ImageFileDirectory_v2(start[:16] if b"+" in start[2:4] else start[:8])
    pages: dict[int, Image.Exif] = {}
    while directory.next and directory.next not in pages:
        offset, directory.next = directory.next, None  # type: ignore[assignment]
        file.seek(offset)
        directory.load(file)
        if directory.next is None:
            raise ValueError("it is truncated")
        tags = pages[offset] = Image.Exif()
        tags.bigtiff, tags.endian = b"+" in start[2:4], "<" if start.startswith(b"II") else ">"
        tags.load_from_fp(file, offset)
    if any(Tag.DNGVersion in tags or Tag.CFAPattern in tags for tags in pages.values()) or start[8:10] == b"CR":
        raise ValueError("it is a camera's raw file. Develop it first")
    full = [(index, tags) for index, tags in enumerate(pages.values()) if not tags.get(Tag.NewSubfileType, 0) & 1]
    if not full:
        raise ValueError("it holds only previews")
    return full


def _is_deep(tags: Image.Exif) -> bool:
    bits = np.max(tags.get(Tag.BitsPerSample, 1))
    plain_grey = tags.get(Tag.SamplesPerPixel, 1) == 1 and tags.get(Tag.PhotometricInterpretation) == BLACK_IS_ZERO
    return (bits > 8 and not (bits == 16 and plain_grey)) or (bits == 8 and _has_spares(tags))


def _has_spares(tags: Image.Exif) -> bool:
    """Whether it has channels that are neither colour nor alpha, such as saved selections or a satellite's bands."""
    return np.atleast_1d(tags.get(Tag.ExtraSamples, [])).tolist() not in ([], [PREMULTIPLIED], [STRAIGHT], [999])


def _settle(frame: Frame, tags: Image.Exif, notes: list[str]) -> None:
    """Take over the metadata that only a TIFF has among its tags."""
    resources = _raw(tags, Tag.ImageResources)
    found, place = {}, 0
    while entry := re.compile(rb"8BIM(..)(.)", re.DOTALL).match(resources, place):
        start = entry.start(2) + (entry[2][0] + 2 & ~1) + 4
        length = int.from_bytes(resources[start - 4 : start], "big")
        found[int.from_bytes(entry[1], "big")], place = resources[start : start + length], start + length + length % 2
    inherited = metadata.from_photoshop(found, notes).get("iptc")
    if iptc := _raw(tags, Tag.IPTCNAA) or inherited:
        frame.info["iptc"] = iptc
    # Some programs describe the layout of the pages in words, and would read the result by those.
    if re.match(r'ImageJ=|\{"shape"', text := str(tags.get(Tag.ImageDescription))):
        (rest := exif.lasting(exif.load(frame.info.get("exif")))).pop(Tag.ImageDescription, None)
        frame.info["exif"] = rest.tobytes()
        if not rest:
            del frame.info["exif"]
        metadata.leave_out(["description of its layout"] * (not re.fullmatch(r'\{"shape": [^"]*', text)), notes)
    metadata.leave_out(["spare channels"] * _has_spares(tags), notes)


def _raw(tags: Image.Exif, tag: int) -> bytes:
    """A tag's bytes, which Photoshop declares as numbers."""
    value = tags.get(tag, b"")
    return value if isinstance(value, bytes) else np.array(value, f"{tags.endian}u4").tobytes()


def _info(tags: Image.Exif) -> dict[str | tuple[int, int], Any]:
    names = {Tag.InterColorProfile: "icc_profile", Tag.XMLPacket: "xmp"}
    return {name: tags[tag] for tag, name in names.items() if tag in tags}


def _read_shallow(image: Any, index: int, tags: Image.Exif, notes: list[str]) -> Frame:
    image.seek(index)
    image.info = _info(tags)  # Pillow leaves an earlier page's entries there
    frame = to_frame(image, notes)
    if "dpi" in frame.info and metadata.orientation(tags) > 4:  # Pillow turned it as it loaded
        frame.info["dpi"] = frame.info["dpi"][::-1]
    return frame


def _open_deep(file: BinaryIO) -> Any:
    require("imagecodecs", "photo", "A deep TIFF")
    return require("tifffile", "photo", "A deep TIFF").TiffFile(file, offset=0)


def _read_deep(tiff: Any, index: int, tags: Image.Exif, notes: list[str]) -> Frame:
    page = tiff.pages[index]
    colours = {WHITE_IS_ZERO: 1, BLACK_IS_ZERO: 1, RGB: 3, CMYK: 4}.get(page.photometric, 0)
    if not colours or page.dtype.kind not in "uf" or page.imagedepth > 1:
        raise PictureError("its deep samples are not unsigned or float grey, RGB or CMYK. Convert it to RGB first.")
    pixels = np.atleast_3d(np.moveaxis(page.asarray(), 0, -1) if page.axes[0] == "S" else page.asarray())
    kinds = page.extrasamples or (STRAIGHT,) * (pixels.shape[2] - colours)
    alpha = [colours + place for place, kind in enumerate(kinds) if kind][:1]
    if pixels.shape[2] > colours + len(alpha):
        pixels = pixels[..., [*range(colours), *alpha]]
    if pixels.dtype.kind == "f" or page.bitspersample > 16:
        full = 1 if pixels.dtype.kind == "f" else 2**page.bitspersample - 1
        pixels = np.divide(pixels, full, dtype=np.float32)
    elif page.bitspersample != 8:
        pixels = rescale(pixels, 16, page.bitspersample)
    if page.photometric == WHITE_IS_ZERO:
        pixels[..., 0] = 1 - pixels[..., 0] if pixels.dtype.kind == "f" else ~pixels[..., 0]
    if PREMULTIPLIED in page.extrasamples:
        pixels = unpremultiply(pixels)
    info, orientation = metadata.gather(_info(tags), lambda: tags, notes)
    if page.photometric == CMYK:
        pixels = np.dstack([_from_inks(pixels[..., :4], info, notes), pixels[..., 4:]])
    return Frame(upright(pixels, orientation), info)


def _from_inks(inks: np.ndarray, info: dict[str, Any], notes: list[str]) -> np.ndarray:
    """RGB as deep as the CMYK."""
    codecs, deep = require("imagecodecs", "photo", "A deep TIFF"), rescale(inks, 16)
    if profile := metadata.leave_inks(info, "CMYK", notes):
        spaces = {"colorspace": "cmyk", "outcolorspace": "rgb"}
        colours = codecs.cms_transform(np.ascontiguousarray(deep), profile, info["icc_profile"], **spaces)
    else:
        colours = ((~deep[..., :3] * (~deep[..., 3:]).astype(np.uint32) + 32767) // 65535).astype(np.uint16)
    return colours / np.float32(65535) if inks.dtype.kind == "f" else colours


def _compress(pixels: np.ndarray, rows: slice) -> bytes:
    strip = pixels[rows]
    if strip.dtype.kind == "u":
        strip = np.diff(strip, axis=1, prepend=strip.dtype.type(0))
    data = zlib.compress(strip.astype(strip.dtype.newbyteorder("<")).tobytes(), 3)
    return data + b"\0" * (len(data) % 2)  # the next page must start at an even offset


def _directory(frame: Frame, lengths: list[int]) -> TiffImagePlugin.ImageFileDirectory_v2:
    (height, width, channels), floats = frame.pixels.shape, frame.pixels.dtype.kind == "f"
    kept, tags = metadata.exif_of(frame), TiffImagePlugin.ImageFileDirectory_v2()
    exif.details(kept).pop(Tag.MakerNote, None)  # it could not keep its place
    tags.update({**kept, **frame.info.get("geo", {})})
    tags.tagtype[Tag.IPTCNAA] = TiffImagePlugin.TiffTags.UNDEFINED
    storage = {
        Tag.ImageWidth: width,
        Tag.ImageLength: height,
        Tag.SamplesPerPixel: channels,
        Tag.BitsPerSample: (8 * frame.pixels.itemsize,) * channels,
        Tag.SampleFormat: (3 if floats else 1,) * channels,
        Tag.PhotometricInterpretation: RGB if channels > 2 else BLACK_IS_ZERO,
        Tag.ExtraSamples: STRAIGHT if has_alpha(channels) else None,
        Tag.Compression: 8,  # Deflate
        Tag.Predictor: 1 if floats else 2,  # none, or differences along each row
        Tag.RowsPerStrip: next(strips(height, width)).stop,
        Tag.StripByteCounts: tuple(lengths),
        Tag.StripOffsets: tuple(itertools.accumulate(lengths[:-1], initial=0)),  # Pillow counts from the tags' end
        Tag.InterColorProfile: frame.info.get("icc_profile"),
        Tag.IPTCNAA: frame.info.get("iptc"),
        Tag.XMLPacket: frame.info.get("xmp"),
    }
    tags.update({tag: value for tag, value in storage.items() if value is not None})
    return tags
