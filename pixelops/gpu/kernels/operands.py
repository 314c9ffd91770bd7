"""Brings a kernel's inputs into the packing that it reads."""

from __future__ import annotations

from collections.abc import Sequence

from pixelops.gpu.graph.node import TRANSFER, Concat, Node, Parts, copy_node, view_node
from pixelops.gpu.texels.packing import axis_after
from pixelops.ops.core.primitives import Formula
from pixelops.ops.core.views import Pad, Repeat, Slice
from pixelops.support.sizes import is_open, same

MOST_PARTS = 4  # each needs a copy of the kernel's loop


class Packer:
    """One for each plan, so that kernels which read the same tensor share its copy."""

    def __init__(self) -> None:
        self._copies: dict[tuple[Node, int], Node] = {}

    def packed(self, x: Node, axis: int, *, in_parts: bool = False, heavy: bool = False) -> Node:
        """A kernel reads each element many times, so one copy is cheaper than gathering four lanes each time."""
        if isinstance(x.op, Pad) and x.op.mode != "constant" and (heavy or not _settle(x.inputs[0], axis)):
            return copy_node(x, axis)  # a mirrored tap may lie in any layer, which costs the kernel a register each
        if isinstance(x.op, Pad | Repeat | Slice) and _leaves_whole(x, axis):
            return view_node(self.packed(x.inputs[0], axis, in_parts=in_parts, heavy=heavy), x.op)
        if in_parts and (parts := _parts(x, axis)):
            return Node(Parts(axis), [self.packed(part, axis) for part in parts], x.shape, x.dtype)
        return x if _settle(x, axis) else self._copies.setdefault((x, axis), copy_node(x, axis))


def _settle(x: Node, axis: int) -> bool:
    """Whether `x` is packed along `axis`. A map that had no reason to prefer another axis is from now on."""
    if x.axis is None and isinstance(x.op, Formula) and x.op is not TRANSFER:
        x.axis = axis
    return x.axis == axis


def _leaves_whole(x: Node, axis: int) -> bool:
    return same(x.shape[axis], x.inputs[0].shape[axis]) and axis_after(x.op, x.inputs[0].shape, axis) == axis


def _parts(x: Node, axis: int) -> Sequence[Node]:
    """The parts of a concatenation, if they are few and each starts on a new slice."""
    whole = (
        x.op == Concat(axis) and len(x.inputs) <= MOST_PARTS and all(same(y.shape[axis] % 4, 0) for y in x.inputs[:-1])
    )
    return x.inputs if whole and not is_open([y.shape[axis] for y in x.inputs]) else ()
