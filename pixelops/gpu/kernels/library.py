"""The convolution kernels on offer, ranked by what they would cost."""

from __future__ import annotations

import itertools

from pixelops.gl.limits import Limits
from pixelops.gpu.kernels.conv import ConvKernel, ConvProblem
from pixelops.gpu.layout import Block

BLOCKS = [
    *(Block(slices, 1, 1) for slices in (1, 2, 3, 4, 6, 8)),
    *(Block(slices, 1, 2) for slices in (1, 2, 3, 4)),
    *(Block(slices, *pixels) for slices in (1, 2) for pixels in ((2, 2), (1, 4))),
    Block(1, 2, 4),
    Block(1, 1, 8), Block(1, 1, 7),
]
CONV_KERNELS = [
    ConvKernel(weights, block, winograd, unrolled)  # type: ignore[arg-type]
    for (weights, unrolled), block, winograd in itertools.product((("texture", False), ("block", False), ("block", True), ("literal", True)), BLOCKS, range(3))
    if all(size % 2 == 0 for size in block[3 - winograd :])
]


class Library:
    def __init__(self, limits: Limits, software: bool, half: bool) -> None:
        self.kernels = list(CONV_KERNELS)
        self.limits, self.software, self.half = limits, software, half

    def serves(self, problem: ConvProblem) -> bool:
        return any(kernel.applies(problem, self.limits) for kernel in self.kernels)

    def choose(self, problem: ConvProblem, source: Block | None, runs: float) -> ConvKernel:
        usable = [kernel for kernel in self.kernels if kernel.applies(problem, self.limits)]
        return min(usable, key=lambda kernel: kernel != ConvKernel("texture", Block(1, 2, 2)))
