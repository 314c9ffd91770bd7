"""Where the windows of a convolution or a pool lie."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pixelops import limits
from pixelops.ops.core import result_shapes
from pixelops.ops.core.primitives import Widths
from pixelops.ops.core.views import Windows
from pixelops.support.errors import InputError
from pixelops.support.sizes import larger
from pixelops.support.tensor import Shape

AutoPad = Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"]
Sizes = Sequence[int] | None


def per_axis(name: str, values: Sizes, count: int, least: int) -> Shape:
    """An attribute with `count` values, all `least` by default."""
    if values is None or not len(values):
        return (least,) * count
    if len(values) != count or min(values) < least:
        raise InputError(f"Expected {count} values of at least {least} for {name}, not {list(values)}.")
    if any(value % 1 for value in values):
        raise InputError(f"Expected whole numbers for {name}, not {list(values)}.")
    return tuple(map(int, values))


def windows_of(spatial: Shape, kernel: Sizes, strides: Sizes, dilations: Sizes) -> Windows:
    named = {"kernel_shape": kernel, "strides": strides, "dilations": dilations}
    windows = Windows(*(per_axis(name, values, len(spatial), 1) for name, values in named.items()))
    limits.check("WINDOW", max(*windows.spans, *windows.strides, *windows.dilations), "elements in a window or a step")
    return windows


def paired(pads: Sizes, rank: int) -> Widths:
    amounts = per_axis("pads", pads, 2 * rank, 0)
    limits.check("WINDOW", max(amounts), "elements of padding")
    return tuple(zip(amounts[:rank], amounts[rank:], strict=True))


def halves(total: int, auto_pad: str) -> tuple[int, int]:
    """Share padding between two ends. The odd element goes to the end under SAME_UPPER, else to the start."""
    less = total // 2
    return (less, total - less) if auto_pad == "SAME_UPPER" else (total - less, less)


def pads_of(spatial: Shape, windows: Windows, pads: Sizes, auto_pad: str) -> Widths:
    if not auto_pad.startswith("SAME"):
        return paired(None if auto_pad == "VALID" else pads, len(spatial))
    axes = zip(spatial, windows.spans, windows.strides, strict=True)
    return tuple(halves(larger(span - 1 - (size - 1) % stride, 0), auto_pad) for size, span, stride in axes)


def with_overhang(spatial: Shape, windows: Windows, pads: Widths, ceil_mode: int) -> Widths:
    """Pads that make room for a pool's last, partial window. No window starts in the padding at the end.

    As in onnxruntime, an input that is less than a stride too small gives one partial window without ceil_mode too.
    """
    widths = []
    for size, span, stride, (before, after) in zip(spatial, windows.spans, windows.strides, pads, strict=True):
        room = before + size + after - span
        if room >= 0 and not ceil_mode:
            widths.append((before, after))
            continue
        last = -(-room // stride) * stride
        if last >= before + size:
            last -= stride
        widths.append((before, larger(last + span - before - size, 0)))
    return tuple(widths)


class Sliding(NamedTuple):
    windows: Windows
    asked: Widths  # the pads that the attributes give
    pads: Widths  # those that hold every window
    sizes: Shape  # of the result


def sliding(
    what: str, spatial: Shape, *lists: Sizes, auto_pad: str = "NOTSET", ceil_mode: int | None = None
) -> Sliding:
    """Settle kernel_shape, strides, dilations and pads, given in that order. Only pools have a `ceil_mode`."""
    hashable = (None if values is None else tuple(values) for values in lists)
    return _sliding(what, spatial, *hashable, auto_pad, ceil_mode, (limits.WINDOW, limits.ELEMENTS))


@functools.lru_cache(1024)
def _sliding(
    what: str,
    spatial: Shape,
    kernel: Sizes,
    strides: Sizes,
    dilations: Sizes,
    pads: Sizes,
    auto_pad: str,
    ceil_mode: int | None,
    _limits: object,  # the answer holds only under these
) -> Sliding:
    windows = windows_of(spatial, kernel, strides, dilations)
    asked = pads_of(spatial, windows, pads, auto_pad)
    needed = asked if ceil_mode is None else with_overhang(spatial, windows, asked, ceil_mode)
    limits.check_size(padded := result_shapes.padded(spatial, needed))
    sizes = windows.positions(padded)
    if any(size < 1 for size in sizes):
        raise InputError(f"{what} needs an input of at least {windows.spans} with its pads, but got {spatial}.")
    return Sliding(windows, asked, needed, sizes)
