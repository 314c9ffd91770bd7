"""Reads a model's file and the tensors in it."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from onnx import ModelProto, SparseTensorProto, TensorProto, external_data_helper, numpy_helper

from pixelops.errors import InputError, ModelError

Source = str | os.PathLike | bytes | bytearray | memoryview | ModelProto

LFS_POINTER = b"version https://git-lfs"
LFS_REMEDY = "is a Git LFS pointer. Fetch the real file with `git lfs pull`."


def path_of(source: Source) -> Path | None:
    return Path(os.fsdecode(source)) if isinstance(source, str | os.PathLike) else None


def read_proto(source: Source) -> ModelProto:
    """Parse a model, leaving its external data where it is."""
    if isinstance(source, ModelProto):
        proto = source
    elif isinstance(source, bytes | bytearray | memoryview):
        proto = _parse(bytes(source))
    elif path := path_of(source):
        try:
            proto = _parse(path.read_bytes())
        except OSError as error:
            raise ModelError(f"{error.strerror}. Give the path of an .onnx file.") from error
    else:
        raise InputError(f"Expected a model as a path, bytes or a ModelProto, not {type(source).__name__}.")
    if not proto.graph.output or (proto.ir_version >= 3 and not proto.opset_import):
        raise ModelError("It is empty or incomplete: it has no outputs or no opset. Download or export it again.")
    return proto


def _parse(data: bytes) -> ModelProto:
    if data.startswith(LFS_POINTER):
        raise ModelError(f"It {LFS_REMEDY}")
    try:
        return ModelProto.FromString(data)
    except DecodeError as error:
        raise ModelError("It is not an ONNX model, or it is cut short. Download or export it again.") from error


def read_tensor(tensor: TensorProto | SparseTensorProto, model_path: Path | None) -> np.ndarray:
    """The values of an initializer or attribute, as a dense array."""
    name = tensor.name if isinstance(tensor, TensorProto) else tensor.values.name
    try:
        if isinstance(tensor, SparseTensorProto):
            return _dense(tensor, model_path)
        if any(size < 0 for size in tensor.dims):
            raise ValueError("a size is negative")
        if external_data_helper.uses_external_data(tensor):
            data = _external_bytes(tensor, model_path)
            tensor = TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data)
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise ModelError(f"Tensor {name!r} is damaged ({error}). Download or export the model again.") from error


def _dense(sparse: SparseTensorProto, model_path: Path | None) -> np.ndarray:
    values, indices = read_tensor(sparse.values, model_path), read_tensor(sparse.indices, model_path)
    dense = np.full(tuple(sparse.dims), "" if values.dtype == object else 0, values.dtype)
    dense.put(indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape), values)
    return dense


def _external_bytes(tensor: TensorProto, model_path: Path | None) -> bytes:
    info = external_data_helper.ExternalDataInfo(tensor)
    subject = f"Its data file {info.location!r}"
    if model_path is None:
        raise ModelError(f"{subject} cannot be found from a model in memory. Give the model's path instead.")
    path = Path(os.path.realpath(model_path.parent / info.location))
    # A download cache keeps both files as links into one folder, so the model's real folder counts too.
    if not any(map(path.is_relative_to, (model_path.parent.resolve(), model_path.resolve().parent))):
        raise ModelError(f"{subject} lies outside the model's folder. Keep it beside the model.")
    if not path.is_file():
        raise ModelError(f"{subject} is missing. Keep it beside the model.")
    try:
        with path.open("rb") as file:
            if file.read(len(LFS_POINTER)) == LFS_POINTER:
                raise ModelError(f"{subject} {LFS_REMEDY}")
            if file.seek(info.offset or 0) + (info.length or 0) > path.stat().st_size:
                raise ModelError(f"{subject} is cut short. Download or export it again.")
            return file.read(info.length)
    except OSError as error:
        raise ModelError(f"{subject} cannot be read: {error.strerror}.") from error
