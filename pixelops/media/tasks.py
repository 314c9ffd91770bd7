"""The units of a batch."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from pixelops.media.formats import Format
from pixelops.media.frames import Extent
from pixelops.support.errors import InputError, PixelOpsError


@dataclass(frozen=True)
class Settings:
    """How results are encoded."""

    USUAL_QUALITY: ClassVar[int] = 95

    quality: int | None = None
    depth: int | None = None
    # One for each batch, which can so tell its own unfinished files from another's.
    draft_prefix: str = field(default_factory=lambda: f".pixelops-{uuid.uuid4().hex[:8]}-")

    def __post_init__(self) -> None:
        if self.quality is not None and not (isinstance(self.quality, int) and 1 <= self.quality <= 100):
            raise InputError(f"--quality takes a whole number from 1 to 100, not {self.quality!r}.")
        if self.depth not in (None, 8, 10, 12, 16):
            raise InputError(f"--depth takes 8, 10, 12 or 16, not {self.depth!r}.")


@dataclass(frozen=True)
class Task:
    """One input that is to be filtered. The paths are absolute, so that they hold on a cluster's workers."""

    name: str  # the input, as its user knows it
    source: Path
    source_format: Format
    extent: Extent
    target: Path
    format: Format
    comparison: Path | None = None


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
        if isinstance(error, PixelOpsError):
            return Outcome(source, target, type(error)(f"{source}: {error}"))
        cause = "there is not enough memory" if isinstance(error, MemoryError) else f"{type(error).__name__}: {error}"
        return Outcome(source, target, PixelOpsError(f"{source}: cannot filter it: {cause}."))

    @staticmethod
    def success(task: Task, notes: list[str]) -> Outcome:
        return Outcome(task.name, task.target, notes=tuple(f"{task.name}: {note}" for note in dict.fromkeys(notes)))
