"""The OpenGL objects that moderngl lacks. Like its own, each is deleted once nothing refers to it."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from ctypes import byref, c_uint, c_uint64
from types import SimpleNamespace

from pixelops.gl import raw
from pixelops.gl.context import Context

SYNC_GPU_COMMANDS_COMPLETE, SYNC_FLUSH_COMMANDS, TIMEOUT_EXPIRED, WAIT_FAILED = 0x9117, 1, 0x911B, 0x911D
QUERY_RESULT, QUERY_RESULT_AVAILABLE = 0x8866, 0x8867
PATIENCE = 10**8  # nanoseconds in one wait, after which Python gets to see Ctrl-C
MOST_WAITS = 100


class Owned:
    def __init__(self, context: Context, delete: Callable[[], object]) -> None:
        self.context = context
        # Finalisers run on any thread at any time, so this one only joins moderngl's queue of things to delete.
        self.release = weakref.finalize(self, context.gl.objects.append, SimpleNamespace(release=delete))
        context.own(self)


class Framebuffer(Owned):
    """It is bound once made."""

    def __init__(self, context: Context) -> None:
        name = c_uint()
        context.raw.new_framebuffers(1, byref(name))
        super().__init__(context, functools.partial(context.raw.delete_framebuffers, 1, byref(name)))
        self.bind = functools.partial(context.raw.bind_framebuffer, raw.FRAMEBUFFER, name.value)
        self.bind()

    @property
    def complete(self) -> bool:
        """Whether the driver can draw to it. It must be bound."""
        return self.context.raw.framebuffer_status(raw.FRAMEBUFFER) == raw.FRAMEBUFFER_COMPLETE


class Fence(Owned):
    """A mark after the commands so far. Before OpenGL 3.2 there may be none, and then reading back waits."""

    def __init__(self, context: Context) -> None:
        self.context = context
        usable = context.has_fences and context.checks_results  # on a device that does nothing, it may never pass
        self._sync = context.raw.fence(SYNC_GPU_COMMANDS_COMPLETE, 0) if usable else None
        if self._sync:
            super().__init__(context, functools.partial(context.raw.delete_fence, self._sync))

    def passed(self, *, wait: bool = False) -> bool:
        if not self._sync:
            if wait:
                self.context.gl.finish()
            return True
        for _ in range(MOST_WAITS):
            status = self.context.raw.wait_for_fence(self._sync, SYNC_FLUSH_COMMANDS, PATIENCE * wait)
            if status == WAIT_FAILED:
                self.context.lose()
            if status != TIMEOUT_EXPIRED or not wait:
                return status != TIMEOUT_EXPIRED
        self.context.gl.finish()  # longer than any watchdog allows, so the fence itself may be at fault
        return True


class Stopwatch(Owned):
    """Times commands on the GPU without waiting for them. It takes timestamps, so a host's own timer may be running."""

    def __init__(self, context: Context) -> None:
        self._queries = (c_uint * 2)()
        context.raw.new_queries(2, self._queries)
        super().__init__(context, functools.partial(context.raw.delete_queries, 2, self._queries))

    def start(self) -> None:
        self.context.raw.query_time(self._queries[0], raw.TIMESTAMP)

    def stop(self) -> None:
        self.context.raw.query_time(self._queries[1], raw.TIMESTAMP)

    def seconds(self) -> float | None:
        """None until the GPU has come to the `stop`."""
        if not self._ask(1, QUERY_RESULT_AVAILABLE):
            return None
        return (self._ask(1, QUERY_RESULT) - self._ask(0, QUERY_RESULT)) / 1e9

    def _ask(self, query: int, what: int) -> int:
        answer = c_uint64()
        self.context.raw.query_result(self._queries[query], what, byref(answer))
        return answer.value
