"""An ONNX model as a graph from planes to planes, with all that can be found out about it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.tracing import Geometry, Size, trace_shapes
from pixelops.filters.recipes.catalogue import BUILT_IN, find_model
from pixelops.filters.recipes.colours import rescaled, swap_red_and_blue
from pixelops.filters.recipes.conventions import Conventions, checked, probe_picture
from pixelops.filters.recipes.options import Options
from pixelops.filters.tiling.runner import step
from pixelops.model.graph import Graph
from pixelops.model.loading import Model
from pixelops.support.errors import InputError, ModelError, PixelOpsError
from pixelops.support.tensor import HostTensor, Shape, Tensor, is_float
from pixelops.support.text import printable

TAKEN, GIVEN = "\0taken", "\0given"  # planes in the model's own ranges
LAYOUTS = ("NCHW", "NHWC", "NHW", "CHW", "HWC", "HW")
# For a model that declares no size. Unpadded U-Nets take only some remainders.
TRIAL_SIDES = (512, 480, 448, *range(513, 528))
PROBE_SIDE = 48
MOST_PROBE_WORK = 2e10  # beyond this NumPy would take seconds
PASSING = {"Transpose", "Reshape", "Identity", "Cast", "Squeeze", "Unsqueeze"}


class End(NamedTuple):
    """A picture as a model takes or gives it."""

    name: str
    layout: str
    channels: int
    dtype: np.dtype

    @property
    def _order(self) -> list[int]:
        """The axes of NCHW in this layout's order, after those that it leaves out."""
        return sorted(range(4), key=lambda axis: self.layout.find("NCHW"[axis]))

    def from_nchw(self, ops: CPUOps, nchw: Tensor) -> Tensor:
        x = ops.transpose(nchw if is_float(self.dtype) else ops.round(nchw), perm=self._order)
        return ops.cast(ops.reshape(x, x.shape[-len(self.layout) :]), to=self.dtype)

    def to_nchw(self, ops: CPUOps, x: Tensor) -> Tensor:
        x = ops.reshape(ops.cast(x, to=np.float32), (1,) * (4 - x.ndim) + x.shape)
        return ops.transpose(x, perm=np.argsort(self._order).tolist())

    def __str__(self) -> str:
        kind = "" if self.dtype == np.float32 else f" {self.dtype}"
        return f"{self.layout} {'colour' if self.channels == 3 else 'grey'}{kind}"


class Network:
    def __init__(self, name: str, options: Options, ops: CPUOps) -> None:
        self.name, self.built_in = printable(name), name in BUILT_IN
        self._model = model = Model(find_model(name))
        if len(model.inputs) != 1:
            raise self._refusal(f"it has {len(model.inputs)} inputs, and a filter gives it one picture")
        self.source, size, outputs = self._find_input()
        self.result = self._find_output(outputs, size, options.model_output)
        self.graph = self._graph(self.source, [self.result.name])
        leave = step(self.result.to_nchw, [self.result.name], GIVEN)
        self.graph = replace(self.graph, nodes=(*self.graph.nodes, leave), outputs=(GIVEN,))
        self.geometry = Geometry.of(self.graph, self.source.channels, size)
        self.weight_bytes = model.weight_bytes
        self.mask = self.result.channels < self.source.channels
        channels, in_bytes = zip(
            *((end.channels, end.dtype == np.uint8) for end in (self.source, self.result)), strict=True
        )
        flags = Options() if self.built_in else options
        self.conventions = Conventions.stated(flags, model.metadata.custom_metadata_map, channels, in_bytes)
        if not self.built_in:
            self._probe(ops)

    def enter(self, ops: CPUOps, nchw: Tensor) -> Tensor:
        """From RGB or grey in 0..1 to `TAKEN`."""
        return rescaled(ops, self._reordered(ops, nchw), *self.conventions.source.range.factors())

    def leave(self, ops: CPUOps, nchw: Tensor) -> Tensor:
        return self._reordered(ops, rescaled(ops, nchw, *self.conventions.result.range.factors(inverse=True)))

    @property
    def summary(self) -> str:
        shape, found = self.geometry, self.conventions
        parts = ["mask" if self.mask else f"x{shape.scale}"]
        if self.built_in:
            return f"{self.name}: built in, {parts[0]}"
        parts += [f"takes {self.source} {found.source}", f"gives {self.result} {found.result}"]
        if 3 in (self.source.channels, self.result.channels):
            parts.append(f"{found.order.upper()} ({found.order_reason})")
        if shape.multiple > 1 and not shape.baked:
            parts.append(f"sizes in steps of {shape.multiple}")
        if max(shape.lost) > 0:
            parts.append(f"eats a border of {max(shape.lead(0), shape.lead(1))}")
        if shape.baked:
            parts.append(f"{'resized to' if self.mask else 'tiled at'} its fixed {shape.size[1]}x{shape.size[0]}")
        if not shape.local and not (self.mask and shape.baked):
            parts.append("sees the whole picture, so any tiles are blended")
        doubts = {"--input-range": found.source.reason, "--output-range": found.result.reason}
        doubts |= {"--channel-order": found.order_reason} if self.source.channels == 3 else {}
        flags = ", ".join(flag for flag, reason in doubts.items() if reason in ("assumed", "probed"))
        return f"{self.name}: {', '.join(parts)}" + (f" [to change: {flags}]" if flags else "")

    def _reordered(self, ops: CPUOps, nchw: Tensor) -> Tensor:
        return swap_red_and_blue(ops, nchw) if self.conventions.order == "bgr" else nchw

    def _graph(self, source: End, outputs: Sequence[str]) -> Graph:
        graph = self._model.graph_for(outputs)
        return replace(graph, inputs=(TAKEN,), nodes=(step(source.from_nchw, [TAKEN], source.name), *graph.nodes))

    def _possible_inputs(self) -> Iterator[tuple[End, Size]]:
        (declared,) = self._model.inputs
        dtype = declared.dtype or np.dtype(np.float32)
        if declared.containers or not (is_float(dtype) or dtype == np.uint8):
            return
        sizes = [size if isinstance(size, int) and size > 0 else None for size in declared.dims or [None] * 4]
        for side in TRIAL_SIDES:
            for layout in (layout for layout in LAYOUTS if len(layout) == len(sizes)):
                at = dict(zip(layout, sizes, strict=True))
                size = (at["H"] or side, at["W"] or side)
                for channels in (3, 1) if min(size) > 4 and (layout != "NHW" or at["N"] != 3) else ():
                    if at.get("C", 1) == channels or (at.get("C", 1) is None and bool(at["H"]) == bool(at["W"])):
                        yield End(declared.name, layout, channels, dtype), size

    def _find_input(self) -> tuple[End, Size, list[Any]]:
        """The first reading of the declared input on which the graph runs, and what it then gives."""
        errors = []
        for source, size in dict.fromkeys(self._possible_inputs()):
            try:
                return (
                    source,
                    size,
                    trace_shapes(self._graph(source, self._model.graph.outputs), source.channels, size).outputs,
                )
            except PixelOpsError as error:
                errors.append(f"it fails on a picture of {size[1]}x{size[0]}: {str(error).rstrip('.')}")
        (declared,) = self._model.inputs
        raise self._refusal(
            errors[0] if errors else f"its input, {declared.type} {declared.shape}, is no grey or RGB picture"
        )

    def _find_output(self, values: list[Any], size: Size, wanted: str | None) -> End:
        self.pictures = {
            name: End(name, *form, x.dtype)
            for name, x in zip(self._model.graph.outputs, values, strict=True)
            if isinstance(x, Tensor) and (form := _picture_form(x.shape, size))
        }
        if not self.pictures:
            raise self._refusal("none of its outputs is a grey or RGB picture")
        if wanted in self.pictures or len(self.pictures) == 1:
            return self.pictures.get(wanted or "") or next(iter(self.pictures.values()))
        raise InputError(
            f"{self.name} gives several pictures: {list(self.pictures)}. Choose one with --model-output NAME."
        )

    def _probe(self, device: CPUOps) -> None:
        shape, channels = self.geometry, self.source.channels
        size = shape.size if shape.baked else (shape.padded(0, PROBE_SIDE), shape.padded(1, PROBE_SIDE))
        ops = (
            device
            if shape.baked and trace_shapes(self.graph, channels, size).tally.work > MOST_PROBE_WORK
            else CPUOps()
        )
        last = next((node for node in reversed(self.graph.nodes[:-1]) if node.op_type not in PASSING), None)
        tanh = last is not None and last.op_type == "Tanh"
        try:
            run = partial(_run, self.graph, ops)
            self.conventions = checked(self.conventions, run, probe_picture(size, channels), self.mask, tanh)
        except (InputError, ModelError) as error:
            raise ModelError(f"{self.name}: {str(error).rstrip('.')}.") from error

    def _refusal(self, cause: str) -> ModelError:
        return ModelError(printable(f"{self.name} cannot be a filter: {cause}. InferenceSession runs other models."))


def _run(graph: Graph, ops: CPUOps, nchw: np.ndarray) -> np.ndarray:
    return graph.run(ops, {TAKEN: HostTensor(nchw)})[0].numpy()  # type: ignore[union-attr]


def _picture_form(shape: Shape, size: Size) -> tuple[str, int] | None:
    """The layout and channels in which `shape` is a picture of about the proportions of `size`."""
    for layout in (layout for layout in LAYOUTS if len(layout) == len(shape)):
        at = dict(zip(layout, shape, strict=True))
        is_picture = at.get("N", 1) == 1 and at.get("C", 1) in (1, 3) and min(at["H"], at["W"]) > 3
        if is_picture and abs(math.log(at["H"] / size[0] * size[1] / at["W"])) < 0.4:
            return layout, at.get("C", 1)
    return None
