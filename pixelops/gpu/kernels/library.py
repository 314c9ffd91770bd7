"""The convolution kernels on offer, ranked by what they would cost."""

from __future__ import annotations

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from pixelops.gl.limits import Limits
from pixelops.gpu.kernels import costs
from pixelops.gpu.kernels.conv import ConvKernel, ConvProblem
from pixelops.gpu.layout import Block
from pixelops.lru import Lru


def _family(weights: Any, winograd: int, *blocks: tuple[int, int, int]) -> list[ConvKernel]:
    return [ConvKernel(weights, Block(*block), winograd) for block in blocks]


# Each wins for some layer on some driver, or where there are only four draw buffers.
CONV_KERNELS = [
    *_family("texture", 0, (1, 1, 1), (1, 1, 4), (1, 2, 2), (1, 1, 7), (1, 1, 8), (1, 2, 4), (2, 1, 4), (2, 2, 2)),
    *_family("texture", 1, (1, 2, 4)),
    *_family("block", 0, (1, 1, 4), (2, 1, 2), (1, 1, 8), (1, 2, 4), (2, 1, 4), (2, 2, 2), (3, 1, 1), (8, 1, 1)),
    *_family("block", 1, (1, 2, 4), (1, 4, 2), (1, 1, 8), (2, 1, 4)),
    *_family("block", 2, (1, 2, 4)),
    *_family("literal", 0, (4, 1, 1), (6, 1, 1), (8, 1, 1)),
    *_family("literal", 1, (2, 1, 2), (3, 1, 2), (4, 1, 2), (2, 2, 2)),
    *_family("literal", 2, (2, 2, 2)),
]

LONGEST_COMPILE = 4  # seconds for one layer, whatever it would gain
RUN_OVERHEAD = 2e-4  # seconds that any run takes, whatever its kernels
PIECES = (2, 3, 4, 6, 8, 12, 16)
SHORTLIST = 6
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
        self._timed: Lru[float] = Lru(4096)
        self._compiled: Lru[bool] = Lru(1024)

    def withdraw(self, kernel: ConvKernel) -> None:
        self.kernels.remove(kernel)
        self._offers.clear()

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

        def seconds(count: int) -> float:
            cut = p._replace(depth=p.depth // count, channels=p.channels * count, group=p.group * count)
            adding = (count > 1) * costs.adding_seconds(p.batch * p.height * p.width * cut.channels // 4, self.figures)
            return (
                min((offer.run for offer in self.offers(cut) if not offer.kernel.unrolled), default=math.inf) + adding
            )

        whole = p.group == 1 and p.channels % 4 == 0
        return min([1, *(count for count in PIECES if whole and p.depth % (4 * count) == 0)], key=seconds)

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
        """Let each layer in turn change its mind, since a layer is slower on blocks that are unlike its own."""
        chosen = {layer: next(iter(offers)) for layer, offers in shortlists.items()}
        named = {layer.name: layer for layer in shortlists}
        readers = defaultdict(list)
        for layer in shortlists:
            readers[layer.source].append(layer)

        def friction(layer: Layer, offer: Offer, source: Offer) -> float:
            scatter = costs.scatter(offer.kernel, layer.problem, source.kernel.block)
            slow, fast = (
                costs.run_seconds(offer.kernel, offer.counts, self.figures, self.half, s) for s in (scatter, 1)
            )
            return (slow - fast) * runs

        def cost(layer: Layer, offer: Offer) -> float:
            before = friction(layer, offer, chosen[named[layer.source]]) if layer.source in named else 0
            return shortlists[layer][offer] + before + sum(friction(r, chosen[r], offer) for r in readers[layer.name])

        for layer in [*shortlists, *reversed(shortlists)]:
            chosen[layer] = min(shortlists[layer], key=functools.partial(cost, layer))
        return chosen

    def _tried(self, trials: Sequence[Trial], timer: Timer) -> dict[Trial, float]:
        new = [trial for trial in dict.fromkeys(trials) if trial not in self._timed]
        times = dict(zip(new, timer(new), strict=True))
        return {trial: self._timed.get(trial, functools.partial(times.__getitem__, trial)) for trial in trials}


def _program(layer: Layer, kernel: ConvKernel) -> Hashable:
    """What a kernel's program depends on, which the size of the input is not part of."""
    return layer.problem._replace(batch=0, height=0, width=0), kernel, kernel.weights == "literal" and layer.weights
