"""GPU memory against what a model needs, and time and memory against the number of pixels."""

import functools
import gc
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import moderngl

from benchmarks.graphs import GRAPHS
from benchmarks.harness import Bench, Case, Job, fresh_ops, picture, replay_of, upscale2x
from benchmarks.tables import Row, verdict
from pixelops import CPUOps, Filter, InferenceSession
from pixelops.gl.texture import Texture
from pixelops.ops.standard.sequences import Value
from pixelops.support.tensor import Tensor

FRAMES = (0.25, 1, 4, 10)  # pixels, in frames of 1080p


def jobs(bench: Bench) -> Iterator[Job]:
    yield from (Job("memory", name, partial(footprint, bench, name)) for name in (*GRAPHS, *bench.listed()))
    if not bench.warming:
        for through, frames in itertools.product(("session", "Filter"), FRAMES):
            yield Job("scaling", f"{through}, {frames:g} x 1080p", partial(scaling, bench, through, frames))


def held_megabytes() -> float:
    """Every texture and buffer that exists, the pool's idle ones included."""
    gc.collect()
    objects = gc.get_objects()
    textures = sum(x.spec.bytes for x in objects if type(x) is Texture)
    return (textures + sum(x.size for x in objects if type(x) is moderngl.Buffer)) / 1e6


def packed_bytes(x: Tensor) -> int:
    """In float32 texels, with the channels four to a texel."""
    if not x.shape or not x.size:
        return 16
    channels = x.shape[1 if len(x.shape) > 2 and x.shape[-1] > 4 else -1]
    return x.size // channels * math.ceil(channels / 4) * 16


def live_megabytes(case: Case) -> float:
    """The most that is alive at once when the nodes run one by one."""
    session = InferenceSession(case.model, ops=CPUOps())
    graph = session.model.graph_for(session.model.graph.outputs)
    last_read = {name: number for number, node in enumerate(graph.nodes) for name in node.reads}
    last_read |= dict.fromkeys(graph.outputs, len(graph.nodes))
    values: dict[str, Value] = {name: session.ops.tensor(x) for name, x in case.feeds.items()}
    most = 0
    for number, node in enumerate(graph.nodes):
        values.update(zip(node.outputs, node.run(session.ops, {**graph.constants, **values}), strict=False))
        most = max(most, sum(packed_bytes(x) for x in values.values() if isinstance(x, Tensor)))
        values = {name: x for name, x in values.items() if last_read.get(name, -1) > number}
    return most / 1e6


def footprint(bench: Bench, name: str) -> Row:
    case = bench.graph(name) if name in GRAPHS else bench.published(name)
    with fresh_ops() as ops:
        ops.reset_allocator()
        before, session = held_megabytes(), InferenceSession(case.model, ops=ops)
        for _ in range(2):
            session.run(None, case.feeds)
        held, weights = held_megabytes() - before, session.model.weight_bytes / 1e6
    live = math.nan if bench.warming else live_megabytes(case)
    ratio = (held - weights) / live
    return {"held MB": held, "weights MB": weights, "live MB": live, "ratio": ratio} | verdict(ratio, most=2)


def scaling(bench: Bench, through: str, frames: float) -> Row:
    (took, held), (unit_took, unit_held) = cost(bench, through, frames), cost(bench, through, 1)
    row = {"ms": took, "held MB": held}
    return row | {"time a pixel": took / frames / unit_took, "memory a pixel": held / frames / unit_held}


@functools.cache
def cost(bench: Bench, through: str, frames: float) -> tuple[float, float]:
    height, width = bench.size(*(round(side * math.sqrt(frames)) for side in (1080, 1920)))
    with fresh_ops() as ops:
        ops.reset_allocator()
        before = held_megabytes()
        if through == "Filter":
            work: Callable[[], object] = partial(Filter("upscale2x", ops=ops), picture(height, width))
        else:
            case = upscale2x(height, width)
            work = replay_of(InferenceSession(case.model, ops=ops), case)
        return replace(bench, rounds=min(bench.rounds, 3)).ms(work, ops.finish), held_megabytes() - before
