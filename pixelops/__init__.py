"""Run ONNX models on OpenGL fragment shaders."""

from __future__ import annotations

import importlib

from pixelops.support.errors import (
    DeviceError,
    DeviceMemoryError,
    FallbackError,
    InputError,
    ModelError,
    PictureError,
    PixelOpsError,
)

__version__ = "0.1.0.dev0"

TYPE_CHECKING = False  # importing `typing` would take longer than all the rest of this module
if TYPE_CHECKING:
    from typing import Any

    from pixelops.batch.run import BatchError as BatchError
    from pixelops.batch.run import filter_files as filter_files
    from pixelops.cpu.ops import CPUOps as CPUOps
    from pixelops.filters.conversions import letterbox_area as letterbox_area
    from pixelops.filters.conversions import to_tensor as to_tensor
    from pixelops.filters.conversions import to_texture as to_texture
    from pixelops.filters.filter import Filter as Filter
    from pixelops.gpu.ops import GPUPixelOps as GPUPixelOps
    from pixelops.hosts.handles import GLFramebuffer as GLFramebuffer
    from pixelops.hosts.handles import GLTexture as GLTexture
    from pixelops.model.declarations import NodeArg as NodeArg
    from pixelops.model.loading import ModelMetadata as ModelMetadata
    from pixelops.ops.custom import register_operator as register_operator
    from pixelops.runtime.device import choose_ops as choose_ops
    from pixelops.runtime.job import Job as Job
    from pixelops.runtime.session import InferenceSession as InferenceSession
    from pixelops.runtime.stand_in.installing import install as install
    from pixelops.support.tensor import Tensor as Tensor

# Each module loads when one of its names is first used: NumPy, ONNX and OpenGL are slow to import.
_EXPORTS = {
    "runtime.stand_in.compat": [
        *("ExecutionMode", "ExecutionOrder", "GraphOptimizationLevel", "RunOptions", "SessionOptions"),
        *("IOBinding", "OrtValue"),
        *("get_all_providers", "get_available_providers", "get_device", "preload_dlls"),
        *("disable_telemetry_events", "enable_telemetry_events"),
        *("set_default_logger_severity", "set_default_logger_verbosity"),
    ],
    "cpu.ops": ["CPUOps"],
    "runtime.device": ["choose_ops"],
    "gpu.ops": ["GPUPixelOps"],
    "batch.run": ["BatchError", "filter_files"],
    "filters.conversions": ["letterbox_area", "to_tensor", "to_texture"],
    "filters.filter": ["Filter"],
    "hosts.handles": ["GLFramebuffer", "GLTexture"],
    "runtime.job": ["Job"],
    "model.declarations": ["NodeArg"],
    "model.loading": ["ModelMetadata"],
    "ops.custom": ["register_operator"],
    "runtime.session": ["InferenceSession"],
    "runtime.stand_in.installing": ["install"],
    "support.tensor": ["Tensor"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = ["DeviceError", "DeviceMemoryError", "FallbackError", "InputError", "ModelError", "PictureError"]
__all__ += ["PixelOpsError", "backend", "limits", *_MODULE_OF]


def __getattr__(name: str) -> Any:
    if name in ("backend", "limits"):
        return importlib.import_module(f"pixelops.{name}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'pixelops' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"pixelops.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
