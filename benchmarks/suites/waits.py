"""What a user waits for, on each model in a folder: the first result, a steady run, and a size never seen."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import onnx

from benchmarks.harness import Bench, Job
from benchmarks.suites.startup import CACHE_SETTINGS
from benchmarks.tables import Row, verdict

SCRIPT = Path(__file__).parents[1] / "waiting.py"
TURNS = 2
MEAN = "geometric mean"


def jobs(bench: Bench) -> Iterator[Job]:
    if bench.warming or not bench.zoo:
        return
    paths = sorted(bench.zoo.glob("*.onnx"))
    fixed = tuple(path for path in paths if not has_open_sizes(path))
    yield from (Job("first-result", path.stem, partial(first_result, path)) for path in fixed)
    yield Job("first-result", MEAN, partial(mean_first_result, fixed))
    yield from (Job("new-sizes", path.stem, partial(new_sizes, path)) for path in paths if path not in fixed)
    yield from (Job("steady", path.stem, partial(steady, bench, fixed, path)) for path in fixed)


@cache
def has_open_sizes(path: Path) -> bool:
    inputs = onnx.load(path).graph.input
    return any(not dim.dim_value for declared in inputs for dim in declared.type.tensor_type.shape.dim)


def start(mode: str, path: Path, folder: str, checkout: Path | None = None) -> subprocess.Popen[str]:
    settings = os.environ | dict.fromkeys(CACHE_SETTINGS, folder)
    if checkout:
        settings["PYTHONPATH"] = os.pathsep.join([str(checkout), settings.get("PYTHONPATH", "")])
    command = [sys.executable, str(SCRIPT), mode, str(path)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=settings, text=True)


def answer(process: subprocess.Popen[str]) -> Row:
    return json.loads(process.communicate()[0])


@cache
def first_result(path: Path) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        cold, warm = (answer(start("first", path, folder)) for _ in range(2))
    return {"loading s": warm["load s"], "empty caches s": cold["s"], "next launch s": warm["s"]}


def mean_first_result(paths: tuple[Path, ...]) -> Row:
    rows = list(map(first_result, paths))
    row = {title: statistics.geometric_mean(row[title] for row in rows) for title in rows[0]}
    return row | {"target": "≤ 1.5 and 0.25", "met": row["empty caches s"] <= 1.5 and row["next launch s"] <= 0.25}


def new_sizes(path: Path) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        row = answer(start("sizes", path, folder))
    ratio = row["new size ms"] / row["seen before ms"]
    return row | {"new / seen": ratio, "right": row["error"] <= 1e-4} | verdict(ratio, most=1.5)


def steady(bench: Bench, paths: tuple[Path, ...], path: Path) -> Row:
    own, *baseline = all_steady(paths, bench.baseline)[path]
    if not baseline:
        return {"ms": own}
    return {"baseline ms": baseline[0], "ms": own, "ratio": own / baseline[0]} | verdict(own / baseline[0], most=1.05)


@cache
def all_steady(paths: tuple[Path, ...], baseline: Path | None) -> dict[Path, list[float]]:
    """All the processes compile at once. Then they take turns, each with the GPU to itself."""

    def turn(process: subprocess.Popen[str]) -> float:
        print(file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())["ms"]

    with ExitStack() as stack:
        folder, checkouts = stack.enter_context(tempfile.TemporaryDirectory()), [None, *filter(None, [baseline])]
        groups = {path: [stack.enter_context(start("steady", path, folder, at)) for at in checkouts] for path in paths}
        for group in groups.values():
            for process in group:
                process.stdout.readline()
        times = {path: [list(map(turn, group)) for _ in range(TURNS)] for path, group in groups.items()}
    return {path: list(map(min, *turns)) for path, turns in times.items()}
