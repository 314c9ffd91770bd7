"""What runs on a cluster's workers. Dask calls the coroutines on a worker's event loop, which must not be held up."""

from __future__ import annotations

import asyncio
import os
import pickle
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from pixelops.batch.pipeline import Pipeline
from pixelops.batch.tasks import Outcome, Task
from pixelops.support.errors import PixelOpsError

MOST_BATCHES = 8  # whose filters are kept, since a client that is killed never ends its own
_opening, _device = threading.Lock(), threading.Lock()
_pipelines: dict[bytes, Pipeline] = {}
_ended: set[bytes] = set()
_running: list[bytes] = []


class UnseenError(PixelOpsError):
    """This worker does not see a file that its client does."""


class _Ended(BaseException):
    """Unwinds a task as Ctrl-C would."""


def version() -> str:
    return sys.modules["pixelops"].__version__


async def admit(recipe: bytes, wanted_version: str, sizes: dict[Path, int], folder: Path | None) -> str:
    """The worker's device, if it can do the batch. `recipe` is the batch's filter and settings, pickled."""

    def check() -> str:
        if version() != wanted_version:
            raise PixelOpsError(f"it has pixelops {version()}, not {wanted_version}")
        for path, size in sizes.items():
            _check_seen(path, size)
        if folder and not os.access(folder, os.W_OK):
            raise PixelOpsError(f"it cannot write in {folder}")
        return _pipeline(recipe).devices()[0]

    return await asyncio.to_thread(check)


async def estimate(recipe: bytes, tasks: Sequence[Task]) -> float:
    return await asyncio.to_thread(lambda: _pipeline(recipe).estimate_seconds(tasks))


async def end(recipe: bytes, patience: float) -> None:
    """Stop a batch's tasks, and wait until they have cleared up."""
    _ended.add(recipe)
    deadline = time.monotonic() + patience
    while recipe in _running and time.monotonic() < deadline:
        await asyncio.sleep(0.02)


def run(recipe: bytes, task: Task, size: int) -> Outcome | None:
    def check(_: float = 0) -> None:
        if recipe in _ended:
            raise _Ended

    _running.append(recipe)
    try:
        check()
        _check_seen(task.source, size)
        pipeline = _pipeline(recipe)
        work = pipeline.filter(pipeline.decode(task), check)
        check()
        return pipeline.encode(work)
    except _Ended:
        return None
    finally:
        _running.remove(recipe)


def _check_seen(path: Path, size: int) -> None:
    if not os.access(path, os.R_OK) or path.stat().st_size != size:
        raise UnseenError(f"it does not see {path.parent} as this machine does")


def _pipeline(recipe: bytes) -> Pipeline:
    """A batch's tasks share one filter: while one has the device, the others do codec work."""
    with _opening:
        if recipe not in _pipelines:
            for old in [*_ended.intersection(_pipelines), *list(_pipelines)[: 1 - MOST_BATCHES]]:
                _pipelines.pop(old, None)
            apply, settings = pickle.loads(recipe)
            _pipelines[recipe] = Pipeline(apply, settings, _device)
        return _pipelines[recipe]
