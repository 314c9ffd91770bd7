"""A plan as plain data: it holds nothing of OpenGL's, and no size. So it can be stored, and can serve many sizes.

Whatever may depend on the sizes is a slot of the plan's tape. Textures are numbered in the order: inputs, weights,
those from the pool.
"""

from __future__ import annotations

from typing import NamedTuple

from pixelops.gl.programs import Source
from pixelops.gl.texture import Format
from pixelops.gpu.codegen.tables import Weights
from pixelops.gpu.graph.node import Stored
from pixelops.support.tape import Tape

Slots = tuple[int, ...]


class Room(NamedTuple):
    """A texture's `Spec`, with slots for its sides."""

    width: int
    height: int
    layers: int
    format: Format


class Uniforms(NamedTuple):
    """A program, and its parts of the description's lists of uniforms."""

    program: int
    integers: tuple[int, int]  # start and end
    floats: tuple[int, int]


class WeightBlocks(NamedTuple):
    """A uniform block for each draw of a step. The weights are constant, or in a texture that an earlier step drew."""

    block_bytes: int
    weights: Weights | None
    drawn: tuple[int, int, int, Slots] | None  # the texture, and the width, height and corner of the area


class PlannedStep(NamedTuple):
    """The draws that fill one tensor."""

    name: str
    shape: Slots
    multiplies: int  # a slot
    work: int  # a slot: the multiplies, and what the texels are worth
    target: int
    layers: int
    sources: list[tuple[int, int]]  # texture unit and texture
    uniforms: list[Uniforms]  # for all its draws, or for each
    viewports: tuple[int, int]  # the start and end of its part of the list: one for each draw
    blocks: WeightBlocks | None
    attached: int  # layers: more than its own to keep the framebuffer of the steps beside it
    waits: bool = False  # for the draws before it, which the driver cannot know that it depends on


class Result(NamedTuple):
    stored: Stored  # with a `Slot` for each open size
    texture: int


class Description(NamedTuple):
    tape: Tape
    programs: list[Source]
    inputs: list[Room]
    weights: list[Weights]
    pooled: list[Room]
    steps: list[PlannedStep]
    results: dict[int, Result]  # by their numbers among the tensors that were asked for
    integers: list[int]  # the slots of all uniforms
    floats: list[int]
    viewports: list[int]  # four slots each
