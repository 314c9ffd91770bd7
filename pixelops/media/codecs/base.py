"""What the codecs share: a file read and written by Pillow."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO, TypeVar

import numpy as np
from PIL import Image, ImageFile

from pixelops.media import metadata
from pixelops.media.frames import Extent, Frame, Picture, strips
from pixelops.media.pictures import read_frames, take_image
from pixelops.support.read_ahead import THREADS, ahead

Result = TypeVar("Result")


class Codec:
    # Pillow's class for the format. Unlike `Image.open`, it reads the header of a picture of any size.
    plugin: type[ImageFile.ImageFile]

    def open(self, file: BinaryIO) -> ImageFile.ImageFile:
        file.seek(0)
        return self.plugin(file)

    def measure(self, file: BinaryIO) -> Extent:
        image = self.open(file)
        return Extent(*image.size, getattr(image, "n_frames", 1))

    def read(self, file: BinaryIO) -> Picture:
        return read_frames(self.open(file), [])

    def check(self, picture: Picture, shape: tuple[int, ...]) -> str | None:
        """What the format cannot hold of a result of `shape`, beyond what its row in `formats` says.

        This runs before the work, so it is also the place to ask for an extra.
        """
        return None

    def write(self, picture: Picture, file: BinaryIO, quality: int) -> None:
        """This may use up the picture's pixels."""
        options = self.tags(picture.frames[0])
        first, *others = (self.image(frame) for frame in picture.frames)
        if others:
            durations = [frame.info.get("duration", 0) for frame in picture.frames]
            options |= {"save_all": True, "append_images": others, "duration": durations, "loop": picture.plays}
        first.save(file, self.plugin.format, **options | self.options(picture, quality))

    def image(self, frame: Frame) -> Image.Image:
        return take_image(frame)

    def tags(self, frame: Frame) -> dict[str, Any]:
        """A frame's metadata, as the keywords of Pillow's `save`."""
        tags = {key: frame.info[key] for key in ("icc_profile", "dpi", "xmp", "comment") if key in frame.info}
        exif = metadata.exif_bytes(frame)
        return tags | ({"exif": exif} if exif else {})

    def options(self, picture: Picture, quality: int) -> dict[str, Any]:
        """The format's own keywords for Pillow's `save`."""
        return {}


def by_strips(encode: Callable[[slice], Result], pixels: np.ndarray, multiple: int = 1) -> Iterator[Result]:
    """Each run of rows encoded, on threads. Pillow would use one core, and a copy of the picture a third larger."""
    return ahead(encode, strips(pixels.shape[0], pixels.shape[1], multiple), lambda _: 0, most=2 * THREADS)


def chunks(file: BinaryIO, start: int, header: str, more: int = 0) -> Iterator[bytes]:
    """The kinds of a PNG's or a RIFF's chunks. `header` is for `struct`, and `more` is the bytes after the data."""
    file.seek(start)
    while len(fields := file.read(8)) == 8:
        kind, length = sorted(struct.unpack(header, fields), key=lambda field: isinstance(field, int))
        yield kind
        file.seek(length + (more or length % 2), 1)


def unread_chunks(kinds: Iterable[bytes], read: bytes) -> list[str]:
    names = (kind.decode("latin-1").strip() for kind in kinds if kind.strip(b"\0") and kind not in read)
    return [f"{name} chunk" if name.isascii() and name.isalnum() else "trailing data" for name in names]


def unread_items(header: bytes) -> list[str]:
    """What an AVIF or a HEIC holds beside its pictures, their alpha, EXIF and XMP."""
    kinds = set(re.findall(rb"(?s)infe\x02.{7}(....)", header)) - {b"av01", b"hvc1", b"grid", b"Exif", b"mime"}
    names = [{b"tmap": "gain map"}.get(kind, f"{kind.decode('latin-1').strip()} item") for kind in sorted(kinds)]
    roles = re.findall(rb"auxC\0{4}([ -~]+)", header)
    names += ["depth or gain map" for role in roles if not role.endswith((b"alpha", b"auxid:1"))]
    return names + ["HDR light levels"] * bool(re.search(rb"\0\0\0(\x0cclli|\x20mdcv)", header))


def head(file: BinaryIO) -> bytes:
    """Enough of a file's start for the few facts that Pillow does not give."""
    file.seek(0)
    return file.read(1 << 20)
