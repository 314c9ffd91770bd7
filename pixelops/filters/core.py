"""A network as a graph for pictures of some channels: with their chroma, their alpha and the strength."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.network import GIVEN, TAKEN, Network
from pixelops.filters.planes import bicubic, join_alpha, luma, resample, split_alpha, spread_colours
from pixelops.filters.program import PLANES, RESULT, step
from pixelops.model.graph import Graph
from pixelops.support.tensor import Tensor, constant

COLOURS = "\0colours"


def result_channels(network: Network, channels: int) -> int:
    """A picture stays grey or coloured, unless the model makes a mask of it or colours it."""
    if network.mask:
        return 1
    return channels + 2 if channels < 3 and network.result.channels > network.source.channels else channels


def _marking_overflow(ops: CPUOps, result: Tensor) -> Tensor:
    """Magenta, or white for one channel. A game cannot wait for a check, and clipping would give a plausible black."""
    mark = constant(np.reshape([1, 0, 1][: result.shape[1]], (1, -1, 1, 1)), np.float32)
    return ops.where(ops.less(ops.abs(result), np.inf), result, mark)


def core_graph(network: Network, strength: float) -> Graph:
    """From `PLANES` to `RESULT`, which is as large as the model's own."""

    def visible(ops: CPUOps, planes: Tensor) -> Tensor:
        colours, alpha = split_alpha(ops, planes)
        return colours if alpha is None else spread_colours(ops, colours, alpha)

    def enter(ops: CPUOps, colours: Tensor) -> Tensor:
        wanted = network.source.channels
        return network.enter(ops, luma(ops, colours) if wanted == 1 else ops.expand(colours, [1, wanted, 1, 1]))

    def beside(ops: CPUOps, planes: Tensor) -> Tensor:
        """What passes the model by, brought to the size of its result."""
        shape = network.geometry
        planes = resample(
            ops, planes, *(bicubic(size, int(size * shape.scale), float(shape.scale)) for size in planes.shape[2:])
        )
        return ops.pad(
            planes, [*(-(n // 2) for n in shape.lost), *(n // 2 - n for n in shape.lost)], None, [2, 3], mode="edge"
        )

    def weakened(ops: CPUOps, result: Tensor, unfiltered: Tensor | float) -> Tensor:
        return ops.add(unfiltered, ops.mul(ops.sub(ops.clip(result, 0.0, 1.0), unfiltered), strength))

    def leave(ops: CPUOps, given: Tensor, colours: Tensor, planes: Tensor) -> Tensor:
        result = network.leave(ops, given)
        if getattr(ops, "precision", None) == "fp16" and not network.built_in:
            result = _marking_overflow(ops, result)
        if network.mask:
            return ops.clip(result if strength == 1 else weakened(ops, result, 1.0), 0.0, 1.0)
        if result.shape[1] < colours.shape[1]:
            result = ops.add(ops.clip(result, 0.0, 1.0), beside(ops, ops.sub(colours, luma(ops, colours))))
        elif result_channels(network, colours.shape[1]) == 1 and result.shape[1] == 3:
            result = luma(ops, ops.clip(result, 0.0, 1.0))
        if strength != 1:
            result = weakened(ops, result, beside(ops, colours))
        if planes.shape[1] % 2 == 0:
            hidden, alpha = split_alpha(ops, beside(ops, planes))
            result = join_alpha(ops, ops.where(ops.greater(alpha, 0.0), result, hidden), alpha)
        return ops.clip(result, 0.0, 1.0)

    first = step(visible, [PLANES], COLOURS), step(enter, [COLOURS], TAKEN)
    nodes = *first, *network.graph.nodes, step(leave, [GIVEN, COLOURS, PLANES], RESULT)
    return replace(network.graph, inputs=(PLANES,), nodes=nodes, outputs=(RESULT,))
