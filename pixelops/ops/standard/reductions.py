"""Reductions, and the operators that are a reduction and a map: Softmax, ArgMax and their relatives."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from pixelops.ops.core.arguments import INT32, INT64, Flag, axis_of, check_float, check_kind, integer, integers
from pixelops.ops.core.primitives import Formula, Reduction
from pixelops.ops.core.registry import operator
from pixelops.ops.standard.movement import Movement
from pixelops.support.errors import InputError
from pixelops.support.sizes import counted, larger, span
from pixelops.support.tensor import Tensor

# A reduction that met a NaN gives NaN, so a NaN always counts as the extreme.
IS_EXTREME = Formula(
    "Equal",
    lambda x, extreme: (x == extreme) | (x != x),
    "ivec4(equal({0}, {1})) | ivec4(isnan({0}))",
    "equal({0}, {1})",
    exact=True,
)
FINITE_OR_ZERO = Formula("Where", lambda x: np.where(np.isinf(x), 0, x), "mix({0}, vec4(0.0), isinf({0}))")


def weight(x: np.ndarray, peak: np.ndarray) -> np.ndarray:
    y = np.asarray(x - peak)
    return np.exp(y, out=y)


WEIGHT = Formula("Softmax", weight, "exp({0} - {1})")
SHARE = Formula("Softmax", lambda x, peak, total: weight(x, peak) / total, "exp({0} - {1}) / {2}")
TIED = Formula("LogSoftmax", lambda x, peak: x - peak == 0, "equal({0} - {1}, vec4(0.0))")
LESSER = Formula(
    "LogSoftmax",
    lambda x, peak: weight(x, peak) - (x - peak == 0),
    "mix(exp({0} - {1}), vec4(0.0), equal({0} - {1}, vec4(0.0)))",
)

Reducer = Callable[["Reductions", Tensor, Sequence[int]], Tensor]


def reduction(op_type: str, takes: str = "fiu") -> Callable[[Reducer], Callable[..., Tensor]]:
    """Give a function of a tensor and settled axes, which keeps those axes, the signature of ONNX's reductions."""

    def register(reduce: Reducer) -> Callable[..., Tensor]:
        def method(
            self: Reductions,
            data: Tensor,
            axes: Tensor | None = None,
            *,
            keepdims: Flag = 1,
            noop_with_empty_axes: Flag = 0,
        ) -> Tensor:
            check_kind(op_type, data.dtype, takes)
            named = [] if axes is None else integers(axes, f"{op_type}'s axes")
            chosen = sorted({axis_of(axis, data.ndim) for axis in named})
            chosen = chosen if chosen or noop_with_empty_axes else list(range(data.ndim))
            y = self._cast(reduce(self, self._widen(data), chosen), data.dtype)
            return y if keepdims else self._drop_axes(y, chosen)

        method.__name__ = method.__qualname__ = reduce.__name__
        return operator(op_type)(method)

    return register


class Reductions(Movement):
    @reduction("ReduceSum")
    def reduce_sum(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return self._over("sum", x, axes)

    @reduction("ReduceProd")
    def reduce_prod(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return self._over("prod", x, axes)

    @reduction("ReduceMax", takes="fiub")
    def reduce_max(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return self._over("max", x, axes)

    @reduction("ReduceMin", takes="fiub")
    def reduce_min(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return self._over("min", x, axes)

    @reduction("ReduceMean")
    def reduce_mean(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        # The mean of integers fits their dtype even when their sum does not.
        return self._mean(self._cast(x, INT64) if x.dtype.kind in "iu" and x.dtype.itemsize < 8 else x, axes)

    @reduction("ReduceL1")
    def reduce_l1(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return self._over("sum", self.abs(x), axes)

    @reduction("ReduceL2")
    def reduce_l2(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return self._norm(self._as_float(x), 2, lambda powers: self._over("sum", powers, axes))

    @reduction("ReduceSumSquare")
    def reduce_sum_square(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return self._over("sum", self.square(x), axes)

    @reduction("ReduceLogSum")
    def reduce_log_sum(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return self.log(self._over("sum", self._as_float(x), axes))

    @reduction("ReduceLogSumExp")
    def reduce_log_sum_exp(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        x = self._as_float(x)
        shift = self._apply(FINITE_OR_ZERO, self._over("max", x, axes))
        return self.add(self.log(self._over("sum", self._map(WEIGHT, [x, shift], x.dtype), axes)), shift)

    @operator("Softmax")
    def softmax(self, input: Tensor, *, axis: int = -1) -> Tensor:
        check_float("Softmax", input)
        x, axes = self._widen(input), [axis_of(axis, input.ndim)]
        peak = self._reduce("max", x, axes)
        weights = self._map(WEIGHT, [x, peak], x.dtype)
        total = self._reduce("sum", weights, axes)
        y = self._map(SHARE, [x, peak, total], x.dtype) if self._fuses else self.div(weights, total)
        return self._cast(y, input.dtype)

    @operator("LogSoftmax")
    def log_softmax(self, input: Tensor, *, axis: int = -1) -> Tensor:
        check_float("LogSoftmax", input)
        x, axes = self._widen(input), [axis_of(axis, input.ndim)]
        peak = self._reduce("max", x, axes)
        # The largest element adds exactly 1 to the sum. Keeping that apart keeps the digits of a logarithm near zero.
        others, ties = (self._reduce("sum", self._map(part, [x, peak], x.dtype), axes) for part in (LESSER, TIED))
        return self._cast(self.sub(self.sub(x, peak), self.log1p(self.add(others, self.sub(ties, 1)))), input.dtype)

    @operator("ArgMax", limits="a NaN counts as the maximum")
    def arg_max(self, data: Tensor, *, axis: int = 0, keepdims: Flag = 1, select_last_index: Flag = 0) -> Tensor:
        return self._arg("max", data, axis, keepdims, select_last_index)

    @operator("ArgMin", limits="a NaN counts as the minimum")
    def arg_min(self, data: Tensor, *, axis: int = 0, keepdims: Flag = 1, select_last_index: Flag = 0) -> Tensor:
        return self._arg("min", data, axis, keepdims, select_last_index)

    @operator("Hardmax")
    def hardmax(self, input: Tensor, *, axis: int = -1) -> Tensor:
        axis = axis_of(axis, input.ndim)
        winner = self._position("max", input, axis, last=False)
        return self._cast(self.equal(self._positions(input.shape[axis], INT32, axis, input.ndim), winner), input.dtype)

    @operator("CumSum")
    def cum_sum(self, x: Tensor, axis: Tensor, *, exclusive: Flag = 0, reverse: Flag = 0) -> Tensor:
        check_kind("CumSum", x.dtype, "fiu")
        at = axis_of(integer(axis, "CumSum's axis"), x.ndim)
        order = {at: counted(x.shape[at] - 1, x.shape[at], -1) if reverse else span(0, x.shape[at])}
        x = self._slice(x, order)
        if exclusive:
            x = self._pad(*self._crop(x, tuple((1, -1) if other == at else (0, 0) for other in range(x.ndim))))
        return self._slice(self._scan(x, at), order)

    def _over(self, kind: Reduction, x: Tensor, axes: Sequence[int]) -> Tensor:
        return self._reduce(kind, x, tuple(axes)) if axes else x

    def _mean(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        """The mean of nothing is 0, as in onnxruntime."""
        return self.div(self._over("sum", x, axes), math.prod(x.shape[axis] for axis in axes) or 1)

    def _norm(self, x: Tensor, p: float, add_up: Callable[[Tensor], Tensor]) -> Tensor:
        if p <= 0:
            raise InputError(f"Expected a positive p for a norm, not {p}.")
        if p == 1:
            return add_up(self.abs(x))
        return self.sqrt(add_up(self.square(x))) if p == 2 else self.pow(add_up(self.pow(self.abs(x), p)), 1 / p)

    def _arg(self, kind: Reduction, x: Tensor, axis: int, keepdims: int, last: int) -> Tensor:
        axis = axis_of(axis, x.ndim)
        if not x.shape[axis]:
            raise InputError(f"Axis {axis} of shape {x.shape} is empty, so it has no {kind}imum.")
        y = self._cast(self._position(kind, x, axis, bool(last)), INT64)
        return y if keepdims else self._drop_axes(y, [axis])

    def _position(self, kind: Reduction, x: Tensor, axis: int, last: bool) -> Tensor:
        check_kind(f"Arg{kind.title()}", x.dtype, "fiub")
        found = self._is_extreme(x, self._over(kind, x, [axis]))
        positions = self._positions(x.shape[axis], INT32, axis, x.ndim)
        candidates = self.where(found, positions, 0 if last else larger(x.shape[axis] - 1, 0))
        return self._over("max" if last else "min", candidates, [axis])

    def _is_extreme(self, x: Tensor, extreme: Tensor) -> Tensor:
        return self._map(IS_EXTREME, [x, extreme], np.dtype(bool))
