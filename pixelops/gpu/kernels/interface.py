"""What every kernel offers. A new one is a file with such a class, and an entry in the library."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from pixelops.gl.limits import Limits
from pixelops.gpu.codegen.reader import Reader
from pixelops.gpu.graph.node import Node, Product
from pixelops.gpu.kernels.costs import Counts
from pixelops.gpu.kernels.operands import Packer
from pixelops.gpu.texels.layout import Block, Packed
from pixelops.support.tensor import Shape

Mesh = Sequence[np.ndarray]  # an array of indices for each axis; they broadcast against one another
Read = Callable[[Node, Mesh], np.ndarray]
NewInput = Callable[[Shape, int, Block, Block], Node]  # a stored tensor of this shape, axis, block and quad


class Problem(Hashable, Protocol):
    """What a kernel is chosen by: a product's sizes, in plain numbers. Equal problems share one ranking."""

    @property
    def height(self) -> int:
        """Its rows. A trial may take fewer."""

    @property
    def name(self) -> str: ...

    @property
    def form(self) -> Hashable:
        """What its program depends on, which the size of the input is not part of."""


class Kernel(Hashable, Protocol):
    """Each method's `problem` is of the class `takes`, whose `of(node)` makes one from a node of class `op`."""

    op: Any
    takes: Any

    @property
    def block(self) -> Block:
        """What one fragment writes."""

    @property
    def quad(self) -> Block:
        """The four blocks that a square of fragments works on together."""

    @property
    def source(self) -> tuple[Block, Block] | None:
        """The block and the quad in which it reads its first operand best, if it has a preference."""

    @property
    def weights(self) -> str:
        """Where its second operand is: in a "texture", in a uniform "block", or "literal" in the text."""

    def applies(self, problem: Any, limits: Limits, /) -> bool: ...

    def counts(self, problem: Any, /) -> Counts:
        """What the library ranks it by."""

    def scatter(self, problem: Any, source: tuple[Block, Block], /) -> float:
        """From how many further patches of texels a square of fragments fetches, given its input's block and quad."""

    def general_form(self, problem: Any, /) -> Hashable:
        """What its text depends on when the numbers of channels are uniforms."""

    def operands(self, problem: Any, inputs: Sequence[Node], packer: Packer, /) -> tuple[list[Node], list[Node]]:
        """The inputs in the form that it reads, and those of them that are weights."""

    def terms(self, problem: Any, operands: Sequence[Node], /) -> int:
        """The multiplies for each result."""

    def emit(self, reader: Reader, problem: Any, operands: Sequence[Node], layout: Packed, group: int, /) -> list[str]:
        """Write it, and name its results layer by layer. Only literal weights depend on the `group` of slices."""

    def factors(self, launch: Launch, operands: Sequence[Node], at: Mesh, read: Read, /) -> Sequence[np.ndarray] | None:
        """For its check: inputs and weights whose products, summed over the last axis, are the results `at`."""

    def sample(self, problem: Any, new_input: NewInput, /) -> Node:
        """The problem as a graph of its own, for a trial or a check."""

    def part(self, problem: Any, height: int, width: int, /) -> Any:
        """The problem at no more than this size, and for no more than one program."""


@dataclass(frozen=True)
class Launch(Product):
    """A product with its kernel chosen. Its inputs are that kernel's operands."""

    kernel: Kernel
    problem: Any
    axis: int
    partial: bool
    weights: tuple[int, ...]  # the slots of those operands
    given: Sequence[Node] = field(compare=False)  # the inputs as the model has them
