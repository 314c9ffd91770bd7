"""Chooses the kernels for all of a plan's layers together."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from pixelops.gpu.kernels.interface import Kernel, Problem
from pixelops.gpu.kernels.library import Library, Offer
from pixelops.gpu.texels.layout import SINGLE
from pixelops.support.disk_cache import Findings
from pixelops.support.effort import USUAL, Effort
from pixelops.support.lru import Lru

RUN_OVERHEAD = 2e-4  # seconds that any run takes, whatever its kernels
TAILS = 3  # about how many programs a kernel comes to, since its layers have different work fused into them
SHORTLIST = 8
TRIALS = 4
TRIAL_MARGIN = 1.3  # a kernel estimated to cost more than this times the cheapest is not tried
UNTIMED_MARGIN = 2  # the same, where the estimates are not from a clock
TRIAL_SHARE = 0.02  # of a plan's time; a smaller layer is not worth trials


class Layer(NamedTuple):
    problem: Problem
    weights: Hashable  # tells apart the weights of layers that are otherwise alike
    name: Hashable
    source: Hashable  # the name of the layer that it reads, if it reads one


Trial = tuple[Problem, Offer]
Timer = Callable[[Sequence[Trial]], Sequence[float]]  # measures the seconds of each


class Chooser:
    def __init__(self, library: Library, timings: Findings[float]) -> None:
        self.library, self._timed = library, timings
        self._compiled: Lru[bool] = Lru(1024)

    def choose(self, layers: Sequence[Layer], effort: Effort, timer: Timer | None = None) -> list[Kernel]:
        """The kernels that take least time, compiling included, over the seconds that the plan is expected to run.

        What has been compiled is free, so a new input size keeps to the same programs unless much is to be gained.
        """
        offers = {layer: self.library.offers(layer.problem) for layer in layers}
        fastest = [min(offer.run for offer in offers[layer]) for layer in layers]
        total = RUN_OVERHEAD + sum(fastest)
        # Only on the timed families are the best kernels so large that they are worth putting off.
        frugal = effort.general and self.library.family.timed
        runs = max(1.0, max(effort.seconds, USUAL.seconds * (effort.general and not frugal)) / total)
        alike = Counter(layer.problem for layer in layers)
        if frugal:
            chosen = self._agree(_few_programs(offers, runs), runs)
            return [chosen[layer].kernel for layer in layers]

        def cost(layer: Layer, offer: Offer) -> float:
            sharers = 1 if offer.kernel.weights == "literal" else alike[layer.problem]
            return offer.run * runs + (_program(layer, offer.kernel) not in self._compiled) * offer.compile / sharers

        offers = {layer: sorted(offers[layer], key=functools.partial(cost, layer)) for layer in layers}
        if timer:
            large = [x for x, t in zip(layers, fastest, strict=True) if t * alike[x.problem] >= TRIAL_SHARE * total]
            margin = TRIAL_MARGIN if self.library.family.timed else UNTIMED_MARGIN
            for x in large:
                offers[x] = [o for o in offers[x][:TRIALS] if cost(x, o) <= margin * cost(x, offers[x][0])]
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
                scatter = kernel.scatter(layer.problem, stored) if stored else 0
                return shortlists[layer][offer] + self._friction(layer.problem, offer, scatter) * runs

            return min(((cost(offer), offer) for offer in shortlists[layer]), key=lambda pair: pair[0])

        for layer in reversed(shortlists):
            for source in shortlists[named[layer.source]] if layer.source in named else ():
                shortlists[named[layer.source]][source] += answer(layer, source)[0]
        chosen: dict[Layer, Offer] = {}
        for layer in shortlists:
            chosen[layer] = answer(layer, chosen.get(named.get(layer.source)))[1]  # type: ignore[arg-type]
        return chosen

    def _friction(self, p: Problem, offer: Offer, scatter: float) -> float:
        """The seconds that scattered fetches add."""
        seconds = functools.partial(self.library.seconds, offer.kernel, p, offer.counts)
        return seconds(scatter) - seconds(0) if scatter else 0

    def _tried(self, trials: Sequence[Trial], timer: Timer) -> dict[Trial, float]:
        keys = {trial: f"{trial[0]} {trial[1].kernel} {self.library.half}" for trial in trials}
        new = [trial for trial, key in keys.items() if key not in self._timed]
        times = dict(zip(new, timer(new), strict=True))
        return {trial: self._timed.get(keys[trial], functools.partial(times.__getitem__, trial)) for trial in trials}


def _few_programs(offers: dict[Layer, list[Offer]], runs: float) -> dict[Layer, dict[Offer, float]]:
    """For each layer, the cost of running those kernels that are worth a program for the whole plan's sake."""
    costs_of: defaultdict[Hashable, dict[Layer, Offer]] = defaultdict(dict)
    for layer, all_offers in offers.items():
        for offer in [offer for offer in all_offers if offer.kernel.weights != "literal"] or all_offers:
            costs_of[offer.kernel, offer.kernel.general_form(layer.problem)][layer] = offer
    # Until it has a kernel, a layer counts as so slow that any is worth compiling.
    best = {layer: max(o.run * runs + 4 * TAILS * o.compile for o in offers[layer]) for layer in offers}
    shortlists: dict[Layer, dict[Offer, float]] = {layer: {} for layer in offers}

    layouts = {(SINGLE, SINGLE)}

    def gain(served: dict[Layer, Offer]) -> float:
        """A tail is written out for each texel of a block, and each further layout needs more programs to read it."""
        saved = sum(max(best[layer] - offer.run * runs, 0) for layer, offer in served.items())
        kernel, _, seconds, _ = next(iter(served.values()))
        programs = min(TAILS, len(served)) * (1 + ((kernel.block, kernel.quad) not in layouts))
        return saved - programs * seconds * (1 + kernel.block.texels / 4) / 2

    while costs_of and gain(served := max(costs_of.values(), key=gain)) > 0:
        for layer, offer in served.items():
            best[layer] = min(best[layer], offer.run * runs)
            shortlists[layer][offer] = offer.run * runs
            layouts.add((offer.kernel.block, offer.kernel.quad))
    for layer, shortlist in shortlists.items():
        if not shortlist:
            offer = min(offers[layer], key=lambda offer: offer.run * runs + offer.compile)
            shortlist[offer] = offer.run * runs
    return shortlists


def _program(layer: Layer, kernel: Kernel) -> Hashable:
    return layer.problem.form, kernel, kernel.weights == "literal" and layer.weights
