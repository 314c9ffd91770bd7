"""Tells a model's content from any other's, so that what was planned for it can be found again."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from onnx import ModelProto

THREADS = 8
LARGE = 2**18  # bytes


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
        small = [array for array in self._arrays if array.nbytes < LARGE]
        with ThreadPoolExecutor(THREADS) as threads:  # hashing releases the GIL
            large = threads.map(_digest, ([array] for array in self._arrays if array.nbytes >= LARGE))
            order = bytes(array.nbytes < LARGE for array in self._arrays)
            return hashlib.sha256(self._hash.digest() + order + _digest(small) + b"".join(large)).hexdigest()


def _bytes(array: np.ndarray) -> bytes | memoryview:
    return array.tobytes() if array.nbytes < LARGE else array.ravel().view(np.uint8).data


def _digest(arrays: Sequence[np.ndarray]) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr((array.dtype.type, array.shape)).encode())
        digest.update(repr(array.tolist()).encode() if array.dtype == object else _bytes(array))
    return digest.digest()
