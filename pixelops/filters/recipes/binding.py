"""Works out which of a model's inputs is the picture, and in what form, by trying each reading on shapes alone."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.tracing import Size, trace_shapes
from pixelops.filters.recipes.ends import End, reading_of, readings
from pixelops.filters.recipes.inputs import Inputs, parsed
from pixelops.filters.recipes.recipe import Recipe
from pixelops.model.loading import Model
from pixelops.support.errors import ModelError, PixelOpsError
from pixelops.support.tensor import Tensor, is_float

# For a model that declares no size. Unpadded U-Nets take only some remainders.
TRIAL_SIDES = (512, 480, 448, *range(513, 528))
STATE_SCALES = (0, 1, 1 / 2, 1 / 4, 1 / 8, 2, 4)  # of a state's open size to the picture's; 0 stands for one pixel
SPARES = {1: [False], 2: [True], 3: [False], 4: [False, True]}  # by channels: whether the last may be a spare one
READ_VALUES = ("NonZero", "Loop", "Compress")


def pictures_among(values: Mapping[str, Any], size: Size) -> dict[str, End]:
    tensors = {name: x for name, x in values.items() if isinstance(x, Tensor)}
    return {name: end for name, x in tensors.items() if (end := reading_of(name, x.shape, x.dtype, size))}


@dataclass
class Binder:
    model: Model
    recipe: Recipe
    given: Mapping[str, Any]  # the values of inputs
    state: Mapping[str, str]
    enter: Callable[[CPUOps, Tensor], Tensor]

    def bind(self) -> tuple[Inputs, Size, dict[str, Any]]:
        """The first reading on which the graph runs, the size at which it did, and its outputs."""
        errors, names = [], self.model.graph.outputs
        for source, declared, size, has_spare, state_scale in dict.fromkeys(self._trials()):
            inputs = self._inputs(Inputs(source, has_spare, declared, self.enter), state_scale)
            if self.recipe.whole:
                return inputs, size, {}
            try:
                trace = trace_shapes(inputs.graph_for(self.model, names), inputs.channels, size, inputs.further)
            except PixelOpsError as error:
                errors.append(f"it fails on a picture of {size[1]}x{size[0]}: {str(error).rstrip('.')}")
                continue
            values = dict(zip(names, trace.outputs, strict=True))
            # A fourth channel is alpha only if one comes out again.
            if inputs.channels < 4 or any(end.channels == 4 for end in pictures_among(values, size).values()):
                return inputs, size, values
        if not errors:
            declared_inputs = ", ".join(f"{arg.type} {arg.shape}" for arg in self.model.inputs)
            raise ModelError(f"its input, {declared_inputs}, is no grey or RGB picture")
        advice = ". If its shapes depend on its pixels, give it a recipe that says `whole = true`"
        raise ModelError(errors[0] + advice * any(node.op_type in READ_VALUES for node in self.model.graph.nodes))

    def _trials(self) -> Iterator[tuple[End, Any, Size, bool, float]]:
        """An input that has a value, is called a mask or has one channel is the picture only if no other can be."""
        free = [arg for arg in self.model.inputs if arg.name not in (*self.state, self.recipe.quantization)]
        free = [arg for arg in free if arg.dtype is None or is_float(arg.dtype) or arg.dtype.name == "uint8"]
        free.sort(key=lambda arg: (arg.name in self.given, "mask" in arg.name.lower(), 1 in arg.dims[1:]))
        found = next(filter(None, (list(readings(arg, (3, 1, 4, 2))) for arg in free)), [])
        for side, (source, declared) in itertools.product(TRIAL_SIDES, found):
            height, width = (fixed or self.recipe.work_side or side for fixed in declared)
            for has_spare, scale in itertools.product(SPARES[source.channels], STATE_SCALES if self.state else [0]):
                yield source, declared, (height, width), has_spare, scale

    def _inputs(self, inputs: Inputs, state_scale: float) -> Inputs:
        others = {arg.name: arg for arg in self.model.inputs}
        picture, outputs = others.pop(inputs.source.name), {arg.name: arg for arg in self.model.outputs}
        # A spare channel has no name, so it answers to the input's or to any that is not taken.
        spare = [name for name in self.given if name not in others][: inputs.has_spare]
        inputs.names = [*others, *spare]
        values = {name: parsed(name, self.given[name]) for name in inputs.names if name in self.given}
        inputs.add_picture(values[spare[0]] if spare else None, self.recipe)
        for name, arg in others.items():
            if name in self.state:
                inputs.add_state(arg, outputs[self.state[name]], state_scale)
            else:
                inputs.add_other(arg, values.get(name), self.recipe, picture)
        return inputs
