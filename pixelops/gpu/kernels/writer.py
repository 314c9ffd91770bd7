"""Writes any convolution kernel as GLSL.

The kernels are generated, since they are fast only with every sum in a register and every tap written out, and
drivers cannot be relied on to unroll loops that far.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from pixelops.gpu.index import ZERO, Index
from pixelops.gpu.kernels.conv import ConvKernel, ConvProblem
from pixelops.gpu.kernels.taps import Terms
from pixelops.gpu.layout import SINGLE, Packed
from pixelops.gpu.node import Node, Parts
from pixelops.gpu.reader import Reader
from pixelops.ops.core.views import View

LONGEST_UNROLLED = 3_200  # multiply-adds


def emit_conv(
    kernel: ConvKernel, reader: Reader, p: ConvProblem, x: Node, table: Node, layout: Packed, group: int
) -> list[str]:
    """Write the kernel, and name its results layer by layer. Only literal weights depend on `group`."""
    row = layout.cell(reader).slice // kernel.span(p).slices
    if kernel.weights == "block":
        reader.declarations.append(f"layout(std140) uniform Weights {{ vec4 W[{kernel.row_texels(p)}]; }};")

    def weights(first: Index) -> Callable[[int], str]:
        if kernel.weights == "literal":
            return lambda at: f"vec4({', '.join(map(_literal, table.op.array[group, first.offset + at].tolist()))})"
        with nullcontext() if reader.general else reader.literal_numbers():
            if kernel.weights == "texture":
                return reader.row_of(table, row, first)
            start = reader.index(first)
        return lambda at: reader.variable("vec4", f"W[{start} + {at}]", "weight")

    return _Writer(kernel, reader, p, x, layout, weights).write()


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
        self.rows, self.columns = kernel.loops(p)
        self.down, self.across = kernel.taps(p, kernel.loops(p))
        self.slices = range(kernel.span(p).slices)
        places = itertools.product(self.slices, range(self.down.totals), range(self.across.totals))
        self.totals = {place: reader.variable("vec4", "vec4(0)", "sum") for place in places}

    def write(self) -> list[str]:
        whole, spare = divmod(self.kernel.depth(self.p), 4)
        if self.kernel.unrolled:
            for number in range(whole):
                self._add_slice(Index(number), 4)
        elif self.sharers != SINGLE and self.p.depth % 16:  # some fragments have one step fewer
            steps = self.reader.let("int", f"({self.p.depth // 4 + 3} - {self.reader.index(self.member)}) >> 2")
            with self.reader.loop(whole, steps) as index:
                self._add_slice(index, 4)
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
        if len(shares) == 1:
            return shares[0]
        return self.reader.variable("vec4", f"px_quad_sum({', '.join(shares)})", "sum")

    def _loop(self, count: int) -> AbstractContextManager[Index]:
        """Given a bound that it can see, a driver may unroll a long kernel, and take seconds to compile it."""
        roomy = self.reader.limits.family.timed and not self.kernel.rolled and not self.reader.general
        short = roomy and self.kernel.multiplies(self.p) * self.kernel.depth(self.p) <= LONGEST_UNROLLED
        return self.reader.loop(count, "" if short else self.reader.size(count, "steps"))

    def _add_slice(self, slice_: Index, lanes: int) -> None:
        """Add what one slice of the input gives to every running sum."""
        taps = list(itertools.product(self.down.products, self.across.products))
        stride = min(4, self.p.depth)
        with self._loop(self.rows) as row, self._loop(self.columns) as column:
            first = ((slice_ * self.rows + row) * self.columns + column) * (len(taps) * len(self.slices) * stride)
            weight = self.weights(first * self.sharers.texels + self.member)
            if self.p.depthwise:
                operands = [self._operands(self.cell.slice + m, 4, row, column) for m in self.slices]
            else:
                own = self._in_own_group(slice_ * self.sharers.texels + self.member)
                operands = [self._operands(own, lanes, row, column)] * len(self.slices)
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

    def _operands(self, slice_: Index, lanes: int, row: Index, column: Index) -> Callable[[Terms, Terms], str]:
        """Names sums of the texels of one slice of the input."""
        cell, windows = self.cell, self.p.windows
        top = cell.y * windows.strides[0] + row * windows.dilations[0]
        left = cell.x * windows.strides[1] + column * windows.dilations[1]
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
