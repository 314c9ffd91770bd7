"""Measures what a GPU can do at best, and where the time of a run goes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pixelops.gl.context import Context
from pixelops.gl.programs import Program, read_glsl
from pixelops.gl.texture import FLOAT16, FLOAT32, MARGIN, Spec, Texture
from pixelops.gpu.ops import GPUPixelOps
from pixelops.gpu.plan import Step
from pixelops.gpu.timing import seconds

CEILING_FLOPS = 2 * 16 * 16 * 8 * 4  # in one fragment of ceiling.frag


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


def measure_ceilings(ops: GPUPixelOps) -> Ceilings:
    with ops.engine.context as context:
        side = 128 if ops.software else 512
        arithmetic = Program(context, read_glsl("ceiling.frag"))
        if set_addend := arithmetic.setter("C", np.ones(4, np.float32).tobytes()):
            set_addend()
        flops = CEILING_FLOPS * _fragment_rate(context, arithmetic, Spec(side, side, 1, FLOAT32))

        side = min(4 * side, context.limits.texture_side - MARGIN)
        spec = Spec(side, side, 1, FLOAT16 if ops.precision == "fp16" else FLOAT32)
        source = Texture(context, spec)
        source.write(np.random.default_rng(0).random(4 * side * side, np.float32), side)  # zeros would be compressed
        return Ceilings(flops, _fragment_rate(context, Program(context, read_glsl("bandwidth.frag")), spec, source))


def _fragment_rate(context: Context, program: Program, spec: Spec, source: Texture | None = None) -> float:
    target = Texture(context, spec)
    target.target(1)
    if source:
        source.use(0)
    context.raw.viewport(MARGIN, MARGIN, spec.width, spec.height)
    return spec.width * spec.height / seconds(program.draw, context.gl.finish, pick=min)


def time_steps(ops: GPUPixelOps, work: Callable[[], object], *, least: float = 0.002) -> list[StepTime]:
    """Do `work` once, and time each of its steps alone, on its real data, in batches of `least` seconds."""
    engine, times = ops.engine, []
    run_step = engine.run_step

    def timed(step: Step, textures: Sequence[Texture]) -> None:
        took = seconds(lambda: run_step(step, textures), engine.context.gl.finish, least=least, rounds=3, pick=min)
        times.append(StepTime(step.label, len(step.passes), step.multiplies, took))

    engine.run_step = timed
    try:
        work()
        ops.finish()
    finally:
        engine.run_step = run_step
    return times


def step_lines(steps: Sequence[StepTime], ceilings: Ceilings) -> Iterator[str]:
    total = sum(step.seconds for step in steps)
    yield f"{'ms':>9} {'of all':>6} {'draws':>5} {'ms/draw':>8} {'GFLOP/s':>8} {'ceiling':>7}  step [kernel]"
    for step in steps:
        took = step.seconds * 1e3
        rate = f"{step.flops / 1e9:8.1f} {step.flops / ceilings.flops:7.0%}" if step.multiplies else ""
        yield f"{took:9.3f} {step.seconds / total:6.1%} {step.draws:5} {took / step.draws:8.3f} {rate:16}  {step.label}"
