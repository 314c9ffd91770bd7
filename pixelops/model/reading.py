"""Reads a model's file and the tensors in it."""

from __future__ import annotations

import math
import os
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from onnx import ModelProto, SparseTensorProto, TensorProto, external_data_helper, helper, numpy_helper

from pixelops import limits
from pixelops.model import checkpoints, wire
from pixelops.support.errors import InputError, ModelError

Source = str | os.PathLike | bytes | bytearray | memoryview | ModelProto

LARGE_FILE = 2**23  # bytes
LFS_POINTER = b"version https://git-lfs"


def path_of(source: Source) -> Path | None:
    if not isinstance(source, Source):
        raise InputError(f"Expected a model as a path, bytes or a ModelProto, not {type(source).__name__}.")
    return Path(os.fsdecode(source)) if isinstance(source, str | os.PathLike) else None


def read_proto(source: Source) -> ModelProto:
    """Parse a model, leaving its external data where it is."""
    if isinstance(source, ModelProto):
        proto = source
    elif isinstance(source, bytes | bytearray | memoryview):
        proto = _parse(bytes(source))
    else:
        path = Path(os.fsdecode(source))
        try:
            proto = _from_file(path)
        except OSError as error:
            raise ModelError(f"{error.strerror}. Give the path of a model's file.") from error
    if not proto.graph.output or (proto.ir_version >= 3 and not proto.opset_import):
        raise ModelError("It is empty or incomplete: it has no outputs or no opset. Download or export it again.")
    return proto


def read_apart(source: Source) -> tuple[ModelProto, dict[str, bytes]]:
    """Like `read_proto`, but the raw data of a large file's weights may come beside the model, by their names."""
    path = path_of(source)
    with suppress(OSError, LookupError, ValueError):  # `read_proto` says what is wrong
        if path and path.suffix.lower() == ".onnx" and LARGE_FILE <= path.stat().st_size <= limits.FILE_BYTES:
            rest, taken = wire.split_file(path)
            proto = read_proto(rest)
            return proto, {proto.graph.initializer[number].name: data for number, data in taken.items()}
    return read_proto(source), {}


def files_of(path: Path) -> list[Path]:
    """An ncnn model is a .param and the .bin beside it, and either names it. Any other is one file."""
    suffixes = (".PARAM", ".BIN") if path.suffix.isupper() else (".param", ".bin")
    paired = path.suffix == suffixes[0] or (path.suffix == suffixes[1] and path.with_suffix(suffixes[0]).is_file())
    return [path.with_suffix(suffix) for suffix in suffixes] if paired else [path]


def _from_file(path: Path) -> ModelProto:
    path, *weights = files_of(path)
    _check_file(path, "It")
    if path.suffix.lower() in checkpoints.SUFFIXES:
        return _parse(checkpoints.converted(path))
    if not weights:
        return _parse(path.read_bytes())
    from pixelops.model import ncnn, ncnn_files

    (data,) = weights
    if not data.is_file():
        raise ModelError(f"Its weights, {data.name!r}, are missing. Keep them beside it.")
    _check_file(data, repr(data.name))
    return ncnn.from_ncnn(path.read_text("utf-8-sig", "replace"), ncnn_files.Weights(data.read_bytes(), data.name))


def _check_file(path: Path, subject: str) -> None:
    limits.check("FILE_BYTES", path.stat().st_size, "bytes in one file")
    if path.is_file():  # a pipe can be read only once
        with path.open("rb") as file:
            _check_not_a_pointer(file.read(len(LFS_POINTER)), subject)


def _check_not_a_pointer(data: bytes, subject: str) -> None:
    if data.startswith(LFS_POINTER):
        raise ModelError(f"{subject} is a Git LFS pointer. Fetch the real file with `git lfs pull`.")


def _parse(data: bytes) -> ModelProto:
    _check_not_a_pointer(data, "It")
    try:
        return ModelProto.FromString(data)
    except DecodeError as error:
        raise ModelError("It is not an ONNX model, or it is cut short. Download or export it again.") from error


class TensorReader:
    """Reads one model's tensors. They may not come to much more than its files hold."""

    def __init__(self, model_path: Path | None = None, apart: Mapping[str, bytes] = {}) -> None:
        self._model_path, self._apart = model_path, apart
        self._taken: Counter[Path] = Counter()  # bytes, from each data file
        self._sparse_elements = 0
        self.folding = limits.Allowance(limits.FOLDED)  # grows with what is read

    def __call__(self, tensor: TensorProto | SparseTensorProto) -> np.ndarray:
        """The values of an initializer or attribute, as a dense array."""
        name = tensor.name if isinstance(tensor, TensorProto) else tensor.values.name
        try:
            if any(size < 0 for size in tensor.dims):
                raise ValueError("a size is negative")
            limits.check_size(tensor.dims)
            return self._stored(tensor) if isinstance(tensor, TensorProto) else self._dense(tensor)
        except InputError as error:
            raise ModelError(f"Tensor {name!r}: {error}") from error
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            raise ModelError(f"Tensor {name!r} is damaged ({error}). Download or export the model again.") from error

    def _stored(self, tensor: TensorProto) -> np.ndarray:
        if external_data_helper.uses_external_data(tensor):
            array = _from_bytes(tensor, self._external_bytes(tensor))
        elif tensor.name in self._apart and 0 not in tensor.dims and not _holds_data(tensor):
            array = _from_bytes(tensor, self._apart[tensor.name])
        else:
            array = numpy_helper.to_array(tensor)
        self.folding.left += limits.FOLDED_PER_STORED * array.size
        return array

    def _dense(self, sparse: SparseTensorProto) -> np.ndarray:
        self._sparse_elements += math.prod(sparse.dims)
        limits.check_length(self._sparse_elements, "elements in sparse tensors")
        values, indices = self(sparse.values), self(sparse.indices)
        dense = np.full(tuple(sparse.dims), "" if values.dtype == object else 0, values.dtype)
        dense.put(indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape), values)
        return dense

    def _external_bytes(self, tensor: TensorProto) -> bytes:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        subject = f"Its data file {entries['location']!r}"
        path = self._find(entries["location"], subject)
        size, offset = path.stat().st_size, int(entries.get("offset", 0))
        length = int(entries.get("length", max(size - offset, 0)))
        try:
            with path.open("rb") as file:
                _check_not_a_pointer(file.read(len(LFS_POINTER)), subject)
                if offset + length > size:
                    raise ModelError(f"{subject} is cut short. Download or export it again.")
                most = math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
                if offset < 0 or not 0 <= length <= most:
                    raise ValueError(f"{length} bytes at offset {offset} do not suit its shape")
                self._taken[path] += length
                limits.check("DATA_REUSE", math.ceil(self._taken[path] / (size or 1)), "copies of its data file")
                file.seek(offset)
                return file.read(length)
        except OSError as error:
            raise ModelError(f"{subject} cannot be read: {error.strerror}.") from error

    def _find(self, location: str, subject: str) -> Path:
        if (model := self._model_path) is None:
            raise ModelError(f"{subject} cannot be found from a model in memory. Give the model's path instead.")
        path = Path(os.path.realpath(model.parent / location))
        stores = _hub_stores(Path(os.path.abspath(model)), location)
        # A download cache keeps both files as links into one folder, so the model's real folder counts too.
        if not any(map(path.is_relative_to, (model.parent.resolve(), model.resolve().parent, *stores))):
            raise ModelError(f"{subject} lies outside the model's folder. Keep it beside the model.")
        if not os.path.isfile(path):
            raise ModelError(f"{subject} is missing. Keep it beside the model.")
        return path


def _holds_data(tensor: TensorProto) -> bool:
    """A subgraph may have a tensor of its own under a name that the main graph uses."""
    return any(field.name.endswith("_data") for field, _ in tensor.ListFields())


def _from_bytes(tensor: TensorProto, data: bytes) -> np.ndarray:
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
    if dtype in (np.float32, np.float16, np.int8, np.uint8) and sys.byteorder == "little":  # no copy is needed
        return np.frombuffer(data, dtype).reshape(tensor.dims)
    return numpy_helper.to_array(TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data))


def _hub_stores(model: Path, location: str) -> list[Path]:
    """Where huggingface_hub keeps the files that a snapshot links to: with their repository, or shared by all."""
    link = Path(os.path.abspath(model.parent / location))
    for snapshot in model.parents:
        repository = snapshot.parent.parent
        if snapshot.parent.name == "snapshots" and "--" in repository.name and link.is_relative_to(snapshot):
            return [(folder / "blobs").resolve() for folder in (repository, repository.parent)]
    return []
