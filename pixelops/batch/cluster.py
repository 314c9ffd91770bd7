"""A batch on a Dask cluster whose workers see the same files under the same paths."""

from __future__ import annotations

import functools
import pickle
import threading
from collections.abc import Iterator, Sequence

from pixelops.batch.pipeline import Pipeline
from pixelops.filters.filter import Filter
from pixelops.media.frames import Progress
from pixelops.media.tasks import Outcome, Settings, Task
from pixelops.support.errors import PixelOpsError
from pixelops.support.extras import require

PATIENCE_SECONDS = 30
_opening = threading.Lock()


class Cluster:
    """Each file is one task. Dask gives the tasks of a worker that dies to the others."""

    def __init__(self, apply: Filter, settings: Settings, address: str) -> None:
        self._dask = require("distributed", "cluster", "--cluster")
        self._recipe, self._settings = pickle.dumps((apply, settings)), settings
        try:
            self._dask.comm.get_address_host_port(address)  # a client that fails on this hangs as the program ends
            self._client = self._dask.Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise PixelOpsError(f"There is no Dask scheduler at {address}: {error}.") from error
        try:
            self._client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
            self._devices = list(self._client.run(_device, self._recipe).values())
        except Exception as error:
            self.close()
            raise PixelOpsError(
                f"The workers at {address} cannot run the filter: {error}. Each needs pixelops and the model's file."
            ) from error

    def close(self) -> None:
        self._client.close()

    def devices(self) -> list[str]:
        return self._devices

    def estimate_seconds(self, tasks: Sequence[Task]) -> float:
        alone = self._client.run(_estimate, self._recipe, tasks, on_error="ignore").values()
        speeds = [1 / seconds for seconds in alone if seconds]
        return 1 / sum(sorted(speeds)[-len(tasks) :]) if speeds else 0.0

    def run(self, tasks: Sequence[Task], progress: Progress) -> Iterator[Outcome]:
        futures = self._client.map(functools.partial(_run, self._recipe), tasks, pure=False)
        task_of = dict(zip(futures, tasks, strict=True))
        total, done = sum(task.extent.pixels for task in tasks), 0
        try:
            for future in self._dask.as_completed(futures, loop=self._client.loop):
                task = task_of[future]
                try:
                    outcome = future.result()
                except Exception as error:  # it killed several workers, or the scheduler is gone
                    outcome = Outcome.failure(task.name, task.target, error)
                done += task.extent.pixels
                progress(done / total)
                yield outcome
        finally:
            self._client.cancel(futures)
            for folder in {task.target.parent for task in tasks}:  # a killed worker cannot clear its own
                for draft in folder.glob(f"{self._settings.draft_prefix}*"):
                    draft.unlink(missing_ok=True)


@functools.lru_cache(maxsize=1)
def _unpack(recipe: bytes) -> Pipeline:
    return Pipeline(*pickle.loads(recipe))


def _pipeline(recipe: bytes) -> Pipeline:
    """A worker's threads share one filter, and so one context: while one has the device, the others do codec work."""
    with _opening:
        return _unpack(recipe)


def _device(recipe: bytes) -> str:
    return _pipeline(recipe).devices()[0]


def _estimate(recipe: bytes, tasks: Sequence[Task]) -> float:
    return _pipeline(recipe).estimate_seconds(tasks)


def _run(recipe: bytes, task: Task) -> Outcome:
    pipeline = _pipeline(recipe)
    return pipeline.encode(pipeline.filter(pipeline.decode(task)))
