"""Runs on the driver under test: what its compiler makes of each kernel, as gpu/kernels/measured.py records it.

Arguments name further kernels to try. On the small GPUs, a large one may take many minutes.
"""

import math
import re
import sys

from pixelops.gpu.kernels.conv import ConvKernel
from pixelops.gpu.kernels.conv_form import POINT, THREE, ConvProblem
from pixelops.gpu.kernels.measured import MEASURED
from pixelops.gpu.planning.kernel_trials import time_plan, trial_plan
from pixelops.runtime.profiling import compiling_only

INTEL = r"FS SIMD(\d+) shader: \d+ inst, (\d+) loops, (\d+) cycles"
# Radeon's bytes of code, r600's instruction groups, Mali's cycles, Midgard's bundles, and else instructions.
UNITS = r"Code Size: (\d+).*\(PS", r"FS shader.* (\d+) alu_groups", r"FRAG.* ([\d.]+) cycles", r"FRAG.* (\d+) bundles"


def for_a_fragment(messages, steps):
    """The compilers count a loop's body once, and Intel's ten times. What lies outside it is charged to every step."""
    text = "\n".join(messages)
    if variants := [[*map(int, found)] for found in re.findall(INTEL, text)]:
        return min(cycles / lanes * (steps / 10**loops if loops else 1) for lanes, loops, cycles in variants)
    found = next(filter(None, (re.findall(unit, text) for unit in (*UNITS, r"FRAG\w* shader: (\d+) inst"))), ["nan"])
    return max(map(float, found)) * steps


def measure(ops, log, kernel, windows):
    """Literal weights are for narrow layers."""
    depth, channels = (128, 64) if windows is POINT else (16, 16) if kernel.unrolled else (64, 64)
    p, start = kernel.part(ConvProblem(1, depth, channels, 40, 64, windows, 1, True), 40, 64), len(log)
    if not kernel.applies(p, ops.engine.context.limits):
        return "does not apply"
    time_plan(ops.engine.pace, ops.pool, trial_plan(ops.engine.resources, p, kernel))
    entry = next(entry for entry in log[start:] if entry.label.startswith("Conv"))
    texel = for_a_fragment(entry.messages, 1 if kernel.unrolled else kernel.counts(p).steps) / kernel.block.texels
    figure = 100 * texel / (4 * depth * math.prod(windows.size))
    return (
        f"{figure:7.1f} for 100 multiply-adds, {texel:6.0f} a texel of {depth}->{channels}{', spills' * entry.spilled}"
    )


with compiling_only("fp32") as (ops, log), ops.engine.context as context:
    for windows, table in zip((THREE, POINT), MEASURED[context.limits.family.name], strict=True):
        for name in dict.fromkeys([*table, *sys.argv[1:]]):
            found = measure(ops, log, ConvKernel.named(name), windows)
            print(f"{windows.size[0]}x{windows.size[1]} {name:28}{found}; recorded: {table.get(name)}", flush=True)
