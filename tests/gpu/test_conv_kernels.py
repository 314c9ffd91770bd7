"""Every convolution kernel, forced in turn, against a float64 formula."""

import zlib

import numpy as np
import pytest

from pixelops.gpu.kernels.conv import ConvProblem
from pixelops.gpu.kernels.library import CONV_KERNELS
from pixelops.ops.views import Windows
from pixelops.tensor import constant
from tests.devices import forcing, labels_of, poisoned_ops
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
    slices = kernel.block.slices if kernel else 1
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
    x = rng.standard_normal((int(rng.integers(1, 4)), depth * group, 11, 13), np.float32)
    w = rng.standard_normal((channels, depth, *window), np.float32)
    pads = rng.permutation(4).tolist()
    return x, w, {"pads": pads, "strides": strides, "dilations": dilations, "group": group}


def check(ops, kernel, x, w, attributes, tolerance=1e-5, weights=constant):
    bias = np.linspace(-1, 1, len(w), dtype=np.float32)
    with labels_of(ops) as labels:
        got = ops.relu(ops.conv(x, weights(w), bias, **attributes)).numpy()
    want = np.maximum(reference(x, w, **attributes) + bias[:, None, None], 0)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.nanmax(want))
    assert sum(f"[{kernel}]" in label for label in labels) == (kernel is not None), labels


@pytest.mark.parametrize("kernel", [None, *CONV_KERNELS], ids=lambda kernel: str(kernel or "general"))
@pytest.mark.parametrize("kind", ["dense", "narrow", "depthwise", "grouped"])
def test_kernel(gpu, kernel, kind):
    rng = np.random.default_rng(zlib.crc32(f"{kernel} {kind}".encode()))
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


@some(3, lambda kernel: not kernel.unrolled and kernel.winograd < 2 and kernel.block.slices < 3)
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
