"""The work that some inputs and an output stand for."""

from __future__ import annotations

import contextlib
import os
import stat
from collections import Counter, deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pixelops.batch import files, naming
from pixelops.batch.masks import Masks
from pixelops.batch.tasks import Outcome, Settings, Task
from pixelops.media import formats
from pixelops.media.content import Content, identify
from pixelops.media.failures import concerning, reporting
from pixelops.media.frames import Progress
from pixelops.support.errors import InputError, PictureError, PixelOpsError

Name = str | os.PathLike[str]

SAMPLE = 200  # files whose headers are read before the work. The others' are read as their turn comes


class Batch:
    """Making one writes nothing. `tasks` are those of an even sample of the inputs, each for `weight` files."""

    def __init__(self, inputs: Name | Sequence[Name], output: Name, settings: Settings, name: str = "") -> None:
        """`name` is what messages call the inputs, if not by their paths."""
        self._name = name
        sources = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [Path(name) for name in inputs]
        if not sources or not os.fspath(output):
            raise InputError("Name at least one input, and an output.")
        self._settings, self._to_file = settings, naming.names_one_file(sources, os.fspath(output))
        others = Counter[str]()
        if self._to_file:
            self._routes = [naming.route_to_file(sources[0], Path(output), settings.format, settings.compare)]
        else:
            self._routes = naming.routes_to_folder(sources, Path(output), settings, others)
        self._masks = Masks(settings.mask)
        masks = set(map(naming.identity, self._masks.files))
        identities = [naming.identity(route.source) for route in self._routes]
        self._inputs = {*identities, *masks} - {None}
        pairs = zip(self._routes, identities, strict=True)  # masks may lie in the input folder
        self._routes = [route for route, own in pairs if not (route.relative and own in masks)] or self._routes
        self.passed_over = naming.summary(others + Counter(masks=len(identities) - len(self._routes)))
        self.notes = [f"{name or r.source} goes to {r.target}, as {r.reason}." for r in self._routes if r.reason]
        count = min(len(self._routes), SAMPLE)
        places = (number * len(self._routes) // count for number in range(count))
        self._sample = {place: self._survey(self._routes[place]) for place in places}
        self.tasks = [item for item in self._sample.values() if isinstance(item, Task)]
        self.weight = len(self._routes) / count
        self.several = len(self._routes) > 1 or any(task.format.muxer for task in self.tasks)

    def run(self, runner: Any, progress: Progress) -> Generator[Outcome, None, None]:
        """Do the work on a `Pipeline` or a `Cluster`, and give each input's outcome as it is known."""
        settled: deque[Outcome] = deque()  # refused, or there already

        def tasks() -> Iterator[Task]:
            for place, route in enumerate(self._routes):
                item = self._sample.get(place) or self._survey(route)
                if isinstance(item, Task):
                    yield item
                else:
                    settled.append(item)

        pixels = max(round(self.weight * sum(task.extent.pixels for task in self.tasks)), 1)
        with contextlib.closing(runner.run(tasks(), pixels, lambda done: progress(min(done, 1.0)))) as outcomes:
            for outcome in outcomes:
                while settled:
                    yield settled.popleft()
                if outcome.skipped and self._to_file:
                    outcome = Outcome.failure(outcome.source, outcome.target, _exists(outcome.target))
                yield outcome
        yield from settled
        progress(1.0)

    def _survey(self, route: naming.Route) -> Task | Outcome:
        name, target = self._name or str(route.source), naming.located(route.target)
        try:
            with reporting("read it"):
                if not stat.S_ISREG(route.source.stat().st_mode):
                    raise PictureError("it is not a plain file, or a folder that can be listed.")
            if not self._is_free(route.target):
                if self._to_file:
                    raise _exists(route.target)
                return Outcome(name, target, skipped=True)
            comparison = route.comparison and naming.located(route.comparison)
            with concerning(name), reporting("read it"), route.source.open("rb") as file:
                content = identify(file, route.source.suffix)
            named = formats.by_suffix(route.target)
            # A format that cannot be written becomes the one that the output's name promises.
            fits = content.foreign and named and bool(named.muxer) == bool(content.format.muxer)
            format = route.format or (named if named and fits else content.format)
            if route.comparison:
                self._is_free(route.comparison)
            task = task_for(name, naming.located(route.source), content, target, format, self._settings)
            return replace(
                task, comparison=comparison, mask=self._masks.find(route.relative or Path(route.source.name))
            )
        except PixelOpsError as error:
            return Outcome.failure(name, target, error)

    def _is_free(self, path: Path) -> bool:
        """Whether a file may be written to `path`."""
        found = naming.identity(place := naming.located(path))
        if found in self._inputs or (found and not place.is_file()):
            role = "an input" if found in self._inputs else "not a plain file"
            raise PictureError(f"{path} is {role}, and is never replaced. Name another output.")
        return self._settings.overwrite or not os.path.lexists(place)


def task_for(name: str, source: Any, content: Content, target: Any, format: formats.Format, settings: Settings) -> Task:
    """This reads the input's header."""
    if bool(format.muxer) != bool(content.format.muxer):
        kind = "video" if content.format.muxer else "picture"
        raise PictureError(f"it is a {kind}, which cannot be written as {format.name}. Choose a {kind} format.")
    with concerning(name), reporting("read it"), files.reading(source) as file:
        return Task(name, source, content, content.measure(file, settings.span), target, format)


def _exists(path: Path | None) -> PictureError:
    return PictureError(f"{path} already exists. Add --overwrite to replace it.")
