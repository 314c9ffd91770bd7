"""What gets a draw of its own, and that the result is the same as NumPy's either way."""

import numpy as np
import pytest

from pixelops.gpu.kernels.costs import HARDWARE
from pixelops.gpu.kernels.library import CONV_KERNELS
from pixelops.runtime.profiling import steps_of
from pixelops.support.tensor import constant
from tests.devices import forcing

SAME = {"pads": [1, 1, 1, 1]}


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def weights(*shape):
    return constant(random(*shape) / 4)


def steps(cpu, gpu, build, *arrays):
    """The kinds of step that `build` takes on inputs that are already packed."""
    inputs = [gpu.copy(gpu.neg(-array)) for array in arrays]
    gpu.finish()
    with steps_of(gpu) as drawn:
        y = build(gpu, *inputs)
        gpu.finish()
    want = build(cpu, *arrays).numpy()
    np.testing.assert_allclose(y.numpy(), want, rtol=0, atol=1e-5 * np.abs(want).max())
    return [step.label.split()[0] for step in drawn]


def test_bias_normalisation_activation_and_residual_are_the_tail_of_a_convolution(cpu, gpu):
    def build(ops, x):
        y = ops.conv(x, weights(6, 6, 3, 3), weights(6), **SAME)
        y = ops.batch_normalization(y, weights(6), weights(6), weights(6), constant(np.full(6, 2, np.float32)))
        return ops.add(ops.mul(y, ops.sigmoid(y)), x)

    assert steps(cpu, gpu, build, random(2, 6, 7, 9)) == ["Conv"]


def test_maps_are_the_head_and_the_tail_of_a_reduction(cpu, gpu):
    assert len(steps(cpu, gpu, lambda ops, x: ops.sqrt(ops.reduce_sum(ops.exp(x), [2, 3])), random(2, 6, 7, 9))) == 1


def test_a_chain_of_views_is_one_draw(cpu, gpu):
    def build(ops, x):
        y = ops.transpose(ops.depth_to_space(x, blocksize=2), perm=[0, 3, 1, 2])
        return ops.reshape(ops.pad(ops.slice(y, [1], [-2], [1]), [0, 1, 0, 2, 0, 0, 1, 0], mode="reflect"), [2, -1])

    assert len(steps(cpu, gpu, build, random(2, 12, 5, 3))) == 1


def test_a_convolution_reads_the_parts_of_a_concatenation_where_they_are(cpu, gpu):
    def build(ops, *parts):
        return ops.conv(ops.concat(*parts, axis=1), weights(5, 15, 3, 3), **SAME)

    assert steps(cpu, gpu, build, random(2, 8, 5, 7), random(2, 4, 5, 7), random(2, 3, 5, 7)) == ["Conv"]


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize("kernel", [k for k in CONV_KERNELS if k.block == (1, 2, 4) and k.weights == "block"], ids=str)
def test_a_convolution_enlarges_and_pads_as_it_reads(cpu, gpu, kernel, mode):
    def build(ops, x):
        larger = ops.resize(x, None, [1.0, 1.0, 2.0, 2.0], mode="nearest")
        return ops.conv(ops.pad(larger, [0, 0, 1, 1] * 2, mode=mode), weights(5, 6, 3, 3))

    assert steps(cpu, forcing(gpu, kernel), build, random(2, 6, 5, 7)) == ["Conv"]


@pytest.mark.parametrize("shape", [(9, 10), (201, 10), (3, 5, 10), (2, 3, 5, 10)])
def test_a_dense_layer_uses_the_convolution_kernels(cpu, gpu, shape):
    found = steps(cpu, gpu, lambda ops, x: ops.relu(ops.dense(x, weights(10, 7), weights(7))), random(*shape))
    assert found[-1] == "Conv"


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("dense", [False, True])
def test_a_deep_small_layer_is_cut_into_partial_sums_on_hardware(cpu, gpu, precision, dense):
    ops = forcing(gpu, *CONV_KERNELS, precision=precision)
    ops.engine.resources.library.figures = HARDWARE
    x, w = (random(3, 3072) / 2, weights(3072, 12)) if dense else (random(2, 384, 3, 5), weights(12, 384, 3, 3))

    def build(ops):
        return ops.relu(ops.matmul(x, w) if dense else ops.conv(x, w, **SAME)).numpy()

    with steps_of(ops) as drawn:
        np.testing.assert_allclose(build(ops), build(cpu), atol={"fp32": 1e-4, "fp16": 0.1}[precision])
    assert not any(step.label.startswith(f"Conv {x.shape[1]}->") for step in drawn)
    assert any(step.label.startswith("Conv") for step in drawn)


def test_work_with_two_readers_is_done_once(cpu, gpu):
    def build(ops, x):
        y = ops.conv(x, weights(4, 4, 1, 1))
        return ops.add(ops.conv(ops.relu(y), weights(4, 4, 3, 3), **SAME), y)

    assert steps(cpu, gpu, build, random(1, 4, 5, 5)).count("Conv") == 2


def test_more_operands_than_samplers(cpu, gpu):
    arrays = [random(3, 5, seed=seed) for seed in range(40)]
    assert 3 <= len(steps(cpu, gpu, lambda ops, *parts: ops.sum(*parts), *arrays)) <= 5


def test_a_long_chain_is_cut_into_draws(cpu, gpu):
    def build(ops, x):
        for _ in range(700):
            x = ops.transpose(ops.neg(x))
        return x

    assert 10 < len(steps(cpu, gpu, build, random(3, 5))) < 50


@pytest.mark.parametrize("axis", range(4))
@pytest.mark.parametrize("size", [2, 3, 9])
def test_a_stored_tensor_read_backwards(cpu, gpu, axis, size):
    x = random(*np.roll([size, 5, 4, 3], axis))
    assert len(steps(cpu, gpu, lambda ops, x: ops.slice(x, [-1], [-99], [axis], [-1]), x)) == 1


@pytest.mark.parametrize("box", [np.s_[:, :3], np.s_[1:, 2:5], np.s_[:1], np.s_[:, :, 1:3, 2:], np.s_[:, :]], ids=str)
def test_assigning_to_a_slice_stays_in_shaders(gpu, box):
    x = random(2, 7, 4, 5)
    places = np.moveaxis(np.indices(x.shape[: np.size(box)]), 0, -1)[box]
    y, want = gpu.scatter_nd(x, constant(places), -x[box]), x.copy()
    want[box] *= -1
    assert y.device_type == "gpu"
    np.testing.assert_array_equal(y.numpy(), want)


@pytest.mark.parametrize("places", [[0, 2, 1, 3], [3, 2], [0, 2], [-2, -1]], ids=str)
def test_constant_indices_that_are_no_slice_are_still_right(gpu, places):
    x, updates = random(5, 3), random(len(places), 3)
    y = gpu.scatter_nd(x, constant(np.int64(places)[:, None]), updates).numpy()
    x[places] = updates
    np.testing.assert_array_equal(y, x)
