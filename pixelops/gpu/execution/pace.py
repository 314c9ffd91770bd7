"""How long steps take on this GPU, and how to keep each submission short enough for its watchdog."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pixelops.gl.context import Context
from pixelops.gl.objects import Fence, Stopwatch
from pixelops.gl.texture import Texture
from pixelops.gpu.execution.plan import Plan, RunStep, Step
from pixelops.gpu.execution.timing import wake

PIECE = 0.05  # seconds. A Raspberry Pi resets its GPU after 0.5, and Windows after 2.
# The first guess at a step's time is from its work, and errs on the slow side.
SLOWEST_RATE = 1e9  # multiplies a second, until some have been timed
CAUTION = 8  # how many times slower than the fastest so far an unknown step may be
TIMINGS = 2  # for each step. Drivers finish compiling during the first.
HARMLESS = PIECE / 10  # a step may be issued on a guess of no more than this
OUTGROWN = 4  # times the work that a step was timed on, from which it is timed again
SHORTEST_SAMPLE = 5e-4  # seconds
MOST_DRIFT = 8
STAYS_AWAKE = 1.0  # seconds


@dataclass
class Entry:
    """A step on its way to the GPU."""

    step: Step
    textures: Sequence[Texture]
    leases: object = None  # these keep the textures out of the pool
    issued: int = 0  # strips
    seconds: float = 0.0  # that those took, if they were timed

    @property
    def left(self) -> int:
        return self.step.strips - self.issued


class Pace:
    """Each step of a job or a long plan is timed on its first runs, by waiting for it. From then on a stopwatch on the
    GPU follows how much slower or faster all steps have become, as its clocks change."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.rate, self.drift = SLOWEST_RATE, 1.0
        self._kernel_rate = 0.0  # the same, going only by steps that multiply
        self._stopwatch: Stopwatch | None = None
        self._expected = 0.0  # for the work in the stopwatch, without drift; 0 if it holds none
        self._woken = -math.inf
        self._unsent = 0.0  # seconds of work since the last submission
        self._sent: Fence | None = None  # after the last piece of a long run

    def estimate(self, step: Step) -> float:
        timing, work = step.timing, step.work
        if not timing.seconds:
            return work / self.rate
        # A small step's time is mostly a wait that does not grow with it.
        return self.drift * min(
            timing.seconds * work / timing.work, timing.seconds + abs(work - timing.work) / self.rate
        )

    def is_brief(self, plan: Plan) -> bool:
        """Whether it may be issued whole. Once it is known to be, asking costs next to nothing."""
        if plan.seconds > PIECE:
            plan.seconds = sum(map(self.estimate, plan.steps))
        return plan.seconds <= PIECE

    def count(self, plan: Plan) -> None:
        """Call before issuing a brief plan: many in a row are no longer brief."""
        if self._unsent + plan.seconds > PIECE:
            self.submit()
        self._unsent += plan.seconds

    def submit(self) -> None:
        self.context.raw.flush()
        self._unsent, self._sent = 0.0, None

    def run(self, steps: Sequence[Step], textures: Sequence[Texture], draw: RunStep) -> None:
        """Issue a long plan in pieces. A first run, which a user is waiting for, times only what it must."""
        for step in steps:
            timing, seconds = step.timing, self.estimate(step)
            guessed = not timing.count and step.work <= HARMLESS * self._kernel_rate
            if seconds <= HARMLESS and (guessed or timing.count >= TIMINGS):
                self._issue(seconds, functools.partial(draw, step, textures))
                if not timing.count:
                    self.context.raw.flush()  # the guess may be wrong, and so must not add up with others
                    timing.count = TIMINGS - 1  # its compiling is done
                continue
            entry = Entry(step, textures)
            while entry.left:
                self.advance(entry, entry.left, draw)

    def _issue(self, seconds: float, draw: Callable[[], object]) -> None:
        if self._unsent and self._unsent + seconds > PIECE:
            self._end_piece()
        draw()
        self._unsent += seconds

    def advance(self, entry: Entry, strips: int, draw: RunStep) -> float:
        """Issue that many strips, or as many as make a piece. Gives the seconds that they should take."""
        step = entry.step
        each = self.estimate(step) / step.strips
        strips = min(strips, max(int(PIECE / each), 1))
        part = step.part(entry.issued, entry.issued + strips)
        entry.issued += strips
        if self.wants_timing(step):
            self._time(entry, strips, lambda: draw(part, entry.textures))
        else:
            self._issue(each * strips, lambda: draw(part, entry.textures))
        return self.estimate(step) * strips / step.strips

    def wants_timing(self, step: Step) -> bool:
        """A software rasteriser draws on the game's own processors, so waiting for it costs nothing."""
        return step.timing.count < TIMINGS or step.work > OUTGROWN * step.timing.trusted or self.context.software

    def _time(self, entry: Entry, strips: int, draw: Callable[[], object]) -> None:
        step, timing = entry.step, entry.step.timing
        self.context.gl.finish()
        began = time.perf_counter()
        draw()
        self.context.gl.finish()
        seconds = max(time.perf_counter() - began, 1e-7) / self.drift
        self._unsent = 0.0
        entry.seconds += seconds
        timing.seconds, timing.work = seconds * step.strips / strips, step.work
        self.rate = max(self.rate, step.work / timing.seconds / CAUTION)
        self._kernel_rate = max(self._kernel_rate, step.multiplies / timing.seconds / CAUTION)
        if not entry.left:
            timing.seconds, timing.count, timing.trusted = entry.seconds, timing.count + 1, step.work

    def _end_piece(self) -> None:
        """Submit it, and wait for the one before. The GPU stays busy, and Ctrl-C finds no long queue."""
        before, fence = self._sent, Fence(self.context)
        self.submit()
        self._sent = fence
        if before:
            before.passed(wait=True)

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
