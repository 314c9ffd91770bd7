"""Times one convolution kernel on this driver, apart from any model."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pixelops.gl.texture import FLOAT16, FLOAT32, Texture
from pixelops.gpu.kernels.conv import ConvKernel, ConvProblem
from pixelops.gpu.layout import Block, Packed
from pixelops.gpu.node import Conv, Node, Stored, constant_node, in_order, view_node
from pixelops.gpu.plan import Plan, Step
from pixelops.gpu.planner import make_plan
from pixelops.gpu.pool import Lease, TexturePool
from pixelops.gpu.resources import Resources
from pixelops.gpu.timing import seconds
from pixelops.ops.views import Pad

LONGEST_TRIAL = 0.01  # seconds for one run; a larger layer is tried on fewer rows


def trial_plan(resources: Resources, p: ConvProblem, kernel: ConvKernel, source: Block | None = None) -> Plan:
    """A padded layer with seeded weights, whose input is stored in blocks like `source`, or like its own."""
    sizes = [(n - 1) * stride + 1 for n, stride in zip((p.height, p.width), p.windows.strides, strict=True)]
    shape, dtype = (p.batch, p.depth * p.group, *sizes), np.dtype(np.float32)
    block = source or kernel.block._replace(slices=1)
    layout = Packed.of(shape, 1, block, resources.context.limits.texture_side)
    x = Node(Stored(layout, FLOAT16 if resources.half else FLOAT32), (), shape, dtype)
    padded = view_node(x, Pad(((0, 0), (0, 0), *(((span - 1) // 2, span // 2) for span in p.windows.spans))))
    w = constant_node(np.random.default_rng(0).random((p.channels, p.depth, *p.windows.size), np.float32))
    y = Node(Conv(p.windows, p.group), [padded, w], (p.batch, p.channels, p.height, p.width), dtype)
    return make_plan(resources, in_order([y]), [y], (), {y: kernel})


def time_plan(pool: TexturePool, plan: Plan, least: float = 0.003) -> list[float]:
    """The seconds that each step takes, on whatever its textures happen to hold."""
    times = []

    def run_step(step: Step, textures: Sequence[Texture]) -> None:
        times.append(seconds(lambda: step.run(textures), pool.context.gl.finish, least=least, rounds=3, pick=min))

    plan.run(pool, [Lease(pool, texture) for texture in pool.acquire(plan.inputs)], run_step)
    return times


def time_kernel(resources: Resources, pool: TexturePool, p: ConvProblem, kernel: ConvKernel, estimate: float) -> float:
    rows = min(p.height, 16 * math.ceil(p.height * LONGEST_TRIAL / estimate / 16))
    return sum(time_plan(pool, trial_plan(resources, p._replace(height=rows), kernel))) * p.height / rows
