"""Measure pixelops on this machine. docs/performance.md has the method."""

import argparse
import json
import os
import re
import sys
import time
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import onnxruntime

from benchmarks.harness import CPU_THREADS, Bench, Job, meter
from benchmarks.suites import graphs, interfaces, memory, models, operators, startup, waits
from benchmarks.tables import markdown
from benchmarks.workers import Workers
from pixelops.runtime.device import shared_gpu

SUITES = {
    suite.__name__.rpartition(".")[2]: suite
    for suite in (graphs, models, operators, interfaces, startup, waits, memory)
}


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
    add("--traces", type=Path, metavar="DIR", help="recorded TF.js inferences")
    add("--models", type=Path, metavar="DIR", help="published models, with their models.json")
    add("--zoo", type=Path, metavar="DIR", help="ONNX files to time the first result, new sizes and steady runs of")
    add("--baseline", type=Path, metavar="DIR", help="another installed copy of pixelops, for the steady runs")
    add("--json", type=Path, metavar="FILE", help="write the results, for benchmarks.report")
    add("--only", type=re.compile, default="", metavar="PATTERN", help="only rows whose 'TABLE NAME' matches")
    add("--precision", choices=["fp32", "fp16"], help="only this one (default: both, and fp32 for operators)")
    add("--prepare", choices=["none", "targets", "all"], default="targets", help="which models to time prepared too")
    add("--rounds", type=int, default=5, metavar="N", help="timed batches for each figure (default: 5)")
    add("--warm", type=int, default=0, metavar="N", help="first compile everything, in N processes")
    add("--steps", action="store_true", help="print the time of every step as well")
    add("--quick", action="store_true", help="small sizes and no TF.js: a check that everything runs")
    args = parser.parse_args(arguments)
    if unknown := set(args.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    if args.rounds < 1 or args.warm < 0:
        parser.error("--rounds must be at least 1, and --warm at least 0")
    if args.traces and not any(args.traces.glob("*.json.gz")):
        parser.error(f"{args.traces} holds no traces")
    if args.models and not (args.models / "models.json").is_file():
        parser.error(f"{args.models} holds no models.json")
    return args


def select(bench: Bench, args: argparse.Namespace) -> list[Job]:
    jobs = (job for suite in args.suites or SUITES for job in SUITES[suite].jobs(bench))
    return [job for job in jobs if args.only.search(f"{job.table} {job.name}")]


def machine(bench: Bench) -> dict[str, Any]:
    gpu = shared_gpu("fp32")
    return {
        "renderer": gpu.renderer,
        "OpenGL": gpu.engine.context.version,
        "ceiling GFLOP/s": bench.full.flops / 1e9,
        "copy G texels/s, fp32": bench.full.texels / 1e9,
        "fp16": bench.half.texels / 1e9,
        "CPU threads": CPU_THREADS or os.cpu_count(),
        "onnxruntime": onnxruntime.__version__,
    }


def main(arguments: list[str] | None = None) -> int:
    args = parse(arguments)
    precisions = (args.precision,) if args.precision else Bench.precisions
    bench = Bench(
        precisions, args.prepare, args.rounds, args.quick, args.steps, args.traces, args.models, args.zoo, args.baseline
    )
    with Workers(args.warm) as workers:
        workers.warm(select(replace(bench, warming=True, steps=False), args))
        bench = replace(bench, full=meter().ceilings("fp32"), half=meter().ceilings("fp16"))
        tables = {"machine": [machine(bench)]}
        print(markdown(tables["machine"]), flush=True)
        for table, jobs in groupby(select(bench, args), lambda job: job.table):
            start, rows = time.perf_counter(), tables.setdefault(table, [])
            for job in jobs:
                if bench.steps:
                    print(f"\n{table}: {job.name}", flush=True)
                rows.append(workers.run(job))
                if args.json:  # after each row, so that an interrupted run keeps what it has
                    args.json.write_text(json.dumps({"quick": bench.quick, "tables": tables}, indent=1))
            print(f"\n{table} ({time.perf_counter() - start:.0f} s)\n{markdown(rows)}", flush=True)
    return any("failed" in row or row.get("right") is False for rows in tables.values() for row in rows)


if __name__ == "__main__":
    sys.exit(main())
