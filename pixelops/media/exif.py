"""EXIF tags, rid of what describes the old file's storage."""

from __future__ import annotations

import re
import struct

from PIL import ExifTags, Image

Tag, IFD = ExifTags.Base, ExifTags.IFD

# These say how one file stores its pixels. A TIFF keeps them among its EXIF tags; they are wrong for any other file.
STORAGE = [
    ExifTags.Base[name]
    for name in (
        *("ImageWidth", "ImageLength", "BitsPerSample", "SamplesPerPixel", "SampleFormat", "ExtraSamples"),
        *("Compression", "Predictor", "JPEGTables", "FillOrder", "PlanarConfiguration", "T4Options", "T6Options"),
        *("PhotometricInterpretation", "ColorMap", "YCbCrSubSampling", "ReferenceBlackWhite", "InterColorProfile"),
        *("StripOffsets", "StripByteCounts", "RowsPerStrip", "SubIFDs", "ImageResources", "XMLPacket", "InkSet"),
        *("TileOffsets", "TileByteCounts", "TileWidth", "TileLength", "MinSampleValue", "MaxSampleValue"),
        *("SMinSampleValue", "SMaxSampleValue", "JpegIFOffset", "JpegIFByteCount", "IPTCNAA"),
        *("Orientation", "XResolution", "YResolution", "ResolutionUnit"),
    )
]
PREFIX, HEADER_BYTES, MARK = b"Exif\0\0", 8, b"\xfe\xed\xfa\xce"


def load(data: bytes | None) -> Image.Exif:
    exif = Image.Exif()
    exif.load(data or b"")
    return exif


def details(exif: Image.Exif) -> dict:
    """The camera's own tags, to read or to change."""
    if IFD.Exif not in exif:
        return {}
    return exif[IFD.Exif] if isinstance(exif[IFD.Exif], dict) else exif.get_ifd(IFD.Exif)


def lasting(original: Image.Exif) -> Image.Exif:
    """A copy that stands without its file. The thumbnail, which shows the picture unfiltered, is left behind too."""
    exif = Image.Exif()
    exif.endian = original.endian  # a maker note has its parent's
    for tag in original.keys() - set(STORAGE):
        exif[tag] = dict(original.get_ifd(tag)) if tag in (IFD.Exif, IFD.GPSInfo) else original[tag]
    if IFD.Interop in details(exif):
        details(exif)[IFD.Interop] = original.get_ifd(IFD.Interop)
    return exif


def to_bytes(exif: Image.Exif, old: bytes | None) -> bytes:
    """A maker note may point at its values from the start of the EXIF, so it keeps the place that it has in `old`."""
    note = details(exif).get(Tag.MakerNote)
    place = (old or b"").removeprefix(PREFIX).find(note) if isinstance(note, bytes) and len(note) > 4 else -1
    if place < HEADER_BYTES:
        return exif.tobytes()
    assert note
    start, order = place + len(note) + (place + len(note)) % 2, exif.endian or ">"
    details(exif)[Tag.MakerNote] = MARK  # short enough to lie in its entry
    data = exif.tobytes(start).removeprefix(PREFIX)
    details(exif)[Tag.MakerNote] = note
    entry = struct.pack(f"{order}HHII", Tag.MakerNote, 7, len(note), place)
    tags = re.sub(rb"(?s)" + re.escape(entry[:2]) + rb".{6}" + MARK, lambda _: entry, data[HEADER_BYTES:], count=1)
    before = (data[:4] + struct.pack(f"{order}I", start)).ljust(place, b"\0") + note
    return PREFIX + before.ljust(start, b"\0") + tags
