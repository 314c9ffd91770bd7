"""Counts GPU memory and holds it to a limit. Past theirs, drivers swap, hang the desktop, or kill the process."""

from __future__ import annotations

import gc
import math
import os
import sys
import weakref
from types import SimpleNamespace
from typing import Any, Protocol

import moderngl

from pixelops.gl import raw
from pixelops.gl.families import NVIDIA
from pixelops.gl.limits import Limits
from pixelops.support.errors import DeviceMemoryError, InputError

DEDICATED_KILOBYTES, REACHABLE_KILOBYTES = 0x9047, 0x9048
PLAUSIBLE_BYTES = range(2**24, 2**39)
LARGEST_RESERVE = 2**31  # what the firmware sets aside for an integrated GPU, which reports that as its own memory
DEDICATED_SHARE, SHARED_SHARE = 0.75, 0.5
UNKNOWN_BYTES = 2 * 10**9


class Cache(Protocol):
    def clear(self) -> None: ...


def default_limit(gl: raw.Raw, extensions: set[str], limits: Limits) -> float:
    """Bytes. A GPU that reports no memory of its own mostly shares the machine's."""
    if setting := os.environ.get("PIXELOPS_MEMORY"):
        return checked_limit(setting, "PIXELOPS_MEMORY")
    if limits.software or "GL_NVX_gpu_memory_info" not in extensions:
        return _shared_limit()
    own, reachable = (1024 * gl.integer(name) for name in (DEDICATED_KILOBYTES, REACHABLE_KILOBYTES))
    if own not in PLAUSIBLE_BYTES:
        return _shared_limit()
    if limits.family is NVIDIA or (own > LARGEST_RESERVE and not limits.family.tiler):
        return DEDICATED_SHARE * own
    if reachable in PLAUSIBLE_BYTES and reachable > own:
        return max(DEDICATED_SHARE * own, min(DEDICATED_SHARE * reachable, _shared_limit()))
    return min(DEDICATED_SHARE * own, _shared_limit())


def _shared_limit() -> float:
    if sys.platform == "win32":
        return UNKNOWN_BYTES
    return SHARED_SHARE * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def checked_limit(megabytes: Any, name: str) -> float:
    try:
        limit = float(megabytes) * 1e6
    except (TypeError, ValueError):
        limit = math.nan
    if not 0 < limit < math.inf:
        raise InputError(f"{name} is a number of megabytes above zero, not {megabytes!r}.")
    return limit


class Memory:
    """The bytes in one context's textures and weight buffers. The context must be current."""

    def __init__(self, gl: moderngl.Context, limit: float) -> None:
        self.limit, self.used = limit, 0
        # What may be cleared to make room, in this order.
        self.pools: weakref.WeakSet[Cache] = weakref.WeakSet()
        self.plans: weakref.WeakSet[Cache] = weakref.WeakSet()
        self._gl = gl

    def has_room(self, size: int) -> bool:
        self._gl.gc()
        return self.used + size <= self.limit

    def make_room(self, size: int) -> None:
        if self.has_room(size):
            return
        self._clear(*self.pools)
        if size <= self.limit and not self.has_room(size):
            self._clear(*self.plans)
            gc.collect()
            self._clear(*self.pools)
        if not self.has_room(size):
            raise DeviceMemoryError(
                f"This needs at least {(self.used + size) / 1e6:,.1f} MB of GPU memory, and the limit is "
                f"{self.limit / 1e6:,.1f} MB. Use a smaller input or fp16, or raise PIXELOPS_MEMORY."
            )

    def claim(self, owner: object, size: int) -> None:
        """Count `size` bytes for as long as `owner` lives."""
        self.make_room(size)
        self.used += size
        # Finalisers run on any thread, so the count falls only when moderngl empties its queue of things to delete.
        weakref.finalize(owner, self._gl.objects.append, SimpleNamespace(release=lambda: self._free(size)))

    def _free(self, size: int) -> None:
        self.used -= size

    @staticmethod
    def _clear(*caches: Cache) -> None:
        for cache in caches:
            cache.clear()
