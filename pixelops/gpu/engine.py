"""Runs pending nodes, and carries tensors to and from the GPU."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from pixelops.gl.context import CLOSED
from pixelops.gl.objects import Fence
from pixelops.gl.texture import FLOAT16, FLOAT32, INT32, Texture
from pixelops.gpu.execution.backlog import Backlog
from pixelops.gpu.execution.flattening import Flattener
from pixelops.gpu.execution.plan import Plan, RunStep, Step, spec_of
from pixelops.gpu.execution.pool import Lease, TexturePool
from pixelops.gpu.execution.resources import Resources
from pixelops.gpu.graph.node import TRANSFER, IndexCheck, Node, Stored, copy_node, in_order
from pixelops.gpu.planning.best_plan import best_plan
from pixelops.gpu.planning.planner import flat
from pixelops.gpu.texels.layout import Block, Flat, Packed
from pixelops.support.effort import USUAL, Effort
from pixelops.support.errors import DeviceError, InputError
from pixelops.support.lru import Lru
from pixelops.support.stages import Stages
from pixelops.support.symbols import Symbols
from pixelops.support.tensor import Shape, is_float

LARGEST_FLATTENED = 2**20  # elements. A larger tensor is worth a plan of its own to read back.


class Engine:
    def __init__(self, pool: TexturePool, half: bool) -> None:
        self.pool, self.context = pool, pool.context
        self.resources = Resources(self.context, half)
        self.plans: Lru[Plan] = Lru(256)
        with self.context.lock():
            self.context.memory.plans.add(self.plans)
        self.pace, self.flattener = self.resources.pace, Flattener(self.resources)
        self.closed = False  # though others may still use the context
        self.draws = 0
        self.run_step: RunStep = Step.run  # a profiler wraps it
        self.backlog: Backlog | None = None  # while a job has its turn

    def check_open(self) -> None:
        if self.closed:
            raise DeviceError(CLOSED)

    def input(self, shape: Shape, dtype: np.dtype, array: np.ndarray | None = None) -> Node:
        """A tensor that arrives from the host."""
        node = Node(flat(shape, dtype, self.context.limits.texture_side), (), shape, dtype)
        node.source = array
        return node

    def upload(self, array: np.ndarray) -> Node:
        self.check_open()
        node = self.input(array.shape, array.dtype)
        spec = spec_of(node.op)
        with self.context:
            node.source = self.pool.lease(spec)
            node.source.texture.write(array, spec.width)
        return node

    def plan(self, outputs: Sequence[Node], effort: Effort, symbols: Symbols) -> Plan:
        return best_plan(self.resources, self.pool, in_order(outputs), outputs, (), effort, symbols)

    def run(self, plan: Plan, sources: Sequence[Lease | np.ndarray]) -> dict[int, Lease]:
        with self.context:
            # A profiler wants whole steps.
            if self.backlog is None and (self.run_step is not Step.run or self.pace.is_brief(plan)):
                self.pace.count(plan)
                return plan.run(self.pool, sources, self.draw)
            textures, leases = plan.bind(self.pool, sources)
            if self.backlog is None:
                self.pace.run(plan.steps, textures, self.draw)
            else:
                self.backlog.add(plan.steps, textures, (sources, leases))
            return plan.kept(leases)

    def draw(self, step: Step, textures: Sequence[Texture], in_a_row: bool = False) -> None:
        self.run_step(step, textures, in_a_row)
        self.draws += len(step.passes)

    def new_backlog(self) -> Backlog:
        return Backlog(self.context, self.pace, self.draw)

    @contextmanager
    def collecting(self, backlog: Backlog) -> Iterator[None]:
        """A job's turn in one frame. Until it ends, steps are added to its backlog in place of being run."""
        with self.context:
            self.check_open()
            self.catch_up()
            outer, self.backlog = self.backlog, backlog
            backlog.new_frame()
            try:
                yield
            finally:
                self.backlog = outer
                self.pace.submit()

    def catch_up(self) -> None:
        """Issue all that the current job has held back: something needs its results at once."""
        if self.backlog is not None:
            self.backlog.catch_up()

    def realise(self, nodes: Iterable[Node]) -> None:
        """Draw `nodes`. Others that get a texture on the way keep it, if a Tensor still refers to them."""
        with self.context:
            outputs = dict.fromkeys(node for node in nodes if node.inputs)
            if not outputs:
                return
            order = in_order(outputs)
            places = {node: place for place, node in enumerate(order)}
            wanted = {node: None for node in order if node.owner and node.owner() is not None and node not in outputs}
            key = tuple(
                (n.op, n.shape, n.dtype, n in outputs, n in wanted, *[places[x] for x in n.inputs]) for n in order
            )
            asked = [node for node in order if node in outputs]
            plan = self.plans.get(key, lambda: best_plan(self.resources, self.pool, order, asked, wanted, USUAL))
            leases = self.run(plan, [node.source for node in order if isinstance(node.op, Stored)])
            self.context.check("running the model")  # before a tensor keeps what a failed draw left
            asked += wanted
            for number, result in plan.results.items():
                asked[number].store(result.stored, leases[result.texture])

    def read(self, node: Node) -> np.ndarray:
        self.check_open()
        with self.context:
            self.verify(node.checks)
            node.checks = ()
            if not node.inputs and node.source.fetched is not None:
                values, node.source.fetched = node.source.fetched, None
            else:
                copy = self._flat_copy(node)
                self.catch_up()
                values = copy.source.texture.read(*copy.op.layout.extent[:2])
                self.pool.witness.vouch_for(values)
        with np.errstate(over="ignore"):
            return values[: node.size].reshape(node.shape).astype(node.dtype, copy=False)

    def fetch(self, nodes: Sequence[Node]) -> Stages[None]:
        """In a job, bring values to the host through pixel buffers, so that the next `read` of each does not wait."""
        if self.backlog is None or not nodes:
            return
        nodes = list(dict.fromkeys([*nodes, *(check.largest for node in nodes for check in node.checks)]))
        copies = [self._flat_copy(node) for node in nodes]
        yield None
        transfers = []
        for copy in copies:
            texture, size = copy.source.texture, copy.op.layout.extent[:2]
            values = texture.room_for(*size)
            buffer = self.context.gl.buffer(reserve=values.nbytes, dynamic=True)
            texture.copy_to(buffer, *size)
            transfers.append((buffer, values))
        yield Fence(self.context)
        self.context.check("reading results")
        if self.context.was_reset():
            self.context.lose()
        for node, (buffer, values) in zip(nodes, transfers, strict=True):
            buffer.read_into(values)
            node.source.fetched = values

    def flattened(self, node: Node) -> Node:
        """A stored tensor in the flat layout, by one program that serves every layout and size."""
        copy = self.input(node.shape, node.dtype)
        self.catch_up()
        copy.source, copy.checks = self.pool.lease(spec_of(copy.op)), node.checks
        self.flattener.draw(node, copy)
        self.draws += 1
        return copy

    def rehearse_flattening(self, dtype: np.dtype) -> None:
        """Compile what `flattened` needs for this dtype."""
        for format_ in (FLOAT32, FLOAT16)[: 1 + self.resources.half] if is_float(dtype) else [INT32]:
            node = Node(Stored(Packed((1,), 0, Block()), format_), (), (1,), dtype)
            node.source = self.pool.lease(spec_of(node.op))
            self.flattened(node)

    def _flat_copy(self, node: Node) -> Node:
        if not node.inputs and isinstance(node.op.layout, Flat):
            return node
        if not node.inputs and node.size <= LARGEST_FLATTENED:
            return self.flattened(node)
        copy = copy_node(node, None, TRANSFER)
        self.realise([copy])
        if node.inputs:  # it was fused into the copy: keep that, so that the values can never differ
            node.store(copy.op, copy.source)
        return copy

    def verify(self, checks: Sequence[IndexCheck]) -> None:
        for largest, size in checks:
            found = self.read(largest)
            largest.source.fetched = found.ravel()  # every result of the run asks again
            if found.item() >= size:
                raise InputError(f"An index given to a Gather is out of range for an axis of size {size}.")
