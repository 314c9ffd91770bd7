"""Tensors: values that never change, on either device."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pixelops.support.sizes import as_float32, is_open, pinned, settled
from pixelops.support.symbols import Real, Size, Symbol

Shape = tuple[int, ...]


def is_float(dtype: np.dtype) -> bool:
    """True for NumPy's floats, and for bfloat16 and the 8-bit and smaller floats that ONNX adds."""
    return dtype.kind == "f" or (dtype.kind == "V" and "float" in dtype.name)


class Tensor:
    """An array that an operator takes or gives."""

    # Not an ABC, which would make every `isinstance` several times slower.
    __slots__ = ("__weakref__", "constant", "dtype", "shape")

    device_type: str
    shape: Shape
    dtype: np.dtype
    # A constant depends on no input: work on constants alone is done at once in NumPy, and plans may embed it.
    constant: bool

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def array(self) -> np.ndarray:
        """The values, possibly shared and read-only. Waits for the GPU if they are there."""
        raise NotImplementedError

    def numpy(self) -> np.ndarray:
        """The values, in an array that the caller owns."""
        return self.array

    def numbers(self) -> list[Any]:
        """The values of a small parameter, such as a shape, in a flat list. Some may be open."""
        return self.array.ravel().tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.numpy(), dtype)

    def __repr__(self) -> str:
        return f"Tensor(shape={self.shape}, dtype={self.dtype}, device_type={self.device_type!r})"


class HostTensor(Tensor):
    """A tensor in main memory. It takes the array over: nobody may write to it afterwards."""

    __slots__ = ("_array",)

    device_type = "cpu"

    def __init__(self, array: np.ndarray | np.generic, *, constant: bool = False) -> None:
        self._array = view = np.asarray(array).view()
        view.setflags(write=False)
        self.shape, self.dtype, self.constant = view.shape, view.dtype, constant

    @property
    def array(self) -> np.ndarray:
        return self._array

    def numpy(self) -> np.ndarray:
        return self._array.copy()


class SizeTensor(Tensor):
    """A few numbers that follow from the sizes of a plan's inputs, such as what Shape gives."""

    __slots__ = ("items",)

    device_type = "cpu"

    def __init__(self, items: np.ndarray, dtype: np.dtype) -> None:
        self.items = items  # objects: plain numbers and open ones
        self.shape, self.dtype, self.constant = items.shape, dtype, True

    @property
    def array(self) -> np.ndarray:
        return np.array(pinned(tuple(self.numbers()))).astype(self.dtype).reshape(self.shape)

    def numbers(self) -> list[Any]:
        return list(map(settled, self.items.flat))


def of_numbers(numbers: Sequence[Any], shape: Shape, dtype: np.dtype) -> Tensor:
    """A constant of `dtype` from numbers that may be open."""

    def held(number: Any) -> Any:
        if dtype.kind in "iu" and isinstance(number, Size | int):
            fits = np.iinfo(dtype).min <= number <= np.iinfo(dtype).max
            return number if fits else np.array(pinned(number)).astype(dtype).item()
        if dtype in (np.float32, np.float64):
            return as_float32(number) if dtype == np.float32 else number
        return np.array(pinned(number)).astype(dtype).item()

    numbers = [held(settled(number)) for number in numbers]
    if not is_open(numbers):
        return HostTensor(np.array(list(map(settled, numbers)), dtype).reshape(shape), constant=True)
    return SizeTensor(np.fromiter(numbers, object, len(numbers)).reshape(shape), dtype)


def constant(value: Any, dtype: Any = None) -> Tensor:
    """A table or number that an operator derives from shapes, attributes or parameters."""
    numbers = value if isinstance(value, tuple | list) else [value]
    if any(isinstance(number, Symbol) for number in numbers):
        kind = np.float32 if any(isinstance(number, Real | float) for number in numbers) else np.int64
        return of_numbers(numbers, (len(numbers),) if numbers is value else (), np.dtype(dtype or kind))
    return HostTensor(np.asarray(value, dtype), constant=True)
