"""The convolution kernels, which dense layers use too."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Sequence

import numpy as np

from pixelops.gpu.codegen.reader import Reader
from pixelops.gpu.graph.node import Constant, Conv, Node, constant_node, copy_node, view_node
from pixelops.gpu.kernels import conv_counts
from pixelops.gpu.kernels.conv_form import TWICE, ConvForm, ConvProblem, enlarged_source
from pixelops.gpu.kernels.conv_writer import ConvWriter
from pixelops.gpu.kernels.costs import Counts
from pixelops.gpu.kernels.interface import Launch, Mesh, NewInput, Read
from pixelops.gpu.kernels.operands import Packer
from pixelops.gpu.texels.layout import SINGLE, Block, Packed
from pixelops.ops.core.views import Pad
from pixelops.support.sizes import ceil_div

HEAVY = 256  # weights for each input channel, beside which a copy of the input is cheap


class ConvKernel(ConvForm):
    op, takes = Conv, ConvProblem

    @staticmethod
    def named(name: str) -> ConvKernel:
        """The reverse of `str`."""
        block, *quad = (Block(*map(int, sides)) for sides in re.findall(r"(\d+)x(\d+)x(\d+)", name))
        winograd = ("winograd" in name) * (2 - ("winograd-x" in name))
        rolled = ("by rows" in name) + 2 * ("by taps" in name)
        return ConvKernel(name.split()[0], block, winograd, quad[0] if quad else SINGLE, rolled)  # type: ignore[arg-type]

    def counts(self, p: ConvProblem) -> Counts:
        return conv_counts.counts(self, p)

    def scatter(self, p: ConvProblem, source: tuple[Block, Block]) -> float:
        return conv_counts.scatter(self, p, source)

    def general_form(self, p: ConvProblem) -> Hashable:
        depth = p.depth if self.weights != "texture" or p.depth < 8 else p.depth % (4 * self.sharers(p).texels)
        return p.windows, p.group > 1, depth, p.enlarged, p.guarded

    def operands(self, p: ConvProblem, inputs: Sequence[Node], packer: Packer) -> tuple[list[Node], list[Node]]:
        x, w = inputs
        x = packer.packed(
            (p.enlarged and enlarged_source(x)) or x,
            p.axis,
            in_parts=p.group == self.quad.texels == 1,
            heavy=w.size >= HEAVY * x.shape[p.axis],
        )
        table = self.arrange(p, w)
        table = table if isinstance(table.op, Constant) else copy_node(table, 2)
        return [x, table], [table]

    def terms(self, p: ConvProblem, operands: Sequence[Node]) -> int:
        return p.depth * math.prod(p.windows.size)

    def emit(self, reader: Reader, p: ConvProblem, operands: Sequence[Node], layout: Packed, group: int) -> list[str]:
        return ConvWriter(self, reader, p, operands, layout, group).write()

    def factors(self, launch: Launch, operands: Sequence[Node], at: Mesh, read: Read) -> Sequence[np.ndarray] | None:
        """The channels of `at` lie in one group, unless the layer is depthwise."""
        p, channels = launch.problem, at[launch.axis]
        if not p.fixed:
            return None
        w = launch.given[1].op.array[channels].astype(np.float64)
        depth, down, across = (taps.ravel() for taps in np.indices(w.shape[-3:]))
        source = [index[..., None] for index in at]
        group = source[p.axis] if p.depthwise else channels.min() // (p.channels // p.group)
        source[p.axis] = group * p.depth + depth
        for axis, taps in ((-2, down), (-1, across)) if len(at) == 4 and p.axis == 1 else ():
            source[axis] = source[axis] * p.windows.strides[axis] + taps * p.windows.dilations[axis]
        return read(operands[0], source), w.reshape(*channels.shape, -1)

    def sample(self, p: ConvProblem, new_input: NewInput) -> Node:
        """With seeded weights, and an input that is stored as this kernel likes it."""
        pads = [((span - 1) // 2, span // 2) if p.guarded or p.enlarged else (0, 0) for span in p.windows.spans]
        axes = zip((p.height, p.width), p.windows.strides, p.windows.spans, pads, strict=True)
        sizes = [(count - 1) * stride + span - sum(pad) for count, stride, span, pad in axes]
        shape = (p.batch, p.depth * p.group, *(ceil_div(size, 1 + p.enlarged) for size in sizes))
        x = view_node(new_input(shape, 1, SINGLE, SINGLE), TWICE) if p.enlarged else new_input(shape, 1, *self.source)
        x = view_node(x, Pad(((0, 0), (0, 0), *pads)))
        w = constant_node(np.random.default_rng(0).random((p.channels, p.depth, *p.windows.size), np.float32) - 0.5)
        return Node(Conv(p.windows, p.group, 1), [x, w], (p.batch, p.channels, *p.windows.positions(x.shape)), x.dtype)

    def part(self, p: ConvProblem, height: int, width: int) -> ConvProblem:
        channels = min(p.channels, 4 * self.block.slices) if self.unrolled and p.group == 1 else p.channels
        return p._replace(channels=channels, height=min(p.height, height), width=min(p.width, width))
