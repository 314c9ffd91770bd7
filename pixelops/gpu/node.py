"""Deferred work: a graph of nodes, each a primitive that has not been drawn yet or a tensor that has."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pixelops.gl.texture import CORNER, Format
from pixelops.gpu.layout import Layout
from pixelops.gpu.packing import axis_after
from pixelops.ops.core.primitives import Formula, Reduction
from pixelops.ops.core.views import Reshape, View, Windows
from pixelops.support.tensor import Shape


class Stored(NamedTuple):
    """A tensor in a texture, or one that will be there when the plan runs."""

    layout: Layout
    format: Format
    origin: tuple[int, int] = CORNER  # elsewhere only inside a plan, where tensors share textures


class Constant:
    """Values that a plan embeds. Equal values make equal constants, so that a repeated call finds its plan."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array

    @functools.cached_property
    def compact(self) -> np.ndarray:
        """The values, less the repeats that come from broadcasting."""
        return self.array[(*(slice(None if stride else 1) for stride in self.array.strides), ...)]

    @functools.cached_property
    def finite(self) -> bool:
        return bool(np.isfinite(self.compact).all())

    @functools.cached_property
    def _key(self) -> Hashable:
        return self.compact.shape, self.compact.tobytes()

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self._key == other._key


@dataclass(frozen=True)
class Concat:
    axis: int


@dataclass(frozen=True)
class Parts(Concat):
    """A concatenation of whole slices that is never stored: a convolution reads its parts where they are."""


@dataclass(frozen=True)
class Gather:
    axis: int
    along: bool
    wraps: bool  # some indices may be negative


@dataclass(frozen=True)
class Reduce:
    """One pass of a reduction. Result `i` of `n` along an axis takes elements `i`, `i + n`, `i + 2n`..."""

    kind: Reduction
    axes: tuple[int, ...]
    vector_axis: int | None  # this one is counted in whole texels
    unrolled: bool


@dataclass(frozen=True)
class Conv:
    """Two-dimensional, over an input that is already padded. With the channels last, it is a dense layer."""

    windows: Windows
    group: int
    axis: int  # of the channels


@dataclass(frozen=True)
class ToPlanes:
    """Winograd's transform of a convolution's input."""


@dataclass(frozen=True)
class FromPlanes:
    """Winograd's transform to a convolution's output."""


@dataclass(frozen=True)
class MatMul:
    partial: bool = False  # one piece of a longer sum


COPY = Formula("Copy", np.asarray, "{0}", "{0}", exact=True)
TRANSFER = Formula("Transfer", np.asarray, "{0}", "{0}", exact=True)  # a copy in the flat layout, to be read back


class IndexCheck(NamedTuple):
    """A shader cannot raise, so a gather's largest index is drawn too, and looked at when a result is read."""

    largest: Node
    size: int


class Node:
    __slots__ = ("axis", "checks", "depth", "dtype", "inputs", "op", "owner", "shape", "source", "wide")

    def __init__(self, op: Any, inputs: Sequence[Node], shape: Shape, dtype: np.dtype) -> None:
        self.op, self.inputs, self.shape, self.dtype = op, tuple(inputs), shape, dtype
        self.axis = self._natural_axis()  # the one that is best packed four to a texel, if any is
        self.depth = 0  # of the pending work below
        self.checks: tuple[IndexCheck, ...] = ()
        # Statistics stay float32 at any precision, and so does what is made of them and constants alone.
        wide = not isinstance(op, Stored | Conv | MatMul)
        for node in inputs:
            self.depth = max(self.depth, node.depth + 1)
            wide = wide and node.wide
            if node.checks:
                self.checks = tuple(dict.fromkeys(self.checks + node.checks))
        self.wide: bool = (
            wide or (isinstance(op, Reduce) and not op.unrolled) or (isinstance(op, MatMul) and op.partial)
        )
        self.source: Any = None  # of a stored tensor: its lease, or an array that has yet to be uploaded
        self.owner: Callable[[], object] | None = None  # a weak reference to the Tensor

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def store(self, stored: Stored, source: Any) -> None:
        """The work is done: forget it."""
        self.op, self.source, self.inputs, self.depth = stored, source, (), 0
        self.axis = self._natural_axis()

    def _natural_axis(self) -> int | None:
        op = self.op
        if isinstance(op, Stored):
            return op.layout.axis if self.shape else None
        if isinstance(op, Formula):
            return next((x.axis for x in self.inputs if x.axis is not None and x.shape == self.shape), None)
        if isinstance(op, Conv):
            return op.axis
        if isinstance(op, ToPlanes | FromPlanes):
            return 1
        if isinstance(op, MatMul):
            return len(self.shape) - 1
        if isinstance(op, Concat):
            return next((part.axis for part in self.inputs if part.axis is not None), None)
        axis = self.inputs[0].axis if self.inputs else None
        if axis is None:
            return None
        if isinstance(op, Reduce):
            return None if axis in op.axes else axis
        if isinstance(op, Gather):
            added = len(self.shape) - len(self.inputs[0].shape)
            return None if axis == op.axis else axis + added * (axis > op.axis)
        return axis_after(op, self.inputs[0].shape, axis) if isinstance(op, View) else None


def constant_node(array: np.ndarray) -> Node:
    return Node(Constant(array), (), array.shape, array.dtype)


def view_node(x: Node, *views: View) -> Node:
    for view in views:
        if isinstance(x.op, Constant):
            x = constant_node(view.numpy(x.op.array))
            continue
        if isinstance(view, Reshape) and isinstance(x.op, Reshape):
            x = x.inputs[0]
        x = Node(view, [x], view.result_shape(x.shape), x.dtype)
    return x


def copy_node(x: Node, axis: int | None, formula: Formula = COPY) -> Node:
    copy = Node(formula, [x], x.shape, x.dtype)
    copy.axis = axis
    return copy


def in_order(outputs: Iterable[Node]) -> list[Node]:
    """Everything that `outputs` need, each node after its inputs."""
    done: dict[Node, None] = {}
    stack = [(node, False) for node in reversed(list(outputs))]
    while stack:
        node, ready = stack.pop()
        if ready:
            done[node] = None
        elif node not in done:
            stack.append((node, True))
            stack += [(source, False) for source in reversed(node.inputs)]
    return list(done)
