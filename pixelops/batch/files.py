"""One picture file: read it, check that its result will fit the output, filter it and write it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from PIL import Image

from pixelops.filters.filter import Filter
from pixelops.media import formats, metadata
from pixelops.media.codecs import CODECS
from pixelops.media.failures import reporting
from pixelops.media.formats import Format
from pixelops.media.frames import MOST_PIXELS, Extent, Frame, Picture, has_alpha, rescale
from pixelops.media.tasks import Settings, Task
from pixelops.support.atomic import atomic_write
from pixelops.support.errors import PictureError

# What is left out with a note where the format has no place for it. Anything that changes the look is refused.
DISPENSABLE = {"exif": "EXIF", "xmp": "XMP", "dpi": "DPI", "comment": "comment", "text": "text"}
DISPENSABLE |= {"gamma": "gamma", "chromaticity": "chromaticities"}
_limit_lock = threading.Lock()


def measure_picture(path: Path, format: Format) -> Extent:
    with reporting("read it"), _allowing(MOST_PIXELS), path.open("rb") as file:
        extent = CODECS[format].measure(file)
    extent.check()
    return extent


def load(task: Task, settings: Settings, apply: Filter) -> Picture:
    """The input, at the depth that is wanted. It is refused if the output could not hold its result."""
    with reporting("read it"), _allowing(task.extent.width * task.extent.height), task.source.open("rb") as file:
        picture = CODECS[task.source_format].read(file)
    picture.bits = settings.depth or picture.bits
    picture.lossless = settings.quality == 100 or (picture.lossless and settings.quality is None)
    for frame in picture.frames:
        if settings.depth:
            frame.pixels = rescale(frame.pixels, 8 if settings.depth == 8 else 16)
        if "alpha" not in task.format.holds and _has_idle_alpha(frame):
            frame.pixels = frame.pixels[..., :-1]
        shape = apply.result_shape(frame.pixels.shape)
        frame.info = metadata.for_channels(frame.info, shape[2], picture.notes)
        _check_fits(picture, frame, shape, task.format)
    if lost := [name for key, name in DISPENSABLE.items() if _is_lost(key, picture.frames[0], task.format)]:
        picture.notes.append(f"{task.format.name} has no place for its {' or '.join(lost)}.")
    if task.format == formats.GIF != task.source_format:
        picture.notes.append("GIF holds 256 colours a frame, and no partial transparency.")
    return picture


def save(picture: Picture, task: Task, settings: Settings) -> None:
    with writing(task.target, settings) as file:
        CODECS[task.format].write(picture, file, settings.quality or settings.USUAL_QUALITY)


def save_comparison(comparison: Frame | None, task: Task, settings: Settings) -> None:
    if comparison and task.comparison:
        with writing(task.comparison, settings) as file:
            CODECS[formats.PNG].write(Picture([comparison]), file, 100)


@contextlib.contextmanager
def writing(path: Path, settings: Settings) -> Iterator[BinaryIO]:
    """A file that is written wholly or not at all."""
    with reporting(f"write {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path, prefix=settings.draft_prefix) as file:
            yield file


@contextlib.contextmanager
def _allowing(pixels: int) -> Iterator[None]:
    """Pillow's own limit is lower than ours. It belongs to the whole program, so it is raised only while needed."""
    with _limit_lock:
        limit = Image.MAX_IMAGE_PIXELS
        if limit and pixels > limit:
            Image.MAX_IMAGE_PIXELS = pixels
            try:
                yield
            finally:
                Image.MAX_IMAGE_PIXELS = limit
            return
    yield


def _has_idle_alpha(frame: Frame) -> bool:
    return has_alpha(frame.pixels.shape[2]) and rescale(frame.pixels[..., -1:], 8).min() == 255


def _is_lost(key: str, frame: Frame, format: Format) -> bool:
    if key in ("gamma", "chromaticity") and frame.info.keys() & {"srgb", "icc_profile"}:
        return False  # those take precedence
    return key in frame.info and key not in format.holds


def _check_fits(picture: Picture, frame: Frame, shape: tuple[int, ...], format: Format) -> None:
    several = "pages" if picture.plays is None else "animation"
    other = "tif" if picture.bits > 16 or (several == "pages" and len(picture.frames) > 1) else "png"
    remedy = f"Name a .{other} output, or add --format {other}"
    lost: str | None
    if len(picture.frames) > 1 and several not in format.holds:
        lost = f"its {several}"
    elif has_alpha(shape[2]) and "alpha" not in format.holds:
        lost = "transparency"
    elif picture.bits > format.bits:
        lost, remedy = f"{picture.bits} bits a channel", f"{remedy}, or --depth {format.bits}"
    elif (key := "icc_profile" if "icc_profile" in frame.info else "cicp") in frame.info and key not in format.holds:
        lost = "its colour profile"
    elif max(shape[:2]) > format.longest_side:
        lost = f"{shape[1]}x{shape[0]} pixels, but {format.longest_side} a side at most"
    else:
        lost = CODECS[format].check(picture, shape)
        remedy = "Choose another --format" + ", or --depth 8" * (picture.bits > 8)
    if lost:
        raise PictureError(f"{format.name} cannot hold {lost}. {remedy}.")
