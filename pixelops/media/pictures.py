"""PIL images to frames and back."""

from __future__ import annotations

import contextlib
import io
import re
import warnings
from collections.abc import Callable, Iterator
from typing import cast

import numpy as np
from PIL import ExifTags, Image, ImageCms

from pixelops.media import metadata
from pixelops.media.failures import reporting
from pixelops.media.frames import LARGE_PIXELS, Frame, Picture, Progress, has_alpha, rescale, strips, upright

GREY_MODES = ("1", "L", "LA", "La")


class Frames(Image.Image):
    """An animation or a document in memory. It seeks and saves as an opened file does."""

    is_animated = True

    def __init__(self, images: list[Image.Image]) -> None:
        super().__init__()
        self._images, self.n_frames = images, len(images)
        self.seek(0)

    def seek(self, frame: int) -> None:
        if not 0 <= frame < self.n_frames:
            raise EOFError("no more frames")
        image, self._position, self._exif = self._images[frame], frame, None
        self.im, self._mode, self._size, self.info = image.im, image.mode, image.size, image.info

    def tell(self) -> int:
        return self._position

    def __reduce__(self) -> tuple[type, tuple[list[Image.Image]]]:
        return Frames, (self._images,)


def filter_image(apply: Callable[..., np.ndarray], image: Image.Image, progress: Progress | None = None) -> Image.Image:
    """Filter the pixels of every frame. An image that was moved to a later frame stands for that frame alone."""
    with _reading(image) as notes:
        whole = image.tell() == 0 and image.format != "MPO"  # a camera's further frames are previews and depth maps
        picture = read_frames(image, notes) if whole else Picture([to_frame(image, notes)])
    shapes = [frame.pixels.shape for frame in picture.frames]
    picture.filter(apply, progress)
    for frame, shape in zip(picture.frames, shapes, strict=True):
        frame.info = metadata.for_result(frame.info, shape, frame.pixels.shape, notes := [])
        _warn("The result", notes)
    for frame in picture.frames if "loop" in image.info else ():
        frame.info["loop"] = image.info["loop"]
    images = list(map(_result, picture.frames))
    return Frames(images) if len(images) > 1 else images[0]


def normalise(picture: Image.Image) -> Image.Image:
    """An upright copy of the present frame, in mode L, LA, RGB, RGBA, I;16 or F."""
    with _reading(picture) as notes:
        frame = to_frame(picture, notes)
    return _result(frame)


def like(source: Image.Image, pixels: np.ndarray) -> Image.Image:
    """A picture of `pixels`, with the metadata of the normalised picture `source`."""
    return _result(Frame(np.atleast_3d(pixels), cast(dict, source.info)))


def read_frames(image: Image.Image, notes: list[str]) -> Picture:
    """Every frame of an image, which is left at its first."""
    count, first = getattr(image, "n_frames", 1), int(bool(image.info.get("default_image")))
    if first:
        notes.append("the still that stands in for its animation is replaced by the first frame.")
    frames = []
    for index in range(first, count):
        image.seek(index)
        frames.append(to_frame(image, notes))
    image.seek(0)
    animated = count > 1 and any("duration" in frame.info for frame in frames)
    if animated:  # a GIF may turn colour, or transparent, at any frame
        counts = {frame.pixels.shape[2] for frame in frames}
        mode = _mode(grey=max(counts) < 3, alpha=any(map(has_alpha, counts)))
        for frame in frames if len(counts) > 1 else ():
            frame.pixels = _pixels(to_image(frame.pixels).convert(mode))
    bits = 8 * max(frame.pixels.itemsize for frame in frames)
    return Picture(frames, bits, image.info.get("loop", 0) if animated else None, notes=notes)


def to_frame(image: Image.Image, notes: list[str]) -> Frame:
    image.load()
    if not image.width * image.height:
        raise ValueError("it has no pixels")
    info, orientation = metadata.gather(image.info, image.getexif, notes)
    convert = _conversion(image, info, notes)
    corner = _pixels(convert(image.crop((0, 0, 1, 1))))
    pixels = np.empty((*(image.size if orientation > 4 else image.size[::-1]), corner.shape[2]), corner.dtype)
    stored = upright(pixels, {6: 8, 8: 6}.get(orientation, orientation))  # the other six undo themselves
    for rows in strips(image.height, image.width):
        stored[rows] = _pixels(convert(image.crop((0, rows.start, image.width, rows.stop))))
    return Frame(pixels, info, getattr(image, "quantization", None))


def to_image(pixels: np.ndarray) -> Image.Image:
    """Pillow holds more than 8 bits for one channel only."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else rescale(pixels, 8))


def take_image(frame: Frame) -> Image.Image:
    """Like `to_image`, but it may use up the frame's pixels."""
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


def is_cut_to_8_bits(image: Image.Image) -> bool:
    """Pillow opens 16-bit colour as plain RGB, so the file's own description has to be read before it loads."""
    if image.mode.startswith(("I", "F")):
        return False
    tiles = getattr(image, "tile", ())
    if image.format in ("PNG", "SGI"):
        return any(re.search(r";16|SGI16|, 2\)$", f"{tile[0]} {tile[3]}") for tile in tiles)
    if image.format == "PPM":
        return any(tile[0] != "raw" and image.mode != "1" and tile[3][-1] > 255 for tile in tiles)
    return max(getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, (8,))) > 8


@contextlib.contextmanager
def _reading(image: Image.Image) -> Iterator[list[str]]:
    name = getattr(image, "filename", None) or "The picture"
    notes = ["Pillow reads 8 of its 16 bits; filter_files keeps them all."] if is_cut_to_8_bits(image) else []
    with reporting("read it", name):
        yield notes
    _warn(name, notes)


def _result(frame: Frame) -> Image.Image:
    notes, channels = [], frame.pixels.shape[2]
    if frame.pixels.dtype != np.uint8 and channels > 1:
        notes.append("a PIL image with colour or alpha holds 8 bits; filter an array to keep more.")
    info = metadata.for_channels(frame.info, channels, notes)
    if "exif" in info:
        info["exif"] = metadata.exif_bytes(frame)
    image = take_image(frame)
    image.info.update(info)
    _warn("The result", notes)
    return image


def _warn(name: str, notes: list[str]) -> None:
    for note in dict.fromkeys(notes):
        warnings.warn(f"{name}: {note}", stacklevel=1)


def _pixels(image: Image.Image | np.ndarray) -> np.ndarray:
    return np.atleast_3d(np.asarray(image))


def _mode(*, grey: bool, alpha: bool) -> str:
    return ("L" if grey else "RGB") + "A" * alpha


def _conversion(image: Image.Image, info: dict, notes: list[str]) -> Callable[[Image.Image], Image.Image | np.ndarray]:
    """What turns a strip of `image` into grey or RGB, with any alpha last. `info` gets the profile to match."""
    if image.mode == "F":
        return np.asarray
    if image.mode.startswith("I"):
        return _deep_grey
    if image.mode in ("CMYK", "LAB") and (inks := metadata.leave_inks(info, image.mode, notes)):
        return ImageCms.buildTransform(io.BytesIO(inks), io.BytesIO(info["icc_profile"]), "CMYK", "RGB").apply
    grey, profile = image.mode in GREY_MODES, info.get("icc_profile")
    if profile and grey and metadata.describes(profile, 3):
        grey = False  # the profile says that these greys are RGB
    mode = _mode(grey=grey, alpha=image.has_transparency_data)
    return lambda strip: strip if strip.mode == mode else strip.convert(mode)


def _deep_grey(strip: Image.Image) -> np.ndarray:
    values = np.asarray(strip)
    if values.min() < 0 or values.max() > 65535:
        raise ValueError("its integers lie outside 0..65535. Scale them first")
    grey, key = values.astype(np.uint16), strip.info.get("transparency")
    return grey if key is None else np.dstack([grey, (grey != key) * np.uint16(65535)])
