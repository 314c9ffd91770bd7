"""Fills the holes of glsl/kernels/conv.glsl, for any convolution kernel."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

from pixelops.gpu.codegen.reader import Reader
from pixelops.gpu.codegen.skeletons import Holes, follow
from pixelops.gpu.graph.node import Node, Parts
from pixelops.gpu.kernels.conv_form import ConvForm, ConvProblem
from pixelops.gpu.kernels.taps import Terms
from pixelops.gpu.texels.index import ZERO, Index
from pixelops.gpu.texels.layout import SINGLE, Packed
from pixelops.ops.core.views import View

LONGEST_UNROLLED = 3_200  # multiply-adds


class ConvWriter:
    def __init__(
        self, kernel: ConvForm, reader: Reader, p: ConvProblem, operands: Sequence[Node], layout: Packed, group: int
    ) -> None:
        self.kernel, self.reader, self.p, self.layout, self.group = kernel, reader, p, layout, group
        self.x, self.table = operands
        self.table_row = layout.cell(reader).slice // kernel.span(p).slices
        self.sharers = kernel.sharers(p)
        alone = self.sharers == SINGLE
        self.cell = layout.cell(reader) if alone else layout.quad_cell(reader)
        self.member = ZERO if alone else layout.member(reader)
        self.rows, self.columns = kernel.loops(p)
        self.down, self.across = kernel.taps(p, kernel.loops(p))
        self.taps = list(itertools.product(self.down.products, self.across.products))
        self.slices = range(kernel.span(p).slices)
        self.stride = min(4, p.depth)  # the weights for one tap and one output slice
        self.sums: dict[tuple[int, int, int], str] = {}  # by slice, row and column

    def write(self) -> list[str]:
        if self.kernel.weights == "block":
            size = self.kernel.row_texels(self.p)
            self.reader.declarations.append(f"layout(std140) uniform Weights {{ vec4 W[{size}]; }};")
        follow("conv", self.reader, self)
        return [self._result(within) for within in itertools.product(*map(range, self.kernel.block))]

    # The holes

    def for_each_sum(self, _: Holes) -> Iterator[Holes]:
        for place in itertools.product(self.slices, range(self.down.totals), range(self.across.totals)):
            self.sums[place] = self.reader.new_name("sum")
            yield {"sum": self.sums[place]}

    def for_each_slice(self, _: Holes) -> Iterator[Holes]:
        whole, spare = divmod(self.kernel.depth(self.p), 4)
        if self.kernel.unrolled:
            yield from ({"slice": Index(number), "lanes": 4} for number in range(whole))
        elif self.sharers != SINGLE and self.p.depth % 16:  # some fragments have one step fewer
            steps = self.reader.let("int", f"({self.p.depth // 4 + 3} - {self.reader.index(self.member)}) >> 2")
            with self.reader.loop(whole, steps) as index:
                yield {"slice": index, "lanes": 4}
        elif whole:
            for start, end in itertools.pairwise(sorted({0, whole, *_seams(self.x)})):
                with self._loop(end - start) as index:
                    yield {"slice": index + start, "lanes": 4}
        if spare:  # the lanes past the last channel may hold anything, so they are never touched
            yield {"slice": Index(whole), "lanes": spare}

    def for_each_part_of_the_window(self, holes: Holes) -> Iterator[Holes]:
        slice_ = holes["slice"]
        with self._loop(self.rows) as row, self._loop(self.columns) as column:
            step = (slice_ * self.rows + row) * self.columns + column
            first = step * (len(self.taps) * len(self.slices) * self.stride)
            weights = self._weights(first * self.sharers.texels + self.member)
            if self.p.depthwise:
                inputs = [self._inputs(self.cell.slice + m, 4, row, column) for m in self.slices]
            else:
                own = self._in_own_group(slice_ * self.sharers.texels + self.member)
                inputs = [self._inputs(own, holes["lanes"], row, column)] * len(self.slices)
            yield {"weights": weights, "inputs": inputs}

    def for_each_tap(self, holes: Holes) -> Iterator[Holes]:
        """And for each output slice."""
        for (tap, uses), m in itertools.product(enumerate(self.taps), self.slices):
            read = holes["inputs"][m]
            pixels = [(self.sums[m, y.total, x.total], read(y.inputs, x.inputs)) for y, x in itertools.product(*uses)]
            yield {"pixels": pixels, "first": (tap * len(self.slices) + m) * self.stride}

    def for_each_weight(self, holes: Holes) -> Iterator[Holes]:
        for lane in range(holes["lanes"]):
            weight = holes["weights"]((holes["first"] + lane) * self.sharers.texels)
            yield {"weight": weight, "lane": "" if self.p.depthwise else f".{'xyzw'[lane]}"}

    def for_each_pixel(self, holes: Holes) -> Iterator[Holes]:
        return ({"sum": total, "input": value + holes["lane"]} for total, value in holes["pixels"])

    # Their parts

    def _loop(self, count: int) -> AbstractContextManager[Index]:
        """Given a bound that it can see, a driver may unroll a long kernel, and take seconds to compile it."""
        roomy = self.reader.limits.family.timed and not self.kernel.rolled and not self.reader.general
        short = roomy and self.kernel.multiplies(self.p) * self.kernel.depth(self.p) <= LONGEST_UNROLLED
        return self.reader.loop(count, "" if short else self.reader.size(count, "steps"))

    def _weights(self, first: Index) -> Callable[[int], str]:
        """Names the weights from `first` on."""
        reader = self.reader
        if self.kernel.weights == "literal":
            return lambda at: _literal(self.table.op.array[self.group, first.offset + at].tolist())
        with nullcontext() if reader.general else reader.literal_numbers():
            if self.kernel.weights == "texture":
                return reader.row_of(self.table, self.table_row, first)
            start = reader.index(first)
        return lambda at: reader.variable("vec4", f"W[{start} + {at}]", "weight")

    def _in_own_group(self, slice_: Index) -> Index:
        p = self.p
        return slice_ + self.cell.slice // (p.channels // p.group // 4) * (p.depth // 4) if p.group > 1 else slice_

    def _inputs(self, slice_: Index, lanes: int, row: Index, column: Index) -> Callable[[Terms, Terms], str]:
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

    def _result(self, within: tuple[int, ...]) -> str:
        """One texel of this fragment's own block."""
        shares = []
        for part in itertools.product(*map(range, self.sharers)):
            m, y, x = (number * size + at for number, size, at in zip(part, self.kernel.block, within, strict=True))
            sums = functools.partial(lambda m, y, x: self.sums[m, y, x], m)
            shares.append(self._combine(self.down.outputs[y], self.across.outputs[x], sums))
        if len(shares) == 1:
            return shares[0]
        return self.reader.variable("vec4", f"px_quad_sum({', '.join(shares)})", "sum")

    def _combine(self, rows: Terms, columns: Terms, value: Callable[[int, int], str]) -> str:
        def total(terms: list[tuple[int, str]]) -> str:
            text = terms[0][1] + "".join(f" {'-+'[sign > 0]} {name}" for sign, name in terms[1:])
            return self.reader.let("vec4", text)

        return total([(down, total([(sign, value(y, x)) for sign, x in columns])) for down, y in rows])


def _seams(x: Node) -> list[int]:
    """The slices at which the input passes from one texture to the next. With a loop for each, no read must choose."""
    while isinstance(x.op, View):
        x = x.inputs[0]
    if not isinstance(x.op, Parts):
        return []
    return list(itertools.accumulate(part.shape[x.op.axis] // 4 for part in x.inputs[:-1]))


def _literal(values: Sequence[float]) -> str:
    return f"vec4({', '.join(f'{value:.8e}' for value in values)})"  # nine digits name any float32
