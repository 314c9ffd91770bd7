"""A job's draws, held back and issued a few milliseconds' worth at a time."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Sequence

from pixelops.gl.context import Context
from pixelops.gl.texture import Texture
from pixelops.gpu.execution.pace import Entry, Pace
from pixelops.gpu.execution.plan import RunStep, Step

MOST_PLANS = 32  # each holds textures of its own, and a Loop that cannot be traced makes any number of them
SMALLEST_SHARE = 0.25  # of the budget. A smaller part of a long step would leave much of the GPU idle.


class Backlog:
    def __init__(self, context: Context, pace: Pace, draw: RunStep) -> None:
        self._context, self._pace, self._draw = context, pace, draw
        self.entries: deque[Entry] = deque()
        self._plans = 0  # added since it was last empty
        self._spent = 0.0  # seconds of the GPU's time, in this frame

    def new_frame(self) -> None:
        self._spent = 0.0

    def catch_up(self) -> None:
        self.issue(math.inf, math.inf)

    def add(self, steps: Sequence[Step], textures: Sequence[Texture], leases: object) -> None:
        if self._plans >= MOST_PLANS:
            self.catch_up()
        self._plans = self._plans + 1 if self.entries else 1
        self.entries += (Entry(step, textures, leases) for step in steps)

    def issue(self, budget: float, deadline: float) -> bool:
        """Issue as much as this frame's budget allows. True if nothing is left."""
        pace, before = self._pace, self._spent
        sampling = bool(self.entries) and pace.start_sample()
        while self.entries:
            entry = self.entries[0]
            strips = self._affordable(entry, budget)
            if self._spent and (not strips or time.perf_counter() > deadline):
                break
            sampling = sampling and not pace.wants_timing(entry.step)
            self._spent += pace.advance(entry, max(strips, 1), self._draw)
            if not entry.left:
                self.entries.popleft()
        if sampling:
            pace.end_sample(self._spent - before)
        self._context.check("running a job")
        return not self.entries

    def _affordable(self, entry: Entry, budget: float) -> int:
        """Strips. A step is split only if it would overrun a frame of its own."""
        step, left = entry.step, budget - self._spent
        rest, each = entry.left, self._pace.estimate(step) / step.strips
        if rest * each <= left:
            return rest
        return int(left / each) if rest * each > budget and left >= SMALLEST_SHARE * budget else 0
