"""Video. Frames are decoded, filtered and encoded in overlapping stages; the other streams are carried along."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterable, Iterator

import av

from pixelops.batch import files
from pixelops.batch.comparison import before_and_after
from pixelops.batch.tasks import Settings, Task
from pixelops.filters.filter import Filter
from pixelops.media.frames import Frame, Picture, Progress
from pixelops.media.video.decoder import Shot
from pixelops.media.video.reader import Reader
from pixelops.media.video.writer import Writer


def filter_video(task: Task, settings: Settings, apply: Filter, progress: Progress) -> list[str]:
    """Write the task's output, and give notes on what it could not keep."""
    comparison = None

    def filtered(items: Iterable[Shot | av.Packet]) -> Iterator[Shot | av.Packet]:
        nonlocal comparison
        calls = {track: files.with_mask(apply.stream(), task) for track in reader.videos if writer.holds(track)}
        count, total = 0, sum(reader.videos[track].frames for track in calls)
        for item in items:
            if isinstance(item, Shot):
                if item.track not in calls:
                    continue
                item.result = calls[item.track](item.pixels)
                if task.comparison and count == total // 2:  # a first frame is often black
                    comparison = before_and_after(item.pixels, Frame(item.result))
                count += 1
                progress(min(count / total, 1.0) if total else 0.0)
            yield item

    with _opened(task, settings) as reader:
        shapes = {track: apply.result_shape(video.shape) for track, video in reader.videos.items()}
        writer = Writer(reader, shapes, task.format, settings.quality or settings.USUAL_QUALITY, settings.codec)
        with files.writing(task.target, settings, task.format) as file, contextlib.closing(reader.items()) as items:
            writer.write(file, filtered(items))
        return reader.notes() + writer.notes() + files.save_comparison(comparison, task, settings)


def pictures_of(task: Task, settings: Settings, notes: list[str]) -> Generator[Picture, None, None]:
    """The frames of a video's first stream."""
    with _opened(task, settings) as reader, contextlib.closing(reader.items()) as items:
        for item in items:
            if isinstance(item, Shot) and item.track == min(reader.videos):
                yield Picture([Frame(item.pixels)], reader.videos[item.track].bits)
        others = ["left out: its other streams."] * (len(reader.container.streams) > 1)
        notes += [f"{task.name}: {note}" for note in reader.notes() + others]


@contextlib.contextmanager
def _opened(task: Task, settings: Settings) -> Iterator[Reader]:
    with files.reading(task.source) as file:
        reader = Reader(file, task.content.demuxer, settings.span, settings.depth)
        with contextlib.closing(reader):
            yield reader
