"""Operators that read or change a shape and leave the order of the elements alone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pixelops.ops.core.arguments import INT64, Flag, axes_of, axis_of, broadcast, integers, scalar
from pixelops.ops.core.primitives import Primitives
from pixelops.ops.core.registry import OWN, as_tensor, operator
from pixelops.ops.core.views import Expand, Repeat, Reshape
from pixelops.support.errors import InputError
from pixelops.support.sizes import same
from pixelops.support.tensor import HostTensor, Shape, Tensor, constant


def sizes_of(parameter: Tensor, name: str) -> Shape:
    sizes = tuple(integers(parameter, name))
    if any(size < 0 for size in sizes):
        raise InputError(f"Expected no negative number in {name}, not {list(sizes)}.")
    return sizes


class Shapes(Primitives):
    @operator("Shape")
    def shape(self, data: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
        return constant(data.shape[start:end], INT64)

    @operator("Size")
    def size(self, data: Tensor) -> Tensor:
        return constant(data.size, INT64)

    @operator("Constant")
    def constant(
        self,
        *,
        value: np.ndarray | None = None,
        sparse_value: np.ndarray | None = None,
        value_float: float | None = None,
        value_floats: Sequence[float] | None = None,
        value_int: int | None = None,
        value_ints: Sequence[int] | None = None,
        value_string: str | None = None,
        value_strings: Sequence[str] | None = None,
    ) -> Tensor:
        forms = {
            None: (value, sparse_value),
            np.float32: (value_float, value_floats),
            np.int64: (value_int, value_ints),
            object: (value_string, value_strings),
        }
        given = [np.array(item, dtype) for dtype, items in forms.items() for item in items if item is not None]
        if len(given) != 1:
            raise InputError(f"Constant expects exactly one value attribute, not {len(given)}.")
        return constant(given[0])

    @operator("ConstantOfShape")
    def constant_of_shape(self, input: Tensor, *, value: Any = None) -> Tensor:
        fill = scalar(as_tensor(0.0 if value is None else value), "ConstantOfShape's value").array.reshape(())
        return self._expand(HostTensor(fill, constant=input.constant), sizes_of(input, "ConstantOfShape's shape"))

    @operator("Identity", raw=True)
    def identity(self, input: Any) -> Any:
        """Sequences and empty optionals pass through too."""
        is_sequence = isinstance(input, list) and all(isinstance(item, Tensor | np.ndarray) for item in input)
        return input if input is None or is_sequence else as_tensor(input)

    @operator("Copy", domain=OWN)
    def copy(self, x: Tensor) -> Tensor:
        return self._view(x, Reshape(x.shape))

    @operator("Reshape")
    def reshape(self, data: Tensor, shape: Tensor, *, allowzero: Flag = 0) -> Tensor:
        asked = integers(shape, "Reshape's shape")
        keeps = [size == 0 and not allowzero and axis < data.ndim for axis, size in enumerate(asked)]
        sizes = [data.shape[axis] if keep else asked[axis] for axis, keep in enumerate(keeps)]
        if sizes.count(-1) == 1:
            if known := -math.prod(sizes):
                sizes[sizes.index(-1)] = data.size // known
            elif not allowzero:  # an empty axis that is kept says nothing about the others
                rest = math.prod(size for axis, size in enumerate(data.shape) if size or not any(keeps[axis:][:1]))
                sizes[sizes.index(-1)] = rest // -math.prod(filter(None, sizes))
        if math.prod(sizes) != data.size or any(size < 0 for size in sizes):
            raise InputError(f"Reshape cannot turn shape {data.shape} into {asked}.")
        return self._reshape(data, sizes)

    @operator("Flatten")
    def flatten(self, input: Tensor, *, axis: int = 1) -> Tensor:
        axis = axis if axis == input.ndim else axis_of(axis, input.ndim)
        return self._reshape(input, (math.prod(input.shape[:axis]), math.prod(input.shape[axis:])))

    @operator("Squeeze")
    def squeeze(self, data: Tensor, axes: Tensor | None = None) -> Tensor:
        if axes is None or not axes.size:
            return self._reshape(data, [size for size in data.shape if size != 1])
        dropped = {axis_of(axis, data.ndim) for axis in integers(axes, "Squeeze's axes")}
        if any(data.shape[axis] != 1 for axis in dropped):
            raise InputError(f"Squeeze expects size 1 on axes {sorted(dropped)} of shape {data.shape}.")
        return self._drop_axes(data, dropped)

    @operator("Unsqueeze")
    def unsqueeze(self, data: Tensor, axes: Tensor) -> Tensor:
        shape = list(data.shape)
        for axis in sorted(axes_of(integers(axes, "Unsqueeze's axes"), data.ndim + axes.size)):
            shape.insert(axis, 1)
        return self._reshape(data, shape)

    @operator("Expand")
    def expand(self, input: Tensor, shape: Tensor) -> Tensor:
        return self._expand(input, broadcast("Expand", input.shape, sizes_of(shape, "Expand's shape")))

    def _expand(self, x: Tensor, shape: Shape) -> Tensor:
        return x if same(x.shape, shape) else self._view(x, Expand(shape))

    def _repeat(self, x: Tensor, factors: Shape) -> Tensor:
        return x if all(same(factor, 1) for factor in factors) else self._view(x, Repeat(factors))

    def _drop_axes(self, x: Tensor, axes: Sequence[int] | set[int]) -> Tensor:
        return self._reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])

    def _to_rank(self, x: Tensor, rank: int) -> Tensor:
        return self._reshape(x, (1,) * (rank - x.ndim) + x.shape)

    def _per_channel(self, what: str, values: Tensor, x: Tensor) -> Tensor:
        """Lay one value for each channel along axis 1 of `x`."""
        channels = x.shape[1] if x.ndim > 1 else 1
        if values.size != channels:
            raise InputError(f"{what} expects one value for each of {channels} channels, not shape {values.shape}.")
        return self._reshape(values, (1, channels, *(1,) * (x.ndim - 2))[: x.ndim])
