"""What a model declares about its inputs and outputs, and the check of feeds against that."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from onnx import TensorProto, TensorShapeProto, ValueInfoProto, helper

from pixelops import limits
from pixelops.ops.standard.sequences import Value, varying
from pixelops.support.errors import InputError, ModelError
from pixelops.support.tensor import HostTensor, Shape, Tensor, is_float

Size = int | str | None  # fixed, named or open
CONTAINERS = {"sequence_type": "seq", "optional_type": "optional"}


@dataclass(frozen=True)
class NodeArg:
    """An input or output. `name`, `shape` and `type` are as in onnxruntime."""

    name: str
    dims: tuple[Size, ...]  # of the tensor, or of those inside; empty where the rank is 0 or open
    dtype: np.dtype | None
    containers: tuple[str, ...] = ()  # "seq" and "optional", outermost first

    @classmethod
    def from_proto(cls, info: ValueInfoProto) -> NodeArg:
        declared, containers = info.type, []
        while (kind := declared.WhichOneof("value")) in CONTAINERS:
            containers.append(CONTAINERS[kind])
            declared = getattr(declared, kind).elem_type
        if kind not in ("tensor_type", None):
            raise ModelError(
                f"{info.name!r} has a {kind.replace('_', ' ')}, but pixelops handles only tensors, sequences and "
                "optionals. Export the model with tensors in its place."
            )
        tensor = declared.tensor_type
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type) if tensor.elem_type else None
        return cls(info.name, tuple(map(_size, tensor.shape.dim)), dtype, tuple(containers))

    @property
    def shape(self) -> list[Size]:
        return [] if "seq" in self.containers else list(self.dims)

    @property
    def type(self) -> str:
        element = TensorProto.UNDEFINED if self.dtype is None else helper.np_dtype_to_tensor_dtype(self.dtype)
        text = f"tensor({TensorProto.DataType.Name(element).lower()})"
        for container in reversed(self.containers):
            text = f"{container}({text})"
        return text

    @property
    def optional(self) -> bool:
        return self.containers[:1] == ("optional",)

    def accept(self, feed: Any, copy: bool, depth: int = 0) -> Value:
        """Check a feed and make it a value. Without `copy`, the value may share the caller's memory."""
        if depth < len(self.containers):
            if self.containers[depth] == "optional":
                return None if feed is None else self.accept(feed, copy, depth + 1)
            if not isinstance(feed, list | tuple):
                raise self._wrong(f"{type(feed).__name__}. Give a list of arrays")
            return [self.accept(item, copy, depth + 1) for item in feed]
        tensor = feed if isinstance(feed, Tensor) else HostTensor(self._array(feed, copy))
        if self.dtype is not None and tensor.dtype != self.dtype:
            raise self._wrong(f"{tensor.dtype}. Convert it to {self.dtype}")
        # As in onnxruntime, the tensors in a sequence may have any shape.
        if tensor.shape != self.dims and "seq" not in self.containers:
            self.check_shape(tensor.shape)
        return varying(tensor) if tensor.constant else tensor

    def check_shape(self, shape: Shape) -> None:
        if self.dims and len(shape) != len(self.dims):
            raise self._wrong(f"shape {list(shape)}, of rank {len(shape)} instead of {len(self.dims)}")
        for axis, declared in enumerate(self.dims):
            if isinstance(declared, int) and shape[axis] != declared:
                raise self._wrong(f"shape {list(shape)}: axis {axis} must have size {declared}")

    def zeros(self, shape: Shape | None = None) -> np.ndarray:
        """A feed of `shape`, or of the declared shape if that is fixed."""
        if self.containers:
            raise InputError(f"Input {self.name!r} is a {self.type}, which a shape does not describe.")
        sizes = self.dims if shape is None else shape
        if not isinstance(sizes, list | tuple) or not all(isinstance(n, int | np.integer) and n >= 0 for n in sizes):
            raise InputError(f"Input {self.name!r} is declared as {self.shape}. Give its shape as whole numbers.")
        limits.check_size(cast(Shape, sizes))
        return np.full(np.array(sizes, int), "" if self.dtype == object else 0, self.dtype or np.float32)

    def _array(self, feed: Any, copy: bool) -> np.ndarray:
        # NumPy's own strings have one width, and lose trailing NULs.
        dtype = object if self.dtype == object else None
        try:
            array = np.array(feed, dtype, order="C") if copy else np.asarray(feed, dtype, order="C")
        except (ValueError, TypeError) as error:
            raise self._wrong(f"a {type(feed).__name__} that does not make an array ({error})") from error
        if array.dtype.kind in "OSUT" and (array.size or array.dtype.kind != "O"):
            return self._strings(array)
        if isinstance(feed, list | tuple | range | int | float) and self.dtype is not None:
            return self._converted(array, self.dtype)
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))

    def _strings(self, array: np.ndarray) -> np.ndarray:
        items = array.ravel().tolist()
        if strange := {type(item).__name__ for item in items if not isinstance(item, str | bytes)}:
            raise self._wrong(", ".join(sorted(strange)))
        if self.dtype not in (None, object):
            raise self._wrong("strings")
        try:
            texts = [item if isinstance(item, str) else item.decode() for item in items]
        except UnicodeDecodeError as error:
            raise self._wrong("bytes that are not UTF-8") from error
        return np.array(texts, object).reshape(array.shape)

    def _converted(self, array: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Python numbers have no dtype of their own, so they take the declared one where they fit in it."""
        if array.dtype.kind == "c" and dtype.kind != "c":
            return array
        with np.errstate(all="ignore"):
            converted = array.astype(dtype, copy=False)
        if not is_float(dtype) and dtype.kind != "c" and not np.array_equal(converted, array):
            raise self._wrong(f"numbers that {dtype} cannot hold")
        return converted

    def _wrong(self, got: str) -> InputError:
        shape = f" of shape {self.shape}" if self.shape else ""
        return InputError(f"Input {self.name!r} expects {self.type}{shape}, but got {got}.")


def _size(dim: TensorShapeProto.Dimension) -> Size:
    # Some exporters write -1 for an open size.
    return dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
