"""Where each element of a tensor lies in a texture. Nothing else knows."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pixelops.gl.texture import MARGIN
from pixelops.gpu.texels.index import ZERO, Index, Lanes, Position, ravel, unravel
from pixelops.gpu.texels.packing import default_axis
from pixelops.gpu.texels.shader import Origin, Shader
from pixelops.support.errors import DeviceMemoryError
from pixelops.support.sizes import ceil_div, hint, is_open, larger, most, same, several, smaller, typical
from pixelops.support.tensor import Shape

Viewport = tuple[int, int, int, int]

LONGEST_LINE = 16
ANY = 2**20  # groups, where the text must not depend on their number


class Guard(NamedTuple):
    """A condition under which a read gives the element and not zero."""

    condition: str
    kept: Index  # that it keeps in range
    axis: int  # counted from the end

    def keeps(self, index: Index) -> bool:
        """Whether `index` is the one that it guards, moved along at most, and is safe to divide even out of range."""
        return bool(index.terms) and index.terms == self.kept.terms and index.low >= index.offset


class Texel(NamedTuple):
    x: str
    y: str
    layer: str
    lane: Index


class Block(NamedTuple):
    """What one fragment holds: a texel for each slice of four channels at each of its pixels."""

    slices: int = 1
    height: int = 1
    width: int = 1

    @property
    def texels(self) -> int:
        return self.slices * self.height * self.width

    def __str__(self) -> str:
        return "x".join(map(str, self))

    @functools.cache  # noqa: B019 (there are few blocks)
    def times(self, other: Block) -> Block:
        return Block(*(a * b for a, b in zip(self, other, strict=True)))


SINGLE = Block()
SLICES = Block(4, 1, 1)


class Cell(NamedTuple):
    """The first element of a fragment's block."""

    item: Index
    slice: Index
    y: Index
    x: Index


def _too_large(shape: Shape, side: int) -> DeviceMemoryError:
    return DeviceMemoryError(
        f"A tensor of shape {shape} does not fit in this GPU's largest texture, of {side} texels a side. "
        "Use a smaller input or batch, or CPUOps."
    )


def _powers_of_two(largest: int) -> list[int]:
    return [1 << bits for bits in range(max(largest, 0).bit_length())]


def lanes_in(count: int) -> int:
    """How many lanes of a texel that many elements may fill."""
    return int(min(4, most(count)))


def _guarded(shader: Shader, texel: Texel, guards: Sequence[Guard], alone: Mapping[Guard, int]) -> Texel:
    """Send a read that fails a guard to the texture's zero row or column.

    A fetch from outside a texture is undefined. So all its coordinates become zero, unless `alone` names the only one
    that can have gone astray.
    """
    coordinates = [shader.let("int", texel.x), shader.let("int", texel.y), texel.layer]
    for guard in guards:
        for number in [alone[guard]] if guard in alone else range(3 - texel.layer.isdecimal()):
            coordinates[number] = shader.let("int", f"{guard.condition} ? {coordinates[number]} : 0")
    x, y, layer = coordinates
    return Texel(x, y, layer, texel.lane)


def _unfold(shader: Shader, address: str, width: int, role: Hashable) -> tuple[str, str]:
    """Column and row of `address` in rows of `width`, a power of two."""
    mask, bits = shader.size(width - 1, (role, "mask")), shader.size(width.bit_length() - 1, (role, "bits"))
    return shader.let("int", f"{address} & {mask}"), shader.let("int", f"{address} >> {bits}")


def _fragment_xy(shader: Shader) -> tuple[str, str]:
    left, top = shader.origin
    return shader.let("int", f"int(gl_FragCoord.x) - {left}"), shader.let("int", f"int(gl_FragCoord.y) - {top}")


@dataclass(frozen=True)
class Line:
    """A table of texels, row after row in a buffer texture."""

    shape: tuple[int, int, int]

    axis = 2

    def locate(self, shader: Shader, position: Position, guards: Sequence[Guard], origin: Origin) -> Texel:
        row, column, lane = position
        if row != ZERO:
            start = f"{shader.index(row)} * {shader.size(self.shape[1], (self, 'columns'))}"
            column = shader.opaque(start, math.prod(self.shape[:2])) + column
        return Texel(shader.index(column), "0", "0", lane)


@dataclass(frozen=True)
class Flat:
    """NumPy's own order, four elements to a texel. It is for crossing the bus: shaders pack and unpack it."""

    shape: Shape
    row: int  # texels

    axis = None
    block = Block()

    @staticmethod
    @functools.lru_cache(4096)
    def of(shape: Shape, side: int) -> Flat:
        texels, room = ceil_div(math.prod(shape), 4), side - MARGIN
        row = 1 << smaller(larger((texels - 1).bit_length() // 2, 8), room.bit_length() - 1)
        if texels > row * room:
            raise _too_large(shape, side)
        return Flat(shape, row)

    @functools.cached_property
    def extent(self) -> tuple[int, int, int]:
        texels = ceil_div(math.prod(self.shape), 4)
        return smaller(texels, self.row), ceil_div(texels, self.row), 1

    def _hidden(self, shader: Shader, flat: Index) -> Index:
        """Keep the algebra from using that a width divides by four, or each width would need its own program."""
        if sum(map(several, self.shape)) < 2:
            return flat
        return shader.opaque(shader.index(flat), math.prod(self.shape) + 3)

    def locate(self, shader: Shader, position: Position, guards: Sequence[Guard], origin: Origin) -> Texel:
        address, lane = divmod(self._hidden(shader, ravel(position, self.shape)), 4)
        x, y = _unfold(shader, shader.index(address), self.row, self)
        return _guarded(shader, Texel(f"{x} + {origin[0]}", f"{y} + {origin[1]}", "0", lane), guards, {})

    def texels(self, position: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        address, lane = np.divmod(np.ravel_multi_index(tuple(position), self.shape) if self.shape else 0, 4)
        return address % self.row, address // self.row, 0 * lane, lane

    def outputs(self, shader: Shader) -> list[Lanes]:
        x, y = _fragment_xy(shader)
        size = math.prod(self.shape)
        first = shader.opaque(f"{y} * {shader.size(self.row, (self, 'row'))} + {x}", ceil_div(size, 4)) * 4
        return [tuple(unravel(self._hidden(shader, first + lane), self.shape) for lane in range(lanes_in(size)))]


@dataclass(frozen=True)
class Packed:
    """One axis, the channels, goes four to a texel. The last two others are y and x, and the rest are the batch.

    A fragment's block lies in the layers of an array texture. Each group of `block.slices` slices has a tile, in which
    the batch items lie one below the other. A tile that would be too long folds into rows of `fold` texels.

    A kernel whose fragments work together names four neighbouring blocks as a `quad`. Those fill a square of 2x2
    texels, which takes the place of one texel in all of the above.
    """

    shape: Shape
    axis: int
    block: Block
    quad: Block = SINGLE
    across: int = 1  # tiles side by side: a power of two
    fold: int = 0

    @staticmethod
    @functools.lru_cache(4096)
    def of(shape: Shape, axis: int, block: Block, side: int, quad: Block = SINGLE, *, wide: bool = False) -> Packed:
        """A `wide` layout is for software rasterisers, whose threads each take a square of 64x64 fragments."""
        plain = Packed(shape, axis, block, quad)
        groups, room = typical(plain.groups), side - MARGIN
        counts = _powers_of_two(groups)
        # Roughly square, for the rasteriser's sake, unless that leaves many tiles empty.
        best = max(n for n in counts if n * n <= groups and -groups % n <= groups // 16)
        counts.sort(key=lambda n: abs(math.log2(n / best)))
        items, rows, _ = plain._cells
        if wide and hint(items * rows) * quad.texels >= 4:
            counts.insert(0, 1 << (groups - 1).bit_length())
        for fold, across in itertools.product([*plain._best_folds(), *reversed(_powers_of_two(room))], counts):
            layout = Packed(shape, axis, block, quad, across, fold)
            sides = layout.extent[:2]
            if max(map(hint, sides)) <= room and all(length <= room for length in sides):
                return layout
        raise _too_large(shape, side)

    def _best_folds(self) -> list[int]:
        """Fragments are shaded in squares of four, so a tile that is one long line would waste half of them."""
        items, rows, columns = self._cells
        line = same(items * rows, 1)
        if is_open(self._cells):  # it may grow to any length, so the fold grows with it
            square = 1 << ((items * rows * columns).bit_length() + 1) // 2
            return [square, 0] if line else [0, square]
        long = line and most(self.groups) > 1 and columns > LONGEST_LINE and self.quad == SINGLE
        return [LONGEST_LINE // 2 * long, 0]

    @functools.cached_property
    def _others(self) -> Shape:
        """The axes other than the channels, of which there are at least two."""
        others = self.shape[: self.axis] + self.shape[self.axis + 1 :]
        return (1,) * (2 - len(others)) + others

    @property
    def channels(self) -> int:
        return self.shape[self.axis] if self.shape else 1

    @functools.cached_property
    def span(self) -> Block:
        """What one place in a tile holds."""
        return self.block.times(self.quad)

    @property
    def groups(self) -> int:
        return ceil_div(self.channels, 4 * self.span.slices)

    @functools.cached_property
    def _cells(self) -> tuple[int, int, int]:
        """Batch items, and the rows and columns of blocks in each."""
        *batch, height, width = self._others
        return math.prod(batch), ceil_div(height, self.span.height), ceil_div(width, self.span.width)

    @functools.cached_property
    def _tile(self) -> tuple[int, int]:
        items, rows, columns = self._cells
        return (self.fold, ceil_div(items * rows * columns, self.fold)) if self.fold else (columns, items * rows)

    @functools.cached_property
    def extent(self) -> tuple[int, int, int]:
        width, height = (size * math.isqrt(self.quad.texels) for size in self._tile)
        return smaller(self.across, self.groups) * width, ceil_div(self.groups, self.across) * height, self.block.texels

    def viewport(self, group: int, origin: tuple[int, int]) -> Viewport:
        (row, column), (width, height) = divmod(group, self.across), self._tile
        return origin[0] + column * width, origin[1] + row * height, width, height

    def locate(self, shader: Shader, position: Position, guards: Sequence[Guard], origin: Origin) -> Texel:
        others = position[: self.axis] + position[self.axis + 1 :]
        *batch, y, x = (ZERO,) * (2 - len(others)) + others
        slice_, lane = divmod(position[self.axis] if position else ZERO, 4)
        cell, within = zip(*map(divmod, (slice_, y, x), self.block), strict=True)
        cell, part = zip(*map(divmod, cell, self.quad), strict=True)
        items, rows, columns = self._cells
        left, top = shader.index(cell[2]), shader.index(cell[1])
        if most(items) > 1:
            item = shader.index(ravel(batch, self._others[:-2]))
            top = shader.let("int", f"{item} * {shader.size(rows, (self, 'rows'))} + {top}")
        if self.fold:
            address = shader.let("int", f"{top} * {shader.size(columns, (self, 'columns'))} + {left}")
            left, top = _unfold(shader, address, self.fold, self)
        side, corner = math.isqrt(self.quad.texels), [left, top]
        if side > 1:
            nudges = reversed(divmod(ravel(part, self.quad), 2))
            corner = [f"{at} * 2 + {shader.index(nudge)}" for at, nudge in zip(corner, nudges, strict=True)]
        corner = [shader.let("int", f"{at} + {start}") for at, start in zip(corner, origin, strict=True)]
        for axis, tile in enumerate(self._tile_of(shader, cell[0])):
            if tile != ZERO:
                step = shader.size(self._tile[axis] * side, (self, axis))
                corner[axis] = f"{shader.index(tile)} * {step} + {corner[axis]}"
        alone = {}
        for guard in guards:
            kept = [guard.keeps(index) for index in (x, y, slice_, lane, *batch)]
            if not guard.kept.terms and self.axis < len(position) - 2:  # a constant is known by its axis
                kept = [(guard.axis, guard.kept) == pair for pair in ((-1, x), (-2, y))]
            if sum(kept) == 1 and (kept[1] or (kept[0] and not self.fold)):
                alone[guard] = kept.index(True)
        texel = Texel(corner[0], corner[1], shader.index(ravel(within, self.block)), lane)
        return _guarded(shader, texel, guards, alone)

    def _tile_of(self, shader: Shader, group: Index) -> Sequence[Index]:
        """Its column and row among the tiles."""
        if same(self.groups, 1):
            return ZERO, ZERO
        if not shader.general:
            return divmod(group, self.across)[::-1]
        return [shader.opaque(at, ANY) for at in _unfold(shader, shader.index(group), self.across, (self, "across"))]

    def texels(self, position: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        """What `locate` does in a shader, for arrays of indices: the column, row, layer and lane of each element."""
        zero = np.zeros((), int)
        position = position or [zero]  # a scalar
        *batch, y, x = (zero, zero, *position[: self.axis], *position[self.axis + 1 :])[-len(self._others) :]
        slice_, lane = np.divmod(position[self.axis], 4)
        cell, within = zip(*map(np.divmod, (slice_, y, x), self.block), strict=True)
        (group, top, left), part = zip(*map(np.divmod, cell, self.quad), strict=True)
        _, rows, columns = self._cells
        top = top + rows * (np.ravel_multi_index(batch, self._others[:-2]) if batch else 0)
        if self.fold:
            top, left = np.divmod(top * columns + left, self.fold)
        side, member = math.isqrt(self.quad.texels), np.ravel_multi_index(part, self.quad)
        left = (group % self.across * self._tile[0] + left) * side + member % 2
        top = (group // self.across * self._tile[1] + top) * side + member // 2
        return left, top, np.asarray(np.ravel_multi_index(within, self.block)), lane

    def numbers(self) -> tuple[int, ...]:
        """The layout as glsl/any_layout.glsl takes it."""
        sizes = *self._others[-2:], *self._cells[1:], *self._tile
        return *self.block, self.channels, *self.quad, math.isqrt(self.quad.texels), *sizes, self.across, 0

    def member(self, shader: Shader) -> Index:
        """Which of its quad's four fragments this is, row by row."""
        x, y = _fragment_xy(shader)
        return shader.opaque(f"{y} & 1", 2) * 2 + shader.opaque(f"{x} & 1", 2) if self.quad != SINGLE else ZERO

    def cell(self, shader: Shader) -> Cell:
        """The block that this fragment writes."""
        item, *first = self.quad_cell(shader)
        part = unravel(self.member(shader), self.quad)
        return Cell(item, *(at + number * size for at, number, size in zip(first, part, self.block, strict=True)))

    def quad_cell(self, shader: Shader) -> Cell:
        """The first block of this fragment's quad."""
        left, top = _fragment_xy(shader)
        if self.quad != SINGLE:
            left, top = shader.let("int", f"{left} >> 1"), shader.let("int", f"{top} >> 1")
        items, rows, columns = self._cells
        tile_x = tile_y = item = "0"
        any_tiles = shader.general and not same(self.groups, 1)
        if self.across > 1 or any_tiles:
            tile_x, left = shader.split(left, self._tile[0], self.across, (self, 0))
        if most(self.groups) > self.across or any_tiles:
            tile_y, top = shader.split(top, self._tile[1], self.groups, (self, 1))
        if self.fold:
            address = shader.let("int", f"({top}) * {shader.size(self.fold, (self, 'fold'))} + {left}")
            top, left = shader.split(address, columns, items * rows, (self, "columns"))
        if most(items) > 1:
            item, top = shader.split(shader.let("int", top), rows, items, (self, "rows"))
        across = shader.size(self.across, (self, "across")) if any_tiles else self.across
        group = shader.opaque(f"{tile_y} * {across} + {tile_x}", ANY if any_tiles else self.groups)
        y, x = shader.opaque(top, rows), shader.opaque(left, columns)
        return Cell(shader.opaque(item, items), group * self.span.slices, y * self.span.height, x * self.span.width)

    def position(self, item: Index, channel: Index, y: Index, x: Index) -> Position:
        """An element, in the order of the tensor's own axes."""
        others = (*unravel(item, self._others[:-2]), y, x)
        others = others[len(others) - max(len(self.shape) - 1, 0) :]
        return (*others[: self.axis], channel, *others[self.axis :])[: len(self.shape)]

    def lanes(self, cell: Cell, slice_: int = 0, y: int = 0, x: int = 0) -> Lanes:
        """The elements of one texel of a block."""
        live = lanes_in(self.channels - 4 * slice_) if same(self.groups, 1) and self.quad.slices == 1 else 4
        first = (cell.slice + slice_) * 4
        return tuple(self.position(cell.item, first + lane, cell.y + y, cell.x + x) for lane in range(live))

    def outputs(self, shader: Shader) -> list[Lanes]:
        """The elements that this fragment writes, layer by layer."""
        cell = self.cell(shader)
        return [self.lanes(cell, *within) for within in itertools.product(*map(range, self.block))]


Layout = Flat | Packed


def fits(shape: Shape, axis: int | None, side: int) -> bool:
    """Whether a tensor can cross the bus and be stored, packed along `axis` or its default one."""
    if math.prod(shape) <= side * side // 8:
        return True
    try:
        Flat.of(shape, side)
        Packed.of(shape, default_axis(shape) if axis is None else axis, Block(), side)
    except DeviceMemoryError:
        return False
    return True
