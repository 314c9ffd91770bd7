"""The few primitives that every operator is written in. Each device implements them once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pixelops.ops.core.arguments import along
from pixelops.ops.core.tables import Table, counting
from pixelops.ops.core.views import Pad, Permute, Reshape, View, Windows, is_padded
from pixelops.support.sizes import same
from pixelops.support.tensor import Tensor, constant, is_float

Reduction = Literal["sum", "prod", "max", "min"]
Widths = tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class Formula:
    """One elementwise step in its NumPy and GLSL forms. Plans are cached by its identity: make each one once.

    In GLSL, `{0}`, `{1}`... name the operands: a `vec4` for floats, an `ivec4` for integers and booleans (0 or 1).
    The result is converted to the same kinds, so a `bvec4` will do, and narrow integers wrap by themselves.
    A call to `px_name` brings in glsl/functions/name.glsl. A form left out runs on the CPU.
    """

    name: str
    numpy: Callable[..., Any]
    glsl: str | None = None  # when any operand is a float
    integer: str | None = None  # when none is
    exact: bool = False  # if the operands fit in int32 so does the result, so wider integers may use shaders too
    functions: str = ""  # GLSL definitions that the forms call


def identity_of(kind: Reduction, dtype: np.dtype) -> Any:
    """The value that leaves a reduction unchanged."""
    if kind in ("sum", "prod"):
        return int(kind == "prod")
    if is_float(dtype):
        return -np.inf if kind == "max" else np.inf
    if dtype.kind == "b":
        return kind == "min"
    return np.iinfo(dtype).min if kind == "max" else np.iinfo(dtype).max


class Primitives(ABC):
    """Operators check their arguments and settle attributes; primitives trust theirs. Axes are never negative.

    A primitive whose tensors are all constant gives a constant.

    On the ops, a leading underscore means "checks nothing, and is not for users". Opset adapters and tiling, which
    have done their own checking, call such methods too.
    """

    device_type: str
    precision = "fp32"  # how floats are stored

    @abstractmethod
    def _map(self, formula: Formula, operands: Sequence[Tensor], dtype: np.dtype) -> Tensor:
        """Apply `formula` to operands that broadcast together, giving `dtype`."""

    @abstractmethod
    def _view(self, x: Tensor, view: View) -> Tensor:
        """Read `x` in another order."""

    @abstractmethod
    def _concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        """Join tensors of one dtype."""

    @abstractmethod
    def _gather(self, x: Tensor, indices: Tensor, axis: int, *, along: bool = False, trusted: bool = False) -> Tensor:
        """`np.take`, or `np.take_along_axis` (whose other axes broadcast) if `along`.

        Negative indices count from the end. One out of range is an `InputError`, unless the caller has
        made sure that all lie in `0 <= index < size` and says so with `trusted`.
        """

    @abstractmethod
    def _reduce(self, kind: Reduction, x: Tensor, axes: Sequence[int]) -> Tensor:
        """Reduce `axes` to size 1, keeping the dtype. NaN propagates."""

    @abstractmethod
    def _pool(self, kind: Reduction, x: Tensor, windows: Windows, pads: Widths) -> Tensor:
        """Reduce each window of `(N, C, *spatial)`. `pads` are for the spatial axes, and never count."""

    @abstractmethod
    def _conv(self, x: Tensor, w: Tensor, windows: Windows, pads: Widths, group: int) -> Tensor:
        """ONNX's Conv without the bias. `pads` are zeros on the spatial axes."""

    @abstractmethod
    def _matmul(self, a: Tensor, b: Tensor) -> Tensor:
        """`(..., M, K) @ (..., K, N)`, of one dtype and one rank. The leading axes broadcast."""

    @abstractmethod
    def _scan(self, x: Tensor, axis: int) -> Tensor:
        """Inclusive running sum."""

    @abstractmethod
    def _on_host(self, what: str, tensors: Sequence[Tensor], *, random: bool = False) -> None:
        """Announce that NumPy is about to compute on `tensors`. This is where a strict session objects.

        Reading a parameter (`axes.array`) needs no announcement.
        """

    @property
    def _fuses(self) -> bool:
        """Whether a map or a view with one reader costs no pass over memory, so that recomputing beats keeping."""
        return self.device_type == "gpu"

    def _keep_digits(self, x: Tensor) -> Tensor:
        """See to it that `x`, a convolution or product just made, is never stored as float16: its sums are exact."""
        return x

    def _settle(self, tensors: Sequence[Tensor]) -> None:  # noqa: B027
        """Do any deferred work on `tensors` now, and keep the results: they will be read more than once."""

    def _table(self, table: Table) -> Tensor:
        return constant(table.values())

    def _positions(self, count: int, dtype: np.dtype, axis: int = 0, rank: int = 1) -> Tensor:
        """0, 1, 2... along an axis."""
        return self._table(Table(counting.__name__, (0, 1, count), along(axis, rank, count), dtype, count - 1))

    def _reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        shape = tuple(shape)
        return x if same(shape, x.shape) else self._view(x, Reshape(shape))

    def _permute(self, x: Tensor, order: Sequence[int]) -> Tensor:
        order = tuple(order)
        return x if order == tuple(range(x.ndim)) else self._view(x, Permute(order))

    def _pad(self, x: Tensor, widths: Widths, mode: str = "constant", value: Any = 0) -> Tensor:
        """Pad the last `len(widths)` axes."""
        widths = ((0, 0),) * (x.ndim - len(widths)) + tuple(widths)
        return self._view(x, Pad(widths, mode, value)) if any(map(is_padded, widths)) else x
