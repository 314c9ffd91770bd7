"""ncnn's two files: the layers in a .param text, and their weights, one after another, in a .bin."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pixelops.support.errors import ModelError

MAGIC = "7767517"
ARRAY_KEYS = -23300  # the array with key k is written under -23300 - k
FLOAT16, INT8, FLOAT32 = 0x01306B47, 0x000D4B38, (0, 0x0002C056)


@dataclass
class Layer:
    kind: str
    name: str
    inputs: list[str]
    outputs: list[str]
    unread: dict[int, Any]  # parameters, by ncnn's numbers

    def take(self, key: int, default: Any = 0) -> Any:
        return self.unread.pop(key, default)

    def pair(self, width_key: int, default: int = 1) -> list[int]:
        """Height and width. The height has the width's key plus 10, and its value unless it is given."""
        width = self.take(width_key, default)
        return [self.take(width_key + 10, width), width]


def layers_of(text: str) -> Iterator[Layer]:
    lines = [words for line in text.splitlines() if (words := line.split())]
    if lines[:1] != [[MAGIC]]:
        raise ModelError(f"It is not ncnn's text format, which starts with {MAGIC}. Download it again, as a raw file.")
    if len(lines) < 2 or int(lines[1][0]) != len(lines) - 2:
        raise ModelError("It is cut short, or miscounts its layers. Download it again.")
    for kind, name, taken, given, *words in lines[2:]:
        middle, end = int(taken), int(taken) + int(given)
        yield Layer(kind, name, words[:middle], words[middle:end], dict(map(_parameter, words[end:])))


def _parameter(word: str) -> tuple[int, Any]:
    key, text = word.split("=", 1)
    values = [_value(part) for part in text.split(",")]
    if int(key) <= ARRAY_KEYS:
        return ARRAY_KEYS - int(key), values[1:]  # the first is their count
    return int(key), values if len(values) > 1 else values[0]


def _value(text: str) -> int | float | str:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text  # an expression of shapes


class Weights:
    """Gives the arrays of a .bin in turn."""

    def __init__(self, data: bytes, name: str) -> None:
        self._data, self._name, self._place = data, name, 0

    def _take(self, count: int, dtype: str) -> np.ndarray:
        size = count * np.dtype(dtype).itemsize
        if not 0 <= size <= len(self._data) - self._place:
            raise ModelError(f"{self._name!r} is cut short, or belongs to another model. Download it again.")
        values = np.frombuffer(self._data, dtype, count, self._place)
        self._place += size + -size % 4
        return values

    def plain(self, count: int) -> np.ndarray:
        return self._take(count, "<f4")

    def tagged(self, count: int) -> np.ndarray:
        """Four bytes say how these are stored: as float32, as float16, or as indices into 256 values."""
        (tag,) = self._take(1, "<u4")
        if tag in FLOAT32:
            return self.plain(count)
        if tag == FLOAT16:
            return self._take(count, "<f2").astype(np.float32)
        if tag == INT8:
            raise ModelError("Its weights are int8, which pixelops does not read. Use the model's float version.")
        return self.plain(256)[self._take(count, "u1")]

    def check_used_up(self) -> None:
        if self._place < len(self._data):
            raise ModelError(f"{self._name!r} holds more weights than its layers, so it belongs to another model.")
