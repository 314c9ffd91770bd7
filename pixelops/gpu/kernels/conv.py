"""Convolution kernels. One generator writes them all; a `ConvKernel` says which."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from pixelops.gl.limits import Limits
from pixelops.gpu.index import ZERO, Index, ceil_div
from pixelops.gpu.kernels.taps import Taps, Terms, taps_of, winograd_weights
from pixelops.gpu.layout import SINGLE, SLICES, Block, Packed, fits
from pixelops.gpu.node import Constant, Node, Parts, constant_node, view_node
from pixelops.gpu.reader import Reader
from pixelops.ops.views import Pad, Permute, Reshape, View, Windows

LONGEST_BODY = 2_600  # multiply-adds in one loop step; beyond it, the rows of the window are looped over as well
LONGEST_UNROLLED = 3_200  # multiply-adds
LONGEST_LITERAL = 20_000  # multiply-adds in a shader with its weights written out
ROW_ALIGNMENT = 16  # texels: uniform blocks may start at any multiple of 256 bytes
POINT, THREE = Windows((1, 1), (1, 1), (1, 1)), Windows((3, 3), (1, 1), (1, 1))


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

    @property
    def depthwise(self) -> bool:
        return self.group > 1 and self.depth == 1 and self.channels == self.group


@dataclass(frozen=True)
class ConvKernel:
    weights: Literal["texture", "block", "literal"]  # in a texture, in a uniform block, or in the source
    block: Block
    winograd: int = 0  # along this many axes, x first
    quad: Block = SINGLE  # the four blocks that a square of fragments works on together

    @property
    def unrolled(self) -> bool:
        """Literal weights cannot be indexed by a loop. The others gain nothing from unrolling."""
        return self.weights == "literal"

    @property
    def source(self) -> tuple[Block, Block]:
        """The block and the quad that it reads best: its four fragments then fetch neighbouring texels."""
        return self.block._replace(slices=1), SINGLE if self.quad == SINGLE else SLICES

    def __str__(self) -> str:
        quad = f" quad {self.quad}" * (self.quad != SINGLE)
        return f"{self.weights} {self.block}{quad}" + ("", " winograd-x", " winograd")[self.winograd]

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
        return p.depth // self.sharers(p).texels

    def applies(self, p: ConvProblem, limits: Limits) -> bool:
        slices = self.span(p).slices
        if self.sharers(p) != SINGLE and p.depth % 16:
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
        rows = p.windows.size[0] if self.loops_over_rows(p) else 1
        steps = (rows + 1) * ceil_div(self.depth(p), 4)
        return self.multiplies(p) * min(p.depth, 4) <= 2 * LONGEST_BODY * rows and steps <= limits.loop_steps // 2

    def taps(self, p: ConvProblem, *, one_row: bool = False) -> tuple[Taps, Taps]:
        (rows, columns), strides, dilations = p.windows.size, p.windows.strides, p.windows.dilations
        _, height, width = self.span(p)
        return (
            taps_of(height, 1 if one_row else rows, strides[0], dilations[0], self.winograd == 2, p.enlarged),
            taps_of(width, columns, strides[1], dilations[1], self.winograd >= 1, p.enlarged),
        )

    def multiplies(self, p: ConvProblem) -> int:
        """In one fragment, for each input channel."""
        down, across = self.taps(p)
        return down.multiplies * across.multiplies * min(4 * self.span(p).slices, p.channels)

    def loops_over_rows(self, p: ConvProblem) -> bool:
        return not self.unrolled and self.winograd < 2 and self.multiplies(p) * min(p.depth, 4) > LONGEST_BODY

    def row_texels(self, p: ConvProblem) -> int:
        """The weights of one group of output slices."""
        down, across = self.taps(p)
        used = _padded_depth(p) * len(down.products) * len(across.products) * self.span(p).slices
        return ceil_div(used, ROW_ALIGNMENT) * ROW_ALIGNMENT

    def arrange(self, p: ConvProblem, w: Node) -> Node:
        """The weights as `[group, texel, output lane]`, by step, tap, output slice, input lane and sharer."""
        if self.winograd:
            assert isinstance(w.op, Constant)
            values = w.op.array
            for axis in range(4 - self.winograd, 4):
                values = winograd_weights(values, axis, p.enlarged)
            w = constant_node(values.astype(np.float32))
        slices, lanes, sharers = self.span(p).slices, min(4, p.depth), self.sharers(p).texels
        groups, taps = ceil_div(p.channels, 4 * slices), w.shape[2] * w.shape[3]
        used = _padded_depth(p) * taps * slices
        return view_node(
            w,
            Pad(((0, -p.channels % (4 * slices)), (0, -p.depth % lanes), (0, 0), (0, 0))),
            Reshape((groups, slices, 4, _padded_depth(p) // lanes // sharers, sharers, lanes, taps)),
            Permute((0, 3, 6, 1, 5, 4, 2)),
            Reshape((groups, used, 4)),
            Pad(((0, 0), (0, self.row_texels(p) - used), (0, 0))),
        )

    def emit(self, reader: Reader, p: ConvProblem, x: Node, table: Node, layout: Packed, group: int) -> list[str]:
        """Write the kernel, and name its results layer by layer. Only literal weights depend on `group`."""
        row = layout.cell(reader).slice // self.span(p).slices
        if self.weights == "block":
            reader.declarations.append(f"layout(std140) uniform Weights {{ vec4 W[{self.row_texels(p)}]; }};")

        def weights(first: Index) -> Callable[[int], str]:
            if self.weights == "literal":
                return lambda at: f"vec4({', '.join(map(_literal, table.op.array[group, first.offset + at].tolist()))})"
            with reader.literal_numbers():
                if self.weights == "texture":
                    return reader.row_of(table, row, first)
                start = reader.index(first)
            return lambda at: reader.variable("vec4", f"W[{start} + {at}]")

        return _Writer(self, reader, p, x, layout, weights).write()


def _padded_depth(p: ConvProblem) -> int:
    return p.depth + -p.depth % min(4, p.depth)


def _seams(x: Node) -> list[int]:
    """The slices at which the input passes from one texture to the next. With a loop for each, no read must choose."""
    while isinstance(x.op, View):
        x = x.inputs[0]
    if not isinstance(x.op, Parts):
        return []
    return list(itertools.accumulate(part.shape[x.op.axis] // 4 for part in x.inputs[:-1]))


def _literal(value: float) -> str:
    return f"{value:.8e}"  # nine digits name any float32


class _Writer:
    def __init__(
        self,
        kernel: ConvKernel,
        reader: Reader,
        p: ConvProblem,
        x: Node,
        layout: Packed,
        weights: Callable[[Index], Callable[[int], str]],
    ) -> None:
        self.kernel, self.reader, self.p, self.x, self.weights = kernel, reader, p, x, weights
        self.layout, self.sharers = layout, kernel.sharers(p)
        alone = self.sharers == SINGLE
        self.cell, self.member = (
            (layout.cell(reader), ZERO) if alone else (layout.quad_cell(reader), layout.member(reader))
        )
        self.rows = p.windows.size[0] if kernel.loops_over_rows(p) else 1
        self.down, self.across = kernel.taps(p, one_row=self.rows > 1)
        self.slices = range(kernel.span(p).slices)
        places = itertools.product(self.slices, range(self.down.totals), range(self.across.totals))
        self.totals = {place: reader.variable("vec4", "vec4(0)") for place in places}

    def write(self) -> list[str]:
        whole, spare = divmod(self.kernel.depth(self.p), 4)
        if self.kernel.unrolled:
            for number in range(whole):
                self._add_slice(Index(number), 4)
        elif whole:
            for start, end in itertools.pairwise(sorted({0, whole, *_seams(self.x)})):
                with self._loop(end - start) as index:
                    self._add_slice(index + start, 4)
        if spare:  # the lanes past the last channel may hold anything, so they are never touched
            self._add_slice(Index(whole), spare)
        return [self._result(within) for within in itertools.product(*map(range, self.kernel.block))]

    def _result(self, within: tuple[int, ...]) -> str:
        """One texel of this fragment's own block."""
        shares = []
        for part in itertools.product(*map(range, self.sharers)):
            m, y, x = (number * size + at for number, size, at in zip(part, self.kernel.block, within, strict=True))
            totals = functools.partial(lambda m, y, x: self.totals[m, y, x], m)
            shares.append(self._combine(self.down.outputs[y], self.across.outputs[x], totals))
        return shares[0] if len(shares) == 1 else self.reader.variable("vec4", f"px_quad_sum({', '.join(shares)})")

    def _loop(self, count: int) -> AbstractContextManager[Index]:
        """Given a bound that it can see, a driver may unroll a long kernel, and take seconds to compile it."""
        short = self.kernel.multiplies(self.p) * self.kernel.depth(self.p) <= LONGEST_UNROLLED
        return self.reader.loop(count, "" if short else self.reader.size(count, "steps"))

    def _add_slice(self, slice_: Index, lanes: int) -> None:
        """Add what one slice of the input gives to every running sum."""
        taps = list(itertools.product(self.down.products, self.across.products))
        stride = min(4, self.p.depth)
        with self._loop(self.rows) as row:
            first = (slice_ * self.rows + row) * (len(taps) * len(self.slices) * stride)
            weight = self.weights(first * self.sharers.texels + self.member)
            if self.p.depthwise:
                operands = [self._operands(self.cell.slice + m, 4, row) for m in self.slices]
            else:
                operands = [
                    self._operands(self._in_own_group(slice_ * self.sharers.texels + self.member), lanes, row)
                ] * len(self.slices)
            for (tap, uses), m in itertools.product(enumerate(taps), self.slices):
                products = [
                    (self.totals[m, y.total, x.total], operands[m](y.inputs, x.inputs))
                    for y, x in itertools.product(*uses)
                ]
                for lane in range(lanes):
                    w = weight(((tap * len(self.slices) + m) * stride + lane) * self.sharers.texels)
                    part = "" if self.p.depthwise else f".{'xyzw'[lane]}"
                    self.reader.line(" ".join(f"{total} += {w} * {value}{part};" for total, value in products))

    def _in_own_group(self, slice_: Index) -> Index:
        p = self.p
        return slice_ + self.cell.slice // (p.channels // p.group // 4) * (p.depth // 4) if p.group > 1 else slice_

    def _operands(self, slice_: Index, lanes: int, row: Index) -> Callable[[Terms, Terms], str]:
        """Names sums of the texels of one slice of the input."""
        cell, windows = self.cell, self.p.windows
        top, left = cell.y * windows.strides[0] + row * windows.dilations[0], cell.x * windows.strides[1]
        channels = [slice_ * 4 + lane for lane in range(lanes)]

        @functools.cache
        def read(down: int, across: int) -> str:
            y, x = top + down, left + across
            return self.reader.read(self.x, tuple(self.layout.position(cell.item, c, y, x) for c in channels))

        return functools.cache(functools.partial(self._combine, value=read))

    def _combine(self, rows: Terms, columns: Terms, value: Callable[[int, int], str]) -> str:
        def total(terms: list[tuple[int, str]]) -> str:
            text = terms[0][1] + "".join(f" {'-+'[sign > 0]} {name}" for sign, name in terms[1:])
            return self.reader.let("vec4", text)

        return total([(down, total([(sign, value(y, x)) for sign, x in columns])) for down, y in rows])
