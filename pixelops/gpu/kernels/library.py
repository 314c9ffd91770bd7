"""The convolution kernels on offer, ranked by what they would cost."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from pixelops.gl.limits import Limits
from pixelops.gpu.index import ceil_div
from pixelops.gpu.kernels import costs
from pixelops.gpu.kernels.conv import POINT, THREE, ConvKernel, ConvProblem
from pixelops.gpu.kernels.taps import PLANES
from pixelops.gpu.layout import SINGLE, SLICES, Block
from pixelops.horizon import HORIZON, LONG_JOB
from pixelops.lru import Lru

ROWS = Block(2, 2, 1)  # a quad of two slices by two rows


def _family(weights: Any, winograd: int, *blocks: tuple[int, int, int], quad: Block = SINGLE) -> list[ConvKernel]:
    return [ConvKernel(weights, Block(*block), winograd, quad) for block in blocks]


# Each wins for some layer on some driver, or where there are only four draw buffers.
CONV_KERNELS = [
    *_family("texture", 0, (1, 1, 1), (1, 1, 4), (1, 2, 2), (1, 1, 7), (1, 2, 4), (2, 1, 4), (2, 2, 2)),
    *_family("texture", 1, (1, 2, 4)),
    *_family("texture", 0, (1, 2, 2), (1, 1, 7), quad=SLICES),
    *_family("texture", 0, (1, 1, 1), (1, 1, 2), (1, 2, 2), (1, 1, 7), (1, 2, 4), quad=ROWS),
    *_family("texture", 2, (1, 2, 4), quad=ROWS),
    *_family("block", 0, (1, 1, 4), (2, 1, 2), (1, 1, 8), (2, 1, 4), (2, 2, 2), (3, 1, 1), (4, 1, 2), (8, 1, 1)),
    *_family("block", 1, (1, 4, 2), (1, 1, 8), (2, 1, 4)),
    *_family("block", 2, (1, 2, 4)),
    *_family("literal", 0, (4, 1, 1), (6, 1, 1), (8, 1, 1)),
    *_family("literal", 1, (2, 1, 2), (3, 1, 2), (4, 1, 2), (2, 2, 2)),
    *_family("literal", 2, (2, 2, 2)),
]

LONGEST_COMPILE = 4  # seconds for one layer, whatever it would gain
RUN_OVERHEAD = 2e-4  # seconds that any run takes, whatever its kernels
PIECES = (2, 3, 4, 6, 8, 12, 16)
LARGEST_PLANES = 2**21  # elements
PLANES_MARGIN = 0.9  # they need more programs, so they must be clearly faster
SHORTLIST = 8
TRIALS = 4
TRIAL_MARGIN = 1.3  # a kernel estimated to cost more than this times the cheapest is not tried
TRIAL_SHARE = 0.02  # of a plan's time; a smaller layer is not worth trials


class Layer(NamedTuple):
    problem: ConvProblem
    weights: Hashable  # tells apart the weights of layers that are otherwise alike
    name: Hashable
    source: Hashable  # the name of the layer that it reads, if it reads one


class Offer(NamedTuple):
    kernel: ConvKernel
    run: float  # seconds
    compile: float
    counts: costs.Counts


Trial = tuple[ConvProblem, Offer]
Timer = Callable[[Sequence[Trial]], Sequence[float]]  # measures the seconds of each


class Library:
    def __init__(self, limits: Limits, software: bool, half: bool) -> None:
        self.kernels = list(CONV_KERNELS)
        self.checked: set[ConvKernel] = set()
        self.limits, self.half = limits, half
        self.figures = costs.SOFTWARE if software else costs.HARDWARE
        self._offers: Lru[list[Offer]] = Lru(1024)
        self._cuts: Lru[tuple[float, int]] = Lru(1024)
        self._timed: Lru[float] = Lru(4096)
        self._compiled: Lru[bool] = Lru(1024)

    def withdraw(self, kernel: ConvKernel) -> None:
        self.kernels.remove(kernel)
        self._offers.clear()
        self._cuts.clear()

    def offers(self, problem: ConvProblem) -> list[Offer]:
        def offer(kernel: ConvKernel) -> Offer:
            counts = costs.counts(kernel, problem)
            run = costs.run_seconds(kernel, counts, self.figures, self.half)
            return Offer(kernel, run, costs.compile_seconds(counts, self.figures), counts)

        def every() -> list[Offer]:
            offers = [offer(kernel) for kernel in self.kernels if kernel.applies(problem, self.limits)]
            return [offer for offer in offers if offer.compile <= LONGEST_COMPILE] or offers

        return self._offers.get(problem, every)

    def pieces(self, p: ConvProblem) -> int:
        """Into how many runs of input channels to cut a layer, so that a deep, small one has fragments enough."""
        return self._best_cut(p)[1]

    def prefers_planes(self, p: ConvProblem) -> bool:
        """Whether Winograd's transforms should have draws of their own.

        The planes take four times the input's memory, and their weights nearly twice the layer's. So they are for small
        layers, and where the weights are the larger, for long jobs only.
        """
        if not (p.windows == THREE and p.fixed and p.group == 1 and p.depth % 4 == p.channels % 4 == 0):
            return False
        height, width = ceil_div(p.height, 2), ceil_div(p.width, 2)
        planes = ConvProblem(p.batch, p.depth, PLANES * p.channels, height, width, POINT, PLANES, True)
        cells = PLANES * p.batch * height * width
        thrifty = cells >= (PLANES - 9) * p.channels or HORIZON.get() >= LONG_JOB
        if p.enlarged or not thrifty or cells * (p.depth + p.channels) > LARGEST_PLANES:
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
            return min((x.run for x in self.offers(cut) if not x.kernel.unrolled), default=math.inf) + adding

        texels = p.batch * p.height * p.width * p.channels // 4
        whole = p.group == 1 and p.channels % 4 == 0
        counts = [1, *(count for count in PIECES if whole and p.depth % (4 * count) == 0)]
        return self._cuts.get(p, lambda: min((seconds(count), count) for count in counts))

    def choose(self, layers: Sequence[Layer], horizon: float, timer: Timer | None = None) -> list[ConvKernel]:
        """The kernels that take least time, compiling included, if the plan is to run for `horizon` seconds in all.

        What has been compiled is free, so a new input size keeps to the same programs unless much is to be gained.
        """
        fastest = [min(offer.run for offer in self.offers(layer.problem)) for layer in layers]
        total = RUN_OVERHEAD + sum(fastest)
        runs = max(1.0, horizon / total)
        alike = Counter(layer.problem for layer in layers)

        def cost(layer: Layer, offer: Offer) -> float:
            sharers = 1 if offer.kernel.weights == "literal" else alike[layer.problem]
            return offer.run * runs + (_program(layer, offer.kernel) not in self._compiled) * offer.compile / sharers

        offers = {layer: sorted(self.offers(layer.problem), key=functools.partial(cost, layer)) for layer in layers}
        if timer:
            large = [x for x, t in zip(layers, fastest, strict=True) if t * alike[x.problem] >= TRIAL_SHARE * total]
            for x in large:
                offers[x] = [o for o in offers[x][:TRIALS] if cost(x, o) <= TRIAL_MARGIN * cost(x, offers[x][0])]
            large = [x for x in large if len(offers[x]) > 1]
            times = self._tried([(x.problem, offer) for x in large for offer in offers[x]], timer)
            for layer in large:
                tried = [offer._replace(run=times[layer.problem, offer]) for offer in offers[layer]]
                offers[layer] = sorted(tried, key=functools.partial(cost, layer))
        shortlists = {layer: {offer: cost(layer, offer) for offer in offers[layer][:SHORTLIST]} for layer in layers}
        chosen = self._agree(shortlists, runs)
        for layer, offer in chosen.items():
            self._compiled.get(_program(layer, offer.kernel), lambda: True)
        return [chosen[layer].kernel for layer in layers]

    def _agree(self, shortlists: dict[Layer, dict[Offer, float]], runs: float) -> dict[Layer, Offer]:
        """The cheapest choice for all layers together, since each is slower on some of its source's layouts.

        A layer has one source at most, and comes after it. So each can add its best answer to its source's costs.
        """
        named = {layer.name: layer for layer in shortlists}

        def answer(layer: Layer, source: Offer | None) -> tuple[float, Offer]:
            def cost(offer: Offer) -> float:
                kernel = offer.kernel
                stored = (source.kernel.block, source.kernel.quad) if source else kernel.source
                scatter = costs.scatter(kernel, layer.problem, stored)
                return shortlists[layer][offer] + self._friction(offer, scatter) * runs

            return min(((cost(offer), offer) for offer in shortlists[layer]), key=lambda pair: pair[0])

        for layer in reversed(shortlists):
            for source in shortlists[named[layer.source]] if layer.source in named else ():
                shortlists[named[layer.source]][source] += answer(layer, source)[0]
        chosen: dict[Layer, Offer] = {}
        for layer in shortlists:
            chosen[layer] = answer(layer, chosen.get(named.get(layer.source)))[1]  # type: ignore[arg-type]
        return chosen

    def _friction(self, offer: Offer, scatter: float) -> float:
        """The seconds that scattered fetches add."""
        seconds = functools.partial(costs.run_seconds, offer.kernel, offer.counts, self.figures, self.half)
        return seconds(scatter) - seconds(0) if scatter else 0

    def _tried(self, trials: Sequence[Trial], timer: Timer) -> dict[Trial, float]:
        new = [trial for trial in dict.fromkeys(trials) if trial not in self._timed]
        times = dict(zip(new, timer(new), strict=True))
        return {trial: self._timed.get(trial, functools.partial(times.__getitem__, trial)) for trial in trials}


def _program(layer: Layer, kernel: ConvKernel) -> Hashable:
    """What a kernel's program depends on, which the size of the input is not part of."""
    return layer.problem._replace(batch=0, height=0, width=0), kernel, kernel.weights == "literal" and layer.weights
