"""Time every convolution kernel on some layers, beside the cost model's estimate, and fit the model's figures."""

import argparse

import numpy as np
from scipy.optimize import least_squares

from pixelops import GPUPixelOps
from pixelops.gpu.kernels.conv_form import ConvProblem
from pixelops.gpu.kernels.costs import Figures, run_seconds
from pixelops.gpu.kernels.library import Offer
from pixelops.gpu.planning.kernel_trials import time_kernels
from pixelops.ops.core.views import Windows

LAYERS = ["8,8,512,3", "3,24,256,3", "24,24,256,3", "64,64,112,3", "32,3,128,9", "256,256,14,3", "144,24,56,1"]


def problem(text: str) -> ConvProblem:
    depth, channels, side, window, stride = [*map(int, text.split(",")), 1][:5]
    return ConvProblem(1, depth, channels, side, side, Windows((window,) * 2, (stride,) * 2, (1, 1)), 1, fixed=True)


def fit(start: Figures, samples: list[tuple[Offer, float]], half: bool) -> Figures:
    """Least squares on the logarithms. A figure that the layers say nothing about stays where it was."""

    def scaled(logs: np.ndarray) -> Figures:
        return Figures(*(float(f"{value:.7g}") for value in np.array(start) * np.exp(logs)))

    def errors(logs: np.ndarray) -> np.ndarray:
        figures = scaled(logs)
        ratios = [
            run_seconds(offer.kernel.weights, offer.counts, figures, half) / seconds for offer, seconds in samples
        ]
        return np.concatenate([np.log(ratios), logs / 20])

    return scaled(least_squares(errors, np.full(len(start), 0.1), loss="soft_l1", f_scale=0.1, diff_step=0.01).x)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kernels", description=__doc__)
    parser.add_argument("layers", nargs="*", default=LAYERS, metavar="IN,OUT,SIDE,WINDOW[,STRIDE]")
    parser.add_argument("--precision", choices=["fp32", "fp16"], default="fp32")
    args = parser.parse_args(arguments)
    with GPUPixelOps(precision=args.precision) as ops, ops.engine.context:
        resources, samples = ops.engine.resources, []
        for layer in args.layers:
            p = problem(layer)
            offers = resources.library.offers(p)
            times = time_kernels(resources, ops.pool, [(p, offer) for offer in offers])
            samples += zip(offers, times, strict=True)
            print(f"{layer}: measured and estimated ms")
            for seconds, offer in sorted(zip(times, offers, strict=True), key=lambda pair: pair[0]):
                print(f"  {offer.kernel!s:26}{seconds * 1e3:9.3f}{offer.run * 1e3:9.3f}")
        figures = fit(resources.library.figures, samples, resources.half)
    print(", ".join(f"{name}={value:.2g}" for name, value in figures._asdict().items()))


if __name__ == "__main__":
    main()
