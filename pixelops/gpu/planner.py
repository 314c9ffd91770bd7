"""Turns pending nodes into a plan: kernels, fusion, layouts, shaders, and textures by lifetime."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from pixelops.gl.texture import BYTES, FLOAT16, FLOAT32, INT32, Format, Spec, Texture
from pixelops.gpu.draws import Draw, write_draw
from pixelops.gpu.fusion import fuse, loops
from pixelops.gpu.kernels.conv import ConvKernel
from pixelops.gpu.kernels.matmul import matmul_block
from pixelops.gpu.layout import Block, Flat, Layout, Packed
from pixelops.gpu.lowering import Convolve, lower
from pixelops.gpu.node import TRANSFER, Gather, Node, Parts, Stored, in_order
from pixelops.gpu.packing import default_axis
from pixelops.gpu.plan import Plan, Result, spec_of
from pixelops.gpu.resources import Resources
from pixelops.gpu.tables import Table
from pixelops.ops.views import Pad, Slice, Windows
from pixelops.tensor import Shape, is_float

MOST_SAMPLERS = 16
LARGE = 2**16  # elements, from which a block repays the longer compiling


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
) -> Plan:
    """Plan the nodes of `order`. Those in `wanted` are results too, if they get a texture anyway."""
    lowered = lower(order, kernels)
    roots = [lowered[node] for node in outputs]
    graph = in_order(roots)
    hearts = fuse(graph, roots, min(resources.context.limits.samplers, MOST_SAMPLERS))
    inputs = [node for node in order if isinstance(node.op, Stored)]
    stored = {node: node.op for node in inputs}
    layouts = _choose_layouts(graph, hearts, resources)
    draws = {}
    for node, heart in hearts.items():
        target = Stored(layouts[node], _format(node, layouts[node], resources))
        draws[node] = write_draw(resources, node, heart, target, stored)
        stored[node] = target

    results = {place: lowered[node] for place, node in enumerate(order) if node in outputs or node in wanted}
    results = {place: node for place, node in results.items() if node in draws}
    tables = {x: resources.texture(x) for draw in draws.values() for x in draw.samplers if isinstance(x, Table)}
    constants: list[Texture] = list(dict.fromkeys(tables.values()))
    places = {texture: len(inputs) + place for place, texture in enumerate(constants)}
    pooled, slots = _assign_textures(draws, stored, set(results.values()))
    numbers: dict[Node | Table, int] = {node: number for number, node in enumerate(inputs)}
    numbers.update({table: places[texture] for table, texture in tables.items()})
    numbers.update({node: len(inputs) + len(constants) + slot for node, slot in slots.items()})
    return Plan(
        [spec_of(node.op) for node in inputs],
        constants,
        pooled,
        [draw.step(numbers) for draw in draws.values()],
        {place: Result(stored[node], numbers[node], node.wide) for place, node in results.items()},
    )


def _format(node: Node, layout: Layout, resources: Resources) -> Format:
    if isinstance(layout, Flat):
        return flat(node.shape, node.dtype, resources.context.limits.texture_side).format
    if not is_float(node.dtype):
        return INT32
    return FLOAT16 if resources.half and not node.wide else FLOAT32


def _choose_layouts(graph: Sequence[Node], hearts: dict[Node, Node | None], resources: Resources) -> dict[Node, Layout]:
    """A kernel sets the block of its own draw. Any other draw takes that of the convolution which reads it."""
    limits = resources.context.limits
    asked: dict[Node, Block] = {}
    for node in reversed(graph):
        if isinstance(node.op, Convolve):
            asked[node.inputs[0]] = node.op.kernel.block._replace(slices=1)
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
            own = Block(1, 2, 2) if node in sharing and len(node.shape) == 4 and node.size >= LARGE else Block()
            block = Block() if node in looping else asked.get(node, own)
        elif isinstance(heart.op, Convolve):
            block = heart.op.kernel.block
        else:
            block = matmul_block(node.shape, limits.outputs)
        axis = default_axis(node.shape) if node.axis is None else node.axis
        layouts[node] = Packed.of(node.shape, axis, block, limits.texture_side)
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


def _joined(a: Spec, b: Spec) -> Spec:
    return Spec(max(a.width, b.width), max(a.height, b.height), max(a.layers, b.layers), a.format)


def _assign_textures(
    draws: dict[Node, Draw], stored: dict[Node, Stored], results: Collection[Node]
) -> tuple[list[Spec], dict[Node, int]]:
    """Tensors that are never alive together share a texture, which grows to hold each of them."""
    last_read = {source: node for node, draw in draws.items() for source in draw.reads}
    specs: list[Spec] = []
    slots: dict[Node, int] = {}
    free: list[int] = []
    for node, draw in draws.items():
        spec = spec_of(stored[node])
        grown = {
            slot: _joined(specs[slot], spec)
            for slot in free
            if specs[slot].format is spec.format and node not in results
        }
        slot = min(grown, key=lambda slot: (grown[slot].bytes - specs[slot].bytes, grown[slot].bytes), default=None)
        if slot is None or grown[slot].bytes - specs[slot].bytes >= spec.bytes:
            slot = len(specs)
            specs.append(spec)
        else:
            specs[slot] = grown[slot]
            free.remove(slot)
        slots[node] = slot
        free += [slots[x] for x in draw.reads if x in slots and last_read[x] is node and x not in results]
    return specs, slots
