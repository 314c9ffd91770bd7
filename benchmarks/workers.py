"""Compiling takes far longer than timing, and each context compiles on one core, so processes share the work."""

import itertools
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

from benchmarks.harness import Job
from benchmarks.tables import Row


class Workers(ExitStack):
    """A job is timed in the process that warmed it, which still holds its programs, while the others are idle."""

    def __init__(self, count: int) -> None:
        super().__init__()
        spawn = multiprocessing.get_context("spawn")
        self._pools = [self.enter_context(ProcessPoolExecutor(1, spawn)) for _ in range(count)]
        self._homes: dict[str, ProcessPoolExecutor] = {}

    def warm(self, jobs: list[Job]) -> None:
        if self._pools:
            start = time.perf_counter()
            self._homes = dict(zip(dict.fromkeys(map(_subject, jobs)), itertools.cycle(self._pools)))
            for future in [self._homes[_subject(job)].submit(job.attempt) for job in jobs]:
                future.result()
            print(f"Warmed in {time.perf_counter() - start:.0f} s", flush=True)

    def run(self, job: Job) -> Row:
        home = self._homes.get(_subject(job))
        return home.submit(job.attempt).result() if home else job.attempt()


def _subject(job: Job) -> str:
    """A model's rows share most of their programs."""
    return re.sub(r" fp\d+$", "", job.name)
