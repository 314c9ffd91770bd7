"""Finds the nodes that follow from open sizes and constants alone, such as positions and causal masks.

With fixed sizes they would have been folded in NumPy. In shaders, their 64-bit arithmetic is safe only with a bound.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

from pixelops.gpu.graph.node import Concat, Constant, Gather, Node, Reduce, Scalar, Stored
from pixelops.ops.core.primitives import Formula
from pixelops.ops.core.tables import Table
from pixelops.ops.core.views import Pad, View
from pixelops.support.sizes import larger


class Origin(NamedTuple):
    derived: bool
    largest: int | None = None  # a bound on the magnitude of its integers


def _largest(*bounds: int) -> int:
    return functools.reduce(larger, bounds)


# The bound on a formula's result, from those on its operands.
GROWTH: dict[str, Callable[..., int]] = {"Mul": lambda a, b: a * b, "Square": lambda a: a * a}
GROWTH |= dict.fromkeys(("Add", "Sub"), lambda a, b: a + b)
GROWTH |= dict.fromkeys(("Abs", "Cast", "Clip", "Copy", "Div", "FMod", "Max", "Min", "Mod", "Neg", "Where"), _largest)


def origin(node: Node, known: dict[Node, Origin]) -> Origin:
    stack = [node]
    while node not in known:
        if waiting := [x for x in stack[-1].inputs if x not in known]:
            stack += waiting
            continue
        top = stack.pop()
        sources = [known[x] for x in top.inputs]
        derived = isinstance(top.source, Table) if isinstance(top.op, Stored) else all(x.derived for x in sources)
        known[top] = Origin(derived, _bound(top, [x.largest for x in sources]) if derived else None)
    return known[node]


def _bound(node: Node, bounds: Sequence[int | None]) -> int | None:
    op = node.op
    if node.dtype.kind not in "iu":
        return 1 if node.dtype.kind == "b" else None
    if isinstance(op, Stored):
        return node.source.largest
    if isinstance(op, Constant):
        return max(-int(op.compact.array.min()), int(op.compact.array.max()))
    if isinstance(op, Scalar):
        return larger(op.value, -op.value)
    if node.dtype.itemsize < 4 or node.dtype.kind == "u" or any(bound is None for bound in bounds):
        return None  # it may have wrapped
    if isinstance(op, Formula):
        return GROWTH[op.name](*bounds) if op.name in GROWTH else None
    if isinstance(op, Pad):
        return larger(cast(int, bounds[0]), abs(int(op.value)))
    if isinstance(op, Concat):
        return _largest(*bounds)  # type: ignore[arg-type]
    return (
        bounds[0] if isinstance(op, View | Gather) or (isinstance(op, Reduce) and op.kind in ("max", "min")) else None
    )
