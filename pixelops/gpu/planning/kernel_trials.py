"""Tries one kernel on this driver, apart from any model: how fast is it?"""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence

import numpy as np

from pixelops.gl.texture import FLOAT16, FLOAT32
from pixelops.gpu.execution.pace import TIMINGS, Pace
from pixelops.gpu.execution.plan import Plan, Step
from pixelops.gpu.execution.pool import Lease, TexturePool
from pixelops.gpu.execution.resources import Resources
from pixelops.gpu.execution.timing import seconds, wake
from pixelops.gpu.graph.node import Node, Stored, in_order, view_node
from pixelops.gpu.kernels.chooser import Trial
from pixelops.gpu.kernels.interface import Kernel, Problem
from pixelops.gpu.kernels.library import Offer
from pixelops.gpu.planning.planner import Review, make_plan
from pixelops.gpu.texels.layout import Block, Packed
from pixelops.ops.core.views import Slice
from pixelops.support.tensor import Shape

LONGEST_TRIAL = 0.01  # seconds for one run; a larger layer is tried on fewer rows
FLOAT = np.dtype(np.float32)


def trial_plan(resources: Resources, p: Problem, kernel: Kernel, review: Review | None = None) -> Plan:
    limits = resources.context.limits

    def new_input(shape: Shape, axis: int, block: Block, quad: Block) -> Node:
        layout = Packed.of(shape, axis, block, limits.texture_side, quad, wide=limits.software)
        return Node(Stored(layout, FLOAT16 if resources.half else FLOAT32), (), shape, FLOAT)

    y = kernel.sample(p, new_input)
    if review:
        return make_plan(resources, in_order([y]), [y], (), {y: kernel}, review)
    # A draw reads the result, as in a model. Bare repeats would overlap, which flatters kernels with few fragments.
    corner = view_node(y, Slice((range(1),) * len(y.shape)))
    return make_plan(resources, in_order([corner]), [y, corner], (), {y: kernel})


def time_plan(pace: Pace, pool: TexturePool, plan: Plan, least: float = 0.003) -> float:
    """The seconds that a plan's steps take, on whatever its textures happen to hold."""
    sources = [Lease(pool, texture) for texture in pool.acquire(plan.inputs)]
    textures, _leases = plan.bind(pool, sources)
    for _ in range(TIMINGS):  # trials are sized for a fast GPU, and this may be a slow one
        if not pace.is_brief(plan):
            pace.run(plan.steps, textures, Step.run)
    if not pace.is_brief(plan):
        return plan.seconds

    def run() -> None:
        for step in plan.steps:
            step.run(textures)

    return seconds(run, pool.context.gl.finish, least=least, rounds=3, pick=min)


def time_kernels(resources: Resources, pool: TexturePool, trials: Sequence[Trial]) -> list[float]:
    """All are compiled before any is timed, so that the GPU does not doze off in between."""
    samples = [_sample(p, offer) for p, offer in trials]
    plans = [trial_plan(resources, p, offer.kernel) for (p, _), (_, offer) in zip(samples, trials, strict=True)]
    if plans and not resources.context.software:
        wake(lambda: time_plan(resources.pace, pool, plans[0]))
    times = [time_plan(resources.pace, pool, plan) * factor for plan, (_, factor) in zip(plans, samples, strict=True)]
    if plans:
        pool.clear()
    return times


def _sample(p: Problem, offer: Offer) -> tuple[Problem, float]:
    """A part of the layer that is quick to compile and to run, and how many times longer the whole takes."""
    kernel = offer.kernel
    programs = offer.counts.programs // kernel.counts(kernel.part(p, p.height, sys.maxsize)).programs
    rows = min(p.height, 16 * math.ceil(p.height * LONGEST_TRIAL * programs / offer.run / 16))
    return kernel.part(p, rows, sys.maxsize), programs * p.height / rows
