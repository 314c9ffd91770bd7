"""Classification losses."""

from __future__ import annotations

from typing import Literal

import numpy as np

from pixelops.ops.core.arguments import expect_shape, require, wide
from pixelops.ops.core.registry import host_operator
from pixelops.ops.families import ShaderOperators
from pixelops.ops.host.arrays import Array, floats, in_numpy, positions

Summary = Literal["none", "sum", "mean"]


def loss(log_probabilities: Array, labels: Array, weights: Array | None, ignored: int | None, reduction: str) -> Array:
    shape = log_probabilities.shape
    require(len(shape) >= 2, f"Expected scores of shape (N, C, ...), not {shape}.")
    expect_shape("the labels", labels, shape[0], *shape[2:])
    expect_shape("the weights", weights, shape[1])
    counted = labels != ignored
    classes = positions(labels[counted], shape[1], from_end=False)
    shares = np.ones(len(classes)) if weights is None else weights[classes].astype(np.float64)
    losses = np.zeros(labels.shape)
    losses[counted] = -np.moveaxis(log_probabilities, 1, -1)[(*counted.nonzero(), classes)] * shares
    return losses if reduction == "none" else losses.sum() / (shares.sum() if reduction == "mean" else 1)


class Losses(ShaderOperators):
    @host_operator("NegativeLogLikelihoodLoss")
    def negative_log_likelihood_loss(
        self,
        input: Array,
        target: Array,
        weight: Array | None = None,
        *,
        ignore_index: int | None = None,
        reduction: Summary = "mean",
    ) -> Array:
        """Minus the weighted log-probability of each target class."""
        return loss(floats(input), target, weight, ignore_index, reduction).astype(input.dtype)

    @host_operator("SoftmaxCrossEntropyLoss")
    def softmax_cross_entropy_loss(
        self,
        scores: Array,
        labels: Array,
        weights: Array | None = None,
        *,
        ignore_index: int | None = None,
        reduction: Summary = "mean",
    ) -> tuple[Array, Array]:
        """The negative log-likelihood of `log_softmax(scores)`, and those log-probabilities."""
        logs = in_numpy(self.log_softmax, wide(scores), axis=1)
        return loss(logs, labels, weights, ignore_index, reduction).astype(scores.dtype), logs.astype(scores.dtype)
