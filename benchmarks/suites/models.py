"""Published models, and the built-in upscaler."""

import time
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Bench, Job, accuracy, onnxruntime_run, upscale2x
from benchmarks.tables import Row, verdict

SIZES = {"upscale2x": (720, 1280), "acnet-hdn0": (1080, 1920)}
TARGETS: dict[str, dict[str, float]] = {
    "upscale2x": {"fp32": 16.7, "fp16": 16.7},
    "acnet-hdn0": {"fp32": 13, "fp16": 11},
}  # ms
SLOW_MS = 300  # a CPU run this long is timed only once


def jobs(bench: Bench) -> Iterator[Job]:
    for name in ("upscale2x", *bench.listed()):
        for precision in bench.precisions:
            yield Job("models", f"{name} {precision}", partial(measure, bench, name, precision))


def measure(bench: Bench, name: str, precision: str) -> Row:
    size = bench.size(*SIZES[name]) if name in SIZES else None
    case = upscale2x(*size) if size and name == "upscale2x" else bench.published(name, size)
    runs = bench.time_modes(case, precision, has_target=name in TARGETS)
    if bench.warming:
        return {}
    last, reference = list(runs.values())[-1], onnxruntime_run(case)
    start = time.perf_counter()
    expected = reference()
    once = 1e3 * (time.perf_counter() - start)
    row: Row = {"input": "x".join(map(str, next(iter(case.feeds.values())).shape))}
    row |= {title: run.ms for title, run in runs.items()}
    row |= {"draws": last.draws, "ceiling %": 2e3 * last.multiplies / bench.ceilings(precision).flops / last.ms}
    row["onnxruntime ms"] = once if once > SLOW_MS else bench.cpu_ms(reference)
    if name in TARGETS and not bench.software:
        row |= verdict(last.ms, most=TARGETS[name][precision])
    return row | accuracy(expected, precision, *(run.outputs for run in runs.values()))
