"""Deferred work: a graph of nodes, each a primitive that has not been drawn yet or a tensor that has."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from pixelops.gl.texture import CORNER, Format
from pixelops.gpu.texels.layout import Layout
from pixelops.gpu.texels.packing import axis_after
from pixelops.ops.core.primitives import Formula, Reduction, Widths
from pixelops.ops.core.views import Expand, Pad, Reshape, Slice, View, Windows, is_fixed, is_padded
from pixelops.support.sizes import at_hand, same, settled
from pixelops.support.tensor import Shape


class Stored(NamedTuple):
    """A tensor in a texture, or one that will be there when the plan runs."""

    layout: Layout
    format: Format
    origin: tuple[int, int] = CORNER  # elsewhere only inside a plan, where tensors share textures
    wide: bool = False  # it must stay float32 at any precision


class Rearrangement(Protocol):
    """A view, or a transform of weights."""

    def result_shape(self, source: Shape) -> Shape: ...

    def numpy(self, x: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Constant:
    """Values that a plan embeds, as an array and the steps that rearrange it.

    So a stored plan need only name the model's weights, and a second plan finds them on the GPU without the steps.
    Equal values make equal constants, so that a repeated eager call finds its plan.
    """

    root: np.ndarray
    steps: tuple[Rearrangement, ...] = ()

    def then(self, *steps: Rearrangement) -> Constant:
        return Constant(self.root, self.steps + steps)

    @functools.cached_property
    def shape(self) -> Shape:
        return functools.reduce(lambda shape, step: step.result_shape(shape), self.steps, self.root.shape)

    def values(self) -> np.ndarray:
        return functools.reduce(lambda array, step: step.numpy(array), self.steps, self.root)

    array = functools.cached_property(values)

    @functools.cached_property
    def compact(self) -> Constant:
        """The values, less the repeats that come from broadcasting."""
        broadcast = any(
            size > 1 and not stride for size, stride in zip(self.root.shape, self.root.strides, strict=True)
        )
        if not broadcast and not any(isinstance(step, Expand) for step in self.steps):
            return self.then()
        axes = zip(self.shape, self.array.strides, strict=True)
        return self.then(Slice(tuple(range(size if stride else 1) for size, stride in axes)))

    @functools.cached_property
    def finite(self) -> bool:
        return bool(np.isfinite(self.compact.values()).all())

    @functools.cached_property
    def _key(self) -> Hashable:
        return self.compact.shape, self.compact.values().tobytes()

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self._key == other._key


@dataclass(frozen=True, eq=False)
class Scalar:
    """One open number, which a shader gets as a uniform."""

    value: Any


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


class Product:
    """Work that a kernel does."""

    axis: int  # along which its results are packed
    partial: bool  # they are pieces of a longer sum


@dataclass(frozen=True)
class Conv(Product):
    """Two-dimensional, over an input that is already padded. With the channels last, it is a dense layer."""

    windows: Windows
    group: int
    axis: int
    partial: bool = False


@dataclass(frozen=True)
class ToPlanes:
    """Winograd's transform of a convolution's input."""


@dataclass(frozen=True)
class FromPlanes:
    """Winograd's transform to a convolution's output."""


@dataclass(frozen=True)
class MatMul(Product):
    """Of two tensors of one rank."""

    axis: int  # the last
    partial: bool = False


COPY = Formula("Copy", np.asarray, "{0}", "{0}", exact=True)
TRANSFER = Formula("Transfer", np.asarray, "{0}", "{0}", exact=True)  # a copy in the flat layout, to be read back
KEEP_DIGITS = Formula("Copy", np.asarray, "{0}", "{0}", exact=True)  # a copy of sums that must stay exact
RUNNING_SUM = Formula("Add", np.add, "{0} + {1}", "{0} + {1}")


class IndexCheck(NamedTuple):
    """A shader cannot raise, so a gather's largest index is drawn too, and looked at when a result is read."""

    largest: Node
    size: int


class Node:
    __slots__ = ("axis", "checks", "depth", "dtype", "inputs", "op", "owner", "shape", "source")

    def __init__(self, op: Any, inputs: Sequence[Node], shape: Shape, dtype: np.dtype) -> None:
        self.op, self.inputs, self.shape, self.dtype = op, tuple(inputs), shape, dtype
        self.axis = self._natural_axis()  # the one that is best packed four to a texel, if any is
        self.depth = 0  # of the pending work below
        self.checks: tuple[IndexCheck, ...] = ()
        for node in inputs:
            self.depth = max(self.depth, node.depth + 1)
            if node.checks:
                self.checks = tuple(dict.fromkeys(self.checks + node.checks))
        self.source: Any = None  # of a stored tensor: its lease, an array yet to be uploaded, or a table to make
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
            return next((x.axis for x in self.inputs if x.axis is not None and same(x.shape, self.shape)), None)
        if isinstance(op, Product):
            return op.axis
        if isinstance(op, ToPlanes | FromPlanes):
            return 1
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


def rearranged(x: Node, step: Rearrangement) -> Node:
    """Of a constant."""
    return Node(x.op.then(step), (), step.result_shape(x.shape), x.dtype)


def view_node(x: Node, *views: View) -> Node:
    for view in views:
        if isinstance(view, Pad) and not any(map(is_padded, view.widths)):
            continue
        if isinstance(x.op, Constant) and is_fixed(view):
            x = rearranged(x, at_hand(view))
            continue
        if isinstance(view, Reshape) and isinstance(x.op, Reshape):
            x = x.inputs[0]
        x = Node(view, [x], view.result_shape(x.shape), x.dtype)
    return x


def padded(x: Node, widths: Widths, value: object = 0) -> Node:
    """Pad the last axes."""
    return view_node(x, Pad(((0, 0),) * (len(x.shape) - len(widths)) + tuple(widths), value=value))


def with_inputs(node: Node, inputs: Sequence[Node], op: Any = None) -> Node:
    """The same work, or `op`, on other nodes."""
    new = Node(op or node.op, inputs, tuple(map(settled, node.shape)), node.dtype)
    if new.op is COPY or new.op is TRANSFER:
        new.axis = node.axis
    return new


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
