"""What the codecs share: a file read and written by Pillow."""

from __future__ import annotations

import contextlib
from typing import Any, BinaryIO

from PIL import Image, ImageFile

from pixelops.imaging import metadata
from pixelops.imaging.frames import Extent, Frame, Picture, strips
from pixelops.imaging.pictures import read_frames, to_image

LARGE_PIXELS = 16_000_000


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
        height, width, channels = frame.pixels.shape
        if channels != 3 or height * width < LARGE_PIXELS:
            return to_image(frame.pixels)
        # Pillow shares an array of one or four channels, but copies one of three. So the array shrinks as it does.
        image = Image.new("RGB", (width, height), None)
        for rows in reversed(list(strips(height, width))):
            image.paste(to_image(frame.pixels[rows]), (0, rows.start))
            with contextlib.suppress(ValueError):  # something else holds on to it
                frame.pixels.resize((rows.start, width, channels))
        return image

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
