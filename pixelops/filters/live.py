"""A filter inside a game: surfaces, textures and the screen, at once or spread over frames."""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from PIL import Image

from pixelops.filters.conversions import Captured, capture, check_target, draw, host_of, in_host, resolved
from pixelops.filters.tiling.rasters import to_nchw, to_pixels
from pixelops.gl.areas import Area, Pair
from pixelops.hosts import surfaces, textures
from pixelops.media import pictures
from pixelops.runtime.job import Job
from pixelops.runtime.replay import FunctionReplayer
from pixelops.support.errors import InputError
from pixelops.support.stages import Stages, resumable, run_through
from pixelops.support.tensor import Tensor

if TYPE_CHECKING:
    from pixelops.filters.filter import Filter
    from pixelops.gpu.ops import GPUPixelOps

BYTES = np.dtype(np.uint8)

_replayers: weakref.WeakKeyDictionary[Filter, dict[np.dtype | None, FunctionReplayer]] = weakref.WeakKeyDictionary()


def call(filter_: Filter, picture: Any, *, out: Any = None, origin: str = "bottom", opaque: bool = False) -> Any:
    """The result is `out`, or else a new picture of the same kind. The screen is filtered in place."""
    with _turn(filter_):
        out = picture if out is None and textures.is_screen(picture) else out
        return run_through(_stages(filter_, picture, out, origin, opaque))


def start(filter_: Filter, picture: Any, *, out: Any = None, origin: str = "bottom", opaque: bool = False) -> Job[Any]:
    """The picture is captured now, and `out` is filled by the job's last step."""
    if textures.is_screen(out) or (out is None and textures.is_screen(resolved(picture))):
        raise InputError("A job ends frames later, so it cannot draw to the screen. Give a texture as `out`.")
    with _turn(filter_):
        return Job(filter_.ops, _stages(filter_, picture, out, origin, opaque))


def prepare(filter_: Filter, size: Pair) -> None:
    """Plan, allocate and draw for the first time what a game may ask for: RGB and RGBA, as it is and stretched."""
    ops, context = cast("GPUPixelOps", filter_.ops), in_host(filter_.ops)
    if ops.device_type != "gpu":
        return
    for channels in (3, 4):
        if context:
            with context:
                canvas = ops.engine.canvas
                area = Area(canvas.access.scratch(size).glo, True, 4, size, (0, size[1]))
                feeds = {"x": canvas.read(area, channels)}
                _replayer(filter_, None).prepare(feeds)
                canvas.rehearse(ops.node_of(ops.tensor(*_replayer(filter_, None).run(feeds))))
        elif "pygame" in sys.modules:
            _replayer(filter_, BYTES).prepare({"x": ops.tensor(np.zeros((size[1], size[0], channels), BYTES))})


def _turn(filter_: Filter) -> AbstractContextManager[object]:
    """One stay in the context for a whole call: a host's state is saved once."""
    return cast("GPUPixelOps", filter_.ops).engine.context if filter_.ops.device_type == "gpu" else nullcontext()


def _stages(filter_: Filter, picture: Any, out: Any, origin: str, opaque: bool) -> Stages[Any]:
    """Check and capture now; the rest is left to the stages."""
    ops, picture = filter_.ops, resolved(picture)
    opaque = opaque or textures.is_screen(out)
    out = None if out is None else check_target(resolved(out))
    source = capture(ops, picture, origin, opaque)
    if textures.is_on_gpu(picture if out is None else out):
        host_of(ops)
        return _to_gpu(filter_, source, picture, out, origin)
    if out is not None:
        return _to_host(filter_, source, BYTES, functools.partial(surfaces.write, surface=out))
    if surfaces.is_surface(picture):
        return _to_host(filter_, source, BYTES, functools.partial(surfaces.like, picture))
    model = pictures.normalise(picture) if isinstance(picture, Image.Image) else None
    array = picture if model is None else np.asarray(model)

    def finish(pixels: np.ndarray) -> Any:
        pixels = pixels[..., 0] if pixels.shape[2] == 1 and (array.ndim == 2 or model is not None) else pixels
        return pixels if model is None else pictures.like(model, pixels)

    return _to_host(filter_, source, array.dtype, finish)


def _to_gpu(filter_: Filter, source: Captured, picture: Any, out: Any, origin: str) -> Stages[Any]:
    ops = cast("GPUPixelOps", filter_.ops)
    (nchw,) = yield from _replayer(filter_, None).stages({"x": source.tensor})
    yield None
    if out is None and source.area:
        _, channels, height, width = nchw.shape
        out = textures.like(host_of(ops), picture, source.area, (width, height), channels)
    draw(ops, nchw, out, origin)
    return out


def _to_host(filter_: Filter, source: Captured, dtype: np.dtype, finish: Callable[[np.ndarray], Any]) -> Stages[Any]:
    if filter_.ops.device_type == "gpu":
        (pixels,) = yield from _replayer(filter_, dtype).delivered({"x": source.tensor})
    else:
        pixels = yield from resumable(lambda: _apply(filter_, dtype, source.tensor))
    return finish(pixels.numpy().astype(dtype, copy=False))


def _replayer(filter_: Filter, dtype: np.dtype | None) -> FunctionReplayer:
    """All of a filter as one plan: a frame then costs little more Python than its draws do."""
    known = _replayers.setdefault(filter_, {})
    if dtype not in known:
        function = functools.partial(_apply, cast("Filter", weakref.proxy(filter_)), dtype)
        known[dtype] = FunctionReplayer(cast("GPUPixelOps", filter_.ops), function, to_host=dtype is not None)
    return known[dtype]


def _apply(filter_: Filter, dtype: np.dtype | None, source: Tensor) -> Tensor:
    """Pixels of `dtype`, or planes if that is None."""
    nchw = filter_.apply_nchw(to_nchw(filter_.ops, source))
    return nchw if dtype is None else to_pixels(filter_.ops, nchw, dtype)
