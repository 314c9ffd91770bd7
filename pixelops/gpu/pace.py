"""How long steps take on this GPU, just now."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from pixelops.gl.context import Context
from pixelops.gl.objects import Stopwatch
from pixelops.gpu.plan import Step
from pixelops.gpu.timing import wake

# The first guess at a step's time is from its multiplies, and errs on the slow side.
HARDWARE_RATE, SOFTWARE_RATE = 5e10, 1e9  # multiplies a second
TEXEL_MULTIPLIES = 100  # what fetching and storing one texel is worth
TIMINGS = 2  # for each step. Drivers finish compiling during the first.
SHORTEST_SAMPLE = 5e-4  # seconds
MOST_DRIFT = 8
STAYS_AWAKE = 1.0  # seconds


class Pace:
    """Each step is timed on its first runs, by waiting for it. From then on nothing waits: a stopwatch on the GPU
    follows how much slower or faster all steps have become, as its clocks change."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.drift = 1.0
        self._stopwatch: Stopwatch | None = None
        self._expected = 0.0  # for the work in the stopwatch, without drift; 0 if it holds none
        self._woken = -math.inf

    def estimate(self, step: Step) -> float:
        if step.seconds:
            return step.seconds * self.drift
        texels = step.layers * sum(width * height for _, (_, _, width, height), _ in step.passes)
        rate = SOFTWARE_RATE if self.context.software else HARDWARE_RATE
        return (step.multiplies + TEXEL_MULTIPLIES * texels) / rate

    def wants_timing(self, step: Step) -> bool:
        """A software rasteriser draws on the game's own processors, so waiting for it costs nothing."""
        return step.timings < TIMINGS or self.context.software

    def timed(self, draw: Callable[[], object]) -> float:
        """Seconds, without drift."""
        self.context.gl.finish()
        began = time.perf_counter()
        draw()
        self.context.gl.finish()
        return (time.perf_counter() - began) / self.drift

    def start_sample(self) -> bool:
        """Learn from the last sample, and begin another. False if the GPU is still at the last, or has no clock."""
        if self.context.software or not self.context.has_clock:
            return False
        self._stopwatch = self._stopwatch or Stopwatch(self.context)
        if self._expected:
            seconds = self._stopwatch.seconds()
            if seconds is None:
                return False
            seen = min(max(seconds / self._expected, 1 / MOST_DRIFT), MOST_DRIFT)
            self.drift, self._expected = math.sqrt(self.drift * seen), 0.0
        self._stopwatch.start()
        return True

    def end_sample(self, estimate: float) -> None:
        if self._stopwatch and estimate >= SHORTEST_SAMPLE:
            self._stopwatch.stop()
            self._expected = estimate / self.drift

    def wake(self, work: Callable[[], object]) -> None:
        """Bring up the clocks of a GPU that has been idle while shaders compiled."""
        if time.perf_counter() > self._woken + STAYS_AWAKE:
            wake(work)
            self._woken = time.perf_counter()
