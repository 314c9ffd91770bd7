"""A plan bound to sizes: a flat list of steps over numbered textures, ready to be replayed."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import moderngl
import numpy as np

from pixelops.gl.programs import Program
from pixelops.gl.texture import BufferTexture, Spec, Texture
from pixelops.gpu.execution.description import Description, PlannedStep, Result
from pixelops.gpu.execution.pool import Lease, TexturePool
from pixelops.gpu.graph.node import Stored
from pixelops.support.sizes import ceil_div

STRIP = 4  # texels. A draw is split only between the blocks of pixels that rasterisers work on.
SUBMISSIONS = frozenset((2, 6, 14, 30, 62))  # steps. Left to itself, a driver keeps the GPU waiting for a full buffer.


def spec_of(stored: Stored) -> Spec:
    return Spec(*stored.layout.extent, stored.format)


class Pass(NamedTuple):
    """One draw. Its viewport may be drawn in parts."""

    calls: list[Callable[[], object]]  # what to set first
    viewport: Sequence[int]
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
class Timing:
    """How long a step took when it was last measured. All sizes share it."""

    seconds: float = 0.0
    work: int = 1  # at the size that took those seconds
    count: int = 0  # of timings of the whole step
    trusted: int = 0  # the work in the last of those


Bindings = tuple[int, list[tuple[int, int]]]  # the layers to attach, or 0 if they are; texture units and textures


@dataclass(slots=True)
class Step:
    """The draws that fill one tensor."""

    planned: PlannedStep
    values: Sequence[Any]  # of the plan's tape
    all_programs: Sequence[Program]
    timing: Timing
    changes: Bindings  # since the step before
    uniforms: list[Callable[[], object]]  # calls that serve every pass
    passes: list[Pass]
    weights: tuple[int, moderngl.Buffer, int, int, tuple[int, ...]] | None  # to copy to the uniform block

    @property
    def label(self) -> str:
        return f"{self.planned.name} {tuple(self.values[slot] for slot in self.planned.shape)}"

    @property
    def programs(self) -> list[Program]:
        return [self.all_programs[uniforms.program] for uniforms in self.planned.uniforms]

    @property
    def multiplies(self) -> int:
        return self.values[self.planned.multiplies]

    @property
    def work(self) -> int:
        return self.values[self.planned.work]

    @property
    def strips(self) -> int:
        return sum(one.strips for one in self.passes)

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

    def run(self, textures: Sequence[Texture], in_a_row: bool = False) -> None:
        """`in_a_row` says that nothing has been bound since the step before."""
        planned = self.planned
        attached, sources = self.changes if in_a_row else (planned.attached, planned.sources)
        if self.weights:
            source, *destination = self.weights
            textures[source].copy_to(*destination)  # type: ignore[arg-type]
        target = textures[planned.target]
        gl = target.context.raw
        if attached:
            target.target(attached)
        if planned.waits:
            gl.texture_barrier()
        for unit, source in sources:
            textures[source].use(unit)
        for call in self.uniforms:
            call()
        for calls, viewport, render in self.passes:
            for call in calls:
                call()
            gl.viewport(*viewport)
            render()


RunStep = Callable[..., None]  # takes a step, and the arguments of its `run`


class Loaded(Protocol):
    """What all the sizes of a plan share."""

    description: Description
    constants: list[Texture | BufferTexture]


@dataclass
class Plan:
    loaded: Loaded
    inputs: list[Spec]
    widths: list[int]  # of the rows in which each input is uploaded
    pooled: list[Spec]
    steps: list[Step]
    results: dict[int, Result]

    def __post_init__(self) -> None:
        self.constants, self.draws = self.loaded.constants, len(self.loaded.description.viewports) // 4
        self.seconds = math.inf  # an estimate, kept by Pace
        self._kept = {result.texture for result in self.results.values()}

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
            texture.write(sources[number], self.widths[number])  # type: ignore[arg-type]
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
        for number, step in enumerate(self.steps):
            if number in SUBMISSIONS:
                pool.context.raw.flush()
            run_step(step, textures, True)
        return self.kept(leases)
