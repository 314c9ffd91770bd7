"""A segment: the part of a graph that one plan runs, as plain data.

It ends at a node that needs real values: an inherited operator, or a shape or a branch that depends on data.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pixelops.gpu.execution.description import Description
from pixelops.ops.core.tables import Table
from pixelops.support.tensor import HostTensor, Shape, Tensor

Value = Any  # a Tensor, a list of values, or None
Openness = dict[str, list[tuple[bool, ...]]]  # for each tensor of each value, which of its sizes are open


def each(value: Value, change: Callable[[Any], Any]) -> Value:
    if isinstance(value, list):
        return [each(item, change) for item in value]
    return None if value is None else change(value)


def tensors_in(value: Value) -> Iterator[Tensor]:
    if isinstance(value, list):
        for item in value:
            yield from tensors_in(item)
    elif value is not None:
        yield value


class Parameter(HostTensor):
    """A few numbers, such as a shape, which the next segment takes as sizes rather than as data."""

    __slots__ = ()

    def __init__(self, array: np.ndarray) -> None:
        super().__init__(array, constant=True)


class Passed(NamedTuple):
    """A value that a segment leaves as it was: which of the tensors that it was given."""

    number: int


class Drawn(NamedTuple):
    result: int
    dtype: np.dtype
    checks: tuple[tuple[int, int], ...]  # the result that holds each largest index, and its limit


class Embedded(NamedTuple):
    array: np.ndarray
    constant: bool


class Numbers(NamedTuple):
    """What becomes a `Parameter`."""

    numbers: tuple[Any, ...]
    shape: Shape
    dtype: np.dtype


class Segment(NamedTuple):
    """Each open size in it is a slot of the plan's tape."""

    name: str  # that no other has
    plan: Description
    inputs: list[int | Table]  # what the plan reads: the number of a given tensor, or a table to make
    values: dict[str, Value]  # all that is needed later, with one of the four classes above for each tensor
    open: Openness
    stop: int  # the node that it could not trace
    parameter: str  # the value whose numbers that node needs, if that is all
