"""The file formats: how each is recognised, and what it can hold. Nothing slow is imported here."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pixelops.support.errors import InputError


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    signature: bytes  # a pattern for the start of a file
    density: float  # typical bytes for each sample of a photo, for estimates
    speed: float  # typical megapixels that one core encodes in a second, likewise
    holds: tuple[str, ...] = ()  # "alpha", "animation", "pages", and the keys of a frame's info
    bits: int = 8
    longest_side: int = 2**31 - 1
    muxer: str = ""  # FFmpeg's name for a video container
    codecs: tuple[str, ...] = ()  # the video codecs written to it, the default first


TAGS = ("icc_profile", "exif", "xmp", "dpi")
RICH = (*TAGS, "cicp", "alpha")
PNG_ONLY = ("gamma", "chromaticity", "srgb", "text")
MODERN = ("h264", "hevc", "av1", "vp9")

PNG = Format("PNG", (".png", ".apng"), rb"\x89PNG", 0.5, 9, (*RICH, *PNG_ONLY, "comment", "animation"), 16)
JPEG = Format("JPEG", (".jpg", ".jpeg", ".jfif", ".mpo"), rb"\xff\xd8\xff", 0.13, 150, (*TAGS, "comment"), 8, 65500)
WEBP = Format("WebP", (".webp",), rb"RIFF....WEBP", 0.09, 10, (*TAGS, "alpha", "animation"), 8, 16383)
TIFF = Format("TIFF", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]", 0.6, 18, (*TAGS, "alpha", "pages"), 32)
BMP = Format("BMP", (".bmp",), rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", 1.0, 200, ("dpi", "alpha"))
GIF = Format("GIF", (".gif",), rb"GIF8[79]a", 0.2, 6, ("alpha", "animation", "comment"), 8, 65535)
AVIF = Format("AVIF", (".avif",), rb"....ftyp.{0,24}avi[fs]", 0.12, 1, (*RICH, "animation"), 12, 16384)
HEIC = Format("HEIC", (".heic", ".heif", ".hif"), rb"....ftyp(he[iv]|m[is]f1)", 0.2, 1, (*RICH, "pages"), 12, 16384)

_video = partial(Format, density=0.01, speed=30)
MOV = _video("MOV", (".mov",), rb"....(ftypqt|moov|mdat|wide)", muxer="mov", codecs=("h264", "hevc", "prores"))
MP4 = _video("MP4", (".mp4", ".m4v"), rb"....ftyp", muxer="mp4", codecs=MODERN)
WEBM = _video("WebM", (".webm",), rb"\x1aE\xdf\xa3.{0,48}webm", muxer="webm", codecs=("vp9", "av1"))
MKV = _video("MKV", (".mkv",), rb"\x1aE\xdf\xa3", muxer="matroska", codecs=(*MODERN, "ffv1", "prores"))
AVI = _video("AVI", (".avi",), rb"RIFF....AVI ", muxer="avi", codecs=("h264", "ffv1"))

FORMATS = (PNG, JPEG, WEBP, TIFF, BMP, GIF, AVIF, HEIC, MOV, MP4, WEBM, MKV, AVI)  # a narrow signature before a wide
BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
NAMES = ", ".join(format.suffixes[0][1:] for format in FORMATS)


def named(name: str) -> Format:
    """The format that `--format` names."""
    if format := BY_SUFFIX.get("." + str(name).lower().lstrip(".")):
        return format
    raise InputError(f"There is no format {name!r}. Choose from: {NAMES}.")


def by_suffix(path: Path) -> Format | None:
    return BY_SUFFIX.get(path.suffix.lower())


def by_content(path: Path) -> Format | None:
    with path.open("rb") as file:
        start = file.read(64)
    return next((format for format in FORMATS if re.match(format.signature, start, re.DOTALL)), None)
