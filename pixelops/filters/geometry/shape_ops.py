"""Operators on shapes alone, which follow the picture's two axes through the primitives."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.placements import Placement, find_pattern
from pixelops.ops.core import result_shapes
from pixelops.ops.core.primitives import Formula, Reduction, Widths
from pixelops.ops.core.views import Expand, Pad, Permute, Repeat, Reshape, Slice, View, Windows
from pixelops.support.tensor import Shape, Tensor

Placements = dict[int, Placement]  # 0 is the picture's height and 1 its width


@dataclass
class Tally:
    """What a real run would be like."""

    local: bool = True  # whether every value so far depends only on the pixels around it
    multiple: int = 1  # a tile that starts at a multiple of this meets every stride as the whole picture does
    numbers: list[float] = field(default_factory=list)  # constant operands, which must not change with the size
    work: int = 0  # multiplications, and elements written
    peak: int = 0  # bytes alive at once
    wraps: set[int] = field(default_factory=set)  # the sides at whose ends the other end is read
    stops: set[int] = field(default_factory=set)  # the sides that are padded in any other way


@dataclass(eq=False)
class Storage:
    bytes: int
    age: int


class ShapeTensor(Tensor):
    """A tensor without values. A reader gets zeros, and what it does with them cannot be followed."""

    __slots__ = ("cut_from", "placements", "storage", "tally")

    device_type = "cpu"

    def __init__(self, tally: Tally, shape: Shape, dtype: np.dtype, placements: Placements, storage: Storage) -> None:
        self.tally, self.shape, self.dtype, self.constant = tally, tuple(shape), np.dtype(dtype), False
        self.placements, self.storage = placements, storage
        self.cut_from: tuple[weakref.ref[Tensor], Slice] | None = None

    @property
    def array(self) -> np.ndarray:
        self.tally.local = False
        return np.zeros(self.shape, self.dtype)


def placements_of(x: Tensor) -> Placements:
    return x.placements if isinstance(x, ShapeTensor) else {}


def _fixed(*tensors: Tensor) -> bool:
    return all(x.constant for x in tensors)


def _is_circular(parts: Sequence[Tensor], axis: int) -> bool:
    """PyTorch writes circular padding as a tensor between its own end and its own start."""

    def ends(part: Tensor) -> tuple[int, int, int] | None:
        if not isinstance(part, ShapeTensor) or not part.cut_from or part.cut_from[0]() is not parts[1]:
            return None
        kept = part.cut_from[1].ranges[axis]
        return kept.start, kept.stop, kept.step

    if len(parts) != 3:
        return False
    before, size, after = (part.shape[axis] for part in parts)
    return ends(parts[0]) == (size - before, size, 1) and ends(parts[2]) == (0, after, 1)


class ShapeOps(CPUOps):
    """Gives ShapeTensors for all that depends on the picture, and keeps a tally."""

    def __init__(self) -> None:
        super().__init__()
        self.tally = Tally()
        self._alive: weakref.WeakSet[Storage] = weakref.WeakSet()

    def new(self, shape: Shape, dtype: np.dtype, placements: Placements, storage: Storage | None = None) -> ShapeTensor:
        self.tally.multiple = math.lcm(self.tally.multiple, *(place.step.numerator for place in placements.values()))
        if storage is None:
            self.tally.work += math.prod(shape) + 1
            storage = Storage(4 * math.prod(shape), self.tally.work)
            self._alive.add(storage)
            self.tally.peak = max(self.tally.peak, sum(alive.bytes for alive in self._alive))
        return ShapeTensor(self.tally, shape, dtype, placements, storage)

    def _follow(self, x: Tensor, change: Callable[[Placement], Placement | None]) -> Placements:
        placements = {side: changed for side, place in placements_of(x).items() if (changed := change(place))}
        self.tally.local &= len(placements) == len(placements_of(x))
        return placements

    def _along(self, x: Tensor, axes: Iterable[int], change: Callable[[Placement], Placement | None]) -> Placements:
        """Change the placements on `axes`, each of which they must have to themselves."""
        return self._follow(x, lambda t: t if t.axis not in axes else change(t) if t.fills(x.shape) else None)

    def _merge(self, shape: Shape, operands: Sequence[Tensor], found: Iterable[Placements]) -> Placements:
        """The placements of a result whose operands, placed as `found`, meet element by element."""
        merged: Placements = {}
        for x, placements in zip(operands, found, strict=True):
            for side, place in placements.items():
                place = replace(place, axis=place.axis + len(shape) - x.ndim)
                other = merged.get(side, place)
                merged[side] = other.spoilt(place.before, place.after)
                if merged[side] != place.spoilt(other.before, other.after):
                    self.tally.local = False
                    return {}
        for x in operands:
            for side, place in merged.items():
                axis = place.axis - len(shape)
                if x.constant and x.ndim >= -axis and x.shape[axis] > 1:  # a table along the picture
                    pattern = find_pattern(np.moveaxis(x.array, axis, 0)) if place.fills(shape) else None
                    if not pattern:
                        self.tally.local = False
                        return {}
                    self.tally.multiple = math.lcm(self.tally.multiple, (pattern[0] * place.step).numerator)
                    merged[side] = place.spoilt(*pattern[1:])
        return merged

    @staticmethod
    def _note_padding(x: Tensor, widths: Widths, sides: set[int]) -> None:
        sides.update(side for side, place in placements_of(x).items() if any(widths[place.axis]))

    def _slide(self, x: Tensor, channels: int, windows: Windows, pads: Widths) -> tuple[Shape, Placements]:
        first, shape = x.ndim - len(pads), result_shapes.conv(x.shape, channels, windows, pads)
        self._note_padding(x, ((0, 0),) * first + tuple(pads), self.tally.stops)

        def slide(place: Placement) -> Placement:
            at = place.axis - first
            return place.padded(*pads[at]).sampled(shape[2 + at], windows.strides[at], 0, windows.spans[at] - 1)

        return shape, self._along(x, range(first, x.ndim), slide)

    def _viewed(self, x: Tensor, view: View, shape: Shape) -> Placements:
        changed = [axis for axis, (old, new) in enumerate(zip(x.shape, shape, strict=False)) if old != new]
        match view:
            case Reshape():
                placements = self._follow(x, lambda t: t.reshaped(x.shape, shape))
                # What lies between the elements of a side that spans its axis becomes finer elements.
                shared = len({t.axis for t in placements.values()}) < len(placements)
                return {
                    side: t.repeated(t.inner) if t.count * t.inner == shape[t.axis] and not shared else t
                    for side, t in placements.items()
                }
            case Permute(order):
                return self._follow(x, lambda t: replace(t, axis=order.index(t.axis)))
            case Slice(ranges):

                def cut(place: Placement) -> Placement | None:
                    kept = ranges[place.axis]
                    return place.sampled(len(kept), kept.step, kept.start, kept.start) if kept.step > 0 else None

                return self._along(x, [axis for axis, n in enumerate(x.shape) if ranges[axis] != range(n)], cut)
            case Repeat(factors):
                return self._along(x, changed, lambda t: t.repeated(factors[t.axis]))
            case Pad(widths, mode):
                self._note_padding(x, widths, self.tally.wraps if mode == "wrap" else self.tally.stops)
                return self._along(x, changed, lambda t: t.padded(*widths[t.axis]))
            case Expand():
                return self._merge(shape, [x], [placements_of(x)])
            case Windows():
                return self._slide(x, 1, view, ((0, 0),) * len(view.size))[1]

    def _map(self, formula: Formula, operands: Sequence[Tensor], dtype: np.dtype) -> Tensor:
        if _fixed(*operands):
            return super()._map(formula, operands, dtype)
        shape = np.broadcast_shapes(*(x.shape for x in operands))
        self.tally.numbers += [float(x.array.item()) for x in operands if x.constant and x.size == 1]
        # A map is fused into the draw that feeds it.
        stores = [x.storage for x in operands if isinstance(x, ShapeTensor) and x.shape == shape]
        placements = self._merge(shape, operands, map(placements_of, operands))
        return self.new(shape, dtype, placements, max(stores, key=lambda storage: storage.age, default=None))

    def _view(self, x: Tensor, view: View) -> Tensor:
        if _fixed(x):
            return super()._view(x, view)
        shape = view.result_shape(x.shape)
        free = isinstance(x, ShapeTensor) and math.prod(shape) == x.size
        made = self.new(shape, x.dtype, self._viewed(x, view, shape), x.storage if free else None)  # type: ignore[attr-defined]
        made.cut_from = (weakref.ref(x), view) if isinstance(view, Slice) else None
        return made

    def _concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        if _fixed(*parts):
            return super()._concat(parts, axis)
        if _is_circular(parts, axis):
            widths = (parts[0].shape[axis], parts[2].shape[axis]), *((0, 0),) * (parts[1].ndim - axis - 1)
            return self._pad(parts[1], widths, "wrap")
        shape = result_shapes.concat([x.shape for x in parts], axis)
        placements = self._merge(shape, parts, (self._along(x, [axis], lambda _: None) for x in parts))
        return self.new(shape, parts[0].dtype, placements)

    def _gather(self, x: Tensor, indices: Tensor, axis: int, *, along: bool = False, trusted: bool = False) -> Tensor:
        if _fixed(x, indices):
            return super()._gather(x, indices, axis, along=along, trusted=trusted)
        shape = result_shapes.gather(x.shape, indices.shape, axis, along)
        if along:
            self.tally.local = False
            return self.new(shape, x.dtype, {})

        def gather(place: Placement) -> Placement | None:
            if place.axis == axis and not (indices.constant and indices.ndim):
                return None
            moved = place.gathered(np.moveaxis(indices.array, -1, 0)) if place.axis == axis else place
            return moved and replace(moved, axis=place.axis + (indices.ndim - 1) * (place.axis >= axis))

        if placements_of(x):
            self.tally.local &= not placements_of(indices) and all(
                t.fills(x.shape) for t in placements_of(x).values() if t.axis == axis
            )
            placements = self._follow(x, gather)
        else:  # a look-up table
            placements = self._follow(indices, lambda t: replace(t, axis=t.axis + axis))
        # The few taps of a Resize are fused into one draw.
        same = isinstance(x, ShapeTensor) and math.prod(shape) <= x.size
        return self.new(shape, x.dtype, placements, x.storage if same else None)  # type: ignore[attr-defined]

    def _reduce(self, kind: Reduction, x: Tensor, axes: Sequence[int]) -> Tensor:
        if _fixed(x):
            return super()._reduce(kind, x, axes)
        shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
        return self.new(shape, x.dtype, self._along(x, axes, lambda _: None))

    def _pool(self, kind: Reduction, x: Tensor, windows: Windows, pads: Widths) -> Tensor:
        if _fixed(x):
            return super()._pool(kind, x, windows, pads)
        shape, placements = self._slide(x, x.shape[1], windows, pads)
        return self.new(shape, x.dtype, placements)

    def _conv(self, x: Tensor, w: Tensor, windows: Windows, pads: Widths, group: int) -> Tensor:
        if _fixed(x, w):
            return super()._conv(x, w, windows, pads, group)
        shape, placements = self._slide(x, w.shape[0], windows, pads)
        self.tally.local &= not placements_of(w) and all(place.axis != 1 for place in placements.values())
        self.tally.work += x.shape[0] * w.size * math.prod(shape[2:])
        return self.new(shape, x.dtype, placements if self.tally.local else {})

    def _matmul(self, a: Tensor, b: Tensor) -> Tensor:
        if _fixed(a, b):
            return super()._matmul(a, b)
        shape = result_shapes.matmul(a.shape, b.shape)
        self.tally.work += math.prod(shape) * a.shape[-1]
        varying = [(x, x.ndim - back) for x, back in ((a, 1), (b, 2)) if not x.constant]
        found = [self._along(x, [summed], lambda _: None) for x, summed in varying]
        return self.new(shape, a.dtype, self._merge(shape, [x for x, _ in varying], found))

    def _scan(self, x: Tensor, axis: int) -> Tensor:
        if _fixed(x):
            return super()._scan(x, axis)
        return self.new(x.shape, x.dtype, self._along(x, [axis], lambda _: None))
