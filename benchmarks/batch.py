"""A folder of photos and a 1080p video, each against the slowest of its stages taken alone.

python -m benchmarks.batch [--model upscale2x] [--no-video]
"""

import argparse
import contextlib
import dataclasses
import itertools
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from pixelops import Filter
from pixelops.batch.files import writing
from pixelops.batch.pipeline import Pipeline, Work
from pixelops.batch.run import filter_files
from pixelops.batch.survey import Batch
from pixelops.batch.tasks import Settings
from pixelops.support.effort import PREPARED
from pixelops.support.read_ahead import THREADS, ahead

TARGET = 1.25
WARM_PHOTOS = 20
PERIOD = 60  # frames, after which the clip's camera is back where it began


def scene(height: int, width: int) -> np.ndarray:
    """A photo, enlarged and given grain, so that it costs a codec what a camera's picture does."""
    enlarged = np.asarray(Image.fromarray(data.astronaut()).resize((width, height), Image.Resampling.BICUBIC))
    return enlarged.clip(0, 249) + np.random.default_rng(0).integers(0, 6, (height, width, 1), np.uint8)


def make_photos(folder: Path, count: int, longest: int) -> None:
    whole = scene(longest, longest)
    sizes = np.random.default_rng(0).integers(longest // 4, longest, (count, 2))

    def save(index: int) -> None:
        Image.fromarray(whole[: sizes[index, 0], : sizes[index, 1]]).save(folder / f"{index:03}.jpg", quality=90)

    folder.mkdir()
    drain(ahead(save, range(count), lambda _: 0))


def make_video(path: Path, frames: int) -> None:
    import av

    whole = scene(1080 + PERIOD, 1920 + 2 * PERIOD)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "veryfast"}, width=1920, height=1080)
        for number in range(frames):
            step = min(number % PERIOD, -number % PERIOD)
            view = whole[step : step + 1080, 2 * step : 2 * step + 1920]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(view))))
        container.mux(stream.encode())


def drain(items: Iterable[object]) -> None:
    for _ in items:
        pass


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of all the cores together."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def photo_stages(apply: Filter, source: Path, target: Path) -> dict[str, tuple[float, float]]:
    """Each stage has the threads that it has in the pipeline."""
    tasks, pipeline = Batch(source, target, Settings()).tasks, Pipeline(apply, Settings())

    def decoded() -> Iterable[Work]:
        return ahead(pipeline.decode, tasks, lambda task: task.extent.pixels)

    times, works = {"decode": timed(lambda: drain(decoded()))}, list(decoded())
    apply.expect(PREPARED.seconds)
    for work in works[-WARM_PHOTOS:]:  # compiles
        apply(work.picture.frames[0].pixels)
    times["device"] = timed(lambda: drain(map(pipeline.filter, works)))
    return times | {"encode": timed(lambda: drain(ahead(pipeline.encode, works, Work.pixels)))}


def video_stages(apply: Filter, source: Path, target: Path) -> dict[str, tuple[float, float]]:
    from pixelops.media.video.reader import Reader
    from pixelops.media.video.writer import Writer

    settings = Settings()
    (task,) = Batch(source, target, settings).tasks
    with source.open("rb") as file, contextlib.closing(Reader(file, task.content.demuxer, settings.span)) as reader:
        times = {"decode": timed(lambda: drain(reader.items()))}
        shots = list(itertools.islice(reader.items(), PERIOD))  # one period stands for all, which saves gigabytes
        apply.expect(PREPARED.seconds)
        results = [apply(shot.pixels) for shot in shots]
        turns = [(number, number % len(shots)) for number in range(reader.videos[0].frames)]
        times["device"] = timed(lambda: drain(apply(shots[place].pixels) for _, place in turns))

        def encode() -> None:
            writer = Writer(reader, {0: results[0].shape}, task.format, settings.USUAL_QUALITY, None)
            again = (
                dataclasses.replace(shots[place], time=number * shots[0].duration, result=results[place])
                for number, place in turns
            )
            with writing(target, settings, task.format) as output:
                writer.write(output, again)

        return times | {"encode": timed(encode)}


def report(name: str, stages: Callable[..., dict], apply: Filter, source: Path) -> None:
    times = stages(apply, source, source.with_stem("alone"))  # first, so that the shaders are compiled
    whole = timed(lambda: filter_files(apply, source, source.with_stem("whole")))
    cells = [f"{wall:.2f} ({cpu:.1f})" for wall, cpu in (*times.values(), whole)]
    print("|", " | ".join([name, *cells, f"{whole[0] / max(times.values())[0]:.2f}"]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="upscale2x")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--photos", type=int, default=200)
    parser.add_argument("--longest", type=int, default=1800, help="the photos' sides lie between a quarter and this")
    parser.add_argument("--frames", type=int, default=240)
    parser.add_argument("--no-video", action="store_true", help="where PyAV is not installed")
    args = parser.parse_args()
    apply = Filter(args.model, device="gpu", precision=args.precision)
    print(f"{args.model} on {apply.ops.renderer}, {THREADS} threads a stage. Seconds (of CPU); target {TARGET}.\n")
    print("| Input | Decode | Device | Encode | Whole | Whole / slowest |\n" + "| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        make_photos(photos := Path(folder, "photos"), args.photos, args.longest)
        report(f"{args.photos} JPEGs", photo_stages, apply, photos)
        if not args.no_video:
            make_video(video := Path(folder, "video.mp4"), args.frames)
            report(f"{args.frames} frames of 1080p", video_stages, apply, video)


if __name__ == "__main__":
    main()
