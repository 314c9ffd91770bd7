"""Measures what a GPU can do at best, and where the time of a run goes."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from pixelops.gl.compilations import Compilations
from pixelops.gl.context import Context
from pixelops.gl.opening import open_context
from pixelops.gl.programs import Program, read_glsl
from pixelops.gl.texture import FLOAT16, FLOAT32, MARGIN, Spec, Texture
from pixelops.gpu.execution.plan import Step
from pixelops.gpu.execution.pool import TexturePool
from pixelops.gpu.execution.timing import seconds, wake
from pixelops.gpu.ops import GPUPixelOps
from pixelops.runtime.replay import Replayer
from pixelops.runtime.session import InferenceSession

CEILING_FLOPS = 2 * 16 * 16 * 8 * 4  # in one fragment of ceiling.frag
AWAKE = 0.9  # of the ceiling


class Ceilings(NamedTuple):
    flops: float  # a second
    texels: float  # copied a second, in the storage format of the ops


class StepTime(NamedTuple):
    """The draws that fill one tensor."""

    label: str
    draws: int
    multiplies: int
    seconds: float

    @property
    def kernel(self) -> str | None:
        """The library's choice, where there was one to make."""
        match = re.search(r"\[(.*)\]", self.label)
        return match[1] if match else None

    @property
    def flops(self) -> float:
        return 2 * self.multiplies / self.seconds


class Meter:
    """Measures a GPU's ceilings, and brings its clocks up before a timing."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.flops: float | None = None  # when awake
        self._side = 256 if context.software else 512
        with context:
            self._program = Program(context, read_glsl("ceiling.frag"))
            self._target = Texture(context, Spec(self._side, self._side, 1, FLOAT32))
            self._program.write("C", np.ones(4, np.float32).tobytes())

    def wake(self) -> None:
        """A GPU that has been idle, as it is while compiling, runs several times slower for a while."""
        if self.context.software or (self.flops and any(self._compute() > AWAKE * self.flops for _ in range(2))):
            return
        wake(self._compute)
        self.flops = self.flops or max(self._compute() for _ in range(3))

    def ceilings(self, precision: str) -> Ceilings:
        with self.context as context:
            side = min(4 * self._side, context.limits.texture_side - MARGIN)
            spec = Spec(side, side, 1, FLOAT16 if precision == "fp16" else FLOAT32)
            copy = Program(context, read_glsl("bandwidth.frag"))
            source, target = Texture(context, spec), Texture(context, spec)
            source.write(np.random.default_rng(0).random(4 * side**2, np.float32), side)  # zeros would be compressed
            self.wake()
            self._aim(self._target)
            flops = CEILING_FLOPS * self._side**2 / seconds(self._program.draw, context.gl.finish, pick=min)
            self._aim(target)
            source.use(0)
            return Ceilings(flops, side**2 / seconds(copy.draw, context.gl.finish, pick=min))

    def _aim(self, target: Texture) -> None:
        target.target(1)
        self.context.raw.viewport(MARGIN, MARGIN, target.spec.width, target.spec.height)

    def _compute(self) -> float:
        """Draw the ceiling shader once, and give its rate."""
        with self.context as context:
            self._aim(self._target)
            start = time.perf_counter()
            self._program.draw()
            context.gl.finish()
            return CEILING_FLOPS * self._side**2 / (time.perf_counter() - start)


@contextmanager
def compiling_only(precision: str) -> Iterator[tuple[GPUPixelOps, Compilations]]:
    """Ops that check no result, and so work on a device that draws nothing, and the log of what they compile."""
    context = open_context()
    try:
        context.checks_results = False
        context.was_reset = lambda: 0  # a device that does nothing may report anything, as Adreno's stand-in does
        with context:
            context.compilations = context.new_compilations()
        yield GPUPixelOps(precision=precision, pool=TexturePool(context)), context.compilations
    finally:
        context.close()


def as_if_repeated(session: InferenceSession, feeds: Mapping[str, Any]) -> None:
    """Go straight to the plan that a few seconds of runs on these feeds would earn, which is the one to time."""
    accepted = session._accept(feeds, copy=False)
    for to_host in (True, False):
        if isinstance(runner := session._runner(None, accepted, to_host), Replayer):
            runner.favour(accepted)


@contextmanager
def steps_of(ops: GPUPixelOps) -> Iterator[list[Step]]:
    """Collects the steps that run."""
    steps: list[Step] = []
    with _after_each_step(ops, lambda step, _: steps.append(step)):
        yield steps


@contextmanager
def _after_each_step(ops: GPUPixelOps, note: Callable[[Step, Callable[[], None]], object]) -> Iterator[None]:
    """`note` gets the step, and a call that runs it again."""
    run_step = ops.engine.run_step

    def noted(step: Step, textures: Sequence[Texture], _in_a_row: bool) -> None:
        run_step(step, textures)
        note(step, lambda: run_step(step, textures))

    ops.engine.run_step = noted
    try:
        yield
    finally:
        ops.engine.run_step = run_step


def time_steps(ops: GPUPixelOps, work: Callable[[], object]) -> list[StepTime]:
    """Do `work` once, and time each of its steps alone, on its real data."""
    times = []

    def note(step: Step, again: Callable[[], None]) -> None:
        took = seconds(again, ops.engine.context.gl.finish, least=0.002, rounds=3, pick=min)
        times.append(StepTime(step.label, len(step.passes), step.multiplies, took))

    with _after_each_step(ops, note):
        work()
        ops.finish()
    return times


def step_lines(steps: Sequence[StepTime], ceilings: Ceilings) -> Iterator[str]:
    total = sum(step.seconds for step in steps)
    yield f"{'ms':>9} {'of all':>6} {'draws':>5} {'ms/draw':>8} {'GFLOP/s':>8} {'ceiling':>7}  step [kernel]"
    for step in steps:
        took = step.seconds * 1e3
        rate = f"{step.flops / 1e9:8.1f} {step.flops / ceilings.flops:7.0%}" if step.multiplies else ""
        yield f"{took:9.3f} {step.seconds / total:6.1%} {step.draws:5} {took / step.draws:8.3f} {rate:16}  {step.label}"
