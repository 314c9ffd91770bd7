"""Winograd's F(2x2, 3x3) in three draws: into its sixteen planes, a 1x1 convolution of each, and back.

Inside one kernel, each group of outputs would transform the inputs again. Deep layers have too many groups for that.
"""

from __future__ import annotations

from pixelops.gpu.graph.node import Node, ToPlanes, rearranged, view_node
from pixelops.gpu.kernels.taps import PLANES, WinogradWeights
from pixelops.ops.core.views import Permute, Reshape

SHRINK = 0.25  # what px_to_plane leaves of the inputs, along both axes


def to_planes(x: Node) -> Node:
    """`x` is padded, and then up to an even height and width."""
    batch, channels, height, width = x.shape
    return Node(ToPlanes(), [x], (batch, PLANES * channels, height // 2 - 1, width // 2 - 1), x.dtype)


def plane_weights(w: Node) -> Node:
    planes = rearranged(w, WinogradWeights(2, shrink=SHRINK))
    return view_node(planes, Permute((2, 3, 0, 1)), Reshape((PLANES * w.shape[0], w.shape[1], 1, 1)))
