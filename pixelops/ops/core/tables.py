"""Tables that operators work out from sizes alone, such as a Resize's weights.

One is described by a function's name and its arguments, so that a plan can make it again for other sizes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from pixelops.support.sizes import pinned
from pixelops.support.tensor import Shape

Maker = TypeVar("Maker", bound=Callable[..., np.ndarray])

MAKERS: dict[str, Callable[..., np.ndarray]] = {}


def table_maker(function: Maker) -> Maker:
    """Register a function of numbers, strings and tuples of them."""
    MAKERS[function.__name__] = function
    return function


@dataclass(frozen=True)
class Table:
    maker: str
    arguments: tuple[Any, ...]
    shape: Shape
    dtype: np.dtype
    largest: int | None = None  # magnitude, which a table of integers must state

    def values(self) -> np.ndarray:
        return MAKERS[self.maker](*pinned(self.arguments)).astype(self.dtype, copy=False).reshape(pinned(self.shape))


@table_maker
def counting(first: float, step: float, count: int) -> np.ndarray:
    return first + np.arange(count) * step
