"""The segments that start at one point of a graph. They differ in the sizes that their guards allow."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from pixelops.gpu.execution.binding import LoadedPlan
from pixelops.gpu.execution.plan import Plan
from pixelops.gpu.execution.resources import Resources
from pixelops.ops.core.tables import Table
from pixelops.runtime.segments import Embedded, Numbers, Parameter, Segment, each
from pixelops.runtime.stored_plans import StoredPlans
from pixelops.support.tape import filled
from pixelops.support.tensor import HostTensor

MOST_VARIANTS = 64
MOST_STORED = 8


class Bound:
    """A segment at one set of sizes."""

    def __init__(self, segment: Segment, plan: Plan, slots: Sequence[Any]) -> None:
        self.segment, self.plan = segment, plan
        self.inputs = [filled(x, slots).values() if isinstance(x, Table) else x for x in segment.inputs]
        self.values = {name: each(value, functools.partial(_made, slots)) for name, value in segment.values.items()}


def _made(slots: Sequence[Any], entry: Any) -> Any:
    if isinstance(entry, Embedded):
        return HostTensor(entry.array, constant=entry.constant)
    entry = filled(entry, slots)
    return Parameter(np.array(entry.numbers, entry.dtype).reshape(entry.shape)) if isinstance(entry, Numbers) else entry


class Variants:
    def __init__(self, resources: Resources, stored: StoredPlans, key: str) -> None:
        self._resources, self._stored, self._key = resources, stored, key
        self._segments: list[Segment] = []  # the most recently used first
        self._loaded: dict[str, LoadedPlan] = {}
        self._on_disk = 0  # entries read or written
        self._unread = True

    def __bool__(self) -> bool:
        return bool(self._segments)

    def find(self, sizes: Sequence[Any]) -> Bound | None:
        """The context must be current."""
        number = 0
        while number < len(self._segments) or self._read_one():
            segment = self._segments[number]
            if (slots := segment.plan.tape.evaluate(sizes)) is not None:
                self._segments.insert(0, self._segments.pop(number))
                if segment.name not in self._loaded:
                    self._loaded[segment.name] = LoadedPlan(self._resources, segment.plan)
                return Bound(segment, self._loaded[segment.name].bind(slots), slots)
            number += 1
        return None

    def add(self, segment: Segment, plan: Plan) -> Bound:
        self._segments.insert(0, segment)
        self._loaded[segment.name] = plan.loaded  # type: ignore[assignment]
        if len(self._segments) > MOST_VARIANTS:
            self._loaded.pop(self._segments.pop().name, None)
        self._stored.write(f"{self._key} {self._on_disk % MOST_STORED}", segment)
        self._on_disk += 1
        return Bound(segment, plan, segment.plan.tape.start)

    def _read_one(self) -> bool:
        segment = self._stored.read(f"{self._key} {self._on_disk}") if self._unread else None
        self._unread = segment is not None
        if segment is not None:
            self._segments.append(segment)
            self._on_disk += 1
        return self._unread
