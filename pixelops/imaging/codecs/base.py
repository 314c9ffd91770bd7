"""What the codecs share: a file read and written by Pillow."""

from __future__ import annotations

from typing import Any, BinaryIO

from PIL import Image, ImageFile

from pixelops.imaging import metadata
from pixelops.imaging.frames import Extent, Frame, Picture
from pixelops.imaging.pictures import read_frames, to_image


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
        first, *others = (self.image(frame) for frame in picture.frames)
        options = self.tags(picture.frames[0])
        if others:
            durations = [frame.info.get("duration", 0) for frame in picture.frames]
            options |= {"save_all": True, "append_images": others, "duration": durations, "loop": picture.plays}
        first.save(file, self.plugin.format, **options | self.options(picture, quality))

    def image(self, frame: Frame) -> Image.Image:
        return to_image(frame.pixels)

    def tags(self, frame: Frame) -> dict[str, Any]:
        """A frame's metadata, as the keywords of Pillow's `save`."""
        tags = {key: frame.info[key] for key in ("icc_profile", "dpi", "xmp", "comment") if key in frame.info}
        exif = metadata.exif_of(frame)
        return tags | ({"exif": exif.tobytes()} if exif else {})

    def options(self, picture: Picture, quality: int) -> dict[str, Any]:
        """The format's own keywords for Pillow's `save`."""
        return {}


def head(file: BinaryIO) -> bytes:
    """Enough of a file's start for the few facts that Pillow does not give."""
    file.seek(0)
    return file.read(1 << 20)
