"""Reads and checks the arguments that many operators share."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from onnx.helper import tensor_dtype_to_np_dtype

from pixelops.support.errors import InputError
from pixelops.support.sizes import settled, several
from pixelops.support.tensor import Shape, Tensor, is_float

Flag = Literal[0, 1]  # runtimes disagree on what any other value means

BOOL, INT32, INT64 = np.dtype(bool), np.dtype(np.int32), np.dtype(np.int64)
FLOAT16, FLOAT32, FLOAT64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)
KINDS = {"f": "floats", "i": "signed integers", "u": "unsigned integers", "b": "booleans", "O": "strings"}


def require(condition: Any, message: str) -> None:
    if not condition:
        raise InputError(message)


def expect_shape(name: str, x: np.ndarray | Tensor | None, *shape: int | str) -> None:
    """Check an input's shape, if it is present. A string names an axis of any size."""
    if x is None:
        return
    sizes_fit = all(isinstance(want, str) or want == size for want, size in zip(shape, x.shape, strict=False))
    if x.ndim != len(shape) or not sizes_fit:
        raise InputError(f"Expected {name} to have shape ({', '.join(map(str, shape))}), not {x.shape}.")


def dtype_of(code: Any) -> np.dtype:
    """The dtype that an ONNX enum value, or anything NumPy takes for a dtype, stands for."""
    try:
        dtype = np.dtype(tensor_dtype_to_np_dtype(int(code)) if isinstance(code, int | np.integer) else code)
    except (KeyError, TypeError):
        raise InputError(f"Expected an ONNX data type or a NumPy dtype, not {code!r}.") from None
    return np.dtype(object) if dtype.kind == "U" else dtype


def working_dtype(dtype: np.dtype) -> np.dtype:
    """The float type in which to take several steps on `dtype` without rounding between them."""
    return FLOAT32 if dtype.itemsize < 4 or dtype == FLOAT32 else FLOAT64


def wide(x: np.ndarray) -> np.ndarray:
    """Narrow floats are computed in float32, as in shaders."""
    if x.itemsize >= 4 or not is_float(x.dtype):
        return x
    return np.asarray(_every_half().take(x.view(np.uint16))) if x.dtype == FLOAT16 else x.astype(FLOAT32)


@functools.cache
def _every_half() -> np.ndarray:
    """NumPy converts float16 one element at a time, with branches. Looking it up is several times as fast."""
    return np.arange(1 << 16, dtype=np.uint16).view(FLOAT16).astype(FLOAT32)


def integers(parameter: Tensor, name: str) -> list[int]:
    """Read a list of axes, sizes or positions."""
    if parameter.dtype.kind in "iu":
        return parameter.numbers()
    values = parameter.array.ravel()
    if not (values.dtype.kind == "f" and np.all(np.mod(values, 1) == 0)):
        raise InputError(f"Expected whole numbers for {name}, not {values.dtype} values.")
    return list(map(int, values.tolist()))


def integer(parameter: Tensor, name: str) -> int:
    return integers(scalar(parameter, name), name)[0]


def scalar(x: Tensor, name: str) -> Tensor:
    if x.size != 1:
        raise InputError(f"Expected one value for {name}, not shape {x.shape}.")
    return x


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InputError(f"Axis {axis} is out of range for a tensor of rank {rank}.")
    return int(axis) % rank


def axes_of(axes: Iterable[int], rank: int) -> list[int]:
    settled = [axis_of(axis, rank) for axis in axes]
    if len(set(settled)) != len(settled):
        raise InputError(f"Expected each axis once, not {settled}.")
    return settled


@functools.lru_cache(1024)
def broadcast(what: str, *shapes: Shape) -> Shape:
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if not several(result[axis]) and result[axis] == 1:
                result[axis] = size
            elif (several(size) or size != 1) and size != result[axis]:
                raise InputError(f"{what} cannot broadcast shapes {' and '.join(map(str, shapes))} together.")
    return tuple(map(settled, result))


def check_fits(what: str, shape: Shape, target: Shape) -> None:
    """For one-way broadcasting."""
    if broadcast(what, shape, target) != target:
        raise InputError(f"{what} expects a shape that broadcasts to {target}, not {shape}.")


def check_rank(what: str, x: Tensor, least: int, most: int | None = None) -> None:
    if x.ndim < least or (most is not None and x.ndim > most):
        wanted = f"{least} or more" if most is None else least if least == most else f"{least} to {most}"
        raise InputError(f"{what} expects a tensor of rank {wanted}, not one of shape {x.shape}.")


def check_kind(what: str, dtype: np.dtype, kinds: str) -> None:
    if ("f" if is_float(dtype) else dtype.kind) not in kinds:
        raise InputError(f"{what} expects {' or '.join(KINDS[kind] for kind in kinds)}, not {dtype}.")


def check_float(what: str, x: Tensor) -> None:
    check_kind(what, x.dtype, "f")


def common_dtype(what: str, tensors: Sequence[Tensor]) -> np.dtype:
    if not tensors:
        raise InputError(f"{what} expects at least one input.")
    dtype = tensors[0].dtype
    for other in tensors:
        if other.dtype != dtype:
            raise InputError(f"{what} expects inputs of one dtype, not {dtype} and {other.dtype}. Cast one of them.")
    return dtype


def along(axis: int, rank: int, size: int) -> Shape:
    """The shape of a vector that lies along `axis`."""
    return replaced((1,) * rank, axis, size)


def replaced(shape: Shape, axis: int, *sizes: int) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])
