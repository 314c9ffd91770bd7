"""GPUPixelOps: the primitives, recorded as nodes and drawn when a result is needed."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from pixelops import limits
from pixelops.cpu.ops import CPUOps, check_conv, check_indices, check_matmul
from pixelops.gl.memory import checked_limit
from pixelops.gl.opening import CURRENT, open_context
from pixelops.gpu import recording, size_arithmetic
from pixelops.gpu.canvas import Canvas
from pixelops.gpu.engine import Engine
from pixelops.gpu.execution.pool import TexturePool
from pixelops.gpu.graph.node import KEEP_DIGITS, Gather, Node, Scalar, constant_node, copy_node, view_node
from pixelops.gpu.graph.origins import origin
from pixelops.gpu.graph.reductions import reduction
from pixelops.gpu.size_arithmetic import MOST_NUMBERS, are_sizes
from pixelops.gpu.tensor import NARROW, TRACE, WIDE, DeviceTensor, NeedsValues, fits_shaders
from pixelops.gpu.texels.layout import fits
from pixelops.ops.core.primitives import Formula, Reduction, Widths
from pixelops.ops.core.registry import as_tensor
from pixelops.ops.core.tables import Table
from pixelops.ops.core.views import Pad, Reshape, View, Windows, is_fixed
from pixelops.support.errors import DeviceError, InputError
from pixelops.support.sizes import is_open
from pixelops.support.tensor import HostTensor, SizeTensor, Tensor, constant, is_float

LONGEST_BACKLOG = 256  # pending nodes in a row
MOST_CHECKS = 16

Method = TypeVar("Method", bound=Callable[..., Any])


def _in_turn(method: Method) -> Method:
    """Drawing a node changes it, so no thread may record while another draws."""

    @functools.wraps(method)
    def call(self: GPUPixelOps, *arguments: Any, **keywords: Any) -> Any:
        self.engine.check_open()
        with self.engine.context.lock():
            return method(self, *arguments, **keywords)

    return cast(Method, call)


class GPUPixelOps(CPUOps):
    """Runs operators in fragment shaders, and inherits what shaders should not do.

    `context` is a host's moderngl context; by default there is a private one. `precision` is how tensors are stored;
    arithmetic is float32 either way. Give another instance's `pool` to share its context and its textures.
    `gpu` is a number from `pixelops doctor`, and `memory` the most megabytes that the context may hold.
    """

    device_type = "gpu"

    def __init__(
        self,
        context: Any = None,
        *,
        precision: str = "fp32",
        pool: TexturePool | None = None,
        gpu: int | None = None,
        memory: float | None = None,
    ) -> None:
        super().__init__()
        if precision not in ("fp32", "fp16"):
            raise InputError(f"precision must be 'fp32' or 'fp16', not {precision!r}.")
        if gpu is not None and (context is not None or pool):
            raise InputError("A context or a pool has its GPU already, so leave out `gpu`.")
        self.precision = precision
        self._owns_context = pool is None
        self.pool = pool or TexturePool(open_context(context, gpu))
        if memory is not None:
            self.pool.context.memory.limit = checked_limit(memory, "memory")
        self.engine = Engine(self.pool, half=precision == "fp16")
        self.renderer, self.software = self.pool.context.renderer, self.pool.context.software
        self._pending: WeakSet[DeviceTensor] = WeakSet()
        self._host_nodes: WeakKeyDictionary[Tensor, Node] = WeakKeyDictionary()

    @classmethod
    def attach(cls, *, precision: str = "fp32", memory: float | None = None) -> GPUPixelOps:
        """Work in the host application's current OpenGL context, leaving its state as it is."""
        return cls(CURRENT, precision=precision, memory=memory)

    @property
    def draws(self) -> int:
        """How many draws have been issued."""
        return self.engine.draws

    @functools.cached_property
    def canvas(self) -> Canvas:
        """The context must be current."""
        return Canvas(self.engine)

    def tensor(self, value: Any) -> Tensor:
        """Upload an array now. One that shaders cannot hold (float64, strings, too large) stays on the host."""
        if isinstance(value, DeviceTensor) and value.engine.context is self.engine.context:
            return value
        x = HostTensor(value) if isinstance(value, np.ndarray) else as_tensor(value)  # the upload is the copy
        if not x.size or not self.holds(x):
            return super().tensor(value)
        return DeviceTensor(self.engine, self.engine.upload(x.array))

    @_in_turn
    def finish(self) -> None:
        with self.engine.context as context:
            pending = sorted(self._pending, key=lambda x: (x.node.depth, x.shape))
            self._pending.clear()
            self.engine.realise(x.node for x in pending)
            context.gl.finish()

    def reset_allocator(self) -> None:
        with self.engine.context:
            self.engine.plans.clear()
            self.pool.clear()

    def close(self) -> None:
        with suppress(DeviceError), self.engine.context.lock():  # refused if there is nothing left to free
            self.engine.plans.clear()
        self.engine.closed = True
        if self._owns_context:
            self.engine.context.close()

    def _in_one_visit(self) -> AbstractContextManager[object]:
        self.engine.check_open()
        return self.engine.context

    # Recording

    def node_of(self, x: Tensor) -> Node:
        if isinstance(x, DeviceTensor):
            if x.engine.context is not self.engine.context:
                raise InputError("This Tensor belongs to another GPUPixelOps. Move it here with ops.tensor(x).")
            return x.node
        node = self._host_nodes.get(x)
        if node is None and isinstance(x, SizeTensor):
            scalars = [Node(Scalar(number), (), (1,), x.dtype) for number in x.numbers()]
            node = self._host_nodes[x] = view_node(recording.concat(scalars, 0), Reshape(x.shape))
        elif node is None:
            # While tracing, all that depends on an input is a stand-in, so any real array is fixed.
            fixed = x.constant or TRACE.get()
            node = constant_node(x.array) if fixed else self.engine.input(x.shape, x.dtype, x.array)
            self._host_nodes[x] = node
        return node

    def _result(self, node: Node) -> Tensor | None:
        """None if no texture could hold it."""
        limits.check_size(node.shape)
        if not all(size > 0 for size in node.shape):  # so no plan serves a size that a formula has made negative
            return None
        if not fits(node.shape, node.axis, self.engine.context.limits.texture_side):
            return None
        if not node.inputs:  # nothing to do to it, but each Tensor needs a node of its own
            node = copy_node(node, node.axis)
        x = DeviceTensor(self.engine, node)
        if trace := TRACE.get():
            trace.budget -= 1
            if trace.budget < 0:
                raise NeedsValues
            return x
        self._pending.add(x)
        if len(node.checks) > MOST_CHECKS:
            self.engine.verify(node.checks)
            node.checks = ()
        if node.depth > LONGEST_BACKLOG:
            self.engine.realise([node])
        return x

    def _in_steps(self, node: Node, *operands: Tensor) -> Tensor | None:
        """Like `_result`, for a primitive that stores more than its result."""
        depth = max(self.node_of(x).depth for x in operands)
        return self._result(node) if recording.storable(node, depth, self.engine.context.limits.texture_side) else None

    def holds(self, x: Tensor) -> bool:
        """Whether shaders can work on `x`, going by its dtype, its values and its size."""
        if isinstance(x, DeviceTensor):
            return True
        return fits_shaders(x) and fits(x.shape, None, self.engine.context.limits.texture_side)

    def _in_shaders(self, *tensors: Tensor) -> bool:
        known = all(x.constant and type(x) is not SizeTensor for x in tensors)
        return not known and all(x.size and self.holds(x) for x in tensors)

    @staticmethod
    def _below(node: Node, limit: int) -> bool:
        """Whether all its integers are known to be of a smaller magnitude."""
        trace = TRACE.get()
        largest = origin(node, trace.origins).largest if trace and trace.open else None
        return largest is not None and largest < limit

    def _combines(self, kind: Reduction, *tensors: Tensor) -> bool:
        """Sums and products in a shader wrap at 32 bits."""
        dtype = tensors[0].dtype
        return (kind in ("max", "min") or is_float(dtype) or dtype == np.int32) and self._in_shaders(*tensors)

    @staticmethod
    def _unread(*tensors: Tensor) -> Sequence[Tensor]:
        """With an empty operand, a result cannot depend on any values; the CPU need not fetch them."""
        if all(x.size for x in tensors):
            return tensors
        return [x if x.constant else constant(np.broadcast_to(np.zeros((), x.dtype), x.shape)) for x in tensors]

    def _on_host(self, what: str, tensors: Sequence[Tensor], *, random: bool = False) -> None:
        if (trace := TRACE.get()) and (random or not all(x.constant for x in tensors)):
            raise NeedsValues if random else trace.interruption(tensors)
        super()._on_host(what, tensors, random=random)

    def _keep_digits(self, x: Tensor) -> Tensor:
        return self._map(KEEP_DIGITS, [x], x.dtype) if isinstance(x, DeviceTensor) and self.precision == "fp16" else x

    def _table(self, table: Table) -> Tensor:
        trace, small = TRACE.get(), table.dtype in NARROW or (table.dtype in WIDE and cast(int, table.largest) < 2**31)
        if not trace or not is_open(table.arguments) or not small or not math.prod(table.shape):
            return super()._table(table)
        if table not in trace.tables:
            trace.tables[table] = self.engine.input(table.shape, table.dtype)
            trace.tables[table].source = table
        return self._result(trace.tables[table]) or super()._table(table)

    def _settle(self, tensors: Sequence[Tensor]) -> None:
        if not TRACE.get():
            self.engine.realise(self.node_of(x) for x in tensors if isinstance(x, DeviceTensor))

    # The primitives

    @_in_turn
    def _map(self, formula: Formula, operands: Sequence[Tensor], dtype: np.dtype) -> Tensor:
        dtype = np.dtype(dtype)
        dtypes = {dtype, *(x.dtype for x in operands)}
        form = formula.glsl if any(is_float(x.dtype) for x in operands) else formula.integer
        if are_sizes(*operands) and (y := size_arithmetic.mapped(formula, operands, dtype)):
            return y
        safe = formula.exact or dtypes <= NARROW
        if form and dtypes <= NARROW | WIDE and (safe or TRACE.get()) and self._in_shaders(*operands):
            node = recording.mapped(formula, [self.node_of(x) for x in operands], dtype)
            if (safe or self._below(node, 2**31)) and (y := self._result(node)):
                return y
        return super()._map(formula, self._unread(*operands), dtype)

    @_in_turn
    def _view(self, x: Tensor, view: View) -> Tensor:
        limits.check_size(shape := view.result_shape(x.shape))
        if not math.prod(shape):
            return constant(np.empty(shape, x.dtype))
        wide_fill = isinstance(view, Pad) and x.dtype in WIDE and not -(2**31) <= view.value < 2**31
        fixed = not TRACE.get() or is_fixed(view)
        if fixed and are_sizes(x) and not isinstance(view, Pad) and math.prod(shape) <= MOST_NUMBERS:
            return size_arithmetic.moved(view.numpy, [x])
        in_shaders = self._in_shaders(x) if fixed else x.size and self.holds(x)
        if in_shaders and not wide_fill and (y := self._result(view_node(self.node_of(x), view))):
            return y
        y = super()._view(self._unread(x)[0], view)
        if fixed and TRACE.get() and type(x) is HostTensor and x.size:  # so that a plan knows whose weights these are
            self._host_nodes[y] = view_node(self.node_of(x), view)
        return y

    @_in_turn
    def _concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        filled = [part for part in parts if part.size]
        if are_sizes(*filled):
            return size_arithmetic.moved(lambda *places: np.concatenate(places, axis), filled)
        if self._in_shaders(*filled) and (y := self._result(recording.concat([*map(self.node_of, filled)], axis))):
            return y
        return super()._concat(filled or self._unread(*parts), axis)

    @_in_turn
    def _gather(self, x: Tensor, indices: Tensor, axis: int, *, along: bool = False, trusted: bool = False) -> Tensor:
        if (
            are_sizes(x, indices)
            and type(x) is SizeTensor
            and type(indices) is HostTensor
            and indices.size
            and not along
        ):
            check_indices(int(indices.array.min()), int(indices.array.max()), x.shape[axis])
            return size_arithmetic.moved(lambda places: np.take(places, indices.array, axis), [x])
        if self._in_shaders(x, indices):
            checked, wraps = trusted or self._below(self.node_of(indices), x.shape[axis]), not trusted
            if isinstance(indices, HostTensor) and not trusted:
                low = int(indices.array.min())
                check_indices(low, int(indices.array.max()), x.shape[axis])
                checked, wraps = True, low < 0
            op = Gather(axis, along, wraps)
            if y := self._result(recording.gather(op, self.node_of(x), self.node_of(indices), checked)):
                return y
        x, indices = (x, indices) if indices.size else self._unread(x, indices)
        return super()._gather(x, indices, axis, along=along, trusted=trusted)

    @_in_turn
    def _reduce(self, kind: Reduction, x: Tensor, axes: Sequence[int]) -> Tensor:
        if are_sizes(x) and (y := size_arithmetic.reduced(kind, x, axes)):
            return y
        if self._combines(kind, x) and (y := self._in_steps(reduction(kind, self.node_of(x), sorted(axes)), x)):
            return y
        return super()._reduce(kind, self._unread(x)[0], axes)

    @_in_turn
    def _pool(self, kind: Reduction, x: Tensor, windows: Windows, pads: Widths) -> Tensor:
        if self._combines(kind, x) and (y := self._in_steps(recording.pool(kind, self.node_of(x), windows, pads), x)):
            return y
        return super()._pool(kind, self._unread(x)[0], windows, pads)

    @_in_turn
    def _conv(self, x: Tensor, w: Tensor, windows: Windows, pads: Widths, group: int) -> Tensor:
        if is_float(x.dtype) and self._in_shaders(x, w):
            check_conv(x, w, windows, pads)
            library = self.engine.resources.library
            node = recording.conv(library, self.node_of(x), self.node_of(w), windows, pads, group)
            if y := self._in_steps(node, x, w):
                return y
        x, w = self._unread(x, w)
        return super()._conv(x, w, windows, pads, group)

    @_in_turn
    def _matmul(self, a: Tensor, b: Tensor) -> Tensor:
        if self._combines("sum", a, b):
            check_matmul(a, b)
            node = recording.matmul(self.engine.resources.library, self.node_of(a), self.node_of(b))
            if y := self._in_steps(node, a, b):
                return y
        return super()._matmul(*self._unread(a, b))

    @_in_turn
    def _scan(self, x: Tensor, axis: int) -> Tensor:
        if self._combines("sum", x) and (y := self._result(recording.scan(self.node_of(x), axis))):
            return y
        return super()._scan(self._unread(x)[0], axis)
