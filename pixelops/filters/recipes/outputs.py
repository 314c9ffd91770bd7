"""Which of a model's outputs is its result, and how scores of classes become a picture."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.recipes.ends import KINDS, MOST_CLASSES, End
from pixelops.model.graph import Graph, Node
from pixelops.model.passes import drop_unused
from pixelops.support.tensor import Tensor, constant, is_float

PASSING = {"Transpose", "Reshape", "Identity", "Cast", "Squeeze", "Unsqueeze"}
ACTIVATIONS = {"Sigmoid", "Tanh", "Clip", "Relu", "Softmax"}
LAYERS = {"Conv", "ConvTranspose", "MatMul", "Gemm"}


def _palette() -> np.ndarray:
    """That of PASCAL VOC: a class's bits are dealt out to red, green and blue, from the highest down."""
    numbers, bits = np.arange(MOST_CLASSES)[:, None, None], np.arange(3)
    return ((numbers >> (3 * bits + bits[:, None]) & 1) << (7 - bits)).sum(axis=2) / 255


PALETTE = constant(_palette().T, np.float32)


def _work_for(graph: Graph, name: str) -> list[Node]:
    return list(drop_unused(Graph(graph.inputs, graph.nodes, (name,), {})).nodes)


def last_operator(graph: Graph, name: str) -> str:
    return next((node.op_type for node in reversed(_work_for(graph, name)) if node.op_type not in PASSING), "")


def plain_result(graph: Graph, ends: Mapping[str, End], sizes: Mapping[str, int], cutout: bool) -> End | None:
    """The one that the others lead up to, as side outputs and maps of illumination do. `sizes` are in pixels."""
    names = [name for name, end in ends.items() if end.channels in KINDS] or list(ends)
    names = [name for name in names if cutout and ends[name].channels == 1] or names
    names = [name for name in names if sizes[name] == max(sizes[other] for other in names)]
    work = {name: _work_for(graph, name) for name in names}
    made = {name: {value for node in nodes for value in node.outputs if value} for name, nodes in work.items()}

    def own(name: str, other: str) -> list[str]:
        return [node.op_type for node in work[name] if made[other].isdisjoint(node.outputs)]

    def leads_to(side: str, result: str) -> bool:
        extra, further = own(side, result), own(result, side)
        if ends[side].channels != ends[result].channels or len(extra) == len(work[side]):
            return False
        if {*extra} <= PASSING | ACTIVATIONS:  # the result is made from it
            return not {*further} <= PASSING | ACTIVATIONS and not _is_difference(further)
        return sum(kind in LAYERS for kind in extra) <= 1 < sum(kind in LAYERS for kind in further)

    found = [name for name in names if all(leads_to(other, name) for other in names if other != name)]
    return ends[found[0]] if len(found) == 1 else None


def _is_difference(further: list[str]) -> bool:
    """Of a picture and its noise, either may be made by subtracting the other."""
    return [kind for kind in further if kind not in PASSING | ACTIVATIONS | {"Abs"}] == ["Sub"]


def holds_classes(end: End, last: str) -> bool:
    """Whether it is a score for each class, or the number of the best."""
    return end.channels not in KINDS or last in ("Softmax", "LogSoftmax", "ArgMax") or end.dtype.kind == "i"


def from_classes(ops: CPUOps, nchw: Tensor, end: End, last: str, cutout: bool) -> Tensor:
    """A mask of all but the first class, which is the background; or else each class's colour."""
    scores = end.channels > 1 and is_float(end.dtype)
    if cutout and scores:
        return ops.sub(1.0, ops.slice(nchw if last == "Softmax" else ops.softmax(nchw, axis=1), [0], [1], [1]))
    best = ops.cast(ops.arg_max(nchw, axis=1), to=np.float32) if scores else nchw
    if cutout:
        return ops.clip(best, 0.0, 1.0)
    numbers = ops.cast(ops.squeeze(ops.clip(best, 0.0, MOST_CLASSES - 1.0), [1]), to=np.int32)
    return ops.transpose(ops.gather(PALETTE, numbers, axis=1), perm=[1, 0, 2, 3])
