"""Plans with the cheapest kernels that work on this driver."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence

from pixelops.gpu.draws import KernelError
from pixelops.gpu.lowering import layer_of
from pixelops.gpu.node import Conv, Node
from pixelops.gpu.plan import Plan
from pixelops.gpu.planner import make_plan
from pixelops.gpu.pool import TexturePool
from pixelops.gpu.resources import Resources
from pixelops.gpu.trials import check_kernel, time_kernels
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
    while True:
        try:
            kernels = resources.chooser.choose(layers, PREPARED if prepared else HORIZON.get(), timer)
            for kernel in dict.fromkeys(kernels):
                if kernel not in library.checked:
                    check_kernel(resources, pool, kernel)
                    library.checked.add(kernel)
            return make_plan(resources, order, outputs, wanted, dict(zip(convs, kernels, strict=True)))
        except KernelError as error:
            library.withdraw(error.kernel)
            if not all(library.offers(layer.problem) for layer in layers):
                raise
