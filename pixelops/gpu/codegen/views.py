"""A view as index arithmetic: where in its source each of its elements lies."""

from __future__ import annotations

from pixelops.gpu.texels.index import ZERO, Index, Position, broadcast, ravel, unravel
from pixelops.gpu.texels.layout import Guard
from pixelops.gpu.texels.shader import Shader
from pixelops.ops.core.views import Expand, Pad, Permute, Repeat, Reshape, Slice, View, is_padded
from pixelops.support.sizes import ceil_div, several
from pixelops.support.tensor import Shape


def source_position(shader: Shader, view: View, source: Shape, position: Position) -> Position:
    match view:
        case Reshape(shape):
            return _reshaped(source, shape, position)
        case Permute(order):
            return tuple(position[order.index(axis)] for axis in range(len(order)))
        case Slice(ranges):
            return tuple(index * kept.step + kept.start for index, kept in zip(position, ranges, strict=True))
        case Expand():
            return broadcast(position, source)
        case Repeat(factors):
            return tuple(index // factor for index, factor in zip(position, factors, strict=True))
        case Pad(widths, mode):
            axes = enumerate(zip(position, widths, source, strict=True))
            return tuple(_unpadded(shader, *axis, mode, (source, number)) for number, axis in axes)
    rank = len(view.size)
    steps = zip(position[-2 * rank : -rank], view.strides, position[-rank:], view.dilations, strict=True)
    return (*position[: -2 * rank], *(start * stride + tap * dilation for start, stride, tap, dilation in steps))


def pad_guards(shader: Shader, pad: Pad, source: Shape, position: Position) -> tuple[Guard, ...]:
    """The conditions under which `position`, in the source of a constant pad, exists."""
    return tuple(
        Guard(
            shader.let("bool", f"inside({shader.index(index)}, {shader.size(size, (source, axis))})"),
            index,
            axis - len(source),
        )
        for axis, (index, size, width) in enumerate(zip(position, source, pad.widths, strict=True))
        if is_padded(width)
    )


def _unpadded(shader: Shader, index: Index, width: tuple[int, int], size: int, mode: str, role: object) -> Index:
    index -= width[0]
    if mode == "constant" or not is_padded(width):
        return index
    if not several(size):
        return ZERO
    if mode == "wrap":
        return (index + size * ceil_div(width[0], size)) % size
    if mode == "reflect" and any(amount >= size for amount in width):  # mirrored more than once
        period = 2 * (size - 1)
        index = (index + period * ceil_div(width[0], period)) % period
    at, last = shader.index(index), shader.size(size - 1, (role, "last"))
    return shader.opaque(f"mirror({at}, {last})" if mode == "reflect" else f"clamp({at}, 0, {last})", size)


def _reshaped(source: Shape, shape: Shape, position: Position) -> Position:
    """Match up runs of axes with equal products, so that axes which stay whole need no arithmetic."""
    result: list[Index] = []
    old = new = 0
    while old < len(source):
        old_start, new_start, have, want = old, new, 1, source[old]
        old += 1
        while have != want:
            if have < want:
                have, new = have * shape[new], new + 1
            else:
                want, old = want * source[old], old + 1
        run = [axis for axis in range(new_start, new) if several(shape[axis])]
        flat = ravel([position[axis] for axis in run], [shape[axis] for axis in run])
        result += unravel(flat, source[old_start:old])
    return tuple(result)
