"""One model of a filter, run on the whole picture or on tiles of it."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.placements import Placement
from pixelops.filters.geometry.tracing import ShapeTrace, trace_shapes
from pixelops.filters.recipes.network import GIVEN, Network
from pixelops.filters.tiling.cuts import pieces, stitched
from pixelops.filters.tiling.lazy_pixels import LazyPixels
from pixelops.filters.tiling.picture_graph import picture_graph, result_channels
from pixelops.filters.tiling.rasters import Raster, as_tensor, shape_of, texture_bytes
from pixelops.filters.tiling.runner import LARGEST, PictureRunner, Run, step
from pixelops.filters.tiling.statistics import Gathered, fed, in_rounds
from pixelops.filters.tiling.tile_sizes import Tiles, fitting_tiles
from pixelops.filters.tiling.transforms import Transform
from pixelops.model.graph import Graph
from pixelops.support.tensor import HostTensor, Shape, Tensor

HOST = CPUOps()
ROOMY_SIDE = 512  # large enough for a trace to tell the edges from the middle


class Tiling(NamedTuple):
    """The stage for pictures of one number of channels."""

    trace: ShapeTrace
    rounds: list[list[Gathered]]
    tiles: PictureRunner


class TiledModel(Transform):
    def __init__(self, ops: CPUOps, network: Network, strength: float) -> None:
        self.ops, self.network, self.geometry = ops, network, network.geometry
        self._graph = picture_graph(network, strength)
        self._whole = PictureRunner(ops, self._watched(self._graph), self._padded, self._cropped, network.name)
        self._core, self._tiles = cache(self._make_core), lru_cache(self._choose_tiles)

    def result_shape(self, shape: Shape) -> Shape:
        return (*map(self.geometry.scaled, shape[:2]), result_channels(self.network, shape[2]))

    def fits(self, shape: Shape, run: Run) -> bool:
        if self.geometry.baked:
            return 3 * texture_bytes(shape, self.result_shape(shape)) <= run.budget
        return self._tiles(shape, run.budget, run.tile).total == 1

    def work(self, shape: Shape, run: Run) -> float:
        tiles, core = self._tiles(shape, run.budget, run.tile), self._core(shape[2])
        # On average, a pass for statistics runs half of the model.
        passes = 1 + len(core.rounds) / 2 * (tiles.total > 1)
        return passes * tiles.total * tiles.work

    def reach(self, shape: Shape) -> tuple[int, int] | None:
        found = self._core(shape[2]).trace
        if not (self.geometry.local and found.placements) or found.statistics:
            return None
        return max(found.overlap(0), found.overlap(1)) + self.geometry.multiple, self.geometry.multiple

    def __call__(self, picture: Raster, dtype: np.dtype | None, run: Run) -> Raster:
        if run.budget == math.inf and not self.geometry.baked:
            return self._whole(picture, dtype, run)
        shape = shape_of(picture)
        tiles = self._tiles(shape, run.budget, run.tile)
        if tiles.total == 1:
            result = self._whole(picture, dtype, run)
            run.report(tiles.work)
            return result
        if any(tiles.fades) and self.geometry.local and not self.geometry.baked:
            warnings.warn(
                f"{self.network.name} sees farther than a tile, so tiles are blended. Raise --memory to avoid that.",
                stacklevel=2,
            )
        bands = partial(self._bands, picture, dtype, run, tiles, self._statistics(picture, run, tiles))
        if dtype is None:
            return self.ops.concat(*(self.ops.concat(*band, axis=3) for band in bands(run.report)), axis=2)
        reports = iter([run.report])  # a picture that is made again is no progress

        def parts() -> Iterator[np.ndarray]:
            for band in bands(next(reports, lambda work: None)):
                yield from (part.array for part in band)

        return LazyPixels(self.result_shape(shape), dtype, parts)

    # The whole picture

    def _watched(self, graph: Graph) -> Graph:
        if self.network.built_in:  # their values are bounded
            return graph
        largest = step(lambda ops, x: ops.reduce_max(ops.abs(x)), [GIVEN], LARGEST)
        return replace(graph, nodes=(*graph.nodes, largest), outputs=(*graph.outputs, LARGEST))

    def _window(self, ops: CPUOps, x: Tensor, starts: tuple[int, ...], sizes: list[int]) -> Tensor:
        """Part of the padded picture, from planes or pixels."""
        before = [self.geometry.lead(side) - start for side, start in enumerate(starts)]
        after = [size - pixels - lead for size, pixels, lead in zip(sizes, shape_of(x), before, strict=False)]
        # A wide margin of one colour would mislead a model that takes in the whole of a tile.
        wide = self.geometry.baked and max(after) > self.geometry.multiple + max(self.geometry.lost)
        misleads = wide and (not self.geometry.local or self._core(shape_of(x)[2]).rounds)
        return ops.pad(
            x, before + after, None, [2, 3] if x.ndim == 4 else [0, 1], mode="reflect" if misleads else "edge"
        )

    def _padded(self, ops: CPUOps, nchw: Tensor) -> Tensor:
        return self._window(ops, nchw, (0, 0), [self.geometry.padded(side, nchw.shape[2 + side]) for side in (0, 1)])

    def _cropped(self, ops: CPUOps, result: Tensor, source: Tensor) -> Tensor:
        return ops._slice(result, {2 + side: self.geometry.kept(side, shape_of(source)[side]) for side in (0, 1)})

    # Tiles

    def _make_core(self, channels: int) -> Tiling:
        shape = self.geometry
        size = shape.size if shape.baked else (shape.allowed(0, ROOMY_SIDE), shape.allowed(1, ROOMY_SIDE))
        found = trace_shapes(self._graph, channels, size)
        statistics = [Gathered(**vars(each)) for each in found.statistics if self.geometry.local]
        graph = self._watched(fed(self._graph, statistics, self.geometry.baked))
        return Tiling(found, in_rounds(self._graph, statistics), PictureRunner(self.ops, graph, name=self.network.name))

    def _choose_tiles(self, shape: Shape, budget: float, tile: int | None) -> Tiles:
        return fitting_tiles(self.network, self._core(shape[2]).trace, shape, budget, tile)

    def _rows(self, picture: Raster, tiles: Tiles) -> Iterator[Iterator[Raster]]:
        """The tiles of the picture, row by row."""
        sizes, lead = [cuts.size for cuts in tiles.cuts], self.geometry.lead(0)

        def row(top: int) -> Iterator[Raster]:
            if isinstance(picture, Tensor):
                yield from (self._window(self.ops, picture, (top, left), sizes) for left in tiles.cuts[1].starts)
                return
            first = max(top - lead, 0)
            band = HostTensor(picture[first : top - lead + sizes[0]])
            yield from (self._window(HOST, band, (top - first, left), sizes).array for left in tiles.cuts[1].starts)

        return map(row, tiles.cuts[0].starts)

    def _statistics(self, picture: Raster, run: Run, tiles: Tiles) -> dict[str, Any]:
        """Each round of statistics takes one pass over the tiles, as far into the model as they lie."""
        core = self._core(shape_of(picture)[2])
        feeds: dict[str, Any] = {}
        for statistics in core.rounds:
            feeds |= {statistic.name: statistic.start() for statistic in statistics}
            parts = [_parts(statistic, tiles, core.trace) for statistic in statistics]
            for tile in itertools.chain.from_iterable(self._rows(picture, tiles)):
                given = {statistic.part: next(part) for statistic, part in zip(statistics, parts, strict=True)}
                names = tuple(statistic.updated for statistic in statistics)
                values = core.tiles.values(names, tile, run, feeds | given)
                feeds |= {statistic.name: value for statistic, value in zip(statistics, values, strict=True)}
                run.report(tiles.work / 2)
        return feeds

    def _bands(
        self,
        picture: Raster,
        dtype: np.dtype | None,
        run: Run,
        tiles: Tiles,
        feeds: dict[str, Any],
        report: Callable[[float], None],
    ) -> Iterator[Iterable[Tensor]]:
        """The result from the top down, in parts to lay side by side. Each is made when it is asked for."""
        shape = shape_of(picture)
        core, (ops, axis) = self._core(shape[2]), (self.ops, 2) if dtype is None else (HOST, 0)

        def kept(side: int) -> list[range]:
            cuts, found, fade = tiles.cuts[side], core.trace, tiles.fades[side]
            count = found.outputs[0].shape[2 + side]
            place = (
                found.placements[side]
                if found.placements and not fade
                else Placement(0, count, 1 / self.geometry.scale)
            )
            return pieces(cuts.shares(place, found.size[side]), self.geometry.kept(side, shape[side]), fade)

        def result(tile: Raster, rows: range, columns: range) -> Tensor:
            whole = as_tensor(core.tiles(tile, dtype, run, feeds))
            report(tiles.work)
            return ops._slice(whole, {axis: rows, axis + 1: columns})

        def band(row: Iterator[Raster], rows: range) -> Iterator[Tensor]:
            return stitched(ops, map(result, row, itertools.repeat(rows), kept(1)), axis + 1, tiles.fades[1])

        bands = map(band, self._rows(picture, tiles), kept(0))
        if not tiles.fades[0]:
            return bands
        joined = (ops.concat(*parts, axis=axis + 1) for parts in bands)
        return ([strip] for strip in stitched(ops, joined, axis, tiles.fades[0]))


def _parts(statistic: Gathered, tiles: Tiles, found: ShapeTrace) -> Iterator[list[Tensor]]:
    """The value of `statistic.part` for each tile."""
    owned = []
    for cuts, place, traced in zip(tiles.cuts, statistic.placements, found.size, strict=True):
        shares = cuts.shares(place, traced)
        places = np.arange(shares[-1].stop)
        owned.append([np.float32((places >= share.start) & (places < share.stop)) for share in shares])
    total = 0.0
    for rows, columns in itertools.product(*owned):
        count = float(rows.sum()) * float(columns.sum())
        total += count
        yield [HostTensor(rows), HostTensor(columns), HostTensor(np.float32(count / total))]
