"""Seeded draws of each family's shapes and attributes, against onnxruntime."""

import os
import tracemalloc

import numpy as np
import pytest

from tests.devices import poisoned_ops
from tests.ops.graph import INT64_MAX, Graph, agree, assert_close, f32, i64

DRAWS = int(os.environ.get("PIXELOPS_FAMILY_DRAWS", "4"))
FAMILIES = []


def family(build):
    FAMILIES.append(build)
    return build


def flags(g, *names):
    return {name: g.between(0, 1) for name in names}


@family
def conv(g):
    rank, group = g.between(1, 3), g.between(1, 3)
    inputs, outputs = g.between(1, 3, 2)
    options = {"strides": g.between(1, g.pick(1, 3), rank), "group": group}
    explicit = {"pads": g.between(0, 3, 2 * rank), "dilations": g.between(1, 2, rank)}
    options |= g.pick(explicit, {"auto_pad": g.pick("SAME_UPPER", "SAME_LOWER", "VALID")})
    w = g.pick(g.feed, g.const)(g.random(outputs * group, inputs, *g.between(1, 3, rank)))
    return g.op("Conv", g.x(2, inputs * group, *g.between(5, 8, rank)), w, g.random(outputs * group), **options)


@family
def conv_transpose(g):
    rank, group = g.pick(1, 2, 2, 3), g.between(1, 2)
    inputs, outputs = g.between(1, 3, 2)
    spatial, strides = g.between(3, 5, rank), g.between(1, 3 if rank < 3 else 2, rank)
    kernel = g.pick(g.between(1, 4, rank), [stride * g.between(1, 2) for stride in strides])
    full = [(size - 1) * stride + side for size, stride, side in zip(spatial, strides, kernel, strict=True)]
    extra = [g.between(0, stride - 1) for stride in strides]
    options = g.pick(
        {"pads": g.between(0, 1, 2 * rank), "output_padding": extra},
        {"pads": g.between(0, 1, 2 * rank), "dilations": g.between(1, 3, rank)},
        {"auto_pad": g.pick("SAME_UPPER", "SAME_LOWER", "VALID")},
        {"output_shape": [size - g.between(0, 2) for size in full]},
    )
    w = g.pick(g.feed, g.const)(g.random(inputs * group, outputs, *kernel))
    x = g.x(2, inputs * group, *spatial)
    return g.op("ConvTranspose", x, w, g.random(outputs * group), strides=strides, group=group, **options)


@family
def pools(g):
    rank = g.between(1, 3)
    options = {"kernel_shape": g.between(2, 3, rank), "strides": g.between(1, 2, rank)}
    explicit = {"pads": g.between(0, 1, 2 * rank), "dilations": g.between(1, 2, rank), **flags(g, "ceil_mode")}
    options |= g.pick(explicit, explicit, {"auto_pad": g.pick("SAME_UPPER", "SAME_LOWER", "VALID")})
    x = g.feed(np.round(g.random(2, 3, *g.between(5, 8, rank)) * 4))  # with ties
    disputed = options.get("ceil_mode") and max(options["dilations"]) > 1  # and so refused
    return [
        *g.op("MaxPool", x, outputs=2, **options, **flags(g, "storage_order")),
        g.op("AveragePool", x, **options, **({} if disputed else flags(g, "count_include_pad"))),
        g.op("LpPool", x, p=g.between(1, 3), **options),
        *(g.op(name, x) for name in ("GlobalMaxPool", "GlobalAveragePool")),
    ]


def resize_inputs(g):
    sizes = i64([2, 3, *g.between(1, 24, 2)])
    scales = f32([1, 1, *(g.pick(0.3, 0.5, 0.7, 1.3, 1.5, 2, 3, 10 / 3) for _ in range(2))])
    transform = g.pick("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")
    inputs = [g.x(2, 3, *g.between(6, 20, 2)), "", *g.pick(["", sizes], [scales])]
    return inputs, {"coordinate_transformation_mode": transform}


@family
def resize_nearest(g):
    inputs, options = resize_inputs(g)
    roundings = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    return [g.op("Resize", *inputs, nearest_mode=rounding, **options) for rounding in roundings]


@family
def resize_filtered(g):
    inputs, options = resize_inputs(g)
    options |= flags(g, "antialias")
    cubic = g.op("Resize", *inputs, mode="cubic", cubic_coeff_a=-0.6, **options, **flags(g, "exclude_outside"))
    return [cubic, g.op("Resize", *inputs, mode="linear", **options)]


@family
def resize_crop(g):
    roi = np.concatenate([g.random(2, low=-0.2, high=0.4), g.random(2, low=0.6, high=1.3)])
    options = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0, "axes": [3, 2]}
    sizes = i64(g.between(1, 6, 2))
    return g.op("Resize", g.x(1, 3, 7, 9), roi, "", sizes, mode=g.pick("nearest", "linear", "cubic"), **options)


@family
def grid_sample(g):
    rank = g.pick(2, 2, 3)
    mode = g.pick("linear", "nearest", "cubic" if rank == 2 else "linear")
    x, grid = g.x(2, 5, *g.between(2, 5, rank)), g.x(2, *g.between(1, 4, rank), rank, low=-2.5, high=2.5)
    padding = g.pick("zeros", "border", "reflection")
    return g.op("GridSample", x, grid, mode=mode, padding_mode=padding, **flags(g, "align_corners"))


@family
def reductions(g):
    shape = g.between(1, 5, g.between(1, 4))
    x = g.x(*shape, low=0.5, high=1.5)
    axes = g.rng.permutation(len(shape))[: g.between(0, len(shape))] - g.pick(0, len(shape))
    names = ["Sum", "Prod", "Max", "Min", "Mean", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]
    return [g.op(f"Reduce{name}", x, axes, **flags(g, "keepdims")) for name in names]


@family
def along_one_axis(g):
    x, axis = g.feed(np.round(g.random(*g.between(1, 6, 3)) * 3)), g.between(-3, 2)
    return [
        *(g.op(name, x, axis=axis) for name in ("Softmax", "LogSoftmax", "Hardmax")),
        *(g.op(name, x, axis=axis, **flags(g, "keepdims", "select_last_index")) for name in ("ArgMax", "ArgMin")),
        g.op("CumSum", x, i64(axis), **flags(g, "exclusive", "reverse")),
        g.op("LpNormalization", x, axis=axis, p=g.between(1, 2)),
    ]


@family
def normalizations(g):
    shape, axis = [2, 6, *g.between(2, 5, 2)], g.between(-4, 3)
    x, scale, bias = g.x(*shape), g.x(6), g.random(6)
    statistics = g.random(6), g.random(6, low=0.5, high=2)
    return [
        g.op("BatchNormalization", x, scale, bias, *statistics, epsilon=0.01),
        *g.op("BatchNormalization", x, scale, bias, *statistics, training_mode=1, momentum=0.7, outputs=3),
        g.op("InstanceNormalization", x, scale, bias),
        g.op("GroupNormalization", x, scale, bias, num_groups=g.pick(1, 2, 3, 6)),
        *g.op(
            "LayerNormalization",
            x,
            g.random(*shape[axis:]),
            g.random(*shape[axis:]),
            axis=axis,
            epsilon=0.01,
            outputs=3,
        ),
        g.op("RMSNormalization", x, g.random(*shape[axis:]), axis=axis),
        g.op("LRN", x, size=g.pick(1, 3, 5), alpha=0.5),
    ]


@family
def products(g):
    m, k, n = g.between(1, 9, 3)
    turned = flags(g, "transA", "transB")
    a, b = g.x(*[m, k][:: -1 if turned["transA"] else 1]), g.x(*[k, n][:: -1 if turned["transB"] else 1])
    c = g.random(*g.pick([], [n], [m, 1], [m, n]))
    left, right = g.pick([k], [m, k], [2, 1, m, k]), g.pick([k], [k, n], [3, k, n])
    return [g.op("Gemm", a, b, c, alpha=0.5, beta=-2.0, **turned), g.op("MatMul", g.x(*left), g.x(*right))]


@family
def movement(g):
    shape = g.between(3, 6, 3)
    x, axis = g.x(*shape), g.between(-3, 2)
    steps = i64([g.pick(-2, -1, 1, 3) for _ in shape])
    indices = g.rng.integers(-3, 3, g.between(1, 3, 3))
    return [
        g.op("Slice", x, i64(g.between(-8, 8, 3)), i64(g.between(-8, 8, 3)), g.rng.permutation(3), steps),
        g.op("Pad", x, i64(g.between(-1, 3, 6)), g.x()),
        g.op("Pad", x, i64(g.between(0, 2, 6)), mode=g.pick("reflect", "edge", "wrap")),
        g.op("Tile", x, i64(g.between(1, 3, 3))),
        g.op("Trilu", x, i64(g.between(-4, 4)), **flags(g, "upper")),
        g.op("Gather", x, g.feed(indices[0]), axis=axis),
        g.op("GatherElements", x, g.feed(indices), axis=axis),
        *g.op("Split", x, axis=axis, num_outputs=2, outputs=2),
        g.op("SpaceToDepth", g.x(2, shape[0], 4, 6), blocksize=2),
    ]


@family
def left_open_by_onnx(g):
    x, too_large = g.x(1, 3, 6), {"kernel_shape": [7], "strides": [g.between(2, 7)]}
    return [
        g.op("MaxPool", x, **too_large),
        g.op("AveragePool", x, **too_large, **flags(g, "count_include_pad")),
        g.op("Slice", x, i64([4]), i64([INT64_MAX]), i64([2]), i64([-1])),
        g.op("ReduceMean", g.x(2, 0), i64([1])),
    ]


@family
def attention(g):
    queries, past = g.between(1, 4, 2)
    fresh = g.between(1, queries)
    shared = g.pick(1, 2, 4)
    mask = g.pick(g.random(queries, past + fresh), g.random(2, 1, queries, past + fresh) > -0.8)
    inputs = g.x(2, queries, 4 * 3), g.x(2, fresh, shared * 3), g.x(2, fresh, shared * 5), g.feed(mask)
    options = {"q_num_heads": 4, "kv_num_heads": shared, "softcap": g.pick(0.0, 0.5), **flags(g, "is_causal")}
    return g.op("Attention", *inputs, g.x(2, shared, past, 3), g.x(2, shared, past, 5), outputs=3, **options)


@pytest.mark.parametrize("seed", range(DRAWS))
@pytest.mark.parametrize("build", FAMILIES)
def test_family(ops, build, seed):
    g = Graph(opset=23, seed=seed)
    outputs = build(g)
    agree(ops, *g.done(*([outputs] if isinstance(outputs, str) else outputs)))


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd, bhkd -> bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("iji->j", [(3, 2, 3)]),
        ("iii", [(3, 3, 3)]),
        ("ba,aC", [(2, 3), (3, 4)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("i,j->ji", [(3,), (5,)]),
        ("ij,ij,->i", [(3, 1), (3, 5), ()]),
        ("a...b,bc->c...", [(2, 3, 4, 5), (5, 2)]),
    ],
)
def test_einsum(ops, equation, shapes):
    inputs = [Graph(seed=seed).random(*shape) for seed, shape in enumerate(shapes)]
    assert_close(ops.einsum(*inputs, equation=equation), np.asarray(np.einsum(equation, *inputs)))


@pytest.mark.parametrize("antialias", [0, 1])
def test_resize_of_bytes(ops, antialias):
    g = Graph()
    x = g.feed(np.uint8([[[[0, 3, 255, 10], [0, 3, 255, 10]]]]))
    agree(ops, *g.done(g.op("Resize", x, "", f32([1, 1, 1, 2]), mode="linear", antialias=antialias)))
    assert_close(ops.resize(np.full(7, 255, np.uint8), sizes=[100], mode="linear"), np.full(100, 255, np.uint8))


def test_grid_sample_keeps_its_positions_exact_in_fp16(cpu):
    g = Graph()
    x, grid = g.random(1, 3, 5, 1000), f32(g.random(1, 20, 20, 2).astype(np.float16))
    with poisoned_ops("fp16") as half:
        assert_close(half.grid_sample(x, grid), cpu.grid_sample(x, grid).numpy(), atol=5e-3)


def test_cpu_convolution_bounds_its_scratch_memory(cpu):
    x, w = cpu.tensor(np.ones((1, 8, 400, 400), np.float32)), np.ones((2, 8, 9, 9), np.float32)
    tracemalloc.start()
    y = cpu.conv(x, w)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_close(y, np.full((1, 2, 392, 392), 8 * 81, np.float32))
    assert peak < 16e6  # all the patches at once would take 400 MB


def test_dropout_scales_what_it_keeps_and_draws_afresh(ops):
    x = np.ones((100, 100), np.float32)
    (y, kept), (_, again) = (map(np.asarray, ops.dropout(x, 0.75, True, outputs=2)) for _ in range(2))
    assert_close(y, f32(kept * 4))
    assert 0.2 < kept.mean() < 0.3
    assert (kept != again).any()
