"""A network as a graph for pictures of any channels: with their chroma, their alpha and the strength."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.filters.recipes.colours import join_alpha, luma, split_alpha, spread_colours
from pixelops.filters.recipes.inputs import TAKEN
from pixelops.filters.recipes.network import GIVEN, Network
from pixelops.filters.recipes.nodes import copied, function_node
from pixelops.filters.tiling.runner import PICTURE, RESULT
from pixelops.media.frames import has_alpha
from pixelops.model.graph import Graph
from pixelops.support.tensor import Tensor, constant

COLOURS, OF_ALPHA = "\0colours", "\0of alpha"
BICUBIC: dict[str, Any] = {"mode": "cubic", "cubic_coeff_a": -0.5, "antialias": 1, "exclude_outside": 1}  # Pillow's


def result_channels(network: Network, channels: int) -> int:
    """A picture keeps its channels, unless the model makes a map of it, colours it or gives it alpha."""
    if network.is_map:
        return network.result.channels
    coloured = channels >= 3 or network.channels < 3 <= network.result.channels
    return (3 if coloured else 1) + (has_alpha(channels) or (network.result.channels == 4 and not network.keeps_opaque))


def enlarges_alpha(network: Network) -> bool:
    """Whether alpha may go through it as a grey picture."""
    plain = not (network.is_map or network.inputs.state or network.result.channels == 4)
    return plain and network.faithful and network.geometry.scale > 1


def picture_graph(network: Network, model: Graph, strength: float, sharp_alpha: bool) -> Graph:
    """From `PICTURE` to `RESULT`, which is as large as the model's own. `model` is the network's graph or its equal."""
    around = _Surroundings(network, strength)
    nodes = [function_node(around.visible, [PICTURE], COLOURS), function_node(around.enter, [COLOURS], TAKEN)]
    nodes += model.nodes
    if sharp_alpha:
        nodes += [
            function_node(around.enter_alpha, [PICTURE], TAKEN + OF_ALPHA),
            *copied(model.nodes, OF_ALPHA, [TAKEN]),
        ]
    nodes.append(function_node(around.leave, [GIVEN, COLOURS, PICTURE, (GIVEN + OF_ALPHA) * sharp_alpha], RESULT))
    return replace(model, inputs=(PICTURE, *model.inputs[1:]), nodes=tuple(nodes), outputs=(RESULT, *model.outputs[1:]))


@dataclass
class _Surroundings:
    network: Network
    strength: float

    def visible(self, ops: CPUOps, nchw: Tensor) -> Tensor:
        """What the model is to see."""
        colours, alpha = split_alpha(ops, nchw)
        if self.network.channels == 4:
            colours = ops.expand(colours, [1, 3, 1, 1])
            return ops.pad(colours, [0, 1], 1.0, [1]) if alpha is None else join_alpha(ops, colours, alpha)
        return colours if alpha is None else spread_colours(ops, colours, alpha)

    def enter(self, ops: CPUOps, colours: Tensor) -> Tensor:
        wanted = self.network.channels
        return self.network.enter(ops, luma(ops, colours) if wanted == 1 else ops.expand(colours, [1, wanted, 1, 1]))

    def enter_alpha(self, ops: CPUOps, nchw: Tensor) -> Tensor:
        return self.enter(ops, ops.slice(nchw, [-1], [4], [1]))

    def leave(self, ops: CPUOps, given: Tensor, colours: Tensor, nchw: Tensor, given_alpha: Tensor | None) -> Tensor:
        network = self.network
        result = network.leave(ops, given)
        if network.is_map:
            return ops.clip(self._weakened(ops, self._marked(ops, result), 1.0) if network.mask else result, 0.0, 1.0)
        (result, own_alpha), colours = split_alpha(ops, result), split_alpha(ops, colours)[0]
        result, channels = self._marked(ops, result), result_channels(network, nchw.shape[1])
        if result.shape[1] < colours.shape[1]:
            result = ops.add(ops.clip(result, 0.0, 1.0), self._beside(ops, ops.sub(colours, luma(ops, colours))))
        elif channels < 3:
            result, colours = luma(ops, ops.clip(result, 0.0, 1.0)), luma(ops, colours)
        if network.inputs.mask_input and network.source.dtype == np.uint8 and network.geometry.scale == 1:
            # What lies outside the mask keeps the depth that the model's bytes cannot hold.
            lost = ops.sub(colours, ops.div(ops.round(ops.mul(colours, 255.0)), 255.0))
            result = ops.add(result, self._beside(ops, lost))
        if self.strength != 1:
            result = self._weakened(ops, result, self._beside(ops, colours))
        if has_alpha(channels):
            result = self._with_alpha(ops, result, nchw, own_alpha, given_alpha)
        return ops.clip(result, 0.0, 1.0)

    def _with_alpha(
        self, ops: CPUOps, result: Tensor, nchw: Tensor, own: Tensor | None, given: Tensor | None
    ) -> Tensor:
        """`own` is the alpha of a model that gives four channels, and `given` what it made of alpha as a picture."""
        hidden, resampled = split_alpha(ops, self._beside(ops, nchw))
        if own is not None:
            alpha = self._weakened(ops, own, 1.0 if resampled is None else resampled)
            passed_by = resampled is not None and self.network.channels < 4
            return join_alpha(ops, result, ops.min(alpha, resampled) if passed_by else alpha)
        assert resampled is not None
        alpha = resampled if given is None else self._weakened(ops, self._sharp(ops, given, nchw), resampled)
        return join_alpha(ops, ops.where(ops.greater(alpha, 0.0), result, hidden), alpha)

    def _sharp(self, ops: CPUOps, given: Tensor, nchw: Tensor) -> Tensor:
        """Held between the least and the most alpha nearby, or a model's grain would show in what is clear or solid."""
        alpha = ops.slice(nchw, [-1], [4], [1])
        extremes: Any = ops.max_pool(ops.concat(ops.neg(alpha), alpha, axis=1), kernel_shape=[3, 3], pads=[1] * 4)
        negated_least, most = split_alpha(ops, self._beside(ops, extremes))
        return ops.min(ops.max(luma(ops, self.network.leave(ops, given)), ops.neg(negated_least)), most)

    def _beside(self, ops: CPUOps, nchw: Tensor) -> Tensor:
        """What passes the model by, brought to the size of its result."""
        shape = self.network.geometry
        if shape.scale != 1:
            nchw = ops.resize(nchw, None, constant([1, 1, *[float(shape.scale)] * 2], np.float32), **BICUBIC)
        pads = [*(-(n // 2) for n in shape.lost), *(n // 2 - n for n in shape.lost)]
        return ops.pad(nchw, pads, None, [2, 3], mode="edge")

    def _weakened(self, ops: CPUOps, result: Tensor, unfiltered: Tensor | float) -> Tensor:
        if self.strength == 1:
            return result
        return ops.add(unfiltered, ops.mul(ops.sub(ops.clip(result, 0.0, 1.0), unfiltered), self.strength))

    def _marked(self, ops: CPUOps, result: Tensor) -> Tensor:
        """fp16's overflow is magenta, or white. A game cannot wait for a check, and clipping would hide it."""
        if ops.precision != "fp16" or self.network.built_in:
            return result
        mark = constant(np.reshape([1, 0, 1][: result.shape[1]], (1, -1, 1, 1)), np.float32)
        return ops.where(ops.less(ops.abs(result), np.inf), result, mark)
