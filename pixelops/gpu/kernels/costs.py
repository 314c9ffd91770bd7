"""Estimates what a kernel costs, from counts of its work and a few figures for the driver."""

from __future__ import annotations

from typing import NamedTuple

from pixelops.gl.families import Family


class Counts(NamedTuple):
    """The first eight are for one fragment."""

    arithmetic: int
    fetches: int
    weights: int  # vectors of four
    streamed: float  # the weights that no neighbour has brought into the cache
    exchanges: int  # texels that are summed over a quad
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
    scatter: float  # more to issue a fetch, for each further patch that a square of fragments reads from
    scatter_wait: float
    stream_wait: float
    exchange: float
    write: float
    half: float  # what float16 storage leaves of the waits and the writes
    registers: float  # beyond so many, fewer fragments are in flight
    register_cost: float
    code: float  # beyond so much, the instruction cache overflows
    code_cost: float
    in_flight: float  # fragments' worth of time that is lost as the GPU fills and drains, or to idle rasteriser threads
    draw_fragments: float  # the fewest that a draw is charged for
    step_wait: float  # for a loop step's fetches, where no other fragment hides it
    draw_seconds: float


# fmt: off
HARDWARE = Figures(
    second=1.1e12, fragment=2, fetch=18, texture_weight=17, block_weight=0.1, block_miss=7, block_cache=560,
    fetch_wait=32, weight_wait=28, scatter=4, scatter_wait=26, stream_wait=41, exchange=140, write=330, half=0.5,
    registers=130, register_cost=0.24, code=5500, code_cost=3, in_flight=350, draw_fragments=110, step_wait=290,
    draw_seconds=6.8e-6,
)
SOFTWARE = Figures(
    second=3e10, fragment=80, fetch=17, texture_weight=9, block_weight=26, block_miss=0.7, block_cache=1000,
    fetch_wait=1, weight_wait=1, scatter=1, scatter_wait=1, stream_wait=1, exchange=20, write=130, half=1,
    registers=400, register_cost=0.07, code=6700, code_cost=0.1, in_flight=100, draw_fragments=9, step_wait=1,
    draw_seconds=5e-5,
)
# fmt: on
# A guess at an integrated GPU, for families that have only their compilers' statistics.
INTEGRATED = HARDWARE._replace(second=5e10, fetch=8, fetch_wait=8, write=60, draw_seconds=2e-5)


def _overlapped(*times: float) -> float:
    """Units that work side by side take a little longer than the slowest of them."""
    return sum(time**3 for time in times) ** (1 / 3)


def run_seconds(weights: str, c: Counts, f: Figures, half: bool, scatter: float = 0) -> float:
    misses = c.weights / (c.weights + f.block_cache)
    loads = {"texture": f.texture_weight, "block": f.block_weight + f.block_miss * misses}
    weight = loads.get(weights, 0)
    issue = f.fragment + c.arithmetic + c.fetches * (f.fetch + f.scatter * scatter)
    issue += c.weights * weight + c.exchanges * f.exchange
    issue *= 1 + f.register_cost * max(0, c.registers / f.registers - 1)
    issue *= 1 + f.code_cost * max(0, c.code / f.code - 1)
    storage = f.half if half else 1
    waits = c.fetches * (f.fetch_wait + f.scatter_wait * scatter)
    if weights == "texture":
        waits += c.weights * f.weight_wait + c.streamed * f.stream_wait
    full = (c.fragments + c.draws * f.draw_fragments) * _overlapped(
        issue, waits * storage, c.writes * f.write * storage
    )
    draining = f.in_flight * (issue + c.steps * f.step_wait)
    return _overlapped((full + draining) / f.second, c.draws * f.draw_seconds)


def measured_seconds(multiplies: int, fetches: int, c: Counts, f: Figures, slowness: float) -> float:
    """For a kernel whose compiler says that a fragment's work takes `slowness` times as long as in the best."""
    fragment = slowness * (multiplies + fetches * f.fetch) + c.writes * f.write
    return _overlapped((c.fragments + f.in_flight) * fragment / f.second, c.draws * f.draw_seconds)


def adding_seconds(fetches: int, writes: int, f: Figures) -> float:
    """A draw that only adds up texels."""
    return f.draw_seconds + _overlapped(fetches * (f.fetch + f.fetch_wait), writes * f.write) / f.second


def compile_seconds(c: Counts, family: Family) -> float:
    return c.programs * (family.program_seconds + family.compile_seconds * (c.code / 1000) ** family.growth)
