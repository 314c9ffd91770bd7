"""Tries one convolution kernel on this driver, apart from any model: how fast is it?"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pixelops.gl.texture import FLOAT16, FLOAT32
from pixelops.gpu.kernels.choice import Trial
from pixelops.gpu.kernels.conv import ConvKernel, ConvProblem
from pixelops.gpu.kernels.library import Offer
from pixelops.gpu.layout import SINGLE, Packed
from pixelops.gpu.lowering import TWICE
from pixelops.gpu.node import Conv, Node, Stored, constant_node, in_order, view_node
from pixelops.gpu.pace import TIMINGS, Pace
from pixelops.gpu.plan import Plan, Step
from pixelops.gpu.planner import Review, make_plan
from pixelops.gpu.pool import Lease, TexturePool
from pixelops.gpu.resources import Resources
from pixelops.gpu.timing import seconds, wake
from pixelops.ops.core.views import Pad, Slice
from pixelops.support.sizes import ceil_div

LONGEST_TRIAL = 0.01  # seconds for one run; a larger layer is tried on fewer rows
FLOAT = np.dtype(np.float32)


def trial_plan(resources: Resources, p: ConvProblem, kernel: ConvKernel, review: Review | None = None) -> Plan:
    """A layer with seeded weights, whose input is stored as the kernel likes it."""
    pads = [((span - 1) // 2, span // 2) if p.guarded or p.enlarged else (0, 0) for span in p.windows.spans]
    axes = zip((p.height, p.width), p.windows.strides, p.windows.spans, pads, strict=True)
    sizes = [(count - 1) * stride + span - sum(pad) for count, stride, span, pad in axes]
    shape = (p.batch, p.depth * p.group, *(ceil_div(size, 1 + p.enlarged) for size in sizes))
    block, quad = (SINGLE, SINGLE) if p.enlarged else kernel.source
    limits = resources.context.limits
    layout = Packed.of(shape, 1, block, limits.texture_side, quad, wide=limits.software)
    x = Node(Stored(layout, FLOAT16 if resources.half else FLOAT32), (), shape, FLOAT)
    x = view_node(x, TWICE) if p.enlarged else x
    x = view_node(x, Pad(((0, 0), (0, 0), *pads)))
    w = constant_node(np.random.default_rng(0).random((p.channels, p.depth, *p.windows.size), FLOAT) - 0.5)
    y = Node(Conv(p.windows, p.group, 1), [x, w], (p.batch, p.channels, *p.windows.positions(x.shape)), FLOAT)
    if review:
        return make_plan(resources, in_order([y]), [y], (), {y: kernel}, review)
    # A draw reads the result, as in a model. Bare repeats would overlap, which flatters kernels with few fragments.
    corner = view_node(y, Slice((range(1),) * 4))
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


def _sample(p: ConvProblem, offer: Offer) -> tuple[ConvProblem, float]:
    """A part of the layer that is quick to compile and to run, and how many times longer the whole takes."""
    programs = offer.counts.programs if p.group == 1 else 1
    rows = min(p.height, 16 * math.ceil(p.height * LONGEST_TRIAL * programs / offer.run / 16))
    return part_of(p, offer.kernel, rows, p.width), programs * p.height / rows


def part_of(p: ConvProblem, kernel: ConvKernel, height: int, width: int) -> ConvProblem:
    """The layer at no more than this size, and with no more channels than one of the kernel's programs draws."""
    channels = min(p.channels, 4 * kernel.block.slices) if kernel.unrolled and p.group == 1 else p.channels
    return p._replace(channels=channels, height=min(p.height, height), width=min(p.width, width))
