"""Work that can pause: a generator that yields wherever a job may stop for this frame, and returns the result."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any, TypeVar

Result = TypeVar("Result")

# It resumes once all the draws that it has asked for are issued. If it yields a fence, also once the GPU is past that.
Stages = Generator[Any, None, Result]


def run_through(stages: Stages[Result]) -> Result:
    try:
        while True:
            next(stages)
    except StopIteration as end:
        return end.value
