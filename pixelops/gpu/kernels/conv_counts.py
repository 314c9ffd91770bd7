"""Counts the work in a convolution kernel."""

from __future__ import annotations

import functools
import itertools
import math

from pixelops.gpu.kernels.conv_form import ConvForm, ConvProblem
from pixelops.gpu.kernels.costs import Counts
from pixelops.gpu.texels.layout import LONGEST_LINE, SINGLE, SLICES, Block
from pixelops.support.sizes import ceil_div

RESULT_OPERATIONS = 8  # to finish a texel, or to combine one of Winograd's further sums


def counts(kernel: ConvForm, p: ConvProblem) -> Counts:
    span, depth, parts = kernel.span(p), kernel.depth(p), math.prod(kernel.loops(p))
    down, across = kernel.taps(p, kernel.loops(p))
    groups = ceil_div(p.channels, 4 * kernel.block.slices * kernel.quad.slices)
    draws, steps = 1 if kernel.weights == "texture" else groups, ceil_div(depth, 4) * parts
    channels_read = 4 * span.slices if p.depthwise else depth
    reads, sums = down.reads * across.reads, down.totals * across.totals * span.slices
    weights = len(down.products) * len(across.products) * parts * span.slices * depth
    finishing = RESULT_OPERATIONS * (kernel.block.texels + sums - span.texels)
    arithmetic = _multiplies(kernel, p, groups) + _input_sums(kernel, p) * channels_read * parts + finishing
    return Counts(
        arithmetic=arithmetic,
        fetches=reads * parts * ceil_div(channels_read, 4),
        weights=weights,
        streamed=weights * _streamed_share(kernel, p),
        exchanges=kernel.block.texels * (span != kernel.block),
        writes=kernel.block.texels,
        registers=4 * sums + reads * min(4, channels_read),
        steps=steps,
        code=arithmetic if kernel.unrolled else arithmetic // steps,
        fragments=groups * _tile_fragments(kernel, p, one_draw=draws < groups),
        draws=draws,
        programs=groups if kernel.unrolled else 1,
    )


def _multiplies(kernel: ConvForm, p: ConvProblem, groups: int) -> int:
    multiplies = kernel.multiplies(p) * kernel.depth(p)
    if kernel.unrolled and groups > 1:  # the last group's unused slices are not written out
        return multiplies * p.channels // max(p.channels, 4 * kernel.span(p).slices * groups)
    return multiplies


def _input_sums(kernel: ConvForm, p: ConvProblem) -> int:
    """The additions of Winograd's transform of one input channel: along x, and then along y."""
    down, across = kernel.taps(p, kernel.loops(p))
    return sum([down.reads * across.operands, down.operands * across.operands][: kernel.winograd])


def _cells(kernel: ConvForm, p: ConvProblem) -> tuple[int, int]:
    """The rows and columns of blocks, or of quads, in one tile."""
    place = kernel.block.times(kernel.quad)
    return p.batch * ceil_div(p.height, place.height), ceil_div(p.width, place.width)


def _tile_fragments(kernel: ConvForm, p: ConvProblem, *, one_draw: bool) -> int:
    """Fragments are shaded in squares of four, so a draw's odd edges are wasted. A long line is folded."""
    rows, columns = _cells(kernel, p)
    if one_draw or kernel.quad != SINGLE or (rows == 1 and columns > LONGEST_LINE):
        return rows * columns * kernel.quad.texels
    return 4 * ceil_div(rows, 2) * ceil_div(columns, 2)


def _streamed_share(kernel: ConvForm, p: ConvProblem) -> float:
    """Of a fragment's weights, those that no neighbour brings into the cache."""
    cells = _cells(kernel, p)
    if kernel.quad == SINGLE:  # the fragments of a square that fetch the same weights; a tile may be one wide or high
        alike: float = math.prod(min(count, 2) for count in cells)
    else:
        alike = 4 * kernel.span(p).slices / (kernel.block.slices * kernel.quad.slices)
    side = 8 // math.isqrt(kernel.quad.texels)  # of the cells that are shaded at about the same time
    return 4 / alike - 1 + 1 / math.prod(min(count, side) for count in cells)


def scatter(kernel: ConvForm, p: ConvProblem, source: tuple[Block, Block]) -> float:
    """From how many further patches of texels a square of fragments fetches, given its input's block and quad."""
    if kernel.sharers(p) != SINGLE:
        return _scatter(SLICES, SINGLE, *source)
    square = Block(1, 2, 2) if kernel.quad == SINGLE else kernel.quad
    return _scatter(square, kernel.block.times(Block(1, *p.windows.strides)), *source)


@functools.cache
def _scatter(readers: Block, steps: Block, block: Block, quad: Block) -> float:
    """The fragments of `readers` read elements that lie `steps` apart."""
    members = [Block(*member).times(steps) for member in itertools.product(*map(range, readers))]
    square = Block(1, 2, 2) if quad == SINGLE else quad

    def further(patch: Block) -> int:
        places = (
            [(at % size, at // size // side) for at, size, side in zip(x, block, patch, strict=True)] for x in members
        )
        return len(set(map(tuple, places))) - 1

    return (further(square) + 2 * further(square.times(Block(1, 2, 2)))) / 3
