"""Times one convolution kernel on this driver, apart from any model."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pixelops.gl.texture import FLOAT16, FLOAT32
from pixelops.gpu.index import ceil_div
from pixelops.gpu.kernels.conv import ConvKernel, ConvProblem
from pixelops.gpu.kernels.library import Trial
from pixelops.gpu.layout import Block, Packed
from pixelops.gpu.lowering import TWICE
from pixelops.gpu.node import Conv, Node, Stored, constant_node, in_order, view_node
from pixelops.gpu.plan import Plan
from pixelops.gpu.planner import make_plan
from pixelops.gpu.pool import Lease, TexturePool
from pixelops.gpu.resources import Resources
from pixelops.gpu.timing import seconds, wake
from pixelops.ops.views import Pad, Slice

LONGEST_TRIAL = 0.01  # seconds for one run; a larger layer is tried on fewer rows


def trial_plan(resources: Resources, p: ConvProblem, kernel: ConvKernel, source: Block | None = None) -> Plan:
    """A padded layer with seeded weights, whose input is stored in blocks like `source`, or like its own."""
    sizes = [(n - 1) * stride + 1 for n, stride in zip((p.height, p.width), p.windows.strides, strict=True)]
    sizes = [ceil_div(size, 1 + p.enlarged) for size in sizes]
    shape, dtype = (p.batch, p.depth * p.group, *sizes), np.dtype(np.float32)
    block = source or (Block() if p.enlarged else kernel.block._replace(slices=1))
    layout = Packed.of(shape, 1, block, resources.context.limits.texture_side)
    x = Node(Stored(layout, FLOAT16 if resources.half else FLOAT32), (), shape, dtype)
    x = view_node(x, TWICE) if p.enlarged else x
    padded = view_node(x, Pad(((0, 0), (0, 0), *(((span - 1) // 2, span // 2) for span in p.windows.spans))))
    w = constant_node(np.random.default_rng(0).random((p.channels, p.depth, *p.windows.size), np.float32))
    y = Node(Conv(p.windows, p.group, 1), [padded, w], (p.batch, p.channels, *p.windows.positions(padded.shape)), dtype)
    # A draw reads the result, as in a model. Bare repeats would overlap, which flatters kernels with few fragments.
    corner = view_node(y, Slice((range(1),) * 4))
    return make_plan(resources, in_order([corner]), [y, corner], (), {y: kernel})


def time_plan(pool: TexturePool, plan: Plan, least: float = 0.003) -> float:
    """The seconds that a plan's steps take, on whatever its textures happen to hold."""
    sources = [Lease(pool, texture) for texture in pool.acquire(plan.inputs)]
    textures, _leases = plan.bind(pool, sources)

    def run() -> None:
        for step in plan.steps:
            step.run(textures)

    return seconds(run, pool.context.gl.finish, least=least, rounds=3, pick=min)


def time_kernels(resources: Resources, pool: TexturePool, trials: Sequence[Trial]) -> list[float]:
    """All are compiled before any is timed, so that the GPU does not doze off in between."""
    shares = [min(1, 16 * math.ceil(p.height * LONGEST_TRIAL / offer.run / 16) / p.height) for p, offer in trials]
    plans = [
        trial_plan(resources, p._replace(height=round(p.height * share)), offer.kernel)
        for (p, offer), share in zip(trials, shares, strict=True)
    ]
    if plans and not resources.context.software:
        wake(lambda: time_plan(pool, plans[0]))
    return [time_plan(pool, plan) / share for plan, share in zip(plans, shares, strict=True)]
