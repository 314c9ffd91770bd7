"""The formats that are written: how each is recognised, and what it can hold. Nothing slow is imported here."""

from __future__ import annotations

from dataclasses import dataclass, field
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
    demuxer: str = ""  # and for what reads it
    codecs: tuple[str, ...] = ()  # the video codecs written to it, the default first
    sounds: tuple[str, ...] = ()  # what sound becomes if it cannot be copied
    usual_sounds: str = ""  # a pattern for the codecs that players expect in it
    fixed_rate: bool = False  # its frames have no times of their own
    options: dict[str, str] = field(default_factory=dict, compare=False)  # the muxer's


TAGS = ("icc_profile", "exif", "xmp", "dpi")
RICH = (*TAGS, "cicp", "alpha")
PNG_ONLY = ("gamma", "chromaticity", "srgb", "text")
JPEG_TAGS = (*TAGS, "comment", "iptc")

PNG = Format("PNG", (".png", ".apng"), rb"\x89PNG", 0.5, 9, (*RICH, *PNG_ONLY, "comment", "animation"), 16)
JPEG = Format("JPEG", (".jpg", ".jpeg", ".jfif", ".jpe", ".mpo"), rb"\xff\xd8\xff", 0.13, 150, JPEG_TAGS, 8, 65500)
WEBP = Format("WebP", (".webp",), rb"RIFF....WEBP", 0.09, 10, (*TAGS, "alpha", "animation"), 8, 16383)
TIFF = Format("TIFF", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]", 0.6, 18, (*TAGS, "iptc", "geo", "alpha", "pages"), 32)
BMP = Format("BMP", (".bmp",), rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", 1.0, 200, ("dpi", "alpha"))
GIF = Format("GIF", (".gif",), rb"GIF8[79]a", 0.2, 6, ("alpha", "animation", "comment"), 8, 65535)
AVIF = Format("AVIF", (".avif",), rb"....ftyp.{0,24}avi[fs]", 0.12, 1, (*RICH, "animation"), 12, 16384)
HEIC = Format("HEIC", (".heic", ".heif", ".hif"), rb"....ftyp(he[iv]|m[is]f1)", 0.2, 1, (*RICH, "pages"), 12, 16384)
JXL = Format("JPEG XL", (".jxl",), rb"\xff\x0a|\0\0\0\x0cJXL ", 0.1, 2, ("alpha", "cicp", "exif", "xmp"), 32)
EXR = Format("EXR", (".exr",), rb"v/1\x01", 3.0, 5, ("alpha",), 32)
JP2 = Format("JPEG 2000", (".jp2", ".jpf", ".jpx"), rb"\0\0\0\x0cjP  ", 0.4, 2, ("alpha", "comment"), 16)
PPM = Format("PPM", (".ppm", ".pgm", ".pnm"), rb"P[2356]\s+[#\d]", 1.0, 200, (), 16)
DDS = Format("DDS", (".dds",), rb"DDS \x7c", 1.0, 200, ("alpha",))
TGA = Format("TGA", (".tga",), rb"(?!)", 1.0, 200, ("alpha",), 8, 65535)  # it has no signature


def _video(name: str, suffixes: str, signature: bytes, muxer: str, codecs: str, sounds: str, **more: object) -> Format:
    lists = {"codecs": tuple(codecs.split()), "sounds": tuple(sounds.split()), "muxer": muxer, "demuxer": muxer}
    return Format(name, tuple(suffixes.split()), signature, 0.01, 30, **lists | more)  # type: ignore[arg-type]


MODERN, EBML, PACK = "h264 hevc av1 vp9", rb"\x1aE\xdf\xa3", rb"\0\0\x01\xba"
_transport = partial(_video, muxer="mpegts", codecs="h264 hevc mpeg2video", sounds="ac3")
MOV = _video(
    "MOV", ".mov", rb"....(ftypqt|moov|mdat|wide)", "mov", "h264 hevc prores", "pcm_s24le aac", holds=("alpha",)
)
THREE_GP = _video("3GP", ".3gp .3g2", rb"....ftyp3g", "3gp", "h264", "aac")
MP4 = _video("MP4", ".mp4 .m4v", rb"....ftyp", "mp4", MODERN, "aac", usual_sounds="(?!pcm)")
WEBM = _video("WebM", ".webm", EBML + rb".{0,48}webm", "webm", "vp9 av1", "libopus", holds=("alpha",))
MKV = _video("MKV", ".mkv", EBML, "matroska", f"{MODERN} ffv1 prores", "flac", holds=("alpha",))
AVI = _video("AVI", ".avi", rb"RIFF....AVI ", "avi", "h264 ffv1", "pcm_s16le", holds=("alpha",))
MTS = _transport("MTS", ".mts .m2ts", rb"(....G.{187}){4}", options={"mpegts_m2ts_mode": "1"})
TS = _transport("TS", ".ts .m2t", rb"(G[\0\x1f\x40-\x5f].{186})(G.{187}){3}")
MPG = _video("MPG", ".mpg .mpeg .vob", PACK, "vob", "mpeg2video", "ac3", demuxer="mpeg")
WMV = _video("WMV", ".wmv .asf", rb"0&\xb2u\x8ef\xcf\x11", "asf", "wmv2", "wmav2")
FLV = _video("FLV", ".flv", rb"FLV\x01", "flv", "h264", "aac", usual_sounds="aac|mp3")
MXF = _video("MXF", ".mxf", rb"\x06\x0e\+4\x02\x05", "mxf", "h264 mpeg2video prores", "pcm_s24le", fixed_rate=True)
Y4M = _video(
    "y4m", ".y4m", rb"YUV4MPEG2 ", "yuv4mpegpipe", "rawvideo", "", fixed_rate=True, options={"flush_packets": "1"}
)

PICTURES = (PNG, JPEG, WEBP, TIFF, BMP, GIF, AVIF, HEIC, JXL, EXR, JP2, PPM, DDS, TGA)
VIDEOS = (MOV, THREE_GP, MP4, WEBM, MKV, AVI, MTS, TS, MPG, WMV, FLV, MXF, Y4M)
FORMATS = PICTURES + VIDEOS  # a narrow signature before a wide
BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
NAMES = ", ".join(format.suffixes[0][1:] for format in FORMATS)


def named(name: str) -> Format:
    """The format that `--format` names."""
    if format := BY_SUFFIX.get("." + str(name).lower().lstrip(".")):
        return format
    raise InputError(f"There is no format {name!r}. Choose from: {NAMES}.")


def by_suffix(path: Path) -> Format | None:
    return BY_SUFFIX.get(path.suffix.lower())
