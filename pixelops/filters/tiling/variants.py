"""A model made ready for one kind of picture: its graph, its runners, and what it demands of tiles."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.tracing import ShapeTrace
from pixelops.filters.recipes.network import GIVEN, Network
from pixelops.filters.recipes.nodes import function_node
from pixelops.filters.tiling.picture_graph import picture_graph
from pixelops.filters.tiling.rasters import shape_of, texture_bytes
from pixelops.filters.tiling.runner import LARGEST, PictureRunner
from pixelops.filters.tiling.statistics import Gathered, fed, in_rounds
from pixelops.filters.tiling.tile_sizes import Demands
from pixelops.model.graph import Graph
from pixelops.support.errors import PixelOpsError
from pixelops.support.tensor import Tensor

ROOMY_SIDE = 512  # large enough for a trace to tell the edges from the middle
UNTRACED = 1000, 40  # a guess at the work and the bytes for each pixel of a model that cannot be traced


class Variant:
    """`model` is the network's graph, or one that gives the same. Nothing is traced until tiles are thought of."""

    def __init__(
        self, ops: CPUOps, network: Network, model: Graph, strength: float, channels: int, sharp_alpha: bool
    ) -> None:
        self._ops, self._network, self._geometry, self._channels = ops, network, network.geometry, channels
        self._graph = picture_graph(network, model, strength, sharp_alpha)
        self._manner = model is network.graph, strength, channels, sharp_alpha
        graph, identity = self._watched(self._graph), partial(self._identity, "whole")
        self.whole = PictureRunner(ops, graph, self.padded, self._cropped, network.name, identity)

    def _identity(self, use: str) -> str | None:
        return (own := self._network.identity()) and repr((own, self._manner, use))

    def _trace(self, side: int) -> ShapeTrace:
        shape = self._geometry
        size = shape.size if shape.baked else (shape.allowed(0, side), shape.allowed(1, side))
        return self._network.trace(self._graph, self._channels, size)

    @cached_property
    def trace(self) -> ShapeTrace:
        return self._trace(ROOMY_SIDE)

    def statistics(self, trace: ShapeTrace) -> list[Gathered]:
        return [Gathered(**vars(each)) for each in trace.statistics if self._geometry.local]

    def rounds(self, trace: ShapeTrace) -> list[list[Gathered]]:
        return in_rounds(self._graph, self.statistics(trace)) if trace.statistics else []

    @cached_property
    def tiles(self) -> PictureRunner:
        graph = fed(self._graph, self.statistics(self.trace), self._geometry.baked)
        identity = partial(self._identity, "tiles")
        return PictureRunner(self._ops, self._watched(graph), name=self._network.name, identity=identity)

    @cached_property
    def demands(self) -> Demands:
        network = self._network
        if network.recipe.whole:
            return Demands(None, 1, *UNTRACED, network.weight_bytes)
        trace = self.trace
        # A result that is watched for NaN takes a texture of its own.
        peak = trace.tally.peak + (0 if network.built_in else texture_bytes(trace.outputs[0].shape[2:]))
        overlap = (trace.overlap(0), trace.overlap(1)) if self._geometry.local and trace.placements else None
        return Demands(overlap, math.prod(trace.size), trace.tally.work, peak, network.weight_bytes, self._growth())

    def _growth(self) -> float:
        if not (self._geometry.local or self._geometry.baked or self._network.fits_proportions):
            with suppress(PixelOpsError):  # either may be past a limit
                small, large = self._trace(ROOMY_SIDE * 3 // 4), self.trace
                if small.size != large.size:
                    return max(
                        math.log(large.tally.peak / small.tally.peak, math.prod(large.size) / math.prod(small.size)), 1
                    )
        return 1

    def _watched(self, graph: Graph) -> Graph:
        if self._network.built_in:  # their values are bounded
            return graph
        largest = function_node(lambda ops, x: ops.reduce_max(ops.abs(x)), [GIVEN], LARGEST)
        return replace(graph, nodes=(*graph.nodes, largest), outputs=(*graph.outputs, LARGEST))

    def window(self, ops: CPUOps, x: Tensor, starts: tuple[int, ...], sizes: list[int]) -> Tensor:
        """Part of the padded picture, from NCHW or from pixels."""
        shape = self._geometry
        before = [shape.lead(side) - start for side, start in enumerate(starts)]
        after = [size - pixels - lead for size, pixels, lead in zip(sizes, shape_of(x), before, strict=False)]
        # A broad margin of one colour would mislead a model that takes in the whole of a tile.
        broad = shape.baked and max(after) > shape.multiple + max(shape.lost)
        mode = "reflect" if broad and (not shape.local or self.trace.statistics) else self._network.recipe.edges
        return ops.pad(x, before + after, None, [2, 3] if x.ndim == 4 else [0, 1], mode=mode)  # type: ignore[arg-type]

    def padded(self, ops: CPUOps, nchw: Tensor) -> Tensor:
        return self.window(ops, nchw, (0, 0), [self._geometry.padded(side, nchw.shape[2 + side]) for side in (0, 1)])

    def _cropped(self, ops: CPUOps, result: Tensor, source: Tensor) -> Tensor:
        return ops._slice(result, {2 + side: self._geometry.kept(side, shape_of(source)[side]) for side in (0, 1)})
