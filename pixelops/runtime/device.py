"""Chooses where a model runs when the caller does not."""

from __future__ import annotations

import logging
import os
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from pixelops.cpu.ops import CPUOps
from pixelops.support.errors import DeviceError, InputError

if TYPE_CHECKING:
    from pixelops.gpu.ops import GPUPixelOps

_shared: dict[str, GPUPixelOps] = {}  # by precision
_lock = threading.RLock()
_on_the_cpu: set[str] = set()  # the precisions for which that has been found out, and said


def requested_device(device: str | None = None) -> str | None:
    """`device`, or else the PIXELOPS_DEVICE setting: "gpu", "cpu" or None."""
    chosen = device or os.environ.get("PIXELOPS_DEVICE", "").lower() or None
    if chosen not in ("gpu", "cpu", None):
        raise InputError(f"Expected {'device' if device else 'PIXELOPS_DEVICE'} to be 'gpu' or 'cpu', not {chosen!r}.")
    return chosen


def choose_ops(device: str | None = None, precision: str = "fp32") -> CPUOps:
    """The ops for the requested device. With no request, the GPU, unless OpenGL is missing or in software."""
    chosen = requested_device(device)
    if precision not in ("fp32", "fp16"):
        raise InputError(f"Expected precision to be 'fp32' or 'fp16', not {precision!r}.")
    if chosen == "gpu" or (chosen is None and _has_hardware(precision)):
        return shared_gpu(precision)
    return CPUOps()


def shared_gpu(precision: str) -> GPUPixelOps:
    """One context serves all who do not bring their own, until it is closed."""
    from pixelops.gpu.ops import GPUPixelOps  # loads OpenGL, which the CPU does without

    with _lock:
        if precision in _shared:
            with suppress(DeviceError), _shared[precision].pool.context:  # refused once closed, lost or forked
                return _shared[precision]
        _shared[precision] = GPUPixelOps(precision=precision)
        return _shared[precision]


def _has_hardware(precision: str) -> bool:
    with _lock:
        if precision not in _on_the_cpu and (reason := _reason_for_cpu(precision)):
            logging.getLogger("pixelops").warning("pixelops is running on the CPU. %s", reason)
            _on_the_cpu.add(precision)
        return precision not in _on_the_cpu


def _reason_for_cpu(precision: str) -> str | None:
    try:
        gpu = shared_gpu(precision)
    except DeviceError as error:
        return f"{error} Set PIXELOPS_DEVICE=cpu to silence this."
    if gpu.software:
        return (
            f"OpenGL here is a software rasteriser ({gpu.renderer}), and NumPy is faster. "
            "Install a GPU driver, or set PIXELOPS_DEVICE=gpu to use shaders anyway."
        )
    if precision == "fp32" and gpu.pool.context.limits.float_bits < 32:
        return f"{gpu.renderer} cannot draw to float32. Ask for fp16, or set PIXELOPS_DEVICE=gpu to use shaders anyway."
    return None
