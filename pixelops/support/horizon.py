"""For how many seconds in all a new plan is expected to run, which says how much compiling it is worth."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

PREPARED = 150.0
LONG_JOB = 30.0

HORIZON: ContextVar[float] = ContextVar("horizon", default=0.0)


@contextmanager
def expecting(seconds: float) -> Iterator[None]:
    token = HORIZON.set(min(seconds, PREPARED))
    try:
        yield
    finally:
        HORIZON.reset(token)
