"""Plans with the cheapest kernels that work on this driver."""

from __future__ import annotations

import dataclasses
import functools
import logging
from collections.abc import Collection, Sequence

from pixelops.gl.families import UNKNOWN
from pixelops.gpu.checks import DrawBuffersError, check_plan
from pixelops.gpu.draws import KernelError
from pixelops.gpu.growth import grow
from pixelops.gpu.lowering import layer_of
from pixelops.gpu.node import Conv, Node
from pixelops.gpu.plan import Plan
from pixelops.gpu.planner import make_plan
from pixelops.gpu.pool import TexturePool
from pixelops.gpu.resources import Resources
from pixelops.gpu.trials import time_kernels
from pixelops.support.horizon import HORIZON, PREPARED


def best_plan(
    resources: Resources,
    pool: TexturePool,
    order: Sequence[Node],
    outputs: Collection[Node],
    wanted: Collection[Node],
    prepared: bool,
) -> Plan:
    """A `prepared` plan is for many runs: it is worth more compiling, and the best kernels for it are timed."""
    convs = [node for node in order if isinstance(node.op, Conv)]
    layers, library = [layer_of(node) for node in convs], resources.library
    timer = functools.partial(time_kernels, resources, pool) if prepared else None
    review = functools.partial(check_plan, resources, pool)
    if prepared and convs and resources.context.limits.family is UNKNOWN:
        grow(resources, pool)
    while True:
        try:
            kernels = resources.chooser.choose(layers, PREPARED if prepared else HORIZON.get(), timer)
            return make_plan(resources, order, outputs, wanted, dict(zip(convs, kernels, strict=True)), review)
        except DrawBuffersError:
            resources.context.limits = dataclasses.replace(resources.context.limits, draw_buffers=1)
            library.narrow(resources.context.limits)
        except KernelError as error:
            logging.getLogger("pixelops").info("The kernel [%s] is left out. %s", error.kernel, error)
            library.withdraw(error.kernel)
            if not all(library.offers(layer.problem) for layer in layers):
                raise
