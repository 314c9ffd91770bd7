"""Arithmetic on a few inputs, as plain data: it can be stored, and worked through again for other inputs."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pixelops.support.records import with_each

Number = int | float


def _as_float32(value: Number, _: Number) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(value))


# Each takes two operands; those that need one ignore the second.
OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "min": min,
    "max": max,
    "bits": lambda value, _: value.bit_length(),
    "shift": operator.lshift,
    "truediv": operator.truediv,
    "pow": math.pow,
    "float32": _as_float32,
    "floor": lambda value, _: math.floor(value),
    "less": lambda a, b: int(a < b),
    "equal": lambda a, b: int(a == b),
}


class Guard(NamedTuple):
    """A condition on one slot: it lies in `low..high`, and is none of `excluded`."""

    slot: int
    low: Number
    high: Number
    excluded: tuple[int, ...] = ()


class Slot(NamedTuple):
    """Stands in a description for the number that the tape will put here."""

    number: int


def filled(description: Any, values: Sequence[Number]) -> Any:
    return with_each(description, Slot, lambda slot: values[slot.number])


class Tape(NamedTuple):
    """Numbered slots. Those that no input or operation fills hold the constants in `start`."""

    start: list[Number]
    inputs: list[tuple[int, int]]  # the slot, and the number of the input
    fixed: list[tuple[int, Number]]  # the number of an input that has no slot, and the one value that it may have
    operations: list[tuple[int, str, int, int]]  # the slot, the operation, and the slots of its operands
    guards: list[Guard]

    def evaluate(self, inputs: Sequence[Number]) -> list[Any] | None:
        """The value of every slot, or None if these inputs fail a guard."""
        for number, value in self.fixed:
            if inputs[number] != value:
                return None
        values = self.start.copy()
        for slot, number in self.inputs:
            values[slot] = inputs[number]
        try:
            for slot, name, first, second in self.operations:
                values[slot] = OPERATIONS[name](values[first], values[second])
        except (ArithmeticError, ValueError):  # as from a division that a guard would have ruled out
            return None
        for slot, low, high, excluded in self.guards:
            if not low <= values[slot] <= high or values[slot] in excluded:
                return None
        return values
