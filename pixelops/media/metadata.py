"""What travels beside the pixels: colour descriptions, EXIF, XMP, resolution, text and timing."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from PIL import ExifTags, Image, ImageCms

from pixelops.media.frames import Frame

Tag = ExifTags.Base

# Pillow's names. Beside them, "cicp" is the (primaries, transfer) of ITU-T H.273 and "text" is a PNG's text chunks.
COLOUR = ("icc_profile", "cicp", "gamma", "chromaticity", "srgb")
KEPT = (*COLOUR, "dpi", "xmp", "comment", "text", "duration")
# These say how one file stores its pixels. A TIFF keeps them among its EXIF tags; they are wrong for any other file.
STORAGE_TAGS = [
    ExifTags.Base[name]
    for name in (
        *("ImageWidth", "ImageLength", "BitsPerSample", "SamplesPerPixel", "SampleFormat", "ExtraSamples"),
        *("Compression", "Predictor", "JPEGTables", "FillOrder", "PlanarConfiguration", "T4Options", "T6Options"),
        *("PhotometricInterpretation", "ColorMap", "YCbCrSubSampling", "ReferenceBlackWhite", "InterColorProfile"),
        *("StripOffsets", "StripByteCounts", "RowsPerStrip", "SubIFDs", "ImageResources", "XMLPacket", "InkSet"),
        *("TileOffsets", "TileByteCounts", "TileWidth", "TileLength", "MinSampleValue", "MaxSampleValue"),
        *("Orientation", "XResolution", "YResolution", "ResolutionUnit"),
    )
]
LAYERS_TAG = 37724  # Photoshop's, which would show the picture unfiltered


def gather(info: Mapping[Any, Any], get_exif: Callable[[], Image.Exif], notes: list[str]) -> tuple[dict[str, Any], int]:
    """The metadata that a picture has once it is set upright, and the orientation that says how."""
    kept = {key: info[key] for key in KEPT if info.get(key) not in (None, b"", {})}
    # Pillow mixes a PNG's text in with these, whatever its keywords are.
    kept = {key: value for key, value in kept.items() if key in ("comment", "xmp") or not isinstance(value, str)}
    if xmp := kept.pop("xmp", None):
        xmp = xmp.encode() if isinstance(xmp, str) else xmp
        kept["xmp"] = re.sub(rb"(tiff:Orientation(?:=[\"']|>))\d", rb"\g<1>1", xmp)
    dpi, turn = kept.pop("dpi", ()), 1
    try:
        exif = get_exif()
        turn, dpi = orientation(exif), dpi or _stated_dpi(exif)
        if LAYERS_TAG in exif:
            notes.append("its layers are flattened.")
        if tags := _lasting_tags(exif):
            kept["exif"] = tags.tobytes()
    except Exception:  # Pillow raises errors of many types for damaged tags
        notes.append("its EXIF is damaged, and is left out.")
    if dpi and all(1 < value < 65536 for value in dpi):  # Pillow gives 0 or 1 for a file that states none
        kept["dpi"] = tuple(map(float, dpi[::-1] if turn > 4 else dpi))
    return kept, turn


def orientation(exif: Image.Exif) -> int:
    value = exif.get(Tag.Orientation)
    return int(value) if value in range(1, 9) else 1  # type: ignore[arg-type]


def load_exif(data: bytes | None) -> Image.Exif:
    exif = Image.Exif()
    exif.load(data or b"")
    return exif


def exif_of(frame: Frame) -> Image.Exif:
    """The frame's tags, with its present size and resolution."""
    exif = load_exif(frame.info.get("exif"))
    details = exif.get_ifd(ExifTags.IFD.Exif) if ExifTags.IFD.Exif in exif else {}
    if Tag.ExifImageWidth in details:
        details[Tag.ExifImageHeight], details[Tag.ExifImageWidth] = frame.pixels.shape[:2]
    if "dpi" in frame.info:
        (exif[Tag.XResolution], exif[Tag.YResolution]), exif[Tag.ResolutionUnit] = frame.info["dpi"], 2
    return exif


def describes(profile: bytes, channels: int) -> bool:
    """Whether an ICC profile is for pixels of so many channels."""
    return profile[16:20] == (b"GRAY" if channels < 3 else b"RGB ")


def for_channels(info: dict[str, Any], channels: int, notes: list[str]) -> dict[str, Any]:
    """`info` for a result of so many channels, which its colour profile may no longer describe."""
    if "icc_profile" not in info or describes(info["icc_profile"], channels):
        return dict(info)
    if channels > 2:  # a colour picture that turns grey has become a mask, which has no colours to describe
        notes.append("its colour profile is not for RGB, and is left out.")
    return {key: value for key, value in info.items() if key not in COLOUR}


def leave_inks(info: dict[str, Any], mode: str, notes: list[str]) -> bytes | None:
    """Change `info` for CMYK or LAB colours that become RGB. Gives the profile to convert them by, if there is one."""
    notes.append(f"its {mode} colours become RGB.")
    profile = info.pop("icc_profile", b"")
    if not mode.encode() == profile[16:20] == b"CMYK":
        return None
    info["icc_profile"] = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile


def colour_code(primaries: int, transfer: int) -> tuple[int, int] | None:
    """The "cicp" entry: None for sRGB, and for what viewers take as sRGB."""
    return None if primaries in (1, 2) and transfer in (1, 2, 6, 13) else (primaries, transfer)


def _stated_dpi(exif: Image.Exif) -> tuple[float, ...]:
    per_inch = {2: 1.0, 3: 2.54}.get(exif.get(Tag.ResolutionUnit, 2), 0.0)
    return tuple(float(exif.get(tag, 0)) * per_inch for tag in (Tag.XResolution, Tag.YResolution))


def _lasting_tags(original: Image.Exif) -> Image.Exif:
    """The thumbnail, which shows the picture unfiltered, is left behind too."""
    exif = Image.Exif()
    for tag in original.keys() - {*STORAGE_TAGS, LAYERS_TAG}:
        exif[tag] = dict(original.get_ifd(tag)) if tag in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo) else original[tag]
    if ExifTags.IFD.Interop in exif.get(ExifTags.IFD.Exif, ()):
        exif[ExifTags.IFD.Exif][ExifTags.IFD.Interop] = original.get_ifd(ExifTags.IFD.Interop)
    return exif
