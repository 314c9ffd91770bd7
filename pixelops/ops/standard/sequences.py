"""Sequences, which are Python lists of tensors, and optionals, which are a value or None."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pixelops import limits
from pixelops.ops.core.arguments import Flag, axis_of, integer, require, scalar
from pixelops.ops.core.registry import as_tensor, operator
from pixelops.ops.standard.movement import Movement
from pixelops.support.errors import InputError
from pixelops.support.sizes import pinned
from pixelops.support.tensor import HostTensor, Tensor, constant

Value = Tensor | list["Value"] | None
Body = Callable[..., Any]  # takes values, and gives one or a list or tuple of them


class Captured(list):
    """A sequence known to hold Tensors, so that a loop which grows one need not look at every item each time."""


def is_constant(value: Value) -> bool:
    return all(map(is_constant, value)) if isinstance(value, list) else value is None or value.constant


def varying(value: Value) -> Value:
    """The same value, marked as depending on an input: a constant is no longer one when an input picked it."""
    if isinstance(value, list):
        return [varying(item) for item in value]
    return HostTensor(value.array) if value is not None and value.constant else value


def picked_by(chooser: Any, value: Any) -> Any:
    return value if chooser is None or as_tensor(chooser).constant else varying(value)


def as_value(value: Any) -> Value:
    """Capture a tensor, a sequence or an optional. A list of numbers is a tensor."""
    if isinstance(value, Captured):
        return value
    if isinstance(value, list) and all(isinstance(item, Tensor | np.ndarray) for item in value):
        return [as_tensor(item) for item in value]
    return None if value is None else as_tensor(value)


def call_body(body: Body, *inputs: Value) -> list[Any]:
    results = body(*inputs)
    return [as_value(result) for result in (results if isinstance(results, list | tuple) else [results])]


def single(value: Any, what: str) -> Any:
    """The one number in a parameter."""
    return pinned(scalar(as_tensor(value), what).numbers()[0])


def _tensors(sequence: Any) -> list[Any]:
    if not isinstance(sequence, list | tuple):
        raise InputError(f"Expected a sequence (a list of tensors), not {type(sequence).__name__}.")
    return Captured(sequence if isinstance(sequence, Captured) else map(as_tensor, sequence))


def _position(position: int, count: int) -> int:
    if not -count <= position < count:
        raise InputError(f"Position {position} is out of range for a sequence of {count} tensors.")
    return position


class Sequences(Movement):
    def _item(self, x: Tensor, index: int, axis: int = 0) -> Tensor:
        return self._drop_axes(self._slice(x, {axis: range(index, index + 1)}), [axis])

    def _stack(self, items: Sequence[Tensor], axis: int = 0) -> Tensor:
        return self.concat(*(self.unsqueeze(item, [axis]) for item in items), axis=axis)

    @operator("SequenceEmpty", raw=True)
    def sequence_empty(self, *, dtype: Any = None) -> list[Tensor]:
        return []

    @operator("SequenceConstruct")
    def sequence_construct(self, *inputs: Tensor) -> list[Tensor]:
        return list(inputs)

    @operator("SequenceLength", raw=True)
    def sequence_length(self, input_sequence: Sequence[Tensor]) -> Tensor:
        return constant(len(_tensors(input_sequence)), np.int64)

    @operator("SequenceAt", raw=True)
    def sequence_at(self, input_sequence: Sequence[Tensor], position: Any) -> Tensor:
        items = _tensors(input_sequence)
        return picked_by(position, items[_position(single(position, "position"), len(items))])

    @operator("SequenceInsert", raw=True)
    def sequence_insert(self, input_sequence: Sequence[Tensor], tensor: Any, position: Any = None) -> list[Tensor]:
        items = _tensors(input_sequence)
        at = len(items) if position is None else single(position, "position")
        limits.check("PIECES", len(items) + 1, "tensors in a sequence")
        items.insert(at if at == len(items) else _position(at, len(items)), as_tensor(tensor))
        return picked_by(position, items)

    @operator("SequenceErase", raw=True)
    def sequence_erase(self, input_sequence: Sequence[Tensor], position: Any = None) -> list[Tensor]:
        items = _tensors(input_sequence)
        del items[_position(-1 if position is None else single(position, "position"), len(items))]
        return picked_by(position, items)

    @operator("SplitToSequence")
    def split_to_sequence(
        self, input: Tensor, split: Tensor | None = None, *, axis: int = 0, keepdims: Flag = 1
    ) -> list[Tensor]:
        axis = axis_of(axis, input.ndim)
        size = input.shape[axis]
        if split is not None and split.ndim:
            return picked_by(split, list(self.split(input, split, axis=axis)) if split.size or size else [])
        length = 1 if split is None else integer(split, "split")
        require(length > 0, f"Expected split to be a positive length, not {length}.")
        limits.check("PIECES", -(-size // length), "tensors in a sequence")
        if split is None and not keepdims:
            return [self._item(input, index, axis) for index in range(size)]
        parts = (range(start, min(start + length, size)) for start in range(0, size, length))
        return picked_by(split, [self._slice(input, {axis: part}) for part in parts])

    @operator("ConcatFromSequence", raw=True)
    def concat_from_sequence(self, input_sequence: Sequence[Tensor], *, axis: int, new_axis: Flag = 0) -> Tensor:
        if not (items := _tensors(input_sequence)):
            raise InputError("Expected a sequence of at least one tensor.")
        return self._stack(items, axis) if new_axis else self.concat(*items, axis=axis)

    @operator("SequenceMap", raw=True)
    def sequence_map(
        self, input_sequence: Sequence[Tensor], *additional_inputs: Any, body: Body, outputs: int = 1
    ) -> tuple[list[Tensor], ...]:
        """Call `body` on each item, with the matching item of each other sequence and the whole of each tensor."""
        items = _tensors(input_sequence)
        others = [x if isinstance(x, list) else [x] * len(items) for x in map(as_value, additional_inputs)]
        if any(len(other) != len(items) for other in others):
            raise InputError(f"Expected every sequence to have {len(items)} items, as the first has.")
        with limits.looping() as iterations:
            limits.count_iterations(iterations, len(items))
            results = [call_body(body, *inputs) for inputs in zip(items, *others, strict=True)]
        return tuple(map(list, zip(*results, strict=True))) if items else tuple([] for _ in range(outputs))

    @operator("Optional", raw=True)
    def optional(self, input: Any = None) -> Value:
        return as_value(input)

    @operator("OptionalHasElement", raw=True)
    def optional_has_element(self, input: Any = None) -> Tensor:
        return constant(input is not None)

    @operator("OptionalGetElement", raw=True)
    def optional_get_element(self, input: Any) -> Value:
        if input is None:
            raise InputError("Expected an optional that holds a value, but it is empty.")
        return as_value(input)
