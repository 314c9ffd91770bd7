"""Reductions: cut into short passes, and each pass as a loop in its reader."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from pixelops.gpu.index import Index, Lanes, replaced
from pixelops.gpu.layout import lanes_in
from pixelops.gpu.node import Node, Reduce
from pixelops.gpu.shader import vector_type
from pixelops.ops.core.primitives import Reduction, identity_of
from pixelops.support.sizes import ceil_div, hint, is_open, larger, most, several

if TYPE_CHECKING:
    from pixelops.gpu.reader import Reader

COMBINE = {"sum": "{} + {}", "prod": "{} * {}", "max": "px_max({}, {})", "min": "px_min({}, {})"}
# A fragment's reads wait on one another, so short loops in many fragments finish first. They also keep sums accurate.
PASS_LENGTH = 64
LAST_PASS_LENGTH = 200  # worth it to save a draw
LONGEST_PASS = 2048
LONGEST_UNROLLED = 32
READS_AT_ONCE = 4  # in one step of a loop, so that a GPU waits for them together


def reduction(kind: Reduction, x: Node, axes: Sequence[int], *, window: bool = False) -> Node:
    """The passes that bring `axes` to size 1. A `window` is the same for every input size, so it may be unrolled."""
    while axes := [axis for axis in axes if several(x.shape[axis])]:
        unrolled = window and math.prod(x.shape[axis] for axis in axes) <= LONGEST_UNROLLED
        vector_axis = x.axis if x.axis in axes and not unrolled else None
        counts = {axis: _count(x, axis, vector_axis) for axis in axes}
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


def reduce(reader: Reader, node: Node, lanes: Lanes) -> str:
    op: Reduce = node.op
    shared = all(position[axis] == lanes[0][axis] for position in lanes for axis in op.axes)
    if shared and op.vector_axis is None:
        return _accumulate(reader, node, lanes)
    results = {}
    for position in dict.fromkeys(lanes):
        total = _accumulate(reader, node, (position,), alone=len(set(lanes)) == 1)
        for swizzle in ("zwxy", "yxwz") if op.vector_axis is not None else ():
            total = reader.let(vector_type(node.dtype), COMBINE[op.kind].format(total, f"{total}.{swizzle}"))
        results[position] = f"{total}.x"
    return reader.join(node.dtype, [results[position] for position in lanes])


def _count(x: Node, axis: int, vector_axis: int | None) -> int:
    """How many reads cover an axis."""
    return ceil_div(x.shape[axis], 4 if axis == vector_axis else 1)


def _accumulate(reader: Reader, node: Node, lanes: Lanes, *, alone: bool = True) -> str:
    """With a vector axis, `lanes` is one element, and the result's four lanes have yet to be combined."""
    op, (x,) = node.op, node.inputs
    neutral = reader.scalar(identity_of(op.kind, node.dtype), node.dtype, node)
    total = reader.variable(vector_type(node.dtype), neutral, "total")

    def take(indices: Sequence[Index], exists: str = "") -> None:
        at = lanes
        for axis, index in zip(op.axes, indices, strict=True):
            at = tuple(replaced(position, axis, index) for position in at)
        if op.vector_axis is None:
            value = reader.read(x, at)
        else:
            first, size = at[0][op.vector_axis] * 4, x.shape[op.vector_axis]
            value = reader.read(
                x, tuple(replaced(at[0], op.vector_axis, first + lane) for lane in range(lanes_in(size)))
            )
            left = f"{reader.size(size, (node, 'lanes'))} - {reader.index(first)}"
            value = f"px_select(ivec4(lessThan(ivec4(0, 1, 2, 3), ivec4({left}))), {value}, {neutral})"
        if exists:
            value = f"({exists} ? {value} : {neutral})"
        reader.line(f"{total} = {COMBINE[op.kind].format(total, value)};")

    if op.unrolled:
        for taps in itertools.product(*(range(x.shape[axis]) for axis in op.axes)):
            take([Index(tap) for tap in taps])
        return total
    with ExitStack() as loops:
        indices = []
        for axis in op.axes:
            count, stride = _count(x, axis, op.vector_axis), node.shape[axis]
            brief = reader.limits.software or (reader.general and not alone)
            together = READS_AT_ONCE if axis == op.axes[-1] and most(count) > 1 and not brief else 1
            end, step = reader.size(count, (node, axis)), reader.size(stride, (node, axis, "step"))
            # A padded reader may ask for an element that does not exist; it must not make the loop long.
            start = f"max({reader.index(lanes[0][axis])}, 0)"
            indices.append(loops.enter_context(reader.loop(count, end, start, f"{step} * {together}")))
        take(indices)
        for number in range(1, together):
            at = reader.let("int", f"{reader.index(indices[-1])} + {step} * {number}")
            take([*indices[:-1], reader.opaque(f"min({at}, {end} - 1)", count)], f"{at} < {end}")
    return total
