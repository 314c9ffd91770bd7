"""Decides how a model meets a picture that does not fit: in exact tiles, whole after all, cross-faded, or reduced."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.recipes.network import Network
from pixelops.filters.recipes.probe import probe_picture
from pixelops.filters.tiling.carrying import Carrier
from pixelops.filters.tiling.lazy_pixels import LazyPixels
from pixelops.filters.tiling.rasters import HOST, Raster, as_tensor, shape_of, texture_bytes
from pixelops.filters.tiling.resampling import Resampler
from pixelops.filters.tiling.runner import Run
from pixelops.filters.tiling.seams import Disagreement, Seams
from pixelops.filters.tiling.tiled_model import TiledModel
from pixelops.filters.tiling.transform import Transform, Way
from pixelops.media.frames import strips
from pixelops.support.errors import DeviceMemoryError
from pixelops.support.stages import Stages, run_through
from pixelops.support.tensor import Shape, Tensor

MAIN_MEMORY_SHARE = 0.5  # of what is free
QUICK_WORK = 3e11  # NumPy does this much in several seconds
UNTRACED_WORK = 1e10  # a model that is not traced is taken to resize the picture, and so to cost much at any size
WRAP_MARGIN = 32  # for a model whose reach is not known


def _free_main_memory() -> float:
    import psutil  # few runs come this far

    return MAIN_MEMORY_SHARE * psutil.virtual_memory().available


class AnySize(Transform):
    def __init__(self, ops: CPUOps, network: Network, strength: float) -> None:
        self._ops, self._network, self._geometry = ops, network, network.geometry
        self._model = TiledModel(ops, network, strength)
        self._on_host = TiledModel(HOST, network, strength) if ops.device_type == "gpu" else self._model
        self._carrier = Carrier(ops, network)
        self._resample, self._bring_back = Resampler(ops), Resampler(ops, nearest_neighbour=network.classes)

    def result_shape(self, shape: Shape) -> Shape:
        return self._model.result_shape(shape)

    def fits(self, shape: Shape, run: Run) -> bool:
        tiles = self._model.layout(shape, run).tiles
        if self._geometry.baked and not any(tiles.fades):
            return 3 * texture_bytes(shape, self.result_shape(shape)) <= run.budget
        return tiles.total == 1 and not any(self._geometry.wraps)

    def work(self, shape: Shape, run: Run) -> float:
        variant, tiles, trace = self._model.layout(shape, run)
        if self._network.recipe.whole:
            return UNTRACED_WORK + tiles.pixel_work * shape[0] * shape[1]
        # On average, a pass for statistics runs half of the model.
        return (1 + len(variant.rounds(trace) if trace else ()) / 2) * tiles.total * tiles.work

    def reach(self, shape: Shape) -> tuple[int, int] | None:
        variant = self._model.variant(shape, Run(math.inf, sharp_alpha=True))
        overlap, geometry = variant.demands.overlap, self._geometry
        if not overlap or variant.trace.statistics or any(geometry.wraps) or self._network.inputs.side_pictures:
            return None
        return max(overlap) + geometry.multiple, geometry.multiple

    def stages(self, picture: Raster, dtype: np.dtype | None, run: Run) -> Stages[Raster]:
        if run.budget == math.inf and not self._geometry.baked:
            return (yield from self._wrapped(self._model.whole, picture, dtype, run, cut=False))
        shape = shape_of(picture)
        tiles = self._model.layout(shape, run).tiles
        if not any(tiles.fades):
            return (yield from self._wrapped(self._model.in_tiles, picture, dtype, run, cut=tiles.total > 1))
        for way in self._ways(shape, run):
            try:
                return (yield from way(picture, dtype, run))
            except Disagreement:
                pass
            except DeviceMemoryError:
                self._ops.reset_allocator()
        return (yield from self._reduced(picture, dtype, run))

    # A model that tiles cannot follow

    def _ways(self, shape: Shape, run: Run) -> Iterator[Way]:
        """What may give the right picture, best first."""
        inputs = self._network.inputs
        # Tiles that each see too little of an object agree that there is none, so a map is never made from them.
        needs_all = inputs.state or inputs.mask_input or self._network.recipe.whole or self._network.is_map
        faded: list[Way] = [] if needs_all else [self._faded]
        if self._geometry.baked:
            yield from faded
            return
        demands, pixels = self._model.variant(shape, run).demands, shape[0] * shape[1]
        needed, on_gpu = demands.bytes_for(pixels), self._ops.device_type == "gpu"
        drawn: list[Way] = [partial(self._whole, self._model)] * (on_gpu and needed <= max(run.most, run.budget))
        computed: list[Way] = [partial(self._whole, self._on_host)] * (needed <= _free_main_memory())
        if run.tile:
            yield from (*faded, *drawn, *computed)
        elif on_gpu and demands.work * pixels / demands.pixels > QUICK_WORK:
            yield from (*drawn, *faded, *computed)
        else:
            yield from (*drawn, *computed, *faded)

    def _whole(self, model: TiledModel, picture: Raster, dtype: np.dtype | None, run: Run) -> Stages[Raster]:
        result = yield from self._wrapped(model.whole, picture, dtype, run, cut=False)
        run.report(self.work(shape_of(picture), run))
        return result

    def _faded(self, picture: Raster, dtype: np.dtype | None, run: Run) -> Stages[Raster]:
        """Cross-faded tiles, if all neighbours agree. Once they have not, a stream stays without, or would flicker."""
        if isinstance(picture, Tensor) or dtype is None:  # nothing may be read back
            if not self._agrees_on_the_probe:
                raise Disagreement
            return (yield from self._wrapped(self._model.in_tiles, picture, dtype, run, cut=True))
        run.kept[self] = "disagreed"
        if self in run.remembered:
            raise Disagreement
        result = self._compared(self._model, picture, dtype, run)
        del run.kept[self]
        return result

    def _compared(self, model: TiledModel, picture: Raster, dtype: np.dtype, run: Run) -> np.ndarray:
        seams = Seams(enlarging=self._geometry.scale > 1)
        way = partial(model.in_tiles, compare=seams.compare)
        result = np.asarray(run_through(self._wrapped(way, picture, dtype, run, cut=True)))
        seams.check()
        return result

    @cached_property
    def _agrees_on_the_probe(self) -> bool:
        height, width = self._geometry.size
        pixels = probe_picture((height, width * 3 // 2), 3)[0].transpose(1, 2, 0)
        with suppress(Disagreement):
            return self._compared(self._on_host, pixels, pixels.dtype, Run(math.inf)).size > 0
        return False

    def _reduced(self, picture: Raster, dtype: np.dtype | None, run: Run) -> Stages[Raster]:
        shape, geometry, network = shape_of(picture), self._geometry, self._network
        if geometry.baked:
            size = (geometry.size[0] - 2 * geometry.lead(0), geometry.size[1] - 2 * geometry.lead(1))
        else:
            room = self._model.variant(shape, run).demands.pixels_in(run.budget)
            share = math.sqrt(room / shape[0] / shape[1])
            size = max(int(shape[0] * share), 1), max(int(shape[1] * share), 1)
        if not (geometry.baked and (network.is_map or network.inputs.mask_input)):  # as those always are
            cause = "its tiles disagree" if geometry.baked else "no memory has room for that"
            warnings.warn(
                f"{network.name} must see the whole picture, and {cause}. "
                f"It is run at {size[1]}x{size[0]}, and its effect is carried to the full size.",
                stacklevel=2,
            )
        run.report(self.work(shape, run))
        height, width, _ = self.result_shape(shape)
        if network.is_map or geometry.scale < 1:
            small = yield from self._resample.stages(picture, size, run.between, run)
            small = yield from self._model.whole(small, run.between, run)
            return (yield from self._bring_back.stages(small, (height, width), dtype, run))
        detailed = picture
        if geometry.scale > 1 and not network.inputs.state:  # tiles give the detail, and the reduced picture the tones
            detailed = yield from self._wrapped(
                self._model.in_tiles, picture, run.between, replace(run, report=lambda _: None), cut=True
            )
            detailed = np.asarray(detailed) if isinstance(detailed, LazyPixels) else detailed
        elif geometry.scale > 1:
            detailed = yield from self._resample.stages(picture, (height, width), run.between, run)
        return (yield from self._carrier.stages(self._model.whole, picture, size, dtype, run, detailed))

    # A model that wraps round

    def _wrapped(self, way: Way, picture: Raster, dtype: np.dtype | None, run: Run, cut: bool) -> Stages[Raster]:
        """`way`, on a picture that has its own other end around it, unless the model's padding will find that."""
        geometry = self._geometry
        if not any(geometry.wraps) or self._network.inputs.side_pictures:
            return (yield from way(picture, dtype, run))
        shape = shape_of(picture)
        if not cut and all(geometry.padded(side, shape[side]) == shape[side] for side in (0, 1)):
            return (yield from way(picture, dtype, run))
        reach = max(self._model.variant(shape, run).demands.overlap or (WRAP_MARGIN,))
        margins = [geometry.multiple * math.ceil(reach / geometry.multiple) * wraps for wraps in geometry.wraps]
        ops, axes = (self._ops, [2, 3]) if isinstance(picture, Tensor) else (HOST, [0, 1])
        around = ops.pad(as_tensor(picture), margins * 2, None, axes, mode="wrap")
        result = yield from way(around if isinstance(picture, Tensor) else around.array, dtype, run)
        (top, left), (height, width, _) = (int(margin * geometry.scale) for margin in margins), self.result_shape(shape)
        if isinstance(result, Tensor):
            return self._ops._slice(result, {2: range(top, top + height), 3: range(left, left + width)})

        def parts() -> Iterator[np.ndarray]:
            for rows in strips(height, width):
                yield result[top + rows.start : top + rows.stop][:, left : left + width]

        return LazyPixels(self.result_shape(shape), result.dtype, parts)
