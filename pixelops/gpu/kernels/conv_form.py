"""The shape of a convolution and of its kernel: where that applies, its taps, and the order of its weights."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pixelops.gl.limits import Limits
from pixelops.gpu.graph.node import Constant, Node, rearranged, view_node
from pixelops.gpu.kernels.taps import Taps, WinogradWeights, taps_of
from pixelops.gpu.texels.layout import SINGLE, SLICES, Block, fits
from pixelops.ops.core.views import Pad, Permute, Repeat, Reshape, Slice, Windows
from pixelops.support.sizes import ceil_div, counted, hint, same, typical

LONGEST_BODY = 2_600  # multiply-adds in one loop step; beyond it, the rows of the window are looped over as well
LONGEST_LITERAL = 20_000  # multiply-adds in a shader with its weights written out
ROW_ALIGNMENT = 16  # texels: uniform blocks may start at any multiple of 256 bytes
POINT, THREE = Windows((1, 1), (1, 1), (1, 1)), Windows((3, 3), (1, 1), (1, 1))
AROUND = ((0, 0), (0, 0), (1, 1), (1, 1))
TWICE = Repeat((1, 1, 2, 2))


class ConvProblem(NamedTuple):
    batch: int
    depth: int  # input channels for each output
    channels: int  # of the output
    height: int
    width: int
    windows: Windows
    group: int
    fixed: bool  # the weights are known and finite
    enlarged: bool = False  # a padded 3x3 layer on a picture enlarged twice, which Winograd's form gains more from
    guarded: bool = True  # the kernel's reads supply zero padding
    axis: int = 1  # of the channels, which a dense layer has last

    @staticmethod
    def of(node: Node) -> ConvProblem:
        """Any kernel is right for any size, so the sizes at hand will do to choose by."""
        conv, (x, w) = node.op, node.inputs
        *batch, height, width = (1, 1, *node.shape[: conv.axis], *node.shape[conv.axis + 1 :])
        plane = hint(height), typical(width) if same(height, 1) else hint(width)
        fixed = isinstance(w.op, Constant) and w.op.finite
        enlarged = conv.windows == THREE and enlarged_source(x) is not None
        guarded = isinstance(x.op, Pad) and x.op.mode == "constant"
        sizes = hint(math.prod(batch)), int(w.shape[1]), int(w.shape[0]), *plane
        return ConvProblem(*sizes, conv.windows, conv.group, fixed, enlarged, guarded, conv.axis)

    @property
    def name(self) -> str:
        return f"Conv {self.depth}->{self.channels} {'x'.join(map(str, self.windows.size))}"

    @property
    def form(self) -> Hashable:
        return self._replace(batch=0, height=0, width=0)

    @property
    def depthwise(self) -> bool:
        return self.group > 1 and self.depth == 1 and self.channels == self.group


def enlarged_source(x: Node) -> Node | None:
    """If `x` is a picture enlarged twice and then padded by one, the same with the padding done first."""
    if not (isinstance(x.op, Pad) and same(x.op.widths, AROUND) and x.inputs[0].op == TWICE):
        return None
    padding = Pad(AROUND, "edge" if x.op.mode == "reflect" else x.op.mode, x.op.value)
    inner = Slice(tuple(counted(int(axis > 1), size) for axis, size in enumerate(x.shape)))
    return view_node(x.inputs[0].inputs[0], padding, TWICE, inner)


@dataclass(frozen=True)
class ConvForm:
    weights: Literal["texture", "block", "literal"]  # in a texture, in a uniform block, or in the source
    block: Block
    winograd: int = 0  # along this many axes, x first
    quad: Block = SINGLE  # the four blocks that a square of fragments works on together
    rolled: int = 0  # always loop along this many axes of the window, y first, for a short text and few registers

    @property
    def unrolled(self) -> bool:
        """Literal weights cannot be indexed by a loop. The others gain nothing from unrolling."""
        return self.weights == "literal"

    @property
    def source(self) -> tuple[Block, Block]:
        """The block and the quad that it reads best: its four fragments then fetch neighbouring texels."""
        return (self.block._replace(slices=1), SINGLE) if self.quad == SINGLE else (SINGLE, SLICES)

    def __str__(self) -> str:
        quad = f" quad {self.quad}" * (self.quad != SINGLE)
        form = ("", " winograd-x", " winograd")[self.winograd] + ("", " by rows", " by taps")[self.rolled]
        return f"{self.weights} {self.block}{quad}{form}"

    def sharers(self, p: ConvProblem) -> Block:
        """Each fragment of a quad takes a quarter of the input channels, for the blocks of all four.

        So a fetch serves more sums than one fragment could write. A depthwise layer has nothing to share out.
        """
        return SINGLE if p.depthwise else self.quad

    def span(self, p: ConvProblem) -> Block:
        """What one fragment keeps sums for."""
        return self.block.times(self.sharers(p))

    def depth(self, p: ConvProblem) -> int:
        """The input channels that one fragment takes."""
        return p.depth if self.sharers(p) == SINGLE else 4 * ceil_div(p.depth, 16)

    def padded_depth(self, p: ConvProblem) -> int:
        """The input channels that its weights have room for."""
        return (self.depth(p) + -self.depth(p) % min(4, p.depth)) * self.sharers(p).texels

    def applies(self, p: ConvProblem, limits: Limits) -> bool:
        slices = self.span(p).slices
        if self.sharers(p) != SINGLE and (p.depth % 4 or p.depth < 16):
            return False
        if p.depthwise and self.winograd and self.quad != SINGLE:
            return False
        if self.block.texels > limits.outputs or slices > ceil_div(p.channels, 4):
            return False
        if p.group > 1 and not p.depthwise and (p.depth % 4 or p.channels // p.group % (4 * slices)):
            return False
        for axis in range(2 - self.winograd, 2):
            plain = p.windows.strides[axis] == p.windows.dilations[axis] == 1
            if not (p.fixed and plain and p.windows.size[axis] % 3 == 0 and self.span(p)[1 + axis] % 2 == 0):
                return False
        if self.weights == "literal":
            return p.fixed and self.multiplies(p) * p.depth <= LONGEST_LITERAL
        row, aligned = self.row_texels(p), ROW_ALIGNMENT * 16 % limits.block_alignment == 0
        if self.weights == "block" and not (aligned and row * 16 <= limits.block_bytes):
            return False
        if not fits((ceil_div(p.channels, 4 * slices), row, 4), 2, limits.texture_side):
            return False
        rows, columns = self.loops(p)
        steps = (rows * (columns + (columns > 1)) + 1) * ceil_div(self.depth(p), 4)
        short = self.multiplies(p) * min(p.depth, 4) <= 2 * LONGEST_BODY * rows * columns
        return short and steps <= limits.loop_steps // 2

    def taps(self, p: ConvProblem, loops: tuple[int, int] = (1, 1)) -> tuple[Taps, Taps]:
        """Of the whole window, or of one step of the `loops` over it."""
        rows, columns = (size // steps for size, steps in zip(p.windows.size, loops, strict=True))
        strides, dilations = p.windows.strides, p.windows.dilations
        _, height, width = self.span(p)
        return (
            taps_of(height, rows, strides[0], dilations[0], self.winograd == 2, p.enlarged),
            taps_of(width, columns, strides[1], dilations[1], self.winograd >= 1, p.enlarged),
        )

    def multiplies(self, p: ConvProblem) -> int:
        """In one fragment, for each input channel."""
        down, across = self.taps(p)
        return down.multiplies * across.multiplies * min(4 * self.span(p).slices, p.channels)

    def loops(self, p: ConvProblem) -> tuple[int, int]:
        """The steps of its loops over the window's rows and columns. An axis that is written out has one."""
        long = not self.unrolled and self.winograd < 2 and self.multiplies(p) * min(p.depth, 4) > LONGEST_BODY
        rows, columns = p.windows.size
        return rows if long or self.rolled else 1, columns if self.rolled == 2 else 1

    def row_texels(self, p: ConvProblem) -> int:
        """The weights of one group of output slices."""
        down, across = self.taps(p)
        used = self.padded_depth(p) * len(down.products) * len(across.products) * self.span(p).slices
        return ceil_div(used, ROW_ALIGNMENT) * ROW_ALIGNMENT

    def arrange(self, p: ConvProblem, w: Node) -> Node:
        """The weights as `[group, texel, output lane]`, by step, tap, output slice, input lane and sharer."""
        if self.winograd:
            w = rearranged(w, WinogradWeights(self.winograd, p.enlarged))
        slices, lanes, sharers = self.span(p).slices, min(4, p.depth), self.sharers(p).texels
        groups, taps = ceil_div(p.channels, 4 * slices), w.shape[2] * w.shape[3]
        used = self.padded_depth(p) * taps * slices
        return view_node(
            w,
            Pad(((0, -p.channels % (4 * slices)), (0, self.padded_depth(p) - p.depth), (0, 0), (0, 0))),
            Reshape((groups, slices, 4, self.padded_depth(p) // lanes // sharers, sharers, lanes, taps)),
            Permute((0, 3, 6, 1, 5, 4, 2)),
            Reshape((groups, used, 4)),
            Pad(((0, 0), (0, self.row_texels(p) - used), (0, 0))),
        )
