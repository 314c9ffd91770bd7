"""Work on sizes that may be open (see `symbols.py`), without the guard that the plain way would leave.

On ints, each of these is the plain way. Open sizes are annotated as `int` throughout, since they act as one.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, cast

from pixelops.support.records import with_each
from pixelops.support.symbols import Size, Symbol
from pixelops.support.tape import OPERATIONS

TYPICAL = 32


def is_open(value: Any) -> bool:
    """Whether a number, or any in a nest of tuples and lists, is open."""
    if isinstance(value, tuple | list):
        return any(map(is_open, value))
    return type(value) is not int and isinstance(settled(value), Symbol | Span)


def settled(size: Any) -> Any:
    """Its simplest form, given the guards so far: an int if it has been pinned."""
    return size.symbols.size(size.terms) if isinstance(size, Size) else size


def hint(value: Any) -> Any:
    """What it is for the sizes at hand. Use it only to choose between ways that are all right for any size."""
    return value.value if isinstance(value, Symbol) else value


def at_hand(nest: Any) -> Any:
    """A nest of plain data with the `hint` for each symbol in it."""
    return with_each(nest, Symbol, hint)


def typical(size: int) -> int:
    """A `hint` that does not trust a small one: the first sentence or cache is often the shortest."""
    return max(size.value, TYPICAL) if isinstance(size := settled(size), Size) else size


def pinned(value: Any) -> Any:
    """A number, or a nest of them, as it is now and for good."""
    if isinstance(value, tuple):
        return tuple(map(pinned, value))
    return value.pinned() if isinstance(value, Symbol) else value


def least(size: int) -> float:
    return size.symbols.bounds(size.terms)[0] if isinstance(size, Size) else size


def most(size: int) -> float:
    return size.symbols.bounds(size.terms)[1] if isinstance(size, Size) else size


def same(a: Any, b: Any) -> bool:
    """Whether two sizes, or nests of them, are equal for all inputs. If not, they may still be for some."""
    if a is b or type(a) is type(b) is int:
        return a is b or a == b
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, Size | int) and isinstance(b, Size | int):
        return least(cast(int, a - b)) == 0 == most(cast(int, a - b))
    if isinstance(a, Span) and isinstance(b, Span):
        return same((a.start, a.length, a.step), (b.start, b.length, b.step))
    return not isinstance(a, Symbol | Span) and not isinstance(b, Symbol | Span) and a == b


def several(size: int) -> bool:
    """`size > 1`, where the code for several elements also serves for one. So a yes guards only against fewer."""
    return size > 0 if hint(size) > 1 else size > 1


def larger(a: int, b: int) -> int:
    if least(a - b) >= 0 or most(a - b) <= 0:
        return a if least(a - b) >= 0 else b
    return _symbols(a, b).whole("max", a, b, max(least(a), least(b)), max(most(a), most(b)))


def smaller(a: int, b: int) -> int:
    if least(a - b) >= 0 or most(a - b) <= 0:
        return b if least(a - b) >= 0 else a
    return _symbols(a, b).whole("min", a, b, min(least(a), least(b)), min(most(a), most(b)))


def _symbols(*values: Any) -> Any:
    return next(value.symbols for value in values if isinstance(value, Symbol))


def ceil_div(a: int, b: int) -> int:
    return (a + b - 1) // b


def as_float32(value: Any) -> Any:
    """Rounded to float32's digits. An open size that has few enough stays a size."""
    if isinstance(value, Size) and -(2**24) <= value <= 2**24:
        return value
    return value.symbols.real("float32", value) if isinstance(value, Symbol) else OPERATIONS["float32"](value, 0)


def truncated(value: Any) -> Any:
    return math.floor(value) if value >= 0 else math.ceil(value)


@dataclass(frozen=True)
class Span:
    """A `range` whose start or length is open."""

    start: int
    length: int
    step: int

    @property
    def stop(self) -> int:
        return self.start + self.length * self.step

    def __len__(self) -> int:
        return int(self.length)


Positions = range | Span


def counted(start: int, length: int, step: int = 1) -> Positions:
    start, length, step = settled(start), settled(length), int(step)
    return Span(start, length, step) if is_open((start, length)) else range(start, start + length * step, step)


def span(start: int, stop: int) -> Positions:
    """`range(start, stop)`, for a stop that is not before the start."""
    return counted(start, stop - start)


def length_of(positions: Positions) -> int:
    return positions.length if isinstance(positions, Span) else len(positions)
