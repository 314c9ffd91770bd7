"""The everyday names of onnxruntime, so that its clients run unchanged. None of them chooses the device."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

GPU_PROVIDER, CPU_PROVIDER = "PixelOpsExecutionProvider", "CPUExecutionProvider"


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class _Options:
    """Settings that tune onnxruntime. They can be set and read back, and change nothing."""

    logid = ""
    log_severity_level = -1
    log_verbosity_level = 0

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def _add_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def _get_entry(self, key: str) -> str:
        return self._entries[key]


class SessionOptions(_Options):
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    execution_order = ExecutionOrder.DEFAULT
    intra_op_num_threads = inter_op_num_threads = 0
    enable_cpu_mem_arena = enable_mem_pattern = enable_mem_reuse = True
    enable_profiling = use_deterministic_compute = False
    optimized_model_filepath = profile_file_prefix = ""

    add_session_config_entry = _Options._add_entry
    get_session_config_entry = _Options._get_entry

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Sizes always come from the feeds."""

    add_free_dimension_override_by_denotation = add_free_dimension_override_by_name


class RunOptions(_Options):
    terminate = only_execute_path_to_fetches = False

    add_run_config_entry = _Options._add_entry
    get_run_config_entry = _Options._get_entry


def get_available_providers() -> list[str]:
    return [GPU_PROVIDER, CPU_PROVIDER]


def get_device() -> str:
    """Always "CPU": clients take "GPU" to mean CUDA. A session's `ops.device_type` tells where it runs."""
    return "CPU"


def _nothing_to_do(*args: Any, **kwargs: Any) -> None:
    """pixelops has no native log, telemetry or CUDA libraries."""


get_all_providers = get_available_providers
set_default_logger_severity = set_default_logger_verbosity = _nothing_to_do
disable_telemetry_events = enable_telemetry_events = preload_dlls = _nothing_to_do
