"""Nests of plain data: numbers, text, arrays, tuples, lists, dicts, named tuples and dataclasses."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

PLAIN = frozenset((int, float, bool, str, type(None)))


def _fields(record: Any) -> Iterable[Any]:
    return record if isinstance(record, tuple | list) else [getattr(record, f.name) for f in dataclasses.fields(record)]


def with_each(nest: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """The nest with every part of one `kind` changed. What holds no such part stays the same object."""
    if type(nest) in PLAIN:
        return nest
    if isinstance(nest, kind):
        return change(nest)
    if isinstance(nest, dict):
        return {key: with_each(value, kind, change) for key, value in nest.items()}
    if not isinstance(nest, tuple | list) and not dataclasses.is_dataclass(nest):
        return nest
    old = _fields(nest)
    new = [part if type(part) in PLAIN else with_each(part, kind, change) for part in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return nest
    build: Any = type(nest)
    return build(new) if build in (tuple, list) else build(*new)


class NotStorableError(Exception):
    """It holds something that is not plain data."""


class Codec:
    """Turns nests into bytes and back. Reading one builds only the given `types`, and runs no code of its own.

    The `known` objects are written as their names: the reader has them too.
    """

    def __init__(self, types: Iterable[type], known: Mapping[str, Any]) -> None:
        self._types = {f"{kind.__module__}.{kind.__name__}": kind for kind in types}
        self._type_names = {kind: name for name, kind in self._types.items()}
        self._known, self._names = known, {id(value): name for name, value in known.items()}

    def dumps(self, nest: Any) -> bytes:
        """One line of JSON, and then the arrays' bytes."""
        blobs, offsets = bytearray(), dict[bytes, int]()

        def plain(part: Any) -> Any:
            kind = type(part)
            if kind in PLAIN:
                return part
            if id(part) in self._names:
                return {"known": self._names[id(part)]}
            if kind is list:
                return list(map(plain, part))
            if kind is tuple or kind in self._type_names:
                return {self._type_names.get(kind, "tuple"): list(map(plain, _fields(part)))}
            if kind is dict:
                return {"dict": [[plain(key), plain(value)] for key, value in part.items()]}
            if kind is range:
                return {"range": [part.start, part.stop, part.step]}
            if isinstance(part, np.dtype) and part.kind in "biuf":
                return {"dtype": part.str}
            if kind is np.ndarray:
                compact = part[(*(slice(None if stride else 1) for stride in part.strides), ...)]
                dtype, data = plain(part.dtype), compact.tobytes()
                if data not in offsets:  # such as the same mask in every layer
                    offsets[data] = len(blobs)
                    blobs.extend(data)
                return {"array": [dtype, offsets[data], compact.size, compact.shape, part.shape]}
            if isinstance(part, np.integer | np.floating | np.bool_):
                return part.item()
            raise NotStorableError(kind.__name__)

        return json.dumps(plain(nest), separators=(",", ":")).encode() + b"\n" + blobs

    def loads(self, data: bytes) -> Any:
        text, _, blobs = data.partition(b"\n")
        arrays: dict[object, np.ndarray] = {}

        def array(entry: list[Any]) -> np.ndarray:
            dtype, offset, count, compact, shape = entry
            key = dtype, offset, tuple(compact), tuple(shape)
            if key not in arrays:
                arrays[key] = np.broadcast_to(np.frombuffer(blobs, dtype, count, offset).reshape(compact).copy(), shape)
            return arrays[key]

        readers: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "dict": dict, "dtype": np.dtype, "array": array}
        readers |= {"known": self._known.__getitem__, "range": lambda ends: range(*ends)}

        def built(entry: dict[str, Any]) -> Any:
            ((name, content),) = entry.items()
            return readers[name](content) if name in readers else self._types[name](*content)

        return json.loads(text, object_hook=built)
