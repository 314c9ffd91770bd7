"""Work that can pause: a generator that yields wherever a job may stop for this frame, and returns the result."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

Result = TypeVar("Result")

# It resumes once all the draws that it has asked for are issued. If it yields a fence, also once the GPU is past that.
Stages = Generator[Any, None, Result]

_finished: ContextVar[Iterator[Any] | None] = ContextVar("finished_stages", default=None)


class _Paused(BaseException):
    """Carries stages out of a plain function."""


def run_through(stages: Stages[Result]) -> Result:
    try:
        while True:
            next(stages)
    except StopIteration as end:
        return end.value


def complete(stages: Stages[Result]) -> Result:
    """Like `run_through`, but inside `resumable` the pauses are kept."""
    finished = _finished.get()
    if finished is None:
        return run_through(stages)
    for result in finished:
        return result
    raise _Paused(stages)


def resumable(function: Callable[[], Result]) -> Stages[Result]:
    """Stages for a plain function with no side effects, which pause inside each of its calls of `complete`.

    The function is left at such a call, and starts again with the results so far once that one is known.
    """
    results: list[Any] = []
    while True:
        token = _finished.set(iter(results))
        try:
            return function()
        except _Paused as paused:
            (stages,) = paused.args
        finally:
            _finished.reset(token)
        results.append((yield from stages))
