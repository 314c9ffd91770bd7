"""Tensors: values that never change, on either device."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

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


def constant(value: Any, dtype: Any = None) -> HostTensor:
    """A table or number that an operator derives from shapes, attributes or parameters."""
    return HostTensor(np.asarray(value, dtype), constant=True)
