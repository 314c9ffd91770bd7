"""What a game pays: `python -m benchmarks.embedding`. The host is a headless moderngl context."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import moderngl
import numpy as np
import onnx

from benchmarks.graphs import build
from pixelops import Filter, GPUPixelOps, InferenceSession
from pixelops.gpu.execution.timing import seconds, wake

BUDGET_MS = 4


def texture(host: moderngl.Context, size: tuple[int, int], channels: int) -> moderngl.Texture:
    return host.texture(size, channels, np.random.default_rng(0).bytes(size[0] * size[1] * channels))


def gpu_ms(host: moderngl.Context, query: moderngl.Query, work: Callable[[], Any]) -> float:
    """A software rasteriser's timers miss work, so there it is the wall clock."""
    began = time.perf_counter()
    with query:
        work()
    host.finish()
    return query.elapsed / 1e6 if "llvmpipe" not in host.info["GL_RENDERER"] else (time.perf_counter() - began) * 1e3


def overhead(host: moderngl.Context, ops: GPUPixelOps) -> None:
    """A call on a tiny picture, so that the GPU's work does not count. The overhead is all but the model's draws."""
    source, target = texture(host, (16, 16), 4), texture(host, (32, 32), 4)
    live, run_step, drawing = Filter("upscale2x", ops=ops), ops.engine.run_step, []

    def timed_step(*arguments: Any) -> None:
        began = time.perf_counter()
        run_step(*arguments)
        drawing.append(time.perf_counter() - began)

    ops.engine.run_step = timed_step
    for label, keywords in ("RGB", {"opaque": True}), ("RGBA", {}):
        live(source, out=target, **keywords)
        wake(lambda keywords=keywords: (live(source, out=target, **keywords), host.finish()))
        before, calls, overheads = ops.draws, [], []
        for _ in range(300):
            drawing.clear()
            began = time.perf_counter()
            live(source, out=target, **keywords)
            calls.append((time.perf_counter() - began) * 1e3)
            overheads.append(calls[-1] - sum(drawing) * 1e3)
            host.finish()
        draws, call, extra = (ops.draws - before) // len(calls), statistics.median(calls), statistics.median(overheads)
        print(f"{label} upscale2x at 16x16: {call:.3f} ms for {draws} draws, {extra:.3f} ms overhead (goal: 0.3)")
    ops.engine.run_step = run_step


def upscale(host: moderngl.Context, ops: GPUPixelOps, size: tuple[int, int]) -> None:
    live, target = Filter("upscale2x", ops=ops), texture(host, (2 * size[0], 2 * size[1]), 4)
    live.prepare(size)
    for label in ("RGB", "RGBA"):
        source = texture(host, size, len(label))
        taken = seconds(lambda source=source: live(source, out=target), host.finish, least=0.1)
        print(f"{label} upscale2x from {size[0]}x{size[1]}: {taken * 1e3:.2f} ms (goal: 16 ms from 720p)")


def spread(host: moderngl.Context, ops: GPUPixelOps, size: tuple[int, int], jobs: int) -> None:
    model, query = build("style"), host.query(time=True)
    del model.graph.value_info[:]
    shape = (1, 3, size[1], size[0])
    for value in (*model.graph.input, *model.graph.output):
        value.CopyFrom(onnx.helper.make_tensor_value_info(value.name, onnx.TensorProto.FLOAT, shape))
    session = InferenceSession(model, ops=ops)
    session.prepare()
    feeds = {"input": ops.tensor(np.random.default_rng(0).random(shape, np.float32))}
    wake(lambda: (session.run_tensors(None, feeds), host.finish()))
    whole = statistics.median(gpu_ms(host, query, lambda: session.run_tensors(None, feeds)) for _ in range(jobs))
    for read_back in (False, True):
        steps = []
        for _ in range(jobs):
            job = session.start(feeds, read_back=read_back)
            while not job.done:
                steps.append(gpu_ms(host, query, lambda job=job: job.step(BUDGET_MS)))
        print(
            f"style at {size[0]}x{size[1]}{', read back' * read_back}: {whole:.2f} ms at once; "
            f"{len(steps) / jobs:.1f} steps of {BUDGET_MS} ms, 95% under {np.percentile(steps, 95):.2f} ms (goal: 6), "
            f"{sum(steps) / jobs / whole:.2f}x the total (goal: 1.2)"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", choices=("fp32", "fp16"), default="fp32")
    parser.add_argument("--only", choices=("overhead", "upscale", "spread"))
    arguments = parser.parse_args()
    host = moderngl.create_context(standalone=True, backend="egl")
    with GPUPixelOps(host, precision=arguments.precision) as ops:
        print(ops.renderer)
        size = (128, 72) if ops.software else (1280, 720)
        if arguments.only in (None, "overhead"):
            overhead(host, ops)
        if arguments.only in (None, "upscale"):
            upscale(host, ops, size)
        if arguments.only in (None, "spread"):
            for picture in [size] if ops.software else [(224, 224), size]:
                spread(host, ops, picture, jobs=2 if ops.software else 20)


if __name__ == "__main__":
    main()
