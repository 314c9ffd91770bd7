"""Jobs: one piece of work, spread over frames."""

from __future__ import annotations

import contextvars
import math
import time
from contextlib import nullcontext
from numbers import Real
from typing import TYPE_CHECKING, Generic, cast

from pixelops.support.errors import InputError
from pixelops.support.stages import Result, Stages

if TYPE_CHECKING:
    from pixelops.cpu.ops import CPUOps
    from pixelops.gl.objects import Fence
    from pixelops.gpu.ops import GPUPixelOps


class Job(Generic[Result]):
    """Made by `session.start` and `Filter.start`. Call `step` once a frame until it gives True, then `result`."""

    def __init__(self, ops: CPUOps, stages: Stages[Result]) -> None:
        self.done = False
        self._stages: Stages[Result] | None = stages
        self._variables = contextvars.copy_context()  # such as a strict session's listener
        self._engine = cast("GPUPixelOps", ops).engine if ops.device_type == "gpu" else None
        self._backlog = self._engine.new_backlog() if self._engine else None
        self._fence: Fence | None = None
        self._failure: BaseException | None = None

    def step(self, budget_ms: float = 4.0) -> bool:
        """Do about `budget_ms` of the work, and always a little. True once it is all done."""
        if not isinstance(budget_ms, Real) or not budget_ms >= 0:
            raise InputError(f"budget_ms is a number of milliseconds, zero or more, not {budget_ms!r}.")
        if self._failure:
            raise self._failure
        if not self.done:
            # A context that is not current raises here, which leaves the job able to go on.
            with self._engine.collecting(self._backlog) if self._engine and self._backlog else nullcontext():
                try:
                    self.done = self._advance(budget_ms / 1000)
                except BaseException as error:
                    self._abandon(error)
                    raise
        return self.done

    def result(self) -> Result:
        """The result. Whatever work is left is done now."""
        self.step(math.inf)
        return self._result

    def cancel(self) -> None:
        """Drop the work that is left, and the memory that it holds. A job that is done keeps its result."""
        if not self.done and not self._failure:
            self._abandon(InputError("This job was cancelled, so it has no result. Start another."))

    def _advance(self, budget: float) -> bool:
        backlog, deadline = self._backlog, time.perf_counter() + budget
        while backlog is None or backlog.issue(budget, deadline):
            if self._stages is None:
                return True
            if self._fence and not self._fence.passed(wait=budget == math.inf):
                break
            try:
                self._fence = self._variables.run(next, self._stages)
            except StopIteration as end:
                self._result, self._stages, self._fence = end.value, None, None
            if self._stages and time.perf_counter() > deadline:
                break
        return False

    def _abandon(self, failure: BaseException) -> None:
        self._failure, self._stages, self._fence, self._backlog = failure, None, None, None
