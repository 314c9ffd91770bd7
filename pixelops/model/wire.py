"""Takes the large weights out of an ONNX file before protobuf sees it.

Parsed whole, each is copied three times on its way to an array, which is most of the time that loading takes.
"""

from __future__ import annotations

import mmap
from collections.abc import Callable
from pathlib import Path

GRAPH, INITIALIZER, RAW_DATA = 7, 5, 9  # the numbers of these fields in onnx.proto
VARINT, SIZED = 0, 2
FIXED_BYTES = {1: 8, 5: 4}  # by the type of a field
LARGE = 2**14  # bytes


def split_file(path: Path) -> tuple[bytes, dict[int, bytes]]:
    """The model less the raw data of its large initializers, and those data by the initializers' numbers."""
    taken: dict[int, bytes] = {}
    count = 0

    def tensor(start: int, end: int) -> bytes:
        nonlocal count
        count += 1
        return data[start:end] if end - start < LARGE else _changed(data, start, end, RAW_DATA, raw_data)

    def raw_data(start: int, end: int) -> None:
        file.seek(start)
        taken[count - 1] = file.read(end - start)

    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        rest = _changed(data, 0, len(data), GRAPH, lambda start, end: _changed(data, start, end, INITIALIZER, tensor))
    return rest, taken


def _changed(data: mmap.mmap, start: int, end: int, field: int, change: Callable[[int, int], bytes | None]) -> bytes:
    """A message with each content of one field changed, or left out for None. Damage raises a LookupError."""
    parts, copied, at = [], start, start
    while at < end:
        tag, body = _varint(data, at)
        if tag & 7 in (VARINT, SIZED):
            size, body = _varint(data, body)
            stop = body + size * (tag & 7 == SIZED)
        else:
            stop = body + FIXED_BYTES[tag & 7]
        if stop > end:
            raise IndexError
        if tag == field << 3 | SIZED:
            new = change(body, stop)
            parts += [data[copied:at], b"" if new is None else _encoded(tag) + _encoded(len(new)) + new]
            copied = stop
        at = stop
    return b"".join([*parts, data[copied:end]])


def _varint(data: mmap.mmap, at: int) -> tuple[int, int]:
    value = 0
    for number in range(10):
        value |= ((byte := data[at + number]) & 127) << 7 * number
        if byte < 128:
            return value, at + number + 1
    raise IndexError


def _encoded(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _encoded(value >> 7)
