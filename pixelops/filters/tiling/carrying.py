"""Runs a model on a reduced picture, and carries the change that it makes to the picture at full size.

Around each place of the small picture, the change is fitted as a gain and an offset for each channel. Those are smooth
enough to enlarge, and then apply to the full picture, whose detail so keeps its sharpness.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.tracing import Size
from pixelops.filters.recipes.colours import join_alpha, split_alpha
from pixelops.filters.recipes.network import Network
from pixelops.filters.recipes.nodes import function_node
from pixelops.filters.tiling.lazy_pixels import LazyPixels
from pixelops.filters.tiling.picture_graph import result_channels
from pixelops.filters.tiling.rasters import HOST, Raster, as_tensor, on_host, shape_of, to_nchw
from pixelops.filters.tiling.resampling import Resampler
from pixelops.filters.tiling.runner import PICTURE, RESULT, PictureRunner, Run
from pixelops.filters.tiling.transform import Transform, Way
from pixelops.model.graph import Graph
from pixelops.ops.standard.interpolation import Stretch
from pixelops.support.stages import Stages, run_through
from pixelops.support.tensor import HostTensor, Shape, Tensor

CHANGE, MASK = "\0change", "\0mask"
WINDOW = 5
FLAT = 0.02**2  # below this variance a window tells little about its gain, which is then that of its brightness
DARK = 0.02
MOST_GAIN = 32.0
FLOATS = np.dtype(np.float32)
BAND_BYTES = 160  # for each pixel of a band: the picture, its change and its result


def _fitted(ops: CPUOps, before: Tensor, after: Tensor, filling: bool) -> Tensor:
    """The gains of all channels, and then their offsets. What is filled in owes nothing to what was there."""

    def mean(x: Tensor) -> Tensor:
        return ops.average_pool(x, kernel_shape=[WINDOW] * 2, pads=[WINDOW // 2] * 4)

    if filling:
        return ops.concat(ops.mul(after, 0.0), after, axis=1)
    (before, old_alpha), (after, alpha) = split_alpha(ops, before), split_alpha(ops, after)
    old, new = mean(before), mean(after)
    variance = ops.max(ops.sub(mean(ops.square(before)), ops.square(old)), 0.0)
    covariance = ops.sub(mean(ops.mul(before, after)), ops.mul(old, new))
    brighter = ops.div(ops.add(new, DARK), ops.add(old, DARK))
    gain = ops.div(ops.add(covariance, ops.mul(brighter, FLAT)), ops.add(variance, FLAT))
    gain = mean(ops.clip(gain, -MOST_GAIN, MOST_GAIN))
    offset = ops.sub(after, ops.mul(gain, before))
    if alpha is not None:  # it is carried as a difference
        gain = ops.pad(gain, [0, 1], 1.0, [1])
        offset = join_alpha(ops, offset, ops.sub(alpha, 1.0 if old_alpha is None else old_alpha))
    return ops.concat(gain, offset, axis=1)


def _applied(ops: CPUOps, picture: Tensor, change: Tensor, mask: Tensor | None) -> Tensor:
    channels = change.shape[1] // 2
    change = ops.resize(change, None, None, [1, 2 * channels, *picture.shape[2:]], mode="linear")
    colours, alpha = split_alpha(ops, picture)
    colours = ops.expand(colours, [1, channels - (channels % 2 == 0), 1, 1])
    picture = (
        ops.pad(colours, [0, 1], 1.0, [1]) if alpha is None and channels % 2 == 0 else join_alpha(ops, colours, alpha)
    )
    gain, offset = ops.slice(change, [0], [channels], [1]), ops.slice(change, [channels], [2 * channels], [1])
    result = ops.add(ops.mul(picture, gain), offset)
    return ops.clip(result if mask is None else ops.add(picture, ops.mul(ops.sub(result, picture), mask)), 0.0, 1.0)


class Carrier:
    def __init__(self, ops: CPUOps, network: Network) -> None:
        self._ops, self._network, self._resample = ops, network, Resampler(ops)
        inputs = (PICTURE, CHANGE, MASK)
        self._apply = PictureRunner(ops, Graph(inputs, (function_node(_applied, inputs, RESULT),), (RESULT,), {}))

    def stages(
        self, model: Way, picture: Raster, size: Size, dtype: np.dtype | None, run: Run, onto: Raster
    ) -> Stages[Raster]:
        """`model` runs at `size`. `onto` is the picture itself, or an enlargement whose tones are to be put right."""
        on_device = isinstance(picture, Tensor)
        ops, form = (self._ops, None) if on_device else (HOST, FLOATS)

        def reduced(x: Raster) -> Stages[Raster]:
            x = yield from self._resample.stages(x, size, form, run)
            return x if on_device else np.asarray(x)

        small = yield from reduced(picture)
        made = yield from model(small, form, replace(run, between=form))
        pair = small if onto is picture else (yield from reduced(onto)), (yield from reduced(made))
        before, after = (to_nchw(ops, as_tensor(x)) for x in pair)
        height, width, _ = shape_of(onto)
        mask = on_host(run.mask, (height, width)) if self._network.inputs.mask_input else None
        change = _fitted(ops, before, after, mask is not None)
        if isinstance(onto, Tensor) or dtype is None:
            return (yield from self._apply.stages(onto, dtype, run, {CHANGE: change, MASK: mask}))
        indices, weights = Stretch(size[0], height, height / size[0]).taps("half_pixel", None, False, False)
        rows = max(int(run.budget / BAND_BYTES / width), 1)

        def bands() -> Iterator[np.ndarray]:
            for top in range(0, height, rows):
                band = np.s_[top : top + rows]
                # Enlarged downwards here, so that all bands share one plan.
                part = HOST._blend(change, 2, indices[:, band], weights[:, band])
                feeds = {CHANGE: part, MASK: mask and HostTensor(mask.array[:, :, band])}
                yield np.asarray(run_through(self._apply.stages(onto[band], dtype, run, feeds)))

        return LazyPixels((height, width, after.shape[1]), dtype, bands)


class AtWorkSize(Transform):
    """A model that is told to work at a size of its own, though it gives a picture and not a map."""

    def __init__(self, ops: CPUOps, model: Transform, network: Network) -> None:
        self._model, self._network, self._carrier = model, network, Carrier(ops, network)

    def result_shape(self, shape: Shape) -> Shape:
        return (*shape[:2], result_channels(self._network, shape[2]))

    def fits(self, shape: Shape, run: Run) -> bool:
        return False

    def work(self, shape: Shape, run: Run) -> float:
        return self._model.work((*self._network.work_size(shape), shape[2]), run)

    def stages(self, picture: Raster, dtype: np.dtype | None, run: Run) -> Stages[Raster]:
        shape = shape_of(picture)
        size = self._network.work_size(shape)
        if size == shape[:2]:
            return (yield from self._model.stages(picture, dtype, run))
        return (yield from self._carrier.stages(self._model.stages, picture, size, dtype, run, picture))
