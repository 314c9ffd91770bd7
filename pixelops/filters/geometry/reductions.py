"""Lets a caller step in wherever an operator reduces a tensor: to note a statistic, or to give its value."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pixelops.filters.geometry.placements import Placement
from pixelops.ops.core.primitives import Primitives, Reduction
from pixelops.ops.operators import Operators
from pixelops.support.tensor import Shape, Tensor

# Takes the reduction's number within its node, its kind, its operand and its axes. None leaves it to the ops.
Handler = Callable[[int, str, Tensor, Sequence[int]], Any]

STARTS: dict[str, list[float]] = {"sum": [0], "mean": [0], "moments": [0, 0], "max": [-np.inf], "min": [np.inf]}


def reduce(ops: Operators, kind: str, x: Tensor, axes: Sequence[int]) -> Any:
    """Means and moments are kinds of their own, since they divide by the size, which a tile does not know."""
    methods = {"mean": ops._mean, "moments": ops._moments}
    return methods[kind](x, axes) if kind in methods else ops._reduce(kind, x, axes)  # type: ignore[arg-type]


def _forwarded(name: str) -> Callable[..., Any]:
    return lambda self, *arguments, **keywords: getattr(self.device, name)(*arguments, **keywords)


# Only the primitives go to the device. So an operator that it would run as one kernel is taken apart here.
_FORWARDED = (*Primitives.__abstractmethods__, "_keep_digits", "_settle")
_OnDevice: Any = type("_OnDevice", (Operators,), {name: _forwarded(name) for name in _FORWARDED})


class HandledOps(_OnDevice):
    """The operators of one node, run on `device`, with their reductions offered to `handle`."""

    def __init__(self, device: Operators, handle: Handler) -> None:
        self.device, self.device_type, self.precision = device, device.device_type, device.precision
        self._handle, self._numbers = handle, itertools.count()

    def _offer(self, kind: str, x: Tensor, axes: Sequence[int]) -> Any:
        return self._handle(next(self._numbers), kind, x, axes) or reduce(self.device, kind, x, axes)

    def _reduce(self, kind: Reduction, x: Tensor, axes: Sequence[int]) -> Tensor:
        return self._offer(kind, x, axes)

    def _mean(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return self._offer("mean", x, axes)

    def _moments(self, x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor]:
        return self._offer("moments", x, axes)


@dataclass(frozen=True)
class Statistic:
    """A reduction over both of the picture's axes."""

    node: int
    number: int  # among that node's reductions
    kind: str
    placements: tuple[Placement, Placement]  # of what is reduced
    shape: Shape  # of the result
    dtype: np.dtype
