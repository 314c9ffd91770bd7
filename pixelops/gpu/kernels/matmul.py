"""The kernel for the product of two tensors, after glsl/kernels/matmul.glsl. A matrix of weights is a dense layer."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pixelops.gl.limits import Limits
from pixelops.gpu.codegen.reader import Reader
from pixelops.gpu.codegen.skeletons import Holes, follow
from pixelops.gpu.graph.node import Constant, MatMul, Node
from pixelops.gpu.kernels import conv_counts
from pixelops.gpu.kernels.conv_form import POINT, ConvForm, ConvProblem
from pixelops.gpu.kernels.costs import Counts
from pixelops.gpu.kernels.interface import Launch, Mesh, NewInput, Read
from pixelops.gpu.kernels.operands import Packer
from pixelops.gpu.texels.index import Index, broadcast
from pixelops.gpu.texels.layout import SINGLE, Block, Packed
from pixelops.support.sizes import hint, is_open, most, settled, typical

LONGEST_PRODUCT = 4096  # a longer inner axis is cut up, and the pieces are added


class MatMulProblem(NamedTuple):
    batch: int
    height: int
    inner: int
    columns: int

    @property
    def name(self) -> str:
        return "MatMul"

    @property
    def form(self) -> Hashable:
        return self.name

    @staticmethod
    def of(node: Node) -> MatMulProblem:
        *batch, rows, columns = node.shape
        return MatMulProblem(hint(math.prod(batch)), *map(typical, (rows, node.inputs[0].shape[-1], columns)))


@dataclass(frozen=True)
class MatMulKernel:
    """Its block is of slices of columns, by rows. Either operand may be packed along either of its last two axes."""

    block: Block

    op, takes = MatMul, MatMulProblem
    quad, source, weights = SINGLE, None, "texture"

    def __str__(self) -> str:
        return f"matmul {self.block}"

    def applies(self, p: MatMulProblem, limits: Limits) -> bool:
        used = self.block.width < 2 * p.height and 4 * self.block.slices < 2 * max(p.columns, 4)
        return used and self.block.texels <= limits.block_texels

    def counts(self, p: MatMulProblem) -> Counts:
        """Its work is that of a dense layer whose weights are in a texture."""
        layer = ConvProblem(p.batch, p.inner, p.columns, 1, p.height, POINT, 1, False)
        return conv_counts.counts(ConvForm("texture", self.block), layer)

    def scatter(self, p: MatMulProblem, source: tuple[Block, Block]) -> float:
        return 0

    def general_form(self, p: MatMulProblem) -> Hashable:
        return p.inner % 4

    def operands(self, p: MatMulProblem, inputs: Sequence[Node], packer: Packer) -> tuple[list[Node], list[Node]]:
        def matrix(x: Node) -> Node:
            if isinstance(x.op, Constant):
                return Node(x.op, (), x.shape, x.dtype)  # a node of its own, since weights may be narrowed
            last = len(x.shape) - 1
            return x if x.axis == last - 1 else packer.packed(x, last)

        operands = list(map(matrix, inputs))
        return operands, [x for x in operands if isinstance(x.op, Constant)]

    def terms(self, p: MatMulProblem, operands: Sequence[Node]) -> int:
        return operands[0].shape[-1]

    def emit(self, reader: Reader, p: MatMulProblem, operands: Sequence[Node], layout: Packed, group: int) -> list[str]:
        writer = _Writer(reader, operands, layout)
        follow("matmul", reader, writer)
        return list(writer.sums.values())

    def factors(self, launch: Launch, operands: Sequence[Node], at: Mesh, read: Read) -> Sequence[np.ndarray]:
        (*batch, row, column), inner = (index[..., None] for index in at), np.arange(operands[0].shape[-1])
        places = [*batch, row, inner], [*batch, inner, column]
        return [
            read(x, [index * (size > 1) for index, size in zip(place, x.shape, strict=True)])
            for x, place in zip(operands, places, strict=True)
        ]

    def sample(self, p: MatMulProblem, new_input: NewInput) -> Node:
        a, b = (new_input((p.batch, *sides), 2, SINGLE, SINGLE) for sides in (p[1:3], p[2:]))
        return Node(MatMul(2), [a, b], (p.batch, p.height, p.columns), a.dtype)

    def part(self, p: MatMulProblem, height: int, width: int) -> MatMulProblem:
        return p._replace(height=min(p.height, height), columns=min(p.columns, width))


class _Writer:
    def __init__(self, reader: Reader, operands: Sequence[Node], layout: Packed) -> None:
        self.reader, self.layout, self.cell, (self.a, self.b) = reader, layout, layout.cell(reader), operands
        self.sums: dict[tuple[int, int], str] = {}  # by slice and row

    def for_each_sum(self, _: Holes) -> Iterator[Holes]:
        for place in itertools.product(range(self.layout.block.slices), range(self.layout.block.width)):
            self.sums[place] = self.reader.new_name("sum")
            yield {"sum": self.sums[place]}

    def for_each_run(self, _: Holes) -> Iterator[Holes]:
        reader, inner = self.reader, self.a.shape[-1]
        whole, spare = map(settled, divmod(inner, 4))
        if most(whole):
            with reader.loop(whole, reader.size(whole, "inner")) as index:
                yield {"run": [index * 4 + lane for lane in range(4)]}
        if is_open(spare):
            with reader.loop(inner, reader.size(inner, "end"), reader.size(4 * whole, "spare")) as index:
                yield {"run": [index]}
        elif spare:
            last = reader.opaque(reader.size(whole, "inner"), whole + 1)
            yield {"run": [last * 4 + lane for lane in range(spare)]}

    def for_each_product(self, holes: Holes) -> Iterator[Holes]:
        run: list[Index] = holes["run"]
        for (slice_, row), total in self.sums.items():
            lanes = self.layout.lanes(self.cell, slice_, 0, row)
            left = self.reader.read(self.a, tuple(broadcast((*lanes[0][:-1], k), self.a.shape) for k in run))
            for k, letter in zip(run, "xyzw", strict=False):
                right = self.reader.read(self.b, tuple(broadcast((*at[:-2], k, at[-1]), self.b.shape) for at in lanes))
                yield {"sum": total, "right": right, "left": f"{left}.{letter}"}
