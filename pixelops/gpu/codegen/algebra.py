"""Keeps drivers from simplifying fused steps as if there were no rounding and no NaN, as in `(x + c) - c`.

An operand that they could cancel is multiplied by a one that they cannot see. Beside a sum, that costs nothing.
"""

from __future__ import annotations

from pixelops.gpu.graph.node import Node
from pixelops.ops.core.primitives import Formula
from pixelops.ops.core.views import View
from pixelops.support.tensor import is_float

SUMS = frozenset(("Add", "Sub", "Neg", "ScalarMad"))
POWERS = frozenset(("Div", "Reciprocal", "Sqrt", "Exp", "Log", "Pow"))
PRODUCTS = POWERS | {"Mul", "Square"}
COMPARISONS = frozenset(("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"))  # with Where, they become min


def disguised(node: Node, operands: list[str], fused: list[bool]) -> list[str]:
    """`operands` name the values of a map's inputs, and `fused` says which of those this shader computes."""
    name, result = node.op.name, list(operands)
    for slot, x in enumerate(node.inputs):
        alone = slot == 0 and (name in COMPARISONS or (name in ("Sub", "Div") and operands[0] == operands[1]))
        if is_float(x.dtype) and (alone or (fused[slot] and _may_cancel(name, _step(x)))):
            result[slot] = f"({operands[slot]} * ONE)"
    return result


def _step(x: Node) -> str:
    while isinstance(x.op, View):
        (x,) = x.inputs
    return x.op.name if isinstance(x.op, Formula) else ""


def _may_cancel(*steps: str) -> bool:
    return SUMS.issuperset(steps) or (PRODUCTS.issuperset(steps) and not POWERS.isdisjoint(steps))
