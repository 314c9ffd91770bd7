"""A graph's segments, and the effort that it has earned, in the cache on disk."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pixelops import limits
from pixelops.gl import texture
from pixelops.gl.programs import Source
from pixelops.gpu.execution import description
from pixelops.gpu.execution.resources import Resources
from pixelops.gpu.graph.node import Constant, Stored
from pixelops.gpu.kernels.taps import WinogradWeights
from pixelops.gpu.texels.layout import Block, Flat, Packed
from pixelops.model.graph import Graph
from pixelops.ops.core import views
from pixelops.ops.core.tables import Table
from pixelops.runtime import segments
from pixelops.support.effort import Effort
from pixelops.support.records import Codec, NotStorableError
from pixelops.support.tape import Guard, Slot, Tape
from pixelops.support.tensor import HostTensor

TYPES: list[type] = [Source, texture.Spec, WinogradWeights, Block, Flat, Packed, Constant, Stored, Table, Effort]
TYPES += [Guard, Slot, Tape, views.Reshape, views.Permute, views.Slice, views.Expand, views.Repeat, views.Pad]
TYPES += [views.Windows, segments.Passed, segments.Drawn, segments.Embedded, segments.Numbers, segments.Segment]
TYPES += [description.Weights, description.Room, description.Uniforms, description.WeightBlocks]
TYPES += [description.PlannedStep, description.Result, description.Description]
FORMATS = {format_.name: format_ for format_ in (texture.FLOAT32, texture.FLOAT16, texture.INT32, texture.BYTES)}


class StoredPlans:
    """`identity` gives text that only graphs with the same nodes and weights share. Without it nothing is kept."""

    def __init__(self, resources: Resources, graph: Graph, identity: Callable[[], str | None]) -> None:
        self._resources, self._graph, self._identity = resources, graph, identity

    @functools.cached_property
    def _prefix(self) -> str | None:
        return self._identity() if self._resources.disk.on else None

    @functools.cached_property
    def _codec(self) -> Codec:
        """Weights are stored as their place in the graph, not as their values."""
        graphs = [self._graph, *(graph for node in self._graph.all_nodes() for graph in node.subgraphs.values())]
        constants = {
            f"{number} {name}": x for number, graph in enumerate(graphs) for name, x in graph.constants.items()
        }
        return Codec(TYPES, FORMATS | {name: x.array for name, x in constants.items() if type(x) is HostTensor})

    def _key(self, key: str) -> str:
        allowed = [value for name, value in vars(limits).items() if name.isupper()]  # guards have these in them
        return f"{self._prefix} {self._resources.context.limits} {self._resources.half} {allowed} {key}"

    def read(self, key: str) -> Any:
        data = self._resources.disk.read(self._key(key)) if self._prefix else None
        return None if data is None else self._codec.loads(data)

    def write(self, key: str, record: Any) -> None:
        if self._prefix:
            with suppress(NotStorableError):
                self._resources.disk.write(self._key(key), self._codec.dumps(record))
