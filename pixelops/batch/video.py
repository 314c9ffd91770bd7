"""Video. Frames are decoded, filtered and encoded in overlapping stages; the other streams are copied."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

import av

from pixelops.batch.files import save_comparison, writing
from pixelops.filters.filter import Filter
from pixelops.media.comparison import before_and_after
from pixelops.media.frames import Frame, Progress
from pixelops.media.tasks import Settings, Task
from pixelops.media.video_reader import Reader, Shot
from pixelops.media.video_writer import Writer


def filter_video(task: Task, settings: Settings, apply: Filter, progress: Progress) -> list[str]:
    """Write the task's output, and give notes on what it could not keep."""
    comparison = None

    def filtered(items: Iterable[Shot | av.Packet]) -> Iterator[Shot | av.Packet]:
        nonlocal comparison
        count = 0
        for item in items:
            if isinstance(item, Shot):
                result = apply(item.pixels)
                if task.comparison and count == task.extent.frames // 2:  # a first frame is often black
                    comparison = before_and_after(item.pixels, Frame(result))
                item.pixels, count = result, count + 1
                progress(min(count / task.extent.frames, 1.0))
            yield item

    with contextlib.closing(Reader(task, settings)) as reader:
        shape = apply.result_shape(reader.shape)
        with writing(task.target, settings) as file, av.open(file, "w", task.format.muxer) as container:
            writer = Writer(container, reader, shape, task.format, settings)
            with contextlib.closing(reader.items()) as items:
                writer.write(filtered(items))
    save_comparison(comparison, task, settings)
    return reader.notes + writer.notes
