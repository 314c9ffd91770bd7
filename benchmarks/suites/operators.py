"""Each operator family alone, on a small and a large input that no kernel was tuned to."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import onnx

from benchmarks.graphs import Builder, model_of
from benchmarks.harness import Bench, Case, Job, accuracy, fresh_ops, noise, onnxruntime_run
from benchmarks.tables import Row, verdict
from pixelops import GPUPixelOps, InferenceSession
from pixelops.gpu.kernels.conv import ConvKernel
from pixelops.gpu.texels.layout import Block
from pixelops.runtime.profiling import as_if_repeated

Define = Callable[[Builder], str]
Shape = tuple[int, ...]

SMALL, LARGE = (97, 131), (403, 611)
CHANNELS = 20  # of the operators that only move data
PLAIN = ConvKernel("texture", Block(1, 1, 1))


def conv(out: int, window: tuple[int, int], stride: int = 1, group: int = 1, dilation: int = 1) -> Define:
    def define(b: Builder) -> str:
        w = b.normal(0.1, out, b.shape[1] // group, *window)
        pads = [dilation * (size // 2) for size in window] * 2
        options = {"strides": [stride] * 2, "dilations": [dilation] * 2, "group": group, "pads": pads}
        return b.op("Conv", "input", w, b.normal(0.1, out), **options)

    return define


def transposed(out: int, size: int) -> Define:
    pads = [(size - 1) // 2] * 4
    return lambda b: b.op(
        "ConvTranspose", "input", b.normal(0.1, b.shape[1], out, size, size), strides=[2, 2], pads=pads
    )


def single(kind: str, *constants: Any, dtype: type = np.float32, **attributes: Any) -> Define:
    return lambda b: b.op(kind, "input", *("" if x is None else b.const(x, dtype) for x in constants), **attributes)


def dense(columns: int) -> Define:
    return lambda b: b.op("Gemm", "input", b.normal(0.1, columns, b.shape[1]), b.normal(0.1, columns), transB=1)


def gram(b: Builder) -> str:
    return b.op("MatMul", "input", b.op("Transpose", "input", perm=[0, 2, 1]))


def layer_norm(b: Builder) -> str:
    return b.op("LayerNormalization", "input", b.normal(1, b.shape[-1]), b.normal(1, b.shape[-1]))


def both_sizes(layers: dict[str, tuple[int, Define]]) -> dict[str, tuple[Shape, Define]]:
    return {
        f"{name} {size[0]}x{size[1]}": ((1, depth, *size), define)
        for name, (depth, define) in layers.items()
        for size in (SMALL, LARGE)
    }


TUNED = "24→24 3x3 256x256"
CONVOLUTIONS = {
    TUNED: ((1, 24, 256, 256), conv(24, (3, 3))),
    **both_sizes(
        {
            "12→12 3x3": (12, conv(12, (3, 3))),
            "19→37 3x3": (19, conv(37, (3, 3))),
            "56→48 3x3": (56, conv(48, (3, 3))),
            "20→28 5x5": (20, conv(28, (5, 5))),
            "48→40 1x1": (48, conv(40, (1, 1))),
            "32→32 1x7": (32, conv(32, (1, 7))),
            "28→52 3x3 stride 2": (28, conv(52, (3, 3), stride=2)),
            "36→36 3x3 dilation 2": (36, conv(36, (3, 3), dilation=2)),
            "64→64 3x3 in 4 groups": (64, conv(64, (3, 3), group=4)),
            "40→20 4x4 transposed": (40, transposed(20, 4)),
        }
    ),
    "16→16 3x3 9x7001": ((1, 16, 9, 7001), conv(16, (3, 3))),
    "44→44 3x3 5003x7": ((1, 44, 5003, 7), conv(44, (3, 3))),
    "32→32 3x3 batch of 50 29x29": ((50, 32, 29, 29), conv(32, (3, 3))),
}
PRODUCTS = {
    "Dense 1x1536→1100": ((1, 1536), dense(1100)),
    "Dense 50x300→200": ((50, 300), dense(200)),
    "Dense 1203x768→1000": ((1203, 768), dense(1000)),
    "MatMul 6x197x64, by its transpose": ((6, 197, 64), gram),
    "MatMul 1x1001x900, by its transpose": ((1, 1001, 900), gram),
}
PER_CHANNEL = np.linspace(0.5, 1.5, CHANNELS)
MOVERS: dict[str, Define] = {
    "Relu": single("Relu"),
    "Tanh": single("Tanh"),
    "Mul by channel": single("Mul", PER_CHANNEL[:, None, None]),
    "Depthwise 3x3": conv(CHANNELS, (3, 3), group=CHANNELS),
    "Depthwise 5x5 stride 2": conv(CHANNELS, (5, 5), stride=2, group=CHANNELS),
    "MaxPool 2x2 stride 2": single("MaxPool", kernel_shape=[2, 2], strides=[2, 2]),
    "AveragePool 3x3": single("AveragePool", kernel_shape=[3, 3], pads=[1] * 4),
    "GlobalAveragePool": single("GlobalAveragePool"),
    "ReduceMax of channels": single("ReduceMax", axes=[1]),
    "ReduceMean of rows": single("ReduceMean", axes=[3]),
    "Softmax of channels": single("Softmax", axis=1),
    "InstanceNormalization": single("InstanceNormalization", PER_CHANNEL, PER_CHANNEL),
    "LayerNormalization": layer_norm,
    "Resize nearest": single("Resize", None, [1, 1, 2, 2], mode="nearest"),
    "Resize linear": single("Resize", None, [1, 1, 2, 2], mode="linear"),
    "Resize cubic": single("Resize", None, [1, 1, 1.5, 1.5], mode="cubic"),
    "Pad reflect": single("Pad", [0, 0, 3, 3] * 2, dtype=np.int64, mode="reflect"),
    "Slice": single("Slice", [1, 1], [-1, -1], [2, 3], dtype=np.int64),
    "Transpose to NHWC": single("Transpose", perm=[0, 2, 3, 1]),
    "Transpose H and W": single("Transpose", perm=[0, 1, 3, 2]),
    "Concat": lambda b: b.op("Concat", "input", "input", axis=1),
    "DepthToSpace": single("DepthToSpace", blocksize=2, mode="CRD"),
}
MOVES = both_sizes({name: (CHANNELS, define) for name, define in MOVERS.items()})
LAYERS = CONVOLUTIONS | PRODUCTS | MOVES


def jobs(bench: Bench) -> Iterator[Job]:
    """These are many, so they run at the first of the precisions only."""
    yield Job("plain", TUNED, partial(against_plain, bench))
    for table, names, measure in (
        ("convolutions", CONVOLUTIONS, convolution),
        ("products", PRODUCTS, product),
        ("movement", MOVES, movement),
    ):
        yield from (Job(table, name, partial(measure, bench, name)) for name in names)


def against_plain(bench: Bench) -> Row:
    ours, plain = run_alone(bench, TUNED), run_alone(bench, TUNED, PLAIN)
    gain = plain["µs"] / ours["µs"]
    return {"plain µs": plain["µs"], "µs": ours["µs"], "x": gain, **verdict(gain, least=5), "kernel": ours["kernel"]}


def convolution(bench: Bench, name: str) -> Row:
    row = product(bench, name)
    share = row["GFLOP/s"] / product(bench, TUNED)["GFLOP/s"]
    return row | {"of tuned": share} | verdict(share, least=0.5)


def product(bench: Bench, name: str) -> Row:
    run = run_alone(bench, name)
    flops = 2e6 * run["multiplies"] / run["µs"]
    row = {"GFLOP/s": flops / 1e9, "ceiling %": flops / bench.ceilings(bench.precisions[0]).flops}
    return {title: run[title] for title in ("µs", "draws", "kernel", "error", "right")} | row


def movement(bench: Bench, name: str) -> Row:
    run = run_alone(bench, name)
    texels = run["elements"] / 4 / 2  # a copy both reads and writes each of its texels
    share = 1e6 * texels / run["µs"] / bench.ceilings(bench.precisions[0]).texels
    row = {title: run[title] for title in ("µs", "draws", "error", "right")} | {"of copy": share}
    return row | verdict(share, least=0.5)


def only(kernel: ConvKernel, precision: str) -> GPUPixelOps:
    """As other engines would run it: every read is a texelFetch from an ordinary texture."""
    ops = GPUPixelOps(precision=precision)
    context = ops.engine.context
    context.limits = dataclasses.replace(context.limits, buffer_texels=0, software=False)
    ops.engine.resources.library.kernels = [kernel]
    return ops


@functools.cache
def run_alone(bench: Bench, name: str, kernel: ConvKernel | None = None) -> Row:
    """The time of an operator's own draws, with its input stored as another operator would have left it."""
    shape, define = LAYERS[name]
    shape = (*shape[:-2], *bench.size(*shape[-2:]))
    model, x = model_of(define, list(shape)), noise(*shape)
    case = Case(model.SerializeToString(), {"input": x})
    convolves = model.graph.node[-1].op_type.startswith("Conv")
    with only(kernel, bench.precisions[0]) if kernel else fresh_ops(bench.precisions[0]) as ops:
        session = InferenceSession(case.model, ops=ops, strict=True)
        if bench.prepare == "all":
            session.prepare()
        as_if_repeated(session, case.feeds)
        # A convolution has its input laid out to suit it, by a first draw that a graph would not need.
        work = partial(session.run_tensors, None, {"input": ops.tensor(x) if convolves else ops.abs(ops.tensor(x))})
        y = work()[0].numpy()
        steps = bench.time_steps(ops, work)
    if convolves and len(steps) > 1 and not steps[0].multiplies:
        del steps[0]
    return {
        "µs": 1e6 * sum(step.seconds for step in steps) or math.nan,
        "draws": sum(step.draws for step in steps),
        "kernel": ", ".join(dict.fromkeys(step.kernel for step in steps if step.kernel)) or None,
        "multiplies": multiplies(model, x, y),
        "elements": x.size + y.size,
    } | accuracy(onnxruntime_run(case)(), bench.precisions[0], [y])


def multiplies(model: onnx.ModelProto, x: np.ndarray, y: np.ndarray) -> int:
    """What the operator's definition takes, so that a kernel gains nothing by multiplying zeros."""
    kind = model.graph.node[-1].op_type
    if kind.startswith("Conv"):
        return (y if kind == "Conv" else x).size * math.prod(model.graph.initializer[0].dims[1:])
    return y.size * x.shape[-1]
