"""Boxes and regions of interest."""

from __future__ import annotations

import itertools
import math
from typing import Literal

import numpy as np

from pixelops import limits
from pixelops.ops.core.arguments import Flag, expect_shape, require, wide
from pixelops.ops.core.primitives import Primitives
from pixelops.ops.core.registry import host_operator
from pixelops.ops.host.arrays import Array, floats, positions, scalar, zeros

BOXES_AT_ONCE = 128


def overlapping(a: Array, b: Array, threshold: float) -> Array:
    """Whether each box of `a` overlaps each of `b` by more than `threshold`. A box is a column: low, high, area."""
    a, b = a[:, :, None], b[:, None]
    sides = np.maximum(np.minimum(a[2:4], b[2:4]) - np.maximum(a[:2], b[:2]), 0)
    shared = sides[0] * sides[1]
    return shared / (a[4] + b[4] - shared) > threshold  # boxes without area give NaN, and so overlap nothing


def survivors(boxes: Array, ranked: Array, limit: int, threshold: float) -> Array:
    """Take boxes in the order of `ranked`, dropping those that overlap one already taken."""
    kept = ranked[:0]
    for start in range(0, len(ranked), BOXES_AT_ONCE):
        if len(kept) >= limit:
            break
        batch = ranked[start : start + BOXES_AT_ONCE]
        batch = batch[~overlapping(boxes.take(kept, 1), boxes.take(batch, 1), threshold).any(0)]
        beats = np.triu(overlapping(boxes.take(batch, 1), boxes.take(batch, 1), threshold), 1)
        alive: Array = np.ones(len(batch), bool)
        # A box depends only on earlier ones, so each round settles at least one more.
        while not np.array_equal(alive, unbeaten := ~beats[alive].any(axis=0)):
            alive = unbeaten
        kept = np.concatenate([kept, batch[alive]])[:limit]
    return kept


def bilinear_taps(start: Array, length: Array, bins: int, samples: int, size: int) -> list[tuple[Array, Array]]:
    """The pixel before and the pixel after each sample along one axis: indices and weights, as (bins, samples)."""
    step = length / bins
    samples = samples or max(math.ceil(step), 0)
    limits.check("WINDOW", bins * max(samples, 1), "samples across a region")
    at = start + np.arange(bins, dtype=start.dtype)[:, None] * step
    at = at + (np.arange(samples, dtype=start.dtype) + 0.5) * step / samples
    inside = (at >= -1) & (at <= size)
    fraction, whole = np.modf(at.clip(0, size - 1))
    before = whole.astype(np.int64)
    return [(before, (1 - fraction) * inside), (np.minimum(before + 1, size - 1), fraction * inside)]


def bin_maxima(x: Array, first: int, last: int, bins: int) -> tuple[Array, Array]:
    """Cut `x[first : last + 1]` into bins. Gives the maximum of each, and whether it holds anything."""
    edges = np.arange(bins + 1, dtype=np.float32) * (np.float32(max(last - first + 1, 1)) / np.float32(bins))
    starts, ends = ((edge.astype(int) + first).clip(0, len(x)) for edge in (np.floor(edges[:-1]), np.ceil(edges[1:])))
    maxima = [x[start:end].max(0, initial=-np.inf) for start, end in zip(starts, ends, strict=True)]
    return np.stack(maxima), starts < ends


class Detection(Primitives):
    @host_operator("NonMaxSuppression")
    def non_max_suppression(
        self,
        boxes: Array,
        scores: Array,
        max_output_boxes_per_class: Array | None = None,
        iou_threshold: Array | None = None,
        score_threshold: Array | None = None,
        *,
        center_point_box: Flag = 0,
    ) -> Array:
        """Rows of (batch item, class, box) for the best boxes that overlap no better one."""
        expect_shape("boxes", boxes, "batch", "boxes", 4)
        expect_shape("scores", scores, len(boxes), "classes", boxes.shape[1])
        limit = 0 if max_output_boxes_per_class is None else int(scalar("the box limit", max_output_boxes_per_class))
        overlap = 0 if iou_threshold is None else scalar("iou_threshold", iou_threshold)
        require(0 <= overlap <= 1, f"Expected iou_threshold to be from 0 to 1, not {overlap}.")
        passing = np.ones(scores.shape, bool)
        if score_threshold is not None:
            passing = scores > scalar("score_threshold", score_threshold)
        a, b = np.split(wide(boxes), 2, -1)
        low, high = (a - b / 2, a + b / 2) if center_point_box else (np.minimum(a, b), np.maximum(a, b))
        columns = np.dstack([low, high, (high - low).prod(2)]).swapaxes(1, 2).copy()
        rows = [np.empty((0, 3), np.int64)]
        for item, label in np.argwhere(passing.any(2)):
            candidates = np.flatnonzero(passing[item, label])
            ranked = candidates[(-scores[item, label, candidates]).argsort(kind="stable")]
            rows.append(np.stack(np.broadcast_arrays(item, label, survivors(columns[item], ranked, limit, overlap)), 1))
        return np.concatenate(rows)

    @host_operator("RoiAlign")
    def roi_align(
        self,
        x: Array,
        rois: Array,
        batch_indices: Array,
        *,
        coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] = "half_pixel",
        mode: Literal["avg", "max"] = "avg",
        output_height: int = 1,
        output_width: int = 1,
        sampling_ratio: int = 0,
        spatial_scale: float = 1.0,
    ) -> Array:
        """Pool bilinear samples of each region (x1, y1, x2, y2) into a grid."""
        expect_shape("x", x, "N", "C", "H", "W")
        expect_shape("rois", rois, "regions", 4)
        expect_shape("batch_indices", batch_indices, len(rois))
        require(np.isfinite(floats(rois)).all() and all(x.shape[2:]), "Expected finite regions, and some pixels.")
        require(
            min(output_height, output_width) > 0 and sampling_ratio >= 0,
            "Expected a positive output size, and a sampling_ratio that is not negative.",
        )
        pixels = np.ascontiguousarray(floats(x).transpose(0, 2, 3, 1))
        half_pixel = coordinate_transformation_mode == "half_pixel"
        starts, ends = np.split(rois.astype(pixels.dtype) * spatial_scale - 0.5 * half_pixel, 2, 1)
        lengths = ends - starts if half_pixel else np.maximum(ends - starts, 1)
        y = zeros((len(rois), output_height, output_width, x.shape[1]), x.dtype)
        for i, item in enumerate(positions(batch_indices, len(x), from_end=False)):
            down = bilinear_taps(starts[i, 1], lengths[i, 1], output_height, sampling_ratio, x.shape[2])
            across = bilinear_taps(starts[i, 0], lengths[i, 0], output_width, sampling_ratio, x.shape[3])
            limits.check_length(down[0][0].size * across[0][0].size * x.shape[1], "samples in a region")
            corners = [  # each is (output_height, samples, output_width, samples, C)
                pixels[item, rows[..., None, None], columns] * np.multiply.outer(tall, broad)[..., None]
                for (rows, tall), (columns, broad) in itertools.product(down, across)
            ]
            if corners[0].size:
                y[i] = np.sum(corners, 0).mean((1, 3)) if mode == "avg" else np.max(corners, (0, 2, 4))
        return y.transpose(0, 3, 1, 2)

    @host_operator("MaxRoiPool")
    def max_roi_pool(self, x: Array, rois: Array, *, pooled_shape: list[int], spatial_scale: float = 1.0) -> Array:
        """Max-pool each region (batch item, x1, y1, x2, y2) into a grid."""
        expect_shape("x", x, "N", "C", "H", "W")
        expect_shape("rois", rois, "regions", 5)
        require(np.isfinite(floats(rois)).all(), "Expected finite regions.")
        require(len(pooled_shape) == 2 and min(pooled_shape) > 0, f"Expected a height and a width, not {pooled_shape}.")
        limits.check("PIECES", max(pooled_shape), "bins")
        corners = wide(rois[:, 1:]) * spatial_scale
        corners = np.trunc(corners + np.copysign(0.5, corners)).astype(int)  # halves round away from zero
        pixels = floats(x).transpose(0, 2, 3, 1)
        y = zeros((len(rois), x.shape[1], *pooled_shape), x.dtype)
        for i, item in enumerate(positions(rois[:, 0].astype(int), len(x), from_end=False)):
            left, top, right, bottom = corners[i]
            strips, rows = bin_maxima(pixels[item], top, bottom, pooled_shape[0])
            cells, columns = bin_maxima(strips.swapaxes(0, 1), left, right, pooled_shape[1])
            y[i] = np.where(np.outer(rows, columns), cells.T, 0)
        return y
