"""Plans with the cheapest kernels that work on this driver."""

from __future__ import annotations

import dataclasses
import functools
import logging
from collections.abc import Collection, Sequence

from pixelops.gl.families import UNKNOWN
from pixelops.gpu.execution.plan import Plan
from pixelops.gpu.execution.pool import TexturePool
from pixelops.gpu.execution.resources import Resources
from pixelops.gpu.graph.node import Conv, Node, Product, Stored, in_order
from pixelops.gpu.planning.checks import DrawBuffersError, check_plan
from pixelops.gpu.planning.draws import KernelError
from pixelops.gpu.planning.growth import grow
from pixelops.gpu.planning.kernel_trials import time_kernels
from pixelops.gpu.planning.lowering import layers_of
from pixelops.gpu.planning.planner import make_plan
from pixelops.gpu.planning.recasting import recast
from pixelops.support.effort import Effort
from pixelops.support.symbols import Symbols


def best_plan(
    resources: Resources,
    pool: TexturePool,
    order: Sequence[Node],
    outputs: Collection[Node],
    wanted: Collection[Node],
    effort: Effort,
    symbols: Symbols | None = None,
) -> Plan:
    """Its results are numbered through `outputs` and then `wanted`."""
    new = recast(order, resources.library, effort)
    outputs, wanted = [new[node] for node in outputs], [new[node] for node in wanted]
    stored = [node for node in order if isinstance(node.op, Stored)]  # first, so that their order stays
    order = in_order([*stored, *outputs])
    layers, library = layers_of(order, outputs), resources.library
    products = [node for node in order if isinstance(node.op, Product)]
    timer = functools.partial(time_kernels, resources, pool) if effort.timed else None
    review = functools.partial(check_plan, resources, pool)
    if (
        effort.timed
        and any(isinstance(node.op, Conv) for node in products)
        and resources.context.limits.family is UNKNOWN
    ):
        grow(resources, pool)
    while True:
        try:
            kernels = resources.chooser.choose(layers, effort, timer)
            return make_plan(
                resources,
                order,
                outputs,
                wanted,
                dict(zip(products, kernels, strict=True)),
                review,
                symbols,
                effort.general,
            )
        except DrawBuffersError:
            resources.context.limits = dataclasses.replace(resources.context.limits, draw_buffers=1)
            library.narrow(resources.context.limits)
        except KernelError as error:
            logging.getLogger("pixelops").info("The kernel [%s] is left out. %s", error.kernel, error)
            library.withdraw(error.kernel)
            if not all(library.offers(layer.problem) for layer in layers):
                raise
