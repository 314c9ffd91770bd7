"""Gives each product its kernel, and its operands in the form that the kernel reads best."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from pixelops.gpu.graph.node import Constant, Node, Product, with_inputs
from pixelops.gpu.kernels.chooser import Layer
from pixelops.gpu.kernels.interface import Kernel, Launch
from pixelops.gpu.kernels.library import problem_of
from pixelops.gpu.kernels.operands import Packer
from pixelops.gpu.planning.fusion import group
from pixelops.ops.core.views import Pad


def layers_of(order: Sequence[Node], outputs: Collection[Node]) -> list[Layer]:
    """The products, each with the one in whose blocks its input will be stored."""
    cores = group(order, set(outputs))

    def layer(node: Node) -> Layer:
        x, w = node.inputs[:2]
        sample = w.op.array.flat[:16].tobytes() if isinstance(w.op, Constant) else None
        return Layer(problem_of(node), sample, node, cores.get(x.inputs[0] if isinstance(x.op, Pad) else x))

    return [layer(node) for node in order if isinstance(node.op, Product)]


def lower(order: Sequence[Node], kernels: Mapping[Node, Kernel]) -> dict[Node, Node]:
    """A new graph, as a map from the old nodes. Those stay as they are: a later plan may need them again."""
    lowered: dict[Node, Node] = {}
    packer = Packer()
    for node in order:
        op, inputs = node.op, [lowered[x] for x in node.inputs]
        if isinstance(op, Product):
            kernel, problem = kernels[node], problem_of(node)
            operands, weights = kernel.operands(problem, inputs, packer)
            slots = tuple(map(operands.index, weights))
            op, inputs = Launch(kernel, problem, op.axis, op.partial, slots, inputs), operands
        lowered[node] = with_inputs(node, inputs, op) if inputs else node
    return lowered
