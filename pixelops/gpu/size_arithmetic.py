"""The primitives on shapes and other short lists of numbers, which keep the open ones open."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pixelops.ops.core.primitives import Formula
from pixelops.ops.standard.elementwise import CLIP, MAX, MIN, MOD, POW, WHERE
from pixelops.ops.standard.elementwise_methods import ROWS
from pixelops.support.sizes import larger, smaller, truncated
from pixelops.support.symbols import Real
from pixelops.support.tensor import SizeTensor, Tensor, is_float, of_numbers

MOST_NUMBERS = 64


def _divide(a: int, b: int) -> int:
    """Towards zero, as ONNX does."""
    return a // b if (a >= 0) == (b >= 0) else -(-a // b)


def _rows(**functions: Callable[..., Any]) -> dict[Formula, Callable[..., Any]]:
    return {ROWS[name].formula: function for name, function in functions.items()}


ON_ANY = _rows(
    add=operator.add,
    sub=operator.sub,
    mul=operator.mul,
    neg=operator.neg,
    abs=abs,
    square=lambda x: x * x,
    equal=operator.eq,
    less=operator.lt,
    less_or_equal=operator.le,
    greater=operator.gt,
    greater_or_equal=operator.ge,
) | {WHERE: lambda condition, a, b: a if condition else b}
ON_INTEGERS = ON_ANY | _rows(div=_divide) | {MAX: larger, MIN: smaller, MOD: operator.mod}
ON_INTEGERS |= {CLIP: lambda x, low, high: smaller(larger(x, low), high)}
ON_FLOATS = ON_ANY | {MAX: max, MIN: min, POW: operator.pow}
ON_FLOATS |= _rows(
    div=operator.truediv, reciprocal=lambda x: 1 / x, sqrt=lambda x: x**0.5, floor=math.floor, ceil=math.ceil
)
COMBINE: dict[str, Callable[[Any, Any], Any]] = {
    "sum": operator.add,
    "prod": operator.mul,
    "max": larger,
    "min": smaller,
}


def are_sizes(*tensors: Tensor) -> bool:
    """Whether some hold open numbers, and all are short and known."""
    return any(type(x) is SizeTensor for x in tensors) and all(x.constant and x.size <= MOST_NUMBERS for x in tensors)


def moved(move: Callable[..., Any], parts: Sequence[Tensor]) -> Tensor:
    """`move` is a NumPy function that only picks elements. It is run on their places."""
    numbers: list[Any] = []
    places = []
    for part in parts:
        places.append(len(numbers) + np.arange(part.size).reshape(part.shape))
        numbers += part.numbers()
    picked = np.asarray(move(*places))
    return of_numbers([numbers[place] for place in picked.flat], picked.shape, parts[0].dtype)


def mapped(formula: Formula, operands: Sequence[Tensor], dtype: np.dtype) -> Tensor | None:
    """None for a formula that has no form here."""
    floats = any(is_float(x.dtype) for x in operands)
    function: Any = (ON_FLOATS if floats else ON_INTEGERS).get(formula)
    if formula.name == "Cast":
        function = bool if dtype.kind == "b" else truncated if floats and dtype.kind in "iu" else lambda x: x
    if function is None:
        return None
    places = np.broadcast_arrays(*(np.arange(x.size).reshape(x.shape) for x in operands))
    numbers = [list(map(_plainest, x.numbers())) for x in operands]
    columns = [[each[place] for place in at.flat] for each, at in zip(numbers, places, strict=True)]
    return of_numbers(list(map(function, *columns)), places[0].shape, dtype)


def _plainest(number: Any) -> Any:
    """A size times 2.0 is still a size, and so still shows what it is a multiple of."""
    return int(number) if isinstance(number, float) and 0 < abs(number) <= 2**24 and number % 1 == 0 else number


def reduced(kind: str, x: Tensor, axes: Sequence[int]) -> Tensor | None:
    if len(axes) < x.ndim or any(isinstance(number, Real | float) for number in x.numbers()):
        return None
    return of_numbers([functools.reduce(COMBINE[kind], x.numbers())], (1,) * x.ndim, x.dtype)
