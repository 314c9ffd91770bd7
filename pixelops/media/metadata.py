"""What travels beside the pixels: colour descriptions, EXIF, XMP, resolution, text and timing."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from PIL import Image, ImageCms

from pixelops.media import exif, geo, xmp
from pixelops.media.exif import Tag
from pixelops.media.frames import Frame

# Pillow's names. Beside them, "cicp" is the (primaries, transfer) of ITU-T H.273, "text" is a PNG's text chunks,
# "iptc" is IPTC's records as they are stored, and "geo" is a GeoTIFF's tags.
COLOUR = ("icc_profile", "cicp", "gamma", "chromaticity", "srgb")
KEPT = (*COLOUR, "dpi", "xmp", "comment", "text", "duration", "iptc")
# Tags that would be untrue of a result.
UNTRUE = {37724: "layers", 50838: "ImageJ overlays", 50839: "ImageJ overlays", 50844: "RPC camera model"}
# Photoshop's resources: those that are kept, and those that only repeat or preview the picture's own data.
RESOURCES = {0x404: "iptc", 0x40F: "icc_profile", 0x422: "exif", 0x424: "xmp"}
REPEATS = {0x3ED, 0x406, 0x409, 0x40C, 0x421, 0x425}

load_exif = exif.load


def gather(info: Mapping[Any, Any], get_exif: Callable[[], Image.Exif], notes: list[str]) -> tuple[dict[str, Any], int]:
    """The metadata that a picture has once it is set upright, and the orientation that says how."""
    kept = {key: info[key] for key in KEPT if info.get(key) not in (None, b"", {})}
    # Pillow mixes a PNG's text in with these, whatever its keywords are.
    kept = {key: value for key, value in kept.items() if key in ("comment", "xmp") or not isinstance(value, str)}
    dpi, turn, lost = kept.pop("dpi", ()), 1, list[str]()
    if text := kept.get("xmp"):
        kept["xmp"], lost = xmp.detached(text.encode() if isinstance(text, str) else text)
    try:
        original = get_exif()
        turn, dpi, tags = orientation(original), dpi or _stated_dpi(original), exif.lasting(original)
        lost += [name for tag, name in UNTRUE.items() if tags.pop(tag, None) is not None]
        if ground := {tag: tags.pop(tag) for tag in geo.TAGS if tag in tags}:
            kept["geo"] = ground
        if turn > 1 and kept.pop("geo", None):
            lost.append("geographic position")
        if not isinstance(info.get("exif"), bytes) and exif.details(tags).pop(Tag.MakerNote, None):
            lost.append("maker note")
        if tags:
            kept["exif"] = exif.to_bytes(tags, info.get("exif"))
    except Exception:  # Pillow raises errors of many types for damaged tags
        notes.append("its EXIF is damaged, and is left out.")
    if dpi and all(1 < value < 65536 for value in dpi):  # Pillow gives 0 or 1 for a file that states none
        kept["dpi"] = tuple(map(float, dpi[::-1] if turn > 4 else dpi))
    leave_out(lost, notes)
    return kept, turn


def leave_out(names: Iterable[str], notes: list[str]) -> None:
    if names := list(dict.fromkeys(names)):
        notes.append(f"left out: its {', '.join(names)}.")


def from_photoshop(resources: Mapping[int, Any], notes: list[str]) -> dict[str, Any]:
    """What is kept of the resources that a JPEG, a TIFF or a PSD may have."""
    others = resources.keys() - RESOURCES.keys() - REPEATS
    leave_out(("Photoshop paths" if 2000 <= key < 3000 else "Photoshop settings" for key in sorted(others)), notes)
    return {name: resources[key] for key, name in RESOURCES.items() if key in resources}


def orientation(tags: Image.Exif) -> int:
    value = tags.get(Tag.Orientation)
    return int(value) if value in range(1, 9) else 1  # type: ignore[arg-type]


def exif_of(frame: Frame) -> Image.Exif:
    """The frame's tags, with its present size and resolution."""
    tags = exif.lasting(exif.load(frame.info.get("exif")))
    if Tag.ExifImageWidth in (details := exif.details(tags)):
        details[Tag.ExifImageHeight], details[Tag.ExifImageWidth] = frame.pixels.shape[:2]
    if "dpi" in frame.info:
        (tags[Tag.XResolution], tags[Tag.YResolution]), tags[Tag.ResolutionUnit] = frame.info["dpi"], 2
    return tags


def exif_bytes(frame: Frame) -> bytes:
    tags = exif_of(frame)
    return exif.to_bytes(tags, frame.info.get("exif")) if tags else b""


def for_result(info: dict[str, Any], old: tuple[int, ...], new: tuple[int, ...], notes: list[str]) -> dict[str, Any]:
    """`info` for the result of a picture of the shape `old`, whose own is `new`."""
    info = for_channels(info, new[2], notes)
    if old == new:
        return info
    info |= {key: kind.resized(info[key], old, new) for key, kind in (("xmp", xmp), ("geo", geo)) if key in info}
    if "exif" in info:
        tags, (down, across) = exif.lasting(exif.load(info["exif"])), (new[axis] / old[axis] for axis in (0, 1))
        details = exif.details(tags)
        for tag, factor in ((Tag.FocalPlaneXResolution, across), (Tag.FocalPlaneYResolution, down)):
            if tag in details:
                details[tag] *= factor
        for tag in details.keys() & {Tag.SubjectLocation, 0xA214}:  # an area and a point, as x, y, x, y
            places = zip(details[tag] if isinstance(details[tag], tuple) else (), (across, down) * 2, strict=False)
            details[tag] = tuple(min(round(value * factor), 65535) for value, factor in places) or details[tag]
        if isinstance(text := tags.get(Tag.ImageDescription), str) and "<OME" in text:  # a microscope's
            tags[Tag.ImageDescription] = _resized_ome(text, {"X": across, "Y": down})
        info["exif"] = exif.to_bytes(tags, info["exif"])
    return info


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


def _stated_dpi(tags: Image.Exif) -> tuple[float, ...]:
    per_inch = {2: 1.0, 3: 2.54}.get(tags.get(Tag.ResolutionUnit, 2), 0.0)
    return tuple(float(tags.get(tag, 0)) * per_inch for tag in (Tag.XResolution, Tag.YResolution))


def _resized_ome(text: str, factors: dict[str, float]) -> str:
    def resized(found: re.Match[str]) -> str:
        physical, axis, value = found.groups()
        size = float(value) / factors[axis] if physical else round(float(value) * factors[axis])
        return f' {physical}Size{axis}="{size}"'

    return re.sub(r' (Physical|)Size([XY])="([\d.eE+-]+)"', resized, text)
