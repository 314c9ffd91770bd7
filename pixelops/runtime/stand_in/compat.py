"""The everyday names of onnxruntime, so that its clients run unchanged. None of them chooses the device."""

from __future__ import annotations

import ctypes
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from onnx import helper

from pixelops.support.errors import InputError
from pixelops.support.tensor import HostTensor, Tensor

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


class OrtValue:
    """A tensor under onnxruntime's name. One made from an array shares its memory; a result stays on its device."""

    def __init__(self, value: np.ndarray | Tensor) -> None:
        self.value = value

    @classmethod
    def ortvalue_from_numpy(cls, numpy_obj: np.ndarray, device_type: str = "cpu", device_id: int = 0) -> OrtValue:
        return cls(np.asarray(numpy_obj))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        return cls(np.zeros(shape, element_type))

    def numpy(self) -> np.ndarray:
        return np.asarray(self.value)

    def shape(self) -> list[int]:
        return list(self.value.shape)

    def device_name(self) -> str:
        return getattr(self.value, "device_type", "cpu")

    def update_inplace(self, np_arr: np.ndarray | Tensor) -> None:
        if (np_arr.shape, np_arr.dtype) != (self.value.shape, self.value.dtype):
            raise InputError(f"Expected {self.value.dtype}{self.shape()}, not {np_arr.dtype}{list(np_arr.shape)}.")
        if isinstance(self.value, np.ndarray):
            self.value[...] = np_arr
        else:
            self.value = np_arr if isinstance(np_arr, Tensor) else HostTensor(np_arr.copy())


def _at_address(device_type: str, element_type: Any, shape: Sequence[int] | None, address: int) -> OrtValue:
    """The caller's own memory, such as a PyTorch tensor's, which the caller keeps alive."""
    if device_type != "cpu":
        raise InputError(f"Only addresses on the CPU can be bound, not on {device_type!r}. Move the tensor there.")
    if element_type is None or shape is None or min(shape, default=0) < 0 or (not address and all(shape)):
        raise InputError("Give an address that is not 0, with its element_type and shape.")
    dtype = np.dtype(helper.tensor_dtype_to_np_dtype(element_type) if isinstance(element_type, int) else element_type)
    if dtype.hasobject or not dtype.itemsize:
        raise InputError("Strings cannot be bound by address. Use bind_cpu_input.")
    memory = (ctypes.c_byte * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return OrtValue(np.frombuffer(memoryview(memory), dtype).reshape(shape))


class IOBinding:
    """Feeds and outputs, named ahead of `run_with_iobinding`."""

    def __init__(self, session: Any = None) -> None:
        self.feeds: dict[str, OrtValue] = {}
        self.targets: dict[str, OrtValue | None] = {}
        self.results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: np.ndarray) -> None:
        self.feeds[name] = OrtValue.ortvalue_from_numpy(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.feeds[name] = ortvalue

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        self.feeds[name] = _at_address(device_type, element_type, shape, buffer_ptr)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        self.targets[name] = None if buffer_ptr is None else _at_address(device_type, element_type, shape, buffer_ptr)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self.targets[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        return list(self.results)

    def copy_outputs_to_cpu(self) -> list[np.ndarray]:
        return [result.numpy().copy() for result in self.results]

    def clear_binding_inputs(self) -> None:
        self.feeds.clear()

    def clear_binding_outputs(self) -> None:
        self.targets.clear()
        self.results = []

    def synchronize_inputs(self) -> None:
        """Reading a result waits for it."""

    synchronize_outputs = synchronize_inputs


class ValueCalls(ABC):
    """The calls of a session that take `OrtValue`s."""

    @abstractmethod
    def run_tensors(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]) -> list[Any]: ...

    def run_with_ort_values(
        self, output_names: Sequence[str] | None, input_dict_ort_values: Mapping[str, OrtValue], run_options: Any = None
    ) -> list[OrtValue]:
        feeds = {name: x.value if isinstance(x, OrtValue) else x for name, x in input_dict_ort_values.items()}
        return list(map(OrtValue, self.run_tensors(output_names, feeds)))

    def io_binding(self) -> IOBinding:
        return IOBinding()

    def run_with_iobinding(self, iobinding: IOBinding, run_options: Any = None) -> None:
        if not iobinding.targets:
            raise InputError("No output is bound. Call bind_output first.")
        results = self.run_with_ort_values(list(iobinding.targets), iobinding.feeds)
        pairs = list(zip(iobinding.targets.values(), results, strict=True))
        for target, result in pairs:
            if target:
                target.update_inplace(result.value)
        iobinding.results = [target or result for target, result in pairs]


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
