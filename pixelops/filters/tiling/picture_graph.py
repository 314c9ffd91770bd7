"""A network as a graph for pictures of some channels: with their chroma, their alpha and the strength."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.recipes.colours import join_alpha, luma, split_alpha, spread_colours
from pixelops.filters.recipes.network import GIVEN, TAKEN, Network
from pixelops.filters.tiling.resampling import bicubic, resample
from pixelops.filters.tiling.runner import PICTURE, RESULT, step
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


def picture_graph(network: Network, strength: float) -> Graph:
    """From `PICTURE` to `RESULT`, which is as large as the model's own."""

    def visible(ops: CPUOps, nchw: Tensor) -> Tensor:
        colours, alpha = split_alpha(ops, nchw)
        return colours if alpha is None else spread_colours(ops, colours, alpha)

    def enter(ops: CPUOps, colours: Tensor) -> Tensor:
        wanted = network.source.channels
        return network.enter(ops, luma(ops, colours) if wanted == 1 else ops.expand(colours, [1, wanted, 1, 1]))

    def beside(ops: CPUOps, nchw: Tensor) -> Tensor:
        """What passes the model by, brought to the size of its result."""
        shape = network.geometry
        nchw = resample(
            ops, nchw, *(bicubic(size, int(size * shape.scale), float(shape.scale)) for size in nchw.shape[2:])
        )
        return ops.pad(
            nchw, [*(-(n // 2) for n in shape.lost), *(n // 2 - n for n in shape.lost)], None, [2, 3], mode="edge"
        )

    def weakened(ops: CPUOps, result: Tensor, unfiltered: Tensor | float) -> Tensor:
        return ops.add(unfiltered, ops.mul(ops.sub(ops.clip(result, 0.0, 1.0), unfiltered), strength))

    def leave(ops: CPUOps, given: Tensor, colours: Tensor, nchw: Tensor) -> Tensor:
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
        if nchw.shape[1] % 2 == 0:
            hidden, alpha = split_alpha(ops, beside(ops, nchw))
            result = join_alpha(ops, ops.where(ops.greater(alpha, 0.0), result, hidden), alpha)
        return ops.clip(result, 0.0, 1.0)

    first = step(visible, [PICTURE], COLOURS), step(enter, [COLOURS], TAKEN)
    nodes = *first, *network.graph.nodes, step(leave, [GIVEN, COLOURS, PICTURE], RESULT)
    return replace(network.graph, inputs=(PICTURE,), nodes=nodes, outputs=(RESULT,))
