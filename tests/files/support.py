"""Small files for tests."""

import struct
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageSequence

from tests.files.ffmpeg import ffmpeg

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
Tag, IFD = ExifTags.Base, ExifTags.IFD


def smooth(height=32, width=48, channels=3, shift=0):
    """Slopes, which lossy formats keep well, and which no turn or flip leaves the same."""
    y, x = np.mgrid[:height, :width] / np.reshape([height, width], (2, 1, 1))
    planes = [40 + 150 * x + 40 * y, 200 - 120 * y, 60 + 60 * x + 90 * y, 255 - 200 * x]
    return np.uint8(np.dstack(planes[:channels]) + shift * (np.arange(channels) < 3))


def deep_noise(channels, height=7, width=13):
    return np.random.default_rng(0).integers(0, 65536, (height, width, channels), np.uint16)


def error(result, expected):
    result, expected = np.atleast_3d(np.asarray(result, float)), np.atleast_3d(np.asarray(expected, float))
    assert result.shape == expected.shape
    return np.abs(result - expected).mean()


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({Tag.Orientation: orientation, Tag.Artist: "Photographer"})
    exif[IFD.Exif] = {Tag.ISOSpeedRatings: 400, Tag.ExifImageWidth: 48, Tag.ExifImageHeight: 32}
    exif[IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    return exif.tobytes()


def opened(path):
    with Image.open(path) as image:
        image.load()
        image.getexif().tobytes()  # reads a TIFF's tags while the file is open
    return image


def frames_of(image, mode="RGB"):
    """Each frame's pixels and duration."""
    return [(np.asarray(frame.convert(mode)), frame.info.get("duration")) for frame in ImageSequence.Iterator(image)]


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def icc_profile(kind, space, connection, tags):
    white = b"XYZ \0\0\0\0" + struct.pack(">3I", 63190, 65536, 54061)
    tags, table, body = {b"wtpt": white, **tags}, b"", b""
    start = 132 + 12 * len(tags)
    for name, data in tags.items():
        table += name + struct.pack(">II", start + len(body), len(data))
        body += data
    header = struct.pack(">I4xI", start + len(body), 0x02100000) + kind + space + connection + bytes(12) + b"acsp"
    return (header.ljust(68, b"\0") + white[8:]).ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + body


def grey_profile():
    return icc_profile(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": b"curv" + struct.pack(">4xIH2x", 1, 563)})


def cmyk_profile():
    """A press whose only visible ink is black, which no formula without the profile would guess."""
    ramp, unit = bytes(range(256)), struct.pack(">9I", *(np.eye(3, dtype=int).ravel() << 16))
    table = b"mft1\0\0\0\0\4\3\2\0" + unit + ramp * 4 + bytes([255, 128, 128, 0, 128, 128]) * 8 + ramp * 3
    return icc_profile(b"prtr", b"CMYK", b"Lab ", {b"A2B0": table})


def mp4_box(name, body):
    return struct.pack(">I", len(body) + 8) + name + body


def clip_with_boxes(name, boxes):
    """An MP4 like plain.mp4, with more boxes in the description of its pictures."""
    ffmpeg("-f lavfi -i testsrc2=s=160x96:d=0.2 plain.mp4")
    data = bytearray(Path("plain.mp4").read_bytes())
    place = data.rindex(b"moov") - 8
    for parent in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        place = data.index(parent, place + 8) - 4
        (size,) = struct.unpack_from(">I", data, place)
        struct.pack_into(">I", data, place, size + len(boxes))
    data[place + size : place + size] = boxes
    Path(name).write_bytes(data)
