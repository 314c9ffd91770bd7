"""A batch on this machine. The device works on the caller's thread, while other threads decode and encode."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from pixelops.batch import files
from pixelops.batch.comparison import before_and_after
from pixelops.batch.excess import bypassing
from pixelops.batch.tasks import Outcome, Settings, Task
from pixelops.filters.filter import Filter
from pixelops.media.failures import concerning
from pixelops.media.frames import Frame, Picture, Progress
from pixelops.support.errors import PixelOpsError
from pixelops.support.read_ahead import THREADS, ahead

LEAST_SECONDS, SECONDS_PER_PIXEL = 0.4, 2e-7


def _horizon(pixels: float) -> float:
    """A batch's rough length, so that one small picture compiles little and a long batch gets the best kernels."""
    return LEAST_SECONDS + SECONDS_PER_PIXEL * pixels


@dataclass
class Work:
    """A task on its way through the stages. Once it has an outcome, they pass it on untouched."""

    task: Task
    picture: Picture | None = None
    comparison: Frame | None = None
    outcome: Outcome | None = None

    def pixels(self) -> int:
        return sum(frame.pixels[..., 0].size for frame in self.picture.frames) if self.picture else 0

    def end(self, outcome: Outcome) -> None:
        self.outcome, self.picture, self.comparison = outcome, None, None

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        """Whatever goes wrong with one file, the batch goes on."""
        try:
            with concerning(self.task.name):
                yield
        except files.TakenError:
            self.end(Outcome(self.task.name, self.task.target, skipped=True))
        except Exception as error:
            self.end(Outcome.failure(self.task.name, self.task.target, error))


class Pipeline:
    def __init__(self, apply: Filter, settings: Settings, device_lock: threading.Lock | None = None) -> None:
        self.apply, self.settings, self.notes = apply, settings, list[str]()
        self._device_lock = device_lock or threading.Lock()  # a cluster's worker runs several tasks at a time

    def devices(self) -> list[str]:
        return [getattr(self.apply.ops, "renderer", "the CPU")]

    def estimate_seconds(self, tasks: Sequence[Task]) -> float:
        """That of the slower of the device and the encoders. The device is timed on one size, which costs a little."""
        size = sorted((task.extent for task in tasks), key=lambda size: size.width * size.height)[len(tasks) // 2]
        self.apply.expect(_horizon(sum(task.extent.pixels for task in tasks)))  # it compiles what the batch will use
        try:
            with self._device_lock:
                seconds = self.apply.estimate_seconds((size.width, size.height))
            height, width, _ = self.apply.result_shape((size.height, size.width, 3))
        except PixelOpsError:  # reported when that file's turn comes
            return 0.0
        filtering = seconds * sum(task.extent.pixels for task in tasks)
        encoding = height * width * sum(task.extent.pixels / task.format.speed for task in tasks) / 1e6 / THREADS
        return max(filtering, encoding) / (size.width * size.height)

    def run(self, tasks: Iterable[Task], pixels: int, progress: Progress) -> Generator[Outcome, None, None]:
        """`pixels` is about how many the tasks have in all."""
        done = 0
        self.apply.expect(_horizon(pixels))

        def advance(before: int, size: int, part: float) -> None:
            progress((before + part * size) / pixels)

        def filtered(work: Work) -> Work:
            nonlocal done
            report = partial(advance, done, work.task.extent.pixels)
            done += work.task.extent.pixels
            self.filter(work, report)
            report(1.0)
            return work

        with (
            contextlib.closing(ahead(self.decode, tasks, lambda task: task.extent.pixels)) as decoded,
            contextlib.closing(ahead(self.encode, map(filtered, decoded), Work.pixels, prompt=True)) as outcomes,
        ):
            yield from outcomes

    def decode(self, task: Task) -> Work:
        work = Work(task)
        if not task.format.muxer:
            with work.guarded():
                work.picture = files.load(task, self.settings, self.apply)
        return work

    def filter(self, work: Work, progress: Progress = lambda _: None, apply: Callable | None = None) -> Work:
        task = work.task
        with self._device_lock, work.guarded():
            if task.format.muxer:
                from pixelops.batch.video import filter_video  # it has stages of its own

                work.end(Outcome.success(task, filter_video(task, self.settings, self.apply, progress)))
            elif work.picture:
                before = work.picture.frames[0].pixels
                is_mask = before.dtype.kind == "f" and self.apply.result_shape((*before.shape[:2], 3))[2] < 3
                apply = apply or (self.apply if work.picture.plays is None else self.apply.stream())
                work.picture.filter(bypassing(files.with_mask(apply, task), is_mask=is_mask), progress)
                work.comparison = before_and_after(before, work.picture.frames[0]) if task.comparison else None
        return work

    def encode(self, work: Work) -> Outcome:
        with work.guarded():
            if work.picture:
                files.save(work.picture, work.task, self.settings)
                notes = work.picture.notes + files.save_comparison(work.comparison, work.task, self.settings)
                work.end(Outcome.success(work.task, notes))
        assert work.outcome
        return work.outcome
