"""Keeps textures for reuse: allocating one costs far more than a draw."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from pixelops.gl.context import Context
from pixelops.gl.texture import Spec, Texture, Witness
from pixelops.gl.transfers import check_transfers

IDLE_BYTES = 128 * 2**20  # kept at the least; more if a plan needs more
IDLE_SIZES = 256


class TexturePool:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._idle: dict[Spec, list[Texture]] = {}  # the least recently used first
        self._returned: deque[Texture] = deque()
        # A tensor in a reference cycle would otherwise take its texture along: finalised, and then returned for reuse.
        self._lent: set[Texture] = set()
        with context:
            check_transfers(context)
            self.witness = Witness(context)
            context.memory.pools.add(self)

    def acquire(self, specs: Sequence[Spec]) -> list[Texture]:
        """A texture with at least the room of each spec, holding anything. The context must be current."""
        while self._returned:
            texture = self._returned.popleft()
            self._lent.discard(texture)
            self._idle[texture.spec] = [*self._idle.pop(texture.spec, ()), texture]
        found = [self._take(spec) for spec in specs]
        if None in found:
            found = [texture or self._take_larger(spec) for texture, spec in zip(found, specs, strict=True)]
        if None in found:
            self._evict(max(IDLE_BYTES, sum(spec.bytes for spec in specs)))
            missing = sum(spec.bytes for texture, spec in zip(found, specs, strict=True) if not texture)
            if not self.context.memory.has_room(missing):
                found = [None] * len(specs)  # some may be larger than they need be
                self.context.memory.make_room(sum(spec.bytes for spec in specs))
        textures = [texture or Texture(self.context, spec) for texture, spec in zip(found, specs, strict=True)]
        self._lent.update(textures)
        return textures

    def lease(self, spec: Spec) -> Lease:
        """One texture, for as long as something refers to the lease."""
        return Lease(self, *self.acquire([spec]))

    def release(self, textures: Iterable[Texture]) -> None:
        """Safe on any thread, and in a finaliser."""
        self._returned.extend(textures)

    def clear(self) -> None:
        while self._returned:
            self._lent.discard(self._returned.popleft())
        self._idle.clear()

    def _take(self, spec: Spec) -> Texture | None:
        textures = self._idle.get(spec)
        if not textures:
            return None
        if len(textures) == 1:
            del self._idle[spec]
        return textures.pop()

    def _take_larger(self, spec: Spec) -> Texture | None:
        roomy = [idle for idle in self._idle if idle.holds(spec) and idle.bytes <= 2 * spec.bytes]
        return self._take(min(roomy, key=lambda idle: idle.bytes)) if roomy else None

    def _evict(self, keep_bytes: int) -> None:
        idle = sum(spec.bytes * len(textures) for spec, textures in self._idle.items())
        while idle > keep_bytes or len(self._idle) > IDLE_SIZES:
            oldest = next(iter(self._idle))
            idle -= oldest.bytes * len(self._idle.pop(oldest))
        self.context.gl.gc()


class Lease:
    """A tensor's hold on a texture, which goes back to the pool when nothing refers to it."""

    __slots__ = ("fetched", "pool", "texture")

    def __init__(self, pool: TexturePool, texture: Texture) -> None:
        self.pool, self.texture = pool, texture
        self.fetched: np.ndarray | None = None  # the values, if a job has read them back ahead of need

    def __del__(self) -> None:
        self.pool.release([self.texture])
