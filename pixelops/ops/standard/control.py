"""If, Loop and Scan. Their bodies are callables, so the operators inside run on the same device."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pixelops import limits
from pixelops.ops.core.arguments import axis_of
from pixelops.ops.core.registry import as_tensor, operator
from pixelops.ops.standard.sequences import Body, Sequences, Value, as_value, call_body, picked_by, single, varying
from pixelops.support.errors import InputError
from pixelops.support.tensor import Shape, Tensor, constant

ItemTypes = Sequence[tuple[Shape, np.dtype]]  # of what a body gives to be stacked, in case it never runs


class ControlFlow(Sequences):
    @operator("If", raw=True, limits="the condition is read on the CPU")
    def if_(self, cond: Any, *, then_branch: Body, else_branch: Body) -> tuple[Value, ...]:
        return tuple(picked_by(cond, call_body(then_branch if single(cond, "cond") else else_branch)))

    @operator("Loop", raw=True, limits="the trip count and the condition are read on the CPU")
    def loop(
        self,
        m: Any = None,
        cond: Any = None,
        *v_initial: Any,
        body: Body,
        item_types: ItemTypes = (),
        counted: bool = False,
    ) -> tuple[Value, ...]:
        """`body(iteration, cond, *state)` gives `(cond, *state, *items)`. The result is `(*state, *stacked items)`.

        `counted` says that the body gives the same `cond` each time, so a loop that would never end fails at once.
        """
        trips = math.inf if m is None else single(m, "the trip count")
        keep_going = as_tensor(True if cond is None else cond)
        fixed = keep_going.constant and (m is None or as_tensor(m).constant)
        state = [as_value(value) for value in v_initial]
        steps: list[list[Tensor]] = []
        with limits.looping() as iterations:
            while len(steps) < trips and single(keep_going, "cond"):
                if counted and len(steps) == 1:
                    limits.check("ITERATIONS", trips, "iterations")
                if trips > limits.ITERATIONS:
                    limits.check("OPEN_ITERATIONS", len(steps) + 1, "iterations or more")
                limits.count_iterations(iterations)
                keep_going, *results = call_body(body, constant(len(steps), np.int64), keep_going, *state)
                fixed = fixed and keep_going.constant
                state, items = _divide(results, len(state))
                _collect(steps, items)
                if keep_going.device_type == "gpu":  # or reading it would work the state out from the start each time
                    self._settle([x for x in (keep_going, *state) if isinstance(x, Tensor)])
        final: list[Value] = [*state, *self._stacked(steps, item_types)]
        return tuple(final if fixed else map(varying, final))

    @operator("Scan")
    def scan(
        self,
        *initial_state_and_scan_inputs: Tensor,
        body: Body,
        num_scan_inputs: int,
        scan_input_axes: Sequence[int] | None = None,
        scan_input_directions: Sequence[int] | None = None,
        scan_output_axes: Sequence[int] | None = None,
        scan_output_directions: Sequence[int] | None = None,
        item_types: ItemTypes = (),
    ) -> tuple[Tensor, ...]:
        """`body(*state, *slices)` gives `(*state, *items)`. The result is `(*state, *stacked items)`."""
        inputs = initial_state_and_scan_inputs
        if not 0 < num_scan_inputs <= len(inputs):
            raise InputError(f"Expected num_scan_inputs from 1 to {len(inputs)}, not {num_scan_inputs}.")
        state, scanned = _divide(inputs, len(inputs) - num_scan_inputs)
        sources = []
        for x, axis, backward in _with_orders(scanned, scan_input_axes, scan_input_directions):
            axis = axis_of(axis, x.ndim)
            sources.append((x, axis, range(x.shape[axis])[:: -1 if backward else 1]))
        lengths = [len(order) for _, _, order in sources]
        if len(set(lengths)) > 1:
            raise InputError(f"Expected scan inputs of one length, not {lengths}.")
        steps: list[list[Tensor]] = []
        with limits.looping() as iterations:
            limits.count_iterations(iterations, lengths[0])
            for step in range(lengths[0]):
                slices = (self._item(x, order[step], axis) for x, axis, order in sources)
                state, items = _divide(call_body(body, *state, *slices), len(state))
                _collect(steps, items)
        return (*state, *self._stacked(steps, item_types, scan_output_axes, scan_output_directions))

    def _stacked(
        self,
        steps: Sequence[Sequence[Tensor]],
        item_types: ItemTypes,
        axes: Sequence[int] | None = None,
        directions: Sequence[int] | None = None,
    ) -> list[Tensor]:
        if not steps:
            empty = [np.empty((0, *shape), dtype) for shape, dtype in item_types]
            return [constant(np.moveaxis(x, 0, axis)) for x, axis, _ in _with_orders(empty, axes, directions)]
        columns = _with_orders(list(zip(*steps, strict=True)), axes, directions)
        return [self._stack(items[::-1] if backward else items, axis) for items, axis, backward in columns]


def _collect(steps: list[list[Tensor]], items: list[Tensor]) -> None:
    steps.append(items)
    for item in items:
        limits.check_size((len(steps), *item.shape))


def _divide(values: Sequence[Any], states: int) -> tuple[list[Any], list[Any]]:
    if len(values) < states:
        raise InputError(f"Expected the body to give {states} state values, not {len(values)}.")
    return list(values[:states]), list(values[states:])


def _with_orders(
    values: Sequence[Any], axes: Sequence[int] | None, directions: Sequence[int] | None
) -> list[tuple[Any, int, int]]:
    axes, directions = axes or [0] * len(values), directions or [0] * len(values)
    if not len(values) == len(axes) == len(directions):
        raise InputError(f"Expected {len(values)} scan axes and directions, not {len(axes)} and {len(directions)}.")
    return list(zip(values, axes, directions, strict=True))
