"""The kernels on offer, what each would cost, and whether a layer is better recast."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Any, NamedTuple

from pixelops.gl.families import LLVMPIPE
from pixelops.gl.limits import Limits
from pixelops.gpu.graph.node import Node
from pixelops.gpu.kernels import costs
from pixelops.gpu.kernels.conv import ConvKernel
from pixelops.gpu.kernels.conv_form import POINT, THREE, ConvProblem
from pixelops.gpu.kernels.interface import Kernel, Problem
from pixelops.gpu.kernels.matmul import MatMulKernel
from pixelops.gpu.kernels.measured import MEASURED
from pixelops.gpu.kernels.taps import PLANES
from pixelops.gpu.texels.layout import SINGLE, SLICES, Block
from pixelops.support.lru import Lru
from pixelops.support.sizes import ceil_div

ROWS = Block(2, 2, 1)  # a quad of two slices by two rows


def _family(weights: Any, winograd: int, *blocks: tuple[int, int, int], quad: Block = SINGLE) -> list[ConvKernel]:
    return [ConvKernel(weights, Block(*block), winograd, quad) for block in blocks]


# For the families that were timed. Each wins for some layer, or where there are only four draw buffers.
CONV_KERNELS = [
    *_family("texture", 0, (1, 1, 1), (1, 1, 4), (1, 2, 2), (1, 1, 7), (1, 2, 4), (2, 1, 4), (2, 2, 2)),
    *_family("texture", 1, (1, 2, 4)),
    *_family("texture", 0, (1, 2, 2), (1, 1, 7), quad=SLICES),
    *_family("texture", 0, (1, 1, 1), (1, 1, 2), (1, 2, 2), (1, 1, 7), (1, 2, 4), quad=ROWS),
    *_family("texture", 2, (1, 2, 4), quad=ROWS),
    *_family("block", 0, (1, 1, 4), (2, 1, 2), (1, 1, 8), (2, 1, 4), (2, 2, 2), (3, 1, 1), (8, 1, 1)),
    *_family("block", 1, (1, 4, 2), (1, 1, 8), (2, 1, 4)),
    *_family("block", 2, (1, 2, 4)),
    *_family("literal", 0, (4, 1, 1), (6, 1, 1), (8, 1, 1)),
    *_family("literal", 1, (2, 1, 2), (3, 1, 2), (4, 1, 2), (2, 2, 2)),
    *_family("literal", 2, (2, 2, 2)),
]

# For every family.
OTHER_KERNELS: list[Kernel] = [MatMulKernel(Block(*block)) for block in ((1, 1, 1), (1, 1, 2), (1, 1, 4), (2, 1, 4))]
PROBLEMS = {kernel.op: kernel.takes for kernel in (*CONV_KERNELS, *OTHER_KERNELS)}

LONGEST_COMPILE = 4  # seconds for one layer, whatever it would gain
UNRANKED = 10  # how many times slower than the best a kernel is taken to be where it was not measured
LONG_JOB = 30  # seconds
PIECES = (2, 3, 4, 6, 8, 12, 16)
LARGEST_CUT = 2**17  # texels of partial sums
LARGEST_PLANES = 2**21  # elements
PLANES_MARGIN = 0.9  # they need more programs, so they must be clearly faster


def problem_of(node: Node) -> Problem:
    return PROBLEMS[type(node.op)].of(node)


class Offer(NamedTuple):
    kernel: Kernel
    run: float  # seconds
    compile: float
    counts: costs.Counts


class Library:
    def __init__(self, limits: Limits, half: bool) -> None:
        self.limits, self.half, self.family = limits, half, limits.family
        # Unless the clock has ranked them: how many times slower than the best each is, on windows and on points.
        self._slowness = [] if self.family.timed else [*map(_relative, MEASURED[self.family.name])]
        measured = dict.fromkeys(kernel for table in self._slowness for kernel in table)
        self.kernels, self._withdrawn = list(measured or CONV_KERNELS), set[Kernel]()
        self.others = list(OTHER_KERNELS)
        self.figures = costs.INTEGRATED if measured else costs.SOFTWARE if self.family is LLVMPIPE else costs.HARDWARE
        self._offers: Lru[list[Offer]] = Lru(1024)
        self._cuts: Lru[tuple[float, int]] = Lru(1024)

    def withdraw(self, kernel: Any) -> None:
        (self.kernels if kernel in self.kernels else self.others).remove(kernel)
        self._withdrawn.add(kernel)
        self._forget()

    def narrow(self, limits: Limits) -> None:
        self.limits = limits
        self._forget()

    def widen(self, kernel: ConvKernel, size: costs.Counts) -> None:
        """This kernel has been seen to run well at this size. So offer all that are no larger, ranked as on NVIDIA."""
        registers, code = max(self.family.registers, size.registers), max(self.family.code, size.code)
        if (registers, code) != (self.family.registers, self.family.code):
            self.family = dataclasses.replace(self.family, registers=registers, code=code)
            self.kernels = [
                k for k in dict.fromkeys([*self.kernels, kernel, *CONV_KERNELS]) if k not in self._withdrawn
            ]
            self._slowness, self.figures = [], costs.HARDWARE
            self._forget()

    def _forget(self) -> None:
        self._offers.clear()
        self._cuts.clear()

    def seconds(self, kernel: Kernel, p: Any, counts: costs.Counts, scatter: float = 0) -> float:
        if not self._slowness or not isinstance(kernel, ConvKernel):
            return costs.run_seconds(kernel.weights, counts, self.figures, self.half, scatter)
        slowness = self._slowness[p.windows.size == POINT.size].get(kernel, UNRANKED)
        multiplies = 4 * kernel.span(p).texels * kernel.depth(p) * math.prod(p.windows.size)
        fetches = counts.fetches if p.depthwise else 0  # elsewhere the compiler has counted them
        return costs.measured_seconds(multiplies, fetches, counts, self.figures, slowness)

    def offers(self, problem: Problem) -> list[Offer]:
        """The kernels that this family can take. If none is small enough, the general form serves."""

        def offer(kernel: Kernel) -> Offer:
            counts = kernel.counts(problem)
            return Offer(
                kernel, self.seconds(kernel, problem, counts), costs.compile_seconds(counts, self.family), counts
            )

        def every() -> list[Offer]:
            kernels = [kernel for kernel in (*self.kernels, *self.others) if kernel.takes is type(problem)]
            offers = [offer(kernel) for kernel in kernels if kernel.applies(problem, self.limits)]
            offers = [
                o for o in offers if o.counts.registers <= self.family.registers and o.counts.code <= self.family.code
            ]
            offers = [o for o in offers if self._is_ranked(o.kernel, problem)] or offers
            return [offer for offer in offers if offer.compile <= LONGEST_COMPILE] or offers

        return self._offers.get(problem, every)

    def _is_ranked(self, kernel: Kernel, p: Any) -> bool:
        return (
            not self._slowness
            or not isinstance(kernel, ConvKernel)
            # A depthwise layer reads a window for each slice, so with all of them written out it spills.
            or (kernel in self._slowness[p.windows.size == POINT.size] and not (p.depthwise and kernel.unrolled))
        )

    def pieces(self, p: ConvProblem) -> int:
        """Into how many runs of input channels to cut a layer, so that a deep, small one has fragments enough."""
        return self._best_cut(p)[1]

    def prefers_planes(self, p: ConvProblem, seconds: float) -> bool:
        """Whether Winograd's transforms should have draws of their own.

        The planes take four times the input's memory, and their weights nearly twice the layer's. So they are for small
        layers, and where the weights are the larger, for long jobs only. A tiler has too little bandwidth.
        """
        if not (p.windows == THREE and p.fixed and p.group == 1 and p.depth % 4 == p.channels % 4 == 0):
            return False
        height, width = ceil_div(p.height, 2), ceil_div(p.width, 2)
        planes = ConvProblem(p.batch, p.depth, PLANES * p.channels, height, width, POINT, PLANES, True, guarded=False)
        cells = PLANES * p.batch * height * width
        thrifty = cells >= (PLANES - 9) * p.channels or seconds >= LONG_JOB
        if p.enlarged or self.family.tiler or not thrifty or cells * (p.depth + p.channels) > LARGEST_PLANES:
            return False
        before, after = cells * p.depth // 4, cells * p.channels // 4
        adding = functools.partial(costs.adding_seconds, f=self.figures)
        transforms = adding(4 * before, before) + adding(2 * after, after // 4)
        direct = min(self._best_cut(p)[0], *(offer.run for offer in self.offers(p)), math.inf)
        return self._best_cut(planes)[0] + transforms < PLANES_MARGIN * direct

    def _best_cut(self, p: ConvProblem) -> tuple[float, int]:
        def seconds(count: int) -> float:
            cut = p._replace(depth=p.depth // count, channels=p.channels * count, group=p.group * count)
            adding = (count > 1) * costs.adding_seconds(count * texels, texels, self.figures)
            return min((x.run for x in self.offers(cut) if x.kernel.weights != "literal"), default=math.inf) + adding

        texels = p.batch * p.height * p.width * p.channels // 4
        whole = p.group == 1 and p.channels % 4 == 0
        counts = [1, *(n for n in PIECES if whole and p.depth % (4 * n) == 0 and n * texels <= LARGEST_CUT)]
        return self._cuts.get(p, lambda: min((seconds(count), count) for count in counts))


def _relative(figures: dict[str, float]) -> dict[ConvKernel, float]:
    return {ConvKernel.named(name): figure / min(figures.values()) for name, figure in figures.items()}
