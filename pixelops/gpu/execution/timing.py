"""Times work on the GPU by the wall clock, which every driver has."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable

MOST_REPEATS = 200
WAKING_SECONDS = 0.6


def seconds(
    work: Callable[[], object],
    finish: Callable[[], object],
    *,
    least: float = 0.02,
    rounds: int = 5,
    pick: Callable[[list[float]], float] = statistics.median,
) -> float:
    """The time of `work`, issued in batches that last about `least` seconds each and end in `finish`."""

    def batch(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            work()
        finish()
        return (time.perf_counter() - start) / count

    batch(1)  # drivers finish compiling at the first draw
    count = min(MOST_REPEATS, math.ceil(least / batch(1)))
    return pick([batch(count) for _ in range(rounds)])


def wake(work: Callable[[], object]) -> None:
    """Repeat `work`, which must wait for the GPU, until its clocks are up. Left idle, it is five times slower."""
    end = time.perf_counter() + WAKING_SECONDS
    while time.perf_counter() < end:
        work()
