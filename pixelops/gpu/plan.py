"""A plan: a flat list of steps over numbered textures, ready to be replayed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import moderngl
import numpy as np

from pixelops.gl.texture import Spec, Texture
from pixelops.gpu.layout import Viewport
from pixelops.gpu.node import Stored
from pixelops.gpu.pool import Lease, TexturePool


def spec_of(stored: Stored) -> Spec:
    return Spec(*stored.layout.extent, stored.format)


class Pass(NamedTuple):
    """One draw. Its viewport may be drawn in parts."""

    calls: list[Callable[[], object]]  # what to set first
    viewport: Viewport
    render: Callable[[], object]


@dataclass
class Step:
    """The draws that fill one tensor."""

    label: str
    multiplies: int
    target: int
    layers: int
    sources: list[tuple[int, int]]  # texture unit and texture
    uniforms: list[Callable[[], object]]  # calls that serve every pass
    passes: list[Pass]
    weights: tuple[int, moderngl.Buffer, int, int] | None = None  # a texture to copy to the uniform block, and its size

    def run(self, textures: Sequence[Texture]) -> None:
        if self.weights:
            source, *destination = self.weights
            textures[source].copy_to(*destination)  # type: ignore[arg-type]
        target = textures[self.target]
        target.target(self.layers)
        for unit, source in self.sources:
            textures[source].use(unit)
        for call in self.uniforms:
            call()
        for calls, viewport, render in self.passes:
            for call in calls:
                call()
            target.context.raw.viewport(*viewport)
            render()


class Result(NamedTuple):
    stored: Stored
    texture: int
    wide: bool


@dataclass
class Plan:
    """Textures are numbered in the order: inputs, constants, those from the pool."""

    inputs: list[Spec]
    constants: list[Texture]
    pooled: list[Spec]
    steps: list[Step]
    results: dict[int, Result]  # by the node's place in the graph

    def __post_init__(self) -> None:
        self.draws = sum(len(step.passes) for step in self.steps)
        self._kept = {result.texture for result in self.results.values()}

    @property
    def memory(self) -> int:
        """Bytes of texture."""
        return sum(spec.bytes for spec in (*self.inputs, *self.pooled, *(texture.spec for texture in self.constants)))

    def run(
        self,
        pool: TexturePool,
        sources: Sequence[Lease | np.ndarray],
        run_step: Callable[[Step, Sequence[Texture]], None] = Step.run,
    ) -> dict[int, Lease]:
        """Issue every draw, and give the result textures by their numbers. The context must be current."""
        arrays = [number for number, source in enumerate(sources) if not isinstance(source, Lease)]
        borrowed = pool.acquire(self.pooled + [self.inputs[number] for number in arrays])
        try:
            textures: list = [getattr(source, "texture", None) for source in sources]
            for number, texture in zip(arrays, borrowed[len(self.pooled) :], strict=True):
                texture.write(sources[number], self.inputs[number].width)  # type: ignore[arg-type]
                textures[number] = texture
            textures += self.constants + borrowed
            for step in self.steps:
                run_step(step, textures)
            kept = [textures[number] for number in self._kept]
            borrowed = [texture for texture in borrowed if texture not in kept]
            return {number: Lease(pool, textures[number]) for number in self._kept}
        finally:
            pool.release(borrowed)
