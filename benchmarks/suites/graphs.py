"""The five graphs, beside TF.js, onnxruntime's CPU provider and the ceiling."""

from collections.abc import Iterator
from functools import partial

from benchmarks.graphs import GRAPHS
from benchmarks.harness import Bench, Job, accuracy, onnxruntime_run
from benchmarks.peers.replay import time_variants
from benchmarks.tables import Row, verdict
from pixelops import CPUOps, InferenceSession

TARGETS = {"espcn": 8, "compact": 10, "style": 6, "resnet18": 4, "mobilenetv2": 3}  # times as fast as TF.js
SOFTWARE_TARGET = 3


def jobs(bench: Bench) -> Iterator[Job]:
    for name in GRAPHS:
        for precision in bench.precisions:
            yield Job("graphs", f"{name} {precision}", partial(on_gpu, bench, name, precision))
    if not bench.warming:
        yield from (Job("cpu", name, partial(on_cpu, bench, name)) for name in GRAPHS)


def on_gpu(bench: Bench, name: str, precision: str) -> Row:
    case = bench.graph(name)
    runs = bench.time_modes(case, precision, has_target=True)
    last = list(runs.values())[-1]
    at_ceiling = 2e3 * last.multiplies / bench.ceilings(precision).flops
    row: Row = {title: run.ms for title, run in runs.items()}
    row |= {"draws": last.draws, "ceiling ms": at_ceiling, "ceiling %": at_ceiling / last.ms}
    # The traces hold the full sizes.
    if bench.traces and not bench.quick and (times := time_variants(bench.traces, name, precision, bench.ms)):
        flags = min(times, key=times.__getitem__)
        row |= {"TF.js ms": times[flags], "flags": flags, "default x": times[flags] / runs["default ms"].ms}
        if "prepared ms" in runs:
            row["prepared x"] = times[flags] / last.ms
        row |= verdict(times[flags] / last.ms, least=SOFTWARE_TARGET if bench.software else TARGETS[name])
    if bench.warming:
        return row
    return row | accuracy(onnxruntime_run(case)(), precision, *(run.outputs for run in runs.values()))


def on_cpu(bench: Bench, name: str) -> Row:
    case = bench.graph(name)
    run, reference = partial(InferenceSession(case.model, ops=CPUOps()).run, None, case.feeds), onnxruntime_run(case)
    ours, theirs = bench.cpu_ms(run), bench.cpu_ms(reference)
    row = {"CPUOps ms": ours, "onnxruntime ms": theirs, "ratio": ours / theirs}
    return row | verdict(ours / theirs, most=5) | accuracy(reference(), "fp32", run())
