"""What each way of calling adds to the draws."""

import math
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.graphs import GRAPHS
from benchmarks.harness import Bench, Job, fresh_ops, noise, picture, replay_of, upscale2x
from benchmarks.suites.startup import command_seconds, write_pictures
from benchmarks.tables import Row, verdict
from pixelops import Filter, InferenceSession
from pixelops.gl.texture import FLOAT32, Spec, Texture
from pixelops.gpu.ops import GPUPixelOps
from pixelops.runtime.profiling import steps_of
from pixelops.support.tensor import Tensor

TINY_SIDE = 32  # so small that the GPU never holds Python up
EAGER: dict[str, Callable[[Any, Tensor, Tensor], Any]] = {
    "relu": lambda ops, x, w: ops.relu(x),
    "add": lambda ops, x, w: ops.add(x, x),
    "conv": lambda ops, x, w: ops.conv(x, w, pads=[1, 1, 1, 1]),
    "max_pool": lambda ops, x, w: ops.max_pool(x, kernel_shape=[2, 2], strides=[2, 2]),
    "matmul": lambda ops, x, w: ops.matmul(x, x),
    "softmax": lambda ops, x, w: ops.softmax(x),
    "resize": lambda ops, x, w: ops.resize(x, None, [1.0, 1.0, 2.0, 2.0], mode="linear"),
}
BATCH = 10  # further pictures in one command


def jobs(bench: Bench) -> Iterator[Job]:
    yield from (Job("run", name, partial(with_arrays, bench, name)) for name in (*GRAPHS, "upscale2x"))
    yield from (Job("replay", name, partial(replay, bench, name)) for name in ("compact", "resnet18", "mobilenetv2"))
    yield from (Job("eager", name, partial(eager, bench, name)) for name in EAGER)
    for precision in bench.precisions:
        yield Job("filter", f"Filter {precision}", partial(filtering, bench, precision))
    if not bench.warming:
        yield Job("filter", "pixelops filter, PNG to PNG", partial(command, bench))


def with_arrays(bench: Bench, name: str) -> Row:
    case = bench.graph(name) if name in GRAPHS else upscale2x(*bench.size(720, 1280))
    with fresh_ops() as ops:
        session = InferenceSession(case.model, ops=ops)
        run, work = partial(session.run, None, case.feeds), replay_of(session, case)
        whole, draws = bench.ms(run, ops.finish), bench.ms(work, ops.finish)
        transfers = bare_transfers(bench, ops, *case.feeds.values(), *run())
    ratio = whole / (draws + transfers)
    return {"run ms": whole, "draws ms": draws, "transfers ms": transfers, "ratio": ratio} | verdict(ratio, most=1.3)


def bare_transfers(bench: Bench, ops: GPUPixelOps, x: np.ndarray, y: np.ndarray) -> float:
    """One upload the size of `x`, and one read-back the size of `y`."""
    with ops.engine.context as context:
        up, down = (math.ceil(math.sqrt(array.size / 4)) for array in (x, y))
        source, target = (Texture(context, Spec(side, side, 1, FLOAT32)) for side in (up, down))
        values = noise(up, up, 4)

        def transfer() -> None:
            source.write(values, up)
            target.read(down, down)

        return bench.ms(transfer, context.gl.finish)


def issue_microseconds(bench: Bench, ops: GPUPixelOps, work: Callable[[], object]) -> float:
    """Until the call returns to Python, with the GPU idle when it starts. The driver's own share is included."""
    bench.settle(work, ops.finish)
    times = []
    for _ in range(31):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
        ops.finish()
    return 1e6 * statistics.median(times)


def replay(bench: Bench, name: str) -> Row:
    case = bench.graph(name, TINY_SIDE)
    with fresh_ops() as ops:
        work = replay_of(InferenceSession(case.model, ops=ops), case)
        with steps_of(ops) as steps:
            work()
        took, draws = issue_microseconds(bench, ops, work), sum(len(step.passes) for step in steps)
    return {"µs": took, "steps": len(steps), "draws": draws, "µs a draw": took / draws} | verdict(took / draws, most=5)


def eager(bench: Bench, name: str) -> Row:
    with fresh_ops() as ops:
        x, w = ops.tensor(noise(1, 8, 16, 16)), ops.tensor(noise(8, 8, 3, 3))

        def call() -> None:
            y = EAGER[name](ops, x, w)
            ops.engine.realise([y.node])

        call()
        programs = ops.engine.resources.programs
        before = programs.compiled
        took = issue_microseconds(bench, ops, call)
    row = {"compiles": programs.compiled - before, "µs": took} | verdict(took, most=200)
    return row | {"met": row["met"] and not row["compiles"]}


def filtering(bench: Bench, precision: str) -> Row:
    height, width = bench.size(720, 1280)
    with fresh_ops(precision) as ops:
        apply = Filter("upscale2x", ops=ops)
        work = partial(apply, picture(height, width))
        row = {"ms a picture": bench.ms(work, ops.finish)}
        if bench.prepare != "none":
            apply.prepare((width, height))
            row["prepared ms"] = bench.ms(work, ops.finish)
    return row


def command(bench: Bench) -> Row:
    """What each further picture adds to a command."""
    with tempfile.TemporaryDirectory() as folder:
        paths = write_pictures(Path(folder), BATCH + 2, *bench.size(720, 1280))
        options = ["-m", "upscale2x", "--device", "gpu", "--overwrite", "-o", f"{folder}/out/"]
        counts = 1, 2, BATCH + 2
        for _ in range(2):  # the first round fills the driver's cache
            one, two, many = [command_seconds("filter", *paths[:count], *options) for count in counts]
    return {"ms a picture": 1e3 * (many - two) / BATCH, "command of one, s": one, "of two, s": two}
