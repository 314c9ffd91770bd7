"""What the suites share: the settings, the clock, fresh devices, and the comparison with onnxruntime."""

import functools
import json
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime

from benchmarks.graphs import GRAPHS, build
from benchmarks.tables import Row
from pixelops.filters.recipes.catalogue import find_model
from pixelops.gpu.execution.timing import seconds
from pixelops.gpu.ops import GPUPixelOps
from pixelops.runtime.device import shared_gpu
from pixelops.runtime.profiling import Ceilings, Meter, StepTime, as_if_repeated, step_lines, steps_of, time_steps
from pixelops.runtime.session import InferenceSession

TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2}  # of the largest output
QUICK_SIDE = 48
UNKNOWN = Ceilings(math.inf, math.inf)
CPU_THREADS = int(os.environ.get("OMP_NUM_THREADS", 0))  # NumPy obeys it, so onnxruntime must; 0 means all


class Job(NamedTuple):
    """One row of a table. `measure` must pickle, so that another process can run it."""

    table: str
    name: str
    measure: Callable[[], Row]

    def attempt(self) -> Row:
        try:
            return {"name": self.name} | self.measure()
        except Exception as error:  # the other rows are still worth having
            return {"name": self.name, "failed": f"{type(error).__name__}: {' '.join(str(error).split())[-160:]}"}


class Case(NamedTuple):
    model: bytes
    feeds: dict[str, np.ndarray]


class Timed(NamedTuple):
    ms: float
    draws: int
    multiplies: int
    outputs: list[np.ndarray]


@dataclass(frozen=True)
class Bench:
    precisions: tuple[str, ...] = ("fp32", "fp16")
    prepare: str = "targets"
    rounds: int = 5
    quick: bool = False
    steps: bool = False
    traces: Path | None = None
    models: Path | None = None
    zoo: Path | None = None
    baseline: Path | None = None
    full: Ceilings = UNKNOWN  # with fp32 storage
    half: Ceilings = UNKNOWN
    warming: bool = False  # only the compiling counts

    @property
    def software(self) -> bool:
        return shared_gpu("fp32").software

    def settle(self, work: Callable[[], object], finish: Callable[[], object]) -> None:
        """Get the compiling done, and then the GPU's clocks up."""
        if self.warming or not self.software:
            work()
            finish()
        if not self.warming:
            meter().flops = self.full.flops
            meter().wake()

    def ms(self, work: Callable[[], object], finish: Callable[[], object]) -> float:
        self.settle(work, finish)
        return math.nan if self.warming else 1e3 * seconds(work, finish, rounds=self.rounds)

    def cpu_ms(self, work: Callable[[], object]) -> float:
        if self.warming:
            return math.nan
        if not self.quick:
            time.sleep(0.5)  # BLAS's and onnxruntime's threads spin after their work, on the cores that this needs
        return 1e3 * seconds(work, lambda: None, rounds=self.rounds)

    def ceilings(self, precision: str) -> Ceilings:
        return self.half if precision == "fp16" else self.full

    def size(self, *sides: int) -> tuple[int, ...]:
        return tuple(max(side // 8, min(side, 8)) for side in sides) if self.quick else sides

    def time_modes(self, case: Case, precision: str, *, has_target: bool) -> dict[str, Timed]:
        """By default and, where the settings ask for it, after `prepare`. The keys are column titles."""
        with fresh_ops(precision) as ops:
            runs = {"default ms": self.time_model(case, ops)}
            if self.prepare == "all" or (self.prepare == "targets" and has_target):
                runs["prepared ms"] = self.time_model(case, ops, prepared=True)
        return runs

    def time_model(self, case: Case, ops: GPUPixelOps, *, prepared: bool = False) -> Timed:
        """A run from tensors to tensors, which leaves out the transfers."""
        session = InferenceSession(case.model, ops=ops)
        if prepared:
            session.prepare({name: x.shape for name, x in case.feeds.items()})
        work = replay_of(session, case)
        took = self.ms(work, ops.finish)
        if self.steps:
            self.time_steps(ops, work)
        with steps_of(ops) as steps:
            outputs = work()
        draws, multiplies = sum(len(step.passes) for step in steps), sum(step.multiplies for step in steps)
        return Timed(took, draws, multiplies, [y.numpy() for y in outputs])

    def time_steps(self, ops: GPUPixelOps, work: Callable[[], object]) -> list[StepTime]:
        self.settle(work, ops.finish)
        steps = [] if self.warming else time_steps(ops, work)
        if self.steps:
            print(*step_lines(steps, self.ceilings(ops.precision)), sep="\n", flush=True)
        return steps

    def graph(self, name: str, side: int | None = None) -> Case:
        shape = GRAPHS[name][1]
        if side := side or (QUICK_SIDE if self.quick else None):
            shape = [*shape[:2], side, side]
        return Case(build(name, shape).SerializeToString(), {"input": noise(*shape)})

    def listed(self) -> dict[str, list[dict]]:
        """The inputs of each model in the folder, as its models.json gives them."""
        entries = json.loads((self.models / "models.json").read_text()) if self.models else []
        return {Path(entry["file"]).stem: entry["inputs"] for entry in entries}

    def published(self, name: str, size: tuple[int, ...] | None = None) -> Case:
        assert self.models
        dice = np.random.default_rng(0)
        feeds = {
            x["name"]: np.asarray(
                dice.uniform(x["low"], x["high"], (*x["shape"][:2], *size) if size else x["shape"]), x["dtype"]
            )
            for x in self.listed()[name]
        }
        return Case((self.models / f"{name}.onnx").read_bytes(), feeds)


@functools.cache
def meter() -> Meter:
    return Meter(shared_gpu("fp32").engine.context)


@contextmanager
def fresh_ops(precision: str = "fp32", *, own_programs: bool = False) -> Iterator[GPUPixelOps]:
    """The kernel library prefers what it has chosen before, so each job gets a new one. Programs are shared."""
    shared = shared_gpu("fp32")
    ops = GPUPixelOps(precision=precision, pool=shared.pool)
    if not own_programs:
        ops.engine.resources.programs = shared.engine.resources.programs
    try:
        yield ops
    finally:
        ops.finish()
        ops.reset_allocator()


def replay_of(session: InferenceSession, case: Case) -> Callable[[], list]:
    as_if_repeated(session, case.feeds)
    tensors = {name: session.ops.tensor(x) for name, x in case.feeds.items()}
    return functools.partial(session.run_tensors, None, tensors)


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).random(shape, np.float32)


def picture(height: int, width: int) -> np.ndarray:
    """Waves under a little noise, which PNG compresses about as well as a photo."""
    waves = np.sin(np.arange(height, dtype=np.float32) / 23)[:, None] * np.cos(np.arange(width, dtype=np.float32) / 31)
    grain = np.random.default_rng(0).integers(0, 8, (height, width, 3), np.uint8)
    return (120 + 100 * waves).astype(np.uint8)[..., None] + grain


def upscale2x(height: int, width: int) -> Case:
    model = find_model("upscale2x").read_bytes()
    (source,) = onnx.load_from_string(model).graph.input
    return Case(model, {source.name: noise(1, source.type.tensor_type.shape.dim[1].dim_value, height, width)})


def onnxruntime_run(case: Case) -> Callable[[], list[np.ndarray]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CPU_THREADS
    onnxruntime.set_default_logger_severity(3)  # errors only
    session = onnxruntime.InferenceSession(case.model, options, providers=["CPUExecutionProvider"])
    return functools.partial(session.run, None, case.feeds)


def accuracy(expected: Sequence[np.ndarray], precision: str, *results: Sequence[np.ndarray]) -> Row:
    """The worst error in any of the results, as a share of the largest value of its output."""
    errors = [
        np.abs(np.subtract(got, wanted, dtype=np.float32)).max() / (np.abs(wanted).max() or 1)
        for outputs in results
        for got, wanted in zip(outputs, expected, strict=True)
    ]
    error = float(np.max(errors))
    tolerance = TOLERANCES["fp16" if expected[0].dtype == np.float16 else precision]
    return {"error": error, "right": error <= tolerance}
