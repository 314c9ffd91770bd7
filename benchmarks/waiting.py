"""What a user of one model waits for, in a process of its own. Any release can run it.

    python benchmarks/waiting.py first|steady|sizes MODEL.onnx

It prints one line of JSON. `steady` prints one for each line on its standard input, so that processes can take turns.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from pixelops import GPUPixelOps, InferenceSession

Feeds = dict[str, np.ndarray]

WAKING, MEASURING = 0.4, 0.25  # seconds
KNOWN_SIZES, NEW_SIZES = 8, 40
THREADS = 4  # onnxruntime's


def noise(session: Any, *open_sizes: int) -> Feeds:
    """Floats in 0..1, and small whole numbers. The open sizes are the last ones; any before them are 1."""
    dice, feeds = np.random.default_rng(0), {}
    for arg in session.get_inputs():
        sizes = [1] * len(arg.shape) + list(open_sizes)
        shape = [size if isinstance(size, int) else sizes[axis - len(arg.shape)] for axis, size in enumerate(arg.shape)]
        if "int" in arg.type:
            feeds[arg.name] = dice.integers(0, 2 if "mask" in arg.name or "type" in arg.name else 1000, shape)
        else:
            feeds[arg.name] = dice.random(shape, np.float32).astype("f2" if "16" in arg.type else "f4")
    return feeds


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def times_for(duration: float, session: Any, feeds: Feeds) -> list[float]:
    times = [seconds(session.run, None, feeds)]
    while sum(times) < duration:
        times.append(seconds(session.run, None, feeds))
    return times


def reference(path: str) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = THREADS, 3
    return onnxruntime.InferenceSession(path, options)


def first(path: str) -> None:
    start = time.perf_counter()
    ops = GPUPixelOps()
    opened = time.perf_counter()
    session = InferenceSession(path, ops=ops)
    loaded = time.perf_counter()
    feeds = noise(session, 256, 256)
    took = seconds(session.run, None, feeds)
    print(json.dumps({"context s": opened - start, "load s": loaded - opened, "s": loaded - opened + took}))


def steady(path: str) -> None:
    session = InferenceSession(path, ops=GPUPixelOps())
    feeds = noise(session, 256, 256)
    with suppress(ImportError):  # a release without it has only one plan
        from pixelops.runtime.profiling import as_if_repeated

        as_if_repeated(session, feeds)
    session.run(None, feeds)
    print(flush=True)
    for _ in sys.stdin:
        times_for(WAKING, session, feeds)
        print(json.dumps({"ms": 1e3 * statistics.median(times_for(MEASURING, session, feeds))}), flush=True)


def changing(session: Any, count: int) -> Iterator[Feeds]:
    """Sentences, pictures, or a decoder's tokens with the cache that it has given."""
    names, dice = [arg.name for arg in session.get_inputs()], np.random.default_rng(0)
    if "past0" not in names:
        pictures = len(session.get_inputs()[0].shape) == 4
        for size in dice.permutation(np.arange(200, 600) if pictures else np.arange(5, 120))[:count].tolist():
            yield noise(session, *[int(dice.integers(200, 600))] * pictures, size)
        return
    past = {name: x for name, x in noise(session, 0, 0).items() if name.startswith("past")}
    for place in range(count):
        mask = np.zeros((1, 1, 1, place + 1), np.float32)
        feeds = {"ids": np.int64([[7 * place + 1]]), "pos": np.int64([[place]]), "mask": mask, **past}
        yield feeds
        past = dict(zip(past, session.run(None, feeds)[1:], strict=True))


def sizes(path: str) -> None:
    oracle = reference(path)
    runs = list(changing(oracle, KNOWN_SIZES + NEW_SIZES))
    known, new = runs[:KNOWN_SIZES], runs[KNOWN_SIZES:]
    theirs = statistics.mean(seconds(oracle.run, None, feeds) for feeds in new)
    expected = oracle.run(None, new[-1])
    del oracle
    session = InferenceSession(path, ops=GPUPixelOps())
    for feeds in known:
        session.run(None, feeds)
    times_for(WAKING, session, known[-1])
    fresh, again = ([seconds(session.run, None, feeds) for feeds in new] for _ in range(2))
    error = max(
        np.abs(a - b).max() / np.abs(b).max() for a, b in zip(session.run(None, new[-1]), expected, strict=True)
    )
    row = {"new size ms": 1e3 * statistics.mean(fresh), "seen before ms": 1e3 * statistics.mean(again)}
    print(json.dumps(row | {"slowest new ms": 1e3 * max(fresh), "onnxruntime ms": 1e3 * theirs, "error": float(error)}))


if __name__ == "__main__":
    {"first": first, "steady": steady, "sizes": sizes}[sys.argv[1]](sys.argv[2])
