"""Brings a plan's description to a context once, and then binds it to any sizes that its guards allow."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pixelops.gl.programs import WEIGHTS_BINDING, Program
from pixelops.gl.texture import MARGIN, Spec
from pixelops.gpu.execution.description import Description, PlannedStep, Result, Room, Uniforms
from pixelops.gpu.execution.plan import Pass, Plan, Step, Timing
from pixelops.gpu.execution.resources import Resources
from pixelops.support.sizes import ceil_div
from pixelops.support.tape import filled

GROWTH = 1.25  # of a texture's side, beyond what is needed now
TINY_BYTES = 2**18  # such a texture grows in larger steps, since making one costs more than its room
MOST_WASTE = 4  # times the bytes needed, beyond which an earlier size's texture is too large to use again
SMALL_BYTES = 2**25  # unless it is no larger than this


class LoadedPlan:
    """A description with its programs compiled and its weights uploaded. The context must be current."""

    def __init__(self, resources: Resources, description: Description) -> None:
        self.description, self._context = description, resources.context
        blocks = [step.blocks.weights for step in description.steps if step.blocks and step.blocks.weights]
        linking = resources.programs.start_all(description.programs)
        self.constants = resources.textures(description.weights)  # while the driver compiles
        buffers = iter(resources.buffers(blocks))
        self.programs: list[Program] = linking()
        self._slots = [np.array(slots, np.intp) for slots in description[-3:]]
        self._roomy: list[Spec | None] = [None] * (len(description.inputs) + len(description.pooled))
        # A decoder's cache has many results alike.
        self._forms = list(dict.fromkeys(stored for stored, _ in description.results.values()))
        self._results = [
            (n, self._forms.index(stored), texture) for n, (stored, texture) in description.results.items()
        ]
        self._steps = []
        units, framebuffer = dict[int, int](), None
        for step in description.steps:
            buffer = None
            binds: list[list[Any]] = [[]] * (step.viewports[1] - step.viewports[0])
            if step.blocks:
                size, _, drawn = step.blocks
                buffer = resources.scratch(16 * drawn[1] * drawn[2]) if drawn else next(buffers)
                bind = functools.partial(buffer.bind_to_uniform_block, WEIGHTS_BINDING, size=size)
                binds = [[functools.partial(bind, offset=group * size)] for group in range(len(binds))]
            # In a whole run, a step need not bind what the earlier ones leave bound.
            sources = [(unit, source) for unit, source in step.sources if units.get(unit) != source]
            kept = framebuffer == (step.target, step.attached) and not (step.blocks and step.blocks.drawn)
            units.update(sources)
            framebuffer = step.target, step.attached
            self._steps.append((step, Timing(), (0 if kept else step.attached, sources), buffer, binds))

    def bind(self, values: Sequence[Any]) -> Plan:
        """`values` are those of the tape. This is all that a new size costs, so it must be quick."""
        description, numbers = self.description, np.array(values, np.float64)
        with np.errstate(over="ignore"):
            integers = numbers[self._slots[0]].astype(np.int64).astype(np.int32).tobytes()
            floats = numbers[self._slots[1]].astype(np.float32).tobytes()
        viewports = numbers[self._slots[2]].astype(np.int64).reshape(-1, 4).tolist()
        programs = self.programs

        def setters(uniforms: Uniforms) -> list[Callable[[], object]]:
            program, (start, end), (first, last) = uniforms
            return programs[program].setters({"I": integers[4 * start : 4 * end], "F": floats[4 * first : 4 * last]})

        def bound(step: PlannedStep, timing: Timing, changes: Any, buffer: Any, binds: list[Any]) -> Step:
            areas = viewports[slice(*step.viewports)]
            if len(step.uniforms) == 1:
                shared, draw = setters(step.uniforms[0]), programs[step.uniforms[0].program].render
                passes = [Pass(calls, area, draw) for calls, area in zip(binds, areas, strict=True)]
            else:
                each = zip(step.uniforms, areas, strict=True)
                shared, passes = [], [Pass(setters(one), area, programs[one.program].render) for one, area in each]
            copy = None
            if step.blocks and step.blocks.drawn:
                texture, width, height, corner = step.blocks.drawn
                copy = texture, buffer, width, height, tuple(values[slot] for slot in corner)
            return Step(step, values, programs, timing, changes, shared, passes, copy)

        specs = [_spec(room, values) for room in (*description.inputs, *description.pooled)]
        roomy = list(map(self._with_room, range(len(specs)), specs)) if description.tape.inputs else specs
        forms = [filled(stored, values) for stored in self._forms]
        results = {number: Result(forms[form], texture) for number, form, texture in self._results}
        count, steps = len(description.inputs), [bound(*step) for step in self._steps]
        return Plan(self, roomy[:count], [spec.width for spec in specs[:count]], roomy[count:], steps, results)

    def _with_room(self, number: int, needed: Spec) -> Spec:
        """A texture that an earlier size has left in the pool, or else one with room for the next few."""
        last = self._roomy[number]
        if (
            last
            and last.holds(needed)
            and last.bytes <= max(MOST_WASTE * needed.bytes, min(SMALL_BYTES, self._context.memory.limit / 64))
        ):
            return last
        if not last or needed.bytes > self._context.memory.limit / 16:  # there may never be another size, or no room
            roomy = needed
        else:
            most = self._context.limits.texture_side - MARGIN
            step = 64 if needed.bytes <= min(TINY_BYTES, self._context.memory.limit / 4096) else 16

            def side(new: int, old: int) -> int:
                if new > old:
                    return min(ceil_div(int(new * GROWTH), step) * step, most)
                return old if old < 2 * new and not last.holds(needed) else new

            roomy = needed._replace(width=side(needed.width, last.width), height=side(needed.height, last.height))
        self._roomy[number] = roomy
        return roomy


def _spec(room: Room, values: Sequence[Any]) -> Spec:
    return Spec(values[room.width], values[room.height], room.layers, room.format)
