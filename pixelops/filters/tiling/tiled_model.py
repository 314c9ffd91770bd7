"""One model of a filter, run on the whole picture or on tiles of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.placements import Placement
from pixelops.filters.geometry.tracing import ShapeTrace
from pixelops.filters.recipes.colours import SPREAD
from pixelops.filters.recipes.inputs import QUANTIZATION, noise
from pixelops.filters.recipes.network import Network
from pixelops.filters.recipes.quantization import steps_of
from pixelops.filters.tiling.cuts import Compare, pieces, stitched
from pixelops.filters.tiling.enlarging_end import with_end_in_strips
from pixelops.filters.tiling.lazy_pixels import LazyPixels
from pixelops.filters.tiling.picture_graph import enlarges_alpha, result_channels
from pixelops.filters.tiling.rasters import HOST, Raster, as_tensor, on_host, shape_of
from pixelops.filters.tiling.reach import measured_reach
from pixelops.filters.tiling.runner import Run
from pixelops.filters.tiling.tile_sizes import DEEP_OVERLAP, Limits, Tiles, choose_tiles
from pixelops.filters.tiling.variants import Variant
from pixelops.hosts.handles import is_gl_object
from pixelops.media.frames import has_alpha
from pixelops.model.graph import Graph
from pixelops.support.stages import Stages, run_through
from pixelops.support.tensor import HostTensor, Shape, Tensor

Tile = tuple[Raster, dict[str, Any]]  # its pixels, and its part of each side picture


class Layout(NamedTuple):
    """How one picture is run."""

    variant: Variant
    tiles: Tiles
    trace: ShapeTrace | None = None  # if there are several tiles


class TiledModel:
    def __init__(self, ops: CPUOps, network: Network, strength: float) -> None:
        self.ops, self.network, self.geometry, self._strength = ops, network, network.geometry, strength
        self._variants, self._layouts = cache(self._make_variant), lru_cache(self._lay_out)

    def result_shape(self, shape: Shape) -> Shape:
        return (*map(self.geometry.scaled, shape[:2]), result_channels(self.network, shape[2]))

    def variant(self, shape: Shape, run: Run) -> Variant:
        return self._variants(self.network.graph, shape[2], self._sharpens(shape, run))

    def layout(self, shape: Shape, run: Run) -> Layout:
        return self._layouts(shape, self._sharpens(shape, run), Limits(run.budget, max(run.most, run.budget), run.tile))

    def whole(
        self, picture: Raster, dtype: np.dtype | None, run: Run, variant: Variant | None = None
    ) -> Stages[Raster]:
        shape, state = shape_of(picture), self.network.inputs.state
        variant = variant or self.variant(shape, run)
        feeds = self._feeds(run) | {
            name: variant.padded(self._ops_of(x), x) for name, x in self._sides(shape, run).items()
        }
        keys = {name: (self.network, name, shape[:2]) for name in state}  # another size starts afresh
        feeds |= {name: run.remembered.get(key) for name, key in keys.items()}
        outputs = list(dict.fromkeys(state.values()))
        result, *values = yield from variant.whole.start(picture, dtype, run, feeds, *outputs)
        run.kept.update({keys[name]: values[outputs.index(output)] for name, output in state.items()})
        return variant.whole.finish(result, dtype, run)

    def in_tiles(
        self, picture: Raster, dtype: np.dtype | None, run: Run, compare: Compare = lambda *_: None
    ) -> Stages[Raster]:
        """`compare` sees what neighbours make of each overlap in which they are cross-faded."""
        shape = shape_of(picture)
        layout = self.layout(shape, run)
        if layout.trace is None:
            result = yield from self.whole(picture, dtype, run, layout.variant)
            run.report(layout.tiles.work)
            return result
        tiles = partial(self._tiles_of, picture, self._sides(shape, run), layout)
        feeds = self._feeds(run)
        feeds |= yield from self._statistics(tiles, layout, run, feeds)
        if dtype is None:
            results = []
            for tile, sides in tiles():
                results.append(as_tensor((yield from layout.variant.tiles.stages(tile, None, run, feeds | sides))))
                run.report(layout.tiles.work)
            bands = self._bands(iter(results), layout, shape, True, compare)
            return self.ops.concat(*(self.ops.concat(*band, axis=3) for band in bands), axis=2)
        runs = iter([run])  # a picture that is made again is no progress

        def parts() -> Iterator[np.ndarray]:
            results = self._results(tiles(), layout, dtype, next(runs, replace(run, report=lambda _: None)), feeds)
            for band in self._bands(results, layout, shape, False, compare):
                yield from (part.array for part in band)

        return LazyPixels(self.result_shape(shape), dtype, parts)

    # Layouts

    def _sharpens(self, shape: Shape, run: Run) -> bool:
        return run.sharp_alpha and has_alpha(shape[2]) and enlarges_alpha(self.network)

    def _make_variant(self, model: Graph, channels: int, sharp_alpha: bool) -> Variant:
        return Variant(self.ops, self.network, model, self._strength, channels, sharp_alpha)

    def _lay_out(self, shape: Shape, sharp_alpha: bool, limits: Limits) -> Layout:
        plain = self._variants(self.network.graph, shape[2], sharp_alpha)
        tiles = choose_tiles(self.geometry, replace(plain.demands, overlap=None), shape, limits)
        if tiles.total == 1 or self.network.recipe.whole:
            return Layout(plain, tiles)
        variant, trace = plain, plain.trace
        demands = replace(plain.demands, deep=max(plain.demands.overlap or (0,)) > DEEP_OVERLAP)
        if demands.deep and not trace.statistics and self._in_strips:
            variant = min(plain, self._variants(self._in_strips, shape[2], sharp_alpha), key=lambda x: x.demands.peak)
            demands = replace(demands, peak=variant.demands.peak)
        if demands.overlap and self._reach:
            trace = trace.within(self._reach + (SPREAD if has_alpha(shape[2]) else 0))
            demands = replace(demands, overlap=(trace.overlap(0), trace.overlap(1)))
        tiles = choose_tiles(self.geometry, demands, shape, limits)
        return Layout(variant, tiles, trace if tiles.total > 1 else None)

    @cached_property
    def _in_strips(self) -> Graph | None:
        return with_end_in_strips(self.network)

    @cached_property
    def _reach(self) -> int:
        """How far a tile's edge is really felt, or 0 to go by the graph."""
        network, trace = self.network, self.network.trace_at(self.geometry.size)
        overlaps = trace.overlap(0), trace.overlap(1)
        # Statistics of a test picture differ from those of its part, and would hide the edge's own effect.
        statistics = trace.statistics or "minmax" in network.conventions.result.range.curve
        measurable = not (statistics or network.inputs.further or self.geometry.baked or any(self.geometry.wraps))
        if network.recipe.reach or not measurable or max(overlaps) <= DEEP_OVERLAP:
            return network.recipe.reach

        def run_whole(pixels: np.ndarray) -> np.ndarray:
            return np.asarray(run_through(self.whole(pixels, pixels.dtype, Run(np.inf))))

        sides = (1,) if overlaps[0] == overlaps[1] else (0, 1)
        return max(measured_reach(run_whole, self.geometry, side, overlaps[side]) for side in sides)

    # Feeds

    def _feeds(self, run: Run) -> dict[str, Any]:
        """Those that are the same for every tile."""
        if QUANTIZATION not in self.network.inputs.further:
            return {}
        return {QUANTIZATION: HostTensor(steps_of(run.quantization), constant=not run.quantization)}

    def _sides(self, shape: Shape, run: Run) -> dict[str, Tensor]:
        """The side pictures, at the picture's size."""
        found: dict[str, Tensor] = {}
        for side in self.network.inputs.side_pictures:
            feed, channels, pixels = side
            if is_gl_object(pixels):
                found[feed] = self._stretched(run.sides.get(id(side)), (1, 1 if channels == 1 else 3, *shape[:2]))
            elif isinstance(pixels, str):
                found[feed] = HostTensor(noise(1, channels, *shape[:2]))
            else:
                found[feed] = on_host(run.mask if pixels is None else pixels, shape[:2])
        return found

    def _stretched(self, nchw: Tensor | None, shape: Shape) -> Tensor:
        """A texture's contents at this shape, on the device. While preparing there are none."""
        if nchw is None:
            return self.ops.tensor(np.zeros(shape, np.float32))
        return nchw if nchw.shape == shape else self.ops.resize(nchw, None, None, list(shape), mode="linear")

    def _ops_of(self, x: Tensor) -> CPUOps:
        return HOST if isinstance(x, HostTensor) else self.ops

    # Tiles

    def _tiles_of(self, picture: Raster, sides: dict[str, Tensor], layout: Layout) -> Iterator[Tile]:
        """In reading order."""
        (rows, columns), window, lead = layout.tiles.cuts, layout.variant.window, self.geometry.lead(0)
        sizes = [rows.size, columns.size]
        for top in rows.starts:
            first = 0 if isinstance(picture, Tensor) else max(top - lead, 0)
            band = picture if isinstance(picture, Tensor) else HostTensor(picture[first : top - lead + rows.size])
            for left in columns.starts:
                tile = window(self.ops if band is picture else HOST, band, (top - first, left), sizes)
                feeds = {name: window(self._ops_of(x), x, (top, left), sizes) for name, x in sides.items()}
                yield tile if band is picture else tile.array, feeds

    def _statistics(
        self, tiles: Callable[[], Iterator[Tile]], layout: Layout, run: Run, shared: dict[str, Any]
    ) -> Stages[dict[str, Any]]:
        """Each round of statistics takes one pass over the tiles, as far into the model as they lie."""
        assert layout.trace
        feeds: dict[str, Any] = {}
        for statistics in layout.variant.rounds(layout.trace):
            feeds |= {statistic.name: statistic.start() for statistic in statistics}
            parts = {each.part: each.parts(layout.tiles.cuts, layout.trace.size) for each in statistics}
            names = tuple(statistic.updated for statistic in statistics)
            for tile, sides in tiles():
                given = {name: next(part) for name, part in parts.items()}
                values = yield from layout.variant.tiles.values(names, tile, run, shared | feeds | sides | given)
                feeds |= {statistic.name: value for statistic, value in zip(statistics, values, strict=True)}
                run.report(layout.tiles.work / 2)
        return feeds

    def _results(
        self, tiles: Iterator[Tile], layout: Layout, dtype: np.dtype, run: Run, feeds: dict[str, Any]
    ) -> Iterator[Tensor]:
        """A GPU draws the next tile while the caller deals with this one."""
        runner = layout.variant.tiles
        started = (run_through(runner.start(tile, dtype, run, feeds | sides))[0] for tile, sides in tiles)
        drawn: Tensor | None = next(started)
        while drawn is not None:
            result, drawn = as_tensor(runner.finish(drawn, dtype, run)), None  # lets go of its texture
            run.report(layout.tiles.work)
            drawn = next(started, None)
            yield result

    def _bands(
        self, results: Iterator[Tensor], layout: Layout, shape: Shape, on_device: bool, compare: Compare
    ) -> Iterator[Iterable[Tensor]]:
        """The result from the top down, in parts to lay side by side. Each is made when it is asked for."""
        tiles, trace, (ops, axis) = layout.tiles, layout.trace, (self.ops, 2) if on_device else (HOST, 0)
        assert trace

        def kept(side: int) -> list[range]:
            fade, count = tiles.fades[side], trace.outputs[0].shape[2 + side]
            exact = trace.placements and not fade and trace.placements[side]
            shares = tiles.cuts[side].shares(exact or Placement(0, count, 1 / self.geometry.scale), trace.size[side])
            return pieces(shares, self.geometry.kept(side, shape[side]), fade)

        def band(rows: range) -> Iterator[Tensor]:
            parts = (ops._slice(next(results), {axis: rows, axis + 1: columns}) for columns in kept(1))
            return stitched(ops, parts, axis + 1, tiles.fades[1], compare)

        bands = map(band, kept(0))
        if not tiles.fades[0]:
            return bands
        joined = (ops.concat(*parts, axis=axis + 1) for parts in bands)
        return ([strip] for strip in stitched(ops, joined, axis, tiles.fades[0], compare))
