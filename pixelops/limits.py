"""The most that a model may ask for. A model is untrusted input, so each limit is checked before the work is done.

They lie above what real models need. A program may assign other values.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from pixelops.support.errors import InputError
from pixelops.support.symbols import Size

FILE_BYTES = 2**31  # protobuf's own limit; larger weights are external data
NODES = 1_000_000  # once functions are expanded
NESTING = 50  # subgraphs and function calls inside each other
DATA_REUSE = 4  # how many times over the tensors may cover an external data file
ELEMENTS = 2**31 - 1  # of one tensor
LENGTH = 2**27  # of what is made from a few numbers: a Range, a resized axis, a transform, all sparse tensors together
WINDOW = 2**20  # a kernel's side, a stride, a dilation or a pad
PIECES = 2**16  # tensors in a sequence, parts of a Split, phases of a ConvTranspose
MULTIPLICATIONS = 2**43  # in one convolution, pool or matrix product
ITERATIONS = 200_000  # of a Loop, Scan or SequenceMap, with those of all the loops inside it
OPEN_ITERATIONS = 20_000  # of a Loop that only its condition can end: each may wait for the GPU
STEPS = 2**20  # in time, of a recurrent layer

# Constant folding may handle this many elements, and so many more for each that the model stores.
FOLDED, FOLDED_PER_STORED = 2**26, 32
MULTIPLICATIONS_PER_ELEMENT = 64  # about as slow as making one element


@dataclass
class Allowance:
    """Work that may still be done."""

    left: int

    def spend(self, amount: int) -> bool:
        affordable = amount <= self.left
        self.left -= amount * affordable
        return affordable


_folding: ContextVar[Allowance | None] = ContextVar("folding", default=None)
_iterations: ContextVar[Allowance | None] = ContextVar("iterations", default=None)


def check(name: str, amount: float, what: str) -> None:
    """Hold `amount` to the limit called `name`."""
    if amount > (limit := globals()[name]):
        raise InputError(
            f"It asks for {amount:,} {what}, but the limit is {limit:,}. "
            f"If that is intended, raise pixelops.limits.{name}."
        )


def check_size(shape: Sequence[int]) -> None:
    """Call before making a tensor. An empty axis excuses no other, since tables are made for each."""
    elements = math.prod(size if isinstance(size, Size) else int(size) for size in shape if size)
    if elements > ELEMENTS:
        check("ELEMENTS", elements, f"elements in a tensor of shape {list(map(int, shape))}")
    charge(elements)


def check_length(length: int, what: str) -> None:
    check("LENGTH", length, what)
    charge(length)


def check_work(shape: Sequence[int], terms: int) -> None:
    """Call before making a tensor whose every element combines so many terms."""
    check_size(shape)
    work = math.prod(shape) * terms
    check("MULTIPLICATIONS", work, "multiplications")
    charge(work // MULTIPLICATIONS_PER_ELEMENT)


def charge(elements: int) -> None:
    """While constants are folded, stop at work that is better left for a run."""
    if (allowance := _folding.get()) and not allowance.spend(elements):
        raise InputError("It is too large to fold.")


@contextmanager
def folding(allowance: Allowance) -> Iterator[None]:
    token = _folding.set(allowance)
    try:
        yield
    finally:
        _folding.reset(token)


@contextmanager
def looping() -> Iterator[Allowance]:
    """The iterations left to the outermost loop that is running."""
    allowance = _iterations.get() or Allowance(ITERATIONS)
    token = _iterations.set(allowance)
    try:
        yield allowance
    finally:
        _iterations.reset(token)


def count_iterations(allowance: Allowance, count: int = 1) -> None:
    if not allowance.spend(count):
        check("ITERATIONS", ITERATIONS - allowance.left + count, "iterations or more")


@contextmanager
def enough_memory() -> Iterator[None]:
    """Work within the limits may still be too much for this machine."""
    try:
        yield
    except MemoryError as error:
        raise InputError("There is not enough memory for this run. Use smaller inputs.") from error
