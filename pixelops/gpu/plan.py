"""A plan: a flat list of steps over numbered textures, ready to be replayed."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import moderngl
import numpy as np

from pixelops.gl.programs import Program
from pixelops.gl.texture import BufferTexture, Spec, Texture
from pixelops.gpu.index import ceil_div
from pixelops.gpu.layout import Viewport
from pixelops.gpu.node import Stored
from pixelops.gpu.pool import Lease, TexturePool

STRIP = 4  # texels. A draw is split only between the blocks of pixels that rasterisers work on.
SUBMISSIONS = frozenset((2, 6, 14, 30, 62))  # steps. Left to itself, a driver keeps the GPU waiting for a full buffer.
TEXEL_MULTIPLIES = 100  # what fetching and storing one texel is worth


def spec_of(stored: Stored) -> Spec:
    return Spec(*stored.layout.extent, stored.format)


class Pass(NamedTuple):
    """One draw. Its viewport may be drawn in parts."""

    calls: list[Callable[[], object]]  # what to set first
    viewport: Viewport
    render: Callable[[], object]

    @property
    def strips(self) -> int:
        return ceil_div(max(self.viewport[2:]), STRIP)

    def part(self, first: int, end: int) -> Pass:
        """Some of the strips, which lie across the longer side."""
        x, y, width, height = self.viewport
        start, stop = max(first, 0) * STRIP, min(end * STRIP, max(width, height))
        wide = width > height
        return self._replace(
            viewport=(x + start, y, stop - start, height) if wide else (x, y + start, width, stop - start)
        )


@dataclass
class Step:
    """The draws that fill one tensor."""

    label: str
    multiplies: int
    target: int
    layers: int
    attached: int  # layers: more than its own to keep the framebuffer of the steps beside it, 0 if that is bound
    sources: list[tuple[int, int]]  # texture unit and texture
    uniforms: list[Callable[[], object]]  # calls that serve every pass
    passes: list[Pass]
    weights: tuple[int, moderngl.Buffer, int, int, tuple[int, int]] | None = None  # to copy to the uniform block
    reads: int = 1  # about how many, for each texel, apart from a kernel's
    programs: Sequence[Program] = ()  # held so that other plans find them
    seconds: float = 0.0  # as they were last measured
    timings: int = 0
    waits: bool = False  # for the draws before it, which the driver cannot know that it depends on

    @functools.cached_property
    def strips(self) -> int:
        return sum(one.strips for one in self.passes)

    @property
    def fragments(self) -> int:
        return sum(width * height for _, (_, _, width, height), _ in self.passes)

    @functools.cached_property
    def work(self) -> int:
        """In multiplies, or what is worth as much."""
        return self.multiplies + TEXEL_MULTIPLIES * self.reads * self.layers * self.fragments

    def part(self, first: int, end: int) -> Step:
        """The step that draws only these strips, counted through all the passes."""
        if end - first == self.strips:
            return self
        passes = []
        for one in self.passes:
            if first < one.strips and end > 0:
                passes.append(one.part(first, end))
            first, end = first - one.strips, end - one.strips
        return replace(self, passes=passes)

    def run(self, textures: Sequence[Texture]) -> None:
        if self.weights:
            source, *destination = self.weights
            textures[source].copy_to(*destination)  # type: ignore[arg-type]
        target = textures[self.target]
        gl = target.context.raw
        if self.attached:
            target.target(self.attached)
        if self.waits:
            gl.texture_barrier()
        for unit, source in self.sources:
            textures[source].use(unit)
        for call in self.uniforms:
            call()
        for calls, viewport, render in self.passes:
            for call in calls:
                call()
            gl.viewport(*viewport)
            render()


RunStep = Callable[[Step, Sequence[Texture]], None]


class Result(NamedTuple):
    stored: Stored
    texture: int
    wide: bool


@dataclass
class Plan:
    """Textures are numbered in the order: inputs, constants, those from the pool."""

    inputs: list[Spec]
    constants: list[Texture | BufferTexture]
    pooled: list[Spec]
    steps: list[Step]
    results: dict[int, Result]  # by the node's place in the graph

    def __post_init__(self) -> None:
        self.draws = sum(len(step.passes) for step in self.steps)
        self.seconds = math.inf  # an estimate, kept by Pace
        self._kept = {result.texture for result in self.results.values()}

    @functools.cached_property
    def _in_a_row(self) -> list[Step]:
        """The steps, less the binding of what the earlier ones leave bound."""
        steps, units, framebuffer = [], dict[int, int](), None
        for step in self.steps:
            bound = framebuffer == (step.target, step.attached) and not step.weights
            sources = [(unit, source) for unit, source in step.sources if units.get(unit) != source]
            steps.append(replace(step, sources=sources, attached=0 if bound else step.attached))
            units.update(sources)
            framebuffer = step.target, step.attached
        return steps

    @property
    def memory(self) -> int:
        """Bytes of texture."""
        return sum(item.bytes for item in (*self.inputs, *self.pooled, *self.constants))

    def bind(self, pool: TexturePool, sources: Sequence[Lease | np.ndarray]) -> tuple[list[Texture], list[Lease]]:
        """The textures for one run, with arrays uploaded, and the leases of those borrowed, the pooled ones first."""
        arrays = [number for number, source in enumerate(sources) if not isinstance(source, Lease)]
        borrowed = pool.acquire(self.pooled + [self.inputs[number] for number in arrays])
        leases = [Lease(pool, texture) for texture in borrowed]
        textures: list = [getattr(source, "texture", None) for source in sources]
        for number, texture in zip(arrays, borrowed[len(self.pooled) :], strict=True):
            texture.write(sources[number], self.inputs[number].width)  # type: ignore[arg-type]
            textures[number] = texture
        return textures + self.constants + borrowed, leases

    def kept(self, leases: Sequence[Lease]) -> dict[int, Lease]:
        """The results among the leases from `bind`, by their textures' numbers."""
        first = len(self.inputs) + len(self.constants)
        return {number: leases[number - first] for number in self._kept}

    def run(
        self,
        pool: TexturePool,
        sources: Sequence[Lease | np.ndarray],
        run_step: RunStep = Step.run,
    ) -> dict[int, Lease]:
        """Issue every draw, and give the result textures by their numbers. The context must be current."""
        textures, leases = self.bind(pool, sources)
        for number, step in enumerate(self._in_a_row):
            if number in SUBMISSIONS:
                pool.context.raw.flush()
            run_step(step, textures)
        return self.kept(leases)
