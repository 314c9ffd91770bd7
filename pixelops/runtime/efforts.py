"""Decides when the work that a graph has done is worth a better plan."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable

from pixelops.support.effort import FIRST, PREPARED, USUAL, Effort

# A period of work ends after so many runs and seconds, or after the longer time however few the runs.
RUNS, SECONDS, LONG_SECONDS = 8, 1.5, 6.0
REPEATS = 3  # of one size, before it may start any planning: a new size never does
SHARE = 1 / 3  # of a period, from which a size gets a plan of its own
MOST_SIZES = 256


class Efforts:
    """`usual` is for any size, and `special` for those that were prepared or came often."""

    def __init__(self, remember: Callable[[Effort, dict[Hashable, Effort]], object]) -> None:
        self.usual, self.special = FIRST, dict[Hashable, Effort]()
        self._remember = remember
        self._runs: Counter[Hashable] = Counter()
        self._seconds: dict[Hashable, float] = {}
        self._total_runs, self._total_seconds = 0, 0.0

    def expect(self, seconds: float) -> None:
        """The caller knows that there will be this much work."""
        if seconds >= USUAL.seconds and (self.usual.general or seconds >= 4 * self.usual.seconds):
            self.usual = Effort(min(seconds, PREPARED.seconds))

    def set(self, shapes: Hashable, effort: Effort) -> None:
        if self.special.get(shapes) != effort:
            self.special[shapes] = effort
            if len(self.special) > MOST_SIZES:
                del self.special[min(self.special, key=lambda shapes: self.special[shapes].timed)]
            self._remember(self.usual, self.special)

    def favour(self, shapes: Hashable) -> None:
        """Give a size that comes often a plan of its own."""
        if shapes not in self.special:
            self.set(shapes, Effort(max(self.usual.seconds, USUAL.seconds), fixed=True))

    def of(self, shapes: Hashable, *, may_plan: bool) -> Effort:
        if shapes in self.special:
            return self.special[shapes]
        seconds = self._total_seconds
        ended = seconds >= LONG_SECONDS or (seconds >= SECONDS and self._total_runs >= RUNS)
        if may_plan and ended and self._runs[shapes] >= REPEATS:
            if self._seconds[shapes] >= SHARE * seconds:
                self.favour(shapes)
            elif self.usual.general:
                self.usual = USUAL
                self._remember(self.usual, self.special)
            self._start_period()
        return self.special.get(shapes, self.usual)

    def count(self, shapes: Hashable, seconds: float) -> None:
        """A run that planned nothing took this long."""
        if shapes in self.special:
            return
        if len(self._runs) >= 16 * MOST_SIZES:
            self._start_period()
        self._runs[shapes] += 1
        self._seconds[shapes] = self._seconds.get(shapes, 0) + seconds
        self._total_runs += 1
        self._total_seconds += seconds

    def _start_period(self) -> None:
        self._runs.clear()
        self._seconds.clear()
        self._total_runs, self._total_seconds = 0, 0.0
