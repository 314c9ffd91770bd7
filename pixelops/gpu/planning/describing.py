"""Numbers a plan's programs, textures and sizes, which leaves plain data."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pixelops.gl.programs import Source
from pixelops.gl.texture import FLOAT32, Spec
from pixelops.gpu.codegen.tables import ConstantTable, Weights
from pixelops.gpu.execution.description import (
    Description,
    PlannedStep,
    Result,
    Room,
    Uniforms,
    WeightBlocks,
)
from pixelops.gpu.execution.plan import spec_of
from pixelops.gpu.graph.node import Constant, Node, Stored
from pixelops.gpu.graph.reductions import PASS_LENGTH
from pixelops.gpu.planning.allocation import Home
from pixelops.gpu.planning.draws import Draw, Text
from pixelops.support.sizes import hint
from pixelops.support.symbols import Symbols

TEXEL_MULTIPLIES = 100  # what fetching and storing one texel is worth
IDLE_WRITES = 2**15  # texels. Drivers may fill the layers that a shader leaves alone; more would cost too much.


class Describer:
    """`stored` has every tensor that the draws read or write, and `homes` those that they write."""

    def __init__(
        self, symbols: Symbols, draws: Sequence[Draw], stored: Mapping[Node, Stored], homes: Mapping[Node, Home]
    ) -> None:
        self._symbols, self._draws, self._stored = symbols, draws, stored
        self._inputs = [node for node in stored if node not in homes]
        self._tables = [table for draw in draws for table in draw.samplers if isinstance(table, ConstantTable)]
        given: list[Node | ConstantTable] = [*self._inputs, *self._tables]
        self._textures = {source: number for number, source in enumerate(given)}
        self._textures.update({node: len(given) + home.texture for node, home in homes.items()})
        self._programs: dict[str, tuple[int, Source]] = {}
        self._integers: list[int] = []
        self._floats: list[int] = []
        self._viewports: list[int] = []

    def describe(self, pooled: Sequence[Spec], results: Mapping[int, Node], *, barriers: bool) -> Description:
        steps = list(map(self._step, self._draws))
        if barriers:
            steps = _keeping_framebuffers(steps, [hint(_fragments(draw)) for draw in self._draws])
        inputs, rooms = [self._room(spec_of(node.op)) for node in self._inputs], list(map(self._room, pooled))
        found = {
            place: Result(self._symbols.described(self._stored[node]), self._textures[node])
            for place, node in results.items()
        }
        sources, weights = [source for _, source in self._programs.values()], [x.weights for x in self._tables]
        lists = self._integers, self._floats, self._viewports
        return Description(self._symbols.tape(), sources, inputs, weights, rooms, steps, found, *lists)

    def _slots(self, values: Iterable[Any]) -> tuple[int, ...]:
        return tuple(map(self._symbols.slot, values))

    def _add(self, slots: list[int], values: Iterable[Any]) -> tuple[int, int]:
        start = len(slots)
        slots += self._slots(values)
        return start, len(slots)

    def _room(self, spec: Spec) -> Room:
        width, height = self._slots(spec[:2])
        return Room(width, height, spec.layers, spec.format)

    def _uniforms(self, text: Text) -> Uniforms:
        program, _ = self._programs.setdefault(text.source.text, (len(self._programs), text.source))
        return Uniforms(program, self._add(self._integers, text.integers), self._add(self._floats, text.floats))

    def _step(self, draw: Draw) -> PlannedStep:
        layers = self._stored[draw.node].layout.extent[2]
        texels = layers * _fragments(draw) * (PASS_LENGTH if draw.looped else 1)
        multiplies, work = self._slots((draw.multiplies, draw.multiplies + TEXEL_MULTIPLIES * texels))
        start, end = self._add(self._viewports, itertools.chain(*draw.viewports))
        return PlannedStep(
            draw.name,
            self._slots(draw.node.shape),
            multiplies,
            work,
            self._textures[draw.node],
            layers,
            [(unit, self._textures[source]) for unit, source in enumerate(draw.samplers)],
            list(map(self._uniforms, draw.texts)),
            (start // 4, end // 4),
            self._blocks(draw.product.inputs[1])
            if draw.product and draw.kernel and draw.kernel.weights == "block"
            else None,
            attached=layers,
        )

    def _blocks(self, table: Node) -> WeightBlocks:
        size = int(table.shape[1]) * 16
        if isinstance(table.op, Constant):
            return WeightBlocks(size, Weights(table.op.then(), FLOAT32), None)
        width, height, _ = map(int, self._stored[table].layout.extent)
        return WeightBlocks(size, None, (self._textures[table], width, height, self._slots(self._stored[table].origin)))


def _fragments(draw: Draw) -> int:
    *_, width, height = draw.viewports[0]
    return len(draw.viewports) * width * height


def _keeping_framebuffers(steps: Sequence[PlannedStep], fragments: Sequence[int]) -> list[PlannedStep]:
    """Let steps that follow one another into a texture use one framebuffer. A barrier is quicker than a change."""
    changed = []
    for _, run in itertools.groupby(zip(steps, fragments, strict=True), lambda pair: pair[0].target):
        neighbours = list(run)
        layers = max(step.layers for step, _ in neighbours)
        for number, (step, count) in enumerate(neighbours):
            attached = layers if count * (layers - step.layers) <= IDLE_WRITES else step.layers
            waits = number > 0 or any(source == step.target for _, source in step.sources)
            changed.append(step._replace(attached=attached, waits=waits))
    return changed
