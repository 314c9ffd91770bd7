"""What a kernel's draw should give at a few of its elements, worked out in NumPy from the graph."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

import numpy as np

from pixelops.gpu.graph.node import Concat, Constant, FromPlanes, Node, Reduce
from pixelops.gpu.kernels.interface import Launch, Mesh
from pixelops.ops.core.primitives import Formula
from pixelops.ops.core.views import Expand, Pad, Permute, Repeat, Reshape, Slice, View
from pixelops.support.tensor import Shape, is_float

# How far these can move is seen by nudging their operands. That is not so for a sine, or for a user's own formula.
SMOOTH = {"Abs", "Add", "Celu", "Clip", "Copy", "Div", "Elu", "Erf", "Exp", "Gelu", "HardSigmoid", "HardSwish"}
SMOOTH |= {"LeakyRelu", "Max", "Min", "Mish", "Mul", "Neg", "Normalization", "PRelu", "Relu", "Relu6", "ScalarMad"}
SMOOTH |= {"Selu", "Sigmoid", "Softplus", "Softsign", "Square", "Sub", "Swish", "Tanh"}


class Precision(NamedTuple):
    """Generous bounds: a right shader must never be taken for a wrong one."""

    relative: float
    absolute: float
    largest: float


FLOAT32, FLOAT16 = Precision(1e-4, 1e-6, 1e30), Precision(1e-2, 1e-4, 6e4)


class Estimate(NamedTuple):
    value: np.ndarray
    error: np.ndarray | float = 0.0  # by which a right shader may differ; not finite where nothing can be said


class NoExpectationError(Exception):
    """The draw holds work that is not modelled here."""


class Expectation:
    """`fetch` gives the elements of the nodes that are `stored` in textures."""

    def __init__(self, stored: Container[Node], fetch: Callable[[Node, Mesh], np.ndarray], half: bool) -> None:
        self._stored, self._fetch, self._half = stored, fetch, half

    def of(self, root: Node, at: Mesh) -> Estimate:
        known: dict[Node, Estimate] = {}  # a tail such as x * sigmoid(x) reads a node twice

        def elementwise(node: Node) -> Estimate:
            if node not in known:
                if node is not root and (node in self._stored or not isinstance(node.op, Formula | Launch)):
                    known[node] = Estimate(self._read(node, _broadcast(at, node.shape)))
                elif isinstance(node.op, Launch):
                    known[node] = self._rounded(node, self._product(node, at))
                elif isinstance(node.op, Formula) and node.op.name in SMOOTH:
                    known[node] = self._rounded(node, _nudged(node.op, [elementwise(x) for x in node.inputs]))
                else:
                    raise NoExpectationError
            return known[node]

        with np.errstate(all="ignore"):
            return elementwise(root)

    def _precision(self, node: Node) -> Precision:
        return FLOAT16 if self._half or node.dtype.itemsize < 4 else FLOAT32

    def _rounded(self, node: Node, estimate: Estimate) -> Estimate:
        relative, absolute, largest = self._precision(node)
        size = np.abs(estimate.value)
        error = estimate.error + relative * size + absolute
        return Estimate(estimate.value, np.where(size + error < largest, error, np.inf))

    def _product(self, node: Node, at: Mesh) -> Estimate:
        factors = node.op.kernel.factors(node.op, node.inputs, at, self._read)
        if factors is None:
            raise NoExpectationError
        (x, w), (relative, absolute, _) = np.broadcast_arrays(*factors), self._precision(node)
        spread = np.sqrt(np.square(relative * np.abs(w) + absolute).sum(-1)) * max(np.abs(x).max(), 1)
        return Estimate(np.einsum("...k,...k->...", x, w), spread)

    def _read(self, node: Node, at: Mesh) -> np.ndarray:
        """Elements that are only moved or added up on their way from textures and constants, and so are exact."""
        op = node.op
        if not is_float(node.dtype):
            raise NoExpectationError
        if node in self._stored:
            return self._fetch(node, at)
        if isinstance(op, Constant):
            return np.asarray(op.array[tuple(at)], np.float64)
        if isinstance(op, Concat):
            value, start = np.zeros(()), 0
            for part in node.inputs:
                within = np.clip(at[op.axis] - start, 0, part.shape[op.axis] - 1)
                found = self._read(part, [*at[: op.axis], within, *at[op.axis + 1 :]])
                value, start = np.where(at[op.axis] >= start, found, value), start + part.shape[op.axis]
            return value
        if isinstance(op, Reduce) and op.unrolled and op.kind == "sum":  # such as the shares of a layer that was cut
            (shares,) = node.inputs
            taps = itertools.product(*(range(size) if n in op.axes else [0] for n, size in enumerate(shares.shape)))
            return sum((self._read(shares, list(map(np.add, at, tap))) for tap in taps), np.zeros(()))
        if isinstance(op, FromPlanes):
            item, channel, row, column = at
            total = np.zeros(())
            for down, across in itertools.product(range(3), repeat=2):
                plane = (row % 2 + down) * 4 + column % 2 + across
                sign = (-1) ** (row % 2 * (down > 0) + column % 2 * (across > 0))
                place = [item, plane * node.shape[1] + channel, row // 2, column // 2]
                total = total + sign * self._read(node.inputs[0], place)
            return total
        if not isinstance(op, View):
            raise NoExpectationError
        (x,) = node.inputs
        source = _source(op, x.shape, at)
        value = self._read(x, [np.maximum(index, 0) for index in source])
        for index in source if isinstance(op, Pad) else ():
            value = np.where(index < 0, op.value, value)  # type: ignore[union-attr]
        return value


def _nudged(formula: Formula, operands: Sequence[Estimate]) -> Estimate:
    values = [np.asarray(operand.value) for operand in operands]
    result, error = formula.numpy(*values), np.zeros(())
    for number, (value, doubt) in enumerate(operands):
        if np.any(doubt):
            moved = [formula.numpy(*values[:number], value + by, *values[number + 1 :]) for by in (doubt, -doubt)]
            error = error + np.maximum(*(np.abs(one - result) for one in moved)) + 0 * doubt  # infinite doubt stays
    return Estimate(result, error)


def _broadcast(at: Mesh, shape: Shape) -> Mesh:
    return [index * (size > 1) for index, size in zip(at[len(at) - len(shape) :], shape, strict=True)]


def _source(view: View, shape: Shape, at: Mesh) -> Mesh:
    """Where the elements of a view lie in its source, which has this shape. Constant padding lies at -1."""
    match view:
        case Reshape():
            flat = np.ravel_multi_index((0, *at), (1, *view.shape))
            return [np.asarray(index) for index in np.unravel_index(flat, (1, *shape))[1:]]
        case Permute(order):
            return [at[order.index(axis)] for axis in range(len(order))]
        case Slice(ranges):
            return [index * kept.step + kept.start for index, kept in zip(at, ranges, strict=True)]
        case Expand():
            return _broadcast(at, shape)
        case Repeat(factors):
            return [index // factor for index, factor in zip(at, factors, strict=True)]
        case Pad(widths, mode):
            axes = zip(at, shape, widths, strict=True)
            return [Pad((width,), mode, -1).numpy(np.arange(size))[index] for index, size, width in axes]
    raise NoExpectationError
