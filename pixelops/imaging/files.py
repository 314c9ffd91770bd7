"""Reading and writing picture files."""

from __future__ import annotations

import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image, PngImagePlugin, UnidentifiedImageError

from pixelops.atomic import atomic_write
from pixelops.errors import PictureError
from pixelops.imaging.pictures import normalise, reporting


@dataclass(frozen=True)
class Format:
    """A format that can be written, and what it holds."""

    name: str
    suffixes: tuple[str, ...]
    alpha: bool = True
    profiles: tuple[str, ...] = ("L", "RGB")  # the base modes that it stores with their ICC profile
    longest_side: int = 2**31 - 1
    options: dict[str, Any] = field(default_factory=dict)


FORMATS = (
    Format("PNG", (".png",)),
    Format("JPEG", (".jpg", ".jpeg"), alpha=False, longest_side=65500, options={"quality": 95, "subsampling": 0}),
    Format("WEBP", (".webp",), profiles=("RGB",), longest_side=16383, options={"quality": 95}),
    Format("TIFF", (".tif", ".tiff")),
    Format("BMP", (".bmp",), alpha=False, profiles=()),
)
WRITABLE = {suffix: format for format in FORMATS for suffix in format.suffixes}
# Pillow opens more, but cuts some of them to 8 bits with no sign of it.
READABLE = (*(format.name for format in FORMATS), "GIF")


def read_picture(path: Path) -> Image.Image:
    """The normalised picture in a file, whatever its extension says."""
    with reporting("read", path):
        try:
            with Image.open(path, formats=READABLE) as picture:
                return normalise(picture)
        except UnidentifiedImageError:
            raise PictureError(f"{path} is damaged, or not one of: {', '.join(READABLE)}.") from None


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in WRITABLE:
        raise PictureError(f"{path}: an output's name must end in one of: {', '.join(WRITABLE)}.")
    return WRITABLE[path.suffix.lower()]


def check_fits(picture: Image.Image, path: Path, scale: int = 1) -> None:
    """Refuse an output that could not hold `picture` once it is enlarged by `scale`."""
    format = format_of(path)
    if picture.has_transparency_data and not format.alpha:
        lost = "transparency"
    elif picture.info.get("icc_profile") and Image.getmodebase(picture.mode) not in format.profiles:
        lost = "this colour profile"
    elif max(picture.size) * scale > format.longest_side:
        lost = f"more than {format.longest_side} pixels a side"
    else:
        return
    raise PictureError(f"{path}: {format.name} cannot hold {lost}. Name a .png output.")


def write_picture(picture: Image.Image, path: Path) -> None:
    """Write a picture and its metadata, wholly or not at all."""
    check_fits(picture, path)
    format = format_of(path)
    metadata = {key: picture.info[key] for key in ("icc_profile", "exif", "dpi") if key in picture.info}
    with reporting("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            picture.save(file, format.name, **format.options, **metadata, pnginfo=_colour_chunks(picture))


def _colour_chunks(picture: Image.Image) -> PngImagePlugin.PngInfo:
    """PNG's ways to describe colour without a profile, which Pillow reads but does not write."""
    chunks, info = PngImagePlugin.PngInfo(), picture.info
    if "gamma" in info:
        chunks.add(b"gAMA", struct.pack(">I", round(info["gamma"] * 1e5)))
    if "chromaticity" in info:
        chunks.add(b"cHRM", b"".join(struct.pack(">I", round(value * 1e5)) for value in info["chromaticity"]))
    if "srgb" in info:
        chunks.add(b"sRGB", bytes([info["srgb"]]))
    return chunks
