"""The units of a batch."""

from __future__ import annotations

import contextlib
import os
import re
import uuid
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, ClassVar

from pixelops.filters.filter import Filter
from pixelops.media import formats
from pixelops.media.content import Content
from pixelops.media.formats import Format
from pixelops.media.frames import Extent, Span
from pixelops.support.errors import InputError, PixelOpsError
from pixelops.support.extras import require


@dataclass(frozen=True)
class Settings:
    """How results are written."""

    USUAL_QUALITY: ClassVar[int] = 95

    format: Format | None = None
    span: Span = field(default_factory=Span)
    quality: int | None = None
    depth: int | None = None
    codec: str | None = None
    overwrite: bool = False
    compare: bool = False
    mask: Path | None = None  # a file or a folder
    adds_alpha: bool = False  # the filter does, so a result may need another format than its input's
    # One for each batch, which can so tell its own unfinished files from another's.
    draft_prefix: str = field(default_factory=lambda: f".pixelops-{uuid.uuid4().hex[:8]}-")

    @staticmethod
    def of(format: str | None, start: float | str | None, duration: float | str | None, **others: Any) -> Settings:
        """From the command's flags."""
        span = Span(_seconds("--start", start or 0))
        if duration is not None:
            span = Span(span.start, _seconds("--duration", duration))
        if not span.duration:
            raise InputError("--duration must be more than 0.")
        return Settings(formats.named(format) if format else None, span, **others)

    def with_filter(self, apply: Filter, mask: object = None) -> Settings:
        mask = apply.options.mask if mask is None else mask
        path = Path(os.path.abspath(mask)) if isinstance(mask, str | os.PathLike) else None
        with contextlib.suppress(PixelOpsError):  # it is each file's to report
            return replace(self, mask=path, adds_alpha=apply.result_shape((512, 512, 3))[2] == 4)
        return replace(self, mask=path)

    def format_for(self, own: Format) -> Format:
        """For an input of the format `own`, where none is asked for."""
        return own if not self.adds_alpha or "alpha" in own.holds else formats.MOV if own.muxer else formats.PNG

    def __post_init__(self) -> None:
        if self.quality is not None and not (isinstance(self.quality, int) and 1 <= self.quality <= 100):
            raise InputError(f"--quality takes a whole number from 1 to 100, not {self.quality!r}.")
        if self.depth not in (None, 8, 10, 12, 16):
            raise InputError(f"--depth takes 8, 10, 12 or 16, not {self.depth!r}.")
        if self.codec is not None:
            require("av", "video", "--codec")
            from pixelops.media.video.choices import named

            named(self.codec)


@dataclass(frozen=True)
class Task:
    """One input that is to be filtered. The paths are absolute, so that they hold on a cluster's workers."""

    name: str  # the input, as its user knows it
    source: Any  # a path; or, for a pipe, an open file
    content: Content
    extent: Extent
    target: Any  # likewise
    format: Format
    comparison: Path | None = None
    mask: Path | None = None


@dataclass(frozen=True)
class Outcome:
    """What became of one input."""

    source: str
    target: Path | None
    error: PixelOpsError | None = None
    skipped: bool = False  # its output was there already
    notes: tuple[str, ...] = ()  # what could not be kept as it was

    @staticmethod
    def failure(source: str, target: Path | None, error: Exception) -> Outcome:
        target = target if isinstance(target, Path) else None
        if isinstance(error, PixelOpsError):
            return Outcome(source, target, type(error)(f"{source}: {error}"))
        cause = "there is not enough memory" if isinstance(error, MemoryError) else f"{type(error).__name__}: {error}"
        return Outcome(source, target, PixelOpsError(f"{source}: cannot filter it: {cause}."))

    @staticmethod
    def success(task: Task, notes: list[str]) -> Outcome:
        return Outcome(task.name, task.target, notes=tuple(f"{task.name}: {note}" for note in dict.fromkeys(notes)))


def _seconds(flag: str, time: float | str) -> Fraction:
    text = time if isinstance(time, str) else f"{float(time):.6f}"
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)", text):
        raise InputError(f"{flag} takes seconds or HH:MM:SS, such as 90 or 1:30.5, not {time!r}.")
    return sum((Fraction(part) * 60**place for place, part in enumerate(reversed(text.split(":")))), Fraction(0))
