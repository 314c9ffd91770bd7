"""Symbolic index arithmetic. What can be settled here costs nothing in the shader.

It is how four lanes read through a chain of views are found to share one texel.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pixelops.support.sizes import is_open, larger, least, most, settled, several
from pixelops.support.symbols import Size

FARTHEST = 2**40  # beyond any index


class Open:
    """An open size inside an index. It equals only itself, so comparing indices leaves no guard."""

    __slots__ = ("high", "low", "size")

    def __init__(self, size: int) -> None:
        self.size, self.low, self.high = size, int(max(least(size), -FARTHEST)), int(min(most(size), FARTHEST))

    def __hash__(self) -> int:
        return hash(self.size)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Open) and self.size is other.size


def _held(size: int) -> int | Open:
    return size if type(size) is int else Open(settled(size)) if is_open(size) else settled(size)


def size_of(held: int | Open) -> int:
    return held.size if isinstance(held, Open) else held


def _ends(held: int | Open) -> tuple[int, int]:
    return (held.low, held.high) if isinstance(held, Open) else (held, held)


class Variable(NamedTuple):
    """A GLSL int that lies in `0 <= value < count` wherever the result is used."""

    name: str
    count_: int | Open


class Division(NamedTuple):
    dividend: Index
    divisor: int | Open
    remainder: bool


class Scaled(NamedTuple):
    index_: Index
    factor: Open


Atom = Variable | Division | Scaled | Open


def _span(atom: Atom) -> tuple[int, int]:
    if isinstance(atom, Variable):
        return 0, _ends(atom.count_)[1] - 1
    if isinstance(atom, Open):
        return _ends(atom)
    if isinstance(atom, Scaled):
        ends = [a * b for a in (atom.index_.low, atom.index_.high) for b in _ends(atom.factor)]
    elif atom.remainder:
        return 0, _ends(atom.divisor)[1] - 1
    else:
        ends = [a // max(b, 1) for a in (atom.dividend.low, atom.dividend.high) for b in _ends(atom.divisor)]
    return min(ends), max(ends)


def _ceiling(atom: Atom) -> int:
    if isinstance(atom, Variable):
        return size_of(atom.count_)
    if isinstance(atom, Open):
        return larger(atom.size, -atom.size)
    if isinstance(atom, Scaled):
        return atom.index_.ceiling * _ceiling(atom.factor)
    return size_of(atom.divisor) if atom.remainder else atom.dividend.ceiling // size_of(atom.divisor) + 1


class Index:
    """A sum of atoms times whole numbers, plus `offset`. Division rounds down."""

    __slots__ = ("_hash", "high", "low", "offset", "terms")

    def __init__(self, offset: int = 0, terms: Iterable[tuple[Atom, int]] = ()) -> None:
        self.offset = self.low = self.high = offset
        self.terms = tuple(term for term in terms if term[1])
        self._hash = hash((offset, self.terms))
        for atom, factor in self.terms:
            ends = [end * factor for end in _span(atom)]
            self.low += min(ends)
            self.high += max(ends)

    @staticmethod
    def variable(name: str, count: int) -> Index:
        return Index(0, [(Variable(name, _held(count)), 1)] if most(count) > 1 else [])

    @property
    def ceiling(self) -> int:
        """A bound on its magnitude that follows the open sizes, where `high` must allow for any."""
        return abs(self.offset) + sum(_ceiling(atom) * abs(factor) for atom, factor in self.terms)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Index) and self.offset == other.offset and self.terms == other.terms

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, Size):
            factor, core, offset = other.split()
            other = Index(offset, [(Open(core), factor)] if isinstance(core, Size) else [])
        if not isinstance(other, Index):
            return self._shifted(other) if other else self
        terms = dict(self.terms)
        for atom, factor in other.terms:
            terms[atom] = terms.get(atom, 0) + factor
        return Index(self.offset + other.offset, terms.items())

    def _shifted(self, by: int) -> Index:
        """The commonest step, so it does not go through the terms again."""
        moved = object.__new__(Index)
        moved.offset, moved.low, moved.high, moved.terms = self.offset + by, self.low + by, self.high + by, self.terms
        moved._hash = hash((moved.offset, moved.terms))
        return moved

    def __sub__(self, other: int) -> Index:
        return self + -other

    def __mul__(self, by: int) -> Index:
        if isinstance(by, Size):
            factor, core, offset = by.split()
            if not self.terms or not isinstance(core, Size):
                return ZERO + self.offset * by if not self.terms else self * offset
            common = math.gcd(factor, offset)  # kept outside, where it may show that lanes share a texel
            return Index(0, [(Scaled(self, Open(by // common)), common)])
        return self if by == 1 else Index(self.offset * by, [(atom, factor * by) for atom, factor in self.terms])

    def __floordiv__(self, by: int) -> Index:
        return divmod(self, by)[0]

    def __mod__(self, by: int) -> Index:
        return divmod(self, by)[1]

    def __divmod__(self, by: int) -> tuple[Index, Index]:
        if not isinstance(held := _held(by), Open):
            return self._divided(held)
        if self.low >= 0 and self.high < held.low:
            return ZERO, self
        return Index(0, [(Division(self, held, False), 1)]), Index(0, [(Division(self, held, True), 1)])

    @functools.lru_cache(2**14)  # noqa: B019 (the same few indices come up in every lane, tap and plan)
    def _divided(self, by: int) -> tuple[Index, Index]:
        whole, rest = self._split(by)
        if rest.low >= 0 and rest.high < by:
            return whole, rest
        if rest.low < 0:  # GLSL leaves negative division undefined, so the terms must stay together
            whole, rest = Index(), self
        for unit in sorted({math.gcd(factor, by) for _, factor in rest.terms} - {1, by}, reverse=True):
            units, small = rest._split(unit)
            if small.low >= 0 and small.high < unit:  # (4a + 1) // 8 is a // 2
                quotient, remainder = divmod(units, by // unit)
                return whole + quotient, remainder * unit + small
        return whole + Index(0, [(Division(rest, by, False), 1)]), Index(0, [(Division(rest, by, True), 1)])

    def _split(self, by: int) -> tuple[Index, Index]:
        """`whole, rest` with `self == whole * by + rest`."""
        whole = [(atom, factor // by) for atom, factor in self.terms if factor % by == 0]
        return Index(self.offset // by, whole), Index(self.offset % by, [term for term in self.terms if term[1] % by])


ZERO = Index()

Position = tuple[Index, ...]  # of one element
Lanes = tuple[Position, ...]  # the one to four elements that make a vector; its other lanes hold anything


def ravel(position: Sequence[Index], shape: Sequence[int]) -> Index:
    flat = ZERO
    for index, size in zip(position, shape, strict=True):
        flat = flat * size + index
    return flat


def unravel(flat: Index, shape: Sequence[int]) -> Position:
    position = [ZERO] * len(shape)
    varying = [axis for axis, size in enumerate(shape) if several(size)]
    for axis in reversed(varying[1:]):
        flat, position[axis] = divmod(flat, shape[axis])
    if varying:
        position[varying[0]] = flat
    return tuple(position)


def replaced(position: Position, axis: int, index: Index) -> Position:
    return (*position[:axis], index, *position[axis + 1 :])


def broadcast(position: Position, shape: Sequence[int]) -> Position:
    """Where `position` falls in an operand of `shape`."""
    last = position[len(position) - len(shape) :]
    return tuple(index if several(size) else ZERO for index, size in zip(last, shape, strict=True))
