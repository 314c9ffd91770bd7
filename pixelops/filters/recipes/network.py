"""A model as a graph from one NCHW picture to another, with all that can be found out about it."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from typing import Any

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.sizes import Geometry
from pixelops.filters.geometry.tracing import ShapeTrace, Size, trace_shapes
from pixelops.filters.recipes import outputs
from pixelops.filters.recipes.binding import Binder, pictures_among
from pixelops.filters.recipes.catalogue import Found
from pixelops.filters.recipes.colours import rescaled, swap_red_and_blue
from pixelops.filters.recipes.conventions import UNIT, Choice, Conventions, GuessWarning
from pixelops.filters.recipes.ends import End
from pixelops.filters.recipes.inputs import TAKEN, parsed, state_pairs
from pixelops.filters.recipes.nodes import function_node
from pixelops.filters.recipes.options import Options
from pixelops.filters.recipes.probe import checked, probe_picture
from pixelops.model.graph import Graph
from pixelops.model.loading import Model
from pixelops.support.errors import InputError, ModelError
from pixelops.support.tensor import HostTensor, Tensor
from pixelops.support.text import printable

GIVEN = "\0given"  # the NCHW result, in the model's own range
PROBE_SIDE = 48
MOST_PROBE_WORK = 2e10  # beyond this NumPy would take seconds


class Network:
    """`flags` are the options that are meant for this model. They overrule its recipe."""

    graph: Graph  # from `TAKEN` and `inputs.further`, to `GIVEN` and any state
    mask: bool  # it gives one channel that describes the picture, such as a matte or depth
    classes: bool  # it gives each pixel the colour of its class
    is_map: bool  # either of those, which is brought to the picture's size
    _of_classes: bool
    conventions = Conventions(Choice(UNIT, "assumed"), Choice(UNIT, "assumed"))  # until its ends are known

    def __init__(self, name: str, found: Found, flags: Options, ops: CPUOps) -> None:
        self.name, self.recipe, self.named, self.built_in = printable(name), found.recipe, found.named, found.built_in
        self._model = model = Model(found.source)
        stated = self.recipe.options
        self.weight_bytes = model.weight_bytes
        self.cutout = bool(stated.cutout if flags.cutout is None else flags.cutout)
        self._given = given = stated.input_values | flags.input_values
        self._state = state_pairs(model, stated.state_outputs | flags.state_outputs, given)
        try:
            self.inputs, size, values = Binder(model, self.recipe, given, self._state, self.enter).bind()
        except ModelError as error:
            raise self._refusal(str(error)) from error
        self.source, self.channels = self.inputs.source, self.inputs.channels
        wanted = flags.model_output if flags.model_output in model.graph.outputs else stated.model_output
        self.result = self._find_output(values, size, wanted)
        self._add_result(flags.output_range or stated.output_range)
        taken = self.source._replace(channels=self.channels)
        self.conventions = Conventions.stated(flags, stated, model.metadata.custom_metadata_map, taken, self.result)
        if self.classes or self._of_classes:
            self.conventions = replace(self.conventions, result=Choice(UNIT._replace(name="classes"), "type"))

        # A map of the picture is made at the size that its model was trained for, whatever else the graph can take.
        declared = size if self.is_map and all(self.inputs.declared_size) else None
        self.work_shape = flags.work_shape or stated.work_shape or declared
        self.fits_proportions = bool(self.recipe.work_side and not flags.work_shape)
        self.trace_at = cache(partial(self.trace, self.graph, self.channels))
        self.geometry = self._find_geometry(size, values)
        if self.geometry.scale != 1 and not self.is_map:  # only a change of the same size can be carried
            self.work_shape, self.fits_proportions = None, False
        # Whether an opaque picture stays opaque, and whether the result looks like the picture.
        self.keeps_opaque, self.faithful = self.channels == 4, True
        if not (self.named or self.recipe.whole):
            self._probe(ops)

    def trace(self, graph: Graph, channels: int, size: Size) -> ShapeTrace:
        """Of `graph`, which has this model's further inputs."""
        return trace_shapes(graph, channels, size, self.inputs.further)

    def identity(self) -> str | None:
        """Text that only networks with the same graph and the same ends share. A picture as an input has none."""
        values = {name: parsed(name, value) for name, value in self._given.items()}
        if not self._model.fingerprint or not all(isinstance(x, str | np.ndarray) for x in values.values()):
            return None
        exact = {name: x if isinstance(x, str) else (x.shape, x.dtype.str, x.tobytes()) for name, x in values.items()}
        ends = self.source, self.result, self.conventions, self.geometry, self.cutout, self.classes, self.keeps_opaque
        return repr((self._model.fingerprint.digest, self.recipe, self.built_in, exact, self._state, ends))

    def work_size(self, shape: Sequence[int]) -> Size:
        """The height and width at which it is to see a picture of this shape."""
        if self.fits_proportions:
            return self.recipe.work_shape(int(shape[0]), int(shape[1]))
        return self.work_shape or (shape[0], shape[1])

    def enter(self, ops: CPUOps, nchw: Tensor) -> Tensor:
        """From RGB or grey in 0..1 to `TAKEN`."""
        if self.recipe.brighten:
            nchw = ops.div(nchw, ops.max(ops.reduce_max(nchw), 1e-6))
        return rescaled(ops, self._reordered(ops, nchw), *self.conventions.source.range.factors())

    def leave(self, ops: CPUOps, nchw: Tensor) -> Tensor:
        """From `GIVEN` to about 0..1."""
        found = self.conventions.result.range
        nchw = ops.sigmoid(nchw) if "sigmoid" in found.curve else nchw
        if "minmax" in found.curve:
            low, high = ops.reduce_min(nchw), ops.reduce_max(nchw)
            nchw = ops.where(ops.greater(high, low), ops.div(ops.sub(nchw, low), ops.sub(high, low)), 0.0)
        nchw = rescaled(ops, nchw, *found.factors(inverse=True))
        return nchw if self.classes else self._reordered(ops, nchw)

    def _reordered(self, ops: CPUOps, nchw: Tensor) -> Tensor:
        return swap_red_and_blue(ops, nchw) if self.conventions.order == "bgr" else nchw

    # Outputs

    def _find_output(self, values: dict[str, Any], size: Size, wanted: str | int | None) -> End:
        names = self._model.graph.outputs
        wanted = names[wanted] if isinstance(wanted, int) and 0 <= wanted < len(names) else wanted
        self.pictures = pictures_among(values, size)
        if self.recipe.whole:  # it gives what it takes
            self.pictures = {name: self.source._replace(name=name, channels=self.channels) for name in names}
        if not self.pictures:
            raise self._refusal("none of its outputs is a grey or RGB picture")
        self.chosen = wanted is None and len(self.pictures) > 1
        if wanted is not None:
            if wanted not in self.pictures:
                raise InputError(f"--model-output takes one of {list(self.pictures)}, not {wanted!r}.")
            return self.pictures[str(wanted)]
        ends = {name: end for name, end in self.pictures.items() if name not in self._state.values()} or self.pictures
        sizes = {name: values[name].size // end.channels if values else 0 for name, end in ends.items()}
        if plain := outputs.plain_result(self._model.graph_for(list(ends)), ends, sizes, self.cutout):
            return plain
        raise InputError(f"{self.name} gives several pictures: {list(ends)}. Choose one with --model-output NAME.")

    def _add_result(self, output_range: str | None) -> None:
        """Sets the graph, and what kind of picture it gives."""
        end, state = self.result, list(self.inputs.state.values())
        graph = self.inputs.graph_for(self._model, list(dict.fromkeys([end.name, *state])))
        self._last = last = outputs.last_operator(graph, end.name)
        self._of_classes = output_range == "classes" or outputs.holds_classes(end, last)
        as_mask = self.cutout or end.channels == 2
        self.classes = self._of_classes and not as_mask
        if self._of_classes:
            self.result = end._replace(channels=1 if as_mask else 3)
        self.mask = self.result.channels == 1 and (self.channels >= 3 or self._of_classes)
        self.cutout &= self.mask
        self.is_map = self.mask or self.classes

        def given(ops: CPUOps, x: Tensor) -> Tensor:
            nchw = end.to_nchw(ops, x)
            return outputs.from_classes(ops, nchw, end, last, as_mask) if self._of_classes else nchw

        self.graph = replace(
            graph, nodes=(*graph.nodes, function_node(given, [end.name], GIVEN)), outputs=(GIVEN, *state)
        )

    def _find_geometry(self, size: Size, values: dict[str, Any]) -> Geometry:
        """Tracing at further sizes takes a while, and is spared where the recipe or the work size tells enough."""
        recipe = self.recipe
        if recipe.whole or self.fits_proportions:
            return Geometry(size, Fraction(1), (0, 0), recipe.multiple, baked=False, local=False)
        same_size = values[self.result.name].size == self.pictures[self.result.name].channels * size[0] * size[1]
        if self.is_map and self.work_shape == size and same_size:
            return Geometry(size, Fraction(1), (0, 0), 1, baked=True, local=False)
        found = Geometry.of(self.trace_at, size)
        if found.baked and (self.is_map or found.scale == 1) and self.work_shape not in (None, size):
            raise InputError(f"{self.name} takes {size[1]}x{size[0]} alone, so --work-size cannot be another size.")
        if found.baked and self.is_map:
            self.work_shape = size
        return replace(found, local=False) if self.inputs.state else found

    # The probe

    def _probe(self, device: CPUOps) -> None:
        shape, stated = self.geometry, self.conventions
        size = shape.size if shape.baked else (shape.padded(0, PROBE_SIDE), shape.padded(1, PROBE_SIDE))
        if {stated.source.reason, stated.result.reason} == {"recipe"} and self.channels < 4:
            return
        ops = device if shape.baked and self.trace_at(size).tally.work > MOST_PROBE_WORK else CPUOps()
        further = {name: _blank(value, size) for name, value in self.inputs.further.items()}
        probe, results = probe_picture(size, self.channels), {}

        def run(nchw: np.ndarray) -> np.ndarray:
            if (key := nchw.tobytes()) not in results:
                results[key] = self.graph.run(ops, {TAKEN: HostTensor(nchw), **further})[0].numpy()  # type: ignore[union-attr]
            return results[key]

        try:
            self.conventions = found = checked(stated, run, probe, self.is_map, self._last == "Tanh", self.cutout)
        except (InputError, ModelError) as error:
            raise ModelError(f"{self.name}: {str(error).rstrip('.')}.") from error
        if found != stated:
            warnings.warn(
                f"{self.name} is taken to need {found.source.range.name} and to give {found.result.range.name}, from "
                "how it treats a probe picture. If that is wrong, give input_range and output_range.",
                GuessWarning,
                stacklevel=5,
            )
        if not self.is_map:
            (gain, offset), (back, shift) = found.source.range.factors(), found.result.range.factors(inverse=True)
            seen = run(probe * gain + offset) * back + shift
            expected = probe_picture(seen.shape[2:], min(self.channels, 3))
            self.faithful = bool(np.abs(seen[:, :3] - expected).mean() < 0.1)
            self.keeps_opaque = self.channels == 4 and bool(np.median(seen[:, 3:]) > 0.98 and seen[:, 3:].mean() > 0.95)

    def _refusal(self, cause: str) -> ModelError:
        return ModelError(printable(f"{self.name} cannot be a filter: {cause}. InferenceSession runs other models."))


def _blank(described: int | Tensor | None, size: Size) -> Tensor | None:
    """A further input for the probe. A mask marks a corner, so that there is something to do."""
    if not isinstance(described, int):
        return described
    nchw = np.zeros((1, described, *size), np.float32)
    nchw[..., : size[0] // 3, : size[1] // 3] = 1
    return HostTensor(nchw)
