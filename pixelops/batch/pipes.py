"""Standard input and output. y4m and runs of pictures pass a frame at a time; any other file passes whole."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from pixelops.batch import files, naming
from pixelops.batch.masks import Masks
from pixelops.batch.pipeline import Pipeline, Work
from pixelops.batch.survey import Batch, task_for
from pixelops.batch.tasks import Outcome, Settings, Task
from pixelops.media import formats, sequences
from pixelops.media.content import Content, by_signature, identify
from pixelops.media.failures import reporting
from pixelops.media.formats import Format
from pixelops.media.frames import Progress
from pixelops.support.errors import InputError, PictureError, PixelOpsError
from pixelops.support.pipe import Inlet, Outlet
from pixelops.support.read_ahead import THREADS, ahead, drawn_ahead

NAME = "standard input"


@contextlib.contextmanager
def open_pipes(source: str, output: str, settings: Settings) -> Iterator[Batch | Piped]:
    """The work for an input and an output of which one at least is "-"."""
    with contextlib.ExitStack() as stack:
        if source != "-":
            yield Piped(Path(source), source, Outlet(sys.stdout.buffer), settings)
            return
        with contextlib.suppress(OSError):  # either may be no file
            if os.path.samestat(os.fstat(sys.stdin.fileno()), os.stat(output)):
                raise InputError(f"{output} is the standard input, and is never replaced. Name another output.")
        inlet: Any = stack.enter_context(contextlib.closing(Inlet(sys.stdin.buffer)))
        own = by_signature(inlet.peek(64))
        target: Any = Outlet(sys.stdout.buffer) if output == "-" else Path(output)
        if to_file := output != "-" and naming.names_one_file([Path(NAME)], output):
            settings = replace(settings, format=naming.file_format(target, settings.format))
        wants_video = bool(settings.format and settings.format.muxer)
        if own == formats.Y4M or (own and not own.muxer and wants_video):
            if output != "-" and not to_file:
                target /= "stdin" + (settings.format or own).suffixes[0]
            yield Piped(inlet, NAME, target, settings)
        elif own and not own.muxer and output == "-":
            yield Piped(inlet, NAME, target, settings)
        else:
            with reporting("keep standard input in a temporary file"):
                paths = _spool(inlet, own, Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pixelops-"))))
            if len(paths) > 1 and to_file:
                raise InputError(f"{NAME} holds {len(paths)} pictures, and {output} one. Name a folder, a video or -.")
            if output != "-":
                yield Batch(paths, output, settings, NAME)
            elif len(paths) > 1:  # in a format without a signature here
                yield Piped(Inlet(io.BytesIO(b"".join(map(Path.read_bytes, paths)))), NAME, target, settings, True)
            else:
                yield Piped(paths[0], NAME, target, settings)


class Piped:
    """Like a `Batch`, for one input that is read from a pipe or written to one."""

    weight, passed_over = 1.0, ""

    def __init__(
        self, source: Path | Inlet, name: str, target: Path | Outlet, settings: Settings, pictures: bool = False
    ) -> None:
        self._source, self._name, self._target, self._settings = source, name, target, settings
        self.notes: list[str] = []
        self._later: Iterator[bytes] = iter(())
        own = by_signature(source.peek(64)) if isinstance(source, Inlet) else None
        try:
            if isinstance(target, Path) and os.path.lexists(target) and not settings.overwrite:
                raise PictureError(f"{target} already exists. Add --overwrite to replace it.")
            if pictures or (own and not own.muxer and not (settings.format and settings.format.muxer)):
                self._later = sequences.split(source.last_pass())  # type: ignore[union-attr]
                self.tasks = [self._task(io.BytesIO(next(self._later)))]
            else:  # FFmpeg takes a run of pictures for a video
                content = None if not own else Content(own) if own.muxer else Content(formats.MKV, own.name)
                self.tasks = [self._task(source, content)]
        except PixelOpsError as error:
            raise Outcome.failure(name, None, error).error or error from error
        self.several = bool(self.tasks[0].content.format.muxer)

    def run(self, runner: Any, progress: Progress) -> Generator[Outcome, None, None]:
        (task,) = self.tasks
        if task.format.muxer:
            outcome = runner.encode(runner.filter(Work(task), progress))
        else:
            outcome = self._pictures(runner, progress)
        if isinstance(self._target, Outlet) and self._target.is_broken:
            raise BrokenPipeError
        yield outcome

    def _task(self, source: Any, content: Content | None = None) -> Task:
        with reporting("read it"), files.reading(source) as file:
            content = content or identify(file, source.suffix if isinstance(source, Path) else "")
        format, target = self._settings.format or self._settings.format_for(content.format), self._target
        frames = isinstance(target, Outlet) and content.format.muxer and not format.muxer
        compared = naming.comparison_for(target) if isinstance(target, Path) and self._settings.compare else None
        task = task_for(self._name, source, content, target, content.format if frames else format, self._settings)
        return replace(
            task, format=format, comparison=compared, mask=Masks(self._settings.mask).find(Path(Path(self._name).name))
        )

    def _pictures(self, pipeline: Pipeline, progress: Progress) -> Outcome:
        """Each is sent on as soon as it is ready. The first failure ends the run, since a gap would shift the rest."""
        notes: list[str] = []
        failures: list[Outcome] = []
        apply, outlet = pipeline.apply.stream(), self._target
        assert isinstance(outlet, Outlet)

        def send(work: tuple[Future[Outcome], Any, int]) -> None:
            outcome, data = work[0].result(), work[1]
            notes.extend(note for note in outcome.notes if note not in notes)
            if outcome.error:
                failures.append(outcome)
            elif not failures:
                outlet.write(data.getvalue())

        def filtered(work: Work) -> tuple[Future[Outcome], Any, int]:
            work.task = replace(work.task, target=io.BytesIO())
            size = pipeline.filter(work, progress, apply).pixels()
            return pool.submit(pipeline.encode, work), work.task.target, size

        whole = Work(self.tasks[0])
        with (
            whole.guarded(),
            ThreadPoolExecutor(THREADS, "pixelops") as pool,
            contextlib.closing(self._decoded(pipeline, pool.submit, notes)) as works,
        ):
            pending = map(filtered, itertools.takewhile(lambda _: not failures, works))
            for _ in ahead(send, pending, lambda work: work[2], threads=1, prompt=True):
                pass
        return next(iter(failures), whole.outcome or Outcome(self._name, None, notes=tuple(notes)))

    def _decoded(self, pipeline: Pipeline, submit: Callable, notes: list[str]) -> Generator[Work, None, None]:
        (first,) = self.tasks
        if first.content.format.muxer:
            from pixelops.batch.video import pictures_of

            with contextlib.closing(pictures_of(first, self._settings, notes)) as pictures:
                for picture in pictures:
                    yield Work(first, files.prepared(picture, first.format, self._settings, pipeline.apply))
            return

        def tasks() -> Iterator[Task]:
            yield first
            for data in self._later:
                if data[:2] == first.source.getvalue()[:2] or by_signature(data):  # type: ignore[union-attr]
                    yield self._task(io.BytesIO(data))
                elif data.strip(b"\0\r\n"):
                    notes.append(f"{self._name}: left out: {len(data)} bytes that follow its last picture.")

        work = (submit(pipeline.decode, task) for task in tasks())
        interrupt = getattr(self._source, "interrupt", None)
        with contextlib.closing(drawn_ahead(work, 2 * first.extent.pixels, interrupt)) as futures:
            yield from (future.result() for future in futures)


def _spool(inlet: Inlet, own: Format | None, folder: Path) -> list[Path]:
    """What comes in, as files: one for each picture. Codecs seek, which a pipe cannot."""
    pipe: BinaryIO = inlet.last_pass()
    path, suffix = folder / "stdin", own.suffixes[0] if own else ""
    if own and own.muxer:
        with path.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        return [path.rename(path.with_suffix(suffix))]
    paths: list[Path] = []
    for data in sequences.split(pipe):
        if not paths or not own or by_signature(data):
            paths.append(folder / f"stdin-{len(paths) + 1:06}{suffix}")
        with paths[-1].open("ab") as file:
            file.write(data)
    if len(paths) > 1:
        return paths
    path.with_suffix(suffix).touch()
    return [found.replace(path.with_suffix(suffix)) for found in paths] or [path.with_suffix(suffix)]
