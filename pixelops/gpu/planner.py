"""Turns pending nodes into a plan: kernels, fusion, layouts, shaders, and textures by lifetime."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from pixelops.gl.texture import BYTES, FLOAT16, FLOAT32, INT32, Format
from pixelops.gpu.allocation import assign, keep_framebuffers
from pixelops.gpu.draws import Draw, write_draw
from pixelops.gpu.fusion import fuse, loops
from pixelops.gpu.kernels.conv import ConvKernel
from pixelops.gpu.kernels.matmul import matmul_block
from pixelops.gpu.layout import SINGLE, Block, Flat, Layout, Packed
from pixelops.gpu.lowering import Convolve, lower
from pixelops.gpu.node import TRANSFER, Gather, Node, Parts, Stored, in_order
from pixelops.gpu.packing import default_axis
from pixelops.gpu.plan import Plan, Result, spec_of
from pixelops.gpu.resources import Resources
from pixelops.gpu.tables import Table
from pixelops.ops.core.views import Pad, Slice, Windows
from pixelops.support.tensor import Shape, is_float

MOST_SAMPLERS = 16
LARGE = 2**16  # elements, from which a block repays the longer compiling

# Looks over a new plan while its graph is still known: the draw behind each step, and where each tensor lies.
Review = Callable[[Plan, Sequence[Draw], Mapping[Node, Stored]], object]


def flat(shape: Shape, dtype: np.dtype, texture_side: int) -> Stored:
    """How a tensor crosses the bus."""
    as_bytes = dtype in ("uint8", "bool")
    return Stored(Flat.of(shape, texture_side), BYTES if as_bytes else FLOAT32 if is_float(dtype) else INT32)


def make_plan(
    resources: Resources,
    order: Sequence[Node],
    outputs: Collection[Node],
    wanted: Collection[Node],
    kernels: Mapping[Node, ConvKernel],
    review: Review | None = None,
) -> Plan:
    """Plan the nodes of `order`. Those in `wanted` are results too, if they get a texture anyway."""
    lowered = lower(order, kernels)
    roots = [lowered[node] for node in outputs]
    graph = in_order(roots)
    limits = resources.context.limits
    hearts = fuse(graph, roots, min(limits.samplers, MOST_SAMPLERS))
    inputs = [node for node in order if isinstance(node.op, Stored)]
    stored = {node: node.op for node in inputs}
    layouts = _choose_layouts(graph, hearts, resources)
    results = {place: lowered[node] for place, node in enumerate(order) if node in outputs or node in wanted}
    results = {place: node for place, node in results.items() if node in hearts}
    targets = {node: Stored(layouts[node], _format(node, layouts[node], resources)) for node in hearts}
    specs = {node: spec_of(target) for node, target in targets.items()}
    pooled, homes = assign(specs, _reads(graph, hearts), set(results.values()), limits)
    draws = []
    for node, heart in hearts.items():
        target = targets[node]._replace(origin=homes[node].origin)
        draws.append(write_draw(resources, node, heart, target, stored))
        stored[node] = target

    tables = {x: resources.texture(x) for draw in draws for x in draw.samplers if isinstance(x, Table)}
    constants = list(dict.fromkeys(tables.values()))
    places = {texture: len(inputs) + place for place, texture in enumerate(constants)}
    numbers: dict[Node | Table, int] = {node: number for number, node in enumerate(inputs)}
    numbers.update({table: places[texture] for table, texture in tables.items()})
    numbers.update({node: len(inputs) + len(constants) + home.texture for node, home in homes.items()})
    steps = [draw.step(numbers) for draw in draws]
    if limits.barriers:
        keep_framebuffers(steps)
    plan = Plan(
        [spec_of(node.op) for node in inputs],
        constants,
        pooled,
        steps,
        {place: Result(stored[node], numbers[node], node.wide) for place, node in results.items()},
    )
    if review:
        review(plan, draws, stored)
    return plan


def _reads(graph: Sequence[Node], drawn: Collection[Node]) -> dict[Node, set[Node]]:
    """For each draw, the earlier ones that it reads."""
    found: dict[Node, set[Node]] = {}
    for node in graph:
        found[node] = set().union(*({x} if x in drawn else found[x] for x in node.inputs))
    return {node: found[node] for node in drawn}


def _format(node: Node, layout: Layout, resources: Resources) -> Format:
    if isinstance(layout, Flat):
        return flat(node.shape, node.dtype, resources.context.limits.texture_side).format
    if not is_float(node.dtype):
        return INT32
    return FLOAT16 if resources.half and not node.wide else FLOAT32


def _choose_layouts(graph: Sequence[Node], hearts: dict[Node, Node | None], resources: Resources) -> dict[Node, Layout]:
    """A kernel sets the block of its own draw. Any other draw takes that of the convolution which reads it."""
    limits = resources.context.limits
    asked: dict[Node, tuple[Block, Block]] = {}
    for node in reversed(graph):
        if isinstance(node.op, Convolve):
            asked[node.inputs[0]] = node.op.kernel.source
        elif node in asked and node not in hearts and isinstance(node.op, Pad | Slice | Parts):
            asked.update(dict.fromkeys(node.inputs, asked[node]))

    looping = _draws_with(loops, graph, hearts)  # a block would repeat their loops
    sharing = _draws_with(_shares_reads, graph, hearts)

    layouts: dict[Node, Layout] = {}
    for node, heart in hearts.items():
        if node.op is TRANSFER:
            layouts[node] = Flat.of(node.shape, limits.texture_side)
            continue
        if heart is None:
            shares = node in sharing and len(node.shape) == 4 and node.size >= LARGE
            block, quad = asked.get(node, (Block(1, 2, 2) if shares else SINGLE, SINGLE))
            crowded = block.texels > limits.block_texels or (node in sharing and not limits.family.timed)
            if node in looping or crowded:
                block, quad = SINGLE, SINGLE
        elif isinstance(heart.op, Convolve):
            block, quad = heart.op.kernel.block, heart.op.kernel.quad
        else:
            block, quad = matmul_block(node.shape, limits.block_texels), SINGLE
        axis = default_axis(node.shape) if node.axis is None else node.axis
        layouts[node] = Packed.of(node.shape, axis, block, limits.texture_side, quad, wide=limits.software)
    return layouts


def _shares_reads(node: Node) -> bool:
    """Neighbouring pixels of a pool read much the same inputs, and those of a Resize the same tables."""
    return isinstance(node.op, Windows | Gather) and node.size > node.inputs[0].size


def _draws_with(test: Callable[[Node], object], graph: Sequence[Node], drawn: Collection[Node]) -> set[Node]:
    """The nodes that pass `test`, or that have one which does fused into them."""
    found: set[Node] = set()
    for node in graph:
        if test(node) or any(x in found and x not in drawn for x in node.inputs):
            found.add(node)
    return found
