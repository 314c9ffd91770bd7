"""What clients find under `onnxruntime`, beyond the names that pixelops itself has."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper

import pixelops
from pixelops.cpu.ops import CPUOps
from pixelops.model.declarations import NodeArg
from pixelops.model.loading import ModelMetadata
from pixelops.model.reading import Source
from pixelops.runtime import session
from pixelops.runtime.device import choose_ops, requested_device
from pixelops.runtime.stand_in import compat
from pixelops.support.errors import InputError, ModelError, PixelOpsError
from pixelops.support.lru import Lru

VERSION = "1.32.0"  # the release whose answers the tests compare with; site/ has it too


class Fail(PixelOpsError):
    """A model cannot be loaded or run."""


class NoSuchFile(ModelError):
    """There is no model at that path."""


class InvalidProtobuf(ModelError):
    """The file is not an ONNX model."""


@contextmanager
def _onnxruntime_errors() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except PixelOpsError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        kinds = {FileNotFoundError: NoSuchFile, DecodeError: InvalidProtobuf}
        raise kinds.get(type(cause), Fail)(str(error)) from error


class InferenceSession(session.InferenceSession):
    """With onnxruntime's exceptions, and those of its private attributes that clients read.

    Servers load a model and then fork their workers, which OpenGL does not survive. So each process chooses the device
    when it first needs one.
    """

    _process: int | None  # the one that `_ops` was chosen in

    @_onnxruntime_errors()
    def __init__(self, path_or_bytes: Source, *args: Any, ops: CPUOps | None = None, **kwargs: Any) -> None:
        super().__init__(path_or_bytes, *args, ops=ops or CPUOps(), **kwargs)
        if ops is None:
            self._process = None
        self._model_path = os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._sess_options, self._providers = self.get_session_options(), self.get_providers()

    @property
    def ops(self) -> CPUOps:
        if self._process != os.getpid():
            self.ops = choose_ops("gpu" if self.strict else None)
        return self._ops

    @ops.setter
    def ops(self, ops: CPUOps) -> None:
        self._ops, self._runners = ops, Lru(session.MOST_RUNNERS)
        self._process = os.getpid()

    def get_providers(self) -> list[str]:
        if self._process == os.getpid():
            return super().get_providers()
        return [compat.CPU_PROVIDER] if requested_device() == "cpu" else compat.get_available_providers()

    @_onnxruntime_errors()
    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[Any]:
        return super().run(output_names, input_feed, run_options)

    @_onnxruntime_errors()
    def run_tensors(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]) -> list[Any]:
        return super().run_tensors(output_names, input_feed)


class TypeHelper:
    """Turns a `NodeArg.type`, such as "tensor(float)", into NumPy's or PyTorch's type."""

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> type[np.generic]:
        element = TensorProto.DataType.Value(ort_type.removeprefix("tensor(").removesuffix(")").upper())
        return helper.tensor_dtype_to_np_dtype(element).type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        # Whoever asks has imported PyTorch. An import here would make PyInstaller pack it.
        return getattr(sys.modules["torch"], np.dtype(TypeHelper.ort_type_to_numpy_type(ort_type)).name)


PUBLIC = {
    **{name: getattr(compat, name) for name in pixelops._EXPORTS["runtime.stand_in.compat"]},
    "InferenceSession": InferenceSession,
    "ModelMetadata": ModelMetadata,
    "NodeArg": NodeArg,
    "get_version_string": lambda: VERSION,
}
ERRORS = {
    "InvalidArgument": InputError,
    "NoSuchFile": NoSuchFile,
    "InvalidProtobuf": InvalidProtobuf,
    # pixelops does not tell these apart, so each name catches them all.
    **dict.fromkeys(["Fail", "EPFail", "EngineError", "InvalidGraph", "NoModel", "NotFound"], Fail),
    **dict.fromkeys(["ModelLoaded", "NotImplemented", "RuntimeException"], Fail),
}
# A package comes before what it holds.
SUBMODULES: dict[str, Mapping[str, Any]] = {
    "capi": {},
    "capi._pybind_state": PUBLIC | ERRORS,  # nudenet
    "capi.onnxruntime_pybind11_state": PUBLIC | ERRORS,  # fastembed
    "capi.onnxruntime_inference_collection": PUBLIC,
    "transformers": {},
    "transformers.io_binding_helper": {"TypeHelper": TypeHelper},  # optimum
}


def fill(package: ModuleType) -> None:
    """Make `package` the stand-in."""
    vars(package).update(PUBLIC, __all__=list(PUBLIC), __version__=VERSION, __pixelops__=pixelops.__version__)
    for path, names in SUBMODULES.items():
        name = f"{package.__name__}.{path}"
        module = sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=not names))
        vars(module).update(names)
        parent, _, child = name.rpartition(".")
        setattr(sys.modules[parent], child, module)
