"""How a run of outputs along one axis is made from inputs and weights: directly, or by Winograd's F(2, 3)."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

Terms = tuple[tuple[int, int], ...]  # a sum of (sign, position)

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


@functools.cache
def taps_of(outputs: int, window: int, stride: int, dilation: int, winograd: bool) -> Taps:
    """Winograd needs an even run, a window that is a multiple of three, and no stride or dilation."""
    if winograd:
        pairs = range(outputs // 2)
        products = tuple(
            tuple(Product(_shifted(inputs, 2 * pair + start), 4 * pair + number) for pair in pairs)
            for start in range(0, window, 3)
            for number, inputs in enumerate(WINOGRAD_INPUTS)
        )
        results = tuple(_shifted(terms, 4 * pair) for pair in pairs for terms in WINOGRAD_OUTPUTS)
    else:
        products = tuple(
            tuple(Product(((1, output * stride + tap * dilation),), output) for output in range(outputs))
            for tap in range(window)
        )
        results = tuple(((1, output),) for output in range(outputs))
    operands = {product.inputs for uses in products for product in uses}
    reads = {position for terms in operands for _, position in terms}
    return Taps(products, results, outputs * (1 + winograd), len(reads), sum(map(len, products)), len(operands))


def winograd_weights(w: np.ndarray, axis: int) -> np.ndarray:
    triples = np.moveaxis(w, axis, -1)
    fours = triples.reshape(-1, 3) @ WINOGRAD_WEIGHTS.T
    return np.moveaxis(fours.reshape(*triples.shape[:-1], -1), -1, axis)
