"""Runs a graph with the conversions at both ends, so that a picture costs one upload, one plan and one read."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.recipes.nodes import function_node
from pixelops.filters.recipes.quantization import Tables
from pixelops.filters.tiling.rasters import Raster, as_tensor, to_nchw, to_pixels
from pixelops.model.graph import Graph
from pixelops.model.passes import drop_unused
from pixelops.runtime.session import runner_for
from pixelops.support.errors import ModelError
from pixelops.support.stages import Stages
from pixelops.support.tensor import Tensor

PICTURE, RESULT, LARGEST = "\0picture", "\0result", "\0largest"  # what the graph takes, gives, and may give
SOURCE, TARGET = "\0source", "\0target"


def band_pixels(budget: float) -> float:
    """About how many of a picture's pixels a transform may hold in main memory, beside so many bytes on the device."""
    return budget / 32


@dataclass
class Run:
    """What the transforms of one call share."""

    budget: float  # bytes of the device's memory
    most: float = 0  # what they may grow to, for a model that needs it
    tile: int | None = None
    between: np.dtype | None = None  # of pictures that wait in main memory; None keeps them on the device
    checking: bool = False
    preparing: bool = False
    pausing: bool = False  # the caller holds the context, and may stop between stages as a job does
    expected: float = 0  # seconds of such work to come, which says how much compiling is worth
    sharp_alpha: bool = False  # an upscaler enlarges alpha too
    mask: np.ndarray | None = None
    sides: Mapping[int, Tensor] = field(default_factory=dict)  # what textures held at the call, by their input's `id`
    quantization: Tables | None = None
    remembered: Mapping[Hashable, Any] = field(default_factory=dict)  # what the frame before left for this one
    kept: dict[Hashable, Any] = field(default_factory=dict)  # what this one leaves for the next
    report: Callable[[float], None] = lambda work: None
    _largest: list[tuple[str, Tensor]] = field(default_factory=list)

    def watch(self, name: str, largest: Tensor) -> None:
        self._largest.append((name, largest))

    def check(self) -> None:
        """Clipping would hide NaN and infinity as black or white pixels."""
        while self._largest:
            name, largest = self._largest.pop()
            if not np.isfinite(largest.array).all():
                raise ModelError(f"{name} gives NaN or infinity for this picture. If the precision is fp16, try fp32.")


class PictureRunner:
    """Runs `before`, `graph` and `after`, which also gets the picture itself. `name` is for errors.

    `identity` gives text that only equal runners share, so that plans can be kept on disk.
    """

    def __init__(
        self,
        ops: CPUOps,
        graph: Graph | None = None,
        before: Callable[[CPUOps, Tensor], Tensor] = lambda ops, nchw: nchw,
        after: Callable[[CPUOps, Tensor, Tensor], Tensor] = lambda ops, result, nchw: result,
        name: str = "",
        identity: Callable[[], str | None] = lambda: None,
    ) -> None:
        self._ops, self._name, self._before, self._after = ops, name, before, after
        self._graph = graph or Graph((PICTURE,), (), (PICTURE,), {})
        self._identity = identity
        self._runners: dict[object, Any] = {}

    def stages(
        self, picture: Raster, dtype: np.dtype | None, run: Run, feeds: Mapping[str, Any] = {}
    ) -> Stages[Raster]:
        """Pixels of `dtype`, or NCHW on the device if that is None."""
        (result,) = yield from self.start(picture, dtype, run, feeds)
        return self.finish(result, dtype, run)

    def start(
        self, picture: Raster, dtype: np.dtype | None, run: Run, feeds: Mapping[str, Any], *more: str
    ) -> Stages[list[Tensor]]:
        """The result and `more` values, which a GPU may still be drawing."""
        checking = run.checking and LARGEST in self._graph.outputs
        values = yield from self.values((TARGET, *more, *[LARGEST] * checking), picture, run, feeds, dtype)
        if checking:
            run.watch(self._name, values.pop())
        return values

    @staticmethod
    def finish(result: Tensor, dtype: np.dtype | None, run: Run) -> Raster:
        if dtype is None:
            return result
        pixels = result.numpy().astype(dtype, copy=False)
        run.check()
        return pixels

    def values(
        self,
        names: tuple[str, ...],
        picture: Raster,
        run: Run,
        feeds: Mapping[str, Any],
        dtype: np.dtype | None = None,
    ) -> Stages[list[Any]]:
        if (names, dtype) not in self._runners:
            self._runners[names, dtype] = self._runner(names, dtype)
        runner, feeds = self._runners[names, dtype], {SOURCE: as_tensor(picture), **feeds}
        runner.expect(run.expected)
        if run.preparing:
            runner.prepare(feeds)
        return (yield from runner.stages(feeds)) if run.pausing else runner.run(feeds)

    def _runner(self, names: tuple[str, ...], dtype: np.dtype | None) -> Any:
        def enter(ops: CPUOps, source: Tensor) -> Tensor:
            return self._before(ops, to_nchw(ops, source))

        def leave(ops: CPUOps, result: Tensor, source: Tensor) -> Tensor:
            result = self._after(ops, result, source)
            return result if dtype is None else to_pixels(ops, result, dtype)

        ends = function_node(enter, [SOURCE], PICTURE), function_node(leave, [self._graph.outputs[0], SOURCE], TARGET)
        graph = drop_unused(replace(self._graph, nodes=(ends[0], *self._graph.nodes, ends[1]), outputs=names))

        def identity() -> str | None:
            return (own := self._identity()) and repr((own, names, dtype))

        return runner_for(self._ops, graph, names, dtype is not None or TARGET not in names, identity=identity)
