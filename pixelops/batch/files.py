"""One picture file: read it, check that its result will fit the output, filter it and write it."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pixelops.batch.excess import has_excess
from pixelops.batch.tasks import Settings, Task
from pixelops.filters.filter import Filter
from pixelops.media import formats, metadata
from pixelops.media.codecs import CODECS
from pixelops.media.failures import reporting
from pixelops.media.formats import Format
from pixelops.media.frames import Frame, Picture, has_alpha, rescale
from pixelops.support.atomic import atomic_write
from pixelops.support.errors import PictureError
from pixelops.support.pipe import Outlet

# What is left out with a note where the format has no place for it. Anything that changes the look is refused.
DISPENSABLE = {"exif": "EXIF", "xmp": "XMP", "iptc": "IPTC", "dpi": "DPI", "comment": "comment", "text": "text"}
DISPENSABLE |= {"gamma": "gamma", "chromaticity": "chromaticities", "geo": "geographic position"}


class TakenError(PictureError):
    """An output's name has been taken since the batch began."""


def load(task: Task, settings: Settings, apply: Filter) -> Picture:
    with reporting("read it"), reading(task.source) as file:
        return prepared(task.content.read(file), task.format, settings, apply)


def prepared(picture: Picture, format: Format, settings: Settings, apply: Filter) -> Picture:
    """The picture at the depth that is wanted. It is refused if `format` could not hold its result."""
    picture.bits = settings.depth or picture.bits
    picture.lossless = settings.quality == 100 or (picture.lossless and settings.quality is None)
    for frame in picture.frames:
        if has_excess(frame.pixels):
            fate = "are clipped" if settings.depth else "are kept, but the model does not see them"
            picture.notes.append(f"its values beyond 0..1 {fate}.")
        if settings.depth:
            finite = np.nan_to_num(frame.pixels) if frame.pixels.dtype.kind == "f" else frame.pixels
            frame.pixels = rescale(finite, 8 if settings.depth == 8 else 16)
        if "alpha" not in format.holds and _has_idle_alpha(frame):
            frame.pixels = frame.pixels[..., :-1]
        shape = apply.result_shape(frame.pixels.shape)
        frame.info = metadata.for_result(frame.info, frame.pixels.shape, shape, picture.notes)
        _check_fits(picture, frame, shape, format)
    if lost := [name for key, name in DISPENSABLE.items() if _is_lost(key, picture.frames[0], format)]:
        picture.notes.append(f"{format.name} has no place for its {' or '.join(lost)}.")
    return picture


def with_mask(apply: Callable[..., np.ndarray], task: Task) -> Callable[..., np.ndarray]:
    return partial(apply, mask=task.mask) if task.mask else apply


def save(picture: Picture, task: Task, settings: Settings) -> None:
    with writing(task.target, settings, task.format) as file:
        CODECS[task.format].write(picture, file, settings.quality or settings.USUAL_QUALITY)
    if task.format == formats.GIF != task.content.format:
        picture.notes.append("GIF holds 256 colours a frame, and no partial transparency.")


def save_comparison(comparison: Frame | None, task: Task, settings: Settings) -> list[str]:
    """Gives notes."""
    if comparison and task.comparison:
        try:
            with writing(task.comparison, settings, formats.PNG) as file:
                CODECS[formats.PNG].write(Picture([comparison]), file, 100)
        except TakenError:
            return [f"{task.comparison} already exists, and is left as it is."]
    return []


def reading(source: Any) -> contextlib.AbstractContextManager[BinaryIO]:
    return source.open("rb") if isinstance(source, Path) else contextlib.nullcontext(source)


@contextlib.contextmanager
def writing(target: Any, settings: Settings, format: Format) -> Iterator[BinaryIO]:
    """A file that is written wholly or not at all, unless it is y4m for a pipe."""
    with reporting(f"write {target if isinstance(target, Path) else 'the result'}"):
        if isinstance(target, Path):
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                with atomic_write(target, settings.draft_prefix, replace=settings.overwrite) as file:
                    yield file
            except FileExistsError as error:
                raise TakenError(str(target)) from error
        elif isinstance(target, Outlet) and format != formats.Y4M:  # muxers seek, which a pipe cannot
            with tempfile.TemporaryDirectory(prefix="pixelops-") as folder:
                with atomic_write(whole := Path(folder, "result")) as file:
                    yield file
                with whole.open("rb") as file:
                    shutil.copyfileobj(file, target)
        else:
            yield target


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
