"""Runs a graph's operators on stand-ins, which records a segment."""

from __future__ import annotations

import logging
import uuid
from collections import ChainMap
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pixelops.gpu.execution.plan import Plan
from pixelops.gpu.graph.node import TRANSFER, Stored, copy_node, in_order
from pixelops.gpu.graph.node import Node as GpuNode
from pixelops.gpu.ops import GPUPixelOps
from pixelops.gpu.tensor import TRACE, DeviceTensor, NeedsSizes, NeedsValues, Opaque, Trace, fits_shaders
from pixelops.gpu.texels.layout import Packed, fits
from pixelops.model.graph import Graph, Node
from pixelops.runtime.segments import (
    Drawn,
    Embedded,
    Numbers,
    Openness,
    Parameter,
    Passed,
    Segment,
    Value,
    each,
    tensors_in,
)
from pixelops.support.effort import FIRST_OPEN, Effort
from pixelops.support.sizes import is_open
from pixelops.support.symbols import Real, Symbol, Symbols
from pixelops.support.tensor import SizeTensor, Tensor, constant, of_numbers

NODES_PER_OPERATOR = 2_000
NODES_PER_BRANCH_NODE = 50  # more, for each node in the branches of an If
LONGEST_PARAMETER = 16


def sizes_of(x: Tensor) -> Sequence[Any]:
    """The numbers in which tensors of one `kind_of` differ."""
    if x.constant:
        return x.numbers() if isinstance(x, Parameter) else ()
    layout = x.node.op.layout if isinstance(x, DeviceTensor) else None
    return (*x.shape, layout.fold) if isinstance(layout, Packed) else x.shape


def kind_of(x: Tensor) -> Hashable:
    """All else that a plan depends on. An array and its upload are alike: both are flat."""
    if x.constant:  # the segment before has made it
        return (x.dtype, x.shape) if isinstance(x, Parameter) else None
    if isinstance(x, DeviceTensor) and isinstance(layout := x.node.op.layout, Packed):
        stored = x.node.op
        return x.dtype, x.ndim, layout.axis, layout.block, layout.quad, layout.across, stored.format.name, stored.wide
    return x.dtype, x.ndim, fits_shaders(x)


class Request(NamedTuple):
    """What a segment is traced from."""

    values: dict[str, Value]
    open: Openness
    start: int  # the first node
    parameter: str  # the value that was just made a `Parameter` for that node
    effort: Effort


class _UnsteadyError(Exception):
    """A node pins the numbers of its parameter, so each value of that would need a plan for the rest of the graph."""


class Tracer:
    """With `to_host`, the outputs are drawn in the form in which they are read back."""

    def __init__(self, ops: GPUPixelOps, graph: Graph, to_host: bool) -> None:
        self.ops, self.graph, self.to_host = ops, graph, to_host
        self.last_read = {name: number for number, node in enumerate(graph.nodes) for name in node.reads}
        self.last_read.update(dict.fromkeys(graph.outputs, len(graph.nodes)))

    def scope(self, values: dict[str, Value]) -> Mapping[str, Value]:
        return ChainMap(values, self.graph.constants)  # type: ignore[arg-type]  # only `values` is written to

    def inline(self, values: dict[str, Value], trace: Trace) -> None:
        """Make the whole graph part of the caller's trace."""
        budget = trace.budget
        for node in self.graph.nodes:
            self._run(node, values, trace)
        trace.budget = budget

    def trace(self, request: Request) -> tuple[Segment, Plan]:
        """The segment, and its plan at the sizes at hand."""
        try:
            try:
                return self._attempt(request, len(self.graph.nodes))
            except _UnsteadyError:
                return self._attempt(request, request.start)
        except (Exception, NeedsSizes) as error:
            if not any(any(mask) for masks in request.open.values() for mask in masks):
                raise
            # With plain sizes it either works, or fails with the message that the user should see.
            logging.getLogger("pixelops").debug("Planning for one size alone, after %r", error, exc_info=True)
        return self._attempt(request._replace(open={}), len(self.graph.nodes))

    def _attempt(self, request: Request, end: int) -> tuple[Segment, Plan]:
        given = list(tensors_in(list(request.values.values())))
        symbols = Symbols([size for x in given for size in sizes_of(x)])
        values, numbers = self._stand_ins(request, symbols)
        trace, stop, parameter = Trace(open=symbols.any_open), request.start, ""
        token = TRACE.set(trace)
        try:
            for node in self.graph.nodes[stop:end]:
                self._run(node, values, trace)
                if stop == request.start and request.parameter and _pinned(values[request.parameter]):
                    raise _UnsteadyError
                stop += 1
        except NeedsValues as needed:
            x = needed.parameter
            if x is not None and not is_open(x.shape) and x.size <= LONGEST_PARAMETER and x.dtype.kind in "biuf":
                parameter = next((name for name in node.reads if values.get(name) is x), "")
        finally:
            TRACE.reset(token)
        live = {name: value for name, value in values.items() if self.last_read.get(name, -1) >= stop}
        effort = FIRST_OPEN if request.effort.general and trace.open else request.effort
        return self._planned(live, numbers, symbols, effort, stop, parameter)

    def _run(self, node: Node, values: dict[str, Value], trace: Trace) -> None:
        branches = [graph.all_nodes() for graph in node.subgraphs.values() if node.op_type == "If"]
        trace.budget = NODES_PER_OPERATOR + NODES_PER_BRANCH_NODE * sum(map(len, branches))
        values.update(zip(node.outputs, node.run(self.ops, self.scope(values)), strict=False))

    def _stand_ins(self, request: Request, symbols: Symbols) -> tuple[dict[str, Value], dict[Tensor, int]]:
        """The values to trace with, and the number of each tensor among them."""
        values, numbers, inputs, count = {}, {}, iter(enumerate(symbols.inputs)), 0

        def stand_in(x: Tensor, masks: Iterator[tuple[bool, ...]]) -> Tensor:
            nonlocal count
            mask = next(masks, ())
            mask += (any(mask),) * (len(sizes_of(x)) - len(mask))  # a fold is open if any size is
            sizes = [
                symbols.open(number) if opens else size for opens, (number, size) in zip(mask, inputs, strict=False)
            ]
            made = self._stand_in(x, sizes)
            numbers[made], count = count, count + 1
            return made

        for name, value in request.values.items():
            values[name] = each(value, lambda x, masks=iter(request.open.get(name, ())): stand_in(x, masks))  # type: ignore[misc]  # noqa: B008
        return values, numbers

    def _stand_in(self, x: Tensor, sizes: Sequence[Any]) -> Tensor:
        if x.constant:
            return of_numbers(sizes, x.shape, x.dtype) if isinstance(x, Parameter) else x
        engine, shape = self.ops.engine, tuple(sizes[: x.ndim])
        if not x.size:
            return constant(np.empty(shape, x.dtype))
        stored = x.node.op if isinstance(x, DeviceTensor) else None
        if stored and isinstance(stored.layout, Packed):
            layout = replace(stored.layout, shape=shape, fold=sizes[-1])
            return DeviceTensor(engine, GpuNode(stored._replace(layout=layout), (), shape, x.dtype))
        if not fits_shaders(x) or not fits(shape, None, engine.context.limits.texture_side):
            return Opaque(shape, x.dtype)
        return DeviceTensor(engine, engine.input(shape, x.dtype))

    def _planned(
        self,
        live: dict[str, Value],
        numbers: dict[Tensor, int],
        symbols: Symbols,
        effort: Effort,
        stop: int,
        parameter: str,
    ) -> tuple[Segment, Plan]:
        drawn = [x for x in tensors_in(list(live.values())) if isinstance(x, DeviceTensor) and x not in numbers]
        last = self.to_host and stop == len(self.graph.nodes)
        roots = {x: copy_node(x.node, None, TRANSFER) if last else x.node for x in drawn}
        checks = {check.largest: copy_node(check.largest, None, TRANSFER) for x in drawn for check in x.node.checks}
        results = {node: number for number, node in enumerate(dict.fromkeys([*roots.values(), *checks.values()]))}
        sources = {x.node: number for x, number in numbers.items() if isinstance(x, DeviceTensor)}

        def entry(x: Tensor) -> Passed | Drawn | Numbers | Embedded:
            if x in numbers:
                return Passed(numbers[x])
            if isinstance(x, DeviceTensor):
                limits = tuple((results[checks[largest]], size) for largest, size in x.node.checks)
                return Drawn(results[roots[x]], x.dtype, limits)
            return (
                Numbers(tuple(x.numbers()), x.shape, x.dtype)
                if isinstance(x, SizeTensor)
                else Embedded(x.array, x.constant)
            )

        def mask(x: Tensor) -> tuple[bool, ...]:
            return (
                tuple(map(is_open, x.numbers() if isinstance(x, SizeTensor) else x.shape))
                if not x.constant or isinstance(x, SizeTensor)
                else ()
            )

        inputs = [sources.get(node, node.source) for node in in_order(results) if isinstance(node.op, Stored)]
        inputs, values = symbols.described((inputs, {name: each(value, entry) for name, value in live.items()}))
        masks = {name: list(map(mask, tensors_in(value))) for name, value in live.items()}
        plan = self.ops.engine.plan(list(results), effort, symbols)
        return Segment(uuid.uuid4().hex, plan.loaded.description, inputs, values, masks, stop, parameter), plan


def _pinned(parameter: Tensor) -> bool:
    opened = [n for n in parameter.items.flat if isinstance(n, Symbol)] if isinstance(parameter, SizeTensor) else []
    return any(isinstance(n, Real) and n.was_pinned for n in opened) or (bool(opened) and not is_open(opened))
