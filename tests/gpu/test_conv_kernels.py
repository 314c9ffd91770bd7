"""Every convolution kernel, forced in turn, against a float64 formula."""

import zlib

import numpy as np
import pytest

from pixelops import GPUPixelOps
from pixelops.gpu.kernels.conv import ConvKernel
from pixelops.gpu.kernels.conv_form import ConvProblem
from pixelops.gpu.kernels.library import CONV_KERNELS
from pixelops.gpu.texels.layout import Block
from pixelops.ops.core.views import Windows
from pixelops.runtime.profiling import steps_of
from pixelops.support.tensor import constant
from tests.devices import forcing, poisoned_ops
from tests.floor.drivers import LOWEST_LIMITS


def reference(x, w, *, pads, strides=(1, 1), dilations=(1, 1), group=1):
    x = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (pads[0], pads[2]), (pads[1], pads[3])])
    spans = [(k - 1) * d + 1 for k, d in zip(w.shape[2:], dilations, strict=True)]
    patches = np.lib.stride_tricks.sliding_window_view(x, spans, (2, 3))
    patches = patches[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]
    patches = patches.reshape(len(x), group, -1, *patches.shape[2:])
    with np.errstate(invalid="ignore"):
        y = np.einsum("ngchwij,gocij->ngohw", patches, w.reshape(group, -1, *w.shape[1:]))
    return y.reshape(len(x), len(w), *y.shape[3:])


def layer_for(kernel, kind, rng):
    """Odd sizes, a batch, uneven pads, channels that leave lanes unused, and whatever else the kernel allows."""
    slices = kernel.block.slices * kernel.quad.slices if kernel else 1
    shared = kernel and kernel.quad.texels > 1 and kind != "depthwise"
    free = [axis < 2 - (kernel.winograd if kernel else 0) for axis in range(2)]
    window = [int(rng.integers(1, 4)) if axis else 3 for axis in free]
    strides, dilations = ([int(rng.integers(1, 3)) if axis else 1 for axis in free] for _ in range(2))
    spare = int(rng.integers(1, 4))
    depth, channels, group = {
        "dense": (int(rng.choice([5, 6, 7, 9])), 4 * slices + spare, 1),
        "narrow": (int(rng.integers(1, 4)), 4 * slices - spare, 1),
        "depthwise": (1, 4 * slices + spare, 4 * slices + spare),
        "grouped": (4, 8 * slices, 2),
    }[kind]
    depth = {"dense": 32, "narrow": 20, "grouped": 28}[kind] if shared else depth
    x = rng.standard_normal((int(rng.integers(1, 4)), depth * group, 11, 13), np.float32)
    w = rng.standard_normal((channels, depth, *window), np.float32)
    pads = rng.permutation(4).tolist()
    return x, w, {"pads": pads, "strides": strides, "dilations": dilations, "group": group}


def check(ops, kernel, x, w, attributes, tolerance=1e-5, weights=constant):
    bias = np.linspace(-1, 1, len(w), dtype=np.float32)
    with steps_of(ops) as drawn:
        got = ops.relu(ops.conv(x, weights(w), bias, **attributes)).numpy()
    want = np.maximum(reference(x, w, **attributes) + bias[:, None, None], 0)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.nanmax(want))
    assert sum(f"[{kernel}]" in step.label for step in drawn) == (kernel is not None), [step.label for step in drawn]


@pytest.mark.parametrize("kernel", [None, *CONV_KERNELS], ids=lambda kernel: str(kernel or "general"))
@pytest.mark.parametrize("kind", ["dense", "narrow", "depthwise", "grouped"])
def test_kernel(gpu, kernel, kind):
    rng = np.random.default_rng(zlib.crc32(f"{kernel} {kind}".encode()))
    if kind == "depthwise" and kernel and kernel.winograd and kernel.quad.texels > 1:
        kind = "grouped"  # it takes no depthwise layers
    check(forcing(gpu, *filter(None, [kernel])), kernel, *layer_for(kernel, kind, rng))


def some(step, condition=lambda kernel: True):
    return pytest.mark.parametrize("kernel", list(filter(condition, CONV_KERNELS))[1::step], ids=str)


@some(7)
def test_half_storage(gpu, kernel):
    ops = forcing(gpu, kernel, precision="fp16")
    check(ops, kernel, *layer_for(kernel, "dense", np.random.default_rng(1)), tolerance=3e-3)


@some(4, lambda kernel: kernel.weights != "literal" and not kernel.winograd)
def test_weights_that_are_inputs(gpu, kernel):
    check(forcing(gpu, kernel), kernel, *layer_for(kernel, "dense", np.random.default_rng(2)), weights=np.asarray)


@some(5)
def test_nan_reaches_only_the_windows_that_hold_it(gpu, kernel):
    x, w, attributes = layer_for(kernel, "dense", np.random.default_rng(3))
    x[0, -1, 0, 0] = x[-1, 0, -1, -1] = x[0, 1, 4, 6] = np.nan
    check(forcing(gpu, kernel), kernel, x, w, attributes)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("size", [(8, 6), (7, 9), (1, 1)])
def test_winograd_in_draws_of_its_own(gpu, monkeypatch, precision, size):
    ops = GPUPixelOps(precision=precision, pool=gpu.pool)
    monkeypatch.setattr(ops.engine.resources.library, "prefers_planes", lambda p, _: p.windows.size == (3, 3))
    rng = np.random.default_rng(6)
    x = rng.uniform(0, 60_000, (2, 20, *size)).astype(np.float32)  # four of them are beyond float16
    w = rng.standard_normal((12, 20, 3, 3), np.float32) / 100
    x[1, 3, -1, 0] = np.nan
    want = reference(x, w, pads=[1, 2, 1, 0])
    with steps_of(ops) as drawn:
        y = ops.conv(x, constant(w), pads=[1, 2, 1, 0])
        got = [ops.transpose(y, perm=[0, 3, 2, 1]).numpy().transpose(0, 3, 2, 1), -ops.neg(y).numpy()]
    assert any(step.label.startswith("ToPlanes") for step in drawn)
    for one in got:
        np.testing.assert_allclose(one, want, rtol=0, atol={"fp32": 1e-5, "fp16": 4e-3}[precision] * np.nanmax(want))


@pytest.mark.parametrize("kernel", [kernel for kernel in CONV_KERNELS if kernel.quad.texels > 1][::3], ids=str)
@pytest.mark.parametrize("shape", [(1, 16, 3, 4500), (400, 16, 5, 3)], ids=["wide", "many"])
def test_quads_stay_whole_in_tensors_that_fold(kernel, shape):
    rng = np.random.default_rng(7)
    x, w = rng.standard_normal(shape, np.float32), rng.standard_normal((21, 16, 1, 3), np.float32)
    check(forcing(poisoned_ops(texture_side=1024), kernel), kernel, x, w, {"pads": [0, 1, 0, 1]})


@some(
    3,
    lambda kernel: not kernel.unrolled and kernel.winograd < 2 and kernel.block.slices < 3 and kernel.quad.texels == 1,
)
def test_large_window(gpu, kernel):
    rng = np.random.default_rng(4)
    x, w = rng.standard_normal((1, 5, 13, 17), np.float32), rng.standard_normal((6, 5, 9, 9), np.float32)
    if not kernel.applies(
        ConvProblem(1, 5, 6, 11, 16, Windows((9, 9), (1, 1), (1, 1)), 1, True), gpu.pool.context.limits
    ):
        pytest.skip("this kernel needs more draw buffers or a larger uniform block")
    check(forcing(gpu, kernel), kernel, x, w, {"pads": [4, 3, 2, 4]})


@pytest.mark.parametrize("es", [False, True], ids=["gl", "es"])
@pytest.mark.parametrize("shape", [(1, 5, 3, 2500), (300, 5, 9, 3)], ids=["wide", "many"])
def test_each_family_on_tensors_that_fold_under_the_lowest_limits(es, shape):
    small = poisoned_ops(es=es, **LOWEST_LIMITS)
    rng = np.random.default_rng(5)
    x, w = rng.standard_normal(shape, np.float32), rng.standard_normal((9, 5, 3, 3), np.float32)
    problem = ConvProblem(1, 5, 9, 3, 3, Windows((3, 3), (1, 1), (1, 1)), 1, True)
    usable = [kernel for kernel in CONV_KERNELS if kernel.applies(problem, small.pool.context.limits)]
    for kernel in {kernel.weights: kernel for kernel in usable}.values():
        check(forcing(small, kernel), kernel, x, w, {"pads": [1, 1, 1, 1]})


@some(5, lambda kernel: not kernel.winograd)
def test_padding_far_beyond_a_folded_line_is_not_fetched(gpu, kernel):
    rng = np.random.default_rng(8)
    x, w = rng.standard_normal((1, 32, 3000), np.float32), rng.standard_normal((32, 32, 3), np.float32)
    got = forcing(gpu, kernel).conv(x, constant(w), pads=[2048, 0], dilations=[1024]).numpy()
    want = reference(x[:, :, None], w[:, :, None], pads=[0, 2048, 0, 0], dilations=(1, 1024))[:, :, 0]
    np.testing.assert_allclose(got, want, atol=1e-4)


@pytest.mark.parametrize("seed", range(30))
def test_padding_is_never_fetched_from_outside_a_texture(gpu, seed):
    """On any axis, through any view, from flat and packed tensors, in a texture that has no room to spare."""
    rng = np.random.default_rng([seed, 9])
    want = rng.standard_normal(rng.permutation([2, 5, 8, int(rng.choice([3, 70]))]), np.float32)
    x = gpu.tensor(want)
    if seed % 3:
        identity = np.eye(want.shape[1], dtype=np.float32)[:, :, None, None]
        gpu = forcing(gpu, ConvKernel("texture", Block(1, 1, min(gpu.pool.context.limits.outputs, 7))))
        x = gpu.conv(want, identity)
    for _ in range(2):
        order, mode = rng.permutation(4).tolist(), str(rng.choice(["constant", "constant", "reflect"]))
        widths = rng.choice([0, 0, 1, 9], (4, 2)) * (rng.random((4, 1)) < 0.6)
        x = gpu.pad(gpu.transpose(x, perm=order), widths.T.ravel().tolist(), mode=mode)
        want = np.pad(want.transpose(order), widths, mode)
    gpu.pool.clear()
    gpu.finish()  # into a packed texture, where the lanes of a texel share their guards
    np.testing.assert_array_equal(x.numpy(), want)


@pytest.mark.parametrize("shape", [(3, 16, 5, 15), (1, 16, 1, 70)], ids=["batch", "line"])
@some(4, lambda kernel: not kernel.unrolled and not kernel.winograd)
def test_one_program_flattens_any_kernels_layout(gpu, kernel, shape):
    rng, ops = np.random.default_rng(10), forcing(gpu, kernel)
    y = ops.conv(rng.standard_normal(shape, np.float32), constant(rng.standard_normal((70, 16, 1, 1), np.float32)))
    ops.finish()
    with ops.engine.context:
        flat = ops.engine.flattened(y.node)
    assert y.node.op.layout.block == kernel.block
    np.testing.assert_array_equal(ops.engine.read(flat), y.numpy())
