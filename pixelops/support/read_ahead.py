"""Running one stage of a pipeline on threads, ahead of the stage that reads it."""

from __future__ import annotations

import itertools
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = min(max((os.cpu_count() or 1) // 2, 2), 8)  # for decoding, and as many for encoding
WAKING_SECONDS = 0.2  # a thread that waits for a lock may miss a signal, and on Windows always does
PIXELS_AHEAD = 96_000_000  # in one stage; a larger picture has the whole pipeline to itself


def ahead(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    pixels: Callable[[Item], int],
    *,
    threads: int = THREADS,
    most: int = 128,
    prompt: bool = False,
) -> Generator[Result, None, None]:
    """`map`, on threads. `items` is read on the caller's thread, as far as memory and `most` allow.

    A `prompt` stage hands on its results as they come. Any other fills up first, so that its reader never waits.
    """
    pending: deque[tuple[Future[Result], int]] = deque()
    pool = ThreadPoolExecutor(threads, "pixelops")

    def full(coming: int) -> bool:
        return len(pending) >= most or coming + sum(size for _, size in pending) > PIXELS_AHEAD

    try:
        for item in items:
            size = pixels(item)
            while pending and (full(size) or (prompt and pending[0][0].done())):
                yield pending.popleft()[0].result()
            if size > PIXELS_AHEAD:  # the allocator keeps each thread's freed memory apart
                yield function(item)
            else:
                pending.append((pool.submit(function, item), size))
        while pending:
            yield pending.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)


def drawn_ahead(
    items: Iterator[Item], pixels: int, interrupt: Callable[[], object] | None = None
) -> Generator[Item, None, None]:
    """`items`, each of about so many pixels, made on a thread. `interrupt` ends that thread's wait for a pipe."""
    pending: deque[Future[list[Item]]] = deque()
    pool = ThreadPoolExecutor(1, "pixelops")
    try:
        while True:
            while len(pending) < min(PIXELS_AHEAD // pixels, 2 * THREADS + 8) or not pending:
                pending.append(pool.submit(lambda: list(itertools.islice(items, 1))))
            while not wait([pending[0]], WAKING_SECONDS).done:
                pass
            if not (found := pending.popleft().result()):
                return
            yield found[0]
    finally:
        if interrupt:
            interrupt()
        pool.shutdown(cancel_futures=True)
