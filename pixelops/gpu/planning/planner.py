"""Turns pending nodes into a plan: kernels, fusion, layouts, shaders, and textures by lifetime."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from pixelops.gl.limits import Limits
from pixelops.gl.programs import CompileError
from pixelops.gl.texture import BYTES, FLOAT16, FLOAT32, INT32, Format
from pixelops.gpu.execution.binding import LoadedPlan
from pixelops.gpu.execution.plan import Plan, spec_of
from pixelops.gpu.execution.resources import Resources
from pixelops.gpu.graph.node import TRANSFER, Gather, Node, Parts, Stored, in_order
from pixelops.gpu.kernels.interface import Kernel, Launch
from pixelops.gpu.planning.allocation import assign
from pixelops.gpu.planning.describing import Describer
from pixelops.gpu.planning.draws import Draw, KernelError, Writer
from pixelops.gpu.planning.fusion import fuse, loops
from pixelops.gpu.planning.lowering import lower
from pixelops.gpu.planning.precision import wide_nodes
from pixelops.gpu.texels.layout import SINGLE, Block, Flat, Layout, Packed
from pixelops.gpu.texels.packing import default_axis
from pixelops.ops.core.views import Pad, Slice, Windows
from pixelops.support.sizes import at_hand, hint
from pixelops.support.symbols import Symbols
from pixelops.support.tensor import Shape, is_float

MOST_SAMPLERS = 16
LARGE = 2**16  # elements, from which a block repays the longer compiling

# Looks over a new plan while its graph is still known: the draw behind each step, and where each tensor lies.
Review = Callable[[Plan, Sequence[Draw], Mapping[Node, Stored]], object]


def flat(shape: Shape, dtype: np.dtype, texture_side: int) -> Stored:
    """How a tensor crosses the bus."""
    return Stored(Flat.of(shape, texture_side), _on_the_bus(dtype))


def _on_the_bus(dtype: np.dtype) -> Format:
    return BYTES if dtype in ("uint8", "bool") else FLOAT32 if is_float(dtype) else INT32


def make_plan(
    resources: Resources,
    order: Sequence[Node],
    outputs: Collection[Node],
    wanted: Collection[Node],
    kernels: Mapping[Node, Kernel],
    review: Review | None = None,
    symbols: Symbols | None = None,
    general: bool = False,
) -> Plan:
    """Plan the nodes of `order`. Those in `wanted` are results too, if they get a texture anyway.

    The plan comes bound to the sizes at hand. `symbols` are the open sizes, and a `general` plan has fewer programs.
    """
    lowered = lower(order, kernels)
    roots = [lowered[node] for node in outputs]
    graph = in_order(roots)
    limits = resources.context.limits
    drawn = fuse(graph, roots, min(limits.samplers, MOST_SAMPLERS))
    inputs = [node for node in order if isinstance(node.op, Stored)]
    stored = {node: node.op for node in inputs}
    layouts = _choose_layouts(graph, drawn, limits, general)
    results = {number: lowered[node] for number, node in enumerate([*outputs, *wanted]) if lowered[node] in drawn}
    wide = wide_nodes(graph) if resources.half else set()
    halves = set(graph) - wide if resources.half else set()
    writer = Writer(resources, stored, halves, general)
    targets = {
        node: Stored(layouts[node], _format(node, layouts[node], node in halves), wide=node in wide) for node in drawn
    }
    specs = {node: spec_of(target) for node, target in targets.items()}
    pooled, homes = assign(specs, _reads(graph, drawn), set(results.values()), limits)
    draws: list[Draw] = []
    started = []
    for node, product in drawn.items():
        target = targets[node]._replace(origin=homes[node].origin)
        draws.append(writer.draw(node, product, target))
        stored[node] = target
        with _blaming(draws):  # the driver compiles while the next are written
            started += [resources.programs.start(text.source) for text in draws[-1].texts]
    description = Describer(symbols or Symbols(), draws, stored, homes).describe(
        pooled, results, barriers=limits.barriers
    )
    with _blaming(draws):
        plan = LoadedPlan(resources, description).bind(description.tape.start)
    if review:
        review(plan, *(_at_hand(graph, inputs, draws, stored) if description.tape.inputs else (draws, stored)))
    return plan


@contextmanager
def _blaming(draws: Sequence[Draw]) -> Iterator[None]:
    """A shader that does not compile is its kernel's fault, if it has one."""
    try:
        yield
    except CompileError as error:
        for draw in draws:
            if draw.kernel and any(text.source.text == error.source for text in draw.texts):
                raise KernelError(draw.kernel, str(error)) from error
        raise


def _at_hand(
    graph: Sequence[Node], inputs: Sequence[Node], draws: Sequence[Draw], stored: Mapping[Node, Stored]
) -> tuple[list[Draw], dict[Node, Stored]]:
    """The draws and their tensors with plain sizes, which NumPy can work with."""
    twins: dict[Any, Any] = {}
    for node in (*inputs, *graph):
        if node not in twins:
            twins[node] = Node(at_hand(node.op), [twins[x] for x in node.inputs], at_hand(node.shape), node.dtype)
    plain = [
        replace(
            draw,
            node=twins[draw.node],
            product=twins.get(draw.product),
            samplers=[twins.get(x, x) for x in draw.samplers],
        )
        for draw in draws
    ]
    return plain, {twins[node]: at_hand(place) for node, place in stored.items()}


def _reads(graph: Sequence[Node], drawn: Collection[Node]) -> dict[Node, set[Node]]:
    """For each draw, the earlier ones that it reads."""
    found: dict[Node, set[Node]] = {}
    for node in graph:
        found[node] = set().union(*({x} if x in drawn else found[x] for x in node.inputs))
    return {node: found[node] for node in drawn}


def _format(node: Node, layout: Layout, half: bool) -> Format:
    if isinstance(layout, Flat):
        return _on_the_bus(node.dtype)
    return INT32 if not is_float(node.dtype) else FLOAT16 if half else FLOAT32


def _choose_layouts(
    graph: Sequence[Node], drawn: dict[Node, Node | None], limits: Limits, general: bool
) -> dict[Node, Layout]:
    """A kernel sets the block of its own draw. Any other draw takes that of the convolution which reads it."""
    asked: dict[Node, tuple[Block, Block]] = {}
    for node in reversed(graph):
        if isinstance(node.op, Launch) and node.op.kernel.source:
            asked[node.inputs[0]] = node.op.kernel.source
        elif node in asked and node not in drawn and isinstance(node.op, Pad | Slice | Parts):
            asked.update(dict.fromkeys(node.inputs, asked[node]))

    looping = _draws_with(loops, graph, drawn)  # a block would repeat their loops
    sharing = _draws_with(_shares_reads, graph, drawn)

    layouts: dict[Node, Layout] = {}
    for node, product in drawn.items():
        if node.op is TRANSFER:
            layouts[node] = Flat.of(node.shape, limits.texture_side)
            continue
        if product is None:
            shares = node in sharing and len(node.shape) == 4 and hint(node.size) >= LARGE
            block, quad = asked.get(node, (Block(1, 2, 2) if shares else SINGLE, SINGLE))
            crowded = block.texels > limits.block_texels or (node in sharing and not limits.family.timed)
            if node in looping or crowded or general:
                block, quad = SINGLE, SINGLE
        else:
            block, quad = product.op.kernel.block, product.op.kernel.quad
        axis = default_axis(node.shape) if node.axis is None else node.axis
        layouts[node] = Packed.of(node.shape, axis, block, limits.texture_side, quad, wide=limits.software)
    return layouts


def _shares_reads(node: Node) -> bool:
    """Neighbouring pixels of a pool read much the same inputs, and those of a Resize the same tables."""
    return isinstance(node.op, Windows | Gather) and hint(node.size) > hint(node.inputs[0].size)


def _draws_with(test: Callable[[Node], object], graph: Sequence[Node], drawn: Collection[Node]) -> set[Node]:
    """The nodes that pass `test`, or that have one which does fused into them."""
    found: set[Node] = set()
    for node in graph:
        if test(node) or any(x in found and x not in drawn for x in node.inputs):
            found.add(node)
    return found
