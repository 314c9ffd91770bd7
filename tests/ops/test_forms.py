"""Operators that take another form on each device, or for each kind of layer, give the same result in all."""

import itertools

import numpy as np
import pytest

from pixelops.cpu import conv
from tests.ops.graph import INF, Graph, agree, assert_close, f32, i64


def channels_last(g, *shape):
    """An input whose channels are innermost in memory, as a depthwise layer leaves them."""
    return g.op("Transpose", g.x(shape[0], *shape[2:], shape[1]), perm=[0, len(shape) - 1, *range(1, len(shape) - 1)])


LAYERS = {  # the form, and its inputs, outputs, groups and window
    "depthwise": lambda g: (*[g.pick(9, conv.LONG_VECTOR)] * 3, g.between(1, 4, 2)),
    "pointwise": lambda g: (g.between(1, 9), g.between(1, 9), 1, [1] * g.between(1, 3)),
    "by_rows": lambda g: (8, g.between(1, 4), 1, g.between(2, 3, g.between(1, 3))),
    "by_lines": lambda g: (4, 6, g.between(1, 2), [g.between(3, 5), g.between(1, 3)]),
    "unfolded": lambda g: (4, 6, 2, g.between(1, 3, g.between(1, 3))),
}


@pytest.mark.parametrize("form", LAYERS)
@pytest.mark.parametrize("seed", range(16))
def test_each_convolution_in_numpy(cpu, monkeypatch, form, seed):
    g, calls, function = Graph(seed=seed), [], getattr(conv, form)
    monkeypatch.setattr(conv, form, lambda *arguments: calls.append(form) or function(*arguments))
    monkeypatch.setattr(conv, "CACHED", 64)  # so that there are several blocks and bands
    monkeypatch.setattr(conv, "FEWEST_POSITIONS", 40)
    inputs, outputs, group, window = LAYERS[form](g)
    rank = len(window)
    shape = g.between(1, 2), inputs, g.between(70, 80), *g.between(7, 9, rank - 1)
    strides = [1 if form == "by_rows" else g.between(1, 3), *g.between(1, 3, rank - 1)]
    options = dict(group=group, strides=strides, dilations=g.between(1, 2, rank), pads=g.between(0, 2, 2 * rank))
    if form == "by_lines":
        monkeypatch.setattr(conv, "LONG_LINE", 1)
        strides[0], options["dilations"][0] = g.between(1, 2), 1
    x = channels_last(g, *shape) if seed % 2 else g.x(*shape)
    y = g.op("Conv", x, g.random(outputs, inputs // group, *window), g.random(outputs), **options)
    agree(cpu, *g.done(g.op("Relu", y)))
    assert calls


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect"])
def test_a_pad_of_channels_last(cpu, mode):
    g = Graph()
    agree(cpu, *g.done(g.op("Pad", channels_last(g, 2, 3, 4, 5), i64([0, 1, 0, 3, 1, 0, 2, 1]), f32(7), mode=mode)))


@pytest.mark.parametrize(
    "shape", [(20, 1, 1), (1, 20, 1, 1), (1, 1, 20, 1, 1), (2, 20, 1, 1), (90,), (1, 1, 1)], ids=str
)
def test_a_large_broadcast_over_channels_last(cpu, shape):
    g, before = Graph(), np.getbufsize()
    agree(cpu, *g.done(g.op("Mul", channels_last(g, 2, 20, 40, 90), g.random(*shape))))
    assert np.getbufsize() == before


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("length", [2**16, 2**21])
def test_a_long_sum_does_not_drift_in_any_layout(cpu, order, axis, length):
    x = np.full((length, 2), 0.1, np.float32)
    x = cpu.transpose(np.ascontiguousarray(np.moveaxis(x, 0, axis)), perm=order)
    assert_close(cpu.reduce_mean(x, [order[axis]], keepdims=0), f32([0.1, 0.1]), rtol=1e-6, atol=0)


TRANSFORMS = ["half_pixel", "asymmetric", "pytorch_half_pixel", "half_pixel_symmetric", "align_corners"]
SCALES = [(2, 2), (4, 3), (0.5, 0.5), (1.5, 0.75), (1.05, 0.95), (0.25, 8), (1.7, 2), (2.3, 3.1)]


@pytest.mark.parametrize(("transform", "scales"), list(itertools.product(TRANSFORMS, SCALES)), ids=str)
def test_linear_resize(ops, transform, scales):
    g = Graph()
    y = g.op(
        "Resize", g.x(2, 5, 9, 12), "", f32([1, 1, *scales]), mode="linear", coordinate_transformation_mode=transform
    )
    agree(ops, *g.done(y))


def draws_of(gpu, operator, *shape):
    x = gpu.abs(gpu.tensor(Graph().random(*shape)))
    gpu.finish()
    before = gpu.draws
    y = operator(x)
    gpu.finish()
    assert y.device_type == "gpu"
    return gpu.draws - before


@pytest.mark.parametrize("scale", [2, 3, 16, 0.5])
def test_linear_resize_by_a_whole_factor_is_one_draw(gpu, scale):
    assert draws_of(gpu, lambda x: gpu.resize(x, None, [1, 1, scale, scale], mode="linear"), 1, 8, 10, 14) == 1


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_softmax_stores_only_its_statistics(gpu, name):
    assert draws_of(gpu, lambda x: getattr(gpu, name)(x, axis=1), 1, 20, 10, 14) <= 3


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_softmax_of_extremes(ops, name):
    x = f32([[1e30, 1e30, 0], [-INF, 3, 3], [-1e4, -1e4 - 1, -INF], [0, -30, -40]])
    shifted = x.astype(np.float64) - x.max(1, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    assert_close(getattr(ops, name)(x), f32(np.exp(logs) if name == "softmax" else logs), rtol=2e-3, atol=0)
