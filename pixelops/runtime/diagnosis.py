"""What this machine offers, and whether its drivers give the same answers as NumPy."""

from __future__ import annotations

import dataclasses
import itertools
import platform
from collections.abc import Callable
from contextlib import closing
from importlib.metadata import version
from typing import Any

import numpy as np

from pixelops import __version__
from pixelops.cpu.ops import CPUOps
from pixelops.gl.context import REMEDY, Context
from pixelops.gl.families import UNKNOWN
from pixelops.gl.opening import chosen_gpu, open_context
from pixelops.gpu.execution.pool import TexturePool
from pixelops.gpu.ops import GPUPixelOps
from pixelops.support.errors import DeviceError
from pixelops.support.tensor import Tensor, constant

PASSED = "passed"
TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2}

X = np.random.default_rng(0).uniform(-1, 1, (2, 6, 9, 11)).astype(np.float32)
W = constant(np.random.default_rng(1).uniform(-1, 1, (9, 6, 3, 3)), np.float32)
SPECIAL = np.array([np.nan, np.inf, -np.inf, 0], np.float32)
WHOLE = np.array([2**30 + 1, -7, 2**24 + 1], np.int32)


def _convolution(ops: CPUOps) -> Tensor:
    return ops.relu(ops.conv(X, W, pads=[1, 1, 1, 1]))


# The precision of each test, and its work.
TESTS: dict[str, tuple[str, Callable[[CPUOps], Tensor]]] = {
    "functions": ("fp32", lambda ops: ops.tanh(ops.mul(ops.exp(X), ops.sin(X)))),
    "integers": ("fp32", lambda ops: ops.div(WHOLE, np.array(3, np.int32))),
    "NaN, infinity": ("fp32", lambda ops: ops.relu(SPECIAL)),
    "reduction": ("fp32", lambda ops: ops.softmax(X, axis=1)),
    "matrix product": ("fp32", lambda ops: ops.matmul(X, ops.transpose(X, perm=[0, 1, 3, 2]))),
    "convolution": ("fp32", _convolution),
    "fp16": ("fp16", _convolution),
}


def diagnose() -> dict[str, Any]:
    chosen, gpus, advice = chosen_gpu(), [], []
    for number in itertools.count():
        try:
            with closing(open_context(gpu=number)) as context:
                gpus.append(_describe(context))
        except DeviceError as error:
            if number <= chosen:
                advice.append(str(error) if not number else f"There is no GPU number {chosen}. Change PIXELOPS_GPU.")
            break
    ok = chosen < len(gpus) and set(gpus[chosen]["tests"].values()) == {PASSED}
    if chosen < len(gpus) and not ok:
        advice.append("This driver gives wrong results. Update it, or set PIXELOPS_DEVICE=cpu.")
    if chosen < len(gpus) and gpus[chosen]["software"]:
        advice.append(f"NumPy is faster than a software rasteriser, so models run on the CPU. {REMEDY}")
    elif ok and gpus[chosen]["limits"]["family"] == UNKNOWN.name:
        advice.append("This GPU has not been measured, so it gets small kernels. `prepare` tries larger ones.")
    if len(gpus) > 1:
        advice.append("To choose another GPU, set PIXELOPS_GPU to its number.")
    versions = {"pixelops": __version__} | {name: version(name) for name in ("moderngl", "numpy", "onnx")}
    return {
        "ok": ok,
        "versions": {**versions, "Python": platform.python_version()},
        "platform": platform.platform(),
        "gpus": gpus,
        "chosen": chosen,
        "advice": advice,
    }


def _describe(context: Context) -> dict[str, Any]:
    try:
        pool = TexturePool(context)  # it checks them
        tests = {"transfers": PASSED} | {name: _outcome(pool, *test) for name, test in TESTS.items()}
    except DeviceError as error:
        tests = {"transfers": f"failed: {error}"}
    return {
        "renderer": context.renderer,
        "version": context.version,
        "software": context.software,
        "limits": dataclasses.asdict(context.limits) | {"family": context.limits.family.name},
        "memory_mb": round(context.memory.limit / 1e6),
        "tests": tests,
    }


def _outcome(pool: TexturePool, precision: str, work: Callable[[CPUOps], Tensor]) -> str:
    try:
        ops = GPUPixelOps(precision=precision, pool=pool)
        found, expected = work(ops).numpy(), work(CPUOps()).numpy()
    except DeviceError as error:
        return f"failed: {error}"
    right = np.allclose(found, expected, rtol=0, atol=TOLERANCES[precision], equal_nan=True)
    return PASSED if right and ops.draws else "failed: the result differs from NumPy's"
