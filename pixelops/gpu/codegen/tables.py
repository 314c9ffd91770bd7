"""Constants in textures, packed along the axis that their reader's lanes run on."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pixelops.gl.limits import Limits
from pixelops.gl.texture import FLOAT16, FLOAT32, INT32, Format, Spec
from pixelops.gpu.graph.node import Constant, Node
from pixelops.gpu.texels.index import ZERO, Position, ravel
from pixelops.gpu.texels.layout import Block, Line, Packed
from pixelops.ops.core.views import Pad, Permute
from pixelops.support.tensor import is_float


class Weights(NamedTuple):
    """A constant, in the order in which a shader reads it."""

    texels: Constant
    format: Format
    spec: Spec | None = None  # of its texture; without one, it is in a buffer


def fits_half(values: np.ndarray) -> bool:
    return bool(np.abs(values).max() <= np.finfo(np.float16).max)


class ConstantTable:
    def __init__(self, values: Constant, dtype: np.dtype, axis: int | None, limits: Limits, half: bool) -> None:
        if axis is None:
            axis = max(number for number, size in enumerate(values.shape) if size > 1)
        self._axis, self._limits = axis, limits
        others = [number for number in range(len(values.shape)) if number != axis]
        texels = values.then(Permute((*others, axis)))
        if spare := -texels.shape[-1] % 4:
            texels = texels.then(Pad(((0, 0),) * len(others) + ((0, spare),)))
        self._grid = (*texels.shape[:-1], texels.shape[-1] // 4)
        self._columns = max((number for number, size in enumerate(self._grid) if size > 1), default=0)
        shape = (math.prod(self._grid[: self._columns]), self._grid[self._columns], 4)
        in_line = math.prod(self._grid) <= limits.buffer_texels
        self.layout = Line(shape) if in_line else Packed.of(shape, 2, Block(), limits.texture_side)
        self.format = INT32 if not is_float(dtype) else FLOAT16 if half and fits_half(values.array) else FLOAT32
        spec = None if isinstance(self.layout, Line) else Spec(*self.layout.extent, self.format)
        self.weights = Weights(texels.then(), self.format, spec)

    def like(self, node: Node, half: bool) -> ConstantTable:
        """The table of another constant of the same shape, which a shader can read in this one's place."""
        return ConstantTable(node.op.compact, node.dtype, self._axis, self._limits, half)

    def position(self, position: Position) -> Position:
        """Where an element of the constant lies in `layout`."""
        slice_, lane = divmod(position[self._axis], 4)
        grid = (*position[: self._axis], *position[self._axis + 1 :], slice_ if self._grid[-1] > 1 else ZERO)
        return ravel(grid[: self._columns], self._grid[: self._columns]), grid[self._columns], lane
