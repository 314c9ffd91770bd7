"""Cuts a reduction into short passes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pixelops.gpu.graph.node import Node, Reduce
from pixelops.ops.core.primitives import Reduction
from pixelops.support.sizes import ceil_div, hint, is_open, larger, several

# A fragment's reads wait on one another, so short loops in many fragments finish first. They also keep sums accurate.
PASS_LENGTH = 64
LAST_PASS_LENGTH = 200  # worth it to save a draw
LONGEST_PASS = 2048
LONGEST_UNROLLED = 32


def reduction(kind: Reduction, x: Node, axes: Sequence[int], *, window: bool = False) -> Node:
    """The passes that bring `axes` to size 1. A `window` is the same for every input size, so it may be unrolled."""
    while axes := [axis for axis in axes if several(x.shape[axis])]:
        unrolled = window and math.prod(x.shape[axis] for axis in axes) <= LONGEST_UNROLLED
        vector_axis = x.axis if x.axis in axes and not unrolled else None
        counts = {axis: reads_along(x, axis, vector_axis) for axis in axes}
        left = _left_of_open(counts) if is_open(list(counts.values())) else _left_of(counts)
        shape = [left.get(axis, size) for axis, size in enumerate(x.shape)]
        x = Node(Reduce(kind, tuple(axes), vector_axis, unrolled), [x], tuple(shape), x.dtype)
        window = False
    return x


def _left_of(counts: dict[int, int]) -> dict[int, int]:
    """The sizes that one pass leaves of axes that take so many reads each."""
    counts, left = {axis: int(count) for axis, count in counts.items()}, dict[int, int]()
    budget = LAST_PASS_LENGTH if math.prod(counts.values()) <= LAST_PASS_LENGTH else PASS_LENGTH
    for axis in sorted(counts, key=counts.__getitem__):
        share = budget if budget >= math.prod(counts.values()) else round(budget ** (1 / len(counts)))
        count = counts.pop(axis)
        span = min(count, max(share, 1 + (not left)))
        left[axis], budget = ceil_div(count, span), max(budget // span, 1)
    return left


def _left_of_open(counts: dict[int, int]) -> dict[int, int]:
    """The same, with loops that may grow far beyond the best length before the passes must change."""
    total, opened = math.prod(counts.values()), [axis for axis, count in counts.items() if is_open(count)]
    if len(opened) == 1 and hint(total) <= LAST_PASS_LENGTH and total <= LONGEST_PASS:
        return dict.fromkeys(counts, 1)
    side = max(round(PASS_LENGTH ** (1 / len(counts))), 2)
    if hint(total) <= PASS_LENGTH**2:
        left = {axis: side if axis in opened else min(int(count), side) for axis, count in counts.items()}
        if math.prod(ceil_div(counts[axis], size) for axis, size in left.items()) <= LONGEST_PASS:
            return left
    return {axis: larger(ceil_div(count, side), 1 + (axis in opened)) for axis, count in counts.items()}


def reads_along(x: Node, axis: int, vector_axis: int | None) -> int:
    return ceil_div(x.shape[axis], 4 if axis == vector_axis else 1)
