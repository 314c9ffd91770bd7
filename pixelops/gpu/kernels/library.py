"""The convolution kernels on offer, ranked by what they would cost."""

from __future__ import annotations

from collections import Counter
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
    *_family("block", 0, (1, 1, 4), (2, 1, 2), (1, 1, 8), (1, 2, 4), (2, 1, 4), (3, 1, 1), (8, 1, 1)),
    *_family("block", 1, (1, 2, 4), (1, 1, 8)),
    *_family("literal", 0, (4, 1, 1), (6, 1, 1), (8, 1, 1)),
    *_family("literal", 1, (2, 1, 2), (3, 1, 2), (4, 1, 2), (2, 2, 2)),
    *_family("literal", 2, (2, 2, 2)),
]

RUN_OVERHEAD = 2e-4  # seconds that any run takes, whatever its kernels
TRIALS = 4
TRIAL_SHARE = 0.02  # of a plan's time; a smaller layer is not worth trials

Timer = Callable[[ConvProblem, ConvKernel, float], float]  # given the estimated seconds, measures them


class Layer(NamedTuple):
    problem: ConvProblem
    weights: Hashable  # tells apart the weights of layers that are otherwise alike


class Offer(NamedTuple):
    kernel: ConvKernel
    run: float  # seconds
    compile: float


class Library:
    def __init__(self, limits: Limits, software: bool, half: bool) -> None:
        self.kernels = list(CONV_KERNELS)
        self.limits, self.half = limits, half
        self.figures = costs.SOFTWARE if software else costs.HARDWARE
        self._offers: Lru[list[Offer]] = Lru(1024)
        self._timed: Lru[float] = Lru(4096)
        self._compiled: Lru[bool] = Lru(1024)

    def serves(self, problem: ConvProblem) -> bool:
        return any(kernel.applies(problem, self.limits) for kernel in self.kernels)

    def offers(self, problem: ConvProblem) -> list[Offer]:
        def offer(kernel: ConvKernel) -> Offer:
            counts = costs.counts(kernel, problem)
            run = costs.run_seconds(kernel, counts, self.figures, self.half)
            return Offer(kernel, run, costs.compile_seconds(counts, self.figures))

        return self._offers.get(problem, lambda: [offer(k) for k in self.kernels if k.applies(problem, self.limits)])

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

        chosen = []
        for layer, seconds in zip(layers, fastest, strict=True):
            offers = sorted(self.offers(layer.problem), key=lambda offer: cost(layer, offer))  # noqa: B023
            if timer and seconds * alike[layer.problem] >= TRIAL_SHARE * total:
                offers = [self._tried(layer.problem, offer, timer) for offer in offers[:TRIALS]]
                offers.sort(key=lambda offer: cost(layer, offer))  # noqa: B023
            chosen.append(offers[0].kernel)
        for layer, kernel in zip(layers, chosen, strict=True):
            self._compiled.get(_program(layer, kernel), lambda: True)
        return chosen

    def _tried(self, problem: ConvProblem, offer: Offer, timer: Timer) -> Offer:
        return offer._replace(
            run=self._timed.get((problem, offer.kernel), lambda: timer(problem, offer.kernel, offer.run))
        )


def _program(layer: Layer, kernel: ConvKernel) -> Hashable:
    """What a kernel's program depends on, which the size of the input is not part of."""
    return layer.problem._replace(batch=0, height=0, width=0), kernel, kernel.weights == "literal" and layer.weights
