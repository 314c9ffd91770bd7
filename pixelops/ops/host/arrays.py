"""Checks and conversions that the NumPy operators share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pixelops import limits
from pixelops.ops.core.arguments import require, wide
from pixelops.support.tensor import Shape, constant, is_float

Array = np.ndarray


def scalar(name: str, x: Array) -> Any:
    """The Python number in a one-element input."""
    require(x.size == 1, f"Expected {name} to be one number, not an array of shape {x.shape}.")
    return wide(x).item()


def whole(name: str, x: Array, least: int = 0) -> int:
    value = scalar(name, x)
    require(least <= value < np.inf, f"Expected {name} to be at least {least}, not {value}.")
    return int(value)


def positions(indices: Array, size: int, *, from_end: bool = True) -> Array:
    """Checked indices into an axis, with the negative ones turned round."""
    require(indices.dtype.kind in "iu" or not indices.size, f"Expected integer indices, not {indices.dtype}.")
    for index in (int(indices.min()), int(indices.max())) if indices.size else ():
        require(-size * from_end <= index < size, f"Index {index} is out of range for an axis of size {size}.")
    return indices.astype(np.int64) % max(size, 1)


def zeros(shape: Shape, dtype: Any) -> Array:
    """For a result that may be much larger than the inputs."""
    limits.check_size(shape)
    return np.zeros(shape, dtype)


def floats(x: Array) -> Array:
    """`wide`, for an input whose dtype the result takes, and which would be truncated if that were an integer."""
    require(is_float(x.dtype), f"Expected floats, not {x.dtype}.")
    return wide(x)


def in_numpy(method: Callable[..., Any], *arrays: Array | None, **attributes: Any) -> Array:
    """Apply another operator to arrays. Marked as constants, they stay on the CPU and are not announced again."""
    return method(*(None if array is None else constant(array) for array in arrays), **attributes).array
