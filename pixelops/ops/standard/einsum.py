"""Einsum, as sums over axes and matrix products."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence

from pixelops.ops.core.arguments import broadcast, check_kind, common_dtype
from pixelops.ops.core.registry import operator
from pixelops.ops.standard.reductions import Reductions
from pixelops.support.errors import InputError
from pixelops.support.tensor import Tensor

Labels = list[str]  # a letter for each axis; the axes under an ellipsis are numbered from the right
Term = tuple[Tensor, Labels]

SUBSCRIPTS = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


def labels_of(subscripts: str, hidden: int) -> Labels:
    match = SUBSCRIPTS.fullmatch(subscripts)
    if not match:
        raise InputError(f"Einsum expects letters and at most one ellipsis for each tensor, not {subscripts!r}.")
    return [*match[1], *(map(str, range(hidden, 0, -1)) if match[2] else ()), *match[3]]


def parse(equation: str, inputs: Sequence[Tensor]) -> tuple[list[Labels], Labels]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    sources = [labels_of(term, x.ndim - len(term) + 3) for term, x in zip(terms, inputs, strict=False)]
    if len(terms) != len(inputs) or [len(labels) for labels in sources] != [x.ndim for x in inputs]:
        raise InputError(f"Einsum's equation {equation!r} does not fit shapes {[x.shape for x in inputs]}.")
    uses = Counter(label for labels in sources for label in labels)
    if not arrow:
        right = "..." + "".join(sorted(label for label, count in uses.items() if count == 1 and label.isalpha()))
    result = labels_of(right, sum(map(str.isdigit, uses)))
    if len(set(result)) != len(result) or not uses.keys() >= set(result):
        raise InputError(f"Einsum's equation {equation!r} must name each output axis once, after an input's.")
    return sources, result


class Einsum(Reductions):
    @operator("Einsum")
    def einsum(self, *inputs: Tensor, equation: str) -> Tensor:
        dtype = common_dtype("Einsum", inputs)
        check_kind("Einsum", dtype, "fiu")
        sources, result = parse(equation, inputs)
        terms = [self._diagonals(self._widen(x), labels) for x, labels in zip(inputs, sources, strict=True)]
        term = terms.pop(0)
        while terms:
            other = terms.pop(0)
            term = self._contract(term, other, set(result).union(*(labels for _, labels in terms)))
        return self._cast(self._arrange(self._sum_except(term, set(result)), result), dtype)

    def _arrange(self, term: Term, order: Labels) -> Tensor:
        return self._permute(term[0], [term[1].index(label) for label in order])

    def _diagonals(self, x: Tensor, labels: Labels) -> Term:
        """Merge the axes that share a label."""
        for label, count in Counter(labels).items():
            if count > 1:
                same = [axis for axis, other in enumerate(labels) if other == label]
                rest = [axis for axis, other in enumerate(labels) if other != label]
                size = x.shape[same[0]]
                if any(x.shape[axis] != size for axis in same):
                    raise InputError(f"Einsum expects the axes named {label!r} to have one size, not shape {x.shape}.")
                flat = self._reshape(self._permute(x, same + rest), (size**count, *(x.shape[axis] for axis in rest)))
                x = self._slice(flat, {0: range(0, size**count, sum(size**power for power in range(count)))})
                labels = [label, *(labels[axis] for axis in rest)]
        return x, labels

    def _sum_except(self, term: Term, needed: set[str]) -> Term:
        x, labels = term
        axes = [axis for axis, label in enumerate(labels) if label not in needed]
        return self._drop_axes(self._over("sum", x, axes), axes), [label for label in labels if label in needed]

    def _contract(self, left: Term, right: Term, needed: set[str]) -> Term:
        left, right = self._sum_except(left, needed.union(right[1])), self._sum_except(right, needed.union(left[1]))
        batch = [label for label in left[1] if label in right[1] and label in needed]
        inner = [label for label in left[1] if label not in needed]
        rows = [label for label in left[1] if label not in right[1]]
        columns = [label for label in right[1] if label not in left[1]]
        a, b = self._arrange(left, batch + inner + rows), self._arrange(right, batch + inner + columns)
        start, end = len(batch), len(batch) + len(inner)
        shared = broadcast("Einsum", a.shape[:end], b.shape[:end])

        def matrices(x: Tensor) -> Tensor:
            x = self._expand(x, x.shape[:start] + shared[start:] + x.shape[end:])
            return self._reshape(x, (*x.shape[:start], math.prod(shared[start:]), math.prod(x.shape[end:])))

        product = self._matmul(self._permute(matrices(a), (*range(start), start + 1, start)), matrices(b))
        return self._reshape(product, shared[:start] + a.shape[end:] + b.shape[end:]), batch + rows + columns
