"""Runs pending nodes, and carries tensors to and from the GPU."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from pixelops.errors import InputError
from pixelops.gl.texture import Texture
from pixelops.gpu.layout import Flat
from pixelops.gpu.lowering import layer_of
from pixelops.gpu.node import TRANSFER, Conv, IndexCheck, Node, Stored, copy_node, in_order
from pixelops.gpu.plan import Plan, Step, spec_of
from pixelops.gpu.planner import flat, make_plan
from pixelops.gpu.pool import Lease, TexturePool
from pixelops.gpu.resources import Resources
from pixelops.gpu.trials import time_kernel
from pixelops.lru import Lru
from pixelops.tensor import Shape

# For how many seconds in all a plan is expected to run, which says how much compiling it is worth.
HORIZON = 4
PREPARED_HORIZON = 300


class Engine:
    def __init__(self, pool: TexturePool, half: bool) -> None:
        self.pool, self.context = pool, pool.context
        self.resources = Resources(self.context, half)
        self.plans: Lru[Plan] = Lru(256)
        self.draws = 0
        self.run_step: Callable[[Step, Sequence[Texture]], None] = Step.run  # a profiler wraps it

    def input(self, shape: Shape, dtype: np.dtype, array: np.ndarray | None = None) -> Node:
        """A tensor that arrives from the host."""
        node = Node(flat(shape, dtype, self.context.limits.texture_side), (), shape, dtype)
        node.source = array
        return node

    def upload(self, array: np.ndarray) -> Node:
        node = self.input(array.shape, array.dtype)
        spec = spec_of(node.op)
        with self.context:
            node.source = Lease(self.pool, *self.pool.acquire([spec]))
            node.source.texture.write(array, spec.width)
        return node

    def plan(
        self, order: Sequence[Node], outputs: Collection[Node], wanted: Collection[Node] = (), *, prepared: bool = False
    ) -> Plan:
        """A `prepared` plan is for many runs: the best candidates for its large layers are timed."""
        convs = [node for node in order if isinstance(node.op, Conv)]
        layers, library = [layer_of(node) for node in convs], self.resources.library
        if prepared:
            kernels = library.choose(
                layers, PREPARED_HORIZON, functools.partial(time_kernel, self.resources, self.pool)
            )
        else:
            kernels = library.choose(layers, HORIZON)
        return make_plan(self.resources, order, outputs, wanted, dict(zip(convs, kernels, strict=True)))

    def run(self, plan: Plan, sources: Sequence[Lease | np.ndarray]) -> dict[int, Lease]:
        with self.context:
            leases = plan.run(self.pool, sources, self.run_step)
            self.draws += plan.draws
        return leases

    def realise(self, nodes: Iterable[Node]) -> None:
        """Draw `nodes`. Others that get a texture on the way keep it, if a Tensor still refers to them."""
        with self.context:
            outputs = dict.fromkeys(node for node in nodes if node.inputs)
            if not outputs:
                return
            order = in_order(outputs)
            places = {node: place for place, node in enumerate(order)}
            wanted = {node for node in order if node.owner and node.owner() is not None}
            key = tuple(
                (n.op, n.shape, n.dtype, n.wide, n in outputs, n in wanted, *[places[x] for x in n.inputs])
                for n in order
            )
            plan = self.plans.get(key, lambda: self.plan(order, outputs, wanted))
            leases = self.run(plan, [node.source for node in order if isinstance(node.op, Stored)])
        for place, result in plan.results.items():
            order[place].store(result.stored, leases[result.texture])

    def read(self, node: Node) -> np.ndarray:
        with self.context:
            self.verify(node.checks)
            node.checks = ()
            copy = node
            if node.inputs or not isinstance(node.op.layout, Flat):
                copy = copy_node(node, None, TRANSFER)
                self.realise([copy])
                if node.inputs:  # it was fused into the copy: keep that, so that the values can never differ
                    node.store(copy.op, copy.source)
            values = copy.source.texture.read(*copy.op.layout.extent[:2])
        with np.errstate(over="ignore"):
            return values[: node.size].reshape(node.shape).astype(node.dtype, copy=False)

    def verify(self, checks: Sequence[IndexCheck]) -> None:
        for largest, size in checks:
            if self.read(largest).item() >= size:
                raise InputError(f"An index given to a Gather is out of range for an axis of size {size}.")
