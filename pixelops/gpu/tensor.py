"""Tensors on the GPU, and the stand-ins that a graph is traced with."""

from __future__ import annotations

import weakref
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np

from pixelops.gpu.engine import Engine
from pixelops.gpu.node import Node
from pixelops.support.tensor import Shape, Tensor


class NeedsValues(BaseException):
    """An operator cannot be traced, because the host must see its inputs. It never reaches the user."""


@dataclass
class Trace:
    budget: int = 0  # nodes that the current operator may still record; a long Loop is better run than unrolled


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
        if TRACE.get():
            raise NeedsValues
        return self.engine.read(self.node)


class Opaque(Tensor):
    """Stands in for a tensor that shaders cannot hold."""

    __slots__ = ()

    device_type = "cpu"

    def __init__(self, shape: Shape, dtype: np.dtype) -> None:
        self.shape, self.dtype, self.constant = shape, dtype, False

    @property
    def array(self) -> np.ndarray:
        raise NeedsValues


NARROW = frozenset(map(np.dtype, ("float32", "float16", "bool", "int8", "uint8", "int16", "uint16", "int32")))
WIDE = frozenset(map(np.dtype, ("int64", "uint32", "uint64")))  # these travel as int32 when their values allow


def fits_shaders(x: Tensor) -> bool:
    if x.dtype in NARROW or isinstance(x, DeviceTensor):
        return True
    if x.dtype not in WIDE or isinstance(x, Opaque):
        return False
    return not x.size or (int(x.array.min()) >= -(2**31) and int(x.array.max()) < 2**31)
