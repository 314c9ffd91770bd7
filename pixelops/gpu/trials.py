"""Tries one convolution kernel on this driver, apart from any model: is it right, and how fast is it?"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.gl.texture import FLOAT16, FLOAT32
from pixelops.gpu.draws import KernelError
from pixelops.gpu.index import ceil_div
from pixelops.gpu.kernels.conv import ConvKernel, ConvProblem
from pixelops.gpu.kernels.library import Offer, Trial
from pixelops.gpu.layout import Block, Packed
from pixelops.gpu.lowering import TWICE
from pixelops.gpu.node import TRANSFER, Conv, Node, Stored, constant_node, copy_node, in_order, view_node
from pixelops.gpu.pace import TIMINGS, Pace
from pixelops.gpu.plan import Plan, Step
from pixelops.gpu.planner import flat, make_plan
from pixelops.gpu.pool import Lease, TexturePool
from pixelops.gpu.resources import Resources
from pixelops.gpu.timing import seconds, wake
from pixelops.ops.views import Pad, Slice, Windows
from pixelops.tensor import constant

LONGEST_TRIAL = 0.01  # seconds for one run; a larger layer is tried on fewer rows
FLOAT = np.dtype(np.float32)


def check_kernel(resources: Resources, pool: TexturePool, kernel: ConvKernel) -> None:
    """Compare the smallest layer that uses all of the kernel's draw buffers and two of its draws with NumPy."""
    rng, side = np.random.default_rng(0), resources.context.limits.texture_side
    window = (3 if kernel.winograd == 2 else 1, 3 if kernel.winograd else 1)
    channels = 4 * kernel.block.slices * (1 if kernel.unrolled else 2)
    x, w = rng.random((1, 1, 9, 19), FLOAT), rng.random((channels, 1, *window), FLOAT)
    expected = CPUOps().conv(constant(x), constant(w)).array
    source = Node(flat(x.shape, FLOAT, side), (), x.shape, FLOAT)
    y = Node(Conv(Windows(window, (1, 1), (1, 1)), 1, 1), [source, constant_node(w)], expected.shape, FLOAT)
    result = copy_node(y, None, TRANSFER)
    plan = make_plan(resources, in_order([result]), [result], (), {y: kernel})
    ((stored, _, _),), (lease,) = plan.results.values(), plan.run(pool, [x]).values()
    found = lease.texture.read(*stored.layout.extent[:2])[: expected.size]
    pool.witness.vouch_for(found)
    if not np.allclose(found, expected.ravel(), rtol=0, atol=2e-2 if resources.half else 1e-4):
        raise KernelError(kernel, f"{resources.context.renderer} gives wrong results in a shader. Use CPUOps.")


def trial_plan(resources: Resources, p: ConvProblem, kernel: ConvKernel) -> Plan:
    """A padded layer with seeded weights, whose input is stored in blocks like its own."""
    sizes = [(n - 1) * stride + 1 for n, stride in zip((p.height, p.width), p.windows.strides, strict=True)]
    shape = (p.batch, p.depth * p.group, *(ceil_div(size, 1 + p.enlarged) for size in sizes))
    block = Block() if p.enlarged else kernel.block._replace(slices=1)
    layout = Packed.of(shape, 1, block, resources.context.limits.texture_side)
    x = Node(Stored(layout, FLOAT16 if resources.half else FLOAT32), (), shape, FLOAT)
    x = view_node(x, TWICE) if p.enlarged else x
    x = view_node(x, Pad(((0, 0), (0, 0), *(((span - 1) // 2, span // 2) for span in p.windows.spans))))
    w = constant_node(np.random.default_rng(0).random((p.channels, p.depth, *p.windows.size), FLOAT))
    y = Node(Conv(p.windows, p.group, 1), [x, w], (p.batch, p.channels, *p.windows.positions(x.shape)), FLOAT)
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
    return [time_plan(resources.pace, pool, plan) * factor for plan, (_, factor) in zip(plans, samples, strict=True)]


def _sample(p: ConvProblem, offer: Offer) -> tuple[ConvProblem, float]:
    """A part of the layer that is quick to compile and to run, and how many times longer the whole takes."""
    programs = offer.counts.programs if p.group == 1 else 1
    channels = p.channels if programs == 1 else 4 * offer.kernel.block.slices
    rows = min(p.height, 16 * math.ceil(p.height * LONGEST_TRIAL * programs / offer.run / 16))
    return p._replace(channels=channels, height=rows), programs * p.height / rows
