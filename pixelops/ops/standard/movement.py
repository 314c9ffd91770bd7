"""Operators that move, repeat, pick or join elements."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from pixelops import limits
from pixelops.ops.core.arguments import (
    INT32,
    Flag,
    axes_of,
    axis_of,
    check_kind,
    check_rank,
    common_dtype,
    integer,
    integers,
    replaced,
    scalar,
)
from pixelops.ops.core.primitives import Widths
from pixelops.ops.core.registry import as_tensor, operator
from pixelops.ops.core.views import Slice, is_padded
from pixelops.ops.standard.elementwise import Elementwise
from pixelops.ops.standard.elementwise_methods import number_like
from pixelops.ops.standard.shapes import Shapes, sizes_of
from pixelops.support.errors import InputError
from pixelops.support.sizes import Positions, ceil_div, counted, larger, length_of, same, several, smaller, span
from pixelops.support.tensor import Shape, Tensor, constant

BlockOrder = Literal["DCR", "CRD"]

OPEN_ENDS = (2**31 - 1, 2**63 - 1)  # onnxruntime reads these as "to the end" in either direction


def clamped_range(start: int, end: int, step: int, size: int) -> Positions:
    """Unlike Python's, ONNX's backward slice starts at element 0 when `start` lies before it."""
    if step == 0:
        raise InputError("Slice expects steps other than 0.")

    def clamped(at: int, low: int) -> int:
        at, high = at + size if at < 0 else at, size - backward
        return high if at > high or low > high else at if at >= low else low

    backward = step < 0
    first = clamped(start, 0)
    last = -1 if backward and end in OPEN_ENDS else size if end in OPEN_ENDS else clamped(end, -backward)
    length = ceil_div(first - last, -step) if backward else ceil_div(last - first, step)
    return counted(first, length, step) if several(length) else counted(first, 1) if length > 0 else range(0)


def blank(dtype: np.dtype) -> Tensor:
    return constant("" if dtype.kind == "O" else 0, dtype)


class Movement(Shapes, Elementwise):
    @operator("Transpose")
    def transpose(self, data: Tensor, *, perm: Sequence[int] | None = None) -> Tensor:
        order = range(data.ndim)[::-1] if perm is None else axes_of(perm, data.ndim)
        if len(order) != data.ndim:
            raise InputError(f"Transpose expects perm to name all {data.ndim} axes, not {perm}.")
        return self._permute(data, order)

    @operator("Slice")
    def slice(
        self, data: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None = None, steps: Tensor | None = None
    ) -> Tensor:
        if any(other is not None and other.size != starts.size for other in (ends, axes, steps)):
            raise InputError("Slice expects starts, ends, axes and steps of one length.")
        bounds = zip(
            axes_of(range(starts.size) if axes is None else integers(axes, "Slice's axes"), data.ndim),
            integers(starts, "Slice's starts"),
            integers(ends, "Slice's ends"),
            [1] * starts.size if steps is None else integers(steps, "Slice's steps"),
            strict=True,
        )
        return self._slice(data, {a: clamped_range(start, end, step, data.shape[a]) for a, start, end, step in bounds})

    @operator("Split")
    def split(
        self,
        input: Tensor,
        split: Tensor | None = None,
        *,
        axis: int = 0,
        num_outputs: int | None = None,
        outputs: int = 0,
    ) -> tuple[Tensor, ...]:
        axis = axis_of(axis, input.ndim)
        size, parts = input.shape[axis], num_outputs or outputs
        limits.check("PIECES", max(parts, split.size if split else 0), "parts")
        if split is not None and split.size:
            edges = [0, *itertools.accumulate(sizes_of(split, "Split's sizes"))]
        elif parts > 0:
            edges = [min(part * -(-size // parts), size) for part in range(parts + 1)]
        else:
            raise InputError("Split expects either the sizes of the parts or num_outputs.")
        if edges[-1] != size:
            raise InputError(f"Split expects sizes that add up to {size}, not to {edges[-1]}.")
        return tuple(self._slice(input, {axis: span(*ends)}) for ends in itertools.pairwise(edges))

    @operator("Concat")
    def concat(self, *inputs: Tensor, axis: int) -> Tensor:
        common_dtype("Concat", inputs)
        parts = [part for part in inputs if part.size] or list(inputs)  # an empty part may have any shape
        axis = axis_of(axis, parts[0].ndim)
        others = replaced(parts[0].shape, axis)
        if any(part.ndim != parts[0].ndim or replaced(part.shape, axis) != others for part in parts):
            raise InputError(f"Concat expects shapes that differ on axis {axis} only, not {[x.shape for x in inputs]}.")
        return self._concat(parts, axis)

    @operator("Tile")
    def tile(self, input: Tensor, repeats: Tensor) -> Tensor:
        counts = sizes_of(repeats, "Tile's repeats")
        if len(counts) != input.ndim:
            raise InputError(f"Tile expects one repeat count for each of {input.ndim} axes, not {list(counts)}.")
        pairs = list(zip(counts, input.shape, strict=True))
        spaced = self._reshape(input, [n for size in input.shape for n in (1, size)])
        return self._reshape(self._expand(spaced, sum(pairs, ())), [count * size for count, size in pairs])

    @operator("Pad", raw=True)
    def pad(
        self,
        data: Any,
        pads: Any,
        constant_value: Any = None,
        axes: Any = None,
        *,
        mode: Literal["constant", "reflect", "edge", "wrap"] = "constant",
    ) -> Tensor:
        x, amounts = as_tensor(data), integers(as_tensor(pads), "Pad's pads")
        padded = range(x.ndim) if axes is None else axes_of(integers(as_tensor(axes), "Pad's axes"), x.ndim)
        if len(amounts) != 2 * len(padded):
            raise InputError(f"Pad expects {2 * len(padded)} pads, two for each axis, not {amounts}.")
        by_axis = {axis: (amounts[at], amounts[at + len(padded)]) for at, axis in enumerate(padded)}
        x, widths = self._crop(x, tuple(by_axis.get(axis, (0, 0)) for axis in range(x.ndim)))
        if mode != "constant":
            if any(not size and any(width) for width, size in zip(widths, x.shape, strict=True)):
                raise InputError(f"Pad in {mode} mode cannot extend an empty axis of shape {x.shape}.")
            return self._pad(x, widths, mode)
        fill = self._fill(constant_value, x.dtype)
        if fill.constant:
            return self._pad(x, widths, value=fill.array.item())
        inside = tuple(size if is_padded(width) else 1 for width, size in zip(widths, x.shape, strict=True))
        return self.where(self._pad(self._expand(constant(True), inside), widths), self._pad(x, widths), fill)

    @operator("DepthToSpace")
    def depth_to_space(self, input: Tensor, *, blocksize: int, mode: BlockOrder = "DCR") -> Tensor:
        check_rank("DepthToSpace", input, 4, 4)
        if blocksize < 1 or input.shape[1] % blocksize**2:
            raise InputError(f"DepthToSpace cannot make blocks of side {blocksize} from {input.shape[1]} channels.")
        return self._interleave(input, (blocksize, blocksize), mode)

    @operator("SpaceToDepth")
    def space_to_depth(self, input: Tensor, *, blocksize: int, mode: BlockOrder = "DCR") -> Tensor:
        check_rank("SpaceToDepth", input, 4, 4)
        batch, channels, height, width = input.shape
        if blocksize < 1 or height % blocksize or width % blocksize:
            raise InputError(f"SpaceToDepth cannot cut {height} x {width} into blocks of side {blocksize}.")
        rows, columns = height // blocksize, width // blocksize
        blocks = self._reshape(input, (batch, channels, rows, blocksize, columns, blocksize))
        blocks = self._permute(blocks, (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
        return self._reshape(blocks, (batch, channels * blocksize**2, rows, columns))

    @operator("Gather")
    def gather(self, data: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
        check_kind("Gather's indices", indices.dtype, "iu")
        return self._gather(data, indices, axis_of(axis, data.ndim))

    @operator("GatherElements")
    def gather_elements(self, data: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
        check_kind("GatherElements' indices", indices.dtype, "iu")
        axis = axis_of(axis, data.ndim)
        others = {other: span(0, size) for other, size in enumerate(indices.shape) if other != axis}
        if indices.ndim != data.ndim or any(length_of(kept) > data.shape[other] for other, kept in others.items()):
            raise InputError(f"GatherElements expects indices that fit within shape {data.shape}, not {indices.shape}.")
        return self._gather(self._slice(data, others), indices, axis, along=True)

    @operator("Trilu")
    def trilu(self, input: Tensor, k: Tensor | None = None, *, upper: Flag = 1) -> Tensor:
        check_rank("Trilu", input, 2)
        rows, columns = input.shape[-2:]
        offset = 0 if k is None else larger(-rows, smaller(integer(k, "Trilu's k"), columns))
        diagonals, own = self.sub(self._positions(columns, INT32), offset), self._positions(rows, INT32, 0, 2)
        kept = (self.greater_or_equal if upper else self.less_or_equal)(diagonals, own)
        return self.where(kept, input, blank(input.dtype))

    def _fill(self, value: Any, dtype: np.dtype) -> Tensor:
        if isinstance(value, int | float):
            return number_like(value, dtype)
        if value is None or not (given := as_tensor(value)).size:
            return blank(dtype)
        return self._cast(self._reshape(scalar(given, "Pad's value"), ()), dtype)

    def _slice(self, x: Tensor, kept: Mapping[int, Positions]) -> Tensor:
        whole = tuple(span(0, size) for size in x.shape)
        ranges = tuple(kept.get(axis, every) for axis, every in enumerate(whole))
        return x if same(ranges, whole) else self._view(x, Slice(ranges))

    def _crop(self, x: Tensor, widths: Widths) -> tuple[Tensor, Widths]:
        """Carry out the negative pads of the last axes, and give the pads that remain."""
        kept, remaining = {}, []
        for axis, (before, after) in enumerate(widths, x.ndim - len(widths)):
            size = x.shape[axis]
            total = before + size + after
            if total < 0:
                raise InputError(f"Pads {before} and {after} remove more than the {size} elements of axis {axis}.")
            start = larger(-before, 0)
            length = larger(size + smaller(after, 0) - start, 0)
            kept[axis], before = counted(start, length), smaller(larger(before, 0), total)
            remaining.append((before, total - before - length))
        return self._slice(x, kept), tuple(remaining)

    def _interleave(self, x: Tensor, block: Shape, mode: BlockOrder) -> Tensor:
        """DepthToSpace for any number of spatial axes."""
        (batch, depth, *spatial), rank = x.shape, len(block)
        channels = depth // math.prod(block)
        unfolded, channel_axis, first = (
            ((*block, channels), rank + 1, 1) if mode == "DCR" else ((channels, *block), 1, 2)
        )
        order = [axis for at in range(rank) for axis in (rank + 2 + at, first + at)]
        y = self._permute(self._reshape(x, (batch, *unfolded, *spatial)), (0, channel_axis, *order))
        return self._reshape(y, (batch, channels, *(size * side for size, side in zip(spatial, block, strict=True))))
