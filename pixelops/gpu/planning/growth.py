"""Finds out how large a kernel an unknown GPU can take. Only `prepare` is worth it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pixelops.gl.compilations import Compilations
from pixelops.gl.context import Context
from pixelops.gpu.execution.plan import Plan
from pixelops.gpu.execution.pool import TexturePool
from pixelops.gpu.execution.resources import Resources
from pixelops.gpu.kernels.conv import ConvKernel
from pixelops.gpu.kernels.conv_form import THREE, ConvProblem
from pixelops.gpu.planning.draws import KernelError
from pixelops.gpu.planning.kernel_trials import time_plan, trial_plan

LAYER = ConvProblem(1, 32, 32, 128, 128, THREE, 1, True)
# Each is at most three times the size of the one before. On the worst compiler, that is ten times the time.
STEPS = ["block 1x1x2 by rows", "block 1x1x4 by rows", "block 2x1x2", "block 2x1x4", "block 2x1x4 winograd-x"]
SLOW_COMPILE = 0.5  # CPU seconds
SLOWER = 1.2  # than the fastest step so far. That is how a spill shows where the driver does not report it.


def grow(resources: Resources, pool: TexturePool) -> None:
    """Try ever larger kernels, until one spills, compiles slowly or runs slowly. Then offer all that are no larger."""
    plans: list[Plan] = []

    def is_good(kernel: ConvKernel) -> bool:
        if not kernel.applies(LAYER, resources.context.limits):
            return False
        with _log(resources.context) as log:
            start = len(log)
            try:
                plans.append(trial_plan(resources, LAYER, kernel))
            except KernelError:
                return False
            time_plan(resources.pace, pool, plans[-1])  # its first draw, which may be when it is compiled
        if any(entry.spilled or entry.compile_s > SLOW_COMPILE for entry in log[start:]):
            return False
        if not resources.context.checks_results:
            return True
        resources.pace.wake(lambda: time_plan(resources.pace, pool, plans[0]))
        times = [time_plan(resources.pace, pool, plan) for plan in plans]
        return times[-1] <= SLOWER * min(times)

    for number, kernel in enumerate(map(ConvKernel.named, STEPS)):
        if not resources.verdicts.get(f"room for {kernel}", lambda: is_good(kernel)):  # noqa: B023 (called at once)
            break
        if number:  # the first is there to compare with
            resources.library.widen(kernel, kernel.counts(LAYER))


@contextmanager
def _log(context: Context) -> Iterator[Compilations]:
    if context.compilations is not None:
        yield context.compilations
        return
    log = context.compilations = context.new_compilations()
    try:
        yield log
    finally:
        context.compilations = None
        log.close()
