"""Boxes, regions, windows and picture files."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.host.oracle import agree, f32, i64, normal


@pytest.mark.parametrize("center_point_box", [0, 1])
@pytest.mark.parametrize(("limit", "overlap", "floor"), [(500, 0.3, None), (7, 0.5, 0.5), (50, 0, 0.2), (0, 0.5, 0)])
def test_non_max_suppression(cpu, rng, center_point_box, limit, overlap, floor):
    boxes = f32(rng.integers(0, 12, (2, 300, 4)))  # a coarse grid gives duplicates, flipped corners and empty boxes
    scores = f32(rng.integers(0, 11, (2, 3, 300)) / 10)
    limits = i64([limit]), f32([overlap]), None if floor is None else f32([floor])
    [rows] = agree(cpu, "NonMaxSuppression", boxes, scores, *limits, center_point_box=center_point_box)
    assert bool(len(rows)) == bool(limit)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("transformation", ["half_pixel", "output_half_pixel"])
@pytest.mark.parametrize("sampling_ratio", [0, 1, 3])
def test_roi_align(cpu, rng, mode, transformation, sampling_ratio):
    rois = f32(np.sort(rng.uniform(-8, 34, (20, 2, 2)), 1).reshape(20, 4))
    rois[0, 2:] = rois[0, :2]
    options = dict(mode=mode, coordinate_transformation_mode=transformation, sampling_ratio=sampling_ratio)
    inputs = normal(rng, 2, 3, 11, 13), rois, rng.integers(0, 2, 20)
    agree(cpu, "RoiAlign", *inputs, output_height=3, output_width=4, spatial_scale=0.5, version=21, **options)


def test_max_roi_pool(cpu, rng):
    rois = f32(np.column_stack([rng.integers(0, 2, 60), rng.integers(-8, 34, (60, 4))]))
    agree(cpu, "MaxRoiPool", normal(rng, 2, 3, 11, 13), rois, pooled_shape=[3, 4], spatial_scale=0.5, version=21)


def test_deform_conv(cpu, rng):
    x, w, b = normal(rng, 2, 12, 7, 8), normal(rng, 4, 6, 3, 2), normal(rng, 4)
    offset, mask = 2 * normal(rng, 2, 3 * 6 * 2, 3, 9), normal(rng, 2, 3 * 6, 3, 9)
    options = dict(group=2, offset_group=3, strides=[2, 1], dilations=[1, 2], pads=[1, 2, 0, 1])
    agree(cpu, "DeformConv", x, w, offset, b, mask, **options, tolerance=1e-4)


@pytest.mark.parametrize("spatial", [(6,), (4, 5, 3)], ids=str)
def test_deform_conv_by_whole_steps_is_conv(cpu, rng, spatial):
    rank = len(spatial)
    x, w = normal(rng, 2, 3, *spatial), normal(rng, 4, 3, *[2] * rank)
    offset = np.zeros((2, 2**rank, rank, *(size - 1 for size in spatial)), np.float32)
    offset[:, :, 0] = 1
    shifted = np.concatenate([x[:, :, 1:], 0 * x[:, :, :1]], 2)
    actual = cpu.deform_conv(x, w, offset.reshape(2, -1, *offset.shape[3:]))
    np.testing.assert_allclose(actual, cpu.conv(shifted, w), atol=1e-5)


def test_col2im(cpu, rng):
    options = dict(strides=[2, 1], dilations=[1, 2], pads=[1, 2, 0, 1])
    agree(cpu, "Col2Im", normal(rng, 2, 3 * 6, 27), i64([7, 8]), i64([3, 2]), **options)


def test_max_unpool_undoes_max_pool(cpu, rng):
    window = dict(kernel_shape=[2, 3], strides=[2, 3], pads=[1, 0, 1, 0])
    pooled, indices = map(np.asarray, cpu.max_pool(np.abs(normal(rng, 2, 3, 6, 9)), outputs=2, **window))
    [spread] = agree(cpu, "MaxUnpool", pooled, indices, **window)
    np.testing.assert_array_equal(cpu.max_pool(spread, **window), pooled)


def encoded(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return np.frombuffer(file.getvalue(), np.uint8)


def test_deep_grey_is_scaled_to_eight_bits(cpu):
    picture = cpu.image_decoder(encoded(np.array([[0, 0x8080, 0xFFFF]], np.uint16)), pixel_format="Grayscale")
    assert picture.numpy().tolist() == [[[0], [128], [255]]]


@pytest.mark.parametrize("kept", [0, 10, 200])
def test_a_broken_picture_decodes_to_nothing(cpu, rng, kept):
    assert cpu.image_decoder(encoded(rng.integers(0, 256, (20, 20, 3), np.uint8))[:kept]).shape == (0, 0, 3)
