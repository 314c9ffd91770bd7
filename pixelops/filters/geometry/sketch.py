"""Operators on shapes alone, which follow the picture's two axes through the primitives."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.geometry.tracks import Track, find_pattern
from pixelops.ops.core.primitives import Formula, Reduction, Widths
from pixelops.ops.core.views import Expand, Pad, Permute, Repeat, Reshape, Slice, View, Windows
from pixelops.support.tensor import Shape, Tensor

Tracks = dict[int, Track]  # 0 is the picture's height and 1 its width


@dataclass
class Tally:
    """What a real run would be like."""

    local: bool = True  # whether every value so far depends only on the pixels around it
    multiple: int = 1  # a tile that starts at a multiple of this meets every stride as the whole picture does
    numbers: list[float] = field(default_factory=list)  # constant operands, which must not change with the size
    work: int = 0  # multiplications, and elements written
    peak: int = 0  # bytes alive at once


@dataclass(eq=False)
class Storage:
    bytes: int
    age: int


class Sketch(Tensor):
    """A tensor without values. A reader gets zeros, and what it does with them cannot be followed."""

    __slots__ = ("storage", "tally", "tracks")

    device_type = "cpu"

    def __init__(self, tally: Tally, shape: Shape, dtype: np.dtype, tracks: Tracks, storage: Storage) -> None:
        self.tally, self.shape, self.dtype, self.constant = tally, tuple(shape), np.dtype(dtype), False
        self.tracks, self.storage = tracks, storage

    @property
    def array(self) -> np.ndarray:
        self.tally.local = False
        return np.zeros(self.shape, self.dtype)


def tracks_of(x: Tensor) -> Tracks:
    return x.tracks if isinstance(x, Sketch) else {}


def _fixed(*tensors: Tensor) -> bool:
    return all(x.constant for x in tensors)


class SketchOps(CPUOps):
    """Gives Sketches for all that depends on the picture, and keeps a tally."""

    def __init__(self) -> None:
        super().__init__()
        self.tally = Tally()
        self._alive: weakref.WeakSet[Storage] = weakref.WeakSet()

    def new(self, shape: Shape, dtype: np.dtype, tracks: Tracks, storage: Storage | None = None) -> Sketch:
        self.tally.multiple = math.lcm(self.tally.multiple, *(track.step.numerator for track in tracks.values()))
        if storage is None:
            self.tally.work += math.prod(shape) + 1
            storage = Storage(4 * math.prod(shape), self.tally.work)
            self._alive.add(storage)
            self.tally.peak = max(self.tally.peak, sum(alive.bytes for alive in self._alive))
        return Sketch(self.tally, shape, dtype, tracks, storage)

    def _follow(self, x: Tensor, change: Callable[[Track], Track | None]) -> Tracks:
        tracks = {side: changed for side, track in tracks_of(x).items() if (changed := change(track))}
        self.tally.local &= len(tracks) == len(tracks_of(x))
        return tracks

    def _along(self, x: Tensor, axes: Iterable[int], change: Callable[[Track], Track | None]) -> Tracks:
        """Change the tracks on `axes`, each of which they must have to themselves."""
        return self._follow(x, lambda t: t if t.axis not in axes else change(t) if t.fills(x.shape) else None)

    def _merge(self, shape: Shape, operands: Sequence[Tensor], found: Iterable[Tracks]) -> Tracks:
        """The tracks of a result whose operands, which have the tracks `found`, meet element by element."""
        merged: Tracks = {}
        for x, tracks in zip(operands, found, strict=True):
            for side, track in tracks.items():
                track = replace(track, axis=track.axis + len(shape) - x.ndim)
                other = merged.get(side, track)
                merged[side] = other.spoilt(track.before, track.after)
                if merged[side] != track.spoilt(other.before, other.after):
                    self.tally.local = False
                    return {}
        for x in operands:
            for side, track in merged.items():
                axis = track.axis - len(shape)
                if x.constant and x.ndim >= -axis and x.shape[axis] > 1:  # a table along the picture
                    pattern = find_pattern(np.moveaxis(x.array, axis, 0)) if track.fills(shape) else None
                    if not pattern:
                        self.tally.local = False
                        return {}
                    self.tally.multiple = math.lcm(self.tally.multiple, (pattern[0] * track.step).numerator)
                    merged[side] = track.spoilt(*pattern[1:])
        return merged

    def _slide(self, x: Tensor, windows: Windows, pads: Widths) -> tuple[Shape, Tracks]:
        first = x.ndim - len(pads)
        counts = windows.positions(Pad(pads).result_shape(x.shape[first:]))

        def slide(track: Track) -> Track:
            at = track.axis - first
            return track.padded(*pads[at]).sampled(counts[at], windows.strides[at], 0, windows.spans[at] - 1)

        return counts, self._along(x, range(first, x.ndim), slide)

    def _viewed(self, x: Tensor, view: View, shape: Shape) -> Tracks:
        changed = [axis for axis, (old, new) in enumerate(zip(x.shape, shape, strict=False)) if old != new]
        match view:
            case Reshape():
                tracks = self._follow(x, lambda t: t.reshaped(x.shape, shape))
                # What lies between the elements of a track that spans its axis becomes finer elements.
                shared = len({t.axis for t in tracks.values()}) < len(tracks)
                return {
                    side: t.repeated(t.inner) if t.count * t.inner == shape[t.axis] and not shared else t
                    for side, t in tracks.items()
                }
            case Permute(order):
                return self._follow(x, lambda t: replace(t, axis=order.index(t.axis)))
            case Slice(ranges):

                def cut(track: Track) -> Track | None:
                    kept = ranges[track.axis]
                    return track.sampled(len(kept), kept.step, kept.start, kept.start) if kept.step > 0 else None

                return self._along(x, [axis for axis, n in enumerate(x.shape) if ranges[axis] != range(n)], cut)
            case Repeat(factors):
                return self._along(x, changed, lambda t: t.repeated(factors[t.axis]))
            case Pad(widths, mode):
                return self._along(x, changed, lambda t: None if mode == "wrap" else t.padded(*widths[t.axis]))
            case Expand():
                return self._merge(shape, [x], [tracks_of(x)])
            case Windows():
                return self._slide(x, view, ((0, 0),) * len(view.size))[1]

    def _map(self, formula: Formula, operands: Sequence[Tensor], dtype: np.dtype) -> Tensor:
        if _fixed(*operands):
            return super()._map(formula, operands, dtype)
        shape = np.broadcast_shapes(*(x.shape for x in operands))
        self.tally.numbers += [float(x.array.item()) for x in operands if x.constant and x.size == 1]
        # A map is fused into the draw that feeds it.
        stores = [x.storage for x in operands if isinstance(x, Sketch) and x.shape == shape]
        tracks = self._merge(shape, operands, map(tracks_of, operands))
        return self.new(shape, dtype, tracks, max(stores, key=lambda storage: storage.age, default=None))

    def _view(self, x: Tensor, view: View) -> Tensor:
        if _fixed(x):
            return super()._view(x, view)
        shape = view.result_shape(x.shape)
        free = isinstance(x, Sketch) and math.prod(shape) == x.size
        return self.new(shape, x.dtype, self._viewed(x, view, shape), x.storage if free else None)  # type: ignore[attr-defined]

    def _concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        if _fixed(*parts):
            return super()._concat(parts, axis)
        shape = (*parts[0].shape[:axis], sum(x.shape[axis] for x in parts), *parts[0].shape[axis + 1 :])
        tracks = self._merge(shape, parts, (self._along(x, [axis], lambda _: None) for x in parts))
        return self.new(shape, parts[0].dtype, tracks)

    def _gather(self, x: Tensor, indices: Tensor, axis: int, *, along: bool = False, trusted: bool = False) -> Tensor:
        if _fixed(x, indices):
            return super()._gather(x, indices, axis, along=along, trusted=trusted)
        if along:
            self.tally.local = False
            shape = np.broadcast_shapes((*x.shape[:axis], 1, *x.shape[axis + 1 :]), indices.shape)
            return self.new(shape, x.dtype, {})

        def gather(track: Track) -> Track | None:
            if track.axis == axis and not (indices.constant and indices.ndim):
                return None
            moved = track.gathered(np.moveaxis(indices.array, -1, 0)) if track.axis == axis else track
            return moved and replace(moved, axis=track.axis + (indices.ndim - 1) * (track.axis >= axis))

        if tracks_of(x):
            self.tally.local &= not tracks_of(indices) and all(
                t.fills(x.shape) for t in tracks_of(x).values() if t.axis == axis
            )
            tracks = self._follow(x, gather)
        else:  # a look-up table
            tracks = self._follow(indices, lambda t: replace(t, axis=t.axis + axis))
        shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
        # The few taps of a Resize are fused into one draw.
        same = isinstance(x, Sketch) and math.prod(shape) <= x.size
        return self.new(shape, x.dtype, tracks, x.storage if same else None)  # type: ignore[attr-defined]

    def _reduce(self, kind: Reduction, x: Tensor, axes: Sequence[int]) -> Tensor:
        if _fixed(x):
            return super()._reduce(kind, x, axes)
        shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
        return self.new(shape, x.dtype, self._along(x, axes, lambda _: None))

    def _pool(self, kind: Reduction, x: Tensor, windows: Windows, pads: Widths) -> Tensor:
        if _fixed(x):
            return super()._pool(kind, x, windows, pads)
        counts, tracks = self._slide(x, windows, pads)
        return self.new((*x.shape[:2], *counts), x.dtype, tracks)

    def _conv(self, x: Tensor, w: Tensor, windows: Windows, pads: Widths, group: int) -> Tensor:
        if _fixed(x, w):
            return super()._conv(x, w, windows, pads, group)
        counts, tracks = self._slide(x, windows, pads)
        self.tally.local &= not tracks_of(w) and all(track.axis != 1 for track in tracks.values())
        self.tally.work += x.shape[0] * w.size * math.prod(counts)
        return self.new((x.shape[0], w.shape[0], *counts), x.dtype, tracks if self.tally.local else {})

    def _matmul(self, a: Tensor, b: Tensor) -> Tensor:
        if _fixed(a, b):
            return super()._matmul(a, b)
        shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
        self.tally.work += math.prod(shape) * a.shape[-1]
        varying = [(x, x.ndim - back) for x, back in ((a, 1), (b, 2)) if not x.constant]
        found = [self._along(x, [summed], lambda _: None) for x, summed in varying]
        return self.new(shape, a.dtype, self._merge(shape, [x for x, _ in varying], found))

    def _scan(self, x: Tensor, axis: int) -> Tensor:
        if _fixed(x):
            return super()._scan(x, axis)
        return self.new(x.shape, x.dtype, self._along(x, [axis], lambda _: None))
