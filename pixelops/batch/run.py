"""Filtering files and folders."""

from __future__ import annotations

import contextlib
import itertools
import warnings
from collections.abc import Sequence

from pixelops.batch.cluster import Cluster
from pixelops.batch.pipeline import Pipeline
from pixelops.batch.survey import Batch, Name
from pixelops.batch.tasks import Outcome, Settings, Task
from pixelops.filters.filter import Filter, Model
from pixelops.media.frames import Progress
from pixelops.support.errors import PictureError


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
    codec: str | None = None,
    start: float | str | None = None,
    duration: float | str | None = None,
    mask: Name | None = None,
    overwrite: bool = False,
    compare: bool = False,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> list[Outcome]:
    """Filter pictures, videos and folders of them, as `pixelops filter` does; the keywords are its flags.

    `progress` is called with the fraction done. A file that fails does not stop the others: `BatchError` is raised
    at the end. What a result could not keep is a warning.
    """
    settings = Settings.of(
        format, start, duration, quality=quality, depth=depth, codec=codec, overwrite=overwrite, compare=compare
    )
    apply = model if isinstance(model, Filter) else Filter(model)
    settings = settings.with_filter(apply, mask)
    batch = Batch(inputs, output, settings)
    with (
        open_runner(apply, settings, cluster, batch.tasks) as runner,
        contextlib.closing(batch.run(runner, progress or (lambda _: None))) as results,
    ):
        outcomes = list(results)
    notes = batch.notes + runner.notes + [f"{batch.passed_over}."] * bool(batch.passed_over)
    for note in itertools.chain(notes, *(outcome.notes for outcome in outcomes)):
        warnings.warn(note, stacklevel=2)
    if errors := [outcome.error for outcome in outcomes if outcome.error]:
        error = BatchError(f"{errors[0]}" + f" {len(errors) - 1} more failed too." * (len(errors) > 1))
        error.outcomes = outcomes
        raise error
    return outcomes


def open_runner(
    apply: Filter, settings: Settings, cluster: str | None, sample: Sequence[Task]
) -> contextlib.AbstractContextManager[Pipeline | Cluster]:
    if cluster:
        return contextlib.closing(Cluster(apply, settings, cluster, sample))
    return contextlib.nullcontext(Pipeline(apply, settings))
