"""Chooses where a model runs when the caller does not."""

from __future__ import annotations

import logging
import os
import threading
from typing import TYPE_CHECKING

from pixelops.cpu.ops import CPUOps
from pixelops.errors import DeviceError, InputError

if TYPE_CHECKING:
    from pixelops.gpu.ops import GPUPixelOps

_shared: dict[tuple[int, str], GPUPixelOps] = {}  # by process, since a context does not survive a fork, and precision
_lock = threading.Lock()
_on_cpu = False  # set once it is known, and said, that there is no GPU


def choose_ops(device: str | None = None, precision: str = "fp32") -> CPUOps:
    """The ops for `device`, which is "gpu", "cpu", or None for the PIXELOPS_DEVICE setting or else the faster one.

    Callers share one `GPUPixelOps` for each precision.
    """
    chosen = device or os.environ.get("PIXELOPS_DEVICE", "").lower() or None
    if chosen not in ("gpu", "cpu", None):
        raise InputError(f"Expected {'device' if device else 'PIXELOPS_DEVICE'} to be 'gpu' or 'cpu', not {chosen!r}.")
    if precision not in ("fp32", "fp16"):
        raise InputError(f"Expected precision to be 'fp32' or 'fp16', not {precision!r}.")
    with _lock:
        if chosen == "gpu" or (chosen is None and _has_hardware(precision)):
            return _shared_gpu(precision)
    return CPUOps()


def _shared_gpu(precision: str) -> GPUPixelOps:
    from pixelops.gpu.ops import GPUPixelOps  # loads OpenGL, which the CPU does without

    key = os.getpid(), precision
    if key not in _shared or getattr(_shared[key], "closed", False):
        _shared[key] = GPUPixelOps(precision=precision)
    return _shared[key]


def _has_hardware(precision: str) -> bool:
    global _on_cpu
    if _on_cpu:
        return False
    try:
        gpu = _shared_gpu(precision)
        if not gpu.software:
            return True
        reason = (
            f"OpenGL here is a software rasteriser ({gpu.renderer}), and NumPy is faster. "
            "Install a GPU driver, or set PIXELOPS_DEVICE=gpu to use shaders anyway."
        )
    except DeviceError as error:
        reason = f"{error} Set PIXELOPS_DEVICE=cpu to silence this."
    logging.getLogger("pixelops").warning("pixelops is running on the CPU: %s", reason)
    _on_cpu = True
    return False
