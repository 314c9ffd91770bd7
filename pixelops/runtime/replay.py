"""Traces a graph into plans once for each input signature, and replays them.

Tracing runs the operators on stand-ins. A node that needs real values (an inherited operator, a shape or a branch
that depends on data) ends one segment: it runs afresh each time, and the signature of its results picks the next.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pixelops.gpu.layout import Packed
from pixelops.gpu.node import TRANSFER, IndexCheck, Node, Stored, copy_node, in_order
from pixelops.gpu.ops import GPUPixelOps
from pixelops.gpu.plan import Plan
from pixelops.gpu.tensor import TRACE, DeviceTensor, NeedsValues, Opaque, Trace, fits_shaders
from pixelops.model.graph import Graph
from pixelops.model.graph import Node as GraphNode
from pixelops.runtime.job import Job
from pixelops.support.horizon import HORIZON, PREPARED, expecting
from pixelops.support.lru import Lru
from pixelops.support.stages import Stages, complete, resumable, run_through
from pixelops.support.tensor import Tensor, constant

Value = Any  # a Tensor, a list of values, or None

NODES_PER_OPERATOR = 2_000


def _each(value: Value, change: Callable[[Any], Any]) -> Value:
    if isinstance(value, list):
        return [_each(item, change) for item in value]
    return None if value is None else change(value)


def _tensors(value: Value) -> Iterator[Tensor]:
    if isinstance(value, list):
        for item in value:
            yield from _tensors(item)
    elif value is not None:
        yield value


def _signature(value: Value) -> Hashable:
    """An array and its upload are alike: both are flat."""
    if isinstance(value, DeviceTensor) and (isinstance(value.node.op.layout, Packed) or value.node.wide):
        return value.shape, value.dtype, value.node.op, value.node.wide
    if isinstance(value, Tensor):
        return value.shape, value.dtype, fits_shaders(value)
    return None if value is None else tuple(map(_signature, value))


class Passed(NamedTuple):
    """A value that a segment leaves as it was: which of the tensors that it was given."""

    number: int


class Drawn(NamedTuple):
    place: int  # in the plan's results
    dtype: np.dtype
    checks: tuple[tuple[int, int], ...]  # the place of each largest index, and its limit


@dataclass(eq=False)
class Segment:
    plan: Plan
    inputs: list[int]  # the tensors that the plan reads, among those given
    values: dict[str, Value]  # all that is needed later, with a Passed, a Drawn or a constant for each tensor
    stop: int  # the node to run next


class Replayer:
    """With `to_host`, the outputs are drawn in the form in which they are read back."""

    def __init__(self, ops: GPUPixelOps, graph: Graph, output_names: Sequence[str], to_host: bool) -> None:
        self.ops, self.graph, self.outputs, self.to_host = ops, graph, list(output_names), to_host
        needed, nodes = set(self.outputs), []
        for node in reversed(graph.nodes):
            if needed.intersection(node.outputs):
                needed.update(node.reads)
                nodes.append(node)
        self._nodes = nodes[::-1]
        self._last_read = {name: number for number, node in enumerate(self._nodes) for name in node.reads}
        self._last_read.update(dict.fromkeys(self.outputs, len(nodes)))
        self._segments: Lru[Segment] = Lru(64 + 2 * len(nodes))
        self._prepared: Lru[bool] = Lru(256)
        with ops.engine.context.lock():
            ops.engine.context.memory.plans.add(self._segments)
        self.traces = 0

    def run(self, feeds: Mapping[str, Value]) -> list[Value]:
        if TRACE.get():  # the caller is being traced, so this graph becomes part of its plan
            values = dict(feeds)
            if self._record(values, 0) < len(self._nodes):
                raise NeedsValues
            return self._results(values)
        with self.ops.engine.context:
            return complete(self.stages(feeds))

    def start(self, feeds: Mapping[str, Value]) -> Job[list[Value]]:
        self._realise(feeds)  # now: others may read these before the job has run
        return Job(self.ops, self.delivered(feeds))

    def prepare(self, feeds: Mapping[str, Value]) -> None:
        """Plan for many runs on inputs like these, whether they come as arrays or from `ops.tensor`."""
        self._prepared.get(self._shapes(feeds), lambda: True)
        self.start(feeds).result()  # as a job, which learns how long each step takes
        if not self.ops.software:
            self.ops.engine.pace.wake(lambda: self._run_and_wait(feeds))
            self.start(feeds).result()

    def plans(self, feeds: Mapping[str, Value]) -> list[Plan]:
        plans: list[Plan] = []
        with self.ops.engine.context:
            run_through(self.stages(feeds, plans.append))
        return plans

    @staticmethod
    def _shapes(feeds: Mapping[str, Value]) -> Hashable:
        return frozenset((name, *(x.shape for x in _tensors(value))) for name, value in feeds.items())

    def stages(self, feeds: Mapping[str, Value], note: Callable[[Plan], object] = id) -> Stages[list[Value]]:
        """The context must be current while they run."""
        self.ops.engine.check_open()
        prepared = bool(self._prepared) and self._shapes(feeds) in self._prepared
        values = {name: feeds[name] for name in sorted(feeds) if name in self._last_read}
        new, start = values, 0
        previous: Hashable = prepared
        while True:
            self._realise(new)
            key = previous, *new, *map(_signature, new.values())
            segment = self._segments.get(key, lambda: self._trace(values, start, prepared))  # noqa: B023
            note(segment.plan)
            values = self._replay(segment, values)
            if segment.stop == len(self._nodes):
                return self._results(values)
            node = self._nodes[segment.stop]
            results = yield from self._run_alone(node, self._scope(values))
            new = {name: value for name, value in zip(node.outputs, results, strict=False) if name in self._last_read}
            values.update(new)
            previous, start = segment, segment.stop + 1

    def delivered(self, feeds: Mapping[str, Value]) -> Stages[list[Value]]:
        """`stages`, and in a job the reading back that `to_host` leads to."""
        results = yield from self.stages(feeds)
        if self.to_host:
            yield from self.ops.engine.fetch(self._on_device(results))
        return results

    def _run_and_wait(self, feeds: Mapping[str, Value]) -> None:
        self.run(feeds)
        self.ops.finish()

    def _scope(self, values: dict[str, Value]) -> Mapping[str, Value]:
        return ChainMap(values, self.graph.constants)  # type: ignore[arg-type]  # only `values` is written to

    def _run_alone(self, node: GraphNode, scope: Mapping[str, Value]) -> Stages[Sequence[Value]]:
        yield from self.ops.engine.fetch(self._on_device([scope[name] for name in node.inputs if name]))
        yield None
        return node.run(self.ops, scope)

    def _results(self, values: Mapping[str, Value]) -> list[Value]:
        return [values[name] if name in values else self.graph.constants[name] for name in self.outputs]

    def _on_device(self, values: list[Value]) -> list[Node]:
        return [self.ops.node_of(x) for x in _tensors(values) if x.device_type == "gpu"]

    def _realise(self, values: Mapping[str, Value]) -> None:
        self.ops.engine.realise(self._on_device(list(values.values())))

    def _replay(self, segment: Segment, values: dict[str, Value]) -> dict[str, Value]:
        engine, results = self.ops.engine, segment.plan.results
        given = list(_tensors(list(values.values())))
        read = [given[number] for number in segment.inputs]
        sources = [x.node.source if isinstance(x, DeviceTensor) else x.array for x in read]
        leases = engine.run(segment.plan, sources) if results else {}
        inherited = tuple(check for x in read if isinstance(x, DeviceTensor) for check in x.node.checks)
        nodes: dict[int, Node] = {}

        def node_at(place: int, dtype: np.dtype) -> Node:
            if place not in nodes:
                stored, texture, wide = results[place]
                node = nodes[place] = Node(stored, (), stored.layout.shape, dtype)
                node.source, node.wide = leases[texture], wide
            return nodes[place]

        def fill(entry: Passed | Drawn | Tensor) -> Tensor:
            if isinstance(entry, Drawn):
                node = node_at(entry.place, entry.dtype)
                own = tuple(IndexCheck(node_at(place, np.dtype(np.int32)), size) for place, size in entry.checks)
                node.checks = tuple(dict.fromkeys(inherited + own))
                return DeviceTensor(engine, node)
            return given[entry.number] if isinstance(entry, Passed) else entry

        return {name: _each(entry, fill) for name, entry in segment.values.items()}

    def _trace(self, given: dict[str, Value], start: int, prepared: bool) -> Segment:
        self.traces += 1
        numbers: dict[Tensor, int] = {}

        def stand_in(x: Tensor) -> Tensor:
            made = self._stand_in(x)
            numbers[made] = len(numbers)
            return made

        values = {name: _each(value, stand_in) for name, value in given.items()}
        with expecting(PREPARED if prepared else HORIZON.get()):
            stop = self._record(values, start)
        live = {name: value for name, value in values.items() if self._last_read.get(name, -1) >= stop}
        return self._plan(live, numbers, stop, prepared)

    def _stand_in(self, x: Tensor) -> Tensor:
        if not x.size:
            return constant(np.empty(x.shape, x.dtype))
        if not self.ops.holds(x):
            return Opaque(x.shape, x.dtype)
        node = self.ops.engine.input(x.shape, x.dtype)
        if isinstance(x, DeviceTensor):
            node.store(x.node.op, None)
            node.wide = x.node.wide
        return DeviceTensor(self.ops.engine, node)

    def _record(self, values: dict[str, Value], start: int) -> int:
        """Run nodes on stand-ins until one cannot be, and give its number."""
        trace = Trace()
        token = TRACE.set(trace)
        scope = self._scope(values)
        number = start
        try:
            for node in self._nodes[start:]:
                trace.budget = NODES_PER_OPERATOR
                values.update(zip(node.outputs, node.run(self.ops, scope), strict=False))
                number += 1
        except NeedsValues:
            pass
        finally:
            TRACE.reset(token)
        return number

    def _plan(self, live: dict[str, Value], numbers: dict[Tensor, int], stop: int, prepared: bool) -> Segment:
        engine = self.ops.engine
        drawn = [x for x in _tensors(list(live.values())) if isinstance(x, DeviceTensor) and x not in numbers]
        last = self.to_host and stop == len(self._nodes)
        roots = {x: copy_node(x.node, None, TRANSFER) if last else x.node for x in drawn}
        checks = {check.largest: copy_node(check.largest, None, TRANSFER) for x in drawn for check in x.node.checks}
        outputs = dict.fromkeys([*roots.values(), *checks.values()])
        order = in_order(outputs)
        places = {node: place for place, node in enumerate(order)}
        sources = {x.node: number for x, number in numbers.items() if isinstance(x, DeviceTensor)}

        def entry(x: Tensor) -> Passed | Drawn | Tensor:
            if isinstance(x, DeviceTensor) and x in roots:
                limits = tuple((places[checks[largest]], size) for largest, size in x.node.checks)
                return Drawn(places[roots[x]], x.dtype, limits)
            return Passed(numbers[x]) if x in numbers else x

        plan = engine.plan(order, outputs, prepared=prepared)
        inputs = [sources[node] for node in order if isinstance(node.op, Stored)]
        return Segment(plan, inputs, {name: _each(value, entry) for name, value in live.items()}, stop)


class _Call(GraphNode):
    def run(self, ops: Any, values: Mapping[str, Value]) -> Sequence[Value]:
        return [self.compute(values["x"])]


class FunctionReplayer(Replayer):
    """Traces a pure function of one tensor, with the sessions that it runs, into a single plan.

    Its feed is named "x". If it needs values, it is called each time.
    """

    def __init__(self, ops: GPUPixelOps, function: Callable[[Tensor], Tensor], to_host: bool) -> None:
        call = _Call("", "", ("x",), ("y",), function)
        super().__init__(ops, Graph(call.inputs, (call,), call.outputs, {}), call.outputs, to_host)

    def _run_alone(self, node: GraphNode, scope: Mapping[str, Value]) -> Stages[Sequence[Value]]:
        if self.ops.engine.backlog is None:
            return node.run(self.ops, scope)
        return (yield from resumable(lambda: node.run(self.ops, scope)))
