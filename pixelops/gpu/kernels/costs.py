"""Estimates what a convolution kernel costs, from counts of its work and a few figures for the driver."""

from __future__ import annotations

import math
from typing import NamedTuple

from pixelops.gpu.index import ceil_div
from pixelops.gpu.kernels.conv import ConvKernel, ConvProblem
from pixelops.gpu.layout import LONGEST_LINE, Block


class Counts(NamedTuple):
    """The first six are for one fragment."""

    arithmetic: int
    fetches: int
    weights: int  # vectors of four
    writes: int
    registers: int
    steps: int  # of its loops
    code: int  # arithmetic in the text of one program
    fragments: int
    draws: int
    programs: int


class Figures(NamedTuple):
    """Costs are in the time of one multiply-add, but for those in seconds. `benchmarks.kernels` fits them."""

    second: float  # multiply-adds in a second
    fragment: float
    fetch: float  # to issue it
    texture_weight: float
    block_weight: float
    block_miss: float  # more, where the uniform block is larger than the constant cache
    block_cache: float  # vectors
    fetch_wait: float  # in the texture unit, which works beside the arithmetic
    weight_wait: float
    write: float
    half: float  # what float16 storage leaves of the last three
    registers: float  # beyond so many, fewer fragments are in flight
    register_cost: float
    code: float  # beyond so much, the instruction cache overflows
    code_cost: float
    in_flight: float  # fragments' worth of time that is lost as the GPU fills and drains, or to idle rasteriser threads
    draw_fragments: float  # the fewest that a draw is charged for
    step_wait: float  # for a loop step's fetches, where no other fragment hides it
    draw_seconds: float
    compile_seconds: float  # for each thousand operations
    program_seconds: float


# fmt: off
HARDWARE = Figures(
    second=1.1e12, fragment=2, fetch=16, texture_weight=15, block_weight=0.1, block_miss=7, block_cache=560,
    fetch_wait=48, weight_wait=33, write=310, half=0.5, registers=130, register_cost=0.12, code=5500, code_cost=3,
    in_flight=530, draw_fragments=33, step_wait=870, draw_seconds=8e-6, compile_seconds=0.18, program_seconds=0.08,
)
SOFTWARE = Figures(
    second=3.6e10, fragment=200, fetch=28, texture_weight=33, block_weight=26, block_miss=0.7, block_cache=1000,
    fetch_wait=1, weight_wait=1, write=210, half=1, registers=430, register_cost=0.06, code=6700,
    code_cost=0.1, in_flight=1500, draw_fragments=9, step_wait=1, draw_seconds=1e-5, compile_seconds=0.3,
    program_seconds=0.07,
)
# fmt: on


def counts(kernel: ConvKernel, p: ConvProblem) -> Counts:
    block, literal = kernel.block, kernel.weights == "literal"
    rows = p.windows.size[0] if kernel.loops_over_rows(p) else 1
    down, across = kernel.taps(p, one_row=rows > 1)
    groups, input_slices = ceil_div(p.channels, 4 * block.slices), ceil_div(p.depth, 4)
    lanes = 4 * block.slices if p.depthwise else p.depth
    sums = (down.reads * across.operands) * (kernel.winograd > 0) + down.operands * across.operands * (
        kernel.winograd > 1
    )
    multiplies = kernel.multiplies(p) * p.depth
    if literal:  # the last group's unused slices are not written out
        multiplies = multiplies * p.channels // max(p.channels, 4 * block.slices * groups * (groups > 1))
    totals = down.totals * across.totals * block.slices
    arithmetic = multiplies + sums * lanes * rows + 4 * (2 * block.texels + 2 * (totals - block.texels))
    reads = down.reads * across.reads
    steps = input_slices * rows
    cells = p.batch * ceil_div(p.height, block.height), ceil_div(p.width, block.width)
    draws = 1 if kernel.weights == "texture" else groups
    # Fragments are shaded in squares of four, so a draw's odd edges are wasted.
    squares = draws == groups and not (cells[0] == 1 and cells[1] > LONGEST_LINE)
    fragments = groups * (4 * ceil_div(cells[0], 2) * ceil_div(cells[1], 2) if squares else cells[0] * cells[1])
    return Counts(
        arithmetic=arithmetic,
        fetches=reads * rows * ceil_div(lanes, 4),
        weights=len(down.products) * len(across.products) * rows * block.slices * p.depth,
        writes=block.texels,
        registers=4 * totals + reads * min(4, lanes),
        steps=steps,
        code=arithmetic if kernel.unrolled else arithmetic // steps,
        fragments=fragments,
        draws=draws,
        programs=groups if literal else 1,
    )


def scatter(kernel: ConvKernel, p: ConvProblem, source: Block) -> float:
    """How much dearer fetches are when neighbouring fragments do not read neighbouring texels of one layer."""
    steps = (
        size * stride / stored
        for size, stride, stored in zip(kernel.block[1:], p.windows.strides, source[1:], strict=True)
    )
    return math.prod(2 if step % 1 or step > 2 else 1 for step in steps)


def _overlapped(*times: float) -> float:
    """Units that work side by side take a little longer than the slowest of them."""
    return sum(time**3 for time in times) ** (1 / 3)


def run_seconds(kernel: ConvKernel, c: Counts, f: Figures, half: bool, scatter: float = 1) -> float:
    misses = c.weights / (c.weights + f.block_cache)
    loads = {"texture": f.texture_weight, "block": f.block_weight + f.block_miss * misses}
    weight = loads.get(kernel.weights, 0)
    issue = f.fragment + c.arithmetic + c.fetches * f.fetch + c.weights * weight
    issue *= 1 + f.register_cost * max(0, c.registers / f.registers - 1)
    issue *= 1 + f.code_cost * max(0, c.code / f.code - 1)
    storage = f.half if half else 1
    waits = c.fetches * f.fetch_wait * scatter + c.weights * f.weight_wait * (kernel.weights == "texture")
    full = (c.fragments + c.draws * f.draw_fragments) * _overlapped(
        issue, waits * storage, c.writes * f.write * storage
    )
    draining = f.in_flight * (issue + c.steps * f.step_wait)
    return _overlapped((full + draining) / f.second, c.draws * f.draw_seconds)


def adding_seconds(texels: int, f: Figures) -> float:
    """A draw that adds up partial sums."""
    return f.draw_seconds + texels * (f.fetch + f.fetch_wait + f.write / 2) / f.second


def compile_seconds(c: Counts, f: Figures) -> float:
    return c.programs * (f.program_seconds + f.compile_seconds * c.code / 1000)
