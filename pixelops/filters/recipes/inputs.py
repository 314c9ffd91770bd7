"""A model's inputs besides the picture: numbers, masks, noise, other pictures, and state from the frame before."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from pixelops.cpu.ops import CPUOps
from pixelops.filters.recipes.colours import luma, split_alpha
from pixelops.filters.recipes.ends import End, readings
from pixelops.filters.recipes.nodes import function_node
from pixelops.filters.recipes.quantization import steps_of
from pixelops.filters.recipes.recipe import Recipe
from pixelops.filters.recipes.side_pictures import read_pixels
from pixelops.hosts.handles import is_gl_object
from pixelops.model.declarations import NodeArg
from pixelops.model.graph import Graph, Node
from pixelops.model.loading import Model
from pixelops.support.errors import InputError, ModelError
from pixelops.support.tensor import HostTensor, Tensor, constant

TAKEN = "\0taken"  # the NCHW picture, in the model's own range
QUANTIZATION = "\0quantization"
NOISE = "noise"
ENDINGS = {"i": "o", "in": "out", "input": "output", "prev": "next"}  # of a state's two names


class SidePicture(NamedTuple):
    """An input that lies over the picture, and so is cut into the same tiles. It is fed as NCHW floats."""

    feed: str
    channels: int
    pixels: Any  # its own, or `NOISE`, or a texture to read at each call, or None for the mask of each call


def state_pairs(model: Model, named: Mapping[str, str], valued: Mapping[str, Any]) -> dict[str, str]:
    """The output that each state input gets: as `named`, or else by names such as r1i and r1o."""
    inputs, outputs = [arg.name for arg in model.inputs], model.graph.outputs
    pairs = {name: output for name, output in named.items() if name in inputs}
    if wrong := [output for output in pairs.values() if output not in outputs]:
        raise InputError(f"--state takes one of the outputs {list(outputs)}, not {wrong[0]!r}.")
    for name in inputs[1:]:  # the first is the picture, or else must be named
        partners = (name.removesuffix(old) + new for old, new in ENDINGS.items() if name.endswith(old) and name != old)
        if name not in valued and (partner := next((each for each in partners if each in outputs), None)):
            pairs.setdefault(name, partner)
    return pairs


def parsed(name: str, value: Any) -> Any:
    """Numbers as an array, a picture as a PIL image, or else a texture, `NOISE` or "fit:N"."""
    if is_gl_object(value):
        return value
    if isinstance(value, Image.Image) or (isinstance(value, str) and re.fullmatch(rf"{NOISE}|fit:[1-9]\d*", value)):
        return value
    with suppress(ValueError, TypeError):
        numbers = np.array(value.split(","), float).squeeze() if isinstance(value, str) else np.asarray(value)
        if numbers.dtype.kind in "fiub" and np.isfinite(numbers).all():
            return numbers
    if isinstance(value, str | os.PathLike) and os.path.isfile(value):
        return Image.fromarray(read_pixels(value, f"the input {name!r} from").squeeze())
    raise InputError(f"--input {name} takes a number, several with commas, a picture's file, or noise; not {value!r}.")


@dataclass
class Inputs:
    """The nodes that make all of a model's inputs from `TAKEN` and from the feeds in `further`."""

    source: End
    has_spare: bool  # the picture's input has a last channel that is no alpha
    declared_size: tuple[int | None, int | None]
    enter: Callable[[CPUOps, Tensor], Tensor]  # from RGB in 0..1 to the model's range
    nodes: list[Node] = field(default_factory=list)
    further: dict[str, int | Tensor | None] = field(default_factory=dict)  # as `trace_shapes` takes them
    side_pictures: list[SidePicture] = field(default_factory=list)
    state: dict[str, str] = field(default_factory=dict)  # the output that each of these feeds gets
    mask_input: str = ""
    names: list[str] = field(default_factory=list)  # those that a user may give values for

    @property
    def channels(self) -> int:
        """Of the picture itself."""
        return self.source.channels - self.has_spare

    def graph_for(self, model: Model, outputs: Sequence[str]) -> Graph:
        graph = model.graph_for(outputs)
        return replace(graph, inputs=(TAKEN, *self.further), nodes=(*self.nodes, *graph.nodes))

    def add_picture(self, spare: Any, recipe: Recipe) -> None:
        """A spare channel is filled with the `spare` value, such as a noise level, or else the mask."""
        if not self.has_spare:
            self.nodes.append(function_node(self.source.from_nchw, [TAKEN], self.source.name))
            return
        last = End(f"{self.source.name} (its last channel)", "NCHW", 1, np.dtype(np.float32))
        self._add_plane(last, spare, recipe)

        def joined(ops: CPUOps, picture: Tensor, channel: Tensor) -> Tensor:
            return self.source.from_nchw(ops, ops.concat(picture, channel, axis=1))

        self.nodes.append(function_node(joined, [TAKEN, last.name], self.source.name))
        self.mask_input = self.mask_input and self.source.name

    def add_other(self, arg: NodeArg, value: Any, recipe: Recipe, picture: NodeArg) -> None:
        found = [(end, size) for end, size in readings(arg, (1, 3, 4, 2)) if arg.dims]
        plane = next((end for end, size in found if size == self.declared_size), None)
        own_names = {size for size in arg.dims[1:] if isinstance(size, str)} - {*picture.dims}
        if arg.name == recipe.quantization:
            self.further[QUANTIZATION] = constant(steps_of(None))
            self.nodes.append(function_node(lambda ops, x: ops.reshape(x, [1, -1, 1, 1]), [QUANTIZATION], arg.name))
        elif value is None and (self.mask_input or not plane or plane.channels > 1):
            raise ModelError(f"its input {arg.name!r} has no value. Give --input {arg.name}=VALUE, or --state")
        elif isinstance(value, Image.Image) and found and (not plane or (own_names and plane.channels > 1)):
            self._add_whole_picture(*found[0], value)
        elif plane and (not isinstance(value, np.ndarray) or value.size == 1 or value.ndim in (2, 3)):
            self._add_plane(plane, value, recipe)
        else:
            self.nodes.append(function_node(lambda ops, x: _numbers(arg, value, x), [TAKEN], arg.name))

    def add_state(self, arg: NodeArg, output: NodeArg, scale: float) -> None:
        """The first frame has none, and gets zeros."""
        feed, dims = f"\0state {arg.name}", list(arg.dims or output.dims)
        sides = (1, 2) if self.source.layout == "NHWC" else (2, 3)

        def size_of(axis: int, picture: Tensor) -> int:
            declared = [dims[axis], *output.dims[axis : axis + 1] * bool(scale)]
            if fixed := next((size for size in declared if isinstance(size, int)), None):
                return fixed
            if not scale or len(dims) != 4 or axis == 0:
                return 1
            return math.ceil(picture.shape[2 + sides.index(axis)] * scale) if axis in sides else picture.shape[1]

        def state(ops: CPUOps, picture: Tensor, before: Tensor | None) -> Tensor:
            if before is not None:
                return before
            shape = [size_of(axis, picture) for axis in range(len(dims))]
            return constant(np.broadcast_to(np.zeros((), arg.dtype or np.float32), shape))

        self.further[feed], self.state[feed] = None, output.name
        self.nodes.append(function_node(state, [TAKEN, feed], arg.name))

    def _add_plane(self, end: End, value: Any, recipe: Recipe) -> None:
        """An input as large as the picture."""
        if isinstance(value, np.ndarray) and value.size == 1:

            def filled(ops: CPUOps, picture: Tensor) -> Tensor:
                plane = ops.add(ops.mul(ops.slice(picture, [0], [1], [1]), 0.0), float(value.item()))
                return end.from_nchw(ops, ops.expand(plane, [1, end.channels, 1, 1]))

            self.nodes.append(function_node(filled, [TAKEN], end.name))
            return
        is_picture = isinstance(value, Image.Image | np.ndarray)
        if isinstance(value, str) and value != NOISE:
            raise InputError(f"--input {end.name} is as large as the picture, so it cannot be {value!r}.")
        pixels = read_pixels(value, f"the input {end.name!r}") if is_picture else value
        feed = f"\0side {end.name}"
        self.mask_input = end.name if value is None else self.mask_input
        self.further[feed] = pixels.shape[2] if is_picture else end.channels
        if is_gl_object(value):
            self.further[feed] = 1 if end.channels == 1 else 3
        self.side_pictures.append(SidePicture(feed, end.channels, pixels))

        def convert(ops: CPUOps, x: Tensor) -> Tensor:
            if value is None and recipe.mask != "soft":
                x = ops.cast((ops.greater if recipe.mask == "fill" else ops.less_or_equal)(x, 0.5), to=np.float32)
            return end.from_nchw(ops, x) if isinstance(value, str) else self._as_taken(ops, end, x)

        self.nodes.append(function_node(convert, [feed], end.name))

    def _add_whole_picture(self, end: End, size: tuple[int | None, int | None], image: Image.Image) -> None:
        """A picture with a size of its own, such as a style to copy."""
        image = image.convert("RGB").resize((size[1] or image.width, size[0] or image.height))
        nchw = constant((np.asarray(image, np.float32) / 255).transpose(2, 0, 1)[None])
        self.nodes.append(function_node(lambda ops: self._as_taken(ops, end, nchw), [], end.name))

    def _as_taken(self, ops: CPUOps, end: End, nchw: Tensor) -> Tensor:
        """Colours are in the range of the picture itself. A mask is in 0..1, or else in bytes."""
        colours, _ = split_alpha(ops, nchw)
        if end.channels == 1:
            return end.from_nchw(ops, ops.mul(luma(ops, colours), 255.0 if end.dtype == np.uint8 else 1.0))
        return end.from_nchw(ops, self.enter(ops, ops.expand(colours, [1, 3, 1, 1])))


def _numbers(arg: NodeArg, value: Any, picture: Tensor) -> Tensor:
    """A constant, since a model may take its shapes from it."""
    shape = [size if isinstance(size, int) else 1 for size in arg.dims]
    if isinstance(value, str) and value == NOISE:
        value = noise(*shape)
    elif isinstance(value, str):
        value = np.array(min(int(value.removeprefix("fit:")) / max(map(int, picture.shape[2:])), 1))
    if not isinstance(value, np.ndarray):
        raise InputError(f"--input {arg.name} is a {arg.type} of shape {arg.shape}, which is no picture.")
    if value.size == 1 and arg.dims:
        value = np.broadcast_to(value.reshape(()), shape)
    elif value.ndim == 1 and arg.dims:  # as the command gives them
        open_axes = [axis for axis, size in enumerate(arg.dims) if not isinstance(size, int)]
        for axis in open_axes[-1:]:
            shape[axis] = max(value.size // math.prod(shape), 1)
        value = value.reshape(shape) if value.size == math.prod(shape) else value
    accepted: Any = arg.accept(value.tolist(), copy=False)
    return HostTensor(accepted.array, constant=True)


def noise(*shape: int) -> np.ndarray:
    """Gaussian, and the same each time."""
    return np.random.default_rng(0).standard_normal(shape, np.float32)
