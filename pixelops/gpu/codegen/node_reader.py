"""A shader that can read nodes, as the writers of single primitives see it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pixelops.gl.limits import Limits
from pixelops.gpu.graph.node import Node
from pixelops.gpu.texels.index import Lanes
from pixelops.gpu.texels.layout import Guard
from pixelops.gpu.texels.shader import Shader, vector_type
from pixelops.support.symbols import Symbol
from pixelops.support.tensor import is_float

Guards = tuple[Guard, ...]


class NodeReader(Shader):
    limits: Limits

    def read(self, node: Node, lanes: Lanes, guards: Guards = ()) -> str:
        """The name of a vector that holds these elements, or zero where a guard fails."""
        raise NotImplementedError

    def scalar(self, value: Any, dtype: np.dtype, role: object) -> str:
        """A vector of four equal numbers."""
        if not isinstance(value, Symbol):
            value = float(value) if is_float(dtype) else min(max(int(value), -(2**31)), 2**31 - 1)
        return f"vec4({self.real(value, role)})" if is_float(dtype) else f"ivec4({self.size(value, role)})"

    def join(self, dtype: np.dtype, parts: Sequence[str]) -> str:
        """A vector of one to four scalars."""
        return f"{vector_type(dtype)}({', '.join([*parts, *[parts[-1]] * (4 - len(parts))])})"
