"""Tells a model's content from any other's, so that what was planned for it can be found again."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from onnx import ModelProto

THREADS = 4


class Fingerprint:
    """`arrays` are all that were read from the model and its data files. They are hashed only on demand."""

    def __init__(self, proto: ModelProto, arrays: Sequence[np.ndarray]) -> None:
        graph = proto.graph
        names = [
            tensor.name for tensor in (*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer))
        ]
        self._hash, self._arrays = hashlib.sha256(repr((proto.ir_version, names)).encode()), arrays
        for parts in proto.opset_import, proto.functions, graph.input, graph.output, graph.node:
            for part in parts:
                self._hash.update(hashlib.sha256(part.SerializeToString()).digest())
            self._hash.update(b"end")

    @functools.cached_property
    def digest(self) -> str:
        with ThreadPoolExecutor(THREADS) as threads:
            shares = threads.map(_digest, (self._arrays[first::THREADS] for first in range(THREADS)))
            return hashlib.sha256(self._hash.digest() + b"".join(shares)).hexdigest()


def _digest(arrays: Sequence[np.ndarray]) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype.type}{array.shape}".encode())
        digest.update(repr(array.tolist()).encode() if array.dtype == object else array.ravel().view(np.uint8).data)
    return digest.digest()
