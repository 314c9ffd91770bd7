"""A batch on a Dask cluster whose workers see the same files under the same paths.

Tasks are dealt to named workers, a few at a time. So it is known which files a worker had when it died, and they are
tried again one by one: Dask itself would try them together, and give up on all.
"""

from __future__ import annotations

import contextlib
import itertools
import pickle
import queue
import time
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pixelops.batch import worker
from pixelops.batch.tasks import Outcome, Settings, Task
from pixelops.filters.filter import Filter
from pixelops.media.failures import reporting
from pixelops.media.frames import Progress
from pixelops.support.errors import PixelOpsError
from pixelops.support.extras import require

PATIENCE_SECONDS = 30  # for the scheduler, for a worker to come, and for tasks to stop
POLL_SECONDS = 0.25
WINDOW = 2  # tasks for each of a worker's threads, so that it never waits for the next
MOST_DEATHS = 2


@dataclass
class Job:
    task: Task
    worker: str = ""
    deaths: int = 0  # of the workers that had it


class Cluster:
    def __init__(self, apply: Filter, settings: Settings, address: str, sample: Sequence[Task]) -> None:
        """Each worker must see the inputs of `sample`, and a file that is put among its outputs."""
        self._dask = require("distributed", "cluster", "--cluster")
        self._recipe, self._prefix = pickle.dumps((apply, settings)), settings.draft_prefix
        self._threads: dict[str, int] = {}  # of the workers that can do the batch
        self._devices: dict[str, str] = {}
        self._unfit: dict[str, str] = {}  # the others, and why
        self._folders: set[Path] = set()  # that may have unfinished files
        self._flying: dict[Any, Job] = {}
        self._seen, self._folder = {task.source: _size(task.source) for task in sample[:: len(sample) // 4 + 1]}, None
        try:
            self._dask.comm.get_address_host_port(address)  # a client that fails on this hangs as the program ends
            self._client = self._dask.Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise PixelOpsError(f"There is no Dask scheduler at {address}: {error}.") from error
        try:
            for task in sample[:1]:
                self._folder = task.target.parent
                with reporting(f"write in {self._folder}"):
                    self._folder.mkdir(parents=True, exist_ok=True)
                    self._folders.add(self._folder)
                    (token := self._folder / f"{self._prefix}token").touch()
                self._seen[token] = 0
            with contextlib.suppress(TimeoutError):
                self._client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
            self._call_roll()
            if not self._threads:
                cause = next(iter(self._unfit.values()), "there are none")
                raise PixelOpsError(
                    f"The workers at {address} cannot run the filter: {cause}. "
                    "Each needs this pixelops, and the inputs, the output folder and the model under the same paths."
                )
        except BaseException:
            self.close()
            raise

    @property
    def notes(self) -> list[str]:
        return [f"The worker {name} is not used: {cause}." for name, cause in self._unfit.items()]

    def close(self) -> None:
        """When this returns, no task is writing."""
        with contextlib.suppress(Exception):  # the scheduler may be gone
            if self._client.status == "running":
                self._client.run(worker.end, self._recipe, PATIENCE_SECONDS, on_error="ignore")
                self._client.cancel(list(self._flying))
        for folder in self._folders:  # a killed worker cannot clear its own
            for draft in folder.glob(f"{self._prefix}*"):
                draft.unlink(missing_ok=True)
        self._client.close()

    def devices(self) -> list[str]:
        return [self._devices[name] for name in self._threads]

    def estimate_seconds(self, tasks: Sequence[Task]) -> float:
        alone = self._client.run(worker.estimate, self._recipe, tasks, workers=list(self._threads), on_error="ignore")
        speeds = [1 / seconds for seconds in alone.values() if seconds]
        return 1 / sum(sorted(speeds)[-len(tasks) :]) if speeds else 0.0

    def run(self, tasks: Iterable[Task], pixels: int, progress: Progress) -> Generator[Outcome, None, None]:
        done = 0
        for task, outcome in self._outcomes(map(Job, tasks)):
            done += task.extent.pixels
            progress(done / pixels)
            yield outcome

    def _outcomes(self, coming: Any) -> Generator[tuple[Task, Outcome], None, None]:
        again: list[Job] = []
        ready: queue.SimpleQueue[Any] = queue.SimpleQueue()
        polled = manned = time.monotonic()
        cause = "the cluster has no worker left"
        while self._deal(coming, again, ready) and time.monotonic() - manned < PATIENCE_SECONDS:
            with contextlib.suppress(queue.Empty):
                yield from self._collect(ready.get(timeout=POLL_SECONDS), again)
            if time.monotonic() - polled > POLL_SECONDS:
                try:
                    present = self._call_roll()
                except Exception:
                    cause = "the cluster's scheduler is gone"
                    break
                for future in [future for future, job in self._flying.items() if job.worker not in present]:
                    yield from self._lost(future, again)
                polled = time.monotonic()
            manned = time.monotonic() if self._threads or self._flying else manned
        for jobs in (self._flying.values(), again, coming):
            yield from (_failure(job.task, f"{cause}.") for job in jobs)

    def _deal(self, coming: Any, again: list[Job], ready: queue.SimpleQueue[Any]) -> bool:
        """Fill each worker's window, and say whether any work remains.

        A dead worker's files come last, and go alone. The one that it had longest is the likeliest cause: it ends.
        """
        loads = Counter(job.worker for job in self._flying.values())
        while True:
            free = [name for name, threads in self._threads.items() if loads[name] < WINDOW * threads]
            if not free:
                again += itertools.islice(coming, not again)  # to learn whether there is any
                return bool(self._flying or again)
            name = min(free, key=lambda name: loads[name] / self._threads[name])
            if not (job := again.pop() if again and not again[-1].deaths else next(coming, None)):
                if loads[name] or not again:
                    return bool(self._flying or again)
                job = again.pop()
            job.worker, loads[name] = name, loads[name] + 1
            self._folders.add(job.task.target.parent)
            arguments = self._recipe, job.task, _size(job.task.source)
            future = self._client.submit(worker.run, *arguments, workers=[name], pure=False)
            self._flying[future] = job
            future.add_done_callback(ready.put)

    def _collect(self, future: Any, again: list[Job]) -> Generator[tuple[Task, Outcome], None, None]:
        if not (job := self._flying.get(future)):
            return
        try:
            outcome = future.result(timeout=PATIENCE_SECONDS / 6)
        except worker.UnseenError as error:
            if _size(job.task.source) < 0:
                outcome = _failure(job.task, "it is no longer there.")[1]
            else:
                self._threads.pop(job.worker, None)
                self._unfit[job.worker] = str(error)
                again.append(self._flying.pop(future))
                return
        except Exception:  # its worker has died, or its result has gone with it
            yield from self._lost(future, again)
            return
        del self._flying[future]
        yield job.task, replace(outcome, skipped=False) if job.deaths else outcome  # an earlier try has written it

    def _lost(self, future: Any, again: list[Job]) -> Generator[tuple[Task, Outcome], None, None]:
        job = self._flying.pop(future)
        future.release()
        job.deaths += 1
        if job.deaths < MOST_DEATHS:
            again.insert(sum(bool(other.deaths) for other in again), job)
        else:
            yield _failure(job.task, f"{job.deaths} workers died while they had it.")

    def _call_roll(self) -> set[str]:
        """Check the workers that are new, as one that was restarted is, and forget those that are gone."""
        if self._client.status != "running":
            raise OSError(self._client.status)
        present = self._client.nthreads()
        if new := [name for name in present if name not in self._devices and name not in self._unfit]:
            checks = self._recipe, worker.version(), self._seen, self._folder
            for name, answer in self._client.run(worker.admit, *checks, workers=new, on_error="return").items():
                if isinstance(answer, str):
                    self._devices[name] = answer
                else:
                    self._unfit[name] = str(answer).rstrip(".")
        self._threads = {name: present[name] for name in self._devices.keys() & present.keys() - self._unfit.keys()}
        return set(present)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return -1


def _failure(task: Task, cause: str) -> tuple[Task, Outcome]:
    return task, Outcome.failure(task.name, task.target, PixelOpsError(cause))
