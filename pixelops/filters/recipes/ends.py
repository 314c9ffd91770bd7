"""Pictures as a model takes and gives them: their layouts, channels and types."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.tracing import Size
from pixelops.model.declarations import NodeArg
from pixelops.support.tensor import Shape, Tensor, is_float

LAYOUTS = ("NCHW", "NHWC", "NHW", "CHW", "HWC", "HW")
KINDS = {1: "grey", 3: "colour", 4: "RGBA"}
MOST_CLASSES = 256


class End(NamedTuple):
    """A picture as a model takes or gives it."""

    name: str
    layout: str
    channels: int
    dtype: np.dtype

    @property
    def _order(self) -> list[int]:
        """The axes of NCHW in this layout's order, after those that it leaves out."""
        return sorted(range(4), key=lambda axis: self.layout.find("NCHW"[axis]))

    def from_nchw(self, ops: CPUOps, nchw: Tensor) -> Tensor:
        x = ops.transpose(nchw if is_float(self.dtype) else ops.round(nchw), perm=self._order)
        return ops.cast(ops.reshape(x, x.shape[-len(self.layout) :]), to=self.dtype)

    def to_nchw(self, ops: CPUOps, x: Tensor) -> Tensor:
        x = ops.reshape(ops.cast(x, to=np.float32), (1,) * (4 - x.ndim) + x.shape)
        return ops.transpose(x, perm=np.argsort(self._order).tolist())

    def __str__(self) -> str:
        kind = "" if self.dtype == np.float32 else f" {self.dtype}"
        return f"{self.layout} {KINDS.get(self.channels, f'of {self.channels} channels')}{kind}"


def readings(declared: NodeArg, counts: tuple[int, ...]) -> Iterator[tuple[End, tuple[int | None, int | None]]]:
    """The ways to read an input as a picture of one of these channel counts, each with its declared size."""
    dtype = declared.dtype or np.dtype(np.float32)
    sizes = [size if isinstance(size, int) and size > 0 else None for size in declared.dims or [None] * 4]
    for layout in (layout for layout in LAYOUTS if len(layout) == len(sizes) and not declared.containers):
        at = dict(zip(layout, sizes, strict=True))
        if min(at["H"] or 5, at["W"] or 5) <= 4 or (layout == "NHW" and at["N"] == 3):
            continue
        for channels in counts:
            if at.get("C", 1) == channels or (at.get("C", 1) is None and bool(at["H"]) == bool(at["W"])):
                yield End(declared.name, layout, channels, dtype), (at["H"], at["W"])


def reading_of(name: str, shape: Shape, dtype: np.dtype, size: Size) -> End | None:
    """An output as a picture, or else as scores of classes, of about the proportions of `size`."""
    found = []
    for layout in (layout for layout in LAYOUTS if len(layout) == len(shape)):
        at = dict(zip(layout, shape, strict=True))
        misfit = abs(math.log(max(at["H"], 1) / size[0] * size[1] / max(at["W"], 1)))
        if at.get("N", 1) == 1 and 0 < at.get("C", 1) <= MOST_CLASSES and min(at["H"], at["W"]) > 4 and misfit < 0.4:
            found.append(End(name, layout, at.get("C", 1), dtype))
    return min(found, key=lambda end: end.channels not in KINDS, default=None)
