"""A filter inside a game: surfaces, textures and the screen, at once or spread over frames."""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from PIL import Image

from pixelops.filters.conversions import Captured, capture, check_target, draw, host_of, in_host, resolved
from pixelops.filters.recipes.colours import join_alpha, split_alpha
from pixelops.filters.tiling.chain import Chain, is_opaque
from pixelops.filters.tiling.rasters import shape_of, to_nchw, to_pixels
from pixelops.gl.areas import Area, Pair
from pixelops.hosts import handles, surfaces, textures
from pixelops.media import pictures
from pixelops.media.frames import has_alpha
from pixelops.runtime.job import Job
from pixelops.runtime.replay import FunctionReplayer
from pixelops.support.errors import InputError
from pixelops.support.stages import Stages, run_through
from pixelops.support.tensor import Shape, Tensor

if TYPE_CHECKING:
    from pixelops.gpu.ops import GPUPixelOps

Given = Callable[[Shape, str], dict[str, Any]]  # the fields of `Run` that a call sets, by its shape and `origin`

BYTES = np.dtype(np.uint8)
BRIGHTEST = {"fp16": 65504.0, "fp32": 1e38}  # what infinity becomes, so that it cannot spread as NaN


class Live:
    """If it is `replayable`, all of a chain is one plan: a frame then costs little more Python than its draws do.

    If it `gives_map`, such as a mask, its results hold none of the picture's light.
    """

    def __init__(self, chain: Chain, alpha: str | None, replayable: bool, gives_map: bool) -> None:
        self._chain, self._alpha, self._replayable, self._gives_map = chain, alpha, replayable, gives_map
        self._ops, self._on_gpu = cast("GPUPixelOps", chain.ops), chain.ops.device_type == "gpu"
        self._replayers: dict[tuple[np.dtype | None, bool, bool], FunctionReplayer] = {}

    def call(self, picture: Any, given: Given, *, out: Any = None, origin: str = "bottom", opaque: bool = False) -> Any:
        """The result is `out`, or else a new picture of the same kind. The screen is filtered in place."""
        with self._turn():
            return run_through(self._stages(picture, given, out, origin, opaque))

    def start(
        self, picture: Any, given: Given, *, out: Any = None, origin: str = "bottom", opaque: bool = False
    ) -> Job[Any]:
        """The picture is captured now, and `out` is filled by the job's last step."""
        if handles.is_screen(out) or (out is None and handles.is_screen(resolved(picture))):
            raise InputError("A job ends frames later, so it cannot draw to the screen. Give a texture as `out`.")
        with self._turn():
            picture = resolved(picture)  # so that a display surface is not filtered in place
            return Job(self._ops, self._stages(picture, given, out, origin, opaque))

    def prepare(self, size: Pair) -> None:
        """Plan, allocate and draw for the first time what a game may ask for: RGB and RGBA, bytes and floats."""
        ops, context = self._ops, in_host(self._ops)
        kinds = [(channels, self._alpha == "model" and channels == 4) for channels in (3, 4) if self._replayable]
        if context:
            with context:
                area = Area(ops.canvas.access.scratch(size).glo, True, 4, size, (0, size[1]))
                # Twice, since what a later plan adds to the pool changes which textures an earlier one is lent.
                for first, (channels, sharp), unbounded in itertools.product((True, False), kinds, (False, True)):
                    self._rehearse(self._replayer(None, sharp, unbounded), area, channels, planning=first)
        elif "pygame" in sys.modules:
            for channels, sharp in kinds:
                self._replayer(BYTES, sharp).prepare({"x": ops.tensor(np.zeros((size[1], size[0], channels), BYTES))})

    def _rehearse(self, replayer: FunctionReplayer, area: Area, channels: int, planning: bool) -> None:
        ops = self._ops
        feeds = {"x": ops.canvas.read(area, channels)}
        if planning:
            replayer.prepare(feeds)
        ops.canvas.rehearse(ops.node_of(ops.tensor(*replayer.run(feeds))))

    def _turn(self) -> AbstractContextManager[object]:
        """One stay in the context for a whole call: a host's state is saved once."""
        return self._ops.engine.context if self._on_gpu else nullcontext()

    def _stages(self, picture: Any, given: Given, out: Any, origin: str, opaque: bool) -> Stages[Any]:
        """Check and capture now; the rest is left to the stages."""
        in_place = out is None and handles.is_screen(picture)
        out = picture if in_place else out
        picture, opaque = resolved(picture), opaque or handles.is_screen(out)
        out = None if out is None else check_target(resolved(out))
        source = capture(self._ops, picture, origin, opaque)
        model = pictures.normalise(picture) if isinstance(picture, Image.Image) else None
        array = picture if model is None else np.asarray(model)
        shape, by_default = shape_of(source.tensor), isinstance(array, np.ndarray) and self._alpha is None
        sharp = has_alpha(shape[2]) and (not is_opaque(np.atleast_3d(array)) if by_default else self._alpha == "model")
        filtered = functools.partial(self._filtered, source, given(shape, origin) | {"sharp_alpha": sharp})
        if handles.is_on_gpu(picture if out is None else out):
            host_of(self._ops)
            return self._to_gpu(filtered(None), source, picture, out, origin, in_place)
        if out is not None:
            return _to_host(filtered(BYTES), BYTES, functools.partial(surfaces.write, surface=out))
        if surfaces.is_surface(picture):
            return _to_host(filtered(BYTES), BYTES, functools.partial(surfaces.like, picture))

        def finish(pixels: np.ndarray) -> Any:
            pixels = pixels[..., 0] if pixels.shape[2] == 1 and (array.ndim == 2 or model is not None) else pixels
            return pixels if model is None else pictures.like(model, pixels)

        return _to_host(filtered(array.dtype), array.dtype, finish)

    def _filtered(self, source: Captured, given: dict[str, Any], dtype: np.dtype | None) -> Stages[Tensor]:
        unbounded = bool(source.area and source.area.unbounded)
        if not (self._on_gpu and self._replayable) or given["quantization"]:
            return (yield from self._apply(dtype, given, unbounded, source.tensor))
        (result,) = yield from self._replayer(dtype, given["sharp_alpha"], unbounded).delivered({"x": source.tensor})
        return result

    def _to_gpu(
        self, filtered: Stages[Tensor], source: Captured, picture: Any, out: Any, origin: str, in_place: bool
    ) -> Stages[Any]:
        nchw = yield from filtered
        yield None
        if out is None and source.area:
            _, channels, height, width = nchw.shape
            out = textures.like(host_of(self._ops), picture, source.area, (width, height), channels)
        draw(self._ops, nchw, out, origin, in_place=in_place)
        return out

    def _replayer(self, dtype: np.dtype | None, sharp_alpha: bool, unbounded: bool = False) -> FunctionReplayer:
        if (key := (dtype, sharp_alpha, unbounded)) not in self._replayers:
            function = functools.partial(self._apply, dtype, {"sharp_alpha": sharp_alpha}, unbounded)
            self._replayers[key] = FunctionReplayer(self._ops, function, to_host=dtype is not None)
        return self._replayers[key]

    def _apply(self, dtype: np.dtype | None, given: dict[str, Any], unbounded: bool, source: Tensor) -> Stages[Tensor]:
        """Pixels of `dtype`, or NCHW if that is None. No model takes what an `unbounded` picture has beyond 0..1."""
        ops = self._ops
        nchw = within = to_nchw(ops, source)
        if unbounded:
            nchw = ops.where(ops.equal(nchw, nchw), nchw, 0.0)
            within = ops.clip(nchw, 0.0, 1.0)
        result = yield from self._chain.apply(within, pausing=True, **given)
        if dtype is not None:
            return to_pixels(ops, result, dtype)
        return _with_excess(ops, result, nchw) if unbounded and not self._gives_map else result


def _with_excess(ops: GPUPixelOps, result: Tensor, source: Tensor) -> Tensor:
    """Add what the source has beyond 0..1. Bilinear, since ringing beside a highlight would be blacker than black."""
    light, (colours, alpha), most = split_alpha(ops, source)[0], split_alpha(ops, result), BRIGHTEST[ops.precision]
    excess = ops.sub(ops.clip(light, -most, most), ops.clip(light, 0.0, 1.0))
    if excess.shape[2:] != colours.shape[2:]:
        excess = ops.resize(excess, None, None, [*excess.shape[:2], *colours.shape[2:]], mode="linear")
    return join_alpha(ops, ops.add(colours, excess), alpha)


def _to_host(filtered: Stages[Tensor], dtype: np.dtype, finish: Callable[[np.ndarray], Any]) -> Stages[Any]:
    return finish((yield from filtered).numpy().astype(dtype, copy=False))
