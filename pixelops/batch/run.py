"""Filtering files and folders."""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import shutil
import stat
import warnings
from collections.abc import Generator, Sequence
from pathlib import Path

from pixelops.batch import naming
from pixelops.batch.cluster import Cluster
from pixelops.batch.files import measure_picture
from pixelops.batch.pipeline import Pipeline
from pixelops.filters.filter import Filter, Model
from pixelops.media import formats
from pixelops.media.failures import concerning, reporting
from pixelops.media.frames import Progress
from pixelops.media.tasks import Outcome, Settings, Task
from pixelops.support.errors import InputError, PictureError, PixelOpsError
from pixelops.support.extras import require

Name = str | os.PathLike[str]


class BatchError(PictureError):
    """Some files failed. `outcomes` says what became of each input."""

    outcomes: list[Outcome]


def filter_files(
    model: Filter | Model | Sequence[Model],
    inputs: Name | Sequence[Name],
    output: Name,
    *,
    format: str | None = None,
    quality: int | None = None,
    depth: int | None = None,
    overwrite: bool = False,
    compare: bool = False,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> list[Outcome]:
    """Filter pictures, videos and folders of them, as `pixelops filter` does; the keywords are its flags.

    `progress` is called with the fraction done. A file that fails does not stop the others: `BatchError` is raised
    at the end. What a result could not keep is a warning.
    """
    batch = Batch(inputs, output, format=format, overwrite=overwrite, compare=compare)
    settings, apply = Settings(quality, depth), model if isinstance(model, Filter) else Filter(model)
    with open_runner(apply, settings, cluster) as runner:
        outcomes = list(batch.run(runner, progress))
    for note in itertools.chain(batch.notes, *(outcome.notes for outcome in outcomes)):
        warnings.warn(note, stacklevel=2)
    if errors := [outcome.error for outcome in outcomes if outcome.error]:
        error = BatchError(f"{errors[0]}" + f" {len(errors) - 1} more failed too." * (len(errors) > 1))
        error.outcomes = outcomes
        raise error
    return outcomes


def open_runner(
    apply: Filter, settings: Settings, cluster: str | None
) -> contextlib.AbstractContextManager[Pipeline | Cluster]:
    if cluster:
        return contextlib.closing(Cluster(apply, settings, cluster))
    return contextlib.nullcontext(Pipeline(apply, settings))


class Batch:
    """The work that some inputs and an output stand for. Making one reads headers, and writes nothing."""

    def __init__(
        self,
        inputs: Name | Sequence[Name],
        output: Name,
        *,
        format: str | None = None,
        overwrite: bool = False,
        compare: bool = False,
    ) -> None:
        sources = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [Path(name) for name in inputs]
        if not sources or not os.fspath(output):
            raise InputError("Name at least one input, and an output.")
        wanted = formats.named(format) if format else None
        self._overwrite, self._to_file = overwrite, naming.names_one_file(sources, os.fspath(output))
        if self._to_file:
            routes = [naming.route_to_file(sources[0], Path(output), wanted, compare)]
        else:
            routes = naming.routes_to_folder(sources, Path(output), wanted, compare)
        self._inputs = {naming.identity(route.source) for route in routes} - {None}
        self.notes = [f"{r.source} goes to {r.target}, as another input has its name." for r in routes if r.renamed]
        surveyed = [self._survey(route) for route in routes]
        self.tasks = [item for item in surveyed if isinstance(item, Task)]
        self.settled = [item for item in surveyed if isinstance(item, Outcome)]  # refused, or there already

    def run(self, runner: Pipeline | Cluster, progress: Progress | None = None) -> Generator[Outcome, None, None]:
        """Do the work, and give each input's outcome as it is known."""
        yield from self.settled
        yield from runner.run(self.tasks, progress or (lambda _: None))

    def estimate_bytes(self, apply: Filter) -> float:
        """Roughly how much the outputs will take."""
        total = 0.0
        for task in self.tasks:
            with contextlib.suppress(PixelOpsError):  # reported when its turn comes
                shape = apply.result_shape((task.extent.height, task.extent.width, 3))
                total += math.prod(shape) * task.extent.frames * task.format.density
        return total

    def free_bytes(self) -> int:
        return shutil.disk_usage(next(path for path in self.tasks[0].target.parents if os.path.isdir(path))).free

    def _survey(self, route: naming.Route) -> Task | Outcome:
        name = str(route.source)
        try:
            with reporting("read it"):
                if not stat.S_ISREG(route.source.stat().st_mode):
                    raise PictureError("it is not a plain file, or a folder that can be listed.")
                source_format = formats.by_content(route.source)
            if not self._is_free(route.target):
                if self._to_file:
                    raise PictureError(f"{route.target} already exists. Add --overwrite to replace it.")
                return Outcome(name, naming.located(route.target), skipped=True)
            if route.comparison and not self._is_free(route.comparison):
                self.notes.append(f"{route.comparison} already exists, and is left as it is.")
                route.comparison = None
            if source_format is None:
                raise PictureError(f"it is damaged, or not one of: {formats.NAMES}.")
            with concerning(name):
                return _task(route, source_format)
        except PixelOpsError as error:
            return Outcome.failure(name, naming.located(route.target), error)

    def _is_free(self, path: Path) -> bool:
        """Whether a file may be written to `path`."""
        found = naming.identity(path)
        if found in self._inputs or (found and not path.is_file()):
            role = "an input" if found in self._inputs else "not a plain file"
            raise PictureError(f"{path} is {role}, and is never replaced. Name another output.")
        return self._overwrite or not os.path.lexists(naming.located(path))


def _task(route: naming.Route, source_format: formats.Format) -> Task:
    format = route.format or source_format
    if bool(format.muxer) != bool(source_format.muxer):
        kind = "video" if source_format.muxer else "picture"
        raise PictureError(f"it is a {kind}, which cannot be written as {format.name}. Choose a {kind} format.")
    if source_format.muxer:
        require("av", "video", "Video")
        from pixelops.media.video_reader import measure_video

        extent = measure_video(route.source, source_format)
    else:
        extent = measure_picture(route.source, source_format)
    source, target = naming.located(route.source), naming.located(route.target)
    comparison = route.comparison and naming.located(route.comparison)
    return Task(str(route.source), source, source_format, extent, target, format, comparison)
