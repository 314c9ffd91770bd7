"""`Filter`: a picture in, the same kind of picture out."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Callable, Hashable, Sequence
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np
from PIL import Image

from pixelops.cpu.ops import CPUOps
from pixelops.filters.recipes.catalogue import from_catalogue, is_name
from pixelops.filters.recipes.colours import join_alpha, split_alpha
from pixelops.filters.recipes.network import Network
from pixelops.filters.recipes.networks import load_networks
from pixelops.filters.recipes.options import Options, checked_size
from pixelops.filters.recipes.quantization import Tables
from pixelops.filters.recipes.side_pictures import Masks, check_array
from pixelops.filters.recipes.summary import summary_of
from pixelops.filters.tiling.chain import Chain, sample, transform_for
from pixelops.hosts.handles import is_gl_object
from pixelops.media.frames import Progress
from pixelops.media.pictures import filter_image
from pixelops.runtime.device import choose_ops
from pixelops.support.errors import InputError
from pixelops.support.stages import run_through
from pixelops.support.tensor import Shape, Tensor

Model = str | os.PathLike[str]
State = dict[Hashable, Any]


class Filter:
    """Applies a model, or a list of them in turn, to pictures.

    A model is a name from `pixelops models`, a file's path or "hf:owner/repo/file.onnx". The work runs on `ops`, or
    else on the `device` ("gpu" or "cpu") and at the `precision` ("fp32" or "fp16") given, chosen as for a session.
    The other keywords are the fields of `Options`.
    """

    def __init__(
        self,
        model: Model | Sequence[Model],
        *,
        ops: CPUOps | None = None,
        precision: str | None = None,
        device: str | None = None,
        **options: Any,
    ) -> None:
        models = list(model) if isinstance(model, Sequence) and not isinstance(model, str) else [model]
        if not models or not all(isinstance(name, str | os.PathLike) for name in models):
            raise InputError("Filter takes a built-in name, the path of a model's file, or a list of those.")
        if ops is not None and (precision or device):
            raise InputError("`ops` already has a device and a precision. Give either it, or `device` and `precision`.")
        known = [field.name for field in dataclasses.fields(Options)]
        if unknown := options.keys() - known:
            raise InputError(f"Filter has no option {min(unknown)!r}. Its options are {', '.join(known)}.")
        self.options = Options(**options)
        self.ops = ops or choose_ops(device, precision or "fp32")
        names = [os.fspath(name) for name in models]
        anywhere = [name if is_name(name) else os.path.abspath(name) for name in names]
        precision = getattr(ops, "precision", precision)
        self._reopen = partial(Filter, anywhere, device=device, precision=precision, **self.options.for_any_folder())
        self._networks = load_networks(names, self.options, self.ops)
        self._masks = Masks(
            None if is_gl_object(self.options.mask) else self.options.mask,
            {each.name: each.inputs.mask_input for each in self._networks if each.inputs.mask_input},
        )
        self._chain = self._chain_of([transform_for(self.ops, each, self.options) for each in self._networks])
        sides = [side for each in self._networks for side in each.inputs.side_pictures]
        self._textures = [side for side in sides if is_gl_object(side.pixels)]
        self._expected = 0.0
        self._lives: dict[Chain, Any] = {}

    def __reduce__(self) -> tuple[Callable[[], Filter], tuple[()]]:
        return self._reopen, ()

    @property
    def scale(self) -> int | Fraction:
        """How much the models enlarge a picture, before the options `scale` and `size`."""
        scale = math.prod((each.geometry.scale for each in self._networks if not each.is_map), start=Fraction(1))
        return scale.numerator if scale.denominator == 1 else scale

    @property
    def summary(self) -> str:
        """One line on what was found about each model, and what was assumed."""
        return "; ".join(map(summary_of, self._networks))

    def __call__(self, picture: Any, **keywords: Any) -> Any:
        """Filter a PIL image, a pygame Surface, a texture, or an HW or HWC array of uint8, uint16 or floats in 0..1.

        `mask` is white where a model is to fill in. `quantization` is the tables of the JPEG that an array came from.
        `progress` is called with the fraction that is done. The other keywords are for surfaces and textures.
        """
        animated = isinstance(picture, Image.Image) and "duration" in picture.info
        return self._filter({} if animated else None, picture, **keywords)

    def stream(self) -> Stream:
        """This filter for the frames of one video, in order: it carries a model's state from each to the next."""
        return Stream(self._filter)

    def start(self, picture: Any, *, mask: Any = None, quantization: Tables | None = None, **keywords: Any) -> Any:
        """A job that filters `picture` a step at a time."""
        quantization = quantization or getattr(picture, "quantization", None)
        return self._live(quantization).start(picture, self._given(mask, quantization), **keywords)

    def apply(self, colours: Tensor, alpha: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        """Filter whole NCHW float32 tensors in 0..1, without reading back or waiting."""
        given = self._given(None, None)(colours.shape[2:]) | {"sharp_alpha": self.options.alpha == "model"}
        return split_alpha(self.ops, run_through(self._chain.apply(join_alpha(self.ops, colours, alpha), **given)))

    def expect(self, seconds: float) -> None:
        """Say that about this much work is coming, so that its first picture is worth as much compiling."""
        self._expected = float(seconds)

    def prepare(self, size: tuple[int, int]) -> None:
        """Compile and allocate now for many pictures of `(width, height)`."""
        self._chain.filter(sample(*checked_size(size)), preparing=True, mask=self._masks.sample)
        if self.ops.device_type == "gpu":
            self._live(None).prepare(size)

    def result_shape(self, shape: Shape) -> Shape:
        """The (height, width, channels) of the result for a picture of this shape."""
        return self._chain.result_shape(shape)

    def estimate_seconds(self, size: tuple[int, int]) -> float:
        """About how long a picture of `(width, height)` takes, from timing smaller ones."""
        return self._chain.estimate_seconds(*checked_size(size), mask=self._masks.sample, expected=self._expected)

    def _filter(
        self,
        state: State | None,
        picture: Any,
        *,
        progress: Progress | None = None,
        mask: Any = None,
        quantization: Tables | None = None,
        **keywords: Any,
    ) -> Any:
        """`state` changes only if all goes well."""
        on_host = isinstance(picture, Image.Image | np.ndarray)
        if on_host and keywords:
            raise InputError(f"{min(keywords)!r} does not apply to a PIL image or an array.")
        if isinstance(picture, Image.Image):
            return filter_image(partial(self._filter, state, mask=mask, quantization=quantization), picture, progress)
        kept: State = {}
        given = self._given(mask, quantization, remembered=state or {}, kept=kept)
        if on_host:
            check_array(picture)
            sharp = self.options.alpha != "resample"
            chain, pixels = self._chain_for(quantization), np.atleast_3d(picture)
            result = chain.filter(pixels, progress, sharp_alpha=sharp, **given(pixels.shape))
            result = result[..., 0] if picture.ndim == 2 and result.shape[2] == 1 else result
        else:
            result = self._live(quantization).call(picture, given, **keywords)
        if state is not None:
            state.clear()
            state.update(kept)
        return result

    def _given(self, mask: Any, quantization: Tables | None, **state: State) -> Callable[..., dict[str, Any]]:
        """What a call gives its models besides a picture of some shape, as fields of `Run`."""

        mask = self.options.mask if mask is None and is_gl_object(self.options.mask) else mask

        def given(shape: Shape, origin: str = "bottom") -> dict[str, Any]:
            pixels, sides = mask, {}
            if self._textures or is_gl_object(mask):
                from pixelops.filters.conversions import side_tensor, texture_pixels  # loads OpenGL

                pixels = texture_pixels(self.ops, mask, origin) if is_gl_object(mask) else mask
                sides = {id(side): side_tensor(self.ops, side, origin) for side in self._textures}
            found = self._masks.for_picture(pixels, shape)
            return {"mask": found, "sides": sides, "quantization": quantization, "expected": self._expected, **state}

        return given

    def _chain_of(self, transforms: list[Any]) -> Chain:
        last = self._networks[-1]
        return Chain(self.ops, transforms, self.options, keeps_palette=last.recipe.palette or last.classes)

    def _chain_for(self, quantization: Tables | None) -> Chain:
        return self._jpeg_chain if quantization and self._networks[0].recipe.for_jpeg else self._chain

    @cached_property
    def _jpeg_chain(self) -> Chain:
        name = self._networks[0].recipe.for_jpeg
        first = Network(name, from_catalogue(name), Options(), self.ops)
        return self._chain_of([transform_for(self.ops, first, self.options), *self._chain.transforms[1:]])

    def _live(self, quantization: Tables | None) -> Any:
        from pixelops.filters.live import Live  # loads OpenGL, which the CPU does without

        if (chain := self._chain_for(quantization)) not in self._lives:
            plain = not any(each.inputs.state or each.inputs.side_pictures for each in self._networks)
            gives_map = any(each.is_map and not each.cutout for each in self._networks)
            self._lives[chain] = Live(chain, self.options.alpha, replayable=plain, gives_map=gives_map)
        return self._lives[chain]


class Stream:
    """Is called as its filter is, with each frame in turn. A frame of another size starts afresh."""

    def __init__(self, filter_frame: Callable[..., Any]) -> None:
        self._filter_frame = filter_frame
        self._state: State = {}

    def __call__(self, frame: Any, **keywords: Any) -> Any:
        return self._filter_frame(self._state, frame, **keywords)

    def reset(self) -> None:
        """Forget the frames so far, as at a cut."""
        self._state.clear()
