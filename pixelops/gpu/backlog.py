"""A job's draws, held back and issued a few milliseconds' worth at a time."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pixelops.gl.texture import Texture
from pixelops.gpu.pace import Entry
from pixelops.gpu.plan import Step

if TYPE_CHECKING:
    from pixelops.gpu.engine import Engine

MOST_PLANS = 32  # each holds textures of its own, and a Loop that cannot be traced makes any number of them
SMALLEST_SHARE = 0.25  # of the budget. A smaller part of a long step would leave much of the GPU idle.


class Backlog:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.entries: deque[Entry] = deque()
        self._plans = 0  # added since it was last empty
        self._spent = 0.0  # seconds of the GPU's time, in this frame

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """One frame's turn. Until it ends, the engine adds its steps to this backlog in place of running them."""
        engine = self.engine
        with engine.context:
            engine.check_open()
            engine.catch_up()
            outer, engine.backlog, self._spent = engine.backlog, self, 0.0
            try:
                yield
            finally:
                engine.backlog = outer
                engine.pace.submit()

    def add(self, steps: Sequence[Step], textures: Sequence[Texture], leases: object) -> None:
        if self._plans >= MOST_PLANS:
            self.engine.catch_up()
        self._plans = self._plans + 1 if self.entries else 1
        self.entries += (Entry(step, textures, leases) for step in steps)

    def issue(self, budget: float, deadline: float) -> bool:
        """Issue as much as this frame's budget allows. True if nothing is left."""
        pace, before = self.engine.pace, self._spent
        sampling = bool(self.entries) and pace.start_sample()
        while self.entries:
            entry = self.entries[0]
            strips = self._affordable(entry, budget)
            if self._spent and (not strips or time.perf_counter() > deadline):
                break
            sampling = sampling and not pace.wants_timing(entry.step)
            self._spent += pace.advance(entry, max(strips, 1), self.engine.draw)
            if not entry.left:
                self.entries.popleft()
        if sampling:
            pace.end_sample(self._spent - before)
        self.engine.context.check("running a job")
        return not self.entries

    def _affordable(self, entry: Entry, budget: float) -> int:
        """Strips. A step is split only if it would overrun a frame of its own."""
        step, left = entry.step, budget - self._spent
        rest, each = entry.left, self.engine.pace.estimate(step) / step.strips
        if rest * each <= left:
            return rest
        return int(left / each) if rest * each > budget and left >= SMALLEST_SHARE * budget else 0
