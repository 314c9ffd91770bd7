"""How a run of outputs along one axis is made from inputs and weights: directly, or by Winograd's F(2, 3)."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pixelops.support.tensor import Shape

Terms = tuple[tuple[int, int], ...]  # a sum of (sign, position)

PLANES = 16  # the products in F(2x2, 3x3)
WINOGRAD_WEIGHTS = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
WINOGRAD_INPUTS = ((1, 0), (-1, 2)), ((1, 1), (1, 2)), ((1, 2), (-1, 1)), ((1, 1), (-1, 3))
WINOGRAD_OUTPUTS = ((1, 0), (1, 1), (1, 2)), ((1, 1), (-1, 2), (-1, 3))


class Product(NamedTuple):
    inputs: Terms
    total: int  # the running sum that takes it


class Taps(NamedTuple):
    products: tuple[tuple[Product, ...], ...]  # for each weight
    outputs: tuple[Terms, ...]  # from the running sums
    totals: int
    reads: int  # distinct inputs
    multiplies: int
    operands: int  # distinct sums of inputs


def _shifted(terms: Terms, by: int) -> Terms:
    return tuple((sign, position + by) for sign, position in terms)


def _winograd(enlarged: bool) -> tuple[list[int], list[Terms], list[Terms]]:
    """The products that count, their inputs, and the outputs. Enlarged, inputs 1 and 2 are equal: product 2 is zero."""
    kept = [0, 1, 3] if enlarged else [0, 1, 2, 3]
    outputs = [tuple((sign, kept.index(at)) for sign, at in terms if at in kept) for terms in WINOGRAD_OUTPUTS]
    return kept, [WINOGRAD_INPUTS[number] for number in kept], outputs


@functools.cache
def taps_of(outputs: int, window: int, stride: int, dilation: int, winograd: bool, enlarged: bool) -> Taps:
    """Winograd needs an even run, a window that is a multiple of three, and no stride or dilation."""
    if winograd:
        kept, inputs, sums = _winograd(enlarged)
        pairs, totals = range(outputs // 2), len(kept) * outputs // 2
        products = tuple(
            tuple(Product(_shifted(terms, 2 * pair + start), len(kept) * pair + number) for pair in pairs)
            for start in range(0, window, 3)
            for number, terms in enumerate(inputs)
        )
        results = tuple(_shifted(terms, len(kept) * pair) for pair in pairs for terms in sums)
    else:
        products = tuple(
            tuple(Product(((1, output * stride + tap * dilation),), output) for output in range(outputs))
            for tap in range(window)
        )
        results, totals = tuple(((1, output),) for output in range(outputs)), outputs
    operands = {product.inputs for uses in products for product in uses}
    reads = {(position + 1) // 2 if enlarged else position for terms in operands for _, position in terms}
    return Taps(products, results, totals, len(reads), sum(map(len, products)), len(operands))


@dataclass(frozen=True)
class WinogradWeights:
    """The transform of a filter's last axes. The result is divided by `shrink`."""

    axes: int
    enlarged: bool = False
    shrink: float = 1

    def result_shape(self, source: Shape) -> Shape:
        products = len(_winograd(self.enlarged)[0])
        return (*source[: -self.axes], *(size // 3 * products for size in source[-self.axes :]))

    def numpy(self, x: np.ndarray) -> np.ndarray:
        for axis in range(-self.axes, 0):
            triples = np.moveaxis(x, axis, -1)
            transformed = triples.reshape(-1, 3) @ WINOGRAD_WEIGHTS[_winograd(self.enlarged)[0]].T
            x = np.moveaxis(transformed.reshape(*triples.shape[:-1], -1), -1, axis)
        return (x / self.shrink).astype(np.float32)
