"""Keeping XMP true. It is edited as text, so that all else in it stays as it was."""

from __future__ import annotations

import re

# Namespaces that describe data beside the picture, which a result does not have; and what that data is.
ATTACHED = {
    rb"hdr-gain-map|HDRGainMap": "gain map",
    rb"photos/1\.0/container": "",
    rb"photos/1\.0/depthmap|photos/dd/|photos/1\.0/image|photos/1\.0/audio": "depth map or second picture",
    rb"xmp/note": "",
    rb"xap/1\.0/g/img": "",  # thumbnails
}
WIDTHS = rb"PixelXDimension|tiff:ImageWidth|(?:CroppedAreaImage|FullPano)WidthPixels|CroppedAreaLeftPixels"
HEIGHTS = rb"PixelYDimension|tiff:ImageLength|(?:CroppedAreaImage|FullPano)HeightPixels|CroppedAreaTopPixels"


def detached(xmp: bytes) -> tuple[bytes, list[str]]:
    """XMP for the upright picture alone, and the names of what it no longer lists."""
    xmp, lost = re.sub(rb"(tiff:Orientation(?:=[\"']|>))\d", rb"\g<1>1", xmp), []
    names = {rb"\w+:(?:MotionPhoto|MicroVideo)\w*": "motion video", rb"\w+:Thumbnails": ""}
    for namespace, what in ATTACHED.items():
        for prefix in re.findall(rb"xmlns:(\w+)=[\"'][^\"']*(?:%s)" % namespace, xmp):
            names[prefix + rb":\w+"] = what
    for name, what in names.items():
        element, attribute = rb"<(%s)(?:\s[^<>]*)?(?:/>|(?<!/)>.*?</\1>)" % name, rb"\s%s=(\"[^\"]*\"|'[^']*')" % name
        before, xmp = xmp, re.sub(attribute, b"", re.sub(element, b"", xmp, flags=re.DOTALL))
        lost += [what] * bool(what and xmp != before)
    return xmp, lost


def resized(xmp: bytes, old: tuple[int, ...], new: tuple[int, ...]) -> bytes:
    """Its lengths in pixels, a panorama's among them, for a picture that goes from one shape to another."""
    for names, axis in ((HEIGHTS, 0), (WIDTHS, 1)):
        pattern = rb"((?:%s)(?:=[\"']|>))(\d+)" % names
        xmp = re.sub(pattern, lambda m: b"%s%d" % (m[1], round(int(m[2]) * new[axis] / old[axis])), xmp)  # noqa: B023
    return xmp
