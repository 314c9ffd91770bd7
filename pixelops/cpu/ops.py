"""CPUOps: every operator, in NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from pixelops import limits
from pixelops.cpu.arithmetic import broadcasting, matmul, quietly, sums_pairwise
from pixelops.cpu.conv import conv
from pixelops.cpu.halves import HalfTensor
from pixelops.cpu.windows import pool
from pixelops.ops.core import fallbacks, result_shapes
from pixelops.ops.core.arguments import FLOAT16, FLOAT32, FLOAT64, broadcast, wide
from pixelops.ops.core.primitives import Formula, Reduction, Widths, identity_of
from pixelops.ops.core.registry import as_tensor
from pixelops.ops.core.views import View, Windows
from pixelops.ops.operators import Operators
from pixelops.support.errors import InputError
from pixelops.support.tensor import HostTensor, Tensor, is_float

Self = TypeVar("Self", bound="CPUOps")

RECYCLED_BYTES = 31 << 20  # glibc learns from blocks of up to 32 MiB
IS_CONSTANT = attrgetter("constant")

UFUNCS: dict[str, np.ufunc] = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}


def widened(x: Tensor) -> np.ndarray:
    return x.wide if type(x) is HalfTensor else wide(x.array)


def result_of(array: Any, dtype: np.dtype, *sources: Tensor) -> Tensor:
    constant = all(map(IS_CONSTANT, sources))
    if type(array) is not np.ndarray or array.dtype != dtype:
        array = np.asarray(array)
        if dtype == FLOAT16 and array.dtype in (FLOAT32, FLOAT64) and not constant:
            return HalfTensor(quietly(array.astype, FLOAT32) if array.dtype == FLOAT64 else array)
        array = quietly(array.astype, dtype)
    return HostTensor(array, constant=constant)


def moved(move: Callable[..., Any], parts: Sequence[Tensor], *others: Tensor) -> Tensor:
    """The elements of `parts`, of one dtype, in other places. They need no rounding."""
    if all(type(part) is HalfTensor for part in parts):  # one new row must not convert a whole float16 cache
        return HalfTensor(move(*map(widened, parts)))
    return result_of(move(*[part.array for part in parts]), parts[0].dtype, *parts, *others)


def check_indices(low: int, high: int, size: int) -> None:
    if low < -size or high >= size:
        raise InputError(f"Index {low if low < -size else high} is out of range for an axis of size {size}.")


def check_conv(x: Tensor, w: Tensor, windows: Windows, pads: Widths) -> None:
    limits.check_size(result_shapes.padded(x.shape, pads))
    limits.check_work(result_shapes.conv(x.shape, w.shape[0], windows, pads), math.prod(w.shape[1:]))


def check_matmul(a: Tensor, b: Tensor) -> None:
    limits.check_work(result_shapes.matmul(a.shape, b.shape), a.shape[-1])


class CPUOps(Operators):
    """Runs operators one at a time. Methods take arrays or Tensors and give Tensors."""

    device_type = "cpu"

    def __init__(self) -> None:
        # glibc hands free memory back to the system, to be faulted in again by the next layer, unless it has seen
        # a larger block come and go. This one is never touched, so it costs nothing.
        np.empty(RECYCLED_BYTES, np.uint8)

    def tensor(self, value: Any) -> Tensor:
        """Capture an array on this device."""
        return HostTensor(as_tensor(value).array)

    def finish(self) -> None:
        """Wait until all work is done."""

    def reset_allocator(self) -> None:
        """Free the memory that no tensor is using."""

    def close(self) -> None:
        """Free the device."""

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _in_one_visit(self) -> AbstractContextManager[object]:
        """Holds the device for several calls, where getting it for each would cost time."""
        return nullcontext()

    def _on_host(self, what: str, tensors: Sequence[Tensor], *, random: bool = False) -> None:
        fallbacks.announce(what, tensors)

    def _map(self, formula: Formula, operands: Sequence[Tensor], dtype: np.dtype) -> Tensor:
        self._on_host(formula.name, operands)
        arrays = list(map(widened, operands))
        if len(shapes := {x.shape for x in operands if x.shape}) < 2:
            return result_of(quietly(formula.numpy, *arrays), dtype, *operands)
        limits.check_size(broadcast(formula.name, *shapes))
        return result_of(quietly(broadcasting, formula.numpy, *arrays), dtype, *operands)

    def _view(self, x: Tensor, view: View) -> Tensor:
        self._on_host(type(view).__name__, [x])
        limits.check_size(view.result_shape(x.shape))
        return moved(view.numpy, [x])

    def _concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        self._on_host("Concat", parts)
        limits.check_size(result_shapes.concat([part.shape for part in parts], axis))
        return moved(lambda *arrays: np.concatenate(arrays, axis), parts)

    def _gather(self, x: Tensor, indices: Tensor, axis: int, *, along: bool = False, trusted: bool = False) -> Tensor:
        self._on_host("Gather", [x, indices])
        at = indices.array
        limits.check_size(result_shapes.gather(x.shape, at.shape, axis, along))
        if at.size and not trusted:
            check_indices(int(at.min()), int(at.max()), x.shape[axis])
        take = np.take_along_axis if along else np.take
        return moved(lambda array: take(array, at.astype(np.intp, copy=False), axis), [x], indices)

    def _reduce(self, kind: Reduction, x: Tensor, axes: Sequence[int]) -> Tensor:
        self._on_host("Reduce", [x])
        array = widened(x)
        total = np.float64 if kind == "sum" and is_float(x.dtype) and not sums_pairwise(array, axes) else None
        reduce = partial(UFUNCS[kind].reduce, keepdims=True, initial=identity_of(kind, x.dtype))
        return result_of(quietly(reduce, array, tuple(axes), total), x.dtype, x)

    def _pool(self, kind: Reduction, x: Tensor, windows: Windows, pads: Widths) -> Tensor:
        self._on_host("Pool", [x])
        return result_of(quietly(pool, UFUNCS[kind], identity_of(kind, x.dtype), widened(x), windows, pads), x.dtype, x)

    def _conv(self, x: Tensor, w: Tensor, windows: Windows, pads: Widths, group: int) -> Tensor:
        self._on_host("Conv", [x, w])
        check_conv(x, w, windows, pads)
        return result_of(quietly(conv, widened(x), widened(w), windows, pads, group), x.dtype, x, w)

    def _matmul(self, a: Tensor, b: Tensor) -> Tensor:
        self._on_host("MatMul", [a, b])
        check_matmul(a, b)
        return result_of(quietly(matmul, widened(a), widened(b)), a.dtype, a, b)

    def _scan(self, x: Tensor, axis: int) -> Tensor:
        self._on_host("CumSum", [x])
        return result_of(quietly(np.cumsum, widened(x), axis), x.dtype, x)
