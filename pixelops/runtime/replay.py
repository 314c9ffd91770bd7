"""Runs a graph as a chain of segments, each traced once and then replayed at any size that its guards allow.

Between two segments, the node that could not be traced runs by itself, or the host reads the numbers that it needs.
"""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.gl.guest import Guest
from pixelops.gpu.execution.plan import Plan
from pixelops.gpu.graph.node import IndexCheck, Node
from pixelops.gpu.ops import GPUPixelOps
from pixelops.gpu.tensor import TRACE, WIDE, DeviceTensor, fits_shaders
from pixelops.gpu.texels.layout import Packed
from pixelops.model.graph import Graph
from pixelops.model.graph import Node as GraphNode
from pixelops.model.passes import drop_unused
from pixelops.ops.standard.sequences import varying
from pixelops.runtime.efforts import Efforts
from pixelops.runtime.job import Job
from pixelops.runtime.segments import Drawn, Openness, Parameter, Passed, Value, each, tensors_in
from pixelops.runtime.stored_plans import StoredPlans
from pixelops.runtime.tracing import Request, Tracer, kind_of, sizes_of
from pixelops.runtime.variants import Bound, Variants
from pixelops.support.collector import collector_paused
from pixelops.support.effort import PREPARED, USUAL, Effort
from pixelops.support.errors import DeviceMemoryError
from pixelops.support.lru import Lru
from pixelops.support.stages import Stages, run_through
from pixelops.support.tensor import HostTensor, Tensor

MOST_CHANNELS = 4  # in a feed whose open axes nobody has declared, a size up to this is taken to be fixed


def _signature(value: Value) -> Hashable:
    """It tells apart what `kind_of` and `sizes_of` do, and is quicker."""
    if isinstance(value, DeviceTensor) and isinstance(value.node.op.layout, Packed):
        return value.dtype, value.node.op
    if isinstance(value, Parameter):
        return value.shape, value.dtype, value.array.tobytes()
    if isinstance(value, Tensor):
        return value.shape, value.dtype, fits_shaders(value)
    return None if value is None else tuple(map(_signature, value))


class Replayer:
    """With `to_host`, the outputs are drawn in the form in which they are read back.

    `open_axes` says which sizes of each feed may change. `identity` lets plans be kept on disk: see `StoredPlans`.
    """

    def __init__(
        self,
        ops: GPUPixelOps,
        graph: Graph,
        outputs: Sequence[str],
        to_host: bool,
        open_axes: Mapping[str, tuple[bool, ...]] = {},
        identity: Callable[[], str | None] = lambda: None,
    ) -> None:
        self.ops, self.to_host, self._open_axes = ops, to_host, open_axes
        self.graph = graph if graph.outputs == tuple(outputs) else drop_unused(replace(graph, outputs=tuple(outputs)))
        self._tracer = Tracer(ops, self.graph, to_host)
        self._stored = StoredPlans(ops.engine.resources, self.graph, identity)
        self._variants: Lru[Variants] = Lru(64 + 2 * len(self.graph.nodes))
        self._bound: Lru[Bound] = Lru(64)
        with ops.engine.context.lock():
            ops.engine.context.memory.plans.update((self._variants, self._bound))
        self.traces = 0
        self._flat_feeds: set[str] = set()
        self._last_start = 0.0

    @functools.cached_property
    def efforts(self) -> Efforts:
        stored = self._stored
        efforts = Efforts(lambda *earned: stored.write("efforts", earned))
        efforts.usual, efforts.special = stored.read("efforts") or (efforts.usual, efforts.special)
        return efforts

    @functools.cached_property
    def _host(self) -> CPUOps:
        return CPUOps()

    def run(self, feeds: Mapping[str, Value]) -> list[Value]:
        with self.ops.engine.context:
            return run_through(self.stages(feeds))

    def expect(self, seconds: float) -> None:
        """Say that runs will take about this long in all, so that the first plan is worth as much compiling."""
        self.efforts.expect(seconds)

    def favour(self, feeds: Mapping[str, Value]) -> None:
        self.efforts.favour(_shapes(feeds))

    def start(self, feeds: Mapping[str, Value]) -> Job[list[Value]]:
        with self.ops.engine.context:
            feeds = self._realised(feeds)  # now: others may read these before the job has run
        return Job(self.ops, self.delivered(feeds))

    def prepare(self, feeds: Mapping[str, Value]) -> None:
        """Plan for many runs on inputs of these shapes, wherever those come from."""
        engine = self.ops.engine
        with engine.context:
            self.efforts.set(_shapes(feeds), PREPARED)
            for name, x in feeds.items():
                if isinstance(x, HostTensor) and self.ops.holds(x):
                    self._flat_feeds.add(name)
                    engine.rehearse_flattening(x.dtype)
        self.start(feeds).result()  # as a job, which learns how long each step takes
        if not self.ops.software:
            engine.pace.wake(lambda: self._run_and_wait(feeds))
            self.start(feeds).result()

    def plans(self, feeds: Mapping[str, Value]) -> list[Plan]:
        plans: list[Plan] = []
        with self.ops.engine.context:
            run_through(self.stages(feeds, plans))
        return plans

    def delivered(self, feeds: Mapping[str, Value]) -> Stages[list[Value]]:
        """`stages`, and in a job the reading back that `to_host` leads to."""
        results = yield from self.stages(feeds)
        if self.to_host:
            yield from self.ops.engine.fetch(self._on_device(results))
        return results

    def stages(self, feeds: Mapping[str, Value], plans: list[Plan] | None = None) -> Stages[list[Value]]:
        """The context must be current while they run. The `plans` that run are added to that list."""
        if trace := TRACE.get():  # the caller is being traced, so this graph becomes part of its plan
            values = dict(feeds)
            self._tracer.inline(values, trace)
            return self._results(values)
        engine, efforts, plans = self.ops.engine, self.efforts, [] if plans is None else plans
        engine.check_open()
        # A game would rather wait at its first frame than at some later one.
        in_game = engine.backlog is not None or isinstance(engine.context, Guest)
        efforts.expect(USUAL.seconds * in_game)
        shapes, traces, start = _shapes(feeds), self.traces, time.perf_counter()
        effort, feeds = efforts.of(shapes, may_plan=not in_game), self._realised(feeds)
        try:
            results = yield from self._chain(feeds, (effort, shapes) if effort.fixed else (effort,), plans)
        except DeviceMemoryError:
            if effort.fixed or not any(plan.loaded.description.tape.inputs for plan in plans):
                raise
            effort = effort._replace(fixed=True)  # textures that are arranged for other sizes may take more room
            results = yield from self._chain(feeds, (effort, shapes), plans)
            efforts.set(shapes, effort)
        if traces == self.traces and not effort.fixed:
            # The GPU may still be at it, but not for longer than between runs.
            drawing = min(sum(plan.seconds for plan in plans if plan.steps), start - self._last_start)
            efforts.count(shapes, max(time.perf_counter() - start, drawing))
        self._last_start = start
        return results

    def _chain(self, feeds: Mapping[str, Value], root: tuple[Any, ...], plans: list[Plan]) -> Stages[list[Value]]:
        last_read, nodes = self._tracer.last_read, self.graph.nodes
        values = {name: feeds[name] for name in sorted(feeds) if name in last_read}
        new, previous, count = values, None, 0
        while True:
            key = previous or root, *new, *map(_signature, new.values())
            bound = self._bound.get(key, functools.partial(self._bind, root, previous, values, new))
            count += 1
            self._bound.capacity = max(self._bound.capacity, 64 * count if count < 4 else 8 * count + 256)
            plans.append(bound.plan)
            segment, values = bound.segment, self._replay(bound, values)
            if segment.stop == len(nodes):
                return self._results(values)
            if name := segment.parameter:
                yield from self._fetch([values[name]])
                new = {name: Parameter(np.array(values[name].array))}
            else:
                node = nodes[segment.stop]
                results = yield from self._run_alone(node, self._tracer.scope(values))
                new = {name: varying(y) for name, y in zip(node.outputs, results, strict=False) if name in last_read}
                self.ops.engine.realise(self._on_device(list(new.values())))
            values.update(new)
            previous = bound

    def _bind(
        self, root: tuple[Any, ...], previous: Bound | None, values: dict[str, Value], new: dict[str, Value]
    ) -> Bound:
        before = previous.segment if previous else None
        key = repr((before.name if before else root, {name: each(value, kind_of) for name, value in values.items()}))
        variants = self._variants.get(key, lambda: Variants(self.ops.engine.resources, self._stored, key))
        if bound := variants.find([size for x in tensors_in(list(values.values())) for size in sizes_of(x)]):
            return bound
        effort: Effort = root[0]
        if before is None:
            request = Request(values, {} if effort.fixed else self._open_feeds(values), 0, "", effort)
        else:  # what a node gives is taken to be of a fixed size until there is reason to doubt it
            opens = bool(variants or before.plan.tape.inputs or (before.parameter and not effort.fixed))
            masks = {name: [(opens,) * len(sizes_of(x)) for x in tensors_in(value)] for name, value in new.items()}
            request = Request(
                values, before.open | masks, before.stop + (not before.parameter), before.parameter, effort
            )
        self.traces += 1
        with collector_paused():
            return variants.add(*self._tracer.trace(request))

    def _open_feeds(self, feeds: dict[str, Value]) -> Openness:
        def mask(name: str, x: Tensor) -> tuple[bool, ...]:
            declared = self._open_axes.get(name, ())
            return declared if len(declared) == x.ndim else tuple(size > MOST_CHANNELS for size in x.shape)

        return {name: [mask(name, x) for x in tensors_in(value)] for name, value in feeds.items()}

    def _realised(self, feeds: Mapping[str, Value]) -> dict[str, Value]:
        """Feeds that were prepared as arrays are brought to an array's layout, so that the same plans serve."""
        engine, feeds = self.ops.engine, {name: varying(value) for name, value in feeds.items()}
        if nodes := self._on_device(list(feeds.values())):
            engine.realise(nodes)
            if self._flat_feeds and self.efforts.special.get(_shapes(feeds)) == PREPARED:
                feeds |= {name: each(feeds[name], self._flat) for name in self._flat_feeds & feeds.keys()}
        return feeds

    def _flat(self, x: Tensor) -> Tensor:
        if isinstance(x, DeviceTensor) and isinstance(x.node.op.layout, Packed):
            return DeviceTensor(self.ops.engine, self.ops.engine.flattened(x.node))
        return x

    def _run_and_wait(self, feeds: Mapping[str, Value]) -> None:
        self.run(feeds)
        self.ops.finish()

    def _fetch(self, values: list[Value]) -> Stages[None]:
        yield from self.ops.engine.fetch(self._on_device(values))
        yield None

    def _run_alone(self, node: GraphNode, scope: Mapping[str, Value]) -> Stages[Sequence[Value]]:
        inputs = [scope[name] for name in node.inputs if name]
        yield from self._fetch(inputs)
        # Work on indices that needs the host at all stays there: its other steps would each be planned for this size.
        indices = not node.subgraphs and all(x.dtype in WIDE for x in tensors_in(inputs))
        return node.run(self._host if indices else self.ops, scope)

    def _results(self, values: Mapping[str, Value]) -> list[Value]:
        return [values[name] if name in values else self.graph.constants[name] for name in self.graph.outputs]

    def _on_device(self, values: list[Value]) -> list[Node]:
        return [self.ops.node_of(x) for x in tensors_in(values) if x.device_type == "gpu"]

    def _replay(self, bound: Bound, values: dict[str, Value]) -> dict[str, Value]:
        engine, results = self.ops.engine, bound.plan.results
        given = list(tensors_in(list(values.values())))
        read = [given[source] if isinstance(source, int) else source for source in bound.inputs]
        sources = [
            x.node.source if isinstance(x, DeviceTensor) else x.array if isinstance(x, Tensor) else x for x in read
        ]
        leases = engine.run(bound.plan, sources) if results else {}
        inherited = tuple(check for x in read if isinstance(x, DeviceTensor) for check in x.node.checks)
        nodes: dict[int, Node] = {}

        def node_at(number: int, dtype: np.dtype) -> Node:
            if number not in nodes:
                stored, texture = results[number]
                nodes[number] = Node(stored, (), stored.layout.shape, dtype)
                nodes[number].source = leases[texture]
            return nodes[number]

        def fill(entry: Passed | Drawn | Tensor) -> Tensor:
            if isinstance(entry, Drawn):
                node = node_at(entry.result, entry.dtype)
                own = tuple(IndexCheck(node_at(number, np.dtype(np.int32)), size) for number, size in entry.checks)
                node.checks = tuple(dict.fromkeys(inherited + own))
                return DeviceTensor(engine, node)
            return given[entry.number] if isinstance(entry, Passed) else entry

        return {name: each(entry, fill) for name, entry in bound.values.items()}


def _shapes(feeds: Mapping[str, Value]) -> Hashable:
    return tuple((name, *(x.shape for x in tensors_in(feeds[name]))) for name in sorted(feeds))


class _Call(GraphNode):
    def run(self, ops: Any, values: Mapping[str, Value]) -> Sequence[Value]:
        return [run_through(self.compute(values["x"]))]


class FunctionReplayer(Replayer):
    """Traces the stages of a pure function of one tensor, with the graphs that they run, into a single plan.

    Its feed is named "x". If they need values, they are run each time.
    """

    def __init__(self, ops: GPUPixelOps, function: Callable[[Tensor], Stages[Tensor]], to_host: bool) -> None:
        call = _Call("", "", ("x",), ("y",), function)
        super().__init__(ops, Graph(call.inputs, (call,), call.outputs, {}), call.outputs, to_host)

    def _run_alone(self, node: GraphNode, scope: Mapping[str, Value]) -> Stages[Sequence[Value]]:
        return [(yield from node.compute(scope["x"]))]
