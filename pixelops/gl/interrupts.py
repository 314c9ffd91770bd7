"""Ctrl-C raises KeyboardInterrupt in whatever Python code runs next. Two places cannot bear that."""

from __future__ import annotations

import functools
import signal
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def held_signals() -> Iterator[None]:
    """Put signals off until the block ends. C code that calls Python may crash if that raises."""
    held: list[int] = []
    try:
        with ExitStack() as handlers:
            for number in signal.valid_signals() if threading.current_thread() is threading.main_thread() else ():
                if callable(handler := signal.getsignal(number)):
                    handlers.callback(signal.signal, number, handler)
                    signal.signal(number, lambda number, _: held.append(number))
            yield
    finally:
        for caught in held:
            signal.raise_signal(caught)


class SureExit:
    """Decorates an `__exit__`, which Ctrl-C can stop before its first line, where no `try` reaches.

    A `with` statement fetches `__exit__` before it calls `__enter__`, and drops it once the block is over. If the call
    has not returned by then, `unwind` gets the depth that the manager's `depth` gave at the start.
    """

    def __init__(self, method: Callable[..., None]) -> None:
        self._method = method

    def __get__(self, manager: Any, owner: object = None) -> Callable[..., None]:
        if manager is None:
            return self._method
        watch: list[object] = []
        call, depth = functools.partial(self._run, manager, watch), manager.depth()

        def dropped(_: object) -> None:
            watch.clear()
            manager.unwind(depth)

        watch.append(weakref.ref(call, dropped))
        return call

    def _run(self, manager: Any, watch: list[object], *failure: object) -> None:
        self._method(manager, *failure)
        watch.clear()
