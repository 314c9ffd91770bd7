"""Tensors on the GPU, and the stand-ins that a graph is traced with."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pixelops.gpu.engine import Engine
from pixelops.gpu.graph.node import Node
from pixelops.gpu.graph.origins import Origin, origin
from pixelops.ops.core.tables import Table
from pixelops.support.tensor import Shape, SizeTensor, Tensor


class NeedsValues(BaseException):
    """An operator cannot be traced, because the host must see its inputs. It never reaches the user."""

    def __init__(self, parameter: Tensor | None = None) -> None:
        self.parameter = parameter  # if a few numbers, such as a shape, are all that it needs


class NeedsSizes(BaseException):
    """The host must see a tensor that it could work out by itself, if only no size were open."""


@dataclass
class Trace:
    budget: int = 0  # nodes that the current operator may still record; a long Loop is better run than unrolled
    open: bool = False  # some sizes are
    # For each node met so far: whether it follows from sizes and constants alone, and if so its largest integer.
    origins: dict[Node, Origin] = field(default_factory=dict)
    tables: dict[Table, Node] = field(default_factory=dict)

    def derived(self, x: Tensor) -> bool:
        return x.constant or (self.open and isinstance(x, DeviceTensor) and origin(x.node, self.origins).derived)

    def interruption(self, tensors: Sequence[Tensor]) -> BaseException:
        """What to raise when the host needs these."""
        return NeedsSizes() if all(map(self.derived, tensors)) else NeedsValues()


TRACE: ContextVar[Trace | None] = ContextVar("trace", default=None)


class DeviceTensor(Tensor):
    __slots__ = ("engine", "node")

    device_type = "gpu"

    def __init__(self, engine: Engine, node: Node) -> None:
        self.engine, self.node = engine, node
        self.shape, self.dtype, self.constant = node.shape, node.dtype, False
        node.owner = weakref.ref(self)

    @property
    def array(self) -> np.ndarray:
        if trace := TRACE.get():
            raise trace.interruption([self])
        return self.engine.read(self.node)

    def numbers(self) -> list[Any]:
        if (trace := TRACE.get()) and not trace.derived(self):
            raise NeedsValues(self)
        return super().numbers()


class Opaque(Tensor):
    """Stands in for a tensor that shaders cannot hold."""

    __slots__ = ()

    device_type = "cpu"

    def __init__(self, shape: Shape, dtype: np.dtype) -> None:
        self.shape, self.dtype, self.constant = shape, dtype, False

    @property
    def array(self) -> np.ndarray:
        raise NeedsValues

    def numbers(self) -> list[Any]:
        raise NeedsValues(self)


NARROW = frozenset(map(np.dtype, ("float32", "float16", "bool", "int8", "uint8", "int16", "uint16", "int32")))
WIDE = frozenset(map(np.dtype, ("int64", "uint32", "uint64")))  # these travel as int32 when their values allow


def fits_shaders(x: Tensor) -> bool:
    if x.dtype in NARROW or isinstance(x, DeviceTensor):
        return True
    if x.dtype not in WIDE or isinstance(x, Opaque):
        return False
    if isinstance(x, SizeTensor):
        return all(-(2**31) <= number < 2**31 for number in x.numbers())
    return not x.size or (int(x.array.min()) >= -(2**31) and int(x.array.max()) < 2**31)
